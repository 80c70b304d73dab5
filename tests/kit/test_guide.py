"""Follows the first section of docs/participants.md, taking each command from the page."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.kit import ROOT
from tests.support.platform import make_token
from tests.support.submissions import working


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_the_guide_leads_from_init_to_a_ranked_row(
    new_contest, site, live_server, template_base, new_tag, tmp_path
):
    page = (ROOT / "docs" / "participants.md").read_text()
    walk = page.split("\n## ")[1]
    commands = "".join(re.findall(r"```sh\n(.*?)```", walk, re.DOTALL)).splitlines()
    token, tag = make_token(site, new_contest().alice.user), new_tag()
    # Ours are the site's address, the image's name, and a base that need not be pulled.
    script = re.sub(r"(-t|check|submit) my-system", rf"\1 {tag}", "\n".join(commands))
    script = script.replace("https://eval.example.org", live_server)
    script = script.replace("proactiveval login", f"echo {token} | proactiveval login")
    script = script.replace("docker build", f"docker build --build-arg BASE={template_base}")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    with working(site, "docker"):
        done = subprocess.run(
            ["sh", "-exc", script],
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "PROACTIVEVAL_HOME": str(tmp_path / "laptop")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )

    assert done.returncode == 0, done.stdout + done.stderr
    assert commands[0].startswith("proactiveval init")
    assert "passes under the limits of demo/dev" in done.stdout
    [row] = httpx.get(f"{live_server}/api/v1/tracks/demo/phases/dev/leaderboard").json()["rows"]
    assert (row["rank"], row["team"], row["method"]) == (1, "alpha", "My first system")
