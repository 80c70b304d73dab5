"""A worker without a judge's key leaves that judge's phases to workers that have it."""

import pytest

from proactiveval.storage.tables.work import Work
from proactiveval.submissions.judge_keys import lacking_judges
from proactiveval.submissions.waiting import expected_wait, live_workers
from tests.support.audits import report, start
from tests.support.operations import RESCORING, catch_up
from tests.support.platform import api_client, page_client
from tests.support.submissions import eventually, prediction_file

CONSOLE = "/tracks/demo/manage/console"


@pytest.mark.usefixtures("either_database")
def test_a_submission_waits_for_a_worker_with_the_key_and_the_console_says_so(
    new_contest, site, app, monkeypatch
):
    contest = new_contest(judge="gemini", private=False)
    submission, console = contest.alice.submit(), page_client(app, contest.organizer)

    def workers():
        with site.database.read() as session:
            return live_workers(session)

    with monkeypatch.context() as keyless:
        keyless.delenv("GEMINI_API_KEY")
        contest.work_off()
        with contest.working():
            eventually(workers)
            told = console.get(CONSOLE).text
            with site.database.read() as session:
                assert expected_wait(session, contest.opened.phase) is None

    assert (contest.job(submission).status, contest.job(submission).lease) == ("queued", 0)
    assert "no worker can call its judge" in told
    assert "Set GEMINI_API_KEY" in told
    with contest.working():
        eventually(lambda: contest.job(submission).status == "scored")
        assert "call its judge" not in console.get(CONSOLE).text


def test_a_rescoring_is_priced_without_the_staged_judges_key_and_then_waits_for_it(
    new_contest, site, app, monkeypatch
):
    contest = new_contest(accepts=["predictions"], private=False)
    contest.alice.submit(predictions=prediction_file())
    contest.work_off()
    organizer = api_client(app, contest.organizer)
    contest.opened.change(judge="gemini")

    with monkeypatch.context() as keyless:
        keyless.delenv("GEMINI_API_KEY")
        catch_up(site)
        assert organizer.post(f"{RESCORING}/start", json={}).status_code == 200
        contest.work_off()
        with site.database.read() as session:
            [fix] = lacking_judges(session).values()

    assert [(work.status, work.faults) for work in contest.rows(Work)] == [("queued", 0)]
    assert "Set GEMINI_API_KEY" in fix
    contest.work_off()
    assert organizer.get(RESCORING).json["staged"]["step"] == "ready"


def test_it_takes_only_the_audits_that_need_no_judge(new_contest, monkeypatch):
    contest = new_contest(judge="gemini", private=False)
    contest.alice.submit()
    contest.work_off()
    audits = [start(contest, kind) for kind in ("blind", "flags")]

    monkeypatch.delenv("GEMINI_API_KEY")
    contest.work_off()

    assert [report(contest, number).status for number in audits] == ["queued", "done"]
