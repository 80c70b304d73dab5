"""A real PostgreSQL server on a socket of its own, and tests that run on both databases.

pytestmark = pytest.mark.usefixtures("either_database")
"""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path

import pytest

SECONDS_TO_START = 120


def postgres_programs():
    """The folder that holds the server's programs, which Debian keeps off PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return Path(found).resolve().parent if found else None


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.folder = programs, folder
        self._numbers = count(1)
        self._process = None
        self._account = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        setup = ["-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        assert self.launch_program("initdb", *setup).wait() == 0, self.log()

    def start(self):
        options = ["-h", "", "-k", str(self.folder), "-F"]
        self._process = self.launch_program("postgres", "-D", "data", *options)
        deadline = time.monotonic() + SECONDS_TO_START
        while subprocess.call([self.programs / "pg_isready", "-q", "-h", self.folder]):
            assert self._process.poll() is None and time.monotonic() < deadline, self.log()
            time.sleep(0.05)

    def stop(self, crash=False):
        """Drops every connection at once. After a crash, it recovers from its log."""
        self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._process.wait()

    def new_database(self, migrated=False):
        """The address of a database with no tables, or with ours and no rows."""
        name = f"test{next(self._numbers)}"
        return self._create(name, self._migrated_template if migrated else "template1")

    def drop(self, address):
        """Its files are quicker to delete before they have been written out."""
        name = address.rpartition("@/")[2].partition("?")[0]
        subprocess.run([self.programs / "dropdb", "-h", self.folder, "-U", "test", "-f", name])

    @cached_property
    def _migrated_template(self):
        """Copying it is quicker than migrating for each test."""
        from proactiveval.settings import Settings
        from proactiveval.storage.database import open_database

        open_database(Settings(database_url=self._create("migrated", "template1"))).close()
        return "migrated"

    def _create(self, name, template):
        command = [self.programs / "createdb", "-h", self.folder, "-U", "test", "-T", template]
        subprocess.run([*command, name], check=True)
        return f"postgresql://test@/{name}?host={self.folder}"

    def log(self):
        return (self.folder / "log").read_text()

    def launch_program(self, program, *arguments):
        with (self.folder / "log").open("ab") as log:
            command = [self.programs / program, *arguments]
            return subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log, **self._account
            )


@contextmanager
def running_postgres(programs):
    # Not under pytest's folder: only its owner may enter that, and a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = Postgres(programs, Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    programs = postgres_programs()
    if programs is None:
        pytest.skip("PostgreSQL's initdb is not installed")
    with running_postgres(programs) as server:
        yield server


@pytest.fixture
def on_postgres(postgres, monkeypatch, request):
    """Name it before `settings`, `database` or `site`, and they use PostgreSQL."""
    address = postgres.new_database(migrated="database" in request.fixturenames)
    monkeypatch.setenv("PROACTIVEVAL_DATABASE_URL", address)
    yield postgres
    postgres.drop(address)


@pytest.fixture(params=["sqlite", "postgresql"])
def either_database(request):
    if request.param == "postgresql":
        request.getfixturevalue("on_postgres")
    return request.param
