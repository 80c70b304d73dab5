import json
import time

import httpx
import pytest

from tests.support.demo import PHASE, get_scores, run_demo
from tests.support.evaluations import run_cli


def test_the_demo_ranks_containers_and_stops_cleanly(tmp_path, home, docker_engine):
    from proactiveval.settings import Settings
    from tests.support.images import unload_images

    try:
        with run_demo(tmp_path) as (printed, team):
            scores = get_scores(team)
            submitted = team.get(f"{PHASE}/leaderboard").json()["rows"][0]["submission"]
            organizer = {"Authorization": f"Bearer {printed['organizer_token']}"}
            best = team.get(f"/api/v1/submissions/{submitted}", headers=organizer).json()
    finally:
        unload_images(Settings(home=home / "demo"))
    assert (printed["sandbox"], best["kind"]) == ("docker", "image")
    assert list(scores) == ["watcher", "silent", "talker"]
    assert scores["watcher"] > 0.8 and scores["silent"] == 0.325
    with pytest.raises(httpx.ConnectError):
        httpx.get(printed["url"])


@pytest.mark.slow
def test_without_docker_the_demo_says_so_and_keeps_its_state(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    row = {"question_id": "public-naming-1", "model_response_list": []}
    with run_demo(tmp_path) as (printed, team):
        assert printed["sandbox"] == "process"
        assert "run as local processes" in (tmp_path / "errors").read_text()
        assert "already running" in run_cli("demo", "--port", 0).stderr
        scores = get_scores(team)
        sent = team.post(f"{PHASE}/submissions", files={"predictions": json.dumps(row).encode()})
        assert sent.status_code == 201
    with run_demo(tmp_path) as (_, team):
        assert get_scores(team) == scores
        while (seen := team.get(f"/api/v1/submissions/{sent.json()['id']}").json())[
            "score"
        ] is None:
            assert seen["status"] in ("queued", "running")
            time.sleep(0.2)
    assert (seen["status"], seen["score"]) == ("scored", 0.325)
