"""Keeps the scores of one scoring under one version of its benchmark's rules.

Only the installed rules can be computed. A scoring with scores under another version is
*outdated*: it takes no further scores, and a rescoring replaces it. A scoring without scores
adopts the installed version when its first score is stored.
"""

from sqlmodel import Session, select

from proactiveval.benchmarks.base import get_rules_version
from proactiveval.benchmarks.registry import get_benchmark
from proactiveval.competition.lookup import active_scoring, staged_scoring, track_config
from proactiveval.errors import InputError, PlatformFault
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.tracks import Phase, Scoring, Track


def get_installed_rules_version(track: Track) -> int:
    return get_rules_version(get_benchmark(track_config(track).benchmark))


def is_outdated(session: Session, track: Track, scoring: Scoring) -> bool:
    """Return whether `scoring` has scores under other rules than the installed ones."""
    try:
        installed_version = get_installed_rules_version(track)
    except InputError:  # The benchmark is not installed here, which the job that needs it reports.
        return False
    return scoring.rules_version != installed_version and _has_scores(session, scoring)


def needs_rescoring(session: Session, phase: Phase) -> bool:
    """Return whether the jobs of `phase` must wait, because its active scoring is outdated."""
    track = session.get_one(Track, phase.track_id)
    return is_outdated(session, track, active_scoring(session, phase))


def pin_rules_version(session: Session, scoring: Scoring, rules_version: int) -> None:
    """Record `rules_version` before a score is stored, or raise if other scores differ."""
    if scoring.rules_version != rules_version and _has_scores(session, scoring):
        raise PlatformFault(
            f"The other scores were computed under version {scoring.rules_version} of the "
            f"benchmark's rules, and this worker implements version {rules_version}. Install the "
            "same version of ProactivEval on every machine, then see Manage, Rescoring."
        )
    scoring.rules_version = rules_version


def describe_outdated_rules(session: Session, track: Track, phase: Phase) -> str:
    """Explain to an organizer how to rescore `phase`. Return "" if it is not outdated."""
    active, staged = active_scoring(session, phase), staged_scoring(session, phase)
    is_active_outdated = is_outdated(session, track, active)
    outdated_staged = staged if staged and is_outdated(session, track, staged) else None
    if not is_active_outdated and not outdated_staged:
        return ""
    sentences = [
        f"This installation implements version {get_installed_rules_version(track)} of the "
        "benchmark's scoring rules."
    ]
    if is_active_outdated:
        sentences.append(
            f"The phase '{phase.slug}' keeps its scores from version {active.rules_version}, and "
            "its submissions wait until you apply a rescoring."
        )
    if outdated_staged:
        sentences.append(
            f"The staged rescoring was judged under version {outdated_staged.rules_version}, so "
            "its settings must be staged again."
        )
    command = f"proactiveval manage rescore {track.slug} {phase.slug}"
    if staged and not outdated_staged:
        sentences.append(f"Finish the staged one under Manage, Rescoring, or with `{command}`.")
    else:
        sentences.append(
            f"Stage it under Manage, Rescoring, or run `{command} again`, then the steps `start` "
            "and `apply`."
        )
    return " ".join(sentences)


def _has_scores(session: Session, scoring: Scoring) -> bool:
    query = select(Score.id).where(Score.scoring_id == scoring.id).limit(1)
    return session.exec(query).first() is not None
