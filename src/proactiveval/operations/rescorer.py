"""A worker's part in a rescoring: pricing it, judging stored transcripts, comparing boards."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Self, cast

from sqlmodel import Session

from proactiveval.competition.datasets import task_for
from proactiveval.competition.lookup import scoring_config
from proactiveval.errors import Stopped
from proactiveval.evaluation.result import Result
from proactiveval.evaluation.run import score
from proactiveval.evaluation.task import Task
from proactiveval.judges.choose import make_judge
from proactiveval.judges.dry_run import DryRun
from proactiveval.judges.judging import Judging
from proactiveval.judges.usage import Usage, cost
from proactiveval.leaderboard.scores import store_score
from proactiveval.operations.rank_changes import rank_changes
from proactiveval.operations.rescoring import CostEstimate
from proactiveval.operations.staging import Staging, apply_if_complete, find_staging
from proactiveval.storage.tables.operations import Step
from proactiveval.storage.tables.submissions import Submission
from proactiveval.storage.tables.tracks import Phase, Split
from proactiveval.submissions.judge_pin import pin_judge, require_pinned
from proactiveval.submissions.ledger import stored_transcripts
from proactiveval.submissions.turn import Turn
from proactiveval.submissions.work import forget_faults

SECONDS_OF_ESTIMATING = 30.0
SECONDS_OF_A_TURN = 60.0


def rescore(turn: Turn) -> None:
    with turn.site.database.read() as session:
        if (staging := _staging_of(turn, session)) is None or staging.is_outdated:
            return
        runs = list(session.exec(staging.missing_runs()))
    rescorer = _Rescorer(turn, staging)
    if staging.rescoring.step == Step.ESTIMATING:
        rescorer.estimate(runs)
    elif staging.rescoring.step != Step.ESTIMATED:
        rescorer.judge(runs)
        if not (staging.rescoring.applied_by and apply_if_complete(turn.site, staging)):
            rescorer.compare()


def _staging_of(turn: Turn, session: Session) -> Staging | None:
    staging = find_staging(session, session.get_one(Phase, turn.work.phase_id))
    return staging if staging and staging.work.id == turn.work.id else None


class _Rescorer:
    def __init__(self, turn: Turn, staging: Staging) -> None:
        self._turn = turn
        self._database = turn.site.database
        self._staging = staging
        self._config = scoring_config(staging.staged)

    def estimate(self, runs: list[tuple[int, Split]]) -> None:
        """Of many runs, a random part is examined."""
        judge = make_judge(self._config.judge, need_key=False)
        dry = _DryJudging(judge, self._database)
        random.Random(self._staging.staged.id).shuffle(runs)
        for split in {split for _, split in runs}:
            self._task(split)
        examined, began = 0, monotonic()
        while examined < len(runs) and (
            not examined or monotonic() - began < SECONDS_OF_ESTIMATING
        ):
            self._score(*runs[examined], cast(Judging, dry))
            examined += 1
        usage = Usage(**{name: n * len(runs) // max(examined, 1) for name, n in dry.usage})
        estimate = CostEstimate(
            usage=usage,
            dollars=cost(judge.name, usage),
            runs=len(runs),
            runs_examined=examined,
            identity=judge.identity,
        )
        with self._write() as (_, staging):
            staging.rescoring.estimate = estimate.model_dump()
            staging.rescoring.step = Step.ESTIMATED

    def judge(self, runs: list[tuple[int, Split]]) -> None:
        began = monotonic()
        for submission_id, split in runs:
            judge = make_judge(self._config.judge)
            with self._database.read() as session:
                require_pinned(session, self._staging.staged, judge)
            result = self._score(submission_id, split, self._turn.judging(judge))
            with self._write() as (session, staging):
                pin_judge(session, staging.staged, judge)
                submission = session.get_one(Submission, submission_id)
                store_score(session, submission, split, staging.staged, result)
                forget_faults(staging.work)
            if monotonic() - began > SECONDS_OF_A_TURN:
                raise Stopped("Other work has its turn.")

    def compare(self) -> None:
        """If the board changes meanwhile, its version tells, and a later turn compares again."""
        with self._database.read() as session:
            changes = rank_changes(session, self._staging)
        with self._write() as (_, staging):
            staging.rescoring.changes = [board.model_dump(mode="json") for board in changes]
            staging.rescoring.board_version = self._staging.phase.board_version
            staging.rescoring.step = Step.READY

    @contextmanager
    def _write(self) -> Iterator[tuple[Session, Staging]]:
        with self._turn.write() as (session, _):
            if (staging := _staging_of(self._turn, session)) is None:
                raise Stopped("The scoring is no longer staged.")
            yield session, staging

    def _task(self, split: Split) -> Task:
        self._turn.check()
        task = task_for(self._turn.site, self._staging.track, self._config, split)
        task.episodes(self._turn.check)
        return task

    def _score(self, submission_id: int, split: Split, judging: Judging) -> Result:
        with self._database.read() as session:
            transcripts = stored_transcripts(session, submission_id, split)
        # A run that had a score keeps one; an episode that now fails earns the worst grade.
        return score(self._task(split), transcripts, judging, failed_share=1, stop=self._turn.stop)


class _DryJudging(DryRun):
    """Stands where a Judging would."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass
