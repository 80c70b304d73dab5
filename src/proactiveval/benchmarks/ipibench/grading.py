"""Grades one IPIBench item by the published rules and by the strict ones."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from proactiveval.benchmarks.base import (
    INSTANT,
    Grade,
    Mark,
    Target,
    WholeEpisodeOptions,
    replies_between,
)
from proactiveval.benchmarks.ipibench.gold import Event, Expected, Gold, Task, Window
from proactiveval.benchmarks.ipibench.results import POLL, POLLED, TAG
from proactiveval.metrics.triggers import MOST_WORDS, WINDOW_SECONDS, Timing, answer_matches, timing
from proactiveval.sandbox_runner.episode import Turn
from proactiveval.sandbox_runner.transcript import Reply, Transcript

NOT_FIRST = "Only the first trigger in a window counts."
LOOSE = (
    f"The strict rule needs the answer as whole words, in at most {MOST_WORDS} words, without a "
    "negation or a competing answer."
)


class IpiOptions(WholeEpisodeOptions):
    rank_by: Literal["strict", "published"] = Field("strict", description="Which is the score.")


@dataclass(frozen=True, slots=True)
class Part:
    """One thing that an item asks for, and whether each set of rules finds it done."""

    target: Target
    published: bool
    strict: bool


class Triggers:
    def __init__(self, transcript: Transcript) -> None:
        self.all = [reply for reply in transcript.replies if TAG.search(reply.text)]
        self.polled = transcript.detail == POLLED

    def within(self, window: Window, index: int) -> Sequence[Reply]:
        if not self.polled:
            return replies_between(self.all, window.start, window.end)
        return [r for r in self.all if (poll := POLL.match(r.text)) and int(poll[1]) == index + 1]


def category(task: Task, subtype: str) -> str:
    """Names the items that are averaged together."""
    return f"{task.name} {subtype}".strip().lower()


def grade_episode(
    gold: Gold, turns: Sequence[Turn], transcript: Transcript, options: IpiOptions
) -> Grade:
    if transcript.failed:
        transcript = Transcript(transcript.episode_id, failed=transcript.failed)
    triggers = Triggers(transcript)
    timings: Counter[str] = Counter()
    first_triggers = [triggers.within(e.window, n)[:1] for n, e in enumerate(gold.events)]
    if gold.task == Task.MULTI:
        gold = replace(gold, events=tuple(map(_extend_window_to_target, gold.events)))
    timed = []
    hits: set[Reply] = set()
    for index, event in sorted(enumerate(gold.events), key=lambda pair: pair[1].time):
        # Close targets' windows overlap. In `strict`, a hit of one is not early for the next.
        inside = [
            reply
            for reply in triggers.within(event.window, index)
            if reply not in hits or timing(reply.time, event.time) == Timing.HIT
        ]
        outcome = timing(inside[0].time if inside else None, event.time)
        if outcome == Timing.HIT:
            hits |= {inside[0], *replies_between(inside, event.time, event.time)}
        timings[outcome.value] += 1
        is_published = any(_is_published_hit(event, reply) for reply in first_triggers[index])
        timed.append(_event_part(event, inside, outcome, is_published))
    if gold.cancellation:
        fired = triggers.within(gold.cancellation.window, len(gold.events))
        marks = [Mark(reply.time, reply.text, "false alarm", 0.0) for reply in fired]
        text = "No trigger: this event's task was cancelled."
        target = _target(gold.cancellation.window, text, float(not fired), marks)
        timed.append(Part(target, not fired, not fired))
    answers = list(_answer_parts(gold, transcript))
    strays = [] if triggers.polled else list(_strays(gold, turns, triggers.all))
    share = sum(part.published for part in answers) / len(answers) if answers else 1.0
    scores = {
        "published": share * all(part.published for part in timed),
        "strict": float(not strays and all(part.strict for part in (*timed, *answers))),
    }
    name = category(gold.task, gold.subtype)
    targets = [part.target for part in (*timed, *answers)]
    note = f"Published: {scores['published']:g}. Strict: {scores['strict']:g}."
    return Grade(
        sums={
            f"{name} items": 1,
            **{f"{name} {rules}": value for rules, value in scores.items()},
            **timings,
            "polled": float(triggers.polled),
        },
        targets=tuple(sorted(targets, key=lambda target: target.start)),
        lost=1 - scores[options.rank_by],
        failed=transcript.failed,
        notes=(note, POLLED) if triggers.polled else (note, *strays),
    )


def _extend_window_to_target(event: Event) -> Event:
    """Include `event.time` in its window, which an overlapping earlier event may have cut off."""
    window = Window(min(event.window.start, event.time), max(event.window.end, event.time))
    return replace(event, window=window)


def _is_published_hit(event: Event, trigger: Reply) -> bool:
    """Return whether the authors' rule accepts `trigger`, the first one in the event's window."""
    is_timely = timing(trigger.time, event.time) == Timing.HIT
    return is_timely and (event.expected is None or _checked(trigger, event.expected)[0])


def _event_part(event: Event, inside: Sequence[Reply], outcome: Timing, published: bool) -> Part:
    strict = outcome == Timing.HIT
    marks = []
    if inside:
        first, label = inside[0], outcome.value
        reason = f"The first trigger is {first.time - event.time:+g} s from the event; ±1 s hits."
        if strict and event.expected:
            _, strict, label, reason = _checked(first, event.expected)
        marks.append(Mark(first.time, first.text, label, float(strict), reason))
        marks += [Mark(later.time, later.text, "not first", 0.0, NOT_FIRST) for later in inside[1:]]
    said = " / ".join(event.expected.candidates) if event.expected else event.label
    text = f"Trigger at {event.time:g} s" + (f": {said}" if said else "")
    return Part(_target(event.window, text, float(strict), marks), published, strict)


def _answer_parts(gold: Gold, transcript: Transcript) -> Iterator[Part]:
    """An answer is the reply to the question's own step."""
    replies = [reply for reply in transcript.replies if reply.to_turn]
    if not replies and not transcript.steps:  # Other runners do not mark such replies.
        asked = {question.time for question in gold.questions}
        replies = [r for r in transcript.replies if r.time in asked and not TAG.search(r.text)]
    for question in gold.questions:
        later = (other.time for other in gold.questions if other.time > question.time)
        until = min(later, default=float("inf"))
        reply = next((r for r in replies if question.time <= r.time < until), None)
        published = strict = False
        marks = []
        if reply:
            replies.remove(reply)
            published, strict, label, reason = _checked(reply, question.expected)
            marks.append(Mark(reply.time, reply.text, label, float(strict), reason))
        window = Window(question.time, question.time)
        text = "Answer: " + " / ".join(question.expected.candidates)
        yield Part(_target(window, text, float(strict), marks), published, strict)


def _checked(reply: Reply, expected: Expected) -> tuple[bool, bool, str, str]:
    """Whether the text is right by each set of rules, with a label and a reason."""
    said = TAG.split(reply.text, maxsplit=1)[-1]
    published, strict = answer_matches(
        said, expected.candidates, expected.matching, expected.preposition
    )
    if published and not strict:
        return True, False, "right by the published rule only", LOOSE
    return published, strict, "right" if strict else "wrong text", ""


def _strays(gold: Gold, turns: Sequence[Turn], triggers: Sequence[Reply]) -> Iterator[str]:
    """A sentence for each stretch that the strict rules keep quiet, if it has a trigger."""
    if not triggers:
        return
    start, stretches = 0.0, []
    for event in sorted(gold.events, key=lambda event: event.time):
        stretches.append((start, event.window.start - INSTANT, "nothing is due yet"))
        start = max(start, _get_false_alarm_start(event, turns))
    if cancel := gold.cancellation:
        stretches.append((start, cancel.time - INSTANT, "nothing is due"))
        stretches.append((cancel.time, cancel.window.start - INSTANT, "the task was cancelled"))
        after = max(cancel.time, cancel.window.end + INSTANT)
        stretches.append((after, triggers[-1].time, "the task was cancelled"))
    for first, last, why in stretches:
        if fired := replies_between(triggers, round(first, 9), round(last, 9)):
            more = f" and {len(fired) - 1} more" if len(fired) > 1 else ""
            yield f"Strict fails on a false alarm at {fired[0].time:g} s{more}: {why}."


def _get_false_alarm_start(event: Event, turns: Sequence[Turn]) -> float:
    """Return the time from which a trigger no longer belongs to `event`.

    An event without `end_time` lasts until the user's next instruction, if there is one.
    """
    earliest = event.end + WINDOW_SECONDS + INSTANT
    if event.has_end_time:
        return earliest
    instruction_times = (t.time for t in turns if not t.own_step and t.time > event.time)
    return max(earliest, min(instruction_times, default=math.inf))


def _target(window: Window, text: str, earned: float, marks: Sequence[Mark]) -> Target:
    return Target(window.start, max(window.start, window.end), text, earned, tuple(marks))
