"""Comparisons, teams' results and the record of best scores."""

import re
from datetime import timedelta

import pytest

from tests.support.scores import START, add_scored, made_up_result, plain_team

PHASE = "/api/v1/tracks/demo/phases/dev"

pytestmark = pytest.mark.usefixtures("either_database")


def test_pairing_shows_a_lead_that_overlapping_intervals_hide(opened, client, board):
    ahead = add_scored(opened, "Ahead", made_up_result(0.52, seed=1, duplicate=0.05))
    behind = add_scored(opened, "Behind", made_up_result(0.5, seed=1))
    first, second = board()["rows"]
    assert first["interval"][0] < second["score"]
    assert (first["rank_range"], second["rank_range"]) == ([1, 1], [2, 2])

    found = client.get(f"{PHASE}/comparison?a={behind.id}&b={ahead.id}").json
    assert found["score"]["difference"] == pytest.approx(second["score"] - first["score"], abs=2e-4)
    assert found["score"]["interval"][1] < 0
    assert [(gap["metric"]["name"], gap["better"]) for gap in found["metrics"]] == [
        ("pauc", "b"),
        ("duplicate", "b"),
    ]
    assert [gap["metric"]["name"] for gap in found["subsets"]] == board()["subsets"]


def test_equal_systems_cannot_be_told_apart_and_hidden_ones_cannot_be_compared(opened, client):
    one, two = (add_scored(opened, name, made_up_result(0.5)) for name in ("One", "Two"))
    hidden = add_scored(opened, "Three", made_up_result(0.9), hidden=True)
    score = client.get(f"{PHASE}/comparison?a={one.id}&b={two.id}").json["score"]
    assert (score["interval"], score["better"]) == ([0, 0], None)
    assert client.get(f"{PHASE}/comparison?a={one.id}&b={hidden.id}").status_code == 404


def test_history_lists_records_and_a_team_page_every_attempt(opened, client):
    team = plain_team(opened.site, opened.track, "Owls")
    for day, score in enumerate([0.4, 0.3, 0.6, 0.6, 0.5]):
        add_scored(opened, team, score, at=START + timedelta(days=day), links=["javascript:x"])
    records = client.get(f"{PHASE}/leaderboard/history").json["records"]
    assert [record["score"] for record in records] == [0.4, 0.6]
    [placing] = client.get("/api/v1/tracks/demo/teams/owls/results").json["placings"]
    assert [attempt["score"] for attempt in placing["attempts"]] == [0.4, 0.3, 0.6, 0.6, 0.5]
    assert placing["row"]["submission"] == records[-1]["submission"]
    assert placing["method_links"] == []


def test_a_team_that_awaits_approval_has_no_public_page(opened, client):
    plain_team(opened.site, opened.track, "Newcomers", approved=False)
    assert client.get("/tracks/demo/teams/newcomers").status_code == 404


def test_a_long_board_offers_its_leaders_and_the_teams_near_each_side(opened, client, monkeypatch):
    monkeypatch.setattr("proactiveval.leaderboard.comparison.OFFERED_AROUND", 1)
    ids = [add_scored(opened, f"Team {n}", 1 - n / 20).id for n in range(1, 11)]
    page = client.get(f"/tracks/demo/phases/dev/compare?a={ids[0]}&b={ids[6]}").text
    assert re.findall(r">(\d+)\. Team", page) == ["1", "2", "6", "7", "8"] * 2
