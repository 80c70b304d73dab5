import subprocess
import sys

import pytest
from sqlmodel import update

from proactiveval.operations.housekeeping import keep_house
from proactiveval.operations.staging import wake_rescorings
from proactiveval.operations.timetable import keep_timetable
from proactiveval.storage.columns import now
from proactiveval.storage.tables.admissions import AdvancedTeam
from proactiveval.storage.tables.operations import JudgePin
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.work import Work
from tests.support.judge_server import KEY, Fault, by_shared_words
from tests.support.operations import (
    HALF_AND_HALF,
    RESCORING,
    add_final,
    block,
    catch_up,
    close_phase,
    logged,
)
from tests.support.platform import api_client, outbox
from tests.support.scores import add_played
from tests.support.submissions import PHASE, eventually, prediction_file
from tests.support.tracks import ANSWERS, edit_gold

BOARD = f"{PHASE}/leaderboard?entries=predictions"
OTHER_GOLD = "A cat sleeps on a sofa."


@pytest.fixture
def scored(site, contest):
    """Alpha gives the first answer. Beta says something else."""
    entries = [
        contest.alice.submit(predictions=prediction_file()),
        contest.entrant("Beta").submit(predictions=prediction_file(text=OTHER_GOLD)),
    ]
    catch_up(site)
    return entries


def staged(site, organizer, step=None, **body):
    if step:
        reply = organizer.post(f"{RESCORING}/{step}", json=body)
        assert reply.status_code == 200, reply.json
    catch_up(site)
    return organizer.get(RESCORING).json["staged"]


def stage_other_gold(opened):
    folder = opened.folders["public"]
    edit_gold(folder, lambda rows: [row["answer"][0].update(content=OTHER_GOLD) for row in rows])
    splits = opened.settings()["phases"][0]["scoring"]["splits"]
    splits["public"]["dataset"] = opened.add_dataset(folder)
    opened.change(splits=splits)


def teams(client):
    return [row["team"] for row in client.get(BOARD).json["rows"]]


@pytest.mark.usefixtures("either_database")
def test_new_gold_is_priced_then_judged_unseen_then_applied(
    site, app, contest, organizer, client, scored, judge_server
):
    alice = api_client(app, contest.alice.user)
    paid = len(judge_server.requests)

    def seen_by_teams():
        board = client.get(BOARD)
        return board.data, board.headers.get("ETag"), alice.get(f"{PHASE}/submissions").data

    stage_other_gold(contest.opened)
    before = seen_by_teams()
    estimate = staged(site, organizer)["estimate"]
    assert (estimate["usage"]["calls"], len(judge_server.requests)) == (2, paid)
    assert organizer.post(f"{RESCORING}/apply", json={}).status_code == 409

    [board] = staged(site, organizer, "start")["boards"]
    assert len(judge_server.requests) == paid + 2
    assert [(row["team"], row["old_rank"]) for row in board["rows"]] == [("beta", 2), ("alpha", 1)]
    assert seen_by_teams() == before

    assert organizer.post(f"{RESCORING}/apply", json={}).json["staged"] is None
    assert teams(client) == ["beta", "alpha"]
    assert logged(contest, "resc") == [f"rescoring.{a}" for a in ("started", "approved", "applied")]


@pytest.mark.usefixtures("either_database")
def test_a_submission_scored_meanwhile_is_judged_before_anything_is_applied(
    site, contest, organizer, client, scored
):
    stage_other_gold(contest.opened)
    catch_up(site)
    staged(site, organizer, "start")
    contest.entrant("Gamma").submit(predictions=prediction_file(text=OTHER_GOLD, at=0.1))
    contest.work_off()

    assert organizer.post(f"{RESCORING}/apply", json={}).json["staged"]["applying"]
    assert teams(client)[0] == "alpha"

    assert staged(site, organizer) is None
    assert teams(client) == ["gamma", "beta", "alpha"]


def test_images_are_rescored_on_every_split_without_running_again(site, contest, organizer):
    entry = contest.alice.submit()
    catch_up(site, contest.backend)
    contest.opened.change(options=HALF_AND_HALF)

    assert staged(site, organizer)["estimate"]["usage"]["calls"] == 0
    staged(site, organizer, "start")
    staged(site, organizer, "apply")

    splits = organizer.get(f"/api/v1/submissions/{entry.id}").json["splits"]
    assert list(splits) == ["smoke", "public", "private"]
    for result in splits.values():
        assert result["score"] == pytest.approx(0.5 * result["metrics"]["pauc"] + 0.5, abs=1e-4)
    assert len(contest.backend.opened) == 2


def test_a_decision_never_falls_on_a_newer_scoring_and_a_discarded_one_is_cleared_away(
    site, contest, organizer, scored
):
    contest.opened.change(options=HALF_AND_HALF)
    reviewed = staged(site, organizer)["id"]
    staged(site, organizer, "start")
    contest.opened.change(options={"omega": 0.1})

    assert organizer.post(f"{RESCORING}/discard", json={"id": reviewed}).status_code == 409
    assert staged(site, organizer, "discard") is None
    assert len(contest.rows(Score)) == 4
    keep_house(site)
    assert {score.scoring_id for score in contest.rows(Score)} == {contest.opened.scoring.id}


def test_a_worker_with_other_judge_settings_is_refused_until_the_organizer_adopts_it(
    site, contest, organizer, client, scored, monkeypatch
):
    monkeypatch.setenv("PROACTIVEVAL_JUDGE_OPENAI_OPTIONS", '{"temperature": 1}')
    late = contest.entrant("Gamma").submit(predictions=prediction_file())
    catch_up(site)

    job = contest.job(late)
    assert job.status == "held"
    assert '"temperature": 0' in job.detail
    assert "Judge again with the same settings" in job.detail
    assert KEY not in job.detail

    organizer.post(RESCORING, json={})
    catch_up(site)
    staged(site, organizer, "start")
    staged(site, organizer, "apply")

    assert '"temperature": 1' in organizer.get(RESCORING).json["identity"]
    assert teams(client) == ["alpha", "gamma", "beta"]


def test_of_two_judges_that_begin_at_once_only_the_first_stores_a_score(
    site, contest, judge_server
):
    def overtaken(*asked):
        with site.database.write() as session:
            session.merge(JudgePin(scoring_id=contest.opened.scoring.id, identity="another"))
        return by_shared_words(*asked)

    judge_server.decide = overtaken
    entry = contest.alice.submit(predictions=prediction_file())
    catch_up(site)

    assert (contest.job(entry).status, contest.rows(Score)) == ("held", [])


def test_a_blocked_verdict_holds_the_rescoring_until_the_organizer_gives_it(
    site, contest, organizer, scored, judge_server
):
    contest.opened.change(options={"coverage_prompt": "Rate it."})
    catch_up(site)
    block(judge_server, "sofa")

    held = staged(site, organizer, "start")
    assert (held["hold"], held["done"]) == ("verdict", 1)
    assert "sofa" not in outbox(site)[-1].body

    verdict = {"reason": "Fine.", "coverage": 2}
    done = staged(site, organizer, "verdict", key=held["blocked"]["key"], verdict=verdict)
    assert (done["step"], done["done"]) == ("ready", 2)


def test_a_rescoring_stops_at_the_phase_s_budget_and_each_judge_is_charged_its_own(
    site, contest, organizer, scored
):
    contest.opened.change(judge_total={"calls": 3}, judge="openai:other")
    catch_up(site)

    held = staged(site, organizer, "start")
    assert (held["hold"], held["usage"]["calls"]) == ("budget", 1)

    staged(site, organizer, "retry", over_budget=True)
    staged(site, organizer, "apply")
    [phase] = organizer.get("/api/v1/tracks/demo/console").json["phases"]
    calls = {spend["judge"]: spend["usage"]["calls"] for spend in phase["spend"]}
    assert calls == {"openai:stand-in": 2, "openai:other": 2}


def test_a_killed_worker_s_rescoring_goes_on_from_its_last_run(
    site, contest, organizer, scored, judge_server
):
    contest.opened.change(options={"coverage_prompt": "Rate it."})
    catch_up(site)
    organizer.post(f"{RESCORING}/start", json={})
    judge_server.requests.clear()
    judge_server.decide = lambda *asked: (
        Fault("hang") if "sofa" in asked[1]["answer"] else by_shared_words(*asked)
    )

    with subprocess.Popen(
        [sys.executable, "-m", "proactiveval", "worker", "--no-images"]
    ) as doomed:
        try:
            eventually(lambda: len(judge_server.requests) >= 2)
        finally:
            doomed.kill()
    with site.database.write() as session:
        session.exec(update(Work).filter_by(status="running").values(lease_until=now()))
    judge_server.decide = by_shared_words

    def finished():
        contest.work_off()
        return contest.rows(Work)[0].status == "done"

    eventually(finished)
    assert organizer.get(RESCORING).json["staged"]["done"] == 2
    assert [asked.material["answer"] for asked in judge_server.requests].count(ANSWERS[0]) == 1


def test_results_are_not_final_while_a_started_rescoring_is_undecided(
    site, contest, organizer, client, scored
):
    contest.opened.change(options=HALF_AND_HALF)
    catch_up(site)
    staged(site, organizer, "start")

    close_phase(contest.opened)
    assert client.get(BOARD).json["state"] == "provisional"

    staged(site, organizer, "discard")
    assert client.get(BOARD).json["state"] == "final"


def test_a_team_that_a_rescoring_lifts_into_the_top_advances_too(site, contest, organizer):
    add_final(contest.opened, top=1)
    first = add_played(contest.opened, "Ball", [(0.5, ANSWERS[0])])
    lifted = add_played(contest.opened, "Cat", [(0.5, OTHER_GOLD)])
    close_phase(contest.opened)
    organizer.post("/api/v1/tracks/demo/pause", json={"paused": True})
    stage_other_gold(contest.opened)

    for step in ("start", "apply"):
        wake_rescorings(site)
        contest.work_off()
        organizer.post(f"{RESCORING}/{step}", json={})
    keep_timetable(site)

    assert [place.submission_id for place in contest.rows(AdvancedTeam)] == [first.id, lifted.id]
