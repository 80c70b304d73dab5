"""Moves phases along. What is due follows from their state, so downtime and repeats do no harm."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from sqlmodel import Session, col, func, select

from proactiveval.competition.audit_log import log_action
from proactiveval.competition.lookup import (
    active_scoring,
    locked_phases,
    phase_config,
    phases_of,
    scoring_config,
    touch_board,
    track_config,
)
from proactiveval.competition.mail import queue_mail_to
from proactiveval.competition.site import Site
from proactiveval.operations.advancing import advance, sources_of
from proactiveval.operations.settings import OperationsSettings
from proactiveval.storage.columns import now
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.operations import Rescoring, Step
from proactiveval.storage.tables.submissions import Job, Submission
from proactiveval.storage.tables.teams import Membership
from proactiveval.storage.tables.tracks import Phase, Scoring, ScoringState, Split, Track
from proactiveval.submissions.states import UNFINISHED

logger = logging.getLogger(__name__)


class Milestone(StrEnum):
    """In order. Each is recorded in the phase's column of that name, with `_at`."""

    OPENED = "opened"
    CLOSED = "closed"
    FINAL = "final"
    REVEALED = "revealed"
    ADVANCED = "advanced"


@dataclass(frozen=True)
class Next:
    milestone: Milestone
    not_before: datetime | None
    waits_for: tuple[str, ...] = ()

    def is_due(self, at: datetime) -> bool:
        return not self.waits_for and (self.not_before is None or self.not_before <= at)


def next_of(session: Session, phase: Phase, phases: Sequence[Phase]) -> Next | None:
    """None if nothing more is to happen. `phases` are those of its track."""
    config = phase_config(phase)
    if phase.opened_at is None and phase.closed_at is None:
        return Next(Milestone.OPENED, config.opens_at)
    if config.closes_at is None:
        return None
    if phase.closed_at is None:
        return Next(Milestone.CLOSED, config.closes_at)
    if phase.final_at is None:
        grace = timedelta(seconds=OperationsSettings().close_grace_seconds)
        return Next(Milestone.FINAL, config.closes_at + grace, _awaited(session, phase, phases))
    if phase.revealed_at is None and _has_private_split(session, phase):
        return Next(Milestone.REVEALED, config.reveals_at, _awaited(session, phase, phases))
    if phase.advanced_at is None and config.advance:
        return Next(Milestone.ADVANCED, None, _awaited(session, phase, phases))
    return None


def keep_timetable(site: Site, at: datetime | None = None) -> None:
    """Does all that is due. With nothing due it only reads."""
    at = at or now()
    with site.database.read() as session:
        tracks = session.exec(select(Track)).all()
    for track in tracks:
        try:
            while _pass_one(site, track, at):
                pass
        except Exception:
            logger.exception("The track '%s' could not be moved along.", track.slug)


def _pass_one(site: Site, track: Track, at: datetime) -> bool:
    site.url()  # Looked up before the transaction, for links in mail.
    with site.database.read() as session:
        if _first_due(session, phases_of(session, track), at) is None:
            return False
    with site.database.write() as session:
        phases = locked_phases(session, track)
        if (due := _first_due(session, phases, at)) is None:
            return False
        phase, milestone = due
        setattr(phase, f"{milestone}_at", now())
        details = advance(site, session, track, phase) if milestone == Milestone.ADVANCED else {}
        if milestone == Milestone.REVEALED:
            _tell_entrants(site, session, track, phase)
        touch_board(session, phase.id)
        log_action(session, None, track, f"phase.{milestone}", phase=phase.slug, **details)
    return True


def _first_due(
    session: Session, phases: Sequence[Phase], at: datetime
) -> tuple[Phase, Milestone] | None:
    for phase in phases:
        if (step := next_of(session, phase, phases)) and step.is_due(at):
            return phase, step.milestone
    return None


def _has_private_split(session: Session, phase: Phase) -> bool:
    return Split.PRIVATE in scoring_config(active_scoring(session, phase)).splits


def _awaited(session: Session, phase: Phase, phases: Sequence[Phase]) -> tuple[str, ...]:
    runs = select(Job.status, func.count()).where(
        Job.phase_id == phase.id, col(Job.status).in_(UNFINISHED)
    )
    counts = session.exec(runs.group_by(col(Job.status)).order_by(col(Job.status)))
    rescoring = (
        select(Rescoring.id)
        .join(Scoring)
        .where(
            Scoring.phase_id == phase.id,
            Scoring.state == ScoringState.STAGED,
            col(Rescoring.step).in_([Step.JUDGING, Step.READY]),
        )
    )
    return (
        # A frozen board lacks the latest scores, so it must not be called the result.
        *(["the lifting of the board's freeze"] if phase.frozen_at else []),
        *("the rescoring that is under way" for _ in session.exec(rescoring)),
        *(f"{count:,} {status} run{'s' * (count != 1)}" for status, count in counts),
        *(
            f"the teams that advance from '{source.slug}'"
            for source in sources_of(phase, phases)
            if source.advanced_at is None
        ),
    )


def _tell_entrants(site: Site, session: Session, track: Track, phase: Phase) -> None:
    entered = select(Submission.team_id).where(Submission.phase_id == phase.id)
    people = select(User.email).join(Membership).where(col(Membership.team_id).in_(entered))
    subject = f"{track_config(track).title}: the results of {phase_config(phase).title} are out"
    board = site.url(f"/tracks/{track.slug}/phases/{phase.slug}")
    body = f"The ranking on the private split is revealed:\n\n{board}"
    queue_mail_to(session, session.exec(people), subject, body)
