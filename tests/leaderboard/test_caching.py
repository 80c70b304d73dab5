"""Boards come from memory, and are never stale for long."""

import gzip
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from threading import Event

from proactiveval.competition.site import open_site
from proactiveval.leaderboard import cache
from proactiveval.leaderboard.cache import SMALLEST_ENTRY, PhaseCache
from proactiveval.platform.rate_limits import PAST_BOARDS
from tests.support.platform import recorded_queries
from tests.support.scores import add_scored, seed_board, set_phase

PAGE = "/tracks/demo/phases/dev"
BOARD = f"/api/v1{PAGE}/leaderboard"


def test_an_unchanged_board_is_304_and_a_new_score_shows_at_once(opened, client):
    for path, name in ((BOARD, "Owls"), (PAGE, "Larks")):
        known = {"If-None-Match": client.get(path).headers["ETag"]}
        assert client.get(path, headers=known).status_code == 304
        add_scored(opened, name, 0.5)
        assert name in client.get(path, headers=known).text


def test_compression_is_given_to_those_who_accept_it(opened, client):
    seed_board(opened, 5)
    plain = client.get(BOARD)
    packed = client.get(BOARD, headers={"Accept-Encoding": "gzip, br"})
    assert gzip.decompress(packed.data) == plain.data
    assert "Accept-Encoding" in packed.headers["Vary"]
    assert client.get(BOARD, headers={"Accept-Encoding": "gzip;q=0, identity"}).data == plain.data


def test_a_busy_process_asks_the_database_only_now_and_then(opened, client, monkeypatch):
    clock = [time.monotonic()]
    monkeypatch.setattr(cache, "SAVED_CHECKS", 1)
    monkeypatch.setattr(cache, "monotonic", lambda: clock[0])
    client.get(BOARD)
    with closing(open_site(opened.site.settings)) as worker:
        add_scored(replace(opened, site=worker), "Owls", 0.5)
    with recorded_queries(opened.site) as statements:
        assert client.get(BOARD).json["rows"] == []
    assert statements == []
    clock[0] += 0.25
    assert len(client.get(BOARD).json["rows"]) == 1
    add_scored(opened, "Written by this process", 0.4)
    assert len(client.get(BOARD).json["rows"]) == 2


def test_the_least_recently_used_entry_makes_room(opened):
    kept, made = PhaseCache(opened.site.database, kept_bytes=2 * SMALLEST_ENTRY), []
    for name in "abacab":
        kept.get("demo", "dev", name, lambda name=name: made.append(name) or name, len)
    assert made == list("abcb")


def test_no_page_asks_more_of_the_database_as_the_board_grows(
    opened, client, count_queries, monkeypatch
):
    monkeypatch.setattr(cache, "SAVED_CHECKS", 1000)
    paths = [PAGE, BOARD, f"{PAGE}/compare", "/tracks/demo/teams/owls"]
    add_scored(opened, "Owls", 0.9)
    client.get(PAGE)
    add_scored(opened, "Larks", 0.8)
    set_phase(opened, board_version=100)  # Everyone is ranked afresh, as after seeding.
    few = [count_queries(client, path) for path in paths]
    seed_board(opened, 60, 2)
    assert [count_queries(client, path) for path in paths] == few


def test_a_repeated_response_keeps_every_header_and_refusals_still_explain(opened, client):
    first, second = client.get(PAGE), client.get(PAGE)
    assert "frame-ancestors 'none'" in second.headers["Content-Security-Policy"]
    assert (second.headers, second.data) == (first.headers, first.data)
    assert client.get(f"{PAGE}?preview=true").status_code == 302
    assert "no phase" in client.get("/api/v1/tracks/demo/phases/nope/leaderboard").json["message"]


def test_one_address_may_have_only_so_many_past_boards_ranked(opened, client):
    def status(second, path=BOARD, address="10.0.0.1"):
        moment = {"as_of": f"2026-03-01T09:00:{second:02}"}
        return client.get(path, query_string=moment, environ_base={"REMOTE_ADDR": address})

    assert {status(second).status_code for second in range(PAST_BOARDS)} == {200}

    for path in (BOARD, PAGE, f"{BOARD}.csv", f"{PAGE}/embed", f"{PAGE}/compare"):
        assert status(59, path).status_code == 429
    assert status(0, PAGE).status_code == 200  # It is ranked already.
    assert status(59, address="10.0.0.2").status_code == 200
    assert client.get(BOARD, environ_base={"REMOTE_ADDR": "10.0.0.1"}).status_code == 200


def test_a_slow_board_is_made_once_and_keeps_no_other_waiting(opened):
    kept, begun, release, made = PhaseCache(opened.site.database), Event(), Event(), []

    def slow():
        made.append("slow")
        begun.set()
        assert release.wait(30)
        return "slow"

    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(kept.get, "demo", "dev", "past", slow, len) for _ in range(3)]
        begun.wait()
        assert kept.get("demo", "dev", "live", lambda: "quick", len) == "quick"
        release.set()

    assert ([each.result() for each in waiting], made) == (["slow"] * 3, ["slow"])
