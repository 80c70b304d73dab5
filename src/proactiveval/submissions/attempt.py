"""One worker's attempt at one job, from its claim to whatever ends it."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial

from sqlmodel import Session

from proactiveval.competition.config import ScoringConfig
from proactiveval.competition.datasets import task_for
from proactiveval.competition.lookup import active_scoring, phase_config, scoring_config
from proactiveval.competition.site import Site
from proactiveval.errors import OverBudget, ProactivEvalError, Stopped, SystemFault
from proactiveval.evaluation.result import Result
from proactiveval.evaluation.run import PLAYING, Player, evaluate, play, score
from proactiveval.judges.blocked import VerdictError
from proactiveval.judges.choose import make_judge
from proactiveval.judges.judge import Judge
from proactiveval.leaderboard.scores import store_score
from proactiveval.leaderboard.touches import touch_team
from proactiveval.logs import loggable
from proactiveval.sandbox_runner.sandbox import Sandbox
from proactiveval.storage.tables.submissions import Hold, Job, Kind, Status, Submission
from proactiveval.storage.tables.tracks import Phase, Scoring, Split, Track
from proactiveval.submissions import outcomes
from proactiveval.submissions.judge_pin import pin_judge, require_pinned
from proactiveval.submissions.ledger import DatabaseJournal, Ledger
from proactiveval.submissions.predictions import predicted_splits, stored_predictions
from proactiveval.submissions.queue import Lease, LeaseLost
from proactiveval.submissions.quotas import sandbox_seconds_left
from proactiveval.submissions.states import enqueue, move

OpenSandboxes = Callable[[Submission], AbstractContextManager[Sequence[Sandbox]]]

logger = logging.getLogger(__name__)


def splits_of(submission: Submission, config: ScoringConfig) -> list[Split]:
    """The splits on which a submission is scored, in the order in which they are played."""
    if submission.kind == Kind.PREDICTIONS:
        return predicted_splits(config)
    wanted = [Split.SMOKE] if submission.smoke_only else list(Split)
    return [split for split in wanted if split in config.splits]


class Attempt:
    def __init__(
        self,
        site: Site,
        lease: Lease,
        open_sandboxes: OpenSandboxes,
        stop: threading.Event,
        retry_seconds: float,
    ) -> None:
        self._site = site
        self._ledger = Ledger(site.database, lease, stop)
        self._open_sandboxes = open_sandboxes
        self._retry_seconds = retry_seconds
        self._held = ExitStack()
        self._sandboxes: Sequence[Sandbox] = ()
        self._judge: Judge | None = None

    def run(self, wait_for_room: Callable[[], None]) -> None:
        """Never raises. If not even a failure can be written, the lease runs out instead."""
        number = self._ledger.lease.submission_id
        try:
            with self._ledger.beating():
                try:
                    wait_for_room()
                    with self._held:
                        while not self._score_splits():
                            logger.info("Submission %d: the scoring changed meanwhile.", number)
                except Exception as error:
                    self._settle(self._ledger.stopped_by or error)
        except LeaseLost as error:
            logger.info("Submission %d: stopped. %s", number, error)
        except Exception:
            logger.exception("Submission %d: its outcome could not be stored.", number)

    def _score_splits(self) -> bool:
        """False if another scoring became active before the scores could be stored."""
        with self._site.database.read() as session:
            job = session.get_one(Job, self._ledger.lease.job_id)
            submission = session.get_one(Submission, job.submission_id)
            phase = session.get_one(Phase, job.phase_id)
            track = session.get_one(Track, phase.track_id)
            scoring = active_scoring(session, phase)
        results: dict[Split, Result] = {}
        for split in splits_of(submission, scoring_config(scoring)):
            if (split == Split.PRIVATE) != job.private:
                continue
            result = self._evaluate(submission, track, phase, scoring, split)
            if result and split == Split.SMOKE:
                # The team can study its smoke run while the rest is played.
                store = partial(self._store, scoring, {split: result})
                self._ledger.write(store, charge=True, lock_phase=True)
            elif result:
                results[split] = result
        finish = partial(self._finish, scoring, results)
        return self._ledger.write(finish, charge=True, lock_phase=True)

    def _evaluate(
        self, submission: Submission, track: Track, phase: Phase, scoring: Scoring, split: Split
    ) -> Result | None:
        ledger, config, terms = self._ledger, scoring_config(scoring), phase_config(phase)
        progress = partial(ledger.progress, split)
        task = task_for(self._site, track, config, split)
        task.episodes(progress)
        judge = self._judge = make_judge(config.judge)
        with self._site.database.read() as session:
            require_pinned(session, scoring, judge)
        if submission.kind == Kind.PREDICTIONS:
            transcripts = stored_predictions(self._site, track, config, split, submission.source)
            journal, _ = ledger.write(partial(self._begin, phase, split))
            journal.record_all(transcripts)
            progress(PLAYING, len(task.items), len(task.items))
            run = partial(score, task, transcripts, ledger.judging(judge))
        else:
            if not self._sandboxes:
                self._sandboxes = self._held.enter_context(self._open_sandboxes(submission))
            journal, player = ledger.write(partial(self._begin, phase, split))
            if not task.has_gold and split == Split.SMOKE:
                share = terms.failed_share
                play(task, player, journal, failed_share=share, progress=progress, stop=ledger.stop)
                return None
            run = partial(evaluate, task, player, journal, ledger.judging(judge))
        return run(failed_share=terms.failed_share, progress=progress, stop=ledger.stop)

    def _begin(
        self, phase: Phase, split: Split, session: Session, _submission: Submission, job: Job
    ) -> tuple[DatabaseJournal, Player]:
        order = list(Split)
        if job.split is None or order.index(split) > order.index(job.split):
            job.split, job.split_seconds = split, 0
        used = job.split_seconds if split == job.split else 0
        self._ledger.begin_split(resumed=used > 0)
        limits = phase_config(phase).limits
        left = None if job.private else sandbox_seconds_left(session, phase, job.team_id)
        if left is not None and used + left < limits.run_seconds:
            limits = limits.model_copy(update={"run_seconds": used + left})
        smoke = split == Split.SMOKE
        player = Player(
            self._sandboxes[:1] if smoke else self._sandboxes,
            limits,
            log=self._ledger.log if smoke else None,
            spent=self._ledger.spent,
            seconds_used=used,
        )
        return DatabaseJournal(self._ledger, split, job.seed), player

    def _store(
        self,
        scoring: Scoring,
        results: dict[Split, Result],
        session: Session,
        submission: Submission,
        _job: Job,
    ) -> bool:
        active = active_scoring(session, session.get_one(Phase, submission.phase_id))
        if (active.id, active.config) != (scoring.id, scoring.config):
            return False
        if results and self._judge:
            pin_judge(session, active, self._judge)
        for split, result in results.items():
            store_score(session, submission, split, active, result)
        return True

    def _finish(
        self,
        scoring: Scoring,
        results: dict[Split, Result],
        session: Session,
        submission: Submission,
        job: Job,
    ) -> bool:
        if not self._store(scoring, results, session, submission, job):
            return False
        job.detail, job.verdict = "", {}
        outcomes.end(self._site, session, submission, job, Status.SCORED)
        if not job.private and not submission.smoke_only:
            touch_team(session, submission)
            if Split.PRIVATE in splits_of(submission, scoring_config(scoring)):
                enqueue(session, submission, private=True)
        logger.info("Submission %d: scored.", submission.id)
        return True

    def _settle(self, error: Exception) -> None:
        if isinstance(error, LeaseLost):
            raise error
        expected = isinstance(error, ProactivEvalError)
        detail = str(error) if expected else f"{type(error).__name__}: {error}"
        told = loggable(error)
        number = self._ledger.lease.submission_id
        logger.warning("Submission %d: %s", number, told, exc_info=None if expected else error)

        def conclude(session: Session, submission: Submission, job: Job) -> None:
            run = (self._site, session, submission, job)
            if isinstance(error, Stopped) and self._ledger.stop.is_set():
                move(submission, job, Status.QUEUED)
            elif isinstance(error, SystemFault):
                outcomes.blame_system(*run, error)
            elif isinstance(error, OverBudget):
                outcomes.hold(*run, Hold.BUDGET, detail)
            else:
                job.verdict = error.describe() if isinstance(error, VerdictError) else {}
                reason = Hold.VERDICT if job.verdict else Hold.FAULTS
                outcomes.blame_platform(*run, detail, self._retry_seconds, reason)

        self._ledger.write(conclude, charge=isinstance(error, SystemFault))
