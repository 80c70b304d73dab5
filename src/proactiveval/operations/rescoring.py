"""What organizers see of a rescoring, and what they decide. A worker does the judging."""

from typing import Any

from pydantic import BaseModel, Field
from sqlmodel import Session, select

from proactiveval.competition.access import require_organizer
from proactiveval.competition.audit_log import log_action
from proactiveval.competition.lookup import (
    active_scoring,
    get_phase,
    phases_of,
    scoring_config,
)
from proactiveval.competition.rules_version import describe_outdated_rules
from proactiveval.competition.site import Site
from proactiveval.competition.track_state import read_state
from proactiveval.competition.track_writer import add_scoring, differences, discard_staged
from proactiveval.errors import Conflict, NotFound
from proactiveval.judges.usage import Usage, cost
from proactiveval.operations.blocked import BlockedRequest, EnteredVerdict, drop_span, give_verdict
from proactiveval.operations.console import lacking_judge
from proactiveval.operations.rank_changes import BoardChange
from proactiveval.operations.staging import (
    Staging,
    apply_if_complete,
    check_staged,
    find_staging,
    locked_staging,
)
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.operations import Step
from proactiveval.storage.tables.submissions import Hold, Submission
from proactiveval.storage.tables.tracks import Phase, ScoringState, Track
from proactiveval.storage.tables.work import Need, Work, WorkStatus
from proactiveval.submissions.judge_pin import pinned_identity
from proactiveval.submissions.spending import job_usage
from proactiveval.submissions.states import lock
from proactiveval.submissions.waiting import live_workers
from proactiveval.submissions.work import cancel_work, retry_work, settle


class CostEstimate(BaseModel):
    usage: Usage = Field(description="`calls` are to be paid for; `cached` verdicts are stored.")
    dollars: float | None = Field(description="At list price; none if that is unknown.")
    runs: int
    runs_examined: int = Field(description="If fewer than all, the rest is projected from them.")
    identity: str


class StagedView(BaseModel):
    id: int = Field(description="Name it in a decision, so that none falls on a newer scoring.")
    step: Step
    is_outdated: bool = Field(description="It was judged under other rules. Stage it again.")
    applying: bool = Field(description="It is applied as soon as the missing runs are judged.")
    settings: dict[str, dict[str, Any]] = Field(description="Each change, `from` and `to`.")
    identity: str | None
    estimate: CostEstimate | None
    done: int
    total: int = Field(description="Runs: a submission has one for each split.")
    usage: Usage
    dollars: float | None
    lacks_judge: str = Field(description="Why no running worker can call its judge, if none can.")
    has_worker: bool = Field(description="Whether any worker is running.")
    hold: Hold | None
    detail: str
    blocked: BlockedRequest | None
    boards: list[BoardChange]


class RescoringView(BaseModel):
    phase: str
    judge: str
    identity: str | None = Field(description="The endpoint and settings behind today's scores.")
    outdated_rules: str = Field(description="How to rescore it, if the scoring rules changed.")
    staged: StagedView | None


def rescoring_of(session: Session, user: User, track: Track, phase_slug: str) -> RescoringView:
    require_organizer(session, user, track)
    return _view(session, track, get_phase(session, track, phase_slug))


def rescorings_of(session: Session, user: User, track: Track) -> list[tuple[Phase, RescoringView]]:
    require_organizer(session, user, track)
    return [(phase, _view(session, track, phase)) for phase in phases_of(session, track)]


def stage_again(session: Session, user: User, track: Track, phase_slug: str) -> None:
    """Stage the active settings for the installed rules and the workers' current judge.

    An outdated staged scoring is replaced, and its settings are staged instead.
    """
    require_organizer(session, user, track)
    phase = lock(session, Phase, get_phase(session, track, phase_slug).id)
    staging = find_staging(session, phase)
    if staging and not staging.is_outdated:
        raise Conflict("A scoring is already staged. Apply or discard it first.")
    if session.exec(select(Submission.id).filter_by(phase_id=phase.id).limit(1)).first() is None:
        raise Conflict("This phase has no submissions, so there is nothing to judge again.")
    active = active_scoring(session, phase)
    config = staging.staged.config if staging else active.config
    discard_staged(session, phase)
    add_scoring(session, track, phase, ScoringState.STAGED, config)
    changes = differences(active.config, config)
    log_action(session, user, track, "scoring.staged", phase=phase.slug, changes=changes)


class Decisions:
    """An organizer's decisions on one staged scoring. With no `staged_id`, on the present one."""

    def __init__(
        self, site: Site, user: User, track: Track, phase_slug: str, staged_id: int | None = None
    ) -> None:
        self._site, self._user, self._track, self._staged_id = site, user, track, staged_id
        with site.database.read() as session:
            require_organizer(session, user, track)
            self._phase = get_phase(session, track, phase_slug)

    def start(self) -> None:
        with self._site.database.write() as session:
            staging = self._locked(session)
            self._reject_outdated(session, staging)
            if staging.rescoring.step == Step.ESTIMATING:
                raise Conflict("A worker is still to work out the cost. Look again in a moment.")
            if staging.rescoring.step == Step.ESTIMATED:
                staging.rescoring.step = Step.JUDGING
                staging.work.need = Need.STAGED_JUDGE
                settle(staging.work, WorkStatus.QUEUED)
                self._log(session, "rescoring.started", estimate=staging.rescoring.estimate)

    def retry(self, over_budget: bool = False) -> None:
        with self._site.database.write() as session:
            retry_work(self._locked(session).work, over_budget)
            self._log(session, "rescoring.retried", over_budget=over_budget)

    def enter_verdict(self, entered: EnteredVerdict) -> None:
        with self._site.database.write() as session:
            work = self._locked(session).work
            give_verdict(session, self._user, self._track, _blocked(work), entered)
            retry_work(work)

    def drop_span(self, key: str) -> None:
        with self._site.database.read() as session:
            staging = self._expected(find_staging(session, self._phase))
        drop_span(self._site, self._user, self._track, self._phase, _blocked(staging.work), key)

    def apply(self) -> bool:
        """False if runs were scored meanwhile: a worker then judges those, and applies it."""
        with self._site.database.read() as session:
            staging = self._expected(find_staging(session, self._phase))
            self._reject_outdated(session, staging)
            state = read_state(session, self._track)
        if staging.rescoring.step != Step.READY:
            raise Conflict("Judge the stored transcripts first, and look at the rank changes.")
        check_staged(self._site, staging, state)
        self._staged_id = staging.staged.id
        with self._site.database.write() as session:
            self._locked(session).rescoring.applied_by = self._user.id
            self._log(session, "rescoring.approved")
        return apply_if_complete(self._site, staging)

    def discard(self) -> None:
        with self._site.database.write() as session:
            staging = self._locked(session)
            discard_staged(session, staging.phase)
            cancel_work(staging.work)
            self._log(session, "scoring.discarded")

    def _locked(self, session: Session) -> Staging:
        return self._expected(locked_staging(session, self._phase))

    def _expected(self, staging: Staging | None) -> Staging:
        if staging is None:
            raise NotFound(f"The phase '{self._phase.slug}' has no staged scoring.")
        if self._staged_id not in (None, staging.staged.id):
            raise Conflict("Another scoring has been staged since you looked. Review it first.")
        return staging

    def _reject_outdated(self, session: Session, staging: Staging) -> None:
        if staging.is_outdated:
            raise Conflict(describe_outdated_rules(session, self._track, self._phase))

    def _log(self, session: Session, action: str, **details: object) -> None:
        log_action(session, self._user, self._track, action, phase=self._phase.slug, **details)


def _blocked(work: Work) -> dict[str, Any]:
    return work.verdict if work.hold == Hold.VERDICT else {}


def _view(session: Session, track: Track, phase: Phase) -> RescoringView:
    staging, active = find_staging(session, phase), active_scoring(session, phase)
    return RescoringView(
        phase=phase.slug,
        judge=scoring_config(active).judge,
        identity=pinned_identity(session, active),
        outdated_rules=describe_outdated_rules(session, track, phase),
        staged=_staged_view(session, staging) if staging else None,
    )


def _staged_view(session: Session, staging: Staging) -> StagedView:
    rescoring, work = staging.rescoring, staging.work
    judge = scoring_config(staging.staged).judge
    done, total = staging.progress(session)
    workers = live_workers(session)
    return StagedView(
        id=staging.staged.id,
        step=rescoring.step,
        is_outdated=staging.is_outdated,
        applying=rescoring.applied_by is not None,
        settings=differences(staging.active.config, staging.staged.config),
        identity=pinned_identity(session, staging.staged),
        estimate=rescoring.estimate or None,
        done=done,
        total=total,
        usage=job_usage(work),
        dollars=cost(judge, job_usage(work)),
        lacks_judge=lacking_judge(workers, judge),
        has_worker=bool(workers),
        hold=work.hold,
        detail=work.detail,
        blocked=_blocked(work) or None,
        boards=rescoring.changes,
    )
