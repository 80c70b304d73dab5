"""Data that the release at commit 2da8e40 wrote. `compatibility/generate_fixtures.py` made it."""

import json
import re
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import gettempdir

import pytest
from filelock import FileLock

from tests.support.judge_server import JudgeServer

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "compatibility" / "release_2da8e40"
JUDGE_PORT = 29013


def extract_fixture(name, directory):
    with tarfile.open(FIXTURE_DIRECTORY / f"{name}.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    return directory


def read_expected(directory):
    """Return the `tokens`, API `responses` and `tables` that the release recorded for a site."""
    return json.loads((directory / "expected.json").read_bytes())


@pytest.fixture
def release_judge(monkeypatch):
    """The stand-in judge at the URL that the fixtures' verdict keys and judge pins contain."""
    lock = FileLock(Path(gettempdir(), f"proactiveval-test-port-{JUDGE_PORT}.lock"))
    with lock, JudgeServer(port=JUDGE_PORT) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def release_directory(either_database, request, tmp_path):
    """The files of a released site. Its `home` is the test's, and its database is loaded."""
    extract_fixture(f"site-{either_database}", tmp_path)
    if either_database == "postgresql":
        from proactiveval.settings import Settings

        # Older psql versions lack the \restrict command.
        dump = re.sub(rb"(?m)^\\.*$", b"", (tmp_path / "database.sql").read_bytes())
        psql = request.getfixturevalue("postgres").programs / "psql"
        command = [psql, "--set=ON_ERROR_STOP=1", "--dbname", Settings().database_url]
        subprocess.run(command, input=dump, check=True, stdout=subprocess.DEVNULL)
    return tmp_path


@pytest.fixture
def release_site(release_directory, release_judge):
    """A released site, opened by this version.

    Submissions 1 (an image), 2 and 3 are scored, and 4 is held on a blocked verdict. Audit 1 is
    done. A rescoring with equal weights is staged and estimated, but not started.
    """
    from proactiveval.competition.site import open_site
    from proactiveval.settings import Settings

    with closing(open_site(Settings())) as site:
        yield site


def create_release_client(site, directory, role):
    """Return an API client that sends the token that the release issued to `role`."""
    from proactiveval.platform.app import create_app

    client = create_app(site).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {read_expected(directory)['tokens'][role]}"
    return client
