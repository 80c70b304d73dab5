"""Submitting, following and managing submissions."""

from collections.abc import Callable
from functools import partial

from apiflask import APIBlueprint
from pydantic import BaseModel, Field

from proactiveval.competition.access import require_membership
from proactiveval.competition.lookup import get_phase, get_track
from proactiveval.competition.teams import get_team
from proactiveval.platform.context import signed_in, site
from proactiveval.platform.guards import body_limit
from proactiveval.platform.models import Given
from proactiveval.platform.openapi import describe_body
from proactiveval.platform.submitting import submit_request
from proactiveval.submissions import changing, organizing, reading
from proactiveval.submissions.entries import Details, Entry
from proactiveval.submissions.organizing import Dismissal, Grant, Retry
from proactiveval.submissions.quotas import Quota, quota_of
from proactiveval.submissions.view import SubmissionView

blueprint = APIBlueprint("submissions", __name__)

PHASE = "/tracks/<track>/phases/<phase>"
ONE = "/submissions/<int:submission_id>"


class SubmissionRequest(Entry):
    predictions: bytes = Field(b"", description="Multipart only: a prediction file, or its zip.")
    archive: bytes = Field(b"", description="Multipart only: the output of `docker save`.")


class SubmissionQuery(BaseModel):
    page: int = Field(1, ge=1)


class SubmissionList(BaseModel):
    submissions: list[SubmissionView]
    page: int
    pages: int
    total: int


class SmokeLogText(BaseModel):
    log: str


class Hiding(Given):
    hidden: bool = True


class Pausing(Given):
    paused: bool = True


@blueprint.post(f"{PHASE}/submissions")
@blueprint.output(SubmissionView, status_code=201)
@blueprint.doc(responses={429: "Over quota"})
@body_limit(None)
def submit(track: str, phase: str) -> SubmissionView:
    """Submit an image or a prediction file

    Send JSON that names a pushed `image`, or a multipart form with a file `predictions` or
    `archive` (from `docker save`). With an `Idempotency-Key` header, a retry submits nothing new.
    """
    return _shown(submit_request(track, phase).id)


describe_body(submit, SubmissionRequest, "application/json", "multipart/form-data")


@blueprint.get(f"{PHASE}/submissions")
@blueprint.input(SubmissionQuery, location="query")
@blueprint.output(SubmissionList)
def mine(track: str, phase: str, query_data: SubmissionQuery) -> SubmissionList:
    """List your team's submissions, newest first"""
    with site().database.read() as session:
        row = get_track(session, track)
        found = reading.team_submissions(
            session, signed_in(), row, get_phase(session, row, phase), query_data.page
        )
    return SubmissionList(
        submissions=found.rows, page=found.number, pages=found.pages, total=found.total
    )


@blueprint.get(f"{PHASE}/quota")
@blueprint.output(Quota)
def quota(track: str, phase: str) -> Quota:
    """See how much your team may still submit"""
    with site().database.read() as session:
        row = get_track(session, track)
        team = require_membership(session, signed_in(), row)
        return quota_of(session, get_phase(session, row, phase), team)


@blueprint.get(ONE)
@blueprint.output(SubmissionView)
def show(submission_id: int) -> SubmissionView:
    """Follow a submission"""
    return _shown(submission_id)


@blueprint.get(f"{ONE}/log")
@blueprint.output(SmokeLogText)
def log(submission_id: int) -> SmokeLogText:
    """Read what the system printed on the smoke episodes"""
    with site().database.read() as session:
        found = reading.find_submission(session, signed_in(), submission_id)
        return SmokeLogText(log=reading.smoke_log(session, found))


@blueprint.patch(ONE)
@blueprint.input(Details)
@blueprint.output(SubmissionView)
def describe(submission_id: int, json_data: Details) -> SubmissionView:
    """Change a submission's method name, description or links"""
    return _changed(changing.describe, submission_id, json_data)


@blueprint.post(f"{ONE}/cancel")
@blueprint.output(SubmissionView)
def cancel(submission_id: int) -> SubmissionView:
    """Cancel a submission, which is free until its hidden run begins"""
    return _changed(changing.cancel, submission_id)


@blueprint.post(f"{ONE}/choose")
@blueprint.output(SubmissionView)
def choose(submission_id: int) -> SubmissionView:
    """Choose the submission that counts for your team"""
    return _changed(changing.choose, submission_id)


@blueprint.post(f"{ONE}/retry")
@blueprint.input(Retry)
@blueprint.output(SubmissionView)
def retry(submission_id: int, json_data: Retry) -> SubmissionView:
    """Queue a held or failed run again (organizers)"""
    return _changed(organizing.retry, submission_id, json_data)


@blueprint.post(f"{ONE}/fail")
@blueprint.input(Dismissal)
@blueprint.output(SubmissionView)
def fail(submission_id: int, json_data: Dismissal) -> SubmissionView:
    """End an unfinished run without a score (organizers)"""
    return _changed(partial(organizing.fail, site()), submission_id, json_data)


@blueprint.post(f"{ONE}/hide")
@blueprint.input(Hiding)
@blueprint.output(SubmissionView)
def hide(submission_id: int, json_data: Hiding) -> SubmissionView:
    """Take a submission off the boards, or put it back (organizers)"""
    return _changed(organizing.hide, submission_id, json_data.hidden)


@blueprint.post("/tracks/<track>/pause")
@blueprint.input(Pausing)
@blueprint.output(Pausing)
def pause(track: str, json_data: Pausing) -> Pausing:
    """Pause or resume the track's queue (organizers)"""
    user = signed_in()
    with site().database.write() as session:
        organizing.pause(session, user, get_track(session, track), json_data.paused)
    return json_data


@blueprint.post(f"{PHASE}/teams/<team>/grants")
@blueprint.input(Grant)
@blueprint.output(Quota, status_code=201)
def grant(track: str, phase: str, team: str, json_data: Grant) -> Quota:
    """Give one team more submissions or sandbox hours (organizers)"""
    user = signed_in()
    with site().database.write() as session:
        row = get_track(session, track)
        where = get_phase(session, row, phase), get_team(session, row, team)
        organizing.grant(session, user, *where, json_data)
        return quota_of(session, *where)


def _shown(submission_id: int) -> SubmissionView:
    with site().database.read() as session:
        return reading.show_submission(session, signed_in(), submission_id)


def _changed(change: Callable[..., None], submission_id: int, *terms: object) -> SubmissionView:
    user = signed_in()
    with site().database.write() as session:
        change(session, user, submission_id, *terms)
    return _shown(submission_id)
