"""IPIBench's nine tasks, and what an item of one expects. Times are on the system's clock."""

from dataclasses import dataclass, field
from enum import StrEnum

from proactiveval.benchmarks.folders import plain_name
from proactiveval.metrics.triggers import Matching


class Task(StrEnum):
    TIMING = "Proactive_Timing"
    UNDERSTANDING = "Proactive_Understanding"
    REPEATED = "Repeated_Proactiveness"
    CANCEL = "Task_Cancellation"
    MODIFY = "Task_Modification"
    MULTI = "Multi_task_Management"
    REACTIVE_TO = "Reactive_to_Proactive"
    REACTIVE_UNDER = "Reactive_under_Proactive"
    REACTIVE_AFTER = "Reactive_after_Proactive"


GROUPS = {
    "Proactive_Monitoring": (Task.TIMING, Task.UNDERSTANDING, Task.REPEATED),
    "Proactive_Task_Management": (Task.CANCEL, Task.MODIFY, Task.MULTI),
    "Interleaved_Reactive_Proactive": (Task.REACTIVE_TO, Task.REACTIVE_UNDER, Task.REACTIVE_AFTER),
}
GROUP_OF = {task: group for group, tasks in GROUPS.items() for task in tasks}
SUBTYPES = {
    Task.TIMING: ("Action", "Event", "Object", "Text"),
    Task.UNDERSTANDING: ("Attribute", "Spatial", "State"),
}
"""These tasks' figures are means of their subtypes' means."""
TASKS_BY_NAME = {plain_name(task): task for task in Task}


@dataclass(frozen=True, slots=True)
class Window:
    start: float
    end: float


@dataclass(frozen=True, slots=True)
class Expected:
    candidates: tuple[str, ...]
    matching: Matching = Matching.CONTAINS
    preposition: str = ""


@dataclass(frozen=True, slots=True)
class Event:
    time: float
    end: float
    window: Window
    label: str = ""
    expected: Expected | None = None
    """What the trigger must say, where that counts."""
    has_end_time: bool = field(default=True, repr=False)
    """If False, `end` equals `time`. Excluded from the repr, which the dataset version hashes."""


@dataclass(frozen=True, slots=True)
class Question:
    """A reactive one."""

    time: float
    expected: Expected


@dataclass(frozen=True, slots=True)
class Cancellation:
    time: float
    window: Window
    """Around the event that must not fire."""


@dataclass(frozen=True, slots=True)
class Gold:
    task: Task
    subtype: str
    origin: float
    """The system's time 0 on the source video's clock."""
    events: tuple[Event, ...]
    questions: tuple[Question, ...] = ()
    cancellation: Cancellation | None = None


def task_of(file_stem: str, label: str) -> Task:
    """By the file's name or else by the record's `task`, such as 'Group/Task/Subtype'."""
    for name in (file_stem, *label.split("/")):
        if task := TASKS_BY_NAME.get(plain_name(name)):
            return task
    raise ValueError(f"task {label!r:.100} is unknown; the tasks are {', '.join(Task)}")
