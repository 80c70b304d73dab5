import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from proactiveval.errors import InputError, PlatformFault
from proactiveval.settings import Settings
from proactiveval.storage.database import open_database
from proactiveval.storage.tables import all_tables


def test_the_migrations_make_the_tables_that_the_code_declares(either_database, database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), all_tables()) == []


def test_processes_that_start_together_all_open_a_new_database(either_database):
    opens = "from proactiveval.storage.database import *; open_database(Settings())"
    processes = [subprocess.Popen([sys.executable, "-c", opens]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]


def test_a_database_that_is_up_to_date_is_opened_without_alembic(database, settings, monkeypatch):
    monkeypatch.setitem(sys.modules, "alembic", None)

    open_database(settings).close()


def test_a_newer_releases_database_is_left_alone(either_database, database, settings):
    with database.write() as session:
        session.exec(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(PlatformFault, match="Upgrade this installation"):
        open_database(settings)


def test_a_wrong_address_is_named_without_its_password():
    with pytest.raises(InputError, match="must look like") as refusal:
        open_database(Settings(database_url="mysql://me:hunter2@127.0.0.1/x"))
    assert "hunter2" not in str(refusal.value)
