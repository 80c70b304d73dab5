"""The database: SQLite in the home folder, or PostgreSQL."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat
from sqlalchemy import URL, Connection, Engine, ExceptionContext, Insert, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, InterfaceError, OperationalError
from sqlmodel import Session, SQLModel, create_engine

from proactiveval.errors import InputError, PlatformFault
from proactiveval.settings import EnvironmentSettings, Settings
from proactiveval.storage.migrate import migrate
from proactiveval.storage.verdict_file import (
    SET_JOURNAL_MODE,
    SITE_LOCK_TIMEOUT_SECONDS,
    create_verdict_file,
    explain_cache_error,
)

SITE_FILE_NAME = "main.sqlite"
SQLITE_LOCK_SECONDS = 60
# At a deadline a slow answer costs a team nothing, and a refusal costs it the submission.
SECONDS_FOR_A_CONNECTION = 120
# Without these, a server that vanishes leaves its clients waiting for hours.
POSTGRES_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 15, "tcp_user_timeout": 30_000}


class DatabaseSettings(EnvironmentSettings):
    database_connections: int = Field(
        8, ge=2, description="The most connections to PostgreSQL that one process opens."
    )
    database_idle_seconds: PositiveFloat = Field(
        15,
        description="How long a frozen process may keep PostgreSQL's locks. "
        "Keep it below PROACTIVEVAL_LEASE_SECONDS.",
    )


class DatabaseUnavailable(OperationalError, PlatformFault):
    """The database is away, busy or full. The same work may succeed later."""

    def __str__(self) -> str:
        # Further lines may quote rows.
        cause = str(self.orig).partition("\n")[0].rstrip(".")
        return (
            f"The database is unavailable: {cause}. "
            "Check that it is running and has disk space, and check PROACTIVEVAL_DATABASE_URL."
        )


class Database:
    """Objects stay readable after their session ends. Never nest one `write` in another."""

    def __init__(self, url: URL) -> None:
        self.engine = _engine(url)
        event.listen(self.engine, "handle_error", _name_outage)
        self._writing_engine = self.engine.execution_options(writing=True)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, committed at the end of the block.

        SQLite lets one writer in at a time. PostgreSQL does not, so code that checks a row and
        then changes it must select it `with_for_update`.
        """
        with Session(self._writing_engine, expire_on_commit=False) as session, session.begin():
            yield session

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Every query sees the same moment, while others go on writing."""
        with self.engine.connect() as connection:
            if self.engine.name != "sqlite":
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def close(self) -> None:
        self.engine.dispose()


def insert_new(connection: Connection, table: type[SQLModel], rows: list[dict[str, Any]]) -> None:
    """Leaves out each row whose key is taken."""
    if rows:
        connection.execute(_inserting_new(connection.dialect.name, table), rows)


@cache
def _inserting_new(dialect: str, table: type[SQLModel]) -> Insert:
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    return insert.on_conflict_do_nothing()


def open_database(settings: Settings) -> Database:
    """Connects, and brings the tables up to date."""
    if settings.database_url is None:
        # It imports verdicts from the site's database, which it cannot do once the site runs.
        # The site does not use that file, so a failure is left for `score` to report.
        with suppress(PlatformFault):
            _prepare_verdict_file(settings, SITE_LOCK_TIMEOUT_SECONDS)
    database = Database(database_url(settings))
    migrate(database.engine)
    return database


def open_verdict_database(settings: Settings) -> Database:
    """Open the verdict cache of local commands. Only the table `verdict` is certain to exist."""
    if settings.database_url is not None:
        return open_database(settings)
    path = _prepare_verdict_file(settings, SQLITE_LOCK_SECONDS)
    database = Database(URL.create("sqlite", database=str(path)))
    event.listen(database.engine, "connect", lambda raw, _: raw.execute(SET_JOURNAL_MODE).close())

    @event.listens_for(database.engine, "handle_error")
    def explain_error(context: ExceptionContext) -> Exception | None:
        error = context.original_exception
        return explain_cache_error(path, error) if isinstance(error, sqlite3.Error) else None

    return database


def _prepare_verdict_file(settings: Settings, timeout_seconds: float) -> Path:
    path = settings.folder("database") / "verdicts.sqlite"
    create_verdict_file(path, path.with_name(SITE_FILE_NAME), timeout_seconds)
    return path


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.folder("database") / SITE_FILE_NAME))
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        url = URL.create("unreadable")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database:
        return url
    raise InputError(
        "PROACTIVEVAL_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME."
    )


def _name_outage(context: ExceptionContext) -> Exception | None:
    is_outage = context.is_disconnect or isinstance(
        context.sqlalchemy_exception, OperationalError | InterfaceError
    )
    if not is_outage or context.is_pre_ping or not context.sqlalchemy_exception:
        return None
    return DatabaseUnavailable(None, None, context.original_exception)


def _engine(url: URL) -> Engine:
    options: dict[str, Any] = {
        "json_serializer": partial(json.dumps, allow_nan=False, separators=(",", ":")),
        # Parameters hold hidden replies and password hashes, and errors end up in logs.
        "hide_parameters": True,
        "pool_timeout": SECONDS_FOR_A_CONNECTION,
    }
    make = _sqlite if url.get_backend_name() == "sqlite" else _postgres
    return make(url, options)


def _postgres(url: URL, options: dict[str, Any]) -> Engine:
    settings = DatabaseSettings()
    engine = create_engine(
        url,
        pool_size=settings.database_connections,
        max_overflow=0,
        pool_pre_ping=True,
        # Behind a pooler, each transaction may get another server connection, so nothing may use
        # session state. That rules out the statements that psycopg prepares by default.
        connect_args={**POSTGRES_PATIENCE, "prepare_threshold": None},
        **options,
    )
    idle = max(1, round(1000 * settings.database_idle_seconds))

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A lease can be taken from a frozen worker only once its row locks are.
        if connection.get_execution_options().get("writing"):
            connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = {idle}")

    return engine


def _sqlite(url: URL, options: dict[str, Any]) -> Engine:
    engine = create_engine(
        url, max_overflow=64, connect_args={"timeout": SQLITE_LOCK_SECONDS}, **options
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.isolation_level = None
        connection.execute("PRAGMA foreign_keys = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads first cannot wait for the write lock later, so take it now.
        writing = connection.get_execution_options().get("writing")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    return engine
