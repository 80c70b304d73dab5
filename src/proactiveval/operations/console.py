"""All that organizers watch while a track runs, in a number of queries that no row adds to."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from sqlmodel import Session, col, func, select

from proactiveval.competition.access import require_organizer
from proactiveval.competition.config import PhaseConfig
from proactiveval.competition.lookup import get_phase, phase_config, phases_of, scoring_config
from proactiveval.competition.paging import Page, contains, page_of
from proactiveval.competition.rules_version import describe_outdated_rules
from proactiveval.errors import Failure
from proactiveval.judges.usage import Budget, Usage, cost
from proactiveval.operations.reports import AdvancedPlace, asks_for_reports, places_in
from proactiveval.operations.staging import RESCORING
from proactiveval.operations.timetable import Milestone, next_of
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.operations import Rescoring
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.submissions import Hold, Job, Kind, Status, Submission
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Phase, Scoring, ScoringState, Split, Track
from proactiveval.storage.tables.work import Work
from proactiveval.storage.tables.workers import WorkerRecord
from proactiveval.submissions.judge_keys import judge_of
from proactiveval.submissions.spending import job_usage, phase_spend
from proactiveval.submissions.waiting import live_workers

LISTED_RUNS = 20
SHOWN_DETAIL = 300


class JudgeSpend(BaseModel):
    judge: str
    usage: Usage
    dollars: float | None = Field(description="At list price; none if that is unknown.")


class PhaseStatus(BaseModel):
    slug: str
    title: str
    next: Milestone | None
    not_before: datetime | None
    waits_for: list[str]
    lacks_judge: str = Field(description="Why no running worker can call its judge, if none can.")
    lacks_machine: str = Field(description="What no running worker has, and its images need.")
    outdated_rules: str = Field(description="How to rescore it, if the scoring rules changed.")
    frozen: bool
    asks_for_reports: bool
    runs: dict[Status, int] = Field(description="A private split is a run of its own.")
    spend: list[JudgeSpend] = Field(description="Rescorings included.")
    judge_total: Budget


class WorkerStatus(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    name: str
    slots: int
    gpus: int
    engine: str | None
    lacking_judges: dict[str, str]
    draining: bool


class RunStatus(BaseModel):
    submission_id: int
    phase: str
    team: str
    team_name: str
    private: bool
    split: Split | None
    progress: dict[str, dict[str, int]]
    worker: str | None
    waiting_since: datetime
    finished_at: datetime | None
    hold: Hold | None
    failure: Failure | None
    detail: str = Field(description="The start of the latest error. It may quote hidden data.")


class ConsoleView(BaseModel):
    paused: bool
    phases: list[PhaseStatus]
    workers: list[WorkerStatus]
    held: list[RunStatus] = Field(description=f"Each list has at most {LISTED_RUNS} runs.")
    running: list[RunStatus]
    queued: list[RunStatus]
    failed: list[RunStatus]
    advanced: list[AdvancedPlace]


class SubmissionFilter(BaseModel):
    page: int = 1
    search: str = Field("", description="Part of a team's or a method's name, or a number.")
    phase: str = ""
    status: Status | None = Field(None, description="That of its first or its private run.")


class SubmissionRow(BaseModel):
    id: int
    created_at: datetime
    phase: str
    team: str
    team_name: str
    kind: Kind
    method: str
    smoke_only: bool
    hidden: bool
    status: Status
    private_status: Status | None
    scores: dict[Split, float]


def console_of(session: Session, user: User, track: Track) -> ConsoleView:
    require_organizer(session, user, track)
    phases = phases_of(session, track)
    workers = live_workers(session)
    oldest = (col(Job.waiting_since), col(Job.id))
    return ConsoleView(
        paused=track.paused,
        phases=[_phase_status(session, track, phase, phases, workers) for phase in phases],
        workers=[WorkerStatus.model_validate(worker) for worker in workers],
        held=_runs(session, phases, Status.HELD, *oldest),
        running=_runs(session, phases, Status.RUNNING, *oldest),
        queued=_runs(session, phases, Status.QUEUED, col(Job.private), *oldest),
        failed=_runs(session, phases, Status.FAILED, col(Job.finished_at).desc()),
        advanced=places_in(session, track),
    )


def count_held(session: Session, phases: list[Phase]) -> int:
    """The runs that wait for an organizer."""
    own = col(Job.phase_id).in_([phase.id for phase in phases])
    return session.exec(select(func.count()).where(own, Job.status == Status.HELD)).one()


def all_submissions(
    session: Session, user: User, track: Track, wanted: SubmissionFilter
) -> Page[SubmissionRow]:
    """Newest first."""
    require_organizer(session, user, track)
    phases = [get_phase(session, track, wanted.phase)] if wanted.phase else None
    slugs = {phase.id: phase.slug for phase in phases or phases_of(session, track)}
    query = select(Submission.id).where(col(Submission.phase_id).in_(slugs))
    if wanted.status:
        runs = select(Job.submission_id).where(col(Job.phase_id).in_(slugs))
        query = query.where(col(Submission.id).in_(runs.where(Job.status == wanted.status)))
    if wanted.search.strip():
        teams = select(Team.id).where(contains(wanted.search, Team.name, Team.slug))
        own = contains(wanted.search, Submission.method, Submission.id)
        query = query.where(col(Submission.team_id).in_(teams) | own)
    page = page_of(session, query.order_by(col(Submission.id).desc()), wanted.page)
    return Page(_rows(session, page.rows, slugs), page.number, page.pages, page.total)


def _rows(session: Session, ids: list[int], slugs: dict[int, str]) -> list[SubmissionRow]:
    jobs = select(Job.submission_id, Job.private, Job.status).where(col(Job.submission_id).in_(ids))
    private = {number: status for number, is_private, status in session.exec(jobs) if is_private}
    scores: dict[int, dict[Split, float]] = defaultdict(dict)
    stored = select(Score.submission_id, Score.split, Score.score, Scoring.state).join(Scoring)
    for number, split, score, state in session.exec(
        stored.where(col(Score.submission_id).in_(ids))
    ):
        if state == ScoringState.ACTIVE:
            scores[number][Split(split)] = score
    query = select(Submission, Team).join(Team).where(col(Submission.id).in_(ids))
    return [
        SubmissionRow(
            **submission.model_dump(include=set(SubmissionRow.model_fields)),
            phase=slugs[submission.phase_id],
            team=team.slug,
            team_name=team.name,
            private_status=private.get(submission.id),
            scores=scores[submission.id],
        )
        for submission, team in session.exec(query.order_by(col(Submission.id).desc()))
    ]


def _phase_status(
    session: Session, track: Track, phase: Phase, phases: list[Phase], workers: list[WorkerRecord]
) -> PhaseStatus:
    config, step = phase_config(phase), next_of(session, phase, phases)
    counts = select(Job.status, func.count()).where(Job.phase_id == phase.id)
    return PhaseStatus(
        slug=phase.slug,
        title=config.title,
        next=step.milestone if step else None,
        not_before=step.not_before if step else None,
        waits_for=step.waits_for if step else (),
        lacks_judge=lacking_judge(workers, judge_of(session, phase)),
        lacks_machine=_lacking_machine(config, workers),
        outdated_rules=describe_outdated_rules(session, track, phase),
        frozen=phase.frozen_at is not None,
        asks_for_reports=asks_for_reports(phase, phases),
        runs=dict.fromkeys(Status, 0) | dict(session.exec(counts.group_by(col(Job.status))).all()),
        spend=_spend(session, phase),
        judge_total=config.judge_total,
    )


def lacking_judge(workers: list[WorkerRecord], judge: str) -> str:
    """What is wrong, if there are workers and none can call the judge."""
    return min((worker.lacking_judges.get(judge, "") for worker in workers), default="")


def _lacking_machine(config: PhaseConfig, workers: list[WorkerRecord]) -> str:
    if not workers or "images" not in config.accepts:
        return ""
    gpus = [worker.gpus for worker in workers if worker.engine]
    if not gpus:
        return "a Docker engine or a cluster; run proactiveval doctor on its machine"
    if max(gpus) < config.limits.gpus:
        return f"{config.limits.gpus} GPU(s); start one with --gpus, or lower the phase's limit"
    return ""


def _spend(session: Session, phase: Phase) -> list[JudgeSpend]:
    """Each judge is priced for what it was asked, by rescorings and while it was in force."""
    versions = (
        select(Scoring, Work, Rescoring.queue_usage)
        .select_from(Scoring)
        .outerjoin(Rescoring)
        .outerjoin(Work, col(Work.id) == Rescoring.work_id)
        .where(Scoring.phase_id == phase.id)
        .order_by(col(Scoring.id).desc())
    )
    used: dict[str, Usage] = defaultdict(Usage)
    until = phase_spend(session, phase.id, RESCORING)
    for scoring, work, before in session.exec(versions):
        judge = scoring_config(scoring).judge
        used[judge] += job_usage(work) if work else Usage()
        if scoring.state in (ScoringState.ACTIVE, ScoringState.RETIRED):
            since = Usage(**before or {})
            used[judge] += until - since
            until = since
    return [
        JudgeSpend(judge=judge, usage=usage, dollars=cost(judge, usage))
        for judge, usage in used.items()
        if usage != Usage()
    ]


def _runs(session: Session, phases: list[Phase], status: Status, *order: Any) -> list[RunStatus]:
    slugs = {phase.id: phase.slug for phase in phases}
    first = select(Job.id).where(Job.status == status, col(Job.phase_id).in_(slugs))
    ids = first.order_by(*order).limit(LISTED_RUNS)
    query = select(Job, Team).join(Team).where(col(Job.id).in_(ids)).order_by(*order)
    return [
        RunStatus(
            **job.model_dump(include=RunStatus.model_fields.keys() - {"detail"}),
            phase=slugs[job.phase_id],
            team=team.slug,
            team_name=team.name,
            detail=job.detail[:SHOWN_DETAIL],
        )
        for job, team in session.exec(query)
    ]
