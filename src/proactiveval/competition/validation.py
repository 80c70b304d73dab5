"""Checks a track file with its data sets, and changes no site."""

from functools import cache
from pathlib import Path

from pydantic import BaseModel

from proactiveval.competition.config import PhaseSpec, ScoringConfig
from proactiveval.competition.dataset_check import DatasetFolder, DatasetSummary, check_dataset
from proactiveval.competition.dataset_files import check_paths, list_dataset_files
from proactiveval.competition.faults import SettingsError
from proactiveval.competition.rehearsal import Projection, project, try_gold
from proactiveval.competition.split_rules import Tasks, footage_faults, playing_faults, uses_of
from proactiveval.competition.track_file import TrackFile
from proactiveval.errors import InputError
from proactiveval.evaluation.task import Task
from proactiveval.judges.choose import make_judge
from proactiveval.judges.usage import Usage
from proactiveval.progress import Progress, unwatched
from proactiveval.settings import Settings
from proactiveval.storage.columns import now
from proactiveval.storage.database import Database
from proactiveval.storage.tables.tracks import Split


class Validation(BaseModel):
    track: str
    datasets: dict[str, DatasetSummary]
    projections: dict[str, dict[Split, Projection]] = {}
    """By phase and split."""
    warnings: list[str] = []
    trial: Usage | None = None
    """What trying the gold on the judge used, if it was tried."""
    blocked: list[str] = []


def validate_file(
    file: TrackFile,
    settings: Settings,
    database: Database,
    *,
    try_judge: bool = False,
    progress: Progress = unwatched,
) -> Validation:
    """Raises an InputError for what a new site would refuse."""
    spec = file.settled
    with file.naming_lines():

        def check(path: Path, name: str) -> tuple[DatasetFolder, DatasetSummary]:
            data = DatasetFolder(spec.benchmark, path, settings)
            check_paths(list_dataset_files(data, settings.folder("unpacked"), progress))
            return data, check_dataset(data, name, progress)

        checked = file.for_each_dataset(check, settings, progress)
        tasks = _tasks({typed: data for typed, (data, _) in checked.items()})
        faults = [fault for p in spec.phases for fault in playing_faults(p, tasks, progress)]
        uses = uses_of({phase.slug: phase.scoring for phase in spec.phases})
        if faults := faults or list(footage_faults(uses, (), tasks, progress)):
            raise SettingsError(faults)
        found = Validation(track=spec.slug, datasets={typed: c[1] for typed, c in checked.items()})
        found.warnings += dict.fromkeys(w for s in found.datasets.values() for w in s.warnings)
        for phase in spec.phases:
            scoring = phase.scoring
            projections = {
                s: project(tasks(scoring, s), scoring.judge, database, progress)
                for s in scoring.splits
            }
            found.projections[phase.slug] = projections
            found.warnings += [w for w in _warnings(phase, projections) if w not in found.warnings]
            for split in scoring.splits if try_judge else ():
                blocked, usage = try_gold(tasks(scoring, split), scoring.judge, database, progress)
                found.trial = (found.trial or Usage()) + usage
                found.blocked += [f"{phase.slug}, {split}: {text}" for text in blocked]
    return found


def _tasks(folders: dict[str, DatasetFolder]) -> Tasks:
    @cache
    def load(scoring_json: str, split: Split) -> Task:
        scoring = ScoringConfig.model_validate_json(scoring_json)
        return folders[scoring.splits[split].dataset].split(scoring, split)

    return lambda scoring, split: load(scoring.model_dump_json(), split)


def _warnings(phase: PhaseSpec, projections: dict[Split, Projection]) -> list[str]:
    warnings = []
    try:
        if make_judge(phase.scoring.judge).practice:
            warnings.append(f"The judge of '{phase.slug}' gives practice scores only.")
    except InputError:
        warnings.append(
            f"This machine has no key for {phase.scoring.judge}. Submissions wait in the queue "
            "until a worker has one, since no other judge steps in."
        )
    if phase.closes_at and phase.closes_at <= now():
        warnings.append(f"The phase '{phase.slug}' has already closed.")
    budget, runs = phase.judge_budget, projections.values()
    if (budget.calls is not None and sum(run.judge_calls for run in runs) > budget.calls) or (
        budget.tokens is not None and sum(run.judge_tokens for run in runs) > budget.tokens
    ):
        warnings.append(f"A typical run of '{phase.slug}' would be held. Raise judge_budget.")
    if any(run.machine_seconds > phase.limits.run_seconds for run in runs):
        warnings.append(
            f"A typical run of '{phase.slug}' would time out. Raise limits.run_seconds."
        )
    return warnings
