"""A migrated database of the test's own."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def statements_compiled_once():
    """SQLAlchemy compiles statements anew for each engine and dialect, and so for each test."""
    from sqlalchemy import Engine, event
    from sqlalchemy.engine.default import DefaultDialect
    from sqlalchemy.util import LRUCache

    compiled = LRUCache(5000)

    def share(connection):
        connection.execution_options(compiled_cache=compiled)

    event.listen(Engine, "engine_connect", share)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DefaultDialect, "__eq__", lambda one, other: type(one) is type(other))
        patch.setattr(DefaultDialect, "__hash__", lambda dialect: hash(type(dialect)))
        yield
    event.remove(Engine, "engine_connect", share)


@pytest.fixture
def settings(home):
    from proactiveval.settings import Settings

    return Settings()


@pytest.fixture(scope="session")
def empty_sqlite(tmp_path_factory):
    """Copying it is quicker than migrating for each test."""
    from proactiveval.settings import Settings
    from proactiveval.storage.database import open_database

    database = open_database(Settings(home=tmp_path_factory.mktemp("empty"), database_url=None))
    database.close()
    return Path(database.engine.url.database)


@pytest.fixture
def database(settings, empty_sqlite):
    from proactiveval.storage.database import database_url, open_database

    if settings.database_url is None and not Path(file := database_url(settings).database).exists():
        shutil.copy(empty_sqlite, file)
    database = open_database(settings)
    yield database
    database.close()
