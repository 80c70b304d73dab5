"""Restores a backup to an empty site, of either database and either blob store."""

from contextlib import closing
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, select

from proactiveval.competition.site import Area, Site
from proactiveval.errors import Conflict, InputError
from proactiveval.operations.backups import folder as layout
from proactiveval.operations.backups.folder import Blob, Summary
from proactiveval.operations.backups.rows import lasting, resume_numbering, tables_in, write_rows
from proactiveval.progress import Progress, unwatched
from proactiveval.settings import Settings
from proactiveval.storage.blobs import MissingBlob
from proactiveval.storage.database import Database, database_url
from proactiveval.storage.migrate import changing_tables, known_revisions, revision_of, upgrade
from proactiveval.storage.tables.accounts import SiteValue


def restore(
    settings: Settings, path: Path, progress: Progress = unwatched, *, skip_damaged: bool = False
) -> Summary:
    """The rows arrive last and all at once, so a restore that fails can simply be run again."""
    snapshot = layout.find_snapshot(path)
    summary, revision, blobs = _survey(snapshot)
    if revision not in known_revisions():
        raise InputError("A newer ProactivEval wrote this backup. Upgrade this installation.")
    with closing(Site(settings, Database(database_url(settings)))) as site:
        with site.database.snapshot() as connection:
            _require_empty(connection)
        sizes = layout.copy_each(partial(_copy, site, snapshot.parent), blobs, progress)
        damaged = ["/".join(blob) for blob, size in sizes.items() if size is None]
        if damaged and not skip_damaged:
            raise InputError(
                f"These blobs in {snapshot.parent / 'blobs'} are missing or damaged. "
                "Copy them from another backup, or add --skip-damaged, and restore again:",
                damaged,
            )
        summary.lost += damaged
        summary.blobs -= len(damaged)
        summary.copied_bytes = sum(filter(None, sizes.values()))
        with changing_tables(site.database.engine) as connection:
            _require_empty(connection)
            tables_in(connection).drop_all(connection)
            upgrade(connection, revision)
            _fill(connection, snapshot, summary.rows, progress)
            upgrade(connection)
    return summary


def _survey(snapshot: Path) -> tuple[Summary, str, list[Blob]]:
    """Reads it to its end, so that damage shows before anything is written."""
    summary, revision, blobs = Summary(str(snapshot)), "", []
    for line in layout.read_snapshot(snapshot):
        revision = line.get("revision", revision)
        summary.rows += len(line.get("rows", ()))
        summary.lost += line.get("lost", ())
        blobs += [(area, digest) for area, digest in line.get("blobs", ())]
    summary.blobs = len(blobs)
    return summary, revision, blobs


def _require_empty(connection: Connection) -> None:
    """A site that was only started counts as empty. Another program's tables do not."""
    tables = tables_in(connection)
    is_foreign = tables.tables and revision_of(connection) not in known_revisions()
    used = (
        connection.execute(select(table).limit(1)).first()
        for table in lasting(tables)
        if table.name != SiteValue.__tablename__
    )
    if is_foreign or any(used):
        raise Conflict(
            "This site is not empty, and a restore never overwrites. Point PROACTIVEVAL_HOME or "
            "PROACTIVEVAL_DATABASE_URL at a new folder or database."
        )


def _copy(site: Site, folder: Path, area: Area, digest: str) -> int | None:
    store, file = site.blobs(area), layout.copy_of(folder, area, digest)
    if not file.is_file():
        return None
    size = file.stat().st_size
    try:
        if store.size(digest) == size:
            return 0
    except MissingBlob:
        pass
    return size if store.put_file(file) == digest else None


def _fill(connection: Connection, snapshot: Path, total: int, progress: Progress) -> None:
    tables, done = tables_in(connection), 0
    for table in reversed(lasting(tables)):
        connection.execute(table.delete())  # Rows that a migration added are in the backup too.
    for line in layout.read_snapshot(snapshot):
        if "table" in line:
            write_rows(connection, tables.tables[line["table"]], line["columns"], line["rows"])
            done += len(line["rows"])
            progress("Writing rows", done, total)
    for table in lasting(tables):
        resume_numbering(connection, table)
