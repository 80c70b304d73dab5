"""A site needs no session state, so it works behind PgBouncer in transaction mode."""

import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy import text

from proactiveval.competition.site import open_site
from proactiveval.images.clean_up import clean_up, prune_images
from proactiveval.operations.backups.backup import back_up
from proactiveval.operations.backups.restore import restore
from proactiveval.operations.doctor import examine
from proactiveval.platform.app import create_app
from proactiveval.settings import Settings
from proactiveval.storage.database import DatabaseUnavailable
from tests.support.images import TinyImage, stored_image
from tests.support.sandboxes import eventually
from tests.support.submissions import PHASE, prediction_file

pytestmark = pytest.mark.usefixtures("on_pgbouncer")


def get_scores(site):
    response = create_app(site).test_client().get(f"{PHASE}/leaderboard?entries=predictions")
    return [(row["team"], row["score"]) for row in response.json["rows"]]


def test_database_repeats_statement_across_transactions(database):
    results = []
    for value in range(20):
        with database.write() as session:
            results.append(session.scalar(text("SELECT :value + 0"), {"value": value}))

    assert results == list(range(20))


def test_migration_succeeds_when_processes_start_together():
    source = "from proactiveval.storage.database import *; open_database(Settings())"
    processes = [subprocess.Popen([sys.executable, "-c", source]) for _ in range(3)]

    assert [process.wait() for process in processes] == [0, 0, 0]


def test_write_transaction_is_terminated_when_idle(monkeypatch, request):
    monkeypatch.setenv("PROACTIVEVAL_DATABASE_IDLE_SECONDS", "0.5")
    database = request.getfixturevalue("database")
    lock_query = text("SELECT pg_try_advisory_xact_lock(1)")

    def try_lock():
        with database.read() as other_session:
            return other_session.scalar(lock_query)

    with pytest.raises(DatabaseUnavailable), database.write() as session:
        assert session.scalar(lock_query)
        eventually(try_lock)


def test_site_scores_backs_up_and_restores(new_contest, site, postgres, pgbouncer, tmp_path):
    competition = new_contest(accepts=["images", "predictions"])
    stored_image(site, competition.alice.team, TinyImage([{"file": b"content"}]))
    competition.alice.submit(predictions=prediction_file())
    competition.work_off()
    prune_images(site, competition.alice.team)
    clean_up(site)
    database_url = f"{postgres.new_database()}&port={pgbouncer}"
    target = Settings(home=tmp_path / "restored", database_url=database_url)

    back_up(site.settings, tmp_path / "backup")
    restore(target, tmp_path / "backup")

    with closing(open_site(target)) as restored:
        assert get_scores(restored) == get_scores(site) != []
    assert [finding.status for finding in examine(target, ["database"])] == ["ok"]
