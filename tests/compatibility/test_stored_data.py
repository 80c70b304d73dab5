"""Sites, backups and `evaluate` directories that the release wrote open with the same contents."""

import json
from contextlib import closing
from io import BytesIO
from zipfile import ZipFile

import pytest

from proactiveval.competition.site import open_site
from proactiveval.operations.backups.restore import restore
from proactiveval.operations.backups.rows import lasting, read_rows, tables_in
from proactiveval.platform.app import create_app
from proactiveval.settings import Settings
from tests.support.evaluations import cli_json
from tests.support.operations import RESCORING, catch_up
from tests.support.platform import page_client
from tests.support.release import create_release_client, extract_fixture, read_expected
from tests.support.submissions import PHASE


def select_like(actual, expected):
    """Return `actual` without the keys that `expected` lacks, since later versions add fields."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: select_like(actual[key], expected[key]) for key in expected if key in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_like, actual, expected))
    return actual


def read_tables(site):
    with site.database.snapshot() as connection:
        return {
            table.name: [
                dict(zip(table.c.keys(), row, strict=True))
                for rows in read_rows(connection, table)
                for row in rows
            ]
            for table in lasting(tables_in(connection))
        }


def assert_site_matches(site, directory):
    expected = read_expected(directory)
    assert select_like(read_tables(site), expected["tables"]) == expected["tables"]
    for role, responses in expected["responses"].items():
        client = create_release_client(site, directory, role)
        actual = {path: client.get(path).json for path in responses}
        assert select_like(actual, responses) == responses


def test_released_site_has_same_rows_and_responses(release_site, release_directory):
    assert_site_matches(release_site, release_directory)


@pytest.mark.parametrize("source_database", ["sqlite", "postgresql"])
def test_released_backup_restores_same_rows_and_responses(
    source_database, either_database, release_judge, tmp_path
):
    directory = extract_fixture(f"site-{source_database}", tmp_path / "release")

    summary = restore(Settings(), directory / "backup")

    assert (summary.lost, summary.blobs) == ([], len(list(directory.glob("backup/blobs/*/*/*"))))
    with closing(open_site(Settings())) as site:
        assert_site_matches(site, directory)


def test_released_site_serves_stored_frames_and_export(release_site, release_directory):
    organizer = create_release_client(release_site, release_directory, "organizer")

    frame = organizer.get("/api/v1/submissions/1/replay/episodes/1/frames/0")
    export = organizer.get("/api/v1/tracks/demo/export.zip")

    assert frame.data.startswith(b"\xff\xd8")
    with ZipFile(BytesIO(export.data)) as archive:
        assert any("中文 ✓".encode() in archive.read(name) for name in archive.namelist())


def test_released_password_signs_in(release_site):
    form = {"email": "member@example.org", "password": "the released password"}
    visitor = page_client(create_app(release_site))

    visitor.post("/account/sign-in", data=form)

    assert "member@example.org" in visitor.get("/account").text


def test_released_held_job_and_staged_rescoring_can_be_completed(release_site, release_directory):
    organizer = create_release_client(release_site, release_directory, "organizer")
    blocked = organizer.get("/api/v1/submissions/4/blocked").json
    verdict = {"key": blocked["key"], "verdict": {"reason": "Off topic.", "coverage": 0}}

    for path, body in [
        ("/api/v1/submissions/4/blocked/verdict", verdict),
        (f"{RESCORING}/start", {}),
        (f"{RESCORING}/apply", {}),
    ]:
        response = organizer.post(path, json=body)
        assert response.status_code == 200, response.json
        catch_up(release_site)

    rows = organizer.get(f"{PHASE}/leaderboard?entries=predictions").json["rows"]
    scores = {row["team"]: row["score"] for row in rows}
    # Half of PAUC plus half of (1 - duplicate), the staged weights.
    assert scores == pytest.approx({"alpha": 0.9453, "beta": 0.7422, "gamma": 0.5703}, abs=1e-4)


def test_evaluate_resumes_released_output_directory(release_judge, tmp_path, monkeypatch):
    monkeypatch.chdir(extract_fixture("interrupted-evaluation", tmp_path))
    predictions = tmp_path / "run" / "predictions.jsonl"
    finished_lines = predictions.read_text().splitlines()

    result = cli_json(
        *("evaluate", "--dataset", "dataset", "--out", "run", "--judge", "openai:stand-in"),
        *("--command", "python3 system.py"),
    )

    lines = predictions.read_text().splitlines()
    assert lines[:2] == finished_lines
    assert {json.loads(line)["question_id"] for line in lines} == {f"clip-{n}" for n in range(1, 5)}
    assert (tmp_path / "episodes.log").read_text().split() == ["started"] * 2
    assert result["score"] == pytest.approx(0.9 * (0.90625 + 0.25) / 2 + 0.1)
