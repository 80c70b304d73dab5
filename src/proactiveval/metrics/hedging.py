"""Detects answers that contain a candidate without asserting it, in English and Chinese."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

# Chinese and Japanese have no spaces, so each character counts as a word.
WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+(?:['’][a-z]+)?")
TOKEN = re.compile(rf"{WORD.pattern}|[,.;:!?/，。；：！？、]")
CLAUSE_BOUNDARIES = frozenset((*",.;:!?，。；：！？、但而", "but", "and"))
NEGATION = re.compile(
    r"not|never|neither|nor|none|cannot|\w+n['’]t|(?:is|are|was|do|does|did|ca)nt|[不没非无]"
)
NOUN_NEGATION = re.compile(r"no|non|without|except")
"""These negate only the next `NOUN_PHRASE_WORD_COUNT` words, not counting `FUNCTION_WORDS`."""
NOUN_PHRASE_WORD_COUNT = 2
FUNCTION_WORDS = frozenset(("a", "an", "the", "any", "of", "for"))
ALTERNATIVES = frozenset(("or", "或", "/"))
EXCLUSION = re.compile(r"\b(?:anything but|other than|rather than|instead of)\b")
# These contain a number, a color or a negation without expressing it.
IDIOM = re.compile(
    r"\b(?:no doubt|(?:first|second|last|left|right|other|each|this|that) one)\b"
    r"|一[共起些直]|非常|无线|不锈钢|不同|金属|[黑白]板"
)
# Before any other word, "no" is a determiner ("no lid") and does not answer the question.
CLAUSE_START = re.compile(r"(?:i|it|he|she|they|there|the|this|that|no|yes)(?:['’]\w+)?")
CANDIDATE = "<candidate>"
"""Replaces each occurrence of a candidate in a list of tokens."""
NEGATED_SUBJECT = re.compile(
    rf"{CANDIDATE} (?:is|are|was|were)(?: not|n['’]t)"
    r"(?:$| \W| (?:the|it|its|what|right|correct|t?here|present|visible|shown|seen|in)\b)"
)

# Within a category, commas separate mutually exclusive values and spaces separate synonyms.
CATEGORIES = {
    "polarity": "yes yeah yep, no nope 否",
    "color": "red crimson scarlet maroon 红, orange 橙, yellow 黄, green 绿, blue navy 蓝, "
    "purple violet 紫, pink 粉, brown 棕 褐, black 黑, white 白, gray grey 灰, gold golden 金, "
    "silver 银, beige, cyan teal turquoise, magenta",
    "number": "0 zero 零, 1 one 一, 2 two 二 两, 3 three 三, 4 four 四, 5 five 五, 6 six 六, "
    "7 seven 七, 8 eight 八, 9 nine 九, 10 ten 十, 11 eleven, 12 twelve dozen, 13 thirteen, "
    "14 fourteen, 15 fifteen, 16 sixteen, 17 seventeen, 18 eighteen, 19 nineteen, 20 twenty, "
    "30 thirty, 40 forty, 50 fifty, 60 sixty, 70 seventy, 80 eighty, 90 ninety, 100 hundred 百",
}
VALUES = {
    word: (category, synonyms.split()[0])
    for category, values in CATEGORIES.items()
    for synonyms in values.split(",")
    for word in synonyms.split()
}


def is_hedged(answer: str, candidates: Sequence[str], stem: Callable[[str], str] = str) -> bool:
    """Return whether `answer` negates a candidate or also offers a competing answer.

    A competing answer is another number, color or yes/no value than the candidates have, or
    anything joined by "or" or "/". `answer` and `candidates` are lowercase, and `stem` normalizes
    a word before it is compared with a candidate's.
    """
    answer, *candidates = map(_rewrite_phrases, (answer, *candidates))
    accepted = _collect_values(word for text in candidates for word in WORD.findall(text))
    categories = {category for category, _ in accepted}
    tokens = _mask_candidates(TOKEN.findall(answer), candidates, stem)
    if _has_alternative(tokens) or NEGATED_SUBJECT.search(" ".join(tokens)):
        return True
    negated_word_count = 0.0
    for token, next_token in pairwise([*tokens, "."]):
        ends_clause = next_token in CLAUSE_BOUNDARIES
        starts_clause = bool(CLAUSE_START.fullmatch(next_token))
        is_determiner = token == "no" and not (ends_clause or starts_clause)
        is_competing = not is_determiner and any(
            category in categories for category, _ in _collect_values([token]) - accepted
        )
        if token == CANDIDATE if negated_word_count else is_competing:
            return True
        if ends_clause or (is_competing and starts_clause):  # "not blue it is red"
            negated_word_count = 0
        elif NEGATION.fullmatch(token):
            negated_word_count = math.inf
        elif NOUN_NEGATION.fullmatch(token):
            negated_word_count = max(negated_word_count, NOUN_PHRASE_WORD_COUNT)
        elif negated_word_count and token not in FUNCTION_WORDS:
            negated_word_count -= 1
    return False


def _rewrite_phrases(text: str) -> str:
    """Rewrite exclusions as "except", and each idiom as one word that is in no word list."""
    text = EXCLUSION.sub("except", text)
    return IDIOM.sub(lambda match: f" idiom{match[0].encode().hex()} ", text)


def _collect_values(words: Iterable[str]) -> set[tuple[str, str]]:
    """Return the (category, value) of each of `words` that has one."""
    return {
        VALUES.get(word, ("number", word)) for word in words if word in VALUES or word.isdigit()
    }


def _mask_candidates(
    tokens: list[str], candidates: Sequence[str], stem: Callable[[str], str]
) -> list[str]:
    """Replace each candidate in `tokens` with CANDIDATE, so that its own words are not hedges."""
    patterns = ([stem(token) for token in TOKEN.findall(text.strip(".。"))] for text in candidates)
    longest_first = sorted(filter(None, patterns), key=len, reverse=True)
    stems = [stem(token) for token in tokens]
    masked, index = [], 0
    while index < len(tokens):
        length = next((len(p) for p in longest_first if stems[index : index + len(p)] == p), 0)
        masked.append(CANDIDATE if length else tokens[index])
        index += length or 1
    return masked


def _has_alternative(tokens: list[str]) -> bool:
    """Return whether "or" or "/" joins anything but two candidates."""
    padded = ["", *tokens, ""]
    return any(
        token in ALTERNATIVES and not before == after == CANDIDATE
        for before, token, after in zip(padded, tokens, padded[2:], strict=False)
    )
