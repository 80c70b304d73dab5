"""Decides whether a track may go from its present state to new settings."""

from collections.abc import Iterator

from proactiveval.competition.config import PhaseSpec, ScoringConfig, TrackSpec
from proactiveval.competition.faults import Fault, SettingsError
from proactiveval.competition.split_rules import (
    Tasks,
    footage_faults,
    playing_faults,
    replay_faults,
    uses_of,
)
from proactiveval.competition.track_rules import split_faults, split_place
from proactiveval.competition.track_state import PhaseState, TrackState
from proactiveval.progress import Progress
from proactiveval.storage.columns import now
from proactiveval.storage.tables.tracks import Split


def check_change(state: TrackState, wanted: TrackSpec, tasks: Tasks, progress: Progress) -> None:
    """Raises a SettingsError. Only what has changed needs its data sets."""
    faults = list(_lifetime_faults(state, wanted))
    for phase in wanted.phases:
        old = state.phases.get(phase.slug)
        if old is None or (old.active, old.config.example) != (phase.scoring, phase.example):
            stored_scorings = list(filter(None, (old.active, old.staged))) if old else []
            faults += playing_faults(phase, tasks, progress, stored_scorings)
    _refuse(faults)
    if wanted.benchmark != state.config.benchmark or _scorings(wanted) != _scorings(state.spec):
        _refuse(list(_data_faults(state, wanted, tasks, progress)))


def stages(old: PhaseState | None, phase: PhaseSpec) -> bool:
    """Whether the phase's new scoring must wait for a rescoring."""
    return old is not None and old.has_entries and phase.scoring != old.active


def reopens(old: PhaseState, phase: PhaseSpec) -> bool:
    was_closed = old.config.closes_at is not None and old.config.closes_at <= now()
    return was_closed and (phase.closes_at is None or phase.closes_at > now())


def _refuse(faults: list[Fault]) -> None:
    if faults:
        raise SettingsError(list(dict.fromkeys(faults)))


def _scorings(spec: TrackSpec) -> dict[str, ScoringConfig]:
    return {phase.slug: phase.scoring for phase in spec.phases}


def _lifetime_faults(state: TrackState, wanted: TrackSpec) -> Iterator[Fault]:
    kept = {phase.slug: phase for phase in wanted.phases}
    for slug, old in state.phases.items():
        if slug not in kept and old.has_submissions:
            yield Fault(
                ("phases",),
                f"The phase '{slug}' has submissions, so it cannot be removed or given another "
                "short name. Keep it, and close it if it should take no more.",
            )
        revealed = old.is_revealed and Split.PRIVATE in old.active.splits
        if slug in kept and revealed and reopens(old, kept[slug]):
            yield Fault(
                ("phases", slug, "closes_at"),
                "Its private results are revealed, so it cannot reopen. Add a new phase.",
            )


def _data_faults(
    state: TrackState, wanted: TrackSpec, tasks: Tasks, progress: Progress
) -> Iterator[Fault]:
    at_once = _scorings(wanted)
    for phase in wanted.phases:
        for split in phase.scoring.splits:
            if (other := tasks(phase.scoring, split).benchmark.name) != wanted.benchmark:
                yield Fault(
                    split_place(phase.slug, split, "dataset"),
                    f"It was imported for the benchmark '{other}', not '{wanted.benchmark}'.",
                )
        if stages(old := state.phases.get(phase.slug), phase) and old:
            at_once[phase.slug] = old.active
            if any(split_faults(phase.model_copy(update={"scoring": old.active}))):
                yield Fault(
                    ("phases", phase.slug, "accepts"),
                    "This needs the new splits, which are only staged. Change the splits first, "
                    "apply their rescoring, and then change this.",
                )
            yield from replay_faults(phase.slug, old.active, phase.scoring, tasks)
    # Both must hold: the track as it is at once, and as it is once its rescorings are applied.
    yield from footage_faults(uses_of(_scorings(wanted)), state.earlier, tasks, progress)
    if at_once != _scorings(wanted):
        yield from footage_faults(uses_of(at_once), state.earlier, tasks, progress)
