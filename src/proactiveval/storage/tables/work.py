"""Work that organizers order and workers do, such as a rescoring."""

from enum import StrEnum

from sqlmodel import Field

from proactiveval.storage.columns import enum_column
from proactiveval.storage.tables.submissions import Leased


class Need(StrEnum):
    NOTHING = "nothing"
    STAGED_JUDGE = "staged_judge"
    """The means to call the judge of the phase's staged scoring."""
    SEAT = "seat"
    """A slot, as for a bundled baseline, and the means to call the judge in force."""
    ENGINE = "engine"
    """Those, an engine for images, and the GPUs that the phase gives a sandbox."""


SEATED = (Need.SEAT, Need.ENGINE)


class WorkStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    HELD = "held"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Work(Leased, table=True):
    """For organizers' eyes. Whoever changes it locks its phase first."""

    __tablename__ = "work"

    kind: str
    """Names its handler, and its page under Manage."""
    phase_id: int = Field(foreign_key="phases.id", index=True)
    submission_id: int | None = Field(default=None, foreign_key="submissions.id")
    need: Need = enum_column(Need, default=Need.NOTHING)
    status: WorkStatus = enum_column(WorkStatus, default=WorkStatus.QUEUED, index=True)
    stage: str = ""
    done: int = 0
    total: int = 0
