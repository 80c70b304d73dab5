"""Data sets: sent as one zip, or file by file, and downloaded without their gold."""

import shutil
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from functools import wraps
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Annotated, Any

from apiflask import APIBlueprint, FileSchema
from flask import Response, request
from pydantic import BaseModel, Field, StringConstraints

from proactiveval.competition import datasets
from proactiveval.competition.dataset_check import DatasetSummary
from proactiveval.competition.dataset_files import MAX_BYTES, MAX_FILES
from proactiveval.competition.inputs import download_inputs
from proactiveval.competition.lookup import get_phase, get_track, track_config
from proactiveval.competition.names import clean_name
from proactiveval.competition.removing import remove_dataset
from proactiveval.errors import TooLarge
from proactiveval.platform.context import signed_in, site
from proactiveval.platform.downloads import attachment
from proactiveval.platform.guards import body_limit
from proactiveval.platform.managing import managed_track
from proactiveval.platform.models import Given, Shown
from proactiveval.platform.watching import watchable
from proactiveval.progress import Progress
from proactiveval.storage.blobs import CHUNK, DIGEST
from proactiveval.storage.tables.tracks import Track

blueprint = APIBlueprint("datasets", __name__)

LARGEST_MANIFEST = 128 * 1024**2
Digest = Annotated[str, StringConstraints(pattern=f"^{DIGEST.pattern}$")]


class DatasetView(Shown):
    name: str
    version: str = Field(description="What a split's `dataset` names.")
    benchmark: str
    size: int
    summary: DatasetSummary
    created_at: datetime


class DatasetList(BaseModel):
    datasets: list[DatasetView]


class DatasetName(BaseModel):
    name: str


class FileDigests(Given):
    digests: list[Digest] = Field(max_length=MAX_FILES)


class DatasetManifest(DatasetName, Given):
    files: dict[str, Digest] = Field(
        min_length=1, max_length=MAX_FILES, description="Each file by its path in the data set."
    )
    benchmark: str | None = Field(None, description="The track's, if left out.")


def _for_organizers(view: Callable[..., Any]) -> Callable[..., Any]:
    """Hands the view its track's row. Nobody else gets a large body parsed."""

    @wraps(view)
    def checked(track: str) -> Any:
        return view(track=managed_track(track))

    return checked


@blueprint.get("/tracks/<track>/datasets")
@_for_organizers
@blueprint.output(DatasetList)
def index(track: Track) -> DatasetList:
    """List a track's data sets, for organizers."""
    with site().database.read() as session:
        rows = datasets.datasets_of(session, track)
    return DatasetList(datasets=[DatasetView.model_validate(row) for row in rows])


@blueprint.post("/tracks/<track>/datasets")
@body_limit(MAX_BYTES)
@_for_organizers
@blueprint.input(DatasetName, location="query")
@blueprint.output(DatasetView, status_code=201)
def upload(track: Track, query_data: DatasetName) -> DatasetView | Response:
    """Import a data set. The body is its zip, in which videos may be in `videos.zip` files.

    With `Accept: application/x-ndjson` the answer is lines of progress, and then a line with
    `result` or `error`.
    """
    here, organizer, name = site(), signed_in(), clean_name(query_data.name, "data set name")
    received = _receive_zip()

    def work(progress: Progress) -> DatasetView:
        with received:
            path, benchmark = Path(received.name), track_config(track).benchmark
            files = datasets.store_files(here, organizer, track, path, progress, benchmark)
        row = datasets.register_dataset(here, organizer, track, name, files, progress)
        return DatasetView.model_validate(row)

    return watchable(work)


@blueprint.delete("/tracks/<track>/datasets/<version>")
@blueprint.output({}, status_code=204)
def remove(track: str, version: str) -> str:
    """Remove a data set that no phase needs."""
    with site().database.write() as session:
        remove_dataset(session, signed_in(), get_track(session, track), version)
    return ""


@blueprint.post("/tracks/<track>/datasets/missing")
@body_limit(LARGEST_MANIFEST)
@_for_organizers
@blueprint.input(FileDigests)
@blueprint.output(FileDigests)
def missing(track: Track, json_data: FileDigests) -> FileDigests:
    """Tell which of these files the track lacks."""
    return FileDigests(
        digests=datasets.missing_files(site(), signed_in(), track, json_data.digests)
    )


@blueprint.post("/tracks/<track>/datasets/files")
@body_limit(MAX_BYTES)
@_for_organizers
@blueprint.output(FileDigests, status_code=201)
def send_files(track: Track) -> FileDigests:
    """Store files for a later manifest. The body is a zip of them, under any names."""
    with _receive_zip() as received:
        files = datasets.store_files(site(), signed_in(), track, Path(received.name))
    return FileDigests(digests=sorted(set(files.values())))


@blueprint.post("/tracks/<track>/datasets/manifests")
@body_limit(LARGEST_MANIFEST)
@_for_organizers
@blueprint.input(DatasetManifest)
@blueprint.output(DatasetView, status_code=201)
def register(track: Track, json_data: DatasetManifest) -> DatasetView | Response:
    """Import a data set from files that were sent. Progress is offered as for a zip."""
    here, organizer = site(), signed_in()

    def work(progress: Progress) -> DatasetView:
        row = datasets.register_dataset(
            here, organizer, track, json_data.name, json_data.files, progress, json_data.benchmark
        )
        return DatasetView.model_validate(row)

    return watchable(work)


@blueprint.get("/tracks/<track>/phases/<phase>/inputs/<split>")
@blueprint.output(FileSchema(), content_type="application/zip")
def inputs(track: str, phase: str, split: str) -> Response:
    """Download a split's frames and questions, where the phase lets teams see them."""
    caller = signed_in()
    with site().database.read() as session:
        row = get_track(session, track)
        phase_row = get_phase(session, row, phase)
    pieces = download_inputs(site(), caller, row, phase_row, split)
    return attachment(pieces, f"{track}-{phase}-{split}.zip")


def _receive_zip() -> IO[bytes]:
    """The request's body as a file, which goes when it is closed."""
    scratch = site().settings.folder("scratch")
    # It is held three times over for a moment: zipped, unpacked and as blobs.
    if 3 * (request.content_length or 0) > shutil.disk_usage(scratch).free:
        raise TooLarge("The server lacks the disk space for this data set. Tell its administrator.")
    with ExitStack() as on_failure:
        received = on_failure.enter_context(NamedTemporaryFile(dir=scratch, suffix=".zip"))
        shutil.copyfileobj(request.stream, received, CHUNK)
        received.flush()
        on_failure.pop_all()
    return received
