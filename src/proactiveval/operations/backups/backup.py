"""Backs a site up while it runs."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import get_args

from filelock import FileLock, Timeout
from sqlalchemy import Connection
from sqlmodel import col, select

from proactiveval.competition.site import Area, Site
from proactiveval.errors import Conflict, InputError
from proactiveval.operations.backups import folder as layout
from proactiveval.operations.backups.folder import Blob, Line, Summary
from proactiveval.operations.backups.rows import count_rows, lasting, read_rows, tables_in
from proactiveval.progress import Progress, unwatched
from proactiveval.settings import Settings
from proactiveval.storage.blob_holds import holding_blobs
from proactiveval.storage.blobs import MissingBlob, chunks_of, digest_of_file
from proactiveval.storage.columns import now
from proactiveval.storage.database import Database, database_url
from proactiveval.storage.migrate import revision_of
from proactiveval.storage.tables.images import TeamBlob
from proactiveval.storage.tables.operations import Report
from proactiveval.storage.tables.submissions import Kind, Submission
from proactiveval.storage.tables.tracks import Dataset, DatasetFile

AREAS: tuple[Area, ...] = get_args(Area)


def back_up(settings: Settings, folder: Path, progress: Progress = unwatched) -> Summary:
    """Adds a snapshot to the folder, and the blobs that it lacks. It migrates nothing."""
    with closing(Site(settings, Database(database_url(settings)))) as site:
        with site.database.snapshot() as connection:
            if revision_of(connection) is None:
                raise InputError(
                    "There is no site to back up. Set PROACTIVEVAL_HOME, or "
                    "PROACTIVEVAL_DATABASE_URL and PROACTIVEVAL_BLOB_URL, as for the server."
                )
        # It holds hidden data and the key that signs cookies.
        (folder / "blobs").mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with FileLock(folder / "blobs" / "lock", blocking=False), holding_blobs(site.database):
                _tidy(folder)
                return _back_up(site, folder, progress)
        except Timeout:
            raise Conflict(f"Another backup is writing to {folder}. Wait for it to end.") from None


def _back_up(site: Site, folder: Path, progress: Progress) -> Summary:
    path = folder / f"{now():%Y-%m-%dT%H-%M-%S.%fZ}{layout.SUFFIX}"
    summary = Summary(str(path))
    with layout.writing_snapshot(path) as write:
        with site.database.snapshot() as connection:
            write({"revision": revision_of(connection)})
            summary.rows = _write_rows(connection, write, progress)
            needed = _needed(connection)
        # Bytes are stored before the rows that name them, so this listing has the snapshot's.
        listed = {(area, digest) for area in AREAS for digest in site.blobs(area).digests()}
        sizes = layout.copy_each(partial(_copy, site, folder), sorted(listed | needed), progress)
        kept = [blob for blob, size in sizes.items() if size is not None]
        summary.blobs, summary.copied_bytes = len(kept), sum(filter(None, sizes.values()))
        summary.lost = sorted("/".join(blob) for blob in needed.difference(kept))
        write({"blobs": kept})
        write({"lost": summary.lost})
        write({"end": True})
    return summary


def _write_rows(connection: Connection, write: Callable[[Line], object], progress: Progress) -> int:
    tables, done = lasting(tables_in(connection)), 0
    total = sum(count_rows(connection, table) for table in tables)
    progress("Reading rows", done, total)
    for table in tables:
        for rows in read_rows(connection, table):
            write({"table": table.name, "columns": table.c.keys(), "rows": rows})
            done += len(rows)
            progress("Reading rows", done, total)
    return done


def _needed(connection: Connection) -> set[Blob]:
    queries: list[tuple[Area, object]] = [
        ("images", select(TeamBlob.digest).distinct()),
        ("datasets", select(Dataset.manifest)),
        ("datasets", select(DatasetFile.digest)),
        ("files", select(Submission.source).where(col(Submission.kind) == Kind.PREDICTIONS)),
        ("files", select(Report.digest)),
    ]
    return {(area, digest) for area, query in queries for digest in connection.scalars(query)}  # type: ignore[call-overload]


def _copy(site: Site, folder: Path, area: Area, digest: str) -> int | None:
    copies = layout.blobs_in(folder, area)
    if copies.exists(digest) and not _differs(site, folder, area, digest):
        return 0
    try:
        with site.blobs(area).open(digest) as stream:
            found = copies.put_chunks(chunks_of(stream))
    except MissingBlob:
        return None
    return copies.size(digest) if found == digest else None


def _differs(site: Site, folder: Path, area: Area, digest: str) -> bool:
    """Whether the copy was cut short, as when the folder was moved, and the site can mend it."""
    copy = layout.copy_of(folder, area, digest)
    with suppress(MissingBlob):
        if site.blobs(area).size(digest) != copy.stat().st_size:
            return digest_of_file(copy) != digest
    return False


def _tidy(folder: Path) -> None:
    """Removes what a killed backup left."""
    for unfinished in folder.glob("." + "[0-9a-f]" * 32):
        unfinished.unlink()
    for area in AREAS:
        copies = layout.blobs_in(folder, area)
        for name in copies.partials():
            copies.partial(name).discard()
