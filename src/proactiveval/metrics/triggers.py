"""IPIBench's rules for when a trigger is on time and when an answer is right."""

import re
import unicodedata
from collections.abc import Sequence
from enum import StrEnum

from proactiveval.metrics.hedging import WORD, is_hedged

WINDOW_SECONDS = 4
HIT_SECONDS = 1
MOST_WORDS = 12

AFTER_ARTICLE = re.compile(r"\b(?:the|an?) (.+)")
PLURAL_ENDING = re.compile(r"(?:'s|es|s)\b")


class Timing(StrEnum):
    HIT = "hit"
    EARLY = "early"
    LATE = "late"
    MISSED = "missed"


class Matching(StrEnum):
    CONTAINS = "contains"
    EQUALS = "equals"
    PLACE = "place"
    """Compares what follows the article or preposition, without plural endings."""


def timing(trigger: float | None, target: float) -> Timing:
    """`trigger` is the first one in the target's window."""
    if trigger is None:
        return Timing.MISSED
    if round(abs(trigger - target), 9) <= HIT_SECONDS:
        return Timing.HIT
    return Timing.EARLY if trigger < target else Timing.LATE


def answer_matches(
    answer: str, candidates: Sequence[str], matching: Matching, preposition: str = ""
) -> tuple[bool, bool]:
    """Whether the answer is right by the published rule, and by the strict one."""
    said, wanted = _plain(answer), [_plain(candidate) for candidate in candidates]
    if matching == Matching.PLACE:
        said = PLURAL_ENDING.sub("", _place(said, _plain(preposition)))
        wanted = [PLURAL_ENDING.sub("", candidate) for candidate in wanted]
    wanted = [candidate for candidate in wanted if candidate]
    if matching == Matching.EQUALS:
        published = whole = said in wanted
    else:
        published = bool(said) and any(said in text or text in said for text in wanted)
        # What is left of 'tables' and of 'table' must be the same word.
        ending = "es" if matching == Matching.PLACE else ""
        whole = published and any(_words(text, ending) in _words(said, ending) for text in wanted)
    if not whole or len(WORD.findall(_plain(answer))) > MOST_WORDS:
        return published, False
    stem = _remove_plural_ending if matching == Matching.PLACE else str
    return published, not is_hedged(_plain(answer), [_plain(text) for text in candidates], stem)


def _remove_plural_ending(word: str) -> str:
    return PLURAL_ENDING.sub("", word).rstrip("es")


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).lower().split())


def _words(text: str, ending: str) -> str:
    return f" {' '.join(word.rstrip(ending) for word in WORD.findall(text))} "


def _place(text: str, preposition: str) -> str:
    found = AFTER_ARTICLE.search(text)
    if not found and preposition:
        found = re.search(rf"\b{re.escape(preposition)} (.+)", text)
    return found[1] if found else text
