"""A staged scoring beside the active one: what it still lacks, and the switch between them."""

from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from sqlalchemy.orm import aliased, defer
from sqlmodel import Session, col, exists, func, select
from sqlmodel.sql.expression import Select

from proactiveval.competition.audit_log import log_action
from proactiveval.competition.datasets import task_for
from proactiveval.competition.lookup import (
    active_scoring,
    lock_track,
    locked_phases,
    scoring_config,
    staged_scoring,
    touch_board,
)
from proactiveval.competition.rules_version import is_outdated
from proactiveval.competition.site import Site
from proactiveval.competition.track_changes import check_change
from proactiveval.competition.track_state import TrackState, read_state
from proactiveval.competition.track_writer import differences
from proactiveval.competition.tracks import with_phases
from proactiveval.progress import unwatched
from proactiveval.storage.columns import now
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.operations import Rescoring, Step
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.submissions import Hold, Job, Status, Submission
from proactiveval.storage.tables.tracks import Phase, Scoring, ScoringState, Track
from proactiveval.storage.tables.work import Work, WorkStatus
from proactiveval.submissions.judge_pin import pinned_identity
from proactiveval.submissions.spending import phase_spend
from proactiveval.submissions.states import lock, move
from proactiveval.submissions.work import UNDER_WAY, cancel_work, locked_work, settle

RESCORING = "rescoring"


@dataclass(frozen=True)
class Staging:
    """A run is one submission's transcripts on one split."""

    track: Track
    phase: Phase
    active: Scoring
    staged: Scoring
    rescoring: Rescoring
    work: Work
    """These two are not stored until the scoring is first locked."""
    is_outdated: bool
    """The staged scores are from other rules, so it can only be staged again or discarded."""

    def missing_runs(self) -> Select[Any, Any]:
        """Those with an active score and no staged one, oldest first."""
        new = aliased(Score)
        rescored = exists().where(
            col(new.scoring_id) == self.staged.id,
            col(new.split) == Score.split,
            col(new.submission_id) == Score.submission_id,
        )
        kept = col(Score.split).in_(scoring_config(self.staged).splits)
        runs = select(Score.submission_id, Score.split).where(Score.scoring_id == self.active.id)
        return runs.where(kept, ~rescored).order_by(col(Score.submission_id), col(Score.split))

    def progress(self, session: Session) -> tuple[int, int]:
        """The runs that are done, and all that there are. Quicker than `missing_runs`."""
        kept = col(Score.split).in_(scoring_config(self.staged).splits)
        done, total = (
            session.exec(select(func.count()).where(Score.scoring_id == scoring.id, kept)).one()
            for scoring in (self.staged, self.active)
        )
        return done, total


def find_staging(session: Session, phase: Phase) -> Staging | None:
    if (staged := staged_scoring(session, phase)) is None:
        return None
    stored = select(Rescoring, Work).join(Work).where(Rescoring.scoring_id == staged.id)
    # The changes hold a row for each team, and only the organizer's view reads them.
    stored = stored.options(defer(cast(Any, Rescoring.changes)))
    rescoring, work = session.exec(stored).first() or (
        Rescoring(scoring_id=staged.id, work_id=0),
        Work(kind=RESCORING, phase_id=phase.id),
    )
    track, active = session.get_one(Track, phase.track_id), active_scoring(session, phase)
    return Staging(
        track, phase, active, staged, rescoring, work, is_outdated(session, track, staged)
    )


def locked_staging(session: Session, phase: Phase) -> Staging | None:
    """The phase's lock guards its scorings, their scores and the work on them."""
    if staging := find_staging(session, lock(session, Phase, phase.id)):
        session.add(staging.work)
        session.flush()
        staging.rescoring.work_id = staging.work.id
        session.add(staging.rescoring)
    return staging


def wake_rescorings(site: Site) -> None:
    """Queues the work that staged scorings want, and ends that of discarded ones."""
    staged = select(Phase).join(Scoring).where(Scoring.state == ScoringState.STAGED)
    abandoned = select(Work).join(Rescoring).join(Scoring).where(col(Work.status).in_(UNDER_WAY))
    with site.database.read() as session:
        stagings = [find_staging(session, phase) for phase in session.exec(staged).all()]
        waking = [each.phase for each in stagings if each and _wants_work(session, each)]
        ending = session.exec(abandoned.where(Scoring.state != ScoringState.STAGED)).all()
    for work in ending:
        with site.database.write() as session:
            cancel_work(locked_work(session, work))
    for phase in waking:
        with site.database.write() as session:
            if (staging := locked_staging(session, phase)) and _wants_work(session, staging):
                settle(staging.work, WorkStatus.QUEUED)


def _wants_work(session: Session, staging: Staging) -> bool:
    rescoring = staging.rescoring
    if staging.is_outdated:
        return False
    if rescoring.id is None:
        return True
    if staging.work.status != WorkStatus.DONE or rescoring.step == Step.ESTIMATED:
        return False
    if rescoring.applied_by or rescoring.board_version != staging.phase.board_version:
        return True
    done, total = staging.progress(session)
    return done < total


def apply_if_complete(site: Site, staging: Staging) -> bool:
    """Makes the staged scoring the active one in a single transaction, if no run is missing.

    Workers store scores under the same lock, so each score is either seen here or judged again.
    """
    track = staging.track
    with site.database.read() as session:
        state = read_state(session, track)
    check_staged(site, staging, state)
    with site.database.write() as session:
        lock_track(session, track)
        locked_phases(session, track)
        present = find_staging(session, session.get_one(Phase, staging.phase.id))
        if (
            present is None
            or present.staged.id != staging.staged.id
            or present.is_outdated
            or present.rescoring.applied_by is None
            or read_state(session, track) != state
            or session.exec(present.missing_runs().limit(1)).first()
        ):
            return False
        _switch(session, present)
    return True


def check_staged(site: Site, staging: Staging, state: TrackState) -> None:
    """Other phases may have shown its footage since it was staged."""
    change = {"scoring": scoring_config(staging.staged)}
    phases = (
        phase.model_copy(update=change) if phase.slug == staging.phase.slug else phase
        for phase in state.spec.phases
    )
    tasks = partial(task_for, site, staging.track)
    check_change(state, with_phases(state.spec, phases), tasks, unwatched)


def _switch(session: Session, staging: Staging) -> None:
    phase, rescoring = staging.phase, staging.rescoring
    staging.active.state, staging.staged.state = ScoringState.RETIRED, ScoringState.ACTIVE
    rescoring.queue_usage = phase_spend(session, phase.id, RESCORING).model_dump()
    settle(staging.work, WorkStatus.DONE)
    # Teams that the new ranking lifts into the top are admitted too.
    phase.advanced_at = None
    touch_board(session, phase.id)
    # What held these may have gone with the old scoring.
    held = select(Job.submission_id, Job.id).where(
        Job.phase_id == phase.id, Job.status == Status.HELD, Job.hold != Hold.BUDGET
    )
    released = session.exec(held.order_by(col(Job.submission_id))).all()
    for submission_id, job_id in released:
        submission, job = lock(session, Submission, submission_id), lock(session, Job, job_id)
        move(submission, job, Status.QUEUED)
        job.faults, job.verdict, job.not_before = 0, {}, now()
    log_action(
        session,
        session.get_one(User, rescoring.applied_by),
        staging.track,
        "rescoring.applied",
        phase=phase.slug,
        changes=differences(staging.active.config, staging.staged.config),
        judge=pinned_identity(session, staging.staged),
        retried=[submission_id for submission_id, _ in released],
    )
