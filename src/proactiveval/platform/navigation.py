"""The tabs of a track's pages."""

from dataclasses import dataclass

from flask import current_app, request, url_for

from proactiveval.competition.access import is_organizer, team_of
from proactiveval.competition.lookup import has_opened, is_open, phases_of
from proactiveval.operations.console import count_held
from proactiveval.operations.reports import reporting_phase
from proactiveval.platform.context import site, user
from proactiveval.storage.tables.tracks import Phase, Track

MANAGE_TABS = {
    "manage.settings": "Settings",
    "manage.datasets": "Data sets",
    "manage.announcements": "Announcements",
    "manage_teams.index": "Teams",
    "console.index": "Console",
    "rescoring.index": "Rescoring",
    "audits.index": "Audits",
    "manage_teams.mail": "Mail",
    "manage_teams.organizers": "Organizers",
    "audit_log.index": "Log",
}


@dataclass(frozen=True)
class Tab:
    label: str
    url: str
    current: bool


def track_tabs(track: Track, phase: Phase | None, current: str | None) -> list[Tab]:
    with site().database.read() as session:
        phases = phases_of(session, track)
        phase = phase or _current_phase(phases)
        team = team_of(session, user(), track)
        reporting = reporting_phase(session, team, phases) if team else None
        organizer = is_organizer(session, user(), track)
        held = count_held(session, phases) if organizer else 0
    labels = {"tracks.show": "Overview"}
    if phase:
        labels |= {"board.show": "Leaderboard", "submit.form": "Submit"}
    if team:
        labels["submit.mine"] = "Submissions"
    if team or not organizer:
        labels["teams.mine"] = "My team" if team else "Take part"
    if organizer:
        labels["manage.settings"] = "Manage"
    if held:
        labels["console.index"] = f"{held} held"
    report = _tabs({"console.report": "Report"}, track, reporting, current) if reporting else []
    return _tabs(labels, track, phase, current) + report


def manage_tabs(track: Track, current: str | None) -> list[Tab]:
    return _tabs(MANAGE_TABS, track, None, current)


def _current_phase(phases: list[Phase]) -> Phase | None:
    """The first that is open, else the last that has been, else the first to come."""
    opened = [phase for phase in phases if has_opened(phase)]
    return next(iter([*filter(is_open, opened), *reversed(opened), *phases]), None)


def _tabs(
    labels: dict[str, str], track: Track, phase: Phase | None, current: str | None
) -> list[Tab]:
    tabs = []
    for endpoint, label in labels.items():
        by_phase = phase and current_app.url_map.is_endpoint_expecting(endpoint, "phase")
        url = url_for(endpoint, track=track.slug, phase=phase.slug if phase and by_phase else None)
        tabs.append(Tab(label, url, endpoint == (current or request.endpoint)))
    return tabs
