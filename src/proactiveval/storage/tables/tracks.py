"""Tracks, their phases, and what each phase is scored on."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import BigInteger, UniqueConstraint, true
from sqlmodel import Field, SQLModel

from proactiveval.storage.columns import Row, enum_column, json_column, now


class Split(StrEnum):
    SMOKE = "smoke"
    PUBLIC = "public"
    PRIVATE = "private"


class ScoringState(StrEnum):
    ACTIVE = "active"
    STAGED = "staged"
    RETIRED = "retired"
    """Once active."""
    DISCARDED = "discarded"
    """Staged, and never applied."""


class Track(Row, table=True):
    __tablename__ = "tracks"

    slug: str = Field(unique=True)
    config: dict[str, Any] = json_column()
    """A TrackConfig."""
    paused: bool = False


class Organizer(Row, table=True):
    __tablename__ = "organizers"
    __table_args__ = (UniqueConstraint("user_id", "track_id"),)

    user_id: int = Field(foreign_key="users.id")
    track_id: int = Field(foreign_key="tracks.id", index=True)


class Phase(Row, table=True):
    __tablename__ = "phases"
    __table_args__ = (UniqueConstraint("track_id", "slug"),)

    track_id: int = Field(foreign_key="tracks.id")
    slug: str
    position: int = 0
    config: dict[str, Any] = json_column()
    """A PhaseConfig."""
    opened_at: datetime | None = None
    closed_at: datetime | None = None
    """When the scheduler acted. Whether a phase takes submissions follows from its config."""
    final_at: datetime | None = None
    """When the last submission accepted before the close had ended."""
    revealed_at: datetime | None = None
    advanced_at: datetime | None = None
    frozen_at: datetime | None = None
    """Others see the board as it was at this moment."""
    board_version: int = 0
    """Raised by every transaction that changes what a board of this phase shows."""


class Dataset(Row, table=True):
    """An imported data set. It never changes; other files make another row."""

    __tablename__ = "datasets"
    __table_args__ = (UniqueConstraint("track_id", "version"),)

    track_id: int = Field(foreign_key="tracks.id")
    name: str
    benchmark: str
    version: str
    manifest: str
    """The digest of the blob that lists each file's path and digest."""
    size: int = Field(default=0, sa_type=BigInteger)
    summary: dict[str, Any] = json_column()
    named_files_only: bool = Field(default=False, sa_column_kwargs={"server_default": true()})
    """Set for imports of release 0.1, which read no gold under other than the standard names.
    Reading more now would add or rename episodes that no stored run has played."""


class DatasetFile(SQLModel, table=True):
    """Bytes that a track's organizers have sent. Knowing a digest gives no other track the file."""

    __tablename__ = "dataset_files"

    track_id: int = Field(foreign_key="tracks.id", primary_key=True)
    digest: str = Field(primary_key=True)
    size: int = Field(sa_type=BigInteger)
    sent_at: datetime = Field(default_factory=now)


class DroppedFile(Row, table=True):
    """A blob that a track has let go. No other is ever deleted, whatever the database lacks."""

    __tablename__ = "dropped_files"

    digest: str = Field(index=True)


class Exposure(Row, table=True):
    """A split that teams could view. It outlasts its phase, since teams may keep what they saw."""

    __tablename__ = "exposures"

    track_id: int = Field(foreign_key="tracks.id", index=True)
    phase: str
    split: Split = enum_column(Split)
    config: dict[str, Any] = json_column()
    """A SplitConfig."""


class Announcement(Row, table=True):
    __tablename__ = "announcements"

    track_id: int = Field(foreign_key="tracks.id", index=True)
    title: str
    body: str
    """Markdown."""


class Scoring(Row, table=True):
    """A scoring version: all that a score depends on. A phase has one that is active."""

    __tablename__ = "scorings"

    phase_id: int = Field(foreign_key="phases.id", index=True)
    state: ScoringState = enum_column(ScoringState)
    config: dict[str, Any] = json_column()
    """A ScoringConfig."""
    rules_version: int = Field(default=1, sa_column_kwargs={"server_default": "1"})
    """The version of the benchmark's rules behind its scores; see `competition.rules_version`."""
