"""Tracks, their settings and their announcements."""

from collections.abc import Callable
from datetime import datetime
from functools import wraps
from typing import Any

from apiflask import APIBlueprint
from flask import Response, request
from pydantic import BaseModel, Field

from proactiveval.competition import announcements, tracks
from proactiveval.competition.announcements import NewAnnouncement
from proactiveval.competition.config import TrackSpec
from proactiveval.competition.faults import Fault, SettingsError, read_settings
from proactiveval.competition.lookup import get_track
from proactiveval.competition.removing import remove_track
from proactiveval.platform.context import signed_in, site, user
from proactiveval.platform.guards import body_limit
from proactiveval.platform.managing import LARGEST_SETTINGS, managed_track
from proactiveval.platform.models import PageNumber, Shown
from proactiveval.platform.track_overview import (
    TrackListing,
    TrackOverview,
    list_tracks,
    track_overview,
)
from proactiveval.platform.watching import watchable

blueprint = APIBlueprint("tracks", __name__)


class TrackList(BaseModel):
    tracks: list[TrackListing]


class TrackChanges(BaseModel):
    changes: list[str] = Field(description="What was done, in sentences; empty if nothing.")


class AnnouncementView(Shown):
    id: int
    title: str
    body: str
    created_at: datetime


class AnnouncementList(BaseModel):
    announcements: list[AnnouncementView]
    pages: int


def _settings_input(view: Callable[..., Any]) -> Callable[..., Any]:
    """Faults are worded as for a track file, which APIFlask's own check would not do."""
    described = blueprint.input(TrackSpec)(view)

    @wraps(described)
    def checked(**arguments: str) -> Any:
        signed_in()
        read_settings(TrackSpec, request.get_json())
        return described(**arguments)

    return checked


@blueprint.get("/tracks")
@blueprint.output(TrackList)
def index() -> TrackList:
    """List the tracks."""
    with site().database.read() as session:
        return TrackList(tracks=list_tracks(session, user()))


@blueprint.post("/tracks")
@_settings_input
@blueprint.output(TrackSpec, status_code=201)
def create(json_data: TrackSpec) -> TrackSpec:
    """Create a track.

    Leave out `phases`. Import its data sets next, then put its settings.
    """
    if json_data.phases:
        fault = Fault(("phases",), "Phases need data sets. Create the track without them first.")
        raise SettingsError([fault])
    with site().database.write() as session:
        tracks.create_track(session, signed_in(), json_data)
    return json_data


@blueprint.get("/tracks/<track>")
@blueprint.output(TrackOverview)
def show(track: str) -> TrackOverview:
    """Describe a track and its phases, with your team's quota."""
    with site().database.read() as session:
        return track_overview(session, user(), get_track(session, track))


@blueprint.delete("/tracks/<track>")
@blueprint.output({}, status_code=204)
def remove(track: str) -> str:
    """Remove a track that has no teams."""
    with site().database.write() as session:
        remove_track(session, signed_in(), get_track(session, track))
    return ""


@blueprint.get("/tracks/<track>/settings")
@blueprint.output(TrackSpec)
def settings(track: str) -> TrackSpec:
    """Get the settings in force, for organizers."""
    with site().database.read() as session:
        return tracks.current_state(session, user(), get_track(session, track)).spec


@blueprint.put("/tracks/<track>/settings")
@body_limit(LARGEST_SETTINGS)
@_settings_input
@blueprint.output(TrackChanges)
def apply(track: str, json_data: TrackSpec) -> TrackChanges | Response:
    """Replace all settings, or change nothing.

    A new scoring of a phase with submissions is only staged. With `Accept: application/x-ndjson`
    the answer is lines of progress, and then a line with `result` or `error`.
    """
    here, organizer, row = site(), signed_in(), managed_track(track)
    return watchable(
        lambda progress: TrackChanges(
            changes=tracks.apply_track(here, organizer, row, json_data, progress)
        )
    )


@blueprint.get("/tracks/<track>/announcements")
@blueprint.input(PageNumber, location="query")
@blueprint.output(AnnouncementList)
def list_announcements(track: str, query_data: PageNumber) -> AnnouncementList:
    """List the announcements, the newest first."""
    with site().database.read() as session:
        page = announcements.announcements_of(session, get_track(session, track), query_data.page)
    views = [AnnouncementView.model_validate(row) for row in page.rows]
    return AnnouncementList(announcements=views, pages=page.pages)


@blueprint.post("/tracks/<track>/announcements")
@blueprint.input(NewAnnouncement)
@blueprint.output(AnnouncementView, status_code=201)
def announce(track: str, json_data: NewAnnouncement) -> AnnouncementView:
    """Post an announcement."""
    organizer = signed_in()
    with site().database.write() as session:
        row = announcements.announce(session, organizer, get_track(session, track), json_data)
    return AnnouncementView.model_validate(row)


@blueprint.delete("/tracks/<track>/announcements/<int:announcement_id>")
@blueprint.output({}, status_code=204)
def withdraw(track: str, announcement_id: int) -> str:
    """Remove an announcement."""
    organizer = signed_in()
    with site().database.write() as session:
        announcements.withdraw(session, organizer, get_track(session, track), announcement_id)
    return ""
