"""A job's write takes effect exactly once, wherever the database connection is lost."""

import threading
from contextlib import contextmanager

import pytest

from proactiveval.storage.database import DatabaseUnavailable
from proactiveval.storage.tables.submissions import SmokeLog
from proactiveval.submissions.ledger import Ledger
from proactiveval.submissions.queue import claim


@pytest.mark.usefixtures("either_database")
@pytest.mark.parametrize("is_committed", [True, False])
def test_write_applies_once_when_connection_is_lost_at_commit(
    new_contest, site, monkeypatch, is_committed
):
    competition = new_contest()
    submission = competition.alice.submit()
    lease = claim(site.database, competition.job(submission).id, "worker", 30)
    ledger = Ledger(site.database, lease, threading.Event())
    write = site.database.write

    @contextmanager
    def write_and_disconnect():
        monkeypatch.setattr(site.database, "write", write)
        with write() as session:
            yield session
            if not is_committed:
                session.rollback()
        raise DatabaseUnavailable(None, None, ConnectionError("server closed the connection"))

    def append_note(_session, _submission, job):
        job.note += "x"
        return job.note

    monkeypatch.setattr(site.database, "write", write_and_disconnect)
    ledger.spent(7.0)
    ledger.log("loading")
    result = ledger.write(append_note, charge=True)
    ledger.write(lambda *_: None, charge=True)

    job = competition.job(submission)
    assert (result, job.note, job.sandbox_seconds, job.split_seconds) == ("x", "x", 7.0, 7.0)
    assert [row.text for row in competition.rows(SmokeLog)] == ["loading"]
