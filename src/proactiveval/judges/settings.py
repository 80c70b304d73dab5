"""How judges are called."""

from typing import Literal

from pydantic import Field, JsonValue, NonNegativeFloat

from proactiveval.settings import EnvironmentSettings


class JudgeSettings(EnvironmentSettings):
    judge_concurrency: int = Field(
        256, ge=1, description="The most judge calls at once. Rate limits lower it by themselves."
    )
    judge_attempts: int = Field(7, ge=1, description="Tries at one verdict before scoring stops.")
    judge_retry_seconds: float = Field(
        1, ge=0, description="The wait before a judge call's first retry. It doubles each time."
    )
    judge_longest_wait_seconds: float = Field(
        300, ge=0, description="Scoring stops if the judge asks for a longer wait than this."
    )
    judge_timeout_seconds: float = Field(120, gt=0, description="Time allowed for one judge call.")
    judge_prices: dict[str, tuple[NonNegativeFloat, NonNegativeFloat]] = Field(
        {},
        description="Dollars per million input and output tokens, as JSON: "
        '{"openai:MODEL": [0.4, 1.6]}.',
    )
    judge_gemini_thinking: Literal["minimal", "low", "medium", "high"] | None = Field(
        None, description="Gemini's thinking level. If unset, minimal for Flash-Lite, else low."
    )
    judge_openai_response_format: Literal["json_schema", "json_object"] = Field(
        "json_schema",
        description="json_object for a server without json_schema, such as DeepSeek.",
    )
    judge_openai_options: dict[str, JsonValue] = Field(
        {},
        description="Further fields for each OpenAI-compatible request, as JSON: "
        '{"reasoning_effort": "low"}. A null removes a field.',
    )
