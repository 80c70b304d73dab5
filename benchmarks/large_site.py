"""A site in the middle of a large competition, for the timing scripts."""

import os
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from sqlalchemy import String, case, cast, insert, literal, select, update

from proactiveval.competition.site import open_site
from proactiveval.operations.rank_changes import rank_changes
from proactiveval.operations.staging import locked_staging
from proactiveval.settings import Settings
from proactiveval.storage.columns import now
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.admissions import AdvancedTeam
from proactiveval.storage.tables.audit_log import LoggedAction
from proactiveval.storage.tables.operations import Step
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.submissions import Job, Status, Submission
from proactiveval.storage.tables.teams import Membership, Team
from proactiveval.storage.tables.tracks import Phase
from proactiveval.storage.tables.workers import WorkerRecord
from tests.support.judge_server import judge_process
from tests.support.operations import HALF_AND_HALF, add_final
from tests.support.scores import seed_board
from tests.support.submissions import Contest

SUBMISSIONS_EACH = 20
TERMS = {"quotas": {"daily": None, "concurrent": 3}, "example": "smoke-1"}
BLOCKED = {
    **dict.fromkeys(("key", "judge", "cause", "message", "about", "instructions"), "blocked"),
    "material": {"answer": "A reply."},
    "json_schema": {"properties": {}},
}


@dataclass(frozen=True)
class Seeded:
    """Ids of submissions."""

    played: int
    """Alice's, with real transcripts and grades."""
    held: int
    leaders: tuple[int, int]
    """Those that count for `team-1` and `team-2`."""


@contextmanager
def scratch_contest(**overrides):
    """A Contest in a temporary home, which commands started meanwhile find too."""
    with tempfile.TemporaryDirectory() as folder, judge_process() as environment:
        os.environ.update(environment, PROACTIVEVAL_HOME=f"{folder}/home")
        # These rows must not end up in a real site's database or bucket.
        for name in ("PROACTIVEVAL_DATABASE_URL", "PROACTIVEVAL_BLOB_URL"):
            os.environ.pop(name, None)
        with closing(open_site(Settings())) as site:
            yield Contest(site, Path(folder), **overrides)


@contextmanager
def large_site(teams, each=SUBMISSIONS_EACH, **overrides):
    """A Contest and its Seeded, with the phases `dev` and `final`."""
    with scratch_contest(**TERMS | overrides) as contest:
        yield contest, seed(contest, teams, each)


def seed(contest, teams, each=SUBMISSIONS_EACH):
    """Each team gets a member, and each submission two scores, two jobs and a line in the log.

    One private run in twenty waits, one in fifty is held and one in fifty failed.
    """
    opened = contest.opened
    add_final(opened)
    played, *_ = [contest.alice.submit() for _ in range(3)]
    contest.work_off()
    ids = seed_board(opened, teams, each, splits=("public", "private"))
    with contest.site.database.write() as session:

        def add(table, where, **values):
            """A row for each that `where` finds. Values are columns of those, or constants."""
            columns = (
                value if hasattr(value, "label") else literal(value, table.__table__.c[name].type)
                for name, value in values.items()
            )
            session.exec(insert(table).from_select(list(values), select(*columns).where(where)))

        track, seeded = opened.track.id, Submission.source == ""
        email = cast(Team.id, String) + "@example.org"
        add(User, Team.id >= ids[0], email=email, name="Member of " + Team.name)
        add(Membership, User.email == email, user_id=User.id, team_id=Team.id, track_id=track)
        add(LoggedAction, seeded, track_id=track, action="submission.accepted")
        job = {
            "submission_id": Submission.id,
            "team_id": Submission.team_id,
            "phase_id": Submission.phase_id,
            "waiting_since": Submission.created_at,
        }
        private_status = case(
            (Submission.id % 50 == 0, Status.HELD.value),
            (Submission.id % 50 == 1, Status.FAILED.value),
            (Submission.id % 20 == 2, Status.QUEUED.value),
            else_=Status.SCORED.value,
        )
        add(Job, seeded, **job, private=False, status=Status.SCORED)
        add(Job, seeded, **job, private=True, status=private_status)
        held = Job.status == Status.HELD
        session.exec(update(Job).where(held).values(hold="verdict", verdict=BLOCKED))
        final = session.scalar(select(Phase.id).filter_by(slug="final"))
        session.add(AdvancedTeam(phase_id=final, team_id=played.team_id, submission_id=played.id))
        session.add(WorkerRecord(name="present", engine="docker", seen_at=now() + timedelta(1)))
        latest = select(Submission.id).order_by(Submission.id.desc())
        return Seeded(
            played.id,
            session.scalar(select(Job.submission_id).where(held).limit(1)),
            tuple(session.scalar(latest.filter_by(team_id=team)) for team in ids[:2]),
        )


def stage_rescoring(contest):
    """A rescoring of `dev` that is ready to apply, with a copy of each score."""
    contest.opened.change(options=HALF_AND_HALF)
    with contest.site.database.write() as session:
        staging = locked_staging(session, contest.opened.phase)
        kept = [column for column in Score.__table__.c if column.name not in ("id", "scoring_id")]
        copies = select(*kept, staging.staged.id)
        session.exec(insert(Score).from_select([*kept, Score.scoring_id], copies))
        staging.rescoring.step = Step.READY
        staging.rescoring.changes = [b.model_dump() for b in rank_changes(session, staging)]
