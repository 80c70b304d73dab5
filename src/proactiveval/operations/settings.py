"""The timing of a phase's end."""

from pydantic import Field, NonNegativeFloat

from proactiveval.settings import EnvironmentSettings
from proactiveval.storage.database import SECONDS_FOR_A_CONNECTION, SQLITE_LOCK_SECONDS


class OperationsSettings(EnvironmentSettings):
    close_grace_seconds: NonNegativeFloat = Field(
        # A submission takes a connection twice, and then the write lock.
        2 * SECONDS_FOR_A_CONNECTION + SQLITE_LOCK_SECONDS,
        description="How long after its deadline a phase stays provisional at least, so that "
        "requests that arrived in time can finish their checks.",
    )
