"""A participant's own team, and invitations."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from proactiveval.competition import invitations, teams
from proactiveval.competition.access import is_organizer, members, team_of
from proactiveval.competition.lookup import get_track
from proactiveval.platform.context import named_track, signed_in, site
from proactiveval.platform.forms import form_errors
from proactiveval.platform.rate_limits import count_invitation

blueprint = Blueprint("teams", __name__)


@blueprint.get("/tracks/<track>/team")
def mine(track: str, link: str | None = None) -> str:
    with site().database.read() as session:
        found = get_track(session, track)
        team = team_of(session, signed_in(), found)
        organizer = is_organizer(session, signed_in(), found)
        people = members(session, team) if team else []
        invited = invitations.pending(session, found, team) if team else []
    return render_template(
        "teams/mine.html" if team else "teams/create.html",
        track=found,
        team=team,
        organizer=organizer,
        size=invitations.team_size(found),
        members=people,
        invitations=invited,
        link=link,
    )


@blueprint.post("/tracks/<track>/team")
def create(track: str) -> ResponseReturnValue:
    with form_errors(), site().database.write() as session:
        found, name = get_track(session, track), request.form["name"]
        teams.create_team(session, signed_in(), found, name, accept_rules=_accepts_rules())
        return _done(track, "Your team is registered.")
    return mine(track)


@blueprint.post("/tracks/<track>/team/leave")
def leave(track: str) -> ResponseReturnValue:
    with form_errors(), site().database.write() as session:
        teams.leave_team(session, signed_in(), get_track(session, track))
        return _done(track, "You have left the team.")
    return mine(track)


@blueprint.post("/tracks/<track>/team/invitations")
def invite(track: str) -> str:
    link = None
    with form_errors():
        count_invitation()
        email = request.form["email"]
        link = invitations.invite_member(site(), signed_in(), named_track(track), email)
    return mine(track, link)


@blueprint.post("/tracks/<track>/invitations/<int:invitation_id>/withdraw")
def withdraw(track: str, invitation_id: int) -> ResponseReturnValue:
    with site().database.write() as session:
        found = get_track(session, track)
        withdrawn = invitations.withdraw_invitation(session, signed_in(), found, invitation_id)
    back = ".mine" if withdrawn.team_id else "manage_teams.organizers"
    return _done(track, "The invitation is withdrawn.", back)


@blueprint.route("/invitations/<code>", methods=["GET", "POST"])
def accept(code: str) -> ResponseReturnValue:
    user = signed_in()
    if request.method == "POST":
        with form_errors(), site().database.write() as session:
            offer = invitations.accept_invitation(
                session, user, code, accept_rules=_accepts_rules()
            )
            home = ".mine" if offer.team else "manage_teams.organizers"
            return _done(offer.track.slug, "You have joined.", home)
    with site().database.read() as session:
        offer = invitations.find_offer(session, code)
    return render_template("teams/invitation.html", track=offer.track, team=offer.team)


def _accepts_rules() -> bool:
    return "accept_rules" in request.form


def _done(track: str, message: str, endpoint: str = ".mine") -> ResponseReturnValue:
    flash(message)
    return redirect(url_for(endpoint, track=track))
