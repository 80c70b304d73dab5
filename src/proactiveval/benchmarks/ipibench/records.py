"""A record of IPIBench's gold, as turns to play and as what they expect."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator

from proactiveval.benchmarks.base import INSTANT
from proactiveval.benchmarks.files import Identifier, Seconds, Text
from proactiveval.benchmarks.ipibench.gold import (
    SUBTYPES,
    Cancellation,
    Event,
    Expected,
    Gold,
    Question,
    Task,
    Window,
)
from proactiveval.metrics.triggers import WINDOW_SECONDS, Matching
from proactiveval.sandbox_runner.episode import Turn

SECONDS_BEFORE_A_CANCELLED_EVENT = 2
EVENT_COUNTS = {Task.CANCEL: 2, Task.MODIFY: 2, Task.MULTI: 2}
REACTIVE_TASKS = (Task.REACTIVE_TO, Task.REACTIVE_UNDER, Task.REACTIVE_AFTER)

Kind = Annotated[
    Literal["proactive", "reactive"] | None,
    BeforeValidator(lambda kind: kind.strip().lower() or None if isinstance(kind, str) else kind),
]


class QuestionRecord(BaseModel):
    text: Text | None = None
    t: Seconds
    type: Kind = None


class AnswerRecord(BaseModel):
    trigger_time: Seconds | None = None
    end_time: Seconds | None = None
    text: Text | None = None
    text_list: list[Text] | None = None
    label: Text | None = None
    type: Kind = None


class GoldRecord(BaseModel):
    id: Identifier
    task: Text
    data: Text | None = None
    video_name: Text | None = None
    video_st: Seconds
    video_ed: Seconds
    question: list[QuestionRecord]
    answer: list[AnswerRecord] | None = None
    answer_list: list[Text] | None = None
    number: Text | None = None
    color: Text | None = None
    material: Text | None = None
    ego_spatial: Any = None
    exo_spatial: Any = None
    preposition: Text | None = None

    def clock(self, source_time: float) -> float:
        return round(source_time - self.video_st, 9)


def turns_of(record: GoldRecord, task: Task) -> tuple[Turn, ...]:
    """An empty instruction is not sent; an empty reactive question still gets its step."""
    turns = (
        Turn(max(record.clock(asked.t), 0), asked.text or "", _is_reactive(task, index, asked.type))
        for index, asked in enumerate(record.question)
    )
    sent = (turn for turn in turns if turn.own_step or turn.text.strip())
    return tuple(sorted(sent, key=lambda turn: turn.time))


def gold_of(record: GoldRecord, task: Task) -> Gold | None:
    """A ValueError says how the record does not fit its task."""
    if record.answer is None:
        return None
    subtype = _subtype(record, task)
    times = [max(record.clock(asked.t), 0) for asked in record.question]
    if len(times) < 2 and task in (Task.CANCEL, Task.MODIFY, *REACTIVE_TASKS):
        raise ValueError(f"{task} needs two questions")
    answers = [a for n, a in enumerate(record.answer) if not _is_reactive(task, n, a.type)]
    count = max(len(answers), 1) if task == Task.REPEATED else EVENT_COUNTS.get(task, 1)
    if len(answers) != count:
        raise ValueError(f"{task} needs {count} proactive answers, and this has {len(answers)}")
    questions = _questions(record, task, times)
    spans = [_span(record, answer) for answer in answers]
    length = record.clock(record.video_ed)
    cancellation = None
    if task == Task.CANCEL:
        moment, _ = spans.pop()
        start = max(times[1], moment - SECONDS_BEFORE_A_CANCELLED_EVENT)
        cancellation = Cancellation(times[1], Window(start, moment + WINDOW_SECONDS))
    expected = _expected(record, answers[0], subtype) if task == Task.UNDERSTANDING else None
    events = []
    for index, (time, end) in enumerate(spans):
        if not -WINDOW_SECONDS <= time <= length + WINDOW_SECONDS:
            raise ValueError("trigger_time lies outside the clip; use the clock of video_st")
        earliest, latest = _bounds(task, index, times, questions, spans[0][1])
        window = Window(
            max(time - WINDOW_SECONDS, earliest, 0), min(time + WINDOW_SECONDS, latest, length)
        )
        label, has_end_time = answers[index].label or "", answers[index].end_time is not None
        events.append(Event(time, end, window, label, expected, has_end_time))
    return Gold(task, subtype, record.video_st, tuple(events), questions, cancellation)


def _is_reactive(task: Task, index: int, kind: str | None) -> bool:
    """Questions and answers come in the same order, which the task's name gives."""
    if task not in REACTIVE_TASKS:
        return False
    return kind == "reactive" if kind else (index == 0) == (task == Task.REACTIVE_TO)


def _bounds(
    task: Task, index: int, times: list[float], questions: tuple[Question, ...], first_end: float
) -> tuple[float, float]:
    """The earliest and the latest time that the task allows for an event's window."""
    never = float("inf")
    match task, index:
        case ((Task.CANCEL | Task.MODIFY | Task.REACTIVE_AFTER), 0):
            return 0, round(times[1] - INSTANT, 9)
        case ((Task.MODIFY | Task.REACTIVE_TO), _):
            return times[1], never
        case Task.REACTIVE_UNDER, _:
            return max(question.time for question in questions), never
        case Task.MULTI, 0:
            return 0, first_end + 1
        case Task.MULTI, _:
            return first_end + 1, never
    return 0, never


def _subtype(record: GoldRecord, task: Task) -> str:
    if task not in SUBTYPES:
        return ""
    given = "/".join(record.task.split("/")[2:]).strip().lower()
    for subtype in SUBTYPES[task]:
        if given.startswith(subtype.lower()):
            return subtype
    raise ValueError(f"the third part of task must be one of {', '.join(SUBTYPES[task])}")


def _span(record: GoldRecord, answer: AnswerRecord) -> tuple[float, float]:
    if answer.trigger_time is None:
        raise ValueError("a proactive answer has no trigger_time")
    time = record.clock(answer.trigger_time)
    return time, max(time, record.clock(answer.end_time or 0))


def _questions(record: GoldRecord, task: Task, times: list[float]) -> tuple[Question, ...]:
    asked = [times[n] for n, q in enumerate(record.question) if _is_reactive(task, n, q.type)]
    answers = [a for n, a in enumerate(record.answer or ()) if _is_reactive(task, n, a.type)]
    if len(asked) != len(answers) or (task in REACTIVE_TASKS and not asked):
        raise ValueError(f"it has {len(asked)} reactive questions and {len(answers)} such answers")
    return tuple(
        Question(time, _expected(record, answer))
        for time, answer in zip(asked, answers, strict=True)
    )


def _expected(record: GoldRecord, answer: AnswerRecord, subtype: str = "") -> Expected:
    if subtype == "Spatial" and record.exo_spatial is not None and not record.ego_spatial:
        matching = Matching.PLACE
    else:
        matching = Matching.EQUALS if subtype in ("Spatial", "State") else Matching.CONTAINS
    texts = answer.text_list or record.answer_list or []
    if matching == Matching.EQUALS or not texts:
        texts = [answer.text or "", *texts]
    if subtype == "Attribute" and not any(texts):
        texts = [record.number or record.color or record.material or ""]
    if not (candidates := tuple(dict.fromkeys(text.strip() for text in texts if text.strip()))):
        raise ValueError("an answer has no text; give text, text_list or answer_list")
    return Expected(candidates, matching, record.preposition or "")
