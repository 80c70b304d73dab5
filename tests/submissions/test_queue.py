"""Turns, leases and transitions."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlmodel import update

from proactiveval.errors import Conflict
from proactiveval.storage.columns import now
from proactiveval.storage.tables.submissions import Job, Kind, Status
from proactiveval.storage.tables.tracks import Split
from proactiveval.storage.tables.workers import WorkerRecord
from proactiveval.submissions.changing import cancel
from proactiveval.submissions.organizing import pause, retry
from proactiveval.submissions.outcomes import reclaim_dead_leases
from proactiveval.submissions.queue import LeaseLost, claim, leased, next_offer
from proactiveval.submissions.states import move
from tests.support.platform import outbox
from tests.support.submissions import GENEROUS, prediction_file

pytestmark = pytest.mark.usefixtures("either_database")


def take(site, kinds=tuple(Kind), gpus=0):
    while True:
        with site.database.read() as session:
            offer = next_offer(session, kinds, gpus)
        if offer is None:
            return None
        if lease := claim(site.database, offer.job_id, "tester", 600):
            return lease


def expire_leases(site):
    with site.database.write() as session:
        session.exec(update(Job).where(Job.status == Status.RUNNING).values(lease_until=now()))


def write_under(site, lease):
    with leased(site.database, lease) as (_, _, job):
        job.detail = f"written under lease {lease.number}"


def test_teams_take_turns_in_the_order_that_they_were_told(new_contest, site):
    contest = new_contest(quotas=GENEROUS)
    alice, beta, gamma = contest.alice, contest.entrant("Beta"), contest.entrant("Gamma")
    queued = [(team, team.submit()) for team in (alice, alice, alice, beta, beta, gamma)]
    told = {team.view(each).queue_position: each.id for team, each in queued}

    started = [take(site).submission_id for _ in queued]

    assert started == [queued[index][1].id for index in (0, 3, 5, 1, 4, 2)]
    assert started == [told[position] for position in range(1, 7)]


def test_a_place_counts_only_its_own_line_and_each_backlog_once_a_round(new_contest, site):
    contest = new_contest(accepts=["images", "predictions"], quotas=GENEROUS)
    alice, beta = contest.alice, contest.entrant("Beta")
    images = [alice.submit() for _ in range(3)]
    file, image = beta.submit(predictions=prediction_file()), beta.submit()

    assert [alice.view(each).queue_position for each in images] == [1, 3, 4]
    assert [beta.view(each).queue_position for each in (file, image)] == [1, 2]
    assert take(site, [Kind.PREDICTIONS]).submission_id == file.id


def test_a_stream_of_newcomers_does_not_starve_a_backlog(new_contest, site):
    contest = new_contest(quotas=GENEROUS)
    _, second = contest.alice.submit(), contest.alice.submit()
    take(site)

    contest.entrant("Beta").submit()

    assert take(site).submission_id == second.id


def test_workers_that_race_never_share_a_job(new_contest, site):
    contest = new_contest(quotas=GENEROUS)
    teams = [contest.alice, contest.entrant("Beta")]
    wanted = [team.submit().id for team in teams for _ in range(6)]

    with ThreadPoolExecutor(16) as pool:
        leases = list(pool.map(lambda _: take(site), range(16)))

    assert sorted(lease.submission_id for lease in leases if lease) == wanted


def test_a_job_waits_for_a_worker_that_can_run_it_and_for_a_pause_to_end(new_contest, site):
    contest = new_contest(limits={"gpus": 2})
    submission = contest.alice.submit()
    assert take(site, gpus=1) is None
    assert take(site, [Kind.BASELINE, Kind.PREDICTIONS], gpus=2) is None

    contest.do(pause, contest.opened.track)
    assert take(site, gpus=2) is None
    contest.do(pause, contest.opened.track, False)

    assert take(site, gpus=2).submission_id == submission.id


def test_a_lease_that_expired_or_was_superseded_cannot_write(new_contest, site):
    contest = new_contest()
    submission = contest.alice.submit()
    frozen = take(site)
    assert reclaim_dead_leases(site) == 0

    expire_leases(site)
    with pytest.raises(LeaseLost):
        write_under(site, frozen)
    assert reclaim_dead_leases(site) == 1
    write_under(site, take(site))
    with pytest.raises(LeaseLost):
        write_under(site, frozen)

    assert contest.job(submission).detail == "written under lease 2"


def test_a_cancel_ends_the_lease_and_is_final(new_contest, site):
    contest = new_contest()
    submission = contest.alice.submit()
    lease = take(site)

    contest.alice.do(cancel, submission.id)

    with pytest.raises(LeaseLost):
        write_under(site, lease)
    with pytest.raises(Conflict):
        contest.do(retry, submission.id)
    with pytest.raises(Conflict, match="cannot become running"):
        move(submission, contest.job(submission), Status.RUNNING)


def test_a_job_that_kills_three_workers_is_held_with_its_slot(new_contest, site):
    contest = new_contest()
    submission = contest.alice.submit()

    for _ in range(3):
        assert take(site)
        expire_leases(site)
        reclaim_dead_leases(site)

    assert contest.alice.view(submission).status == "held"
    assert (contest.alice.quota().left, contest.alice.quota().under_way) == (2, 0)
    assert [m.recipient for m in outbox(site) if "held" in m.subject] == [contest.organizer.email]


def test_the_expected_wait_follows_recent_runs(new_contest, site):
    contest = new_contest(quotas=GENEROUS)
    alice = contest.alice
    done, _, waiting = alice.submit(), alice.submit(), alice.submit()
    assert alice.view(waiting).expected_wait is None

    with leased(site.database, take(site)) as (session, submission, job):
        move(submission, job, Status.SCORED)
        job.started_at = job.finished_at - timedelta(minutes=10)
        session.add(WorkerRecord(name="tester", engine="docker"))

    assert alice.view(done).queue_position is None
    assert alice.view(waiting).expected_wait == 600


def test_cancelling_a_hidden_run_is_free_only_if_our_faults_hold_it(new_contest, site):
    contest = new_contest()
    for faults, left in ((3, 3), (1, 2)):
        submission = contest.alice.submit()
        for _ in range(faults):
            assert take(site)
            with site.database.write() as session:
                session.get_one(Job, contest.job(submission).id).split = Split.PUBLIC
            expire_leases(site)
            reclaim_dead_leases(site)

        contest.alice.do(cancel, submission.id)

        assert contest.alice.quota().left == left
