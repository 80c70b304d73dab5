"""`evaluate` and `score` never use SQLite's WAL mode, which is unsafe across machines."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count

import pytest

from proactiveval.errors import PlatformFault
from proactiveval.judges.cache import NewVerdict, find_verdicts, store_verdicts
from proactiveval.storage.database import open_database, open_verdict_database
from proactiveval.storage.verdict_file import CREATE_TABLE
from tests.support.evaluations import (
    cli_arguments,
    cli_json,
    question,
    run_cli,
    write_gold,
    write_predictions,
)
from tests.support.judge_server import by_shared_words

VERDICT = NewVerdict("key", "gemini", '{"coverage":2}')
# The process exits without a checkpoint, as a killed one does, so the row is only in the WAL.
WRITE_SITE_DATABASE = f"""
import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.execute("PRAGMA journal_mode = WAL")
connection.execute({CREATE_TABLE!r})
connection.execute("INSERT INTO verdict VALUES (?, ?, ?, ?)", {tuple(VERDICT)!r})
os._exit(0)
"""


@pytest.fixture
def score_arguments(tmp_path, judge_server):
    names = [f"episode-{index}" for index in range(40)]
    write_gold(tmp_path / "gold", [question(name, asks=name) for name in names])
    write_predictions(tmp_path / "predictions.jsonl", {name: [(2, name)] for name in names})
    return "score", "--gold", tmp_path / "gold", "--predictions", tmp_path / "predictions.jsonl"


def find_cached_verdicts(settings):
    with closing(open_verdict_database(settings)) as cache, cache.read() as session:
        return find_verdicts(session, [VERDICT.key])


def test_score_creates_no_wal_or_shared_memory_file(score_arguments, judge_server, home):
    observed_names = set()

    def list_files_and_decide(*request):
        observed_names.update(path.name for path in (home / "database").iterdir())
        return by_shared_words(*request)

    judge_server.decide = list_files_and_decide

    cli_json(*score_arguments)

    assert observed_names == {"verdicts.sqlite", "verdicts.sqlite-journal"}


def test_score_gives_one_result_when_processes_share_a_new_home(score_arguments, judge_server):
    call_index = count()
    judge_server.decide = lambda *_: {"reason": "Varies.", "coverage": next(call_index) % 3}
    judge_server.latency = 0.2
    command = cli_arguments(*score_arguments, "--json")

    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    scores = [json.loads(process.communicate()[0])["score"] for process in processes]

    repeated = cli_json(*score_arguments)
    assert scores == [repeated["score"]] * 3
    assert repeated["judge_usage"]["calls"] == 0


def test_score_does_not_open_site_database_while_site_runs(score_arguments, database):
    with database.write() as session:
        store_verdicts(session, [VERDICT])  # Holds the site's write lock during `score`.
        assert cli_json(*score_arguments)["judge_usage"]["calls"] == 40
        assert session.connection().exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_verdict_cache_imports_uncheckpointed_verdicts_without_shared_memory(settings):
    site_path = settings.folder("database") / "main.sqlite"
    subprocess.run([sys.executable, "-c", WRITE_SITE_DATABASE, site_path], check=True)
    shared_memory_path = site_path.with_name("main.sqlite-shm")
    shared_memory_path.unlink()
    shared_memory_path.mkdir()  # Any attempt to map it now fails.

    assert find_cached_verdicts(settings) == {VERDICT.key: VERDICT.verdict}


def test_verdict_cache_has_earlier_verdicts_when_site_starts_first(database, settings, home):
    with database.write() as session:
        store_verdicts(session, [VERDICT])
    database.close()
    for path in (home / "database").glob("verdicts.*"):
        path.unlink()

    with closing(open_database(settings)) as site_database, site_database.read() as session:
        assert find_cached_verdicts(settings) == find_verdicts(session, [VERDICT.key]) != {}


def test_verdict_cache_import_is_retried_when_earlier_version_was_running(settings, monkeypatch):
    monkeypatch.setattr("proactiveval.storage.verdict_file.SITE_LOCK_TIMEOUT_SECONDS", 0.1)
    site_path = settings.folder("database") / "main.sqlite"
    subprocess.run([sys.executable, "-c", WRITE_SITE_DATABASE, site_path], check=True)

    with closing(sqlite3.connect(site_path)) as earlier_version:
        earlier_version.execute("SELECT * FROM verdict").fetchall()
        with pytest.raises(PlatformFault, match=r"main\.sqlite cannot.*Stop every process"):
            find_cached_verdicts(settings)

    assert find_cached_verdicts(settings) == {VERDICT.key: VERDICT.verdict}


@pytest.mark.parametrize("file_name", ["verdicts.sqlite", "main.sqlite"])
@pytest.mark.parametrize("intact_bytes", [0, 4096])
def test_score_names_corrupt_file_and_succeeds_after_rename(
    score_arguments, settings, file_name, intact_bytes
):
    path = settings.folder("database") / file_name
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(CREATE_TABLE)
    path.write_bytes(path.read_bytes()[:intact_bytes].ljust(path.stat().st_size, b"\xff"))

    result = run_cli(*score_arguments)

    assert result.returncode == 1
    assert f"{path} cannot be" in result.stderr and "corrupt. Rename it" in result.stderr
    path.rename(path.with_suffix(".corrupt"))
    assert cli_json(*score_arguments)["judge_usage"]["calls"] == 40


def test_score_names_verdict_cache_when_write_lock_times_out(
    score_arguments, settings, monkeypatch
):
    monkeypatch.setattr("proactiveval.storage.database.SQLITE_LOCK_SECONDS", 0.1)

    with closing(open_verdict_database(settings)) as cache, cache.write() as session:
        store_verdicts(session, [VERDICT])
        result = run_cli(*score_arguments)

    assert "verdicts.sqlite cannot be used: database is locked. Stop any" in result.stderr


def test_site_starts_when_verdict_cache_is_corrupt(settings):
    (settings.folder("database") / "verdicts.sqlite").write_bytes(b"\xff" * 4096)

    with closing(open_database(settings)) as site_database, site_database.read() as session:
        assert find_verdicts(session, [VERDICT.key]) == {}


def test_site_process_starts_when_verdict_cache_was_deleted_while_site_runs(
    database, settings, home, monkeypatch
):
    monkeypatch.setattr("proactiveval.storage.verdict_file.SITE_LOCK_TIMEOUT_SECONDS", 0.1)
    with database.write() as session:
        store_verdicts(session, [VERDICT])
    (home / "database" / "verdicts.sqlite").unlink()

    with closing(open_database(settings)) as site_database, site_database.read() as session:
        assert find_verdicts(session, [VERDICT.key]) == {VERDICT.key: VERDICT.verdict}


def test_verdict_cache_is_site_database_when_database_url_is_set(on_postgres, database, settings):
    with database.write() as session:
        store_verdicts(session, [VERDICT])

    assert find_cached_verdicts(settings) == {VERDICT.key: VERDICT.verdict}
