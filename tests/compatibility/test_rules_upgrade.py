"""Scores that the release computed stay until a rescoring replaces them under the new rules."""

import json
from contextlib import closing

import pytest
from sqlmodel import select

from proactiveval.competition.config import ScoringConfig
from proactiveval.competition.datasets import task_for
from proactiveval.competition.site import open_site
from proactiveval.operations.backups.restore import restore
from proactiveval.operations.staging import wake_rescorings
from proactiveval.settings import Settings
from proactiveval.storage.tables.tracks import Dataset, Split, Track
from tests.support.benches import ipi_record, p3i_sample, svi_task
from tests.support.evaluations import cli_json
from tests.support.operations import RESCORING
from tests.support.release import create_release_client, extract_fixture
from tests.support.submissions import PHASE, work_off

LEADERBOARD = f"{PHASE}/leaderboard?entries=predictions"


def assert_job_waits_for_rescoring(site, directory):
    organizer = create_release_client(site, directory, "organizer")

    def post(path):
        response = organizer.post(path, json={})
        assert response.status_code == 200, response.json
        wake_rescorings(site)
        work_off(site)

    released_rows = organizer.get(LEADERBOARD).json["rows"]
    post(f"{RESCORING}/discard")
    post("/api/v1/submissions/4/retry")
    [phase] = organizer.get("/api/v1/tracks/demo/console").json["phases"]
    assert "keeps its scores from version 1" in phase["outdated_rules"]

    post(RESCORING)
    post(f"{RESCORING}/start")
    assert organizer.get("/api/v1/submissions/4").json["status"] == "queued"
    board = organizer.get(LEADERBOARD).json
    assert (board["rows"], board["rules_version"]) == (released_rows, 1)

    post(f"{RESCORING}/apply")
    assert organizer.get("/api/v1/submissions/4").json["status"] == "scored"
    board = organizer.get(LEADERBOARD).json
    assert (len(board["rows"]), board["rules_version"]) == (len(released_rows) + 1, 2)


def test_released_site_scores_nothing_until_rescored(release_site, release_directory):
    assert_job_waits_for_rescoring(release_site, release_directory)


def test_released_backup_scores_nothing_until_rescored(release_judge, tmp_path):
    directory = extract_fixture("site-sqlite", tmp_path / "release")

    restore(Settings(), directory / "backup")

    with closing(open_site(Settings())) as site:
        assert_job_waits_for_rescoring(site, directory)


@pytest.mark.parametrize(
    ("benchmark", "records", "expected_id"),
    [
        pytest.param(
            "p3ibench",
            {
                "Prediction_Crime/Prediction_Crime.json": {"videos": [p3i_sample("a", [])]},
                "Prediction_Accident/annotation.json": {"videos": [p3i_sample("a", [])]},
            },
            "a",
            id="renamed episode",
        ),
        pytest.param(
            "p3ibench",
            {
                "Prediction_Crime/Prediction_Crime.json": {"videos": [p3i_sample("a", [])]},
                "old/example.json": {"task_prompt": "Watch.", "videos": [p3i_sample("b", [])]},
            },
            "a",
            id="rejected file",
        ),
        (
            "ipibench",
            {
                "Proactive_Timing.json": ipi_record("Proactive_Timing", [10]),
                "more.json": ipi_record("Proactive_Timing", [10], name=2),
            },
            "Proactive_Timing/1",
        ),
        ("svibench", {"tasks.jsonl": svi_task("a", []), "more.jsonl": svi_task("b", [])}, "a"),
    ],
)
def test_released_dataset_keeps_its_episodes_when_it_has_other_gold_files(
    release_judge, tmp_path, caplog, benchmark, records, expected_id
):
    extract_fixture("site-sqlite", tmp_path)
    with closing(open_site(Settings())) as site:
        put_bytes = site.blobs("datasets").put_bytes
        files = {name: put_bytes(json.dumps(record).encode()) for name, record in records.items()}
        with site.database.write() as session:
            dataset, track = (
                session.exec(select(Dataset)).first(),
                session.exec(select(Track)).one(),
            )
            dataset.benchmark = benchmark
            dataset.manifest = put_bytes(json.dumps({"files": files}).encode())
        config = ScoringConfig(splits={"public": {"dataset": dataset.version}})

        task = task_for(site, track, config, Split.PUBLIC)

    assert [item.id for item in task.items] == [expected_id]
    assert "imported this dataset without it" in caplog.text


def test_evaluate_cleans_released_replies_again_when_resuming(release_judge, tmp_path, monkeypatch):
    monkeypatch.chdir(extract_fixture("interrupted-evaluation", tmp_path))
    predictions = tmp_path / "run" / "predictions.jsonl"
    rows = [json.loads(line) for line in predictions.read_text().splitlines()]
    for row in rows:
        # The release stored this reply, because it was not a silence token there.
        row["model_response_list"].append({"time": 1.0, "content": "No reply."})
    predictions.write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    result = cli_json(
        *("evaluate", "--dataset", "dataset", "--out", "run", "--judge", "openai:stand-in"),
        *("--command", "python3 system.py"),
    )

    assert (result["rules_version"], result["diagnostics"]["replies"]) == (2, 4)
    assert result["score"] == pytest.approx(0.9 * (0.90625 + 0.25) / 2 + 0.1)
