"""A track's settings, as an organizer writes them in YAML or in a form.

The forms and the API's description are made from these fields, their titles and descriptions.
"""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
)

from proactiveval.competition.instants import Instant
from proactiveval.evaluation.schedule import Schedule
from proactiveval.judges.judging import Budget
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.storage.tables.tracks import Split

MAX_PHASES = 50

# A slug is also part of an image's name, so it follows the rule for those.
Slug = Annotated[str, StringConstraints(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=48)]
# In YAML, a name with nothing after it is null.
Blank = BeforeValidator(lambda text: "" if text is None else text)
OneLine = AfterValidator(lambda text: " ".join(text.split()))
Line = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=500),
    OneLine,
    Blank,
]
Title = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), OneLine
]
# A list of one may be written without its brackets.
OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Names = Annotated[tuple[str, ...], OneOrMany]
Markdown = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100_000), Blank]


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SplitConfig(Config):
    dataset: str = Field(
        title="Data set",
        description="An imported dataset's version; in a track file, a path or an hf:// URL.",
    )
    access: Literal["hidden", "inputs", "open"] = Field(
        "hidden",
        description="What teams may see: nothing, the inputs without gold, or everything. "
        "Prediction files are scored on splits that are not hidden. Smoke is always open.",
    )
    subsets: Names = Field((), description="The subsets to play; all if empty.")
    only: Names = Field((), description="The ids of the episodes to play; all if empty.")
    without: Names = Field((), description="The ids of episodes to leave out.")


class ScoringConfig(Config):
    """All that a score depends on. Once there are submissions, it changes only by rescoring."""

    judge: str = Field(
        "gemini:gemini-3.1-flash-lite",
        description="gemini:MODEL, openai:MODEL or local (practice). No other judge ever steps in.",
    )
    options: dict[str, Any] = Field(
        {}, title="Weights and prompts", description="How the benchmark grades replies."
    )
    schedule: Schedule = Field(
        Schedule(), description="How videos are played; the benchmark's own way where unset."
    )
    splits: dict[Split, SplitConfig] = Field(
        description="Smoke is played first, with its logs shown. Public is ranked at once. "
        "Private is ranked after the reveal."
    )


class Quotas(Config):
    daily: NonNegativeInt | None = Field(3, description="Submissions a day; unlimited if empty.")
    total: NonNegativeInt | None = Field(
        None, description="Submissions in the whole phase; unlimited if empty."
    )
    concurrent: PositiveInt = Field(1, description="Submissions waiting or running at once.")
    smoke_per_hour: PositiveInt = Field(10, description="Smoke runs an hour; they spend no quota.")
    sandbox_hours: PositiveFloat | None = Field(
        None, description="Machine time in the whole phase; unlimited if empty."
    )


class TotalBudget(Budget):
    calls: NonNegativeInt | None = Field(None, description="Unlimited if empty.")
    tokens: NonNegativeInt | None = Field(None, description="Unlimited if empty.")


class Advancement(Config):
    top: PositiveInt = Field(description="How many teams advance.")
    to: Slug = Field(description="The later phase that only these teams may enter.")
    report: bool = Field(False, description="Whether they attach a report.")


class PhaseConfig(Config):
    title: Title = Field(description="The phase's name on pages.")
    opens_at: Instant | None = Field(None, description="When it opens; at once if empty.")
    closes_at: Instant | None = Field(None, description="The deadline; none if empty.")
    reveals_at: Instant | None = Field(
        None, description="When private results appear; at the close if empty."
    )
    accepts: Annotated[tuple[Literal["images", "predictions"], ...], OneOrMany] = Field(
        ("images",),
        min_length=1,
        description="Docker images, prediction files or both. The two are ranked apart.",
    )
    counts: Literal["best", "latest", "chosen"] = Field(
        "best", description="Which of a team's submissions is ranked."
    )
    quotas: Quotas = Field(Quotas(), description="For each team.")
    limits: Limits = Field(Limits(), description="For each sandbox.")
    failed_share: float = Field(
        0.05, ge=0, le=1, description="A run fails if more than this share of its episodes fail."
    )
    judge_budget: Budget = Field(Budget(), description="A submission that needs more is held.")
    judge_total: TotalBudget = Field(TotalBudget(), description="For the whole phase.")
    advance: Advancement | None = Field(
        None, description="The best teams move on, and their chosen image is run again."
    )
    example: str | None = Field(
        None, description="The id of a smoke episode that visitors may replay."
    )


class TrackConfig(Config):
    title: Title = Field(description="The track's name on pages.")
    benchmark: str = Field("proactiveval", description="The data sets' format, and the metric.")
    summary: Line = Field("", description="A sentence or two for the front page.")
    description: Markdown = Field("", description="The task, in Markdown.")
    rules: Markdown = Field("", description="What participants accept on joining, in Markdown.")
    contact: Line = Field("", description="Where participants ask for help.")
    hardware: Line = Field("", description="The machines that run submissions.")
    team_size: PositiveInt = Field(8, description="The most members that a team may have.")
    approval: bool = Field(False, description="Whether an organizer admits each team.")
    image_size: ByteSize = Field(
        ByteSize(100 * 10**9), gt=0, description="An image's unpacked size."
    )
    team_storage: ByteSize = Field(
        ByteSize(200 * 10**9), gt=0, description="Stored layers per team."
    )


class PhaseSpec(PhaseConfig):
    """A phase's settings with its name and its scoring."""

    slug: Slug = Field(title="Short name", description="Names the phase in addresses and commands.")
    scoring: ScoringConfig = Field(description="All that a score depends on.")


class TrackSpec(TrackConfig):
    """A whole track: what a track file holds."""

    slug: Slug = Field(
        title="Short name", description="Names the track in addresses, commands and image names."
    )
    phases: tuple[PhaseSpec, ...] = Field(
        (), max_length=MAX_PHASES, description="In order. A track with none is not listed."
    )
