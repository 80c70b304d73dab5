import json

import pytest
from typer.testing import CliRunner

from proactiveval.cli import build_app
from proactiveval.errors import Conflict, Forbidden, InputError
from tests.support.judge_server import Fault
from tests.support.platform import make_token, make_user
from tests.support.tracks import edit_gold, tiny_dataset


def track(*arguments):
    words = ["track", *map(str, arguments), "--json"]
    return json.loads(CliRunner().invoke(build_app(), words, catch_exceptions=False).stdout)


@pytest.fixture
def data(tmp_path):
    return tiny_dataset(tmp_path / "视频 data", "q", salt=5, videos=6)


@pytest.fixture
def file(tmp_path, data):
    made = track("init", tmp_path / "contest", "--dataset", data, "--title", "Cup: 2027")
    assert made["episodes"] == {"smoke": 1, "public": 3, "private": 2}
    return tmp_path / "contest" / "track.yaml"


def test_a_folder_becomes_the_real_track_in_two_commands(site, client, file):
    make_user(site, is_admin=True)

    assert track("apply", file)["changes"][0] == "Created the track 'cup-2027'."
    assert track("apply", file)["changes"] == []

    dev, final = client.get("/api/v1/tracks/cup-2027").json["phases"]
    assert dev["open"] and not final["open"]
    assert (dev["judge"], dev["interval"]) == ("gemini:gemini-3.1-flash-lite", 0.5)
    assert (dev["accepts"], dev["counts"]) == (["images"], "best")
    assert dev["advance"] == {"top": 10, "to": "final", "report": True}
    assert "pauc_weight: 0.9\n        duplicate_weight: 0.1" in file.read_text("utf-8")


def test_init_overwrites_nothing_and_its_plain_file_asks_for_data(tmp_path):
    track("init", tmp_path / "plain.yaml")

    with pytest.raises(Conflict):
        track("init", tmp_path / "plain.yaml")
    with pytest.raises(InputError, match="no folder or zip 'data/smoke'"):
        track("validate", tmp_path / "plain.yaml")


def test_another_organizer_cannot_apply_over_a_track(site, file):
    owner, rival = (make_user(site, may_create_tracks=True) for _ in range(2))
    track("apply", file, "--as", owner.email)

    with pytest.raises(Forbidden):
        track("apply", file, "--as", rival.email)


def test_a_remote_site_is_sent_only_what_it_lacks(
    app, site, request, file, data, monkeypatch, tmp_path
):
    from flask import request as sent

    sizes = []
    app.before_request(lambda: sizes.append(sent.content_length) if "/files" in sent.path else None)
    monkeypatch.setenv("PROACTIVEVAL_URL", request.getfixturevalue("live_server"))
    monkeypatch.setenv(
        "PROACTIVEVAL_TOKEN", make_token(site, make_user(site, may_create_tracks=True))
    )
    monkeypatch.setenv("PROACTIVEVAL_HOME", str(tmp_path / "laptop"))

    assert len(track("apply", file)["changes"]) == 3
    assert track("apply", file)["changes"] == []
    edit_gold(data, lambda records: records[2]["answer"][0].update(content=""))
    with pytest.raises(InputError, match=r"q-3.*content is empty"):
        track("apply", file)

    everything, gold_alone = sizes
    assert everything > sum(path.stat().st_size for path in data.glob("videos/*"))
    assert gold_alone < (data / "anno.json").stat().st_size + 200


def test_validate_projects_time_and_cost_without_calling_the_judge(file, judge_server):
    public = track("validate", file)["projections"]["dev"]["public"]

    assert (public["episodes"], public["frames"]) == (3, 24)
    assert public["machine_seconds"] == pytest.approx(24 * 0.2)
    # The episodes have the same two answers: four verdicts on coverage, three on repeating.
    assert public["judge_calls"] == 2 * (4 + 3)
    assert 0 < public["dollars"] < 0.01
    assert not judge_server.requests


def test_validate_lists_every_gold_text_that_the_judge_blocks(file, data, judge_server):
    for index in (1, 4):
        edit_gold(data, lambda r, n=index: r[n]["answer"][1].update(content=f"Blast {n}."))
    decide = judge_server.decide
    judge_server.decide = lambda text, material, schema: (
        Fault("blocked") if "Blast" in material["reference"] else decide(text, material, schema)
    )

    with pytest.raises(InputError, match="no verdict") as caught:
        track("validate", file, "--try-judge")

    assert sorted(problem.split(": ", 1)[1] for problem in caught.value.problems) == [
        "q-2, span 2: Blast 1.",
        "q-5, span 2: Blast 4.",
    ]


def test_trying_the_judge_never_falls_back_to_another(file):
    warning = track("validate", file)["warnings"][0]
    assert "no key" in warning
    assert "wait in the queue" in warning
    with pytest.raises(InputError, match="GEMINI_API_KEY"):
        track("validate", file, "--try-judge")
