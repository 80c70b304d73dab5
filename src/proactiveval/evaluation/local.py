"""Evaluating and scoring on one's own machine, for the command line and the Python API."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field, PositiveInt

from proactiveval.errors import InputError, SystemFault
from proactiveval.evaluation import run
from proactiveval.evaluation.collector import collecting_seldom
from proactiveval.evaluation.failures import DEFAULT_FAILED_SHARE, TooManyFailures
from proactiveval.evaluation.journal import FileJournal, journal_in
from proactiveval.evaluation.result import Result, Summary
from proactiveval.evaluation.task import Task, short_digest
from proactiveval.evaluation.task_checks import check_footage
from proactiveval.judges.choose import default_spec, make_judge
from proactiveval.judges.judging import Budget, Judging, Usage
from proactiveval.progress import Progress, unwatched
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.sandbox import Sandbox
from proactiveval.sandbox_runner.transcript import Transcript
from proactiveval.settings import Settings
from proactiveval.storage.database import open_verdict_database

if TYPE_CHECKING:
    from pandas import DataFrame

SYSTEM_LOG = "system.log"
SCORE_ANYWAY = "To score it all the same, with the worst score for those, add --failed-share 1."

log = logging.getLogger(__name__)


class Terms(BaseModel, frozen=True):
    """Who judges, at what expense, and how many episodes may fail."""

    judge: str | None = None
    budget: Budget = Budget()
    judge_concurrency: PositiveInt | None = None
    failed_share: float = Field(DEFAULT_FAILED_SHARE, ge=0, le=1)


@dataclass(frozen=True)
class Outcome:
    """What `evaluate` or `score` found, and where it left its files."""

    task: Task = field(repr=False)
    predictions: Path
    transcripts: Sequence[Transcript] = field(repr=False)
    result: Result | None = field(default=None, repr=False)
    """None for a data set without gold."""
    usage: Usage | None = None
    report: Path | None = None

    @property
    def summary(self) -> Summary:
        return self._scored().summary

    @property
    def score(self) -> float:
        return self.summary.score

    @property
    def metrics(self) -> dict[str, float]:
        return self.summary.metrics

    def subsets(self) -> "DataFrame":
        """A row per subset."""
        return _frame(
            {"subset": name, "episodes": subset.episodes, "score": subset.score, **subset.metrics}
            for name, subset in self.summary.subsets.items()
        )

    def spans(self) -> "DataFrame":
        """A row per gold span, with what it earned from 0 to 1."""
        return _frame(
            {
                "episode": episode,
                "start": target.start,
                "end": target.end,
                "gold": target.text,
                "earned": target.earned,
                "replies": len(target.marks),
                "failed": grade.failed,
            }
            for episode, grade in self._scored().grades.items()
            for target in grade.targets
        )

    def verdicts(self) -> "DataFrame":
        """A row per reply and span, with the judge's reasons."""
        return _frame(
            {"episode": episode, "start": target.start, "gold": target.text, **asdict(mark)}
            for episode, grade in self._scored().grades.items()
            for target in grade.targets
            for mark in target.marks
        )

    def _scored(self) -> Result:
        if self.result is None:
            raise InputError("This data set has no gold, so there are predictions but no score.")
        return self.result


def evaluate_into(
    out: Path,
    task: Task,
    sandboxes: Sequence[Sandbox],
    limits: Limits,
    terms: Terms,
    progress: Progress = unwatched,
) -> Outcome:
    """Plays and scores, going on from whatever an earlier run of the same left in `out`."""
    _check_dropped(task)
    with _judging(terms) if task.has_gold else nullcontext() as judging:
        played = _what_is_played(task, sandboxes[0], progress)
        with (
            journal_in(out, played, limits.model_dump_json()) as journal,
            (out / SYSTEM_LOG).open("a", encoding="utf-8", buffering=1) as system_log,
        ):
            _tell_of_earlier_run(journal, len(task.items))
            player = run.Player(sandboxes, limits, lambda text: system_log.writelines([text]))
            try:
                if judging is None:
                    run.play(
                        task, player, journal, failed_share=terms.failed_share, progress=progress
                    )
                    return Outcome(task, journal.path, journal.finished())
                result = run.evaluate(
                    task,
                    player,
                    journal,
                    judging,
                    failed_share=terms.failed_share,
                    progress=progress,
                )
            except SystemFault as fault:
                advice = f"What the system printed is in {out / SYSTEM_LOG}."
                if isinstance(fault, TooManyFailures):
                    advice += (
                        f"\n{SCORE_ANYWAY}\nTo play them again, change the system or a --limit, "
                        f"or delete their lines from {journal.path}."
                    )
                raise SystemFault(fault.category, f"{fault.category}: {fault}\n{advice}") from fault
            return Outcome(task, journal.path, journal.finished(), result, judging.usage)


@collecting_seldom()
def score_file(
    predictions: Path, task: Task, terms: Terms, progress: Progress = unwatched
) -> Outcome:
    _check_dropped(task)
    transcripts = task.read_predictions(predictions)
    with _judging(terms) as judging:
        try:
            result = run.score(
                task, transcripts, judging, failed_share=terms.failed_share, progress=progress
            )
        except TooManyFailures as fault:
            raise SystemFault(fault.category, f"{fault}\n{SCORE_ANYWAY}") from fault
    return Outcome(task, predictions, transcripts, result, judging.usage)


def _check_dropped(task: Task) -> None:
    """Not for a track, whose one list serves the data sets of all its splits."""
    known = {item.id for item in (*task.items, *task.left_out)}
    for name in task.options.dropped:
        if name not in known and name.rpartition(", span ")[0] not in known:
            raise InputError(
                f"The option dropped names {name!r}, and the data set has no such episode. "
                "Write ID, or 'ID, span 2'."
            )


def _tell_of_earlier_run(journal: FileJournal, episodes: int) -> None:
    out = journal.path.parent
    if journal.set_aside:
        log.warning(
            "%s held another run's predictions; they are now in %s.", out, journal.set_aside
        )
    elif kept := journal.finished():
        failed = sum(transcript.failed is not None for transcript in kept)
        log.warning(
            "%d of %d episodes are kept from the last run%s. To start afresh, delete %s.",
            len(kept),
            episodes,
            f", {failed} of them failed" if failed else "",
            journal.path,
        )


@contextmanager
def _judging(terms: Terms) -> Iterator[Judging]:
    judge = make_judge(terms.judge or default_spec())
    with closing(open_verdict_database(Settings())) as database:
        yield Judging(judge, database, budget=terms.budget, max_concurrency=terms.judge_concurrency)


def _what_is_played(task: Task, sandbox: Sandbox, progress: Progress) -> dict[str, str]:
    system = sandbox.identity
    check_footage(task, progress)
    episodes = task.episodes(progress)
    return {
        "system": system,
        "inputs": short_digest((e.id, e.frames.key, e.turns) for e in episodes),
        "schedule": short_digest([task.interval, task.real_time, task.options.reply_characters]),
    }


def _frame(rows: Iterator[dict[str, Any]]) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(list(rows))
