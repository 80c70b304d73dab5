"""Integrity audits, and the image behind a prediction file."""

from apiflask import APIBlueprint, FileSchema
from flask import Response

from proactiveval.competition.lookup import get_track
from proactiveval.operations.audits import starting
from proactiveval.operations.audits.reading import (
    AuditReport,
    AuditSummary,
    list_audits,
    replies_in_audit,
    show_audit,
)
from proactiveval.operations.audits.supplied import ImageOfFile, supply_image
from proactiveval.operations.audits.terms import AuditTerms, Resumption
from proactiveval.platform.context import signed_in, site
from proactiveval.platform.downloads import attachment
from proactiveval.platform.models import Paged, PageNumber

blueprint = APIBlueprint("audits", __name__)
AUDITS = "/tracks/<track>/audits"


class AuditPage(Paged[AuditSummary]):
    pass


@blueprint.get(AUDITS)
@blueprint.input(PageNumber, location="query")
@blueprint.output(AuditPage)
def index(track: str, query_data: PageNumber) -> AuditPage:
    """The track's audits, newest first"""
    with site().database.read() as session:
        page = list_audits(session, signed_in(), get_track(session, track), query_data.page)
    return AuditPage.model_validate(page)


@blueprint.post(AUDITS)
@blueprint.input(AuditTerms)
@blueprint.output(AuditReport, status_code=201)
def start(track: str, json_data: AuditTerms) -> AuditReport:
    """Audit one submission, or the top of a board"""
    with site().database.write() as session:
        audit = starting.start_audit(session, signed_in(), get_track(session, track), json_data)
    return _report(track, audit.id)


@blueprint.get(f"{AUDITS}/<int:audit_id>")
@blueprint.input(PageNumber, location="query")
@blueprint.output(AuditReport)
def show(track: str, audit_id: int, query_data: PageNumber) -> AuditReport:
    """An audit's progress and findings"""
    return _report(track, audit_id, query_data.page)


@blueprint.post(f"{AUDITS}/<int:audit_id>/cancel")
@blueprint.output(AuditReport)
def cancel(track: str, audit_id: int) -> AuditReport:
    """Stop an audit, and keep what it has found"""
    with site().database.write() as session:
        starting.cancel_audit(session, signed_in(), get_track(session, track), audit_id)
    return _report(track, audit_id)


@blueprint.post(f"{AUDITS}/<int:audit_id>/resume")
@blueprint.input(Resumption)
@blueprint.output(AuditReport)
def resume(track: str, audit_id: int, json_data: Resumption) -> AuditReport:
    """Go on with a cancelled or held audit"""
    with site().database.write() as session:
        found = get_track(session, track)
        starting.resume_audit(session, signed_in(), found, audit_id, json_data.over_budget)
    return _report(track, audit_id)


@blueprint.get(f"{AUDITS}/<int:audit_id>/submissions/<int:submission_id>/replies")
@blueprint.output(FileSchema(), content_type="application/x-ndjson")
def replies(track: str, audit_id: int, submission_id: int) -> Response:
    """What a system said in the audit's run, as a prediction file"""
    with site().database.read() as session:
        found = get_track(session, track)
        lines = replies_in_audit(session, signed_in(), found, audit_id, submission_id)
    name = f"audit-{audit_id}-submission-{submission_id}.jsonl"
    return attachment([lines.encode()], name, "application/x-ndjson")


@blueprint.put("/submissions/<int:submission_id>/image")
@blueprint.input(ImageOfFile)
@blueprint.output(ImageOfFile)
def name_image(submission_id: int, json_data: ImageOfFile) -> ImageOfFile:
    """Name the pushed image that made a prediction file"""
    with site().database.write() as session:
        return ImageOfFile(image=supply_image(session, signed_in(), submission_id, json_data.image))


def _report(track: str, audit_id: int, page: int = 1) -> AuditReport:
    with site().database.read() as session:
        return show_audit(session, signed_in(), get_track(session, track), audit_id, page)
