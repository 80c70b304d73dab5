"""Finds the facts that a sentence adds to the earlier sentences that it restates."""

from collections.abc import Sequence

from proactiveval.judges.local.lexicon import LIGHT_WORDS
from proactiveval.judges.local.reading import Sentence, Term, stem
from proactiveval.judges.local.support import Support

MAX_NEW_TERM_SUPPORT = 0.5
MIN_NEW_HAN_CHARACTER_COUNT = 2
"""A Chinese term is one character, and a single one is often only a particle."""
LIGHT_ROOTS = frozenset(map(stem, LIGHT_WORDS))


def find_added_terms(
    sentence: Sentence, support: Support, earlier: Sequence[Sentence]
) -> list[Term]:
    """Return the terms of `sentence` that report something new, given its `support` by `earlier`.

    An unsupported term may be a synonym that the embeddings miss. So terms count as added only
    if they make up a clause, or outnumber the terms omitted from the closest earlier sentence.
    """
    new_terms = [
        term
        for term, score in support.terms.items()
        if score < MAX_NEW_TERM_SUPPORT and stem(term.word) not in LIGHT_ROOTS
    ]
    if all(term.is_han for term in new_terms) and len(new_terms) < MIN_NEW_HAN_CHARACTER_COUNT:
        return []
    roots = {term.root for term in sentence.terms}
    earlier_roots = [{term.root for term in other.terms} for other in earlier]
    closest_roots = max(earlier_roots, key=lambda other: (len(other & roots), -len(other)))
    added_roots = roots.difference(*earlier_roots, LIGHT_ROOTS)
    has_new_clause = any(set(clause) <= set(new_terms) for clause in sentence.clauses)
    return new_terms if has_new_clause or len(added_roots) > len(closest_roots - roots) else []
