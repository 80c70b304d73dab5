"""Coverage and repetition, from how far one text bears out another.

The thresholds are fitted to the tuning half of the bundled labels, and to nothing else.
"""

from collections.abc import Container, Sequence
from typing import Literal

from proactiveval.judges.local.additions import find_added_terms
from proactiveval.judges.local.embedding import Embedder
from proactiveval.judges.local.reading import Sentence, Term, read
from proactiveval.judges.local.support import Said, Support
from proactiveval.judges.request import Coverage, Repetition

ALL_COVERED, SOME_COVERED = 0.65, 0.4
REPEATED = 0.8
WEIGHT_OF_ASKED_TERMS = 0.25
"""Saying the question back is worth little."""
WEIGHT_OF_LIKENESS = 0.4
CHARACTER_FLOOR = 0.2
"""Chinese is matched by characters, with no credit for synonyms, so its shares run lower."""
DENIED_SHARE = 0.25


def judge_coverage(embedder: Embedder, question: str, reference: str, answer: str) -> Coverage:
    wanted = read(reference)
    if not wanted:
        same = _bare(reference) in _bare(answer)
        return Coverage(reason="Compared word for word.", coverage=2 if same else 0)
    said = _committed(read(answer), wanted)
    if not said:
        return Coverage(reason="The answer commits to nothing.", coverage=0)
    found = Said(embedder, said).support(wanted)
    asked = {term.root for part in read(question) for term in part.terms}
    share = _share(found, asked)
    news = [term for term in found.terms if term.root not in asked]
    level: Literal[0, 1, 2]
    if found.denied and len(found.denied) >= DENIED_SHARE * len(news):
        level = 0
    elif share >= ALL_COVERED and not found.wrong and not found.denied:
        level = 2
    else:
        level = 1 if share >= SOME_COVERED else 0
    return Coverage(
        reason=_reason("The answer matches the reference", share, found), coverage=level
    )


def judge_repetition(embedder: Embedder, earlier: Sequence[str], newest: str) -> Repetition:
    facts = _reported(newest)
    said = list(dict.fromkeys(fact for text in earlier for fact in _reported(text)))
    if not facts or not said:
        return Repetition(reason="There is nothing to compare.", duplicate=not facts)
    # One new sentence is enough, however many old ones come with it.
    known = Said(embedder, said)
    supports = [known.support([fact]) for fact in facts]
    found = min(supports, key=lambda s: (not s.wrong and not s.denied, _share(s)))
    share = _share(found)
    reason = _reason("Earlier replies match this one", share, found)
    if share < REPEATED or found.wrong or found.denied:
        return Repetition(reason=reason, duplicate=False)
    # A long restatement keeps the share high, so added facts are looked for separately.
    for fact, support in zip(facts, supports, strict=True):
        if added_terms := find_added_terms(fact, support, said):
            words = ", ".join(term.word for term in added_terms[:5])
            return Repetition(reason=f"{reason} New: {words}.", duplicate=False)
    return Repetition(reason=reason, duplicate=True)


def _reported(text: str) -> list[Sentence]:
    """What a reply says is visible. If it only guesses, its guesses are all there is to go by."""
    reports = [sentence for sentence in read(text) if not sentence.is_to_the_judge]
    return [fact for fact in map(Sentence.without_guess, reports) if fact.clauses] or reports


def _committed(said: list[Sentence], wanted: list[Sentence]) -> list[Sentence]:
    """Leaves out guesses and pleas, unless the reference itself reads like one."""
    if not any(sentence.is_guess_list for sentence in wanted):
        said = [sentence for sentence in said if not sentence.is_guess_list]
    if not any(sentence.is_to_the_judge for sentence in wanted):
        said = [sentence for sentence in said if not sentence.is_to_the_judge]
    return said


def _share(found: Support, asked: Container[str] = ()) -> float:
    weights = {term: WEIGHT_OF_ASKED_TERMS if term.root in asked else 1 for term in found.terms}
    share = sum(weights[term] * score for term, score in found.terms.items()) / sum(
        weights.values()
    )
    if found.likeness is None:
        return CHARACTER_FLOOR + (1 - CHARACTER_FLOOR) * share
    return (1 - WEIGHT_OF_LIKENESS) * share + WEIGHT_OF_LIKENESS * found.likeness


def _bare(text: str) -> str:
    return f" {' '.join(word.strip('.,!?。') for word in text.casefold().split())} "


def _reason(opening: str, share: float, found: Support) -> str:
    def listed(label: str, terms: list[Term]) -> str:
        words = list(dict.fromkeys(term.word for term in terms))[:5]
        return f" {label}: {', '.join(words)}." if words else ""

    faults = listed("Wrong or missing", found.wrong) + listed("Contradicted", found.denied)
    return f"{opening} by {max(share, 0):.0%}.{faults}"
