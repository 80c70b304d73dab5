"""The rules that need a split's episodes: what may be hidden, and what may change late."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from proactiveval.benchmarks.base import check_judge
from proactiveval.competition.config import PhaseSpec, ScoringConfig, SplitConfig
from proactiveval.competition.faults import Fault
from proactiveval.competition.track_rules import split_place
from proactiveval.errors import InputError
from proactiveval.evaluation.task import Task
from proactiveval.evaluation.task_checks import list_gold_errors
from proactiveval.progress import Progress, unwatched
from proactiveval.sandbox_runner.episode import Episode
from proactiveval.sandbox_runner.footage_groups import shared_footage
from proactiveval.storage.tables.tracks import Split

Tasks = Callable[[ScoringConfig, Split], Task]
"""Loads a split, from the site's data sets or from a track file's folders."""
NAMED_EXAMPLES = 3


@dataclass(frozen=True)
class Use:
    """A data set, or some of its subsets, as a split of a phase."""

    phase: str
    split: Split
    config: SplitConfig
    past: bool = False

    @property
    def viewable(self) -> bool:
        return self.split == Split.SMOKE or self.config.access != "hidden"


def uses_of(scorings: Mapping[str, ScoringConfig], past: bool = False) -> list[Use]:
    return [
        Use(phase, split, config, past)
        for phase, scoring in scorings.items()
        for split, config in scoring.splits.items()
    ]


def playing_faults(
    phase: PhaseSpec,
    tasks: Tasks,
    progress: Progress = unwatched,
    stored_scorings: Sequence[ScoringConfig] = (),
) -> Iterator[Fault]:
    """Prepare each split's frames as the phase plays them, and check its gold against them.

    A gold error that one of the phase's `stored_scorings` has too does not block other changes.
    """
    is_playable = True
    for split in phase.scoring.splits:
        try:
            task = tasks(phase.scoring, split)
            check_judge(task.items, practice=phase.scoring.judge == "local")
            errors = list_gold_errors(task, progress)
            for scoring in stored_scorings:
                if errors and split in scoring.splits:
                    stored_errors = set(list_gold_errors(tasks(scoring, split), progress))
                    errors = [message for message in errors if message not in stored_errors]
        except InputError as error:
            errors, is_playable = error.problems, False
        yield from (Fault(split_place(phase.slug, split), message) for message in errors)
    if is_playable and phase.example is not None:
        smoke = (
            tasks(phase.scoring, Split.SMOKE).items if Split.SMOKE in phase.scoring.splits else []
        )
        if phase.example not in (ids := [item.id for item in smoke]):
            yield Fault(
                ("phases", phase.slug, "example"),
                f"The smoke split has no such episode. Name one of its ids: {_some(ids)}.",
            )


def footage_faults(
    uses: list[Use], earlier: Iterable[Use], tasks: Tasks, progress: Progress = unwatched
) -> Iterator[Fault]:
    """Hidden footage was never viewable, and private footage never gave a public score."""

    @cache
    def episodes(use: Use) -> list[Episode]:
        # One schedule for all: frames of another size or moment would not be recognised.
        plain = ScoringConfig(splits={use.split: use.config})
        return tasks(plain, use.split).exclude_missing_footage(progress).episodes(progress)

    others: dict[tuple[Split, SplitConfig], Use] = {}
    for other in [*uses, *earlier]:
        others.setdefault((other.split, other.config), other)
    for use in uses:
        for other in others.values():
            if (reason := _reason_to_keep_apart(use, other)) and (
                pairs := shared_footage(episodes(use), episodes(other))
            ):
                yield Fault(
                    split_place(use.phase, use.split, "dataset"),
                    f"It shares footage with {'an earlier' if other.past else 'the'} "
                    f"{other.split} split of '{other.phase}', {reason}: "
                    f"{_some([f'{own!r} with {theirs!r}' for own, theirs in pairs])}. "
                    f"Take that footage out of {'this split' if other.past else 'one of the two'}.",
                )


def _reason_to_keep_apart(use: Use, other: Use) -> str | None:
    if not use.viewable and other.viewable:
        return f"which teams {'could' if other.past else 'can'} view, so it is not hidden"
    if use.split == Split.PRIVATE and other.split == Split.PUBLIC:
        return "whose scores teams see, so it is not private"
    return None


def replay_faults(
    phase: str, played: ScoringConfig, wanted: ScoringConfig, tasks: Tasks
) -> Iterator[Fault]:
    """What transcripts that were recorded under `played` cannot tell about `wanted`."""
    fix = (
        "This phase has submissions, and their transcripts can only be judged again. "
        "Change just the judge, prompts, weights or gold, or add a new phase for this."
    )
    for split in wanted.splits:
        if split not in played.splits:
            yield Fault(split_place(phase, split), f"This split was never played. {fix}")
            continue
        old, new = tasks(played, split), tasks(wanted, split)
        if _pace(old) != _pace(new):
            yield Fault(("phases", phase, "scoring", "schedule"), f"The schedule differs. {fix}")
            return
        if new.options.reply_characters > old.options.reply_characters:
            place = ("phases", phase, "scoring", "options", "reply_characters")
            yield Fault(place, f"Stored replies were cut at the shorter length. {fix}")
            return
        before = {episode.id: (episode.frames.key, episode.turns) for episode in old.episodes()}
        if changed := [e.id for e in new.episodes() if before.get(e.id) != (e.frames.key, e.turns)]:
            yield Fault(
                split_place(phase, split, "dataset"),
                f"Episodes are new, or have other footage or questions: {_some(changed)}. {fix}",
            )


def _pace(task: Task) -> tuple[float, int, bool]:
    return task.interval, task.schedule.long_side, task.real_time


def _some(names: list[str]) -> str:
    rest = len(names) - NAMED_EXAMPLES
    return ", ".join(names[:NAMED_EXAMPLES]) + (f" and {rest:,} more" if rest > 0 else "") or "none"
