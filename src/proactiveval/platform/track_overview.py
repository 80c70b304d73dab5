"""What visitors and teams are told of tracks, on pages and through the API."""

from collections import defaultdict
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlmodel import Session, col, func, select

from proactiveval.benchmarks.registry import get_benchmark
from proactiveval.competition.access import team_of
from proactiveval.competition.config import PhaseConfig, TrackConfig
from proactiveval.competition.lookup import (
    has_closed,
    has_opened,
    phase_config,
    phases_of,
    scoring_config,
    track_config,
    track_scorings,
)
from proactiveval.competition.visibility import inputs_are_shown
from proactiveval.sandbox_runner.gpus import GpuModel
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.submissions import Kind
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Organizer, Phase, Scoring, Split, Track
from proactiveval.submissions.quotas import Quota, quota_of
from proactiveval.submissions.waiting import expected_wait, live_workers

State = Literal["open", "upcoming", "closed", "draft"]
STATES: tuple[State, ...] = ("open", "upcoming", "closed", "draft")


class TrackListing(BaseModel):
    slug: str
    title: str
    summary: str
    benchmark: str
    state: State = Field(description="A draft has no phase, and is listed only for its organizers.")
    until: datetime | None = Field(description="When the open phase closes, or the next opens.")
    teams: int
    managed: bool = Field(description="Whether the caller organizes it.")


class PhaseOverview(PhaseConfig):
    slug: str
    state: State
    open: bool
    judge: str
    interval: float = Field(description="Seconds between frames.")
    splits: list[Split]
    inputs: list[Split] = Field(description="The splits whose inputs teams may download.")
    expected_wait: float | None = Field(description="Seconds until a submission would start.")
    quota: Quota | None = Field(description="That of the caller's team, while the phase is open.")


class TrackOverview(TrackConfig):
    slug: str
    paused: bool
    team: str | None = Field(description="The caller's team.")
    phases: list[PhaseOverview]
    gpu_models: list[GpuModel] = Field(
        description="The GPUs of the running workers that can run the track's images."
    )


def list_tracks(session: Session, user: User | None) -> list[TrackListing]:
    """Open tracks first, and the newest first among equals."""
    phases = defaultdict(list)
    for phase in session.exec(select(Phase).order_by(col(Phase.position))):
        phases[phase.track_id].append(phase)
    entrants = select(Team.track_id, func.count()).where(~col(Team.is_baseline), col(Team.approved))
    teams = dict(session.exec(entrants.group_by(col(Team.track_id))).all())
    own = set()
    if user:
        own = set(session.exec(select(Organizer.track_id).where(Organizer.user_id == user.id)))
    listings = []
    for track in session.exec(select(Track).order_by(col(Track.id))):
        managed = track.id in own or bool(user and user.is_admin)
        if managed or phases[track.id]:
            state, until = _standing(phases[track.id])
            config = track_config(track)
            listings.append(
                TrackListing(
                    slug=track.slug,
                    title=config.title,
                    summary=config.summary,
                    benchmark=config.benchmark,
                    state=state,
                    until=until,
                    teams=teams.get(track.id, 0),
                    managed=managed,
                )
            )
    return sorted(listings, key=lambda listing: STATES.index(listing.state))


def track_overview(session: Session, user: User | None, track: Track) -> TrackOverview:
    config, team = track_config(track), team_of(session, user, track)
    scorings = track_scorings(session, track)
    phases = [
        _phase_overview(session, config, phase, scorings[phase.id], team)
        for phase in phases_of(session, track)
    ]
    return TrackOverview(
        slug=track.slug,
        paused=track.paused,
        team=team.slug if team else None,
        phases=phases,
        gpu_models=_list_worker_gpu_models(session, phases),
        **dict(config),
    )


def _list_worker_gpu_models(session: Session, phases: list[PhaseOverview]) -> list[GpuModel]:
    gpu_counts = {phase.limits.gpus for phase in phases if "images" in phase.accepts} - {0}
    if not gpu_counts:
        return []
    models = {
        GpuModel(**model)
        for worker in live_workers(session)
        if worker.engine and worker.gpus >= min(gpu_counts)
        for model in worker.gpu_models
    }
    return sorted(models)


def _phase_overview(
    session: Session, track: TrackConfig, phase: Phase, row: Scoring, team: Team | None
) -> PhaseOverview:
    config, scoring, state = phase_config(phase), scoring_config(row), phase_state(phase)
    kind = Kind.IMAGE if "images" in config.accepts else Kind.PREDICTIONS
    return PhaseOverview(
        slug=phase.slug,
        state=state,
        open=state == "open",
        judge=scoring.judge,
        interval=scoring.schedule.interval or get_benchmark(track.benchmark).interval,
        splits=list(scoring.splits),
        inputs=[split for split in Split if inputs_are_shown(scoring, split)],
        expected_wait=expected_wait(session, phase, kind) if state == "open" else None,
        quota=quota_of(session, phase, team) if team and state == "open" else None,
        **dict(config),
    )


def phase_state(phase: Phase) -> State:
    if has_closed(phase):
        return "closed"
    return "open" if has_opened(phase) else "upcoming"


def _standing(phases: list[Phase]) -> tuple[State, datetime | None]:
    if not phases:
        return "draft", None
    phase = min(phases, key=lambda phase: STATES.index(phase_state(phase)))
    state, config = phase_state(phase), phase_config(phase)
    return state, {"open": config.closes_at, "upcoming": config.opens_at}.get(state)
