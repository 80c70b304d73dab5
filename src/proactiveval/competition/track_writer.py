"""Stores settings that have been checked, and records each change in the audit log."""

from collections.abc import Mapping
from typing import Any

from sqlmodel import Session, col, delete, select

from proactiveval.competition.audit_log import log_action
from proactiveval.competition.config import Config, PhaseConfig, PhaseSpec, TrackConfig, TrackSpec
from proactiveval.competition.lookup import active_scoring, staged_scoring, touch_board
from proactiveval.competition.rules_version import (
    describe_outdated_rules,
    get_installed_rules_version,
)
from proactiveval.competition.track_changes import reopens, stages
from proactiveval.competition.track_state import TrackState
from proactiveval.storage.columns import Row
from proactiveval.storage.tables import all_tables
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.operations import JudgePin
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.submissions import EpisodeRecord, Submission
from proactiveval.storage.tables.tracks import Exposure, Phase, Scoring, ScoringState, Track

WHERE_TO_RESCORE = "See the cost, then apply or discard it under Manage, Rescoring."


class TrackWriter:
    """The track and its phases are locked, and stand as `state` says."""

    def __init__(
        self, session: Session, user: User, track: Track, state: TrackState, unstage: str | None
    ) -> None:
        self._session = session
        self._user = user
        self._track = track
        self._state = state
        self._unstage = unstage
        self._notes: list[str] = []

    def write(self, phases: Mapping[str, Phase], wanted: TrackSpec) -> list[str]:
        self._record_exposures()
        config = part_of(wanted, TrackConfig)
        if changes := differences(part_of(self._state.config, TrackConfig), config):
            self._track.config = config
            self._tell("track.changed", f"Changed the track's {_list(changes)}.", changes=changes)
        kept = [spec.slug for spec in wanted.phases if spec.slug in phases]
        for slug in sorted(phases.keys() - kept):
            self._remove(phases[slug])
        if kept != [slug for slug in self._state.phases if slug in kept]:
            self._tell("phases.reordered", "Reordered the phases.", order=kept)
        for position, spec in enumerate(wanted.phases):
            if phase := phases.get(spec.slug):
                phase.position = position
                self._change(phase, spec)
                self._change_scoring(phase, spec)
            else:
                self._add(spec, position)
        for slug in kept if self._notes else ():
            touch_board(self._session, phases[slug].id)
        notices = (describe_outdated_rules(self._session, self._track, phases[s]) for s in kept)
        return [*self._notes, *filter(None, notices)]

    def _tell(self, action: str, note: str, **details: object) -> None:
        log_action(self._session, self._user, self._track, action, **details)
        self._notes.append(note)

    def _record_exposures(self) -> None:
        self._session.add_all(
            Exposure(
                track_id=self._track.id,
                phase=use.phase,
                split=use.split,
                config=use.config.model_dump(mode="json"),
            )
            for use in self._state.shown
            if use not in self._state.exposed
        )

    def _remove(self, phase: Phase) -> None:
        # With no submission, all that refers to it is settings: its scoring, grants and the like.
        delete_with_dependents(self._session, phase)
        self._tell("phase.removed", f"Removed the phase '{phase.slug}'.", phase=phase.slug)

    def _add(self, spec: PhaseSpec, position: int) -> None:
        config = part_of(spec, PhaseConfig)
        phase = Phase(track_id=self._track.id, slug=spec.slug, position=position, config=config)
        self._session.add(phase)
        self._session.flush()
        self._add_scoring(phase, spec, ScoringState.ACTIVE)
        self._tell("phase.added", f"Added the phase '{spec.slug}'.", phase=spec.slug, settings=spec)

    def _add_scoring(self, phase: Phase, spec: PhaseSpec, state: ScoringState) -> None:
        config = spec.scoring.model_dump(mode="json")
        add_scoring(self._session, self._track, phase, state, config)

    def _change(self, phase: Phase, spec: PhaseSpec) -> None:
        slug, old, config = spec.slug, self._state.phases[spec.slug], part_of(spec, PhaseConfig)
        if changes := differences(part_of(old.config, PhaseConfig), config):
            phase.config = config
            note = f"Changed {_list(changes)} of the phase '{slug}'."
            self._tell("phase.changed", note, phase=slug, changes=changes)
        if reopens(old, spec):
            phase.closed_at = phase.final_at = phase.revealed_at = phase.advanced_at = None
            note = f"The phase '{slug}' had closed, and now takes submissions again."
            self._tell("phase.reopened", note, phase=slug)

    def _change_scoring(self, phase: Phase, spec: PhaseSpec) -> None:
        slug, old = spec.slug, self._state.phases[spec.slug]
        config = spec.scoring.model_dump(mode="json")
        changes = differences(old.active.model_dump(mode="json"), config)
        if stages(old, spec):
            note = (
                f"The phase '{slug}' has submissions, so the change to {_list(changes)} is staged "
                f"and no score has changed. {WHERE_TO_RESCORE}"
            )
            if spec.scoring == old.staged:
                self._notes.append(note)
                return
            discard_staged(self._session, phase)
            self._add_scoring(phase, spec, ScoringState.STAGED)
            self._tell("scoring.staged", note, phase=slug, changes=changes)
        elif changes:
            self._replace_scoring(phase, config)
            note = f"Changed {_list(changes)} of the phase '{slug}'."
            self._tell("scoring.changed", note, phase=slug, changes=changes)
        elif old.staged and slug == self._unstage:
            discard_staged(self._session, phase)
            self._tell(
                "scoring.discarded", f"Discarded the staged scoring of '{slug}'.", phase=slug
            )
        elif old.staged:
            self._notes.append(f"A new scoring of '{slug}' is still staged. {WHERE_TO_RESCORE}")

    def _replace_scoring(self, phase: Phase, config: dict[str, Any]) -> None:
        """No run ranks yet. What the others played and scored belongs to the old settings."""
        active = active_scoring(self._session, phase)
        active.config = config
        discard_staged(self._session, phase)
        for table in (Score, JudgePin):
            self._session.exec(delete(table).filter_by(scoring_id=active.id))
        runs = select(Submission.id).filter_by(phase_id=phase.id)
        self._session.exec(delete(EpisodeRecord).where(col(EpisodeRecord.submission_id).in_(runs)))


def delete_with_dependents(session: Session, row: Row) -> None:
    """Deletes the rows that refer to it directly, too."""
    for table in reversed(all_tables().sorted_tables):
        for key in table.foreign_keys:
            if key.target_fullname == f"{row.__tablename__}.id":
                session.exec(delete(table).where(key.parent == row.id))
    session.delete(row)
    session.flush()


def add_scoring(
    session: Session, track: Track, phase: Phase, state: ScoringState, config: dict[str, Any]
) -> None:
    version = get_installed_rules_version(track)
    session.add(Scoring(phase_id=phase.id, state=state, config=config, rules_version=version))


def discard_staged(session: Session, phase: Phase) -> None:
    """The row stays, since a rescoring may be storing scores under it."""
    if staged := staged_scoring(session, phase):
        staged.state = ScoringState.DISCARDED


def part_of(spec: Config, model: type[Config]) -> dict[str, Any]:
    return spec.model_dump(mode="json", include=set(model.model_fields))


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each changed setting, by its dotted name, with its two values."""
    found: dict[str, dict[str, Any]] = {}
    for name in {**old, **new}:
        before, after = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(after, dict):
            found |= {f"{name}.{inner}": both for inner, both in differences(before, after).items()}
        elif before != after:
            found[name] = {"from": before, "to": after}
    return found


def _list(changes: Mapping[str, object]) -> str:
    return ", ".join(changes)
