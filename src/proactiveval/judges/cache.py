"""Reads and writes stored verdicts, many at a time."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam
from sqlalchemy.exc import SQLAlchemyError
from sqlmodel import Session, col, select

from proactiveval.errors import PlatformFault
from proactiveval.storage.database import Database, insert_new
from proactiveval.storage.tables.verdicts import StoredVerdict

KEYS_PER_QUERY = 1000
SECONDS_TO_GATHER = 0.03
"""Between queries while the judge is at work. One for each verdict costs as much as its call."""
_FIND = select(StoredVerdict.key, StoredVerdict.verdict).where(
    col(StoredVerdict.key).in_(bindparam("keys", expanding=True))
)


class NewVerdict(NamedTuple):
    key: str
    judge: str
    verdict: str
    entered_by: str | None = None


def find_verdicts(session: Session, keys: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for start in range(0, len(keys), KEYS_PER_QUERY):
        rows = session.connection().execute(_FIND, {"keys": keys[start : start + KEYS_PER_QUERY]})
        found.update((key, verdict) for key, verdict in rows)
    return found


def store_verdicts(session: Session, verdicts: Sequence[NewVerdict]) -> dict[str, str]:
    """Gives what is now stored under each key, which is another scorer's if that came first."""
    # In key order, so that two scorers with verdicts in common cannot deadlock.
    rows = [verdict._asdict() for verdict in sorted(verdicts, key=lambda verdict: verdict.key)]
    insert_new(session.connection(), StoredVerdict, rows)
    return find_verdicts(session, [verdict.key for verdict in verdicts])


class VerdictCache:
    """Keeps the database off the event loop. Verdicts that arrive together share a commit."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._unwritten: list[tuple[NewVerdict, asyncio.Future[str]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def find(self, keys: Sequence[str]) -> dict[str, str]:
        return await asyncio.to_thread(self._find, keys)

    async def store(self, verdict: NewVerdict) -> str:
        """The verdict that stands, once durable. It is written even if the caller is cancelled."""
        stored: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._unwritten.append((verdict, stored))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        return await stored

    async def flush(self) -> None:
        if self._writer is not None:
            await asyncio.shield(self._writer)

    async def _write_all(self) -> None:
        while self._unwritten:
            group, self._unwritten = self._unwritten, []
            try:
                standing = await asyncio.to_thread(self._store, [verdict for verdict, _ in group])
            except Exception as error:
                for _, stored in group:
                    if not stored.cancelled():
                        stored.set_exception(error)
            else:
                for verdict, stored in group:
                    if not stored.cancelled():
                        stored.set_result(standing[verdict.key])
            await asyncio.sleep(SECONDS_TO_GATHER)

    def _find(self, keys: Sequence[str]) -> dict[str, str]:
        with self._database.read() as session:
            return find_verdicts(session, keys)

    def _store(self, verdicts: Sequence[NewVerdict]) -> dict[str, str]:
        try:
            with self._database.write() as session:
                return store_verdicts(session, verdicts)
        except SQLAlchemyError as error:
            raise PlatformFault(
                f"Verdicts could not be stored ({getattr(error, 'orig', error)}). "
                "Check the database and its disk, then run this again."
            ) from error
