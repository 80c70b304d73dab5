"""Grades one episode's replies, span by span."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, PositiveInt, model_validator

from proactiveval.benchmarks.base import (
    Grade,
    Item,
    Mark,
    Options,
    Target,
    replies_between,
    span_name,
)
from proactiveval.benchmarks.dialogue import list_requests
from proactiveval.benchmarks.proactiveval import prompts
from proactiveval.benchmarks.proactiveval.dataset import Gold, Span
from proactiveval.errors import Failure
from proactiveval.judges.request import Coverage, JudgeRequest, Repetition, Verdicts
from proactiveval.metrics import pauc
from proactiveval.sandbox_runner.episode import Turn
from proactiveval.sandbox_runner.transcript import Reply, Transcript

COVERAGE_LABELS = ("not covered", "partly covered", "fully covered")
EXACT_REPEAT = "It repeats an earlier reply exactly."


class PaucOptions(Options):
    pauc_weight: float = Field(0.9, ge=0, le=1, description="The weight of PAUC in the score.")
    duplicate_weight: float = Field(0.1, ge=0, le=1, description="The weight of 1 − duplicate.")
    omega: float = Field(0.5, ge=0, le=1, description="ω: at 0 lateness costs most, at 1 nothing.")
    span_characters: PositiveInt = Field(
        100_000, description="More distinct text in one span fails the episode."
    )
    coverage_prompt: str = Field(
        prompts.COVERAGE, min_length=1, description="Rates `answer` by `question` and `reference`."
    )
    duplicate_prompt: str = Field(
        prompts.DUPLICATE, min_length=1, description="Compares `newest` with `earlier`."
    )

    @model_validator(mode="after")
    def _weights_make_one(self) -> Self:
        if abs(self.pauc_weight + self.duplicate_weight - 1) > 1e-9:
            raise ValueError("pauc_weight and duplicate_weight must add up to 1")
        return self

    def prompts(self) -> list[str]:
        return [self.coverage_prompt, self.duplicate_prompt]


@dataclass(frozen=True, slots=True)
class AnsweredSpan:
    name: str
    span: Span
    replies: list[Reply]
    distinct: list[str]


async def grade_episode(
    item: Item[Gold], transcript: Transcript, options: PaucOptions, verdicts: Verdicts
) -> Grade:
    spans = list(_counting_spans(item, transcript.replies, options))
    failed = transcript.failed
    if not failed and any(sum(map(len, s.distinct)) > options.span_characters for s in spans):
        failed = Failure.TOO_MUCH_TEXT
    if failed:
        targets = [Target(s.span.start, s.span.end, s.span.text, 0.0, (), ((0, 0),)) for s in spans]
        ratios = [1.0] * len(spans)
    else:
        requests = (request for s in spans for request in _requests(s, item.turns, options))
        answers = iter(await verdicts.ask_all(requests))
        targets = [_target(span, answers, options.omega) for span in spans]
        ratios = [pauc.duplicate_ratio([m.duplicate for m in t.marks]) for t in targets if t.marks]
    earned = sum(target.earned for target in targets)
    return Grade(
        sums={"spans": len(spans), "pauc": earned, "answered": len(ratios), "ratios": sum(ratios)},
        targets=tuple(targets),
        lost=options.pauc_weight * (len(spans) - earned) + options.duplicate_weight * sum(ratios),
        failed=failed,
    )


def _counting_spans(
    item: Item[Gold], replies: Sequence[Reply], options: PaucOptions
) -> Iterator[AnsweredSpan]:
    for index, span in enumerate(item.gold or ()):
        name = span_name(item.id, index)
        if pauc.span_counts(span.start, span.end) and name not in options.dropped:
            inside = list(replies_between(replies, span.start, span.end))
            yield AnsweredSpan(name, span, inside, list(dict.fromkeys(r.text for r in inside)))


def _requests(
    answered: AnsweredSpan, turns: Sequence[Turn], options: PaucOptions
) -> Iterator[JudgeRequest[Any]]:
    """For each distinct text, its coverage and then, after the first, whether it repeats."""
    if not answered.distinct:
        return
    asked = {"question": _question(turns, answered.span), "reference": answered.span.text}
    for count, newest in enumerate(answered.distinct):
        earlier = answered.distinct[:count]
        material = {**asked, "answer": " ".join([*earlier, newest])}
        yield JudgeRequest(options.coverage_prompt, material, Coverage, about=answered.name)
        if earlier:
            compared: dict[str, Any] = {"earlier": earlier, "newest": newest}
            yield JudgeRequest(options.duplicate_prompt, compared, Repetition, about=answered.name)


def _question(turns: Sequence[Turn], span: Span) -> str:
    """All that the user has asked by the span's end."""
    asked = list_requests(turns) or turns[:1]
    return "\n".join(
        turn.text for turn in [asked[0], *(t for t in asked[1:] if t.time <= span.end)]
    )


def _target(answered: AnsweredSpan, answers: Iterator[Any], omega: float) -> Target:
    """Takes this span's verdicts from `answers`, in the order of `_requests`."""
    span = answered.span
    marks: list[Mark] = []
    ratings: list[tuple[float, int]] = []
    seen: set[str] = set()
    for reply in answered.replies:
        if reply.text in seen:
            repetition = Repetition(reason=EXACT_REPEAT, duplicate=True)
        else:
            rated: Coverage = next(answers)
            repetition = next(answers) if seen else Repetition(reason="", duplicate=False)
            seen.add(reply.text)
        ratings.append((reply.time, rated.coverage))
        marks.append(
            Mark(
                time=reply.time,
                text=reply.text,
                label=COVERAGE_LABELS[rated.coverage],
                value=rated.coverage / pauc.TOP_RATING,
                reason=rated.reason,
                duplicate=repetition.duplicate,
                duplicate_reason=repetition.reason,
            )
        )
    curve = pauc.coverage_curve(span.start, ratings, omega)
    earned = pauc.mean_height(curve, span.end - span.start)
    return Target(span.start, span.end, span.text, earned, tuple(marks), curve)
