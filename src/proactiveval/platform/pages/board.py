"""The leaderboard, its embeddable table, comparisons and team pages."""

from typing import cast

from flask import Blueprint, Flask, Response, flash, redirect, render_template, request, url_for
from flask import session as cookie
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field

from proactiveval.competition.access import is_organizer, team_of
from proactiveval.competition.lookup import get_phase, get_track, phases_of
from proactiveval.leaderboard.board import DIAGNOSTICS
from proactiveval.leaderboard.charts import board_charts, interval_scale, time_chart
from proactiveval.leaderboard.comparison import candidates
from proactiveval.leaderboard.comparison import compare as compare_submissions
from proactiveval.leaderboard.explanation import explanation
from proactiveval.leaderboard.exports import FORMAT_LABELS
from proactiveval.leaderboard.freezing import set_frozen
from proactiveval.leaderboard.kept_board import View
from proactiveval.leaderboard.replays import shared_split
from proactiveval.leaderboard.scope import BoardQuery
from proactiveval.leaderboard.table import TableQuery, columns_of, shown_metric, table_page
from proactiveval.leaderboard.team_results import team_results
from proactiveval.platform.api.replay import replay_index
from proactiveval.platform.board_responses import (
    Body,
    add_boards,
    board_response,
    boards,
    read_arguments,
)
from proactiveval.platform.context import signed_in, site, user
from proactiveval.platform.guards import allow_framing
from proactiveval.platform.requests import LARGEST_ID

blueprint = Blueprint("board", __name__, url_prefix="/tracks/<track>")
blueprint.record_once(lambda registration: add_boards(cast(Flask, registration.app)))


class Pair(BaseModel):
    a: int | None = Field(None, ge=1, le=LARGEST_ID)
    b: int | None = Field(None, ge=1, le=LARGEST_ID)


class Top(BaseModel):
    top: int = Field(10, ge=1)


@blueprint.get("/phases/<phase>")
def show(track: str, phase: str) -> Response:
    def page() -> Body:
        view = boards().view(user(), track, phase, read_arguments(BoardQuery))
        table = read_arguments(TableQuery)
        with site().database.read() as session:
            phases = phases_of(session, view.scope.track)
            my_team = team_of(session, user(), view.scope.track)
            organizer = is_organizer(session, user(), view.scope.track)
        return _html(
            "board/show.html",
            view,
            phases=phases,
            own=view.row_of(my_team.slug) if my_team else None,
            organizer=organizer,
            table=table,
            page=table_page(view.board, table),
            columns=columns_of(view.board, table.all_metrics),
            charts=board_charts(view.board, view.records),
            formats=FORMAT_LABELS,
            site_url=site().url(),
        )

    # With no cookie and no token there is no user, no message and no preview.
    anonymous = not cookie and "HTTP_AUTHORIZATION" not in request.environ
    return board_response(track, phase, page, shared=anonymous)


@blueprint.get("/phases/<phase>/embed")
def embed(track: str, phase: str) -> Response:
    def page() -> Body:
        query = read_arguments(BoardQuery).model_copy(update={"preview": False})
        view = boards().view(None, track, phase, query)
        columns = [c for c in columns_of(view.board, all_metrics=False) if c.group == "metrics"]
        rows = view.board.rows[: read_arguments(Top).top]
        return _html("board/embed.html", view, rows=rows, columns=columns)

    return allow_framing(board_response(track, phase, page, shared=True))


@blueprint.get("/phases/<phase>/compare")
def compare(track: str, phase: str) -> bytes:
    view = boards().view(user(), track, phase, read_arguments(BoardQuery))
    pair = read_arguments(Pair)
    leaders = [row.submission for row in view.board.rows[:2]]
    a = pair.a or next((leader for leader in leaders if leader != pair.b), None)
    b = pair.b or next((leader for leader in leaders if leader != a), None)
    comparison = replay_split = offered = None
    if a and b:
        with site().database.read() as session:
            comparison = compare_submissions(session, view, a, b)
            replay_split = shared_split(session, user(), [a, b], view.scope.split)
            own = team_of(session, user(), view.scope.track)
        teams = {comparison.a.team, comparison.b.team, own.slug if own else ""}
        offered = candidates(view.board, teams)
    return _html(
        "board/compare.html",
        view,
        comparison=comparison,
        offered=offered,
        replay_split=replay_split,
        shown_metric=shown_metric,
    ).content


@blueprint.get("/phases/<phase>/about")
def explain(track: str, phase: str) -> str:
    about = explanation(site(), track, phase)
    return render_template(
        "board/explain.html",
        track=about.track,
        phase=about.phase,
        about=about,
        diagnostics=DIAGNOSTICS.values(),
        index=replay_index(about.example) if about.example else None,
    )


@blueprint.post("/phases/<phase>/freeze")
def freeze(track: str, phase: str) -> ResponseReturnValue:
    organizer, frozen = signed_in(), request.form.get("frozen") != "false"
    with site().database.write() as session:
        found = get_track(session, track)
        set_frozen(session, organizer, found, get_phase(session, found, phase), frozen)
    flash("The board is frozen. Scoring goes on behind it." if frozen else "The board is live.")
    return redirect(url_for(".show", track=track, phase=phase))


@blueprint.get("/teams/<team>")
def team(track: str, team: str) -> str:
    results = team_results(boards(), user(), track, team)
    with site().database.read() as session:
        found = get_track(session, track)
    return render_template("board/team.html", track=found, results=results, time_chart=time_chart)


def _html(template: str, view: View, **more: object) -> Body:
    page = render_template(
        template,
        track=view.scope.track,
        phase=view.scope.phase,
        board=view.board,
        bar=interval_scale(view.board),
        # The arguments that lead from one page to another of the same board.
        which=view.scope.query.model_dump(mode="json", exclude_defaults=True),
        **more,
    )
    return Body(page.encode(), "text/html")
