import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from proactiveval.operations import housekeeping
from proactiveval.operations.timetable import keep_timetable
from proactiveval.platform.scheduler import start_scheduler
from proactiveval.storage.tables.admissions import AdvancedTeam
from proactiveval.storage.tables.submissions import Job, Submission
from proactiveval.storage.tables.tracks import Phase
from proactiveval.submissions import organizing
from proactiveval.submissions.changing import choose
from tests.support.operations import add_final, block, catch_up, close_phase, in_hours, logged
from tests.support.platform import outbox, recorded_queries
from tests.support.scores import add_scored, plain_team
from tests.support.submissions import PHASE, eventually

pytestmark = pytest.mark.usefixtures("either_database")
SILENT = "from proactiveval_sdk import run\nrun(lambda step: None)"


def test_the_reveal_waits_for_a_held_submission_and_the_console_says_so(
    site, contest, organizer, client, judge_server
):
    block(judge_server, "ball")
    held = contest.alice.submit()
    catch_up(site, contest.backend)

    close_phase(contest.opened)

    [phase] = organizer.get("/api/v1/tracks/demo/console").json["phases"]
    assert (phase["next"], phase["waits_for"]) == ("final", ["1 held run"])
    assert client.get(f"{PHASE}/leaderboard").json["state"] == "provisional"

    block(judge_server, "nothing")
    contest.do(organizing.retry, held.id)
    catch_up(site, contest.backend)

    board = client.get(f"{PHASE}/leaderboard").json
    assert (board["split"], board["state"], len(board["rows"])) == ("private", "final", 1)
    assert "results of Development are out" in outbox(site)[-1].subject


def test_a_phase_stays_provisional_for_a_moment_and_reveals_at_its_own_time(site, contest):
    contest.opened.change(closes_at=in_hours(1), reveals_at=in_hours(3))
    deadline = datetime.fromisoformat(contest.opened.settings()["phases"][0]["closes_at"])

    def passed(**later):
        keep_timetable(site, deadline + timedelta(**later))
        return logged(contest, "phase.")[-1]

    assert passed(seconds=-1) == "phase.opened"
    assert passed(seconds=0) == "phase.closed"
    assert passed(minutes=4) == "phase.closed"
    assert passed(minutes=5) == "phase.final"
    assert passed(hours=3) == "phase.revealed"


def test_after_downtime_many_processes_advance_the_best_teams_once(site, contest):
    opened = contest.opened
    add_final(opened, top=2, closes_at=in_hours(-0.5))
    add_scored(opened, plain_team(site, opened.track, "Oracle", is_baseline=True), 0.99)
    add_scored(opened, plain_team(site, opened.track, "Cheats", disqualified=True), 0.95)
    add_scored(opened, contest.alice.team, 0.5)
    best = add_scored(opened, contest.alice.team, 0.9)
    second = add_scored(opened, "Beta", 0.8)
    add_scored(opened, "Gamma", 0.7)
    opened.change(closes_at=in_hours(-1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(keep_timetable, [site] * 4))

    assert {place.submission_id for place in contest.rows(AdvancedTeam)} == {best.id, second.id}
    assert len(contest.rows(Job)) == 2
    assert logged(contest, "phase.")[-6:] == [
        *("phase.opened", "phase.closed", "phase.final", "phase.advanced"),
        *("phase.opened", "phase.closed"),
    ]
    [mail] = outbox(site)
    assert mail.recipient == contest.alice.user.email
    assert "/tracks/demo/phases/final/report" in mail.body


def test_the_chosen_image_runs_again_and_the_final_waits_for_it(site, contest, client):
    contest.opened.change(counts="chosen")
    add_final(contest.opened, closes_at=in_hours(-0.5))
    contest.alice.submit()
    chosen = contest.alice.submit(SILENT)
    contest.alice.do(choose, chosen.id)
    close_phase(contest.opened)
    assert [phase.final_at for phase in contest.rows(Phase)] == [None, None]

    catch_up(site, contest.backend)

    assert contest.rows(Submission)[-1].source == chosen.source
    board = client.get("/api/v1/tracks/demo/phases/final/leaderboard").json
    assert (board["state"], board["rows"][0]["score"]) == ("final", 0.325)


def test_the_scheduler_closes_a_phase_and_then_only_reads(site, contest):
    contest.opened.change(closes_at=in_hours(-1))

    scheduler = start_scheduler(site)
    try:
        eventually(lambda: contest.rows(Phase)[0].revealed_at)
    finally:
        scheduler.shutdown()

    with recorded_queries(site) as statements:
        keep_timetable(site)
    assert all(text.startswith("SELECT") or text == "BEGIN" for text in statements)


def test_upkeep_runs_once_an_hour_and_spares_scratch_files_in_use(site, monkeypatch):
    cleaned = []
    monkeypatch.setattr(housekeeping, "clean_up", lambda _site, at: cleaned.append(at))
    unpacked = site.settings.folder("scratch") / "folder" / "video.mp4"
    unpacked.parent.mkdir()
    unpacked.touch()
    os.utime(unpacked, (0, 0))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(housekeeping.keep_house, [site] * 4))
    assert (len(cleaned), unpacked.exists()) == (1, True)

    housekeeping.keep_house(site, datetime.now(UTC) + timedelta(days=3))
    assert (len(cleaned), unpacked.parent.exists()) == (2, False)
