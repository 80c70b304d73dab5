"""What the judge has been asked on a submission's or a phase's behalf."""

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, func, select

from proactiveval.competition.lookup import phase_config
from proactiveval.judges.usage import Budget, Usage
from proactiveval.storage.tables.submissions import Job, Leased
from proactiveval.storage.tables.tracks import Phase
from proactiveval.storage.tables.work import Work

COLUMNS = {
    "calls": "judge_calls",
    "cached": "judge_cached",
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
}
UNLIMITED = Budget(calls=None, tokens=None)


def job_usage(job: Leased) -> Usage:
    return Usage(**{name: getattr(job, column) for name, column in COLUMNS.items()})


def set_usage(job: Leased, usage: Usage) -> None:
    job.sqlmodel_update({column: getattr(usage, name) for name, column in COLUMNS.items()})


def submission_usage(session: Session, submission_id: int) -> Usage:
    return _usage(session, Job, col(Job.submission_id) == submission_id)


def phase_spend(session: Session, phase_id: int, without_kind: str = "") -> Usage:
    """That of its submissions and of its organizers' work."""
    work = (col(Work.phase_id) == phase_id) & (col(Work.kind) != without_kind)
    return _usage(session, Job, col(Job.phase_id) == phase_id) + _usage(session, Work, work)


def budget_for(session: Session, phase: Phase, job: Job) -> Budget:
    """The most that this job may use in all, given what every other has used so far."""
    if job.over_budget_allowed:
        return UNLIMITED
    own = job_usage(job)
    return budget_left(session, phase, submission_usage(session, job.submission_id) - own, own)


def budget_left(session: Session, phase: Phase, of_submission: Usage, uncounted: Usage) -> Budget:
    """What a submission's budget and the phase's total still allow, `uncounted` usage aside."""
    config = phase_config(phase)
    bounds = [(config.judge_budget, of_submission)]
    # The sum reads every job of the phase.
    if config.judge_total.calls is not None or config.judge_total.tokens is not None:
        bounds.append((config.judge_total, phase_spend(session, phase.id) - uncounted))
    return _left_of(bounds)


def _left_of(bounds: list[tuple[Budget, Usage]]) -> Budget:
    """The least that is left of any of the budgets."""

    def least(unit: str) -> int | None:
        limits = ((getattr(budget, unit), getattr(used, unit)) for budget, used in bounds)
        return min((max(most - used, 0) for most, used in limits if most is not None), default=None)

    return Budget(calls=least("calls"), tokens=least("tokens"))


def passes(usage: Usage, budget: Budget) -> bool:
    pairs = ((usage.calls, budget.calls), (usage.tokens, budget.tokens))
    return any(most is not None and used > most for used, most in pairs)


def _usage(session: Session, table: type[Leased], which: ColumnElement[bool]) -> Usage:
    sums = (func.coalesce(func.sum(getattr(table, column)), 0) for column in COLUMNS.values())
    return Usage(**dict(zip(COLUMNS, session.exec(select(*sums).where(which)).one(), strict=True)))
