"""Watching a track, deciding on blocked verdicts, reports and the export."""

from apiflask import APIBlueprint, FileSchema
from flask import Response, request
from pydantic import BaseModel, Field

from proactiveval.errors import InputError
from proactiveval.operations import blocked, console, reports
from proactiveval.operations.blocked import BlockedRequest, EnteredVerdict, NamedRequest
from proactiveval.operations.export import export_track
from proactiveval.operations.rescoring import RescoringView, rescoring_of
from proactiveval.platform.context import named_track, signed_in, site
from proactiveval.platform.downloads import attachment
from proactiveval.platform.guards import BODY_LIMIT, body_limit
from proactiveval.platform.models import Paged
from proactiveval.platform.openapi import describe_body

blueprint = APIBlueprint("console", __name__)

PHASE = "/tracks/<track>/phases/<phase>"
BLOCKED = "/submissions/<int:submission_id>/blocked"
REPORT_BODY = reports.LARGEST_REPORT + BODY_LIMIT


class SubmissionPage(Paged[console.SubmissionRow]):
    pass


class Released(BaseModel):
    submissions: list[int] = Field(description="Those that were held on this verdict, now queued.")


class ReportUpload(BaseModel):
    report: bytes


@blueprint.get("/tracks/<track>/console")
@blueprint.output(console.ConsoleView)
def show(track: str) -> console.ConsoleView:
    """The queue, workers, judge spend and what each phase waits for (organizers)"""
    row = named_track(track)
    with site().database.read() as session:
        return console.console_of(session, signed_in(), row)


@blueprint.get("/tracks/<track>/submissions")
@blueprint.input(console.SubmissionFilter, location="query")
@blueprint.output(SubmissionPage)
def submissions(track: str, query_data: console.SubmissionFilter) -> SubmissionPage:
    """Every team's submissions, newest first (organizers)"""
    row = named_track(track)
    with site().database.read() as session:
        page = console.all_submissions(session, signed_in(), row, query_data)
    return SubmissionPage.model_validate(page)


@blueprint.get(BLOCKED)
@blueprint.output(BlockedRequest)
def request_of(submission_id: int) -> BlockedRequest:
    """The judge request on which a submission is held (organizers)"""
    with site().database.read() as session:
        return blocked.blocked_request(session, signed_in(), submission_id)[1]


@blueprint.post(f"{BLOCKED}/verdict")
@blueprint.input(EnteredVerdict)
@blueprint.output(Released)
def verdict(submission_id: int, json_data: EnteredVerdict) -> Released:
    """Give the verdict in the judge's place (organizers)"""
    with site().database.write() as session:
        released = blocked.decide_for_judge(session, signed_in(), submission_id, json_data)
    return Released(submissions=released)


@blueprint.post(f"{BLOCKED}/drop")
@blueprint.input(NamedRequest)
@blueprint.output(RescoringView)
def drop(submission_id: int, json_data: NamedRequest) -> RescoringView:
    """Stage a rescoring that drops the request's span for all teams (organizers)"""
    found = blocked.drop_for_all(site(), signed_in(), submission_id, json_data.key)
    with site().database.read() as session:
        return rescoring_of(session, signed_in(), found.track, found.phase.slug)


@blueprint.get("/tracks/<track>/export.zip")
@blueprint.output(FileSchema(), content_type="application/zip")
def export(track: str) -> Response:
    """Teams, submissions, scores, transcripts, reports, settings and the log (organizers)"""
    return attachment(export_track(site(), signed_in(), named_track(track)), f"{track}-export.zip")


@blueprint.get(f"{PHASE}/report")
@blueprint.output(reports.AdvancedPlace)
def place(track: str, phase: str) -> reports.AdvancedPlace:
    """Your team's place in a phase that it advanced to, and its report"""
    return own_place(track, phase)


@blueprint.post(f"{PHASE}/report")
@blueprint.output(reports.AdvancedPlace)
@body_limit(REPORT_BODY)
def attach(track: str, phase: str) -> reports.AdvancedPlace:
    """Attach your team's report, in place of any earlier one"""
    attach_sent_report(track, phase)
    return own_place(track, phase)


describe_body(attach, ReportUpload, "multipart/form-data")


@blueprint.get(f"{PHASE}/teams/<team>/report")
@blueprint.output(FileSchema(), content_type="application/octet-stream")
def report(track: str, phase: str, team: str) -> Response:
    """Download a team's report (the team and organizers)"""
    row = named_track(track)
    with site().database.read() as session:
        found = reports.find_report(session, signed_in(), row, phase, team)
    return attachment(reports.report_bytes(site(), found), found.name, "application/octet-stream")


def own_place(track: str, phase: str) -> reports.AdvancedPlace:
    row = named_track(track)
    with site().database.read() as session:
        return reports.own_place(session, signed_in(), row, phase)


def attach_sent_report(track: str, phase: str) -> None:
    own_place(track, phase)
    if (file := request.files.get("report")) is None:
        raise InputError("Send the file as the field `report` of a multipart form.")
    name = file.filename or ""
    reports.attach_report(site(), signed_in(), named_track(track), phase, name, file.stream)
