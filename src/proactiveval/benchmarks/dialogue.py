"""Dialogue conventions that all built-in benchmarks share: subtitles and silence tokens."""

from collections.abc import Iterable

from proactiveval.sandbox_runner.episode import Turn

SUBTITLE_PREFIX = "Subtitle:"
"""The SDK has its own copy, because it is a standalone file."""
END_OF_TURN_TOKEN = "<|im_end|>"
SILENCE_TOKENS = frozenset(("no reply", "no reply.", "<silence>"))


def list_requests(turns: Iterable[Turn]) -> list[Turn]:
    """Return the user's questions and instructions: all `turns` except subtitles."""
    return [turn for turn in turns if not turn.text.lstrip().startswith(SUBTITLE_PREFIX)]


def get_first_request(turns: Iterable[Turn]) -> str:
    """Return the text of the first turn that is not a subtitle, or an empty string."""
    return next((turn.text for turn in list_requests(turns)), "")


def clean_reply_text(text: str) -> str:
    """Remove `<|im_end|>` and outer whitespace. Return an empty string for a silence token."""
    text = text.replace(END_OF_TURN_TOKEN, "").strip()
    return "" if text.lower() in SILENCE_TOKENS else text
