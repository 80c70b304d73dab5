"""Submissions, the jobs that run them, and the episodes that they have played."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import BigInteger, Index, UniqueConstraint
from sqlmodel import Field

from proactiveval.errors import Failure
from proactiveval.storage.columns import Row, enum_column, json_column, now
from proactiveval.storage.tables.tracks import Split


class Kind(StrEnum):
    IMAGE = "image"
    PREDICTIONS = "predictions"
    BASELINE = "baseline"


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    HELD = "held"
    SCORED = "scored"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Charge(StrEnum):
    """What pays for a submission."""

    QUOTA = "quota"
    GRANT = "grant"
    FREE = "free"
    REFUNDED = "refunded"


class Hold(StrEnum):
    FAULTS = "faults"
    BUDGET = "budget"
    VERDICT = "verdict"


class Submission(Row, table=True):
    """Nothing in this row depends on what happens on a private split."""

    __tablename__ = "submissions"
    __table_args__ = (
        Index(None, "team_id", "phase_id"),
        Index(None, "phase_id", "status", "kind"),
        UniqueConstraint("team_id", "request_key"),
    )

    phase_id: int = Field(foreign_key="phases.id")
    team_id: int = Field(foreign_key="teams.id")
    user_id: int | None = Field(default=None, foreign_key="users.id")
    kind: Kind = enum_column(Kind)
    source: str = Field(index=True)
    """An image's manifest digest, a prediction file's blob digest or a bundled baseline's name."""
    smoke_only: bool = False
    method: str = ""
    description: str = ""
    links: list[str] = json_column(list)
    chosen: bool = False
    """The team's pick for the final ranking."""
    hidden: bool = False
    """Kept off the boards by an organizer."""
    status: Status = enum_column(Status, default=Status.QUEUED, index=True)
    """That of its first job. A scored submission may still lack a private score."""
    finished_at: datetime | None = None
    charge: Charge = enum_column(Charge, default=Charge.QUOTA)
    request_key: str | None = None


class Leased(Row):
    """What a worker takes, uses a judge for, and may be unable to finish."""

    not_before: datetime = Field(default_factory=now)
    worker: str | None = None
    lease: int = 0
    """Counts the claims. Only the latest may write, and only until `lease_until`."""
    lease_until: datetime | None = None

    judge_calls: int = 0
    judge_cached: int = 0
    input_tokens: int = Field(default=0, sa_type=BigInteger)
    output_tokens: int = Field(default=0, sa_type=BigInteger)
    over_budget_allowed: bool = False

    faults: int = 0
    """Platform faults since it last made progress."""
    hold: Hold | None = enum_column(Hold, default=None)
    detail: str = ""
    """The latest error. It may quote the system or hidden data."""
    verdict: dict[str, Any] = json_column()
    """The verdict that the judge would not give."""


class Job(Leased, table=True):
    """An entry of the queue, for organizers' eyes.

    A submission's first job plays the smoke and public splits. Once that is scored, a second
    plays the private split, so that the first can tell its team everything.
    """

    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("submission_id", "private"),
        # The head of each line is found at once, however many jobs of other kinds wait.
        Index("ix_jobs_lines", "status", "private", "kind", "phase_id", "waiting_since", "team_id"),
        Index(None, "phase_id", "status"),
        Index(None, "team_id", "phase_id"),
    )

    submission_id: int = Field(foreign_key="submissions.id")
    phase_id: int = Field(foreign_key="phases.id")
    team_id: int = Field(foreign_key="teams.id")
    kind: Kind = enum_column(Kind, default=Kind.IMAGE)
    """That of its submission."""
    private: bool = False
    seed: int = Field(default=0, sa_type=BigInteger)
    status: Status = enum_column(Status, default=Status.QUEUED)
    waiting_since: datetime = Field(default_factory=now)
    started_at: datetime | None = None
    finished_at: datetime | None = None

    split: Split | None = enum_column(Split, default=None)
    """The furthest split that it has begun."""
    progress: dict[str, dict[str, int]] = json_column()
    """For each split, its episodes: `total`, `played` and `judged`."""
    split_seconds: float = 0.0
    """Sandbox time on `split`."""
    sandbox_seconds: float = 0.0

    failure: Failure | None = enum_column(Failure, default=None)
    note: str = ""
    """What the organizer who failed it wrote to the team."""


class SmokeLog(Row, table=True):
    """A piece of what a system printed on the smoke split. No other split's logs are kept."""

    __tablename__ = "smoke_logs"

    submission_id: int = Field(foreign_key="submissions.id", index=True)
    text: str


class EpisodeRecord(Row, table=True):
    __tablename__ = "episode_records"
    __table_args__ = (UniqueConstraint("submission_id", "split", "episode_id"),)

    submission_id: int = Field(foreign_key="submissions.id")
    split: Split = enum_column(Split)
    episode_id: str
    transcript: dict[str, Any] = json_column()
    """A Transcript."""
