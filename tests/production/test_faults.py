"""The short form of benchmarks/faults.py."""

import subprocess

import pytest

from tests.support.deployment import small_disk
from tests.support.images import program
from tests.support.postgres import postgres_programs


@pytest.fixture
def may_mount(tmp_path):
    try:
        with small_disk(tmp_path, "1m"):
            pass
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this user may not mount a tmpfs")


@pytest.mark.timeout(1200)
@pytest.mark.slow
def test_each_kind_of_fault_loses_nothing(docker_engine, may_mount):
    from benchmarks.faults import short_run

    program("weed")
    if postgres_programs() is None:
        pytest.skip("PostgreSQL's initdb is not installed")

    figures = short_run()

    assert [figure for figure in figures if figure.met is False] == []
    assert sum(figure.met is True for figure in figures) >= 9
