"""What the worker makes of systems, judges and databases that work, and of those that do not."""

import time

import pytest
from sqlmodel import update

from proactiveval.errors import OverQuota, PlatformFault
from proactiveval.storage.tables.audit_log import LoggedAction
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.submissions import EpisodeRecord, SmokeLog
from proactiveval.storage.tables.tracks import Scoring, ScoringState
from proactiveval.storage.tables.workers import WorkerRecord
from proactiveval.submissions.changing import cancel
from proactiveval.submissions.organizing import Dismissal, Grant, Retry, fail, grant, retry
from tests.support.judge_server import Fault, by_shared_words
from tests.support.platform import outbox
from tests.support.submissions import GENEROUS, SPEAKS_ONCE, eventually, prediction_file

CRASH = "raise RuntimeError('no weights')"
HANG = "time.sleep(600)"


class Gate:
    """A statement at which a system waits until the test lets it go on."""

    def __init__(self, folder, name="gate"):
        self._reached, self._opened = folder / f"{name}-reached", folder / f"{name}-opened"
        self.statement = (
            f"open({str(self._reached)!r}, 'a').write('x')\n"
            f"while not os.path.exists({str(self._opened)!r}): time.sleep(0.02)"
        )

    @property
    def arrivals(self):
        return len(self._reached.read_text()) if self._reached.exists() else 0

    def wait(self, arrivals=1):
        eventually(lambda: self.arrivals >= arrivals)

    def open(self):
        self._opened.touch()


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


def test_each_split_is_played_and_scored_and_only_the_smoke_log_is_kept(
    either_database, new_contest
):
    contest = new_contest()
    talk = {split: f"print('on {split}')" for split in ("smoke", "public", "private")}
    submission = contest.alice.submit(contest.system(**talk))

    contest.work_off()

    assert [score.split for score in contest.rows(Score)] == ["smoke", "public", "private"]
    assert len(contest.rows(EpisodeRecord)) == 5
    assert "".join(piece.text for piece in contest.rows(SmokeLog)) == "on smoke\n"
    job = contest.job(submission)
    assert (job.status, job.judge_calls > 0, job.sandbox_seconds > 0) == ("scored", True, True)
    assert contest.rows(WorkerRecord) == []


def test_a_smoke_only_run_stops_there(new_contest):
    contest = new_contest()
    submission = contest.alice.submit(smoke_only=True)

    contest.work_off()

    view = contest.alice.view(submission)
    assert (view.status, view.score, list(view.splits)) == ("scored", None, ["smoke"])
    assert (len(contest.rows(EpisodeRecord)), contest.alice.quota().left) == (1, 3)


def test_a_failed_smoke_run_is_explained_in_full_and_is_free(new_contest, site):
    contest = new_contest()
    submission = contest.alice.submit(contest.system(smoke=CRASH))

    contest.work_off()

    failure = contest.alice.view(submission).failure
    assert (failure.category, failure.split) == ("crashed", "smoke")
    assert "no weights" in failure.detail
    assert contest.alice.quota().left == 3
    assert "spent no quota" in outbox(site)[-1].body


def test_a_hidden_failure_spends_quota_and_the_worker_goes_on(new_contest):
    contest = new_contest(quotas={"concurrent": 2})
    broken, sound = contest.alice.submit(contest.system(public=CRASH)), contest.alice.submit()

    contest.work_off()

    failure = contest.alice.view(broken).failure
    assert (failure.category, failure.split, failure.detail) == ("crashed", "public", "")
    assert contest.job(broken).judge_calls > 0
    assert contest.job(broken, private=True) is None
    assert (contest.alice.view(sound).status, contest.alice.quota().left) == ("scored", 1)


def test_a_retry_replays_only_the_episodes_that_failed(new_contest, tmp_path):
    contest = new_contest(private=False)
    mended = tmp_path / "mended"
    fragile = f"assert os.path.exists({str(mended)!r})"
    submission = contest.alice.submit(contest.system(public_2=fragile))
    contest.work_off()
    kept = [row.created_at for row in contest.rows(EpisodeRecord) if row.episode_id != "public-2"]

    mended.touch()
    contest.do(retry, submission.id)
    contest.work_off()

    assert contest.alice.view(submission).status == "scored"
    assert [row.created_at for row in contest.rows(EpisodeRecord)][:2] == kept
    assert contest.rows(LoggedAction)[-1].action == "submission.retried"


def test_a_cancel_stops_the_run_and_is_free_only_before_the_hidden_split(new_contest, tmp_path):
    contest = new_contest()
    alice = contest.alice
    with contest.working():
        for split, left in (("smoke", 3), ("public", 2)):
            gate = Gate(tmp_path, split)
            submission = alice.submit(contest.system(**{split: gate.statement}))
            gate.wait()
            alice.do(cancel, submission.id)
            assert (alice.view(submission).status, alice.quota().left) == ("cancelled", left)
        after = alice.submit(smoke_only=True)
        eventually(lambda: alice.view(after).status == "scored")


def test_platform_faults_are_retried_then_held_then_the_organizer_decides(new_contest, site):
    contest = new_contest()
    submission = contest.alice.submit()
    attempts = []

    def broken(*_):
        attempts.append(1)
        raise PlatformFault("The disk of node-7 is full.")

    contest.backend.sandboxes = broken
    with contest.working():
        eventually(lambda: contest.job(submission).status == "held")

    assert (len(attempts), contest.alice.quota().left) == (3, 2)
    assert "node-7" not in contest.alice.view(submission).model_dump_json()
    with site.database.write() as session:
        fail(site, session, contest.organizer, submission.id, Dismissal(note="Please resubmit."))
    assert contest.alice.view(submission).failure.fix == "Please resubmit."
    assert contest.alice.quota().left == 3


def test_a_blocked_verdict_holds_the_submission_until_it_can_be_had(new_contest, judge_server):
    contest = new_contest(accepts=["predictions"], private=False)
    submission = contest.alice.submit(predictions=prediction_file())
    judge_server.decide = lambda *_: Fault("blocked")

    with contest.working():
        job = eventually(lambda: (job := contest.job(submission)).status == "held" and job)
    assert (job.hold, job.verdict["about"].startswith("public-")) == ("verdict", True)
    assert contest.rows(Score) == []

    judge_server.decide = by_shared_words
    contest.do(retry, submission.id)
    contest.work_off()
    assert contest.alice.view(submission).status == "scored"
    assert contest.job(submission).judge_calls == judge_server.received


@pytest.mark.parametrize("budget", ["judge_budget", "judge_total"])
def test_passing_a_judge_budget_holds_the_submission(new_contest, judge_server, budget):
    terms = {budget: {"calls": 1, "tokens": None}, "accepts": ["predictions"], "quotas": GENEROUS}
    contest = new_contest(private=False, **terms)
    cheap = contest.alice.submit(predictions=prediction_file(text="one"))
    costly = prediction_file("public-1", text="two") + prediction_file("public-2", text="three")
    dear = contest.alice.submit(predictions=costly)

    contest.work_off()

    assert (contest.job(cheap).status, contest.job(dear).hold) == ("scored", "budget")
    assert judge_server.received == (2 if budget == "judge_budget" else 1)
    contest.do(retry, dear.id, Retry(over_budget=True))
    contest.work_off()
    assert contest.job(dear).status == "scored"


def test_sandbox_hours_end_a_run_and_then_refuse_the_next(new_contest):
    contest = new_contest(quotas={"sandbox_hours": 2 / 3600})
    submission = contest.alice.submit(contest.system(smoke=HANG))

    contest.work_off()

    assert contest.alice.view(submission).failure.category == "run_timeout"
    with pytest.raises(OverQuota, match="sandbox hours"):
        contest.alice.submit()
    contest.do(grant, contest.opened.phase, contest.alice.team, Grant(sandbox_hours=1))
    assert contest.alice.quota().sandbox_hours_left == 1


def test_a_rescore_applied_during_the_run_is_used_without_playing_again(new_contest, site, gate):
    contest = new_contest(private=False)
    submission = contest.alice.submit(contest.system(public_1=gate.statement))
    old = contest.opened.scoring

    with contest.working():
        gate.wait()
        with site.database.write() as session:
            session.exec(update(Scoring).values(state=ScoringState.RETIRED))
            config = old.config | {"judge": "gemini:another"}
            session.add(Scoring(phase_id=old.phase_id, state=ScoringState.ACTIVE, config=config))
        gate.open()
        eventually(lambda: contest.job(submission).status == "scored")

    [score] = [score for score in contest.rows(Score) if score.split == "public"]
    assert (score.scoring_id != old.id, score.summary["judge"]) == (True, "gemini:another")
    assert gate.arrivals == 1


def test_a_gpu_serves_one_sandbox_at_a_time(new_contest, gate):
    contest = new_contest(limits={"gpus": 2}, quotas=GENEROUS, private=False)
    program = contest.system(smoke=gate.statement)
    *_, third = (contest.alice.submit(program) for _ in range(3))

    with contest.working(slots=4, gpus=["0", "1", "2", "3", "4"]):
        gate.wait(2)
        assert sorted(contest.backend.opened) == [[("0", "1")], [("2", "3")]]
        assert contest.job(third).status == "queued"
        gate.open()
        eventually(lambda: contest.job(third).status == "scored")


def test_a_submission_spread_over_sandboxes_scores_the_same(new_contest, gate):
    contest = new_contest(private=False)
    second_differs = {"public_2": "reply = 'A red ball.'"}
    alone = contest.alice.submit(contest.system(**second_differs))
    contest.work_off()

    both_wait = {"public_1": gate.statement, "public_2": f"{gate.statement}\nreply = 'A red ball.'"}
    spread = contest.alice.submit(contest.system(**both_wait))
    with contest.working(slots=2, spread=2):
        gate.wait(2)
        gate.open()
        eventually(lambda: contest.job(spread).status == "scored")

    assert contest.alice.view(spread).score == contest.alice.view(alone).score


def test_a_prediction_file_does_not_wait_for_a_sandbox(new_contest, gate):
    contest = new_contest(accepts=["images", "predictions"], quotas=GENEROUS)
    contest.alice.submit(contest.system(smoke=gate.statement))

    with contest.working():
        gate.wait()
        file = contest.alice.submit(predictions=prediction_file())
        eventually(lambda: contest.job(file).status == "scored")


def test_a_private_run_gives_way_at_once_and_goes_on_later(new_contest, gate):
    contest = new_contest()
    staller = contest.alice.submit(contest.system(private=gate.statement))

    with contest.working():
        gate.wait()
        probe = contest.alice.submit(smoke_only=True)
        eventually(lambda: contest.job(probe).status == "scored")
        gate.open()
        eventually(lambda: contest.job(staller, private=True).status == "scored")

    assert contest.job(staller, private=True).lease == 2


def test_a_drained_worker_hands_its_job_back_and_no_time_is_charged(new_contest, gate):
    contest = new_contest(private=False)
    submission = contest.alice.submit(contest.system(smoke=gate.statement))

    with contest.working():
        gate.wait()

    job = contest.job(submission)
    assert (job.status, job.faults, job.sandbox_seconds) == ("queued", 0, 0)


def test_the_start_up_that_an_interruption_repeats_is_not_charged(new_contest, gate, monkeypatch):
    monkeypatch.setattr("proactiveval.sandbox_runner.replay.SECONDS_BETWEEN_CHARGES", 0)
    contest = new_contest(private=False)
    second_waits = f"if next(episodes): exec({gate.statement!r})"
    program = contest.system(public=f"time.sleep(0.2)\n{second_waits}")
    submission = contest.alice.submit(f"episodes = iter(range(9))\n{program}")
    with contest.working():
        gate.wait()
        eventually(lambda: len(contest.rows(EpisodeRecord)) == 2)
    before = contest.job(submission).sandbox_seconds

    contest.backend.programs[submission.source] = f"import time; time.sleep(1.5)\n{SPEAKS_ONCE}"
    contest.work_off()

    job = contest.job(submission)
    assert (job.status, job.lease) == ("scored", 2)
    assert 0 < before <= job.sandbox_seconds < before + 1.5


def test_a_run_outlives_a_restart_of_the_database(on_postgres, new_contest, gate):
    contest = new_contest(private=False)
    submission = contest.alice.submit(contest.system(public_1=gate.statement))

    with contest.working():
        gate.wait()
        on_postgres.stop()
        gate.open()
        time.sleep(1)
        on_postgres.start()
        eventually(lambda: contest.job(submission).status == "scored")

    assert len(contest.rows(EpisodeRecord)) == 3
