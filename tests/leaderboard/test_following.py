"""A board that follows its scores team by team is the one that ranking everyone gives."""

import random
import weakref
from datetime import timedelta

import pytest
from sqlmodel import select

from proactiveval.competition.lookup import touch_board
from proactiveval.leaderboard import kept_board, touches, views
from proactiveval.leaderboard.scope import BoardQuery
from proactiveval.leaderboard.scores import store_score
from proactiveval.leaderboard.touches import touch_team
from proactiveval.leaderboard.views import Boards
from proactiveval.storage.tables.scores import TeamTouch
from proactiveval.storage.tables.submissions import Submission
from proactiveval.storage.tables.tracks import Phase, Split
from tests.support.scores import (
    START,
    add_scored,
    exact_result,
    made_up_result,
    plain_team,
    set_phase,
)


def seen(boards, user=None, **query):
    view = boards.view(user, "demo", "dev", BoardQuery(**query))
    return view.board, view.records


@pytest.mark.parametrize(
    ("counts", "split"), [("best", "public"), ("latest", "public"), ("chosen", "private")]
)
@pytest.mark.usefixtures("either_database")
def test_after_any_changes_it_equals_a_board_ranked_afresh(opened, counts, split):
    site, dice, made = opened.site, random.Random(counts), []
    opened.change(counts=counts)
    set_phase(opened, revealed_at=START)
    teams = [plain_team(site, opened.track, f"Team {number}") for number in range(5)]
    following = Boards(site)
    for turn in range(12):
        results = [made_up_result(dice.uniform(0.3, 0.6), seed=turn) for _ in range(2)]
        at = START + timedelta(days=dice.randrange(30))
        made.append(add_scored(opened, dice.choice(teams), *results, at=at))
        with site.database.write() as session:
            changed = session.get(Submission, dice.choice(made).id)
            if turn % 6 == 5:
                changed.hidden = True
                touch_board(session, opened.phase.id)
            else:
                changed.method, changed.chosen = f"Method {turn}", True
                touch_team(session, changed)
        assert seen(following, split=split) == seen(Boards(site), split=split)
    assert len(seen(following, split=split)[0].rows) > 2


def test_a_new_score_reads_only_its_team_and_leaves_earlier_views_alone(opened, monkeypatch):
    boards, ranked, read = Boards(opened.site), kept_board.ranked, []
    add_scored(opened, "Owls", 0.5)
    before, _ = seen(boards)
    monkeypatch.setattr(kept_board, "ranked", lambda *a: read.extend(got := ranked(*a)) or got)
    add_scored(opened, "Larks", 0.6)
    for query in ({}, {"split": "public"}):
        rows = seen(boards, **query)[0].rows
        assert [(row.team, row.rank) for row in rows] == [("larks", 1), ("owls", 2)]
    assert [standing.team_slug for standing in read] == ["larks"]
    assert (before.rows[0].rank, before.rows[0].rank_range) == (1, [1, 1])


@pytest.mark.usefixtures("either_database")
def test_a_phase_keeps_only_the_touches_that_a_board_can_use(opened, monkeypatch):
    monkeypatch.setattr(touches, "MOST_TOUCHES", 3)
    entry = add_scored(opened, "Owls", 0.5)
    with opened.site.database.write() as session:
        for _ in range(5):
            touch_team(session, entry)
    with opened.site.database.read() as session:
        phase = session.get(Phase, opened.phase.id)
        assert len(session.exec(select(TeamTouch)).all()) == 3
        assert touches.touched_teams(session, phase, phase.board_version - 3) == {entry.team_id}
        assert touches.touched_teams(session, phase, phase.board_version - 4) is None


def test_the_board_unread_for_longest_is_let_go(opened, monkeypatch):
    monkeypatch.setattr(views, "KEPT_BOARDS", 1)
    boards = Boards(opened.site)
    add_scored(opened, "Owls", 0.5)
    asked = {"user": opened.organizer, "preview": True}
    row = weakref.ref(seen(boards, **asked)[0].rows[0])
    assert row() is not None
    seen(boards, entries="predictions", **asked)
    assert row() is None


def test_a_replaced_score_leaves_the_board_and_its_records(opened):
    boards = Boards(opened.site)
    first = add_scored(opened, "Owls", 0.9)
    add_scored(opened, "Larks", 0.6)
    seen(boards)
    with opened.site.database.write() as session:
        store_score(session, first, Split.PUBLIC, opened.scoring, exact_result(0.1))
    board, records = seen(boards)
    assert [row.score for row in board.rows] == [0.6, 0.1]
    assert [record.score for record in records] == [0.1, 0.6]


def test_a_preview_shows_a_private_score_that_no_board_was_told_of(opened):
    boards, preview = Boards(opened.site), {"split": "private", "preview": True}
    entry = add_scored(opened, "Owls", 0.9)
    assert seen(boards, opened.organizer, **preview)[0].rows == []
    with opened.site.database.write() as session:
        store_score(session, entry, Split.PRIVATE, opened.scoring, exact_result(0.4))
    assert [row.score for row in seen(boards, opened.organizer, **preview)[0].rows] == [0.4]
    assert seen(boards, split="private")[0].rows == []
