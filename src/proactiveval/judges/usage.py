"""What judging has used, what it may use, and what that costs."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel, ConfigDict, Field

from proactiveval.errors import OverBudget
from proactiveval.judges.judge import Reply
from proactiveval.judges.settings import JudgeSettings

# Dollars per million input and output tokens. docs/metrics.md names the source.
PRICES = {"local": (0.0, 0.0), "gemini:gemini-3.1-flash-lite": (0.25, 1.50)}


class Usage(BaseModel):
    """`calls` are those that the judge answered, usably or not; `cached` verdicts needed none."""

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count - getattr(other, name) for name, count in self})


class Budget(BaseModel):
    """The most that one scoring may use. None is no limit."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    calls: int | None = Field(500_000, ge=0)
    tokens: int | None = Field(500_000_000, ge=0)


def cost(judge: str, usage: Usage) -> float | None:
    """Dollars at list price, or None if the named judge's price is unknown."""
    price = (PRICES | JudgeSettings().judge_prices).get(judge)
    if price is None:
        return None
    return (usage.input_tokens * price[0] + usage.output_tokens * price[1]) / 1e6


class Meter:
    """Counts calls in flight as spent, so that many at once cannot overshoot the budget."""

    def __init__(self, budget: Budget, used: Usage) -> None:
        self.usage = used.model_copy()
        self._budget = budget
        self._calls_in_flight = self._tokens_in_flight = 0

    @contextmanager
    def reserve(self, tokens: int) -> Iterator[None]:
        for unit, needed, allowed in (
            ("calls", self.usage.calls + self._calls_in_flight + 1, self._budget.calls),
            ("tokens", self.usage.tokens + self._tokens_in_flight + tokens, self._budget.tokens),
        ):
            if allowed is not None and needed > allowed:
                raise OverBudget(
                    f"Scoring needs more than its budget of {allowed:,} judge {unit}. Raise the "
                    "budget and run it again: the verdicts so far are kept."
                )
        self._calls_in_flight += 1
        self._tokens_in_flight += tokens
        try:
            yield
        finally:
            self._calls_in_flight -= 1
            self._tokens_in_flight -= tokens

    def charge(self, reply: Reply) -> None:
        self.usage.calls += 1
        self.usage.input_tokens += reply.input_tokens
        self.usage.output_tokens += reply.output_tokens
