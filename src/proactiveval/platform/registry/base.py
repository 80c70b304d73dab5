"""Signing in to the registry, and its errors."""

import re
from contextlib import suppress

from flask import Blueprint, Response, current_app, jsonify, request
from sqlalchemy.exc import OperationalError
from werkzeug.exceptions import ClientDisconnected, HTTPException, NotFound

from proactiveval import errors
from proactiveval.images.holdings import repository_team, wrong_repository
from proactiveval.images.manifests import LackingPart
from proactiveval.images.uploads import WrongDigest
from proactiveval.platform.context import REGISTRY_PREFIX, site, user
from proactiveval.platform.failures import UNAVAILABLE
from proactiveval.storage.blobs import CHUNK, WrongOffset
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.teams import Team

DRAINED_CHUNKS = 64
# Docker prints the message of a refusal with these codes, and does not try again.
CODES: dict[type[Exception], tuple[int, str]] = {
    errors.NotSignedIn: (401, "UNAUTHORIZED"),
    errors.Forbidden: (403, "DENIED"),
    errors.TooLarge: (413, "DENIED"),
    WrongDigest: (400, "DIGEST_INVALID"),
    WrongOffset: (416, "BLOB_UPLOAD_INVALID"),
    LackingPart: (400, "MANIFEST_BLOB_UNKNOWN"),
    errors.InputError: (400, "MANIFEST_INVALID"),
    errors.Conflict: (409, "DENIED"),
    errors.OverQuota: (429, "TOOMANYREQUESTS"),
    # A laptop that wakes up finds this answer waiting, and must not take it for a refusal.
    ClientDisconnected: (408, "BLOB_UPLOAD_INVALID"),
}

blueprint = Blueprint("registry", __name__, url_prefix="/v2")


@blueprint.get("/")
def check() -> Response:
    _caller()
    return jsonify({})


def team_for(track: str, team: str) -> Team:
    caller, writing = _caller(), request.method not in ("GET", "HEAD")
    with site().database.read() as session:
        return repository_team(session, caller, track, team, writing=writing)


def _caller() -> User:
    if found := user():
        return found
    raise errors.NotSignedIn(
        f"Run `docker login` with any name, and a token from {site().url('/account')} as password."
    )


@blueprint.before_app_request
def refuse_other_names() -> Response | None:
    """Docker would print a bare 404 for a name with too few or too many parts."""
    is_lost = isinstance(request.routing_exception, NotFound)
    if is_lost and re.match(f"{REGISTRY_PREFIX}.+/(blobs|manifests)/", request.path):
        return refuse(wrong_repository())
    return None


@blueprint.after_request
def name_the_version(response: Response) -> Response:
    response.headers["Docker-Distribution-API-Version"] = "registry/2.0"
    return response


@blueprint.errorhandler(errors.ProactivEvalError)
@blueprint.errorhandler(OperationalError)
@blueprint.errorhandler(ClientDisconnected)
def refuse(error: Exception) -> Response:
    status, code = _status_and_code(error)
    if status == 503:
        current_app.logger.error("%s failed: %s", request.endpoint, error)
    if status not in (401, 403, 408):
        _drain()
    if status == 403 and request.method == "HEAD":
        # This response has no body, and a push from the containerd store would stop at it. After a
        # 404 the client starts an upload, whose response carries the message.
        status = 404
    message = UNAVAILABLE if status == 503 else str(error)
    response = jsonify(errors=[{"code": code, "message": message}])
    response.status_code = status
    if status == 401:
        response.headers["WWW-Authenticate"] = 'Basic realm="ProactivEval"'
    return response


def _status_and_code(error: Exception) -> tuple[int, str]:
    if isinstance(error, errors.NotFound):
        kind = request.path.split("/")[4]
        if kind == "manifests":
            return 404, "MANIFEST_UNKNOWN"
        return 404, "BLOB_UPLOAD_UNKNOWN" if "/blobs/uploads/" in request.path else "BLOB_UNKNOWN"
    known = (answer for kind, answer in CODES.items() if isinstance(error, kind))
    return next(known, (503, "UNAVAILABLE"))


def _drain() -> None:
    """A client that is cut off while it sends sees a broken connection, and not our message."""
    with suppress(HTTPException, OSError):
        for _ in range(DRAINED_CHUNKS):
            if not request.stream.read(CHUNK):
                break
