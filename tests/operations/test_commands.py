import json
from zipfile import ZipFile

import pytest
from typer.testing import CliRunner

from proactiveval.cli import build_app
from proactiveval.errors import ProactivEvalError
from proactiveval.platform.scheduler import start_scheduler
from proactiveval.storage.tables.workers import WorkerRecord
from tests.support.operations import HALF_AND_HALF, block, catch_up, logged
from tests.support.platform import make_token
from tests.support.scores import add_scored
from tests.support.submissions import prediction_file
from tests.support.tracks import tiny_dataset


@pytest.fixture(params=["here", "remote"])
def manage(request, site, contest, monkeypatch):
    who = ["--as", contest.organizer.email]
    if request.param == "remote":
        monkeypatch.setenv("PROACTIVEVAL_URL", request.getfixturevalue("live_server"))
        monkeypatch.setenv("PROACTIVEVAL_TOKEN", make_token(site, contest.organizer))
        who = []

    def run(*arguments):
        words = ["manage", *who, *map(str, arguments)]
        result = CliRunner().invoke(build_app(), words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def test_routine_jobs(site, contest, manage, judge_server, tmp_path):
    block(judge_server, "ball")
    entry = contest.alice.submit(predictions=prediction_file())
    catch_up(site)

    assert f"Held: submission {entry.id} by alpha" in manage("status", "demo")
    assert json.loads(manage("submissions", "demo", "--status", "held", "--json"))["total"] == 1
    manage("pause", "demo")
    manage("retry", entry.id)
    manage("fail", entry.id, "--note", "Sorry.")
    manage("hide", entry.id)
    manage("grant", "demo", "dev", "alpha", "--submissions", 2)
    manage("baseline", "demo", "dev", "silent")
    manage("resume", "demo")
    manage("export", "demo", "--out", tmp_path / "all.zip")

    assert ZipFile(tmp_path / "all.zip").testzip() is None
    assert logged(contest)[-8:] == [
        *("queue.paused", "submission.retried", "submission.failed", "submission.hidden"),
        *("quota.granted", "baseline.entered", "queue.resumed", "results.exported"),
    ]
    with pytest.raises(ProactivEvalError, match="no track 'other'"):
        manage("export", "other", "--out", tmp_path / "other.zip")
    assert not (tmp_path / "other.zip").exists()


def test_a_data_set_that_no_phase_needs_is_removed(contest, manage, tmp_path):
    spare = contest.opened.add_dataset(tiny_dataset(tmp_path / "spare", "spare", 7, videos=1))
    assert f"{spare}  spare (1 episodes" in manage("datasets", "demo")

    left = json.loads(manage("datasets", "demo", "--remove", spare, "--json"))["datasets"]

    assert {row["version"] for row in left} == set(contest.opened.versions.values())
    with pytest.raises(ProactivEvalError, match="is the public split of 'dev'"):
        manage("datasets", "demo", "--remove", contest.opened.versions["public"])


def test_a_rescoring_that_no_worker_can_judge_is_not_waited_for(site, contest, manage):
    add_scored(contest.opened, "Beta", 0.5)
    contest.opened.change(judge="gemini:new")
    catch_up(site)
    with site.database.write() as session:
        session.add(WorkerRecord(name="keyless", lacking_judges={"gemini:new": "Set its key."}))

    with pytest.raises(ProactivEvalError, match=r"can call its judge\. Set its key"):
        manage("rescore", "demo", "dev", "start")


@pytest.mark.slow
def test_a_rescoring_from_its_cost_to_the_end(site, contest, manage):
    contest.alice.submit(predictions=prediction_file())
    catch_up(site)
    contest.opened.change(options=HALF_AND_HALF)
    scheduler = start_scheduler(site)

    try:
        with contest.working():
            assert "Expected: 0 calls" in manage("rescore", "demo", "dev")
            assert "1 -> 1" in manage("rescore", "demo", "dev", "start")
            assert "Applied." in manage("rescore", "demo", "dev", "apply")
            assert "Nothing is staged" in manage("rescore", "demo", "dev")
            manage("rescore", "demo", "dev", "again")
            assert "Discarded." in manage("rescore", "demo", "dev", "discard")
    finally:
        scheduler.shutdown()
