"""Makes a submission, and follows it."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any
from uuid import uuid4

from proactiveval.client.connection import Connection
from proactiveval.client.sources import is_predictions
from proactiveval.client.targets import choose_phase, fetch_targets, own_tracks
from proactiveval.progress import Progress
from proactiveval.submissions.prediction_size import check_prediction_size

ENDED = ("scored", "failed", "cancelled")
LONGEST_POLL_SECONDS = 3
STAGES = {"smoke": "Smoke episodes (%)", "playing": "Playing (%)", "judging": "Judging (%)"}

Submission = dict[str, Any]
"""As the API gives it."""


def submit(
    connection: Connection,
    what: str,
    fields: Mapping[str, Any],
    *,
    track: str | None,
    phase: str | None,
    pushed: bool,
    progress: Progress,
) -> Submission:
    """`fields` are the request's own, such as `method`. An upload's figures come as "upload"."""
    as_file = not pushed and is_predictions(what)
    targets = fetch_targets(connection)
    target, phase = choose_phase(targets, track, phase, "predictions" if as_file else "images")
    upload = {}
    if as_file:
        check_prediction_size(Path(what).stat().st_size)
        files = {"predictions": (Path(what).name, Path(what).read_bytes())}
        form = {**fields, "links": " ".join(fields.get("links", []))}
        body: dict[str, Any] = {"data": form, "files": files}
    elif pushed:
        body = {"json": {**fields, "image": what}}
    else:
        from proactiveval.client.pushing import push_image

        image = push_image(connection, target, targets.architecture, what, progress)
        body, upload = {"json": {**fields, "image": image.digest}}, {"upload": asdict(image)}
    path = f"/tracks/{target.track}/phases/{phase}/submissions"
    # With the key, a request that is sent again cannot spend quota twice.
    made = connection.api("POST", path, headers={"Idempotency-Key": uuid4().hex}, **body)
    return _linked(connection, made) | upload


def fetch_submission(connection: Connection, submission_id: int) -> Submission:
    return _linked(connection, connection.api("GET", f"/submissions/{submission_id}"))


def recent_submissions(connection: Connection, track: str | None) -> list[Submission]:
    """The first page of each phase, newest first."""
    found = [
        _linked(connection, submission)
        for own in own_tracks(fetch_targets(connection), track)
        for phase in own.phases
        for submission in connection.api(
            "GET", f"/tracks/{own.track}/phases/{phase.phase}/submissions"
        )["submissions"]
    ]
    return sorted(found, key=lambda submission: -submission["id"])


def follow(connection: Connection, submission: Submission, progress: Progress) -> Submission:
    """Returns once it has ended."""
    pause, last_state = 0.1, ""
    last_step: tuple[str, int] | None = None
    while True:
        ended = submission["status"] in ENDED
        stage = STAGES.get(submission["stage"])
        if last_step and last_step[0] != stage and (stage or submission["status"] == "scored"):
            progress(last_step[0], 100, 100)
        step = (stage, round(100 * (submission["progress"] or 0))) if stage else None
        if step and step != last_step:
            progress(*step, 100)
        last_step = step
        if ended:
            return submission
        if not stage and (state := state_of(submission)) != last_state:
            connection.remark(last_state := state)
        time.sleep(pause)
        pause = min(1.3 * pause, LONGEST_POLL_SECONDS)
        submission = submission | fetch_submission(connection, submission["id"])


def state_of(submission: Submission) -> str:
    match submission["status"]:
        case "queued" if submission["paused"]:
            return "Queued. The organizers have paused the queue."
        case "queued" if submission["queue_position"]:
            return f"Queued, at place {submission['queue_position']}."
        case "held":
            return "Held by a fault of the platform's. The organizers have been told."
        case "running":
            return f"Running: {submission['stage'] or 'starting'}."
        case "scored" if submission["smoke_only"]:
            return "Passed the smoke episodes."
        case "scored" if submission["score"] is None:
            return "Finished. Its score is sealed until the organizers reveal it."
        case "scored":
            practice = any(split["practice"] for split in submission["splits"].values())
            return f"Scored {100 * submission['score']:.2f}{' (practice judge)' * practice}."
        case "failed" if failure := submission["failure"]:
            told = (f"Failed. {failure['cause']}", failure["detail"], failure["fix"])
            return "\n".join(filter(None, told))
    return f"{submission['status'].capitalize()}."


def _linked(connection: Connection, submission: Submission) -> Submission:
    return submission | {"url": f"{connection.url}/submissions/{submission['id']}"}
