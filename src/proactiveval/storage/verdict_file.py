"""The SQLite file in which `evaluate` and `score` cache verdicts.

Several machines may share it over NFS. The site's database cannot be shared, because its
write-ahead log (WAL) is indexed in shared memory. This file has a rollback journal, which needs
only file locks.
"""

import sqlite3
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from proactiveval.errors import PlatformFault

# The journal is never deleted. NFS clients cache the absence of a file, so one could otherwise
# overlook the journal of a writer that crashed on another machine.
SET_JOURNAL_MODE = "PRAGMA journal_mode = PERSIST"
CREATE_TABLE = """
CREATE TABLE verdict (
    key TEXT NOT NULL PRIMARY KEY, judge TEXT NOT NULL, verdict TEXT NOT NULL, entered_by TEXT
)
"""
# A process that uses the site's database holds its lock until it exits, so a long wait is useless.
SITE_LOCK_TIMEOUT_SECONDS = 5


def create_verdict_file(path: Path, site_path: Path, timeout_seconds: float) -> None:
    """Create the table in `path`, if it is absent, with the verdicts that `site_path` holds.

    Version 0.1 cached the verdicts of `evaluate` and `score` in the site's database.
    """
    try:
        with closing(
            sqlite3.connect(path, timeout=timeout_seconds, isolation_level=None)
        ) as connection:
            connection.execute(SET_JOURNAL_MODE)
            if _has_verdict_table(connection):
                return
            connection.execute("BEGIN IMMEDIATE")
            if not _has_verdict_table(connection):  # Another process may have created it by now.
                connection.execute(CREATE_TABLE)
                if site_path.exists():
                    with closing(_read_site_verdicts(site_path)) as rows:
                        connection.executemany("INSERT INTO verdict VALUES (?, ?, ?, ?)", rows)
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        raise explain_cache_error(path, error) from error


def explain_cache_error(path: Path, error: sqlite3.Error) -> PlatformFault:
    """Return an error that names the verdict cache at `path` and the fix for `error`."""
    hint = _get_hint(
        error,
        if_corrupt="Rename it to continue; its verdicts are then requested again",
        if_locked="Stop any suspended `evaluate` or `score` that holds its lock",
    )
    return PlatformFault(f"The verdict cache {path} cannot be used: {error}. {hint}.")


def _read_site_verdicts(site_path: Path) -> Generator[tuple[str, ...]]:
    try:
        with closing(sqlite3.connect(site_path, timeout=SITE_LOCK_TIMEOUT_SECONDS)) as source:
            # With an exclusive lock, SQLite reads the WAL without shared memory, from any machine.
            source.execute("PRAGMA locking_mode = EXCLUSIVE")
            if _has_verdict_table(source):
                yield from source.execute("SELECT key, judge, verdict, entered_by FROM verdict")
    except sqlite3.Error as error:
        hint = _get_hint(
            error,
            if_corrupt="Rename it to continue, or restore a backup if it holds a site",
            if_locked="Stop every process that uses it, and run this command once",
        )
        raise PlatformFault(
            f"The verdicts in {site_path} cannot be copied to a new verdict cache: {error}. {hint}."
        ) from error


def _get_hint(error: sqlite3.Error, *, if_corrupt: str, if_locked: str) -> str:
    error_name = getattr(error, "sqlite_errorname", "")
    if error_name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return f"The file is corrupt. {if_corrupt}"
    file_system_hint = (
        "PROACTIVEVAL_HOME must be writable, have free space and support file locks, "
        "as a local disk does"
    )
    if error_name.startswith("SQLITE_BUSY"):  # SQLite also reports ENOLCK this way.
        return f"{if_locked}. {file_system_hint}"
    return file_system_hint


def _has_verdict_table(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'verdict'").fetchall())
