"""A worker that cannot call a phase's judge leaves that phase to other workers."""

from sqlmodel import Session, col, select

from proactiveval.competition.lookup import active_scoring, scoring_config, staged_scoring
from proactiveval.errors import InputError
from proactiveval.judges.choose import make_judge
from proactiveval.storage.tables.tracks import Phase, Scoring, ScoringState


def judge_of(session: Session, phase: Phase) -> str:
    return scoring_config(active_scoring(session, phase)).judge


def can_judge(session: Session, phase: Phase) -> bool:
    return not _problem(judge_of(session, phase))


def can_rejudge(session: Session, phase: Phase) -> bool:
    staged = staged_scoring(session, phase)
    return staged is None or not _problem(scoring_config(staged).judge)


def lacking_judges(session: Session) -> dict[str, str]:
    """The judges in force or staged that this process cannot call, each with the fix."""
    names = select(col(Scoring.config)["judge"].as_string()).distinct()
    wanted = names.where(col(Scoring.state).in_((ScoringState.ACTIVE, ScoringState.STAGED)))
    return {judge: problem for judge in session.exec(wanted) if (problem := _problem(judge))}


def _problem(judge: str) -> str:
    try:
        make_judge(judge)
    except InputError as error:
        return str(error)
    return ""
