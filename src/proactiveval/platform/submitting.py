"""Reads a request to submit, from a script or from the form."""

from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from typing import IO

from flask import request
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import RequestEntityTooLarge

from proactiveval.competition.access import is_organizer, require_team
from proactiveval.competition.lookup import get_phase, get_track, phase_config, track_config
from proactiveval.errors import InputError
from proactiveval.images.importing import import_chunks
from proactiveval.platform import multipart
from proactiveval.platform.arrival import arrival
from proactiveval.platform.context import API_PREFIX, signed_in, site
from proactiveval.platform.forms import read_fields
from proactiveval.platform.guards import BODY_LIMIT
from proactiveval.platform.requests import refuse_nul
from proactiveval.storage.tables.submissions import Submission
from proactiveval.storage.tables.teams import Team
from proactiveval.submissions.accept import accept
from proactiveval.submissions.entries import Entry, Uploads
from proactiveval.submissions.prediction_size import LARGEST_FILE, check_prediction_size

FORM_ONLY = ("csrf_token", "request_key")


def submit_request(track: str, phase: str) -> Submission:
    user = signed_in()
    with site().database.read() as session:
        row = get_track(session, track)
        # Before the body is read, so that only those who may submit can fill the disk.
        team = None if is_organizer(session, user, row) else require_team(session, user, row)
        accepts = phase_config(get_phase(session, row, phase)).accepts
    is_multipart = request.mimetype == "multipart/form-data"
    # The page sends an archive in pieces, and not in its form.
    may_hold_image = request.path.startswith(API_PREFIX) and (not team or "images" in accepts)
    largest = track_config(row).image_size if may_hold_image else 0
    request.max_content_length = BODY_LIMIT + is_multipart * max(largest, LARGEST_FILE)
    # `curl -d` sends JSON under the content type of a form.
    as_json = not is_multipart and (request.is_json or request.get_data().lstrip().startswith(b"{"))
    with ExitStack() as spools:
        if team and is_multipart and may_hold_image:
            form, files = _streamed_form(team, spools)
        else:
            form = request.form
            files = {name: file.stream for name, file in request.files.items() if file.filename}
        fields = request.get_json() if as_json else _fields_of(form)
        entry = read_fields(Entry, fields, "The submission is not valid.")
        uploads = Uploads(files.get("predictions"), files.get("archive"))
        key = request.headers.get("Idempotency-Key") or form.get("request_key")
        return accept(site(), user, track, phase, entry, uploads, key, arrival())


def _fields_of(form: MultiDict[str, str]) -> dict[str, str]:
    fields = {name: text for name, text in form.items() if text and name not in FORM_ONLY}
    return fields | {"links": " ".join(form.getlist("links"))}


def _streamed_form(
    team: Team, spools: ExitStack
) -> tuple[MultiDict[str, str], dict[str, IO[bytes]]]:
    """An archive goes straight into the team's storage, under its quota, and becomes `image`."""
    form, text_size = MultiDict[str, str](), 0
    files: dict[str, IO[bytes]] = {}
    for part in multipart.parts():
        if part.filename is None:
            text = b""
            for chunk in part.chunks:
                text, text_size = text + chunk, text_size + len(chunk)
                if text_size > BODY_LIMIT:
                    raise RequestEntityTooLarge
            form.add(part.name, text.decode(errors="replace"))
            refuse_nul(part.name + text.decode(errors="replace"))
        elif part.filename and part.name == "archive":
            form.add("image", import_chunks(site(), team, part.chunks))
        elif part.filename and part.name == "predictions" and not files:
            files[part.name] = _spooled(part.chunks, spools)
    if len(images := list(filter(None, form.poplist("image")))) > 1:
        raise InputError("Give exactly one thing to submit: an `image` or an `archive`.")
    form.setlist("image", images or [""])
    return form, files


def _spooled(predictions: Iterator[bytes], spools: ExitStack) -> IO[bytes]:
    file = spools.enter_context(SpooledTemporaryFile(BODY_LIMIT))  # noqa: SIM115
    for chunk in predictions:
        file.write(chunk)
        check_prediction_size(file.tell())
    file.seek(0)
    return file
