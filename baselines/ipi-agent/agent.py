"""IPI-Agent: a router, two memories and a gate around any image-text model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from gate import Embedder, Scenery, Vector, unit
from proactiveval_sdk import Frame, Step, System, is_subtitle
from routing import Kind, route_by_model, route_by_rules, task_meant
from settings import Settings
from sliding_window import Model

ANSWER = "{dialogue}The viewer asks: {turn}\nAnswer in a few words."
RESOLVE = """\
{dialogue}The viewer now says: {turn}
Write that request again so that it can be understood without the dialogue."""
PROPOSE = """\
A viewer is waiting for this: {task}
Write {count} short captions, one on each line, for a picture in which it is happening."""
DECIDE = """\
These are the latest frames of a live video. A viewer is waiting for this: {task}
Does it happen in the last frame, and not in the frames before? Answer yes or no."""
REPORT = """\
A viewer was waiting for this: {task}
It has just happened. Give only what they wanted to know, in a few words."""
REFERENCE = re.compile(r"\b(it|that|them|those|this|he|she|him|her|same|another)\b", re.IGNORECASE)
REMEMBERED_TURNS = 12


@dataclass
class Task:
    text: str
    proposals: list[Vector]
    answers: dict[str, str] = field(default_factory=dict)
    """By prompt, for as long as the frames in view stay the same."""


class Agent(System):
    def __init__(self, model: Model, embedder: Embedder | None, settings: Settings) -> None:
        """Without an embedder there is no gate."""
        self.model, self.embedder, self.settings = model, embedder, settings
        self.window = settings.frames

    def start(self) -> None:
        self.tasks: list[Task] = []
        self.in_view: list[bytes] = []
        self.scenery = self.embedder and Scenery(self.embedder, self.settings.gate_frames)

    def step(self, step: Step) -> str | None:
        first = len(step.dialogue) - len(step.messages)
        replies = [self._hear(step, first + number) for number in range(len(step.messages))]
        if step.frame is not None:
            self._see(step.frame, step.window)
            fired = [task for task in self.tasks if self._fires(task, step.window)]
            reports = [self._ask(REPORT, task, step.window) for task in fired]
            replies += [self.settings.tag, *reports] if fired else []
        return " ".join(filter(None, replies))

    def new_task(self, text: str) -> Task:
        if self.embedder is None:
            return Task(text, [])
        count, captions = self.settings.proposals, []
        if count:
            lines = self.model(PROPOSE.format(task=text, count=count), [], 16 * count).splitlines()
            captions = list(filter(None, (re.sub(r"^\W*(\d+[.)])?\s*", "", x) for x in lines)))
        return Task(text, [unit(self.embedder.text(x)) for x in captions[:count] or [text]])

    def _hear(self, step: Step, position: int) -> str | None:
        turn, settings = step.dialogue[position].text, self.settings
        earlier = step.dialogue[:position][-REMEMBERED_TURNS:] if settings.dialogue_memory else []
        dialogue = "".join(f"{said.role}: {said.text}\n" for said in earlier)
        if not turn.strip() or is_subtitle(turn):
            return None
        kind = self._route(turn)
        if kind is Kind.QUESTION:
            prompt = ANSWER.format(dialogue=dialogue, turn=turn)
            return self.model(prompt, step.window, settings.max_tokens).strip()
        if kind is not Kind.TASK and self.tasks:
            del self.tasks[task_meant(turn, [task.text for task in self.tasks])]
        if kind is not Kind.CANCEL:
            if dialogue and REFERENCE.search(turn):
                prompt = RESOLVE.format(dialogue=dialogue, turn=turn)
                turn = self.model(prompt, [], 64).strip() or turn
            self.tasks = [*(self.tasks if settings.task_memory else []), self.new_task(turn)]
        return None

    def _route(self, turn: str) -> Kind:
        if self.settings.router == "model":
            return route_by_model(self.model, turn, [task.text for task in self.tasks])
        return route_by_rules(turn) if self.settings.router == "rules" else Kind.TASK

    def _see(self, frame: Frame, window: Sequence[Frame]) -> None:
        if self.scenery:
            self.scenery.add(frame)
        if (in_view := [each.data for each in window]) != self.in_view:
            self.in_view = in_view
            for task in self.tasks:
                task.answers.clear()

    def _fires(self, task: Task, window: Sequence[Frame]) -> bool:
        """The gate's rule, asking the model only where its answer would matter."""
        if self.scenery:
            rise = self.scenery.rise(task.proposals)
            if not self.settings.theta_low <= rise <= self.settings.theta_high:
                return rise > self.settings.theta_high
        return re.match(r"\W*yes\b", self._ask(DECIDE, task, window, 3), re.IGNORECASE) is not None

    def _ask(self, prompt: str, task: Task, window: Sequence[Frame], tokens: int = 0) -> str:
        if prompt not in task.answers:
            tokens = tokens or self.settings.max_tokens
            task.answers[prompt] = self.model(prompt.format(task=task.text), window, tokens).strip()
        return task.answers[prompt]
