"""Workers, as they last described themselves."""

from datetime import datetime

from sqlalchemy import JSON
from sqlmodel import Field

from proactiveval.storage.columns import Row, json_column, now


class WorkerRecord(Row, table=True):
    __tablename__ = "workers"

    name: str = Field(unique=True)
    seen_at: datetime = Field(default_factory=now)
    slots: int = 1
    gpus: int = 0
    gpu_models: list[dict[str, str]] = Field(
        default_factory=list, sa_type=JSON, sa_column_kwargs={"server_default": "[]"}
    )
    """Each distinct GpuModel among its GPUs. Empty if it cannot query them."""
    engine: str | None = None
    """What runs its images, or None if it runs none."""
    lacking_judges: dict[str, str] = json_column()
    """The judges in force or staged that it cannot call, each with the fix."""
    draining: bool = False
