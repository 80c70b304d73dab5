"""Makes any image-text model proactive, by showing it the latest frames again and again."""

import os
from collections import deque
from collections.abc import Callable, Sequence

from proactiveval_sdk import Frame, Step, System, is_subtitle

Model = Callable[[str, Sequence[Frame], int], str]
"""Answers a prompt about some frames, in at most so many tokens."""

EVERY_SECONDS = float(os.environ.get("EVERY_SECONDS", "1"))
FRAMES = int(os.environ.get("FRAMES", "4"))
MAX_TOKENS = int(os.environ.get("MAX_TOKENS", "48"))

SILENCE = "NO REPLY"
PROMPT = """\
These are the latest frames of a live video. The viewer has said:
{requests}
Answer in one short sentence about the last frame, or say {silence} if it shows nothing relevant."""
MOST_REQUESTS = 8
MAX_SUBTITLE_COUNT = 8


class SlidingWindow(System):
    """Looks every EVERY_SECONDS and whenever the user speaks, at the last FRAMES that it saw."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def start(self) -> None:
        self.seen: deque[Frame] = deque(maxlen=FRAMES)
        self.last_answer = ""

    def step(self, step: Step) -> str | None:
        if not step.window:
            return None
        latest = step.window[-1]
        is_due = not self.seen or latest.time - self.seen[-1].time >= EVERY_SECONDS - 1e-6
        has_new_request = not all(map(is_subtitle, step.messages))
        if not (is_due or has_new_request):
            return None
        if latest not in self.seen:
            self.seen.append(latest)
        if step.question is None:
            return None
        answer = self.model(prompt_for(step), list(self.seen), MAX_TOKENS).strip()
        is_repeat = answer.casefold() == self.last_answer.casefold() and not has_new_request
        self.last_answer = answer
        # Small models shorten NO REPLY. Between frames, "No." answers a question.
        is_silent = SILENCE in answer.upper() or (step.frame and answer.upper().strip(".") == "NO")
        return None if is_repeat or is_silent else answer


def prompt_for(step: Step) -> str:
    """Build the prompt from the latest subtitles, the first request and the latest requests."""
    messages = [utterance.text for utterance in step.dialogue if utterance.role == "user"]
    subtitles = [message for message in messages if is_subtitle(message)]
    first, *later = (message for message in messages if not is_subtitle(message))
    requests = "\n".join([*subtitles[-MAX_SUBTITLE_COUNT:], first, *later[-MOST_REQUESTS:]])
    return PROMPT.format(requests=requests, silence=SILENCE)
