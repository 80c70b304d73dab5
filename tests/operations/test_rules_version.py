"""A leaderboard never mixes scores from two versions of a benchmark's rules."""

from types import SimpleNamespace

import pytest
from sqlmodel import update

from proactiveval.benchmarks.base import get_rules_version
from proactiveval.benchmarks.registry import get_benchmark
from proactiveval.operations.staging import wake_rescorings
from proactiveval.storage.tables.operations import JudgePin
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.submissions import EpisodeRecord, Kind
from proactiveval.storage.tables.tracks import Scoring, Track
from proactiveval.submissions.queue import next_offer
from tests.support.audits import audited
from tests.support.evaluations import run_cli
from tests.support.judge_server import by_shared_words
from tests.support.operations import HALF_AND_HALF, RESCORING
from tests.support.platform import page_client
from tests.support.submissions import PHASE, prediction_file

LEADERBOARD = f"{PHASE}/leaderboard?entries=predictions"
STAGE_COMMAND = "proactiveval manage rescore demo dev again"


@pytest.fixture
def competition(contest):
    return contest


@pytest.fixture
def upgrade_rules(monkeypatch):
    """A function that installs version 3 of the rules, in place of version 2."""
    return lambda: monkeypatch.setattr(get_benchmark("proactiveval"), "rules_version", 3)


@pytest.fixture
def scored_submission(competition):
    submission = competition.alice.submit(predictions=prediction_file())
    competition.work_off()
    return submission


def run_rescoring_steps(competition, organizer, *steps):
    """POST each of `steps` ("" stages), and let a worker catch up after each."""
    for step in steps:
        response = organizer.post(f"{RESCORING}/{step}".rstrip("/"), json={})
        assert response.status_code == 200, response.json
        wake_rescorings(competition.site)
        competition.work_off()


def list_score_versions(competition):
    """Return the rules version of each score of the active scoring, after checking the row's."""
    [active] = [scoring for scoring in competition.rows(Scoring) if scoring.state == "active"]
    scores = [score for score in competition.rows(Score) if score.scoring_id == active.id]
    versions = [score.summary["rules_version"] for score in scores]
    assert set(versions) == {active.rules_version}
    return versions


@pytest.mark.usefixtures("either_database")
def test_submission_waits_until_rescoring_is_applied_when_rules_changed(
    competition, organizer, client, scored_submission, upgrade_rules
):
    rows_before = client.get(LEADERBOARD).json["rows"]
    upgrade_rules()
    participant = competition.entrant("Beta")
    submission = participant.submit(predictions=prediction_file())

    competition.work_off()
    run_rescoring_steps(competition, organizer, "", "start")

    job, view = competition.job(submission), participant.view(submission)
    assert (job.status, job.lease, view.paused, view.expected_wait) == ("queued", 0, True, None)
    assert client.get(LEADERBOARD).json["rows"] == rows_before

    run_rescoring_steps(competition, organizer, "apply")

    assert competition.job(submission).status == "scored"
    assert list_score_versions(competition) == [3, 3]
    assert organizer.get(RESCORING).json["outdated_rules"] == ""


def test_organizer_interfaces_explain_rescoring_when_rules_changed(
    app, competition, scored_submission, upgrade_rules
):
    upgrade_rules()
    browser = page_client(app, competition.organizer)
    manage = ("manage", "--local", "--as", competition.organizer.email)

    outputs = [
        run_cli(*manage, "status", "demo").stdout,
        run_cli(*manage, "rescore", "demo", "dev").stdout,
        browser.get("/tracks/demo/manage/console").text,
        browser.get("/tracks/demo/manage/rescoring").text,
    ]

    assert [STAGE_COMMAND in " ".join(output.split()) for output in outputs] == [True] * 4
    assert "Stage a rescoring under the new rules" in outputs[-1]


def test_rescore_command_completes_when_only_worker_is_running(
    competition, scored_submission, upgrade_rules
):
    upgrade_rules()
    command = ("manage", "--as", competition.organizer.email, "rescore", "demo", "dev")

    with competition.working():
        exit_codes = [run_cli(*command, step).returncode for step in ("again", "start", "apply")]

    assert (exit_codes, list_score_versions(competition)) == ([0, 0, 0], [3])


def test_rescore_command_reports_that_no_worker_is_running(
    competition, scored_submission, monkeypatch
):
    timer = SimpleNamespace(sleep=lambda _: competition.work_off())
    monkeypatch.setattr("proactiveval.cli.managing.time", timer)

    result = run_cli(
        "manage", "--as", competition.organizer.email, "rescore", "demo", "dev", "again"
    )

    assert "no worker is running" in result.stderr


def test_track_apply_stages_nothing_when_only_rules_changed(
    competition, scored_submission, upgrade_rules
):
    upgrade_rules()

    [note] = competition.opened.apply(competition.opened.settings())

    assert STAGE_COMMAND in note
    assert [(row.state, row.rules_version) for row in competition.rows(Scoring)] == [("active", 2)]


def test_scoring_adopts_new_rules_when_it_has_no_scores(competition, organizer, upgrade_rules):
    competition.alice.submit(predictions=prediction_file())
    upgrade_rules()
    assert organizer.get(RESCORING).json["outdated_rules"] == ""

    competition.work_off()

    assert list_score_versions(competition) == [3]


def test_rescoring_must_be_staged_again_when_judged_under_old_rules(
    competition, organizer, scored_submission, upgrade_rules
):
    competition.opened.change(options=HALF_AND_HALF)
    wake_rescorings(competition.site)
    competition.work_off()
    run_rescoring_steps(competition, organizer, "start")
    upgrade_rules()

    for step in ("start", "apply"):
        response = organizer.post(f"{RESCORING}/{step}", json={})
        assert (response.status_code, STAGE_COMMAND in response.text) == (409, True)
    run_rescoring_steps(competition, organizer, "", "start", "apply")

    assert list_score_versions(competition) == [3]
    assert [row.state for row in competition.rows(Scoring)] == ["retired", "discarded", "active"]
    assert competition.rows(Scoring)[-1].config["options"]["pauc_weight"] == 0.5


def test_worker_does_not_finish_approved_rescoring_when_rules_changed(
    competition, organizer, scored_submission, upgrade_rules
):
    run_rescoring_steps(competition, organizer, "", "start")
    competition.entrant("Beta").submit(predictions=prediction_file())
    competition.work_off()
    assert organizer.post(f"{RESCORING}/apply", json={}).json["staged"]["applying"]
    wake_rescorings(competition.site)
    upgrade_rules()

    competition.work_off()

    staged = organizer.get(RESCORING).json["staged"]
    assert (staged["is_outdated"], staged["done"], staged["hold"]) == (True, 1, None)
    assert list_score_versions(competition) == [2, 2]


def test_running_job_stores_no_score_when_other_worker_pinned_other_rules(
    site, competition, scored_submission, judge_server
):
    def pin_other_version(*request):
        with site.database.write() as session:
            session.exec(update(Scoring).values(rules_version=1))
        return by_shared_words(*request)

    judge_server.decide = pin_other_version
    submission = competition.alice.submit(predictions=prediction_file(text="Something new."))

    competition.work_off()

    assert (competition.job(submission).status, len(competition.rows(Score))) == ("queued", 1)


def test_rescoring_cleans_stored_replies_again(site, competition, organizer):
    submission = competition.alice.submit()
    competition.work_off()
    with site.database.write() as session:
        for record in competition.rows(EpisodeRecord):
            replies = [{"time": 0.5, "content": "No reply."}]
            record.transcript = record.transcript | {"model_response_list": replies}
            session.add(record)

    run_rescoring_steps(competition, organizer, "", "start", "apply")

    assert competition.alice.view(submission).score == pytest.approx(0.325)


def test_audit_runs_when_rules_and_judge_changed(site, competition, upgrade_rules):
    submission = competition.alice.submit()
    competition.work_off()
    with site.database.write() as session:
        session.exec(update(JudgePin).values(identity="local 1"))
    upgrade_rules()

    results = audited(competition, "repeat", submission=submission.id)

    assert results["Alpha"].outcome == "clear"
    assert set(list_score_versions(competition)) == {2}


def test_next_offer_returns_job_when_its_benchmark_is_not_installed(site, competition):
    competition.alice.submit(predictions=prediction_file())
    with site.database.write() as session:
        track = session.get_one(Track, competition.opened.track.id)
        track.config = track.config | {"benchmark": "uninstalled"}

    with site.database.read() as session:
        assert next_offer(session, [Kind.PREDICTIONS], gpus=0) is not None


def test_get_rules_version_defaults_to_1_when_benchmark_defines_none():
    assert get_rules_version(object()) == 1
