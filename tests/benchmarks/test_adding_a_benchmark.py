import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.benches import write_lines
from tests.support.evaluations import cli_arguments, command_for, run_cli
from tests.support.videos import numbered_video

GUIDE = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1]


def test_the_guides_benchmark_is_found_in_another_package_and_runs(tmp_path, monkeypatch):
    package = tmp_path / "package"
    package.mkdir()
    (package / "doorbell.py").write_text(block("python"))
    project = '[project]\nname = "doorbell"\nversion = "1"\n'
    (package / "pyproject.toml").write_text(project + block("toml"))
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel"]
    subprocess.run(build, cwd=package, check=True, capture_output=True)
    [wheel] = package.glob("dist/*.whl")
    numbered_video(tmp_path / "data/a.mp4", 8, fps=1)
    write_lines(tmp_path / "data/rings.jsonl", [{"id": "a", "rings": [1, 6]}])
    command = command_for(tmp_path, "return 'Ding' if step.time == 2 else None")
    arguments = (
        *("evaluate", "--benchmark", "doorbell", "--judge", "local", "--command", command),
        *("--dataset", tmp_path / "data", "--out", tmp_path / "out"),
    )
    assert "p3ibench, ipibench, svibench" in " ".join(run_cli(*arguments).stderr.split())

    monkeypatch.setenv("PYTHONPATH", str(wheel), prepend=os.pathsep)
    found = json.loads(subprocess.check_output(cli_arguments(*arguments, "--json")))

    assert (found["benchmark"], found["score"], found["metrics"]) == (
        "doorbell",
        0.5,
        {"heard": 0.5},
    )
