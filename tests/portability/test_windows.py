"""The real commands, in a process that lacks what Windows lacks."""

import json
import secrets
import subprocess
import sys
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest

from proactiveval.benchmarks import folders
from proactiveval.errors import InputError
from proactiveval.evaluation.zipped import join_member_path
from tests.support.evaluations import question, write_dataset, write_predictions
from tests.support.images import TinyImage
from tests.support.platform import make_token
from tests.support.submissions import GENEROUS, prediction_file

LAUNCHER = Path(__file__).with_name("without_posix.py")


def run_without_posix(*arguments):
    command = [sys.executable, "-X", "warn_default_encoding", LAUNCHER, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def get_json_output(*arguments):
    result = run_without_posix(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def score_inputs(tmp_path):
    dataset = write_dataset(tmp_path / "dataset", [question("a")])
    return dataset, write_predictions(tmp_path / "predictions.jsonl", {"a": [(1, "a red ball")]})


@pytest.fixture
def logged_in(new_contest, site, live_server):
    options = {"accepts": ["images", "predictions"], "access": {"public": "inputs"}}
    competition = new_contest(quotas=GENEROUS, private=False, **options)
    get_json_output("login", live_server, "--token", make_token(site, competition.alice.user))


def test_init_writes_project(tmp_path):
    assert "system.py" in get_json_output("init", tmp_path / "project")["files"]


def test_score_writes_report_with_frames(score_inputs, tmp_path):
    dataset, predictions = score_inputs

    result = get_json_output(
        *("score", "--gold", dataset, "--predictions", predictions),
        *("--judge", "local", "--out", tmp_path / "out"),
    )

    assert result["score"] > 0.9
    assert Path(result["report"]).is_file()


def test_python_api_scores(score_inputs):
    arguments = ", ".join(repr(str(path)) for path in score_inputs)
    code = f"import proactiveval; print(proactiveval.score({arguments}, judge='local').score)"

    result = run_without_posix("-c", code)

    assert result.returncode == 0, result.stderr
    assert float(result.stdout) > 0.9


@pytest.mark.parametrize("name", ["predictions.jsonl", "image.tar"])
def test_submit_uploads_file(logged_in, tmp_path, name):
    path = tmp_path / name
    path.write_bytes(TinyImage().archive() if name == "image.tar" else prediction_file())

    assert get_json_output("submit", path)["status"] == "queued"


def test_submit_uploads_image_from_docker(docker_engine, logged_in, new_tag):
    docker_engine.images.load(TinyImage([{"a": secrets.token_bytes(9)}]).archive(tag := new_tag()))

    assert get_json_output("submit", tag)["upload"]["new_layers"] == 1


@pytest.mark.parametrize(
    "command",
    [
        "evaluate --dataset DIRECTORY --out DIRECTORY --image system",
        "evaluate --dataset DIRECTORY --out DIRECTORY --command system",
        "check system",
        "serve",
        "worker",
        "demo",
        "doctor",
        "backup DIRECTORY",
        "restore DIRECTORY",
        "manage status track",
    ],
)
def test_command_names_wsl_when_it_needs_linux(command, tmp_path):
    result = run_without_posix(*(tmp_path if x == "DIRECTORY" else x for x in command.split()))

    [message] = result.stderr.splitlines()
    assert result.returncode == 1
    assert message.startswith("Error: ") and "needs Linux" in message and "WSL" in message


@pytest.mark.parametrize("name", ["C:/outside.json", "D:outside.json"])
def test_join_member_path_rejects_drive_letter_only_on_windows(name):
    member_path = PurePosixPath(name)

    with pytest.raises(InputError, match="leads outside"):
        join_member_path(PureWindowsPath("C:/cache"), member_path)
    assert str(join_member_path(PurePosixPath("/cache"), member_path)) == f"/cache/{name}"


def test_find_files_sorts_windows_paths_in_posix_order(tmp_path, monkeypatch):
    names = ["a/anno.json", "B/anno.json", "a-b/anno.json"]
    monkeypatch.setattr(folders, "_walk", lambda *_: map(PureWindowsPath, names))

    paths = folders.find_files(tmp_path, lambda name: True)

    assert [PurePosixPath(path.as_posix()) for path in paths] == sorted(map(PurePosixPath, names))
