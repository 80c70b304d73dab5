"""The organizers' pages for teams, co-organizers and mail."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from proactiveval.competition import invitations, roster
from proactiveval.competition.lookup import get_track
from proactiveval.competition.password_links import hand_out_link
from proactiveval.platform.api.manage_teams import StandingChange
from proactiveval.platform.context import named_track, signed_in, site
from proactiveval.platform.forms import form_errors, page_number, read_form, searched
from proactiveval.platform.managing import managed_track
from proactiveval.platform.rate_limits import count_invitation

blueprint = Blueprint("manage_teams", __name__, url_prefix="/tracks/<track>/manage")


@blueprint.route("/teams", methods=["GET", "POST"])
def index(track: str) -> str:
    found, link = named_track(track), None
    if request.method == "POST":
        with form_errors():
            link = hand_out_link(site(), signed_in(), found, request.form["email"])
    with site().database.read() as session:
        page = roster.list_teams(session, signed_in(), found, page_number(), searched())
    return render_template("manage_teams/index.html", track=found, page=page, link=link)


@blueprint.post("/teams/<team>/standing")
def set_standing(track: str, team: str) -> ResponseReturnValue:
    change = read_form(StandingChange).model_dump()
    with site().database.write() as session:
        changed = roster.set_standing(
            session, signed_in(), get_track(session, track), team, **change
        )
    return _back_to_teams(track, f"The standing of {changed.name} is changed.")


@blueprint.post("/teams/<team>/members/<int:user_id>/remove")
def remove_member(track: str, team: str, user_id: int) -> ResponseReturnValue:
    with site().database.write() as session:
        roster.remove_member(session, signed_in(), get_track(session, track), team, user_id)
    return _back_to_teams(track, "The member is removed.")


@blueprint.route("/organizers", methods=["GET", "POST"])
def organizers(track: str) -> str:
    found, link = named_track(track), None
    if request.method == "POST":
        with form_errors():
            count_invitation()
            link = invitations.invite_organizer(site(), signed_in(), found, request.form["email"])
    with site().database.read() as session:
        people = roster.list_organizers(session, signed_in(), found)
        invited = invitations.pending(session, found, None)
    return render_template(
        "manage_teams/organizers.html",
        track=found,
        organizers=people,
        invitations=invited,
        link=link,
    )


@blueprint.post("/organizers/<int:user_id>/remove")
def remove_organizer(track: str, user_id: int) -> ResponseReturnValue:
    with site().database.write() as session:
        roster.remove_organizer(session, signed_in(), get_track(session, track), user_id)
    flash("The organizer is removed.")
    return redirect("/" if user_id == signed_in().id else url_for(".organizers", track=track))


@blueprint.route("/mail", methods=["GET", "POST"])
def mail(track: str) -> ResponseReturnValue:
    found = managed_track(track)
    if request.method == "POST":
        with form_errors(), site().database.write() as session:
            subject, body = request.form["subject"], request.form["body"]
            count = roster.mail_teams(session, signed_in(), found, subject, body)
            flash(f"The message is on its way to {count} {'person' if count == 1 else 'people'}.")
            return redirect(url_for(".mail", track=track))
    return render_template("manage_teams/mail.html", track=found)


def _back_to_teams(track: str, message: str) -> ResponseReturnValue:
    flash(message)
    return redirect(url_for(".index", track=track, page=page_number(), search=searched() or None))
