"""Leaderboards, their history and exports, comparisons, teams' results and freezing."""

from collections.abc import Callable
from datetime import datetime

from apiflask import APIBlueprint, FileSchema
from flask import Response
from pydantic import BaseModel, Field

from proactiveval.competition.lookup import get_phase, get_track
from proactiveval.leaderboard.board import Board
from proactiveval.leaderboard.comparison import Comparison, compare
from proactiveval.leaderboard.exports import export
from proactiveval.leaderboard.freezing import set_frozen
from proactiveval.leaderboard.history import Attempt
from proactiveval.leaderboard.kept_board import View
from proactiveval.leaderboard.scope import BoardQuery
from proactiveval.leaderboard.team_results import TeamResults, team_results
from proactiveval.platform.board_responses import Body, board_response, boards
from proactiveval.platform.context import signed_in, site, user
from proactiveval.platform.downloads import attachment
from proactiveval.platform.models import Given
from proactiveval.platform.requests import LARGEST_ID
from proactiveval.platform.results_site import results_zip

blueprint = APIBlueprint("board", __name__, url_prefix="/tracks/<track>", tag="Leaderboards")


class History(BaseModel):
    records: list[Attempt] = Field(description="Each score that was the best so far.")


class PairQuery(BoardQuery):
    a: int = Field(ge=1, le=LARGEST_ID, description="A submission's id.")
    b: int = Field(ge=1, le=LARGEST_ID, description="Another submission's id.")


class Freeze(Given):
    frozen: bool


class Frozen(BaseModel):
    frozen_at: datetime | None


@blueprint.get("/phases/<phase>/leaderboard")
@blueprint.input(BoardQuery, location="query", arg_name="query")
@blueprint.output(Board)
def show(track: str, phase: str, query: BoardQuery) -> Response:
    """The whole board"""
    return _respond(track, phase, query, lambda view: _json(view.board))


@blueprint.get("/phases/<phase>/leaderboard.<any(csv, json, md, tex):extension>")
@blueprint.input(BoardQuery, location="query", arg_name="query")
@blueprint.output(FileSchema(), content_type="*/*")
def download(track: str, phase: str, extension: str, query: BoardQuery) -> Response:
    """The board as CSV, JSON, Markdown or LaTeX"""

    def as_file(view: View) -> Body:
        file = export(view.board, extension)
        saved_as = {"Content-Disposition": f'attachment; filename="{file.name}"'}
        return Body(file.content, file.media_type, saved_as)

    return _respond(track, phase, query, as_file)


@blueprint.get("/phases/<phase>/leaderboard/history")
@blueprint.input(BoardQuery, location="query", arg_name="query")
@blueprint.output(History)
def history(track: str, phase: str, query: BoardQuery) -> Response:
    """The best score over time"""
    return _respond(track, phase, query, lambda view: _json(History(records=view.records)))


@blueprint.get("/phases/<phase>/comparison")
@blueprint.input(PairQuery, location="query", arg_name="query")
@blueprint.output(Comparison)
def comparison(track: str, phase: str, query: PairQuery) -> Comparison:
    """The paired difference between two submissions"""
    which = BoardQuery.model_validate(query.model_dump(exclude={"a", "b"}))
    view = boards().view(user(), track, phase, which)
    with site().database.read() as session:
        return compare(session, view, query.a, query.b)


@blueprint.put("/phases/<phase>/freeze")
@blueprint.input(Freeze, arg_name="wish")
@blueprint.output(Frozen)
def freeze(track: str, phase: str, wish: Freeze) -> Frozen:
    """Freeze the phase's boards, or lift the freeze (organizers)"""
    organizer = signed_in()
    with site().database.write() as session:
        found = get_track(session, track)
        changed = get_phase(session, found, phase)
        set_frozen(session, organizer, found, changed, wish.frozen)
    return Frozen(frozen_at=changed.frozen_at)


@blueprint.get("/teams/<team>/results")
@blueprint.output(TeamResults)
def team(track: str, team: str) -> TeamResults:
    """A team's place on each board, and its public scores"""
    return team_results(boards(), user(), track, team)


@blueprint.get("/results-site.zip")
@blueprint.output(FileSchema(), content_type="application/zip")
def results_site(track: str) -> Response:
    """The track's public boards as pages that need no server (organizers)"""
    return attachment([results_zip(boards(), signed_in(), track)], f"{track}-results.zip")


def _respond(track: str, phase: str, query: BoardQuery, body: Callable[[View], Body]) -> Response:
    asker = signed_in() if query.preview else None
    return board_response(
        track,
        phase,
        lambda: body(boards().view(asker, track, phase, query)),
        shared=not query.preview,
    )


def _json(model: BaseModel) -> Body:
    return Body(model.model_dump_json().encode(), "application/json")
