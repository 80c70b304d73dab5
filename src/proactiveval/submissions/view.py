"""All that a team is told about a submission. Pages, API replies and mail use nothing else."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlmodel import Session, col, select

from proactiveval.benchmarks.registry import get_benchmark
from proactiveval.competition.config import ScoringConfig
from proactiveval.competition.lookup import phases_of, scoring_config, track_scorings
from proactiveval.competition.rules_version import is_outdated
from proactiveval.competition.visibility import (
    Disclosure,
    disclosure,
    round_diagnostic,
    round_metric,
    round_progress,
    round_score,
)
from proactiveval.errors import Failure
from proactiveval.evaluation.result import Summary
from proactiveval.leaderboard.ranking import Entries
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.submissions import Charge, Job, Kind, Status, Submission
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Phase, Split, Track
from proactiveval.submissions.advice import ADVICE
from proactiveval.submissions.states import UNFINISHED, cancel_is_free

Stage = Literal["starting", "smoke", "playing", "judging"]


class FailureView(BaseModel):
    category: Failure | None = Field(description="Null if an organizer ended the run.")
    split: Split | None
    cause: str
    fix: str
    detail: str = Field("", description="The full error; never given for a hidden split.")


class SplitView(BaseModel):
    score: float
    metrics: dict[str, float]
    subsets: dict[str, float | None]
    diagnostics: dict[str, float]
    failures: dict[Failure, float] = Field(description="Failed episodes, to two figures.")
    judge: str
    practice: bool
    prompts: str
    dataset: str
    replay: bool = Field(description="Whether the caller may replay its episodes.")


class SubmissionView(BaseModel):
    id: int
    status: Status = Field(description="Ends as scored, failed or cancelled.")
    score: float | None = Field(description="On the public split, else the revealed private one.")
    metrics: dict[str, float]
    track: str
    phase: str
    team: str
    team_name: str
    kind: Kind
    source: str = Field(description="The image's or the file's digest, or the baseline's name.")
    smoke_only: bool
    method: str
    description: str
    links: list[str]
    chosen: bool
    hidden: bool
    spends_quota: bool
    cancel_is_free: bool
    created_at: datetime
    finished_at: datetime | None
    stage: Stage | None
    progress: float | None = Field(description="Of the stage, from 0 to 1 in tenths.")
    queue_position: int | None = Field(None, description="1 is next. Not given in lists.")
    expected_wait: float | None = Field(None, description="Seconds. Not given in lists.")
    paused: bool = Field(description="The queue waits for the organizers, or for a rescoring.")
    failure: FailureView | None
    splits: dict[Split, SplitView]
    sealed: bool = Field(description="Whether it has a private split that is not yet revealed.")
    private_status: Status | None = Field(description="Given once the private split is revealed.")
    private_failure: FailureView | None

    @property
    def ended(self) -> bool:
        return self.status not in UNFINISHED


def team_views(
    session: Session, team: Team, submissions: Sequence[Submission], *, organizer: bool = False
) -> list[SubmissionView]:
    """Views of some of one team's submissions, in a fixed number of queries."""
    track = session.get_one(Track, team.track_id)
    phases = {phase.id: phase for phase in phases_of(session, track)}
    scorings = track_scorings(session, track)
    configs = {phase_id: scoring_config(scoring) for phase_id, scoring in scorings.items()}
    ids = [submission.id for submission in submissions]
    jobs: dict[int, dict[bool, Job]] = defaultdict(dict)
    for job in session.exec(select(Job).where(col(Job.submission_id).in_(ids))):
        jobs[job.submission_id][job.private] = job
    active = {scoring.id for scoring in scorings.values()}
    summaries: dict[int, dict[str, Mapping[str, Any]]] = defaultdict(dict)
    for submission_id, scoring_id, split, summary in session.exec(
        select(Score.submission_id, Score.scoring_id, Score.split, Score.summary).where(
            col(Score.submission_id).in_(ids)
        )
    ):
        if scoring_id in active:
            summaries[submission_id][split] = summary
    outdated_phase_ids = {
        phase_id for phase_id, scoring in scorings.items() if is_outdated(session, track, scoring)
    }
    return [
        _view(
            each,
            track,
            phases[each.phase_id],
            team,
            configs[each.phase_id],
            jobs[each.id],
            summaries[each.id],
            organizer,
            track.paused or (each.status == Status.QUEUED and each.phase_id in outdated_phase_ids),
        )
        for each in submissions
    ]


def _view(
    submission: Submission,
    track: Track,
    phase: Phase,
    team: Team,
    config: ScoringConfig,
    jobs: Mapping[bool, Job],
    summaries: Mapping[str, Mapping[str, Any]],
    organizer: bool,
    paused: bool,
) -> SubmissionView:
    shown = {split: disclosure(phase, config, split, organizer=organizer) for split in Split}
    splits = {
        split: _split_view(Summary.model_validate(summaries[split]), shown[split])
        for split in Split
        if split in summaries and shown[split] != Disclosure.NOTHING
    }
    ranked = splits.get(Split.PUBLIC) or splits.get(Split.PRIVATE)
    job = jobs.get(False)
    private_job = None if shown[Split.PRIVATE] == Disclosure.NOTHING else jobs.get(True)
    stage, progress = _stage(job) if job and job.status == Status.RUNNING else (None, None)
    return SubmissionView(
        id=submission.id,
        status=submission.status,
        score=ranked.score if ranked else None,
        metrics=ranked.metrics if ranked else {},
        track=track.slug,
        phase=phase.slug,
        team=team.slug,
        team_name=team.name,
        kind=submission.kind,
        source=submission.source,
        smoke_only=submission.smoke_only,
        method=submission.method,
        description=submission.description,
        links=submission.links,
        chosen=submission.chosen and submission.status not in (Status.FAILED, Status.CANCELLED),
        hidden=submission.hidden,
        spends_quota=submission.charge in (Charge.QUOTA, Charge.GRANT),
        cancel_is_free=job is not None and cancel_is_free(job),
        created_at=submission.created_at,
        finished_at=submission.finished_at,
        stage=stage,
        progress=progress,
        paused=paused,
        failure=_failure(job, shown),
        splits=splits,
        sealed=Split.PRIVATE in Entries.of(submission.kind).splits(config)
        and not (phase.revealed_at or submission.smoke_only),
        private_status=private_job.status if private_job else None,
        private_failure=_failure(private_job, shown),
    )


def _split_view(summary: Summary, shown: Disclosure) -> SplitView:
    columns = {column.name: column for column in get_benchmark(summary.benchmark).columns}
    return SplitView(
        score=round_score(summary.score),
        metrics={
            name: round_metric(columns.get(name), value) for name, value in summary.metrics.items()
        },
        subsets={
            name: None if subset.score is None else round_score(subset.score)
            for name, subset in summary.subsets.items()
        },
        diagnostics={
            name: round_diagnostic(value)
            for name, value in summary.diagnostics.model_dump(exclude_none=True).items()
        },
        failures={kind: round_diagnostic(count) for kind, count in summary.failures.items()},
        judge=summary.judge,
        practice=summary.practice,
        prompts=summary.prompts,
        dataset=summary.dataset,
        replay=shown == Disclosure.EVERYTHING,
    )


def _stage(job: Job) -> tuple[Stage, float | None]:
    counts = job.progress.get(job.split) if job.split else None
    if counts is None:
        return "starting", None
    if job.split == Split.SMOKE:
        return "smoke", round_progress(counts["played"], counts["total"])
    if counts["played"] < counts["total"]:
        return "playing", round_progress(counts["played"], counts["total"])
    return "judging", round_progress(counts["judged"], counts["total"])


def _failure(job: Job | None, shown: Mapping[Split, Disclosure]) -> FailureView | None:
    if job is None or job.status != Status.FAILED:
        return None
    if job.failure is None:
        return FailureView(category=None, split=None, cause="An organizer ended it.", fix=job.note)
    cause, fix = ADVICE[job.failure]
    quotable = shown[job.split] == Disclosure.EVERYTHING if job.split else not job.private
    return FailureView(
        category=job.failure,
        split=job.split,
        cause=cause,
        fix=fix,
        detail=job.detail if quotable else "",
    )
