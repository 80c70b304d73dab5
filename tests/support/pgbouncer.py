"""A real PgBouncer in transaction mode, in front of the tests' PostgreSQL server."""

import shutil

import pytest

from tests.support.sandboxes import eventually

PORT = 6432
# The reset query clears the session after every transaction. Code that depends on session state
# then fails every time, and not only when it gets another server connection.
CONFIG = """
[databases]
* = host={directory}
[pgbouncer]
unix_socket_dir = {directory}
listen_port = {port}
auth_type = trust
auth_file = users.txt
pool_mode = transaction
server_reset_query_always = 1
"""


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    """The port number of its Unix socket."""
    # Debian installs it in /usr/sbin, which is not on an ordinary user's PATH.
    executable = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
    if executable is None:
        pytest.skip("pgbouncer is not installed")
    directory = postgres.folder
    (directory / "users.txt").write_text('"test" ""\n')
    (directory / "pgbouncer.ini").write_text(CONFIG.format(directory=directory, port=PORT))
    with postgres.launch_program(executable, "pgbouncer.ini") as process:
        try:
            eventually((directory / f".s.PGSQL.{PORT}").exists)
            yield PORT
        finally:
            process.terminate()


@pytest.fixture
def on_pgbouncer(postgres, pgbouncer, monkeypatch):
    """Request it before `settings`, `database` or `site`, and they connect through PgBouncer."""
    database_url = postgres.new_database()
    monkeypatch.setenv("PROACTIVEVAL_DATABASE_URL", f"{database_url}&port={pgbouncer}")
    yield
    postgres.drop(database_url)
