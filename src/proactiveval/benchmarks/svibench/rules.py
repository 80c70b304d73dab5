"""Grades an item with timed events: D1 to D3 in code, and D4 and D5 by the judge's coverage."""

from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from proactiveval.benchmarks.base import Item, Mark, Target
from proactiveval.benchmarks.dialogue import list_requests
from proactiveval.benchmarks.svibench.gold import Event, Gold, TimedEvents
from proactiveval.judges.request import Coverage, JudgeRequest, Verdicts
from proactiveval.metrics import svi
from proactiveval.sandbox_runner.episode import Turn
from proactiveval.sandbox_runner.transcript import Reply

EARLY_SECONDS = 2
LABELS = ("wrong content", "some key points", "all key points")
UNANSWERED = Coverage(reason="", coverage=0)

Graded = Mapping[str, tuple[float, str]]
"""Each dimension's grade and reason."""


@dataclass(slots=True)
class Paired:
    event: Event
    hit: Reply | None = None
    errors: list[Mark] = field(default_factory=list)
    rating: Coverage = field(default_factory=lambda: UNANSWERED)


async def grade_by_rule(
    item: Item[Gold], gold: TimedEvents, replies: Sequence[Reply], prompt: str, verdicts: Verdicts
) -> tuple[Graded, list[Target]]:
    pairs, spurious = _pair(gold.events, replies, _questions_answered(item.turns, replies))
    await _rate(item, [p for p in pairs if p.event.dimension in gold.dimensions], prompt, verdicts)
    latencies = [pair.hit.time - pair.event.time for pair in pairs if pair.hit]
    errors = Counter(mark.label for pair in pairs for mark in pair.errors)
    graded = {
        "D1": (
            svi.triggering_grade(len(pairs), len(latencies), errors.total()),
            f"Events hit: {len(latencies)} of {len(pairs)}. Early replies: {errors['early']}. "
            f"Repeated replies: {errors['repeated']}.",
        ),
        "D2": (svi.silence_grade(spurious), f"Replies when nothing was due: {spurious}."),
        "D3": (
            svi.latency_grade(latencies),
            f"Median latency: {median(latencies):.2f} s." if latencies else "No reply to time.",
        ),
    }
    for name in ("D4", "D5"):
        ratings = [
            p.rating.coverage for p in pairs if p.event.content and p.event.dimension == name
        ]
        reason = f"Events with all key points: {ratings.count(2)} of {len(ratings)}."
        graded[name] = (svi.content_grade(ratings), reason)
    return {name: graded[name] for name in gold.dimensions}, [
        _target(pair, item.duration) for pair in pairs
    ]


def _questions_answered(turns: Sequence[Turn], replies: Sequence[Reply]) -> dict[int, float]:
    """By a reply's index, the time of the turn on whose step it came. A turn has one at most.

    They pair from the end, since a slow reply can arrive after the next turn has fallen due.
    """
    times, answered = [turn.time for turn in turns], {}
    for index, reply in reversed(list(enumerate(replies))):
        if reply.to_turn:
            del times[bisect_right(times, reply.time) :]
            if times:
                answered[index] = times.pop()
    return answered


def _pair(
    events: Sequence[Event], replies: Sequence[Reply], answered: Mapping[int, float]
) -> tuple[list[Paired], int]:
    """Each sorted event with its sorted replies, and how many replies belong to none."""
    pairs = [Paired(event) for event in events]
    spurious, coming = 0, deque(pairs)
    inside: list[Paired] = []
    for index, reply in enumerate(replies):
        while coming and coming[0].event.time <= reply.time:
            inside.append(coming.popleft())
        inside = [pair for pair in inside if reply.time <= pair.event.end]
        waiting = [pair for pair in inside if pair.hit is None]
        if index in answered:
            # It answers the question; or else it acknowledges a request, which is free.
            waiting = [pair for pair in waiting if pair.event.time == answered[index]]
        if waiting:
            min(waiting, key=lambda pair: pair.event.end).hit = reply
        elif index in answered:
            continue
        elif coming and coming[0].event.time - reply.time <= EARLY_SECONDS:
            coming[0].errors.append(Mark(reply.time, reply.text, "early", 0.0, "A fault in D1."))
        elif inside:
            inside[-1].errors.append(
                Mark(reply.time, reply.text, "repeated", 0.0, "A fault in D1.")
            )
        else:
            spurious += 1
    return pairs, spurious


async def _rate(item: Item[Gold], pairs: Sequence[Paired], prompt: str, verdicts: Verdicts) -> None:
    user_requests = list_requests(item.turns)
    judged = [(pair, pair.hit) for pair in pairs if pair.hit and pair.event.content]
    requests = (
        JudgeRequest(
            prompt,
            {
                "question": "\n".join(t.text for t in user_requests if t.time <= pair.event.time),
                "reference": pair.event.content,
                "answer": hit.text,
            },
            Coverage,
            about=item.id,
        )
        for pair, hit in judged
    )
    for (pair, _), rating in zip(judged, await verdicts.ask_all(requests), strict=True):
        pair.rating = rating


def _target(pair: Paired, duration: float | None) -> Target:
    event, marks, earned = pair.event, list(pair.errors), 0.0
    if hit := pair.hit:
        rated = pair.rating is not UNANSWERED
        earned = pair.rating.coverage / 2 if rated else 1.0
        label = LABELS[pair.rating.coverage] if rated else "hit"
        reason = f"It arrived after {hit.time - event.time:.2f} s. {pair.rating.reason}".strip()
        marks.append(Mark(hit.time, hit.text, label, earned, reason))
    marks.sort(key=lambda mark: mark.time)
    end = min(event.end, max(event.time, duration or event.end))
    return Target(event.time, end, event.content or "Any reply.", earned, tuple(marks))
