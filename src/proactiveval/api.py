"""`evaluate` and `score` for Python programs. The commands of the same names call these."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from proactiveval.benchmarks.files import parse_settings
from proactiveval.errors import InputError
from proactiveval.evaluation.failures import DEFAULT_FAILED_SHARE
from proactiveval.evaluation.local import Outcome, Terms, evaluate_into, score_file
from proactiveval.evaluation.schedule import Schedule
from proactiveval.evaluation.sources import fetch_task, is_hub_uri
from proactiveval.evaluation.systems import local_sandboxes
from proactiveval.evaluation.task import Task, load_task, short_digest
from proactiveval.evaluation.task_checks import list_unread_files
from proactiveval.judges.usage import Budget
from proactiveval.progress import Progress, unwatched
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.settings import Settings
from proactiveval.viewer.report import write_report

Values = Mapping[str, Any] | None
Place = str | PathLike[str]

logger = logging.getLogger(__name__)


def evaluate(
    dataset: Place,
    out: Place,
    *,
    image: str | None = None,
    command: str | Sequence[str] | None = None,
    benchmark: str = "proactiveval",
    judge: str | None = None,
    subsets: Sequence[str] = (),
    options: Values = None,
    schedule: Values = None,
    limits: Values = None,
    budget: Values = None,
    judge_concurrency: int | None = None,
    failed_share: float = DEFAULT_FAILED_SHARE,
    parallel: int = 1,
    gpus: Sequence[str] = (),
    runtime: str | None = None,
    progress: Progress = unwatched,
) -> Outcome:
    """Plays a data set to a Docker image or a local command, and scores its replies.

    `dataset` is a directory, a zip or `hf://datasets/OWNER/NAME[@REVISION]`.
    Predictions, log and report go to `out`, and a second call goes on from what is there.
    """
    sandboxes = local_sandboxes(image, command, parallel=parallel, gpus=gpus, runtime=runtime)
    parsed_schedule = parse_settings(Schedule, schedule or {}, "schedule settings")
    allowed = parse_settings(Limits, limits or {}, "limits")
    terms = _terms(judge, budget, judge_concurrency, failed_share)
    load = partial(_load_complete_task, benchmark, options, parsed_schedule, subsets)
    task = fetch_task(dataset, load, Settings(), progress, with_footage=True)
    outcome = evaluate_into(Path(out), task, sandboxes, allowed, terms, progress)
    return _reported(outcome, Path(out), True, progress)


def score(
    gold: Place,
    predictions: Place,
    *,
    out: Place | None = None,
    benchmark: str = "proactiveval",
    judge: str | None = None,
    subsets: Sequence[str] = (),
    options: Values = None,
    budget: Values = None,
    judge_concurrency: int | None = None,
    failed_share: float = DEFAULT_FAILED_SHARE,
    progress: Progress = unwatched,
) -> Outcome:
    """Scores a prediction file. Verdicts are kept, so no text is ever judged twice.

    The report goes to `out`, with frames; or else, without them, to the home folder.
    Videos are not downloaded for the report.
    """
    terms = _terms(judge, budget, judge_concurrency, failed_share)
    load = partial(_load_complete_task, benchmark, options, None, subsets)
    with_footage = out is not None and not is_hub_uri(gold)
    task = fetch_task(gold, load, Settings(), progress, with_footage=with_footage)
    outcome = score_file(Path(predictions), task, terms, progress)
    with_frames = out is not None and _try_prepare_frames(task, progress)
    out = out or Settings().folder("reports") / short_digest([Path(predictions).absolute()])
    return _reported(outcome, Path(out), with_frames, progress)


def _load_complete_task(
    benchmark: str, options: Values, schedule: Schedule | None, subsets: Sequence[str], path: Path
) -> Task:
    """Load the task. Unless `subsets` selects a part, reject a dataset that is read only partly."""
    task = load_task(
        benchmark, path, Settings(), options=options, schedule=schedule, subsets=subsets
    )
    if not subsets and (problems := list_unread_files(task, path)):
        raise InputError("Part of the dataset would be left out of the score:", problems)
    return task


def _try_prepare_frames(task: Task, progress: Progress) -> bool:
    """Return whether the report can have frames. The score itself does not depend on them."""
    try:
        if task.list_missing_footage(progress):
            return False
        task.episodes(progress)
    except InputError as error:
        logger.warning("The report has no frames. %s", error)
        return False
    return True


def _reported(outcome: Outcome, out: Path, with_frames: bool, progress: Progress) -> Outcome:
    if outcome.result is None:
        return outcome
    by_id = {transcript.episode_id: transcript for transcript in outcome.transcripts}
    report = write_report(
        out, outcome.task, by_id, outcome.result, with_frames=with_frames, progress=progress
    )
    return replace(outcome, report=report)


def _terms(judge: str | None, budget: Values, concurrency: int | None, share: float) -> Terms:
    terms = {
        "judge": judge,
        "budget": parse_settings(Budget, budget or {}, "budget settings"),
        "judge_concurrency": concurrency,
        "failed_share": share,
    }
    return parse_settings(Terms, terms, "settings")
