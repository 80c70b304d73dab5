"""Runs `proactiveval demo` as a process."""

import json
import subprocess
import sys
from contextlib import contextmanager

import httpx

PHASE = "/api/v1/tracks/demo/phases/dev"


@contextmanager
def run_demo(tmp_path, executable=(sys.executable, "-m", "proactiveval")):
    """Yield what the demo printed, and an HTTP client with the participant's token."""
    command = [*executable, "demo", "--port", "0", "--json"]
    with (
        (tmp_path / "errors").open("w") as errors,
        subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            line = process.stdout.readline()
            assert line, (tmp_path / "errors").read_text()
            printed = json.loads(line)
            token = {"Authorization": f"Bearer {printed['team_token']}"}
            with httpx.Client(base_url=printed["url"], headers=token, timeout=60) as team:
                yield printed, team
        finally:
            process.terminate()
    assert process.returncode == 0, (tmp_path / "errors").read_text()


def get_scores(team):
    return {row["team"]: row["score"] for row in team.get(f"{PHASE}/leaderboard").json()["rows"]}
