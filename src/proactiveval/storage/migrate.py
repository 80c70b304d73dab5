"""Brings a database's tables up to date, safely when several processes start at once."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock
from sqlalchemy import Connection, Engine, func, inspect, select, text

from proactiveval.errors import PlatformFault

# Alembic is slow to import, and a database that is up to date needs none of it.
if TYPE_CHECKING:
    from alembic.config import Config

MIGRATION_LOCK = 0x50524F41
SCRIPTS = Path(__file__).with_name("migrations")


def migrate(engine: Engine) -> None:
    newest = max(SCRIPTS.glob("versions/*.py")).stem.partition("_")[0]
    with changing_tables(engine) as connection:
        if revision_of(connection) != newest:
            upgrade(connection)


@contextmanager
def changing_tables(engine: Engine) -> Iterator[Connection]:
    """One transaction, which no other migration overlaps."""
    if engine.dialect.name == "sqlite":
        with FileLock(f"{engine.url.database}.lock"):
            with closing(engine.raw_connection()) as raw:
                raw.cursor().execute("PRAGMA journal_mode = WAL")
            with engine.begin() as connection:
                yield connection
    else:
        with engine.begin() as connection:
            connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            yield connection


def alembic_config(connection: Connection | None = None) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    return config


def revision_of(connection: Connection) -> str | None:
    """None for a database with no tables."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def known_revisions() -> list[str]:
    """The newest first."""
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory.from_config(alembic_config())
    return [script.revision for script in scripts.walk_revisions()]


def upgrade(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.util import CommandError

    try:
        command.upgrade(alembic_config(connection), revision)
    except CommandError as error:
        raise PlatformFault(
            f"A newer ProactivEval wrote this database ({error}). Upgrade this installation."
        ) from error
