import gzip
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import text
from typer.testing import CliRunner

from proactiveval.cli import build_app
from proactiveval.competition.site import open_site
from proactiveval.errors import Conflict, InputError
from proactiveval.images.clean_up import clean_up, prune_images
from proactiveval.operations.backups.backup import back_up
from proactiveval.operations.backups.restore import restore
from proactiveval.operations.backups.rows import lasting, read_rows, tables_in
from proactiveval.platform.app import create_app
from proactiveval.settings import Settings
from proactiveval.storage import migrate
from tests.support.images import TinyImage, lone_team, resolved, stored_image
from tests.support.platform import make_token, make_user
from tests.support.submissions import GENEROUS, PHASE, eventually, prediction_file, submit, work_off
from tests.support.tracks import ANSWERS


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "backups"


@pytest.fixture
def empty(tmp_path):
    return Settings(home=tmp_path / "new machine", database_url=None, blob_url=None)


def board(site):
    reply = create_app(site).test_client().get(f"{PHASE}/leaderboard?entries=predictions")
    assert reply.json["rows"]
    return reply.json["rows"]


def contents(site):
    with site.database.snapshot() as connection:
        tables = lasting(tables_in(connection))
        return {table.name: list(read_rows(connection, table)) for table in tables}


def test_a_backup_taken_under_load_restores_to_the_same_leaderboard(
    either_database, new_contest, site, folder, empty
):
    contest = new_contest(accepts=["images", "predictions"], quotas=GENEROUS)
    done = threading.Event()

    def enter(name, at=0.5):
        entrant = contest.entrant(name)
        return entrant, entrant.submit(predictions=prediction_file(at=at))

    def scored(name, at):
        entrant, entry = enter(name, at)
        eventually(lambda: entrant.view(entry).status == "scored")

    def churn():
        """Submissions that do not improve Alpha's score, and images that come and go."""
        turn = 0
        while not done.wait(0.02):
            turn += 1
            stored_image(site, contest.alice.team, TinyImage([{"turn": b"%d" % turn}]))
            contest.alice.submit(predictions=prediction_file(text=f"Nothing {turn}"))
            prune_images(site, contest.alice.team)
            clean_up(site)

    def midway(stage, step, _total):
        if (stage, step) == ("Reading rows", 0):
            scored("Latecomer", 0.0)

    with contest.working(), ThreadPoolExecutor() as pool:
        first = contest.alice.submit(predictions=prediction_file(text=ANSWERS[0]))
        eventually(lambda: contest.alice.view(first).status == "scored")
        scored("Beta", 1.5)
        seen = board(site)
        churning = pool.submit(churn)
        try:
            summary = back_up(site.settings, folder, midway)
        finally:
            done.set()
        churning.result()

    restore(empty, folder)

    with closing(open_site(empty)) as restored:
        assert summary.lost == []
        assert [row["team"] for row in seen] == ["alpha", "beta"]
        assert [
            (r["team"], r["submission"], r["score"], r["interval"]) for r in board(restored)
        ] == [(r["team"], r["submission"], r["score"], r["interval"]) for r in seen]
    assert len(board(site)) == 3


@pytest.mark.slow
def test_a_site_moves_to_postgresql_and_s3_and_back_and_goes_on_working(
    new_contest, site, folder, empty, postgres, s3_url, tmp_path
):
    contest = new_contest(accepts=["images", "predictions"], quotas=GENEROUS)
    contest.alice.submit(predictions=prediction_file(), method="中文 ✓")
    contest.work_off()
    contest.alice.submit()
    token = make_token(site, contest.alice.user)
    cloud = Settings(home=tmp_path / "cloud", database_url=postgres.new_database(), blob_url=s3_url)

    back_up(site.settings, folder)
    restore(cloud, folder)

    with closing(open_site(cloud)) as moved:
        assert contents(moved) == contents(site)
        assert board(moved) == board(site)
        later = submit(moved, contest.alice.user, predictions=prediction_file(at=0))
        work_off(moved, contest.backend)
        listed = (
            create_app(moved)
            .test_client()
            .get(f"{PHASE}/submissions", headers={"Authorization": f"Bearer {token}"})
        )
        assert later.id == 3
        assert [each["status"] for each in listed.json["submissions"]] == ["scored"] * 3

        back_up(cloud, tmp_path / "again")
        restore(empty, tmp_path / "again")
        with closing(open_site(empty)) as back:
            assert contents(back) == contents(moved)
            assert board(back) == board(moved)


def test_clean_up_waits_for_a_backup_that_needs_its_blobs(site, folder, empty):
    team = lone_team(site)
    digest = stored_image(site, team, tag="v1")

    summary = back_up(site.settings, folder, lambda *_: prune_images(site, team))

    restore(empty, folder)
    with closing(open_site(empty)) as restored:
        assert resolved(restored, team, "v1") == digest
        assert len(list(restored.blobs("images").digests())) == 3
    assert summary.lost == []
    assert clean_up(site) == summary.copied_bytes > 0


def test_a_later_backup_copies_only_new_blobs_and_either_can_be_restored(site, folder, empty):
    stored_image(site, lone_team(site))
    first, before = back_up(site.settings, folder), contents(site)
    site.blobs("files").put_bytes(b"12345")
    make_user(site)

    assert back_up(site.settings, folder).copied_bytes == 5

    restore(empty, folder / first.snapshot)
    with closing(open_site(empty)) as restored:
        assert contents(restored) == before


def test_only_an_empty_site_is_restored(site, folder, empty):
    make_user(site)
    back_up(site.settings, folder)
    with closing(open_site(empty)) as started:
        assert started.secret != site.secret

    restore(empty, folder)

    with closing(open_site(empty)) as restored:
        assert restored.secret != started.secret
    with pytest.raises(Conflict, match="not empty"):
        restore(empty, folder)


@pytest.mark.parametrize("damage", [b"other bytes", None])
def test_a_damaged_backup_is_refused_until_it_is_mended(site, folder, empty, damage):
    make_user(site)
    digest = site.blobs("files").put_bytes(b"predictions")
    back_up(site.settings, folder)
    [blob] = folder.glob("blobs/files/sha256/*")
    blob.write_bytes(damage) if damage else blob.unlink()

    with pytest.raises(InputError, match=digest):
        restore(empty, folder)

    blob.write_bytes(b"predictions")
    assert restore(empty, folder).blobs == 1


def test_one_damaged_blob_need_not_cost_the_whole_site(site, folder, empty):
    make_user(site)
    digest = site.blobs("files").put_bytes(b"predictions")
    back_up(site.settings, folder)
    (folder / "blobs/files/sha256" / digest[7:]).write_bytes(b"rotten")

    assert restore(empty, folder, skip_damaged=True).lost == [f"files/{digest}"]
    with closing(open_site(empty)) as restored:
        assert contents(restored) == contents(site)


@pytest.mark.parametrize("side", ["site", "folder"])
def test_a_later_backup_keeps_the_whole_one_of_a_blob_and_its_copy(site, folder, home, side):
    name = "blobs/files/sha256/" + site.blobs("files").put_bytes(b"predictions")[7:]
    back_up(site.settings, folder)
    ((home if side == "site" else folder) / name).write_bytes(b"pre")

    assert back_up(site.settings, folder).blobs == 1
    assert (folder / name).read_bytes() == b"predictions"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-5], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: b"SQLite format 3", "is no snapshot"),
        (lambda data: gzip.compress(b'{"revision":"9999"}\n{"end":true}'), "newer"),
    ],
)
def test_a_bad_snapshot_is_refused_before_anything_is_written(site, folder, empty, spoil, message):
    snapshot = folder / back_up(site.settings, folder).snapshot
    snapshot.write_bytes(spoil(snapshot.read_bytes()))
    with pytest.raises(InputError, match=message):
        restore(empty, folder)
    assert not empty.home.exists()


def test_the_command_names_blobs_that_the_site_has_damaged(site, folder, home):
    digest = stored_image(site, lone_team(site))
    (home / "blobs/images/sha256" / digest[7:]).write_bytes(b"rotten")

    result = CliRunner().invoke(build_app(), ["backup", str(folder), "--json"])

    assert json.loads(result.stdout)["lost"] == [f"images/{digest}"]
    assert isinstance(result.exception, InputError)


def test_a_wrong_home_is_no_empty_backup(empty, folder):
    with pytest.raises(InputError, match="no site to back up"):
        back_up(empty, folder)


LATER_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "later", {previous!r}

def upgrade():
    op.add_column("users", sa.Column("shout", sa.String()))
    op.execute("UPDATE users SET shout = upper(name)")
"""


def test_an_older_backup_is_migrated(either_database, site, folder, tmp_path, monkeypatch, request):
    make_user(site, "Ada")
    scripts = shutil.copytree(migrate.SCRIPTS, tmp_path / "migrations")
    source = LATER_MIGRATION.format(previous=migrate.known_revisions()[0])
    (scripts / "versions/later.py").write_text(source)
    monkeypatch.setattr(migrate, "SCRIPTS", scripts)
    url = site.settings.database_url and request.getfixturevalue("postgres").new_database()
    target = Settings(home=tmp_path / "new", database_url=url)

    back_up(site.settings, folder)
    restore(target, folder)

    with closing(open_site(target)) as restored, restored.database.read() as session:
        assert session.exec(text("SELECT shout FROM users")).all() == [("ADA",)]
    with site.database.snapshot() as connection:
        assert migrate.revision_of(connection) != "later"
