"""Every route, called in every role. The rows are in the files under access/."""

import importlib
import re
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import event

from proactiveval.competition.site import open_site
from proactiveval.platform.app import create_app
from proactiveval.settings import Settings
from tests.support.access import EVERYONE
from tests.support.platform import bare_track, make_team, make_token, make_user, session_cookie
from tests.support.tracks import open_track

AREAS = {
    file.stem: importlib.import_module(f"tests.platform.access.{file.stem}")
    for file in sorted(Path(__file__).parent.glob("access/*.py"))
}
ROWS = [
    pytest.param(row, id=f"{name}: {row.route}")
    for name, area in AREAS.items()
    for row in area.ROWS
]


@pytest.fixture(scope="module")
def world(tmp_path_factory, quick_hashes):
    """A track with two teams, another track, and what each area prepares. Built once."""
    folder = tmp_path_factory.mktemp("world")
    site = open_site(Settings(home=folder / "home", public_url="http://localhost"))
    users = {
        "visitor": None,
        "participant": make_user(site, "Participant"),
        "other_team": make_user(site, "Rival"),
        "organizer": make_user(site, "Organizer", may_create_tracks=True),
        "other_organizer": make_user(site, "Other organizer", may_create_tracks=True),
        "admin": make_user(site, "Admin", is_admin=True),
    }
    opened = open_track(site, users["organizer"])
    bare_track(site, users["other_organizer"], "other")
    world = SimpleNamespace(
        site=site,
        app=create_app(site),
        users=users,
        tokens={role: make_token(site, user) for role, user in users.items() if user},
        opened=opened,
        track=opened.track,
        phase=opened.phase,
        team=make_team(site, opened.track, "Ours", users["participant"]),
        other_team=make_team(site, opened.track, "Theirs", users["other_team"]),
        args={"track": opened.track.slug, "phase": opened.phase.slug, "team": "ours"},
    )
    world.app.testing = True
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROACTIVEVAL_HOME", str(site.settings.home))
        for area in sorted(AREAS.values(), key=lambda area: getattr(area, "ORDER", 50)):
            getattr(area, "prepare", lambda world: None)(world)
    world.cookies = {role: session_cookie(world.app, user) for role, user in users.items()}
    world.snapshot = Snapshot(site, folder / "snapshot")
    yield world
    site.close()


class Snapshot:
    """The site's database and files, to put back after a call that may have changed them."""

    def __init__(self, site, folder):
        self.home, self.folder = site.settings.home, folder
        self.live = site.database.engine.url.database
        shutil.copytree(self.home, folder, ignore=shutil.ignore_patterns("database"))
        self.files = self._listing()
        self.saved = sqlite3.connect(":memory:")
        with closing(sqlite3.connect(self.live)) as live:
            live.backup(self.saved)

    def restore(self):
        with closing(sqlite3.connect(self.live)) as live:
            live.execute("PRAGMA synchronous = OFF")
            self.saved.backup(live)
        if self._listing() != self.files:
            for entry in self.home.iterdir():
                if entry.name != "database":
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            shutil.copytree(self.folder, self.home, dirs_exist_ok=True)

    def _listing(self):
        files = (file for file in self.home.rglob("*") if file.parent.name != "database")
        return {(file, file.stat().st_size) for file in files if file.is_file()}


def call(world, row, role):
    """As each kind of route is really called: with a cookie, a token or a registry password."""
    method, rule = row.route.split(" ")
    args = world.args | (row.args(world) if callable(row.args) else row.args)
    path = re.sub(r"<(\w+)>", lambda name: str(args[name[1]]), rule)
    options = dict(row.request(world) if callable(row.request) else row.request)
    client = world.app.test_client()
    if not path.startswith(("/api/", "/v2/")):
        cookie, client.environ_base["HTTP_X_CSRFTOKEN"] = world.cookies[role]
        client.set_cookie("session", cookie)
    elif role != "visitor" and path.startswith("/v2/"):
        options["auth"] = (role, world.tokens[role])
    elif role != "visitor":
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {world.tokens[role]}"
    with one_connection_at_a_time(world.site.database.engine):
        response = client.open(path, method=method, **options)
        response.close()
    if method not in ("GET", "HEAD") and not is_refusal(response):
        world.snapshot.restore()
    return response


@contextmanager
def one_connection_at_a_time(engine):
    """Requests that each hold a connection and wait for another deadlock when the pool is empty."""

    def check(*_):
        assert engine.pool.checkedout() == 1, "End the session before rendering or opening another"

    event.listen(engine, "checkout", check)
    try:
        yield
    finally:
        event.remove(engine, "checkout", check)


def is_refusal(response):
    sent_to_sign_in = response.headers.get("Location", "").startswith("/account/sign-in")
    return sent_to_sign_in or response.status_code in (401, 403, 404)


@pytest.mark.parametrize("row", ROWS)
def test_a_route_lets_in_its_roles_and_no_other(world, row):
    wrong = {}
    for role in sorted(EVERYONE):
        response = call(world, row, role)
        status = response.status_code
        let_in = status in row.also or (status < 400 and not is_refusal(response))
        if not (let_in if role in row.allowed else is_refusal(response)):
            expected = "let in" if role in row.allowed else "refused"
            wrong[role] = f"should be {expected}, got {status} {response.get_json(silent=True)}"
    assert not wrong


def test_the_table_lists_every_route_and_no_other(app):
    routes = {
        f"{method} {re.sub(r'<[^<>]*:', '<', rule.rule)}"
        for rule in app.url_map.iter_rules()
        for method in rule.methods - {"OPTIONS"} - ({"HEAD"} if "GET" in rule.methods else set())
    }
    listed = {row.route for area in AREAS.values() for row in area.ROWS}
    listed = {re.sub("^HEAD", "GET", route) if route not in routes else route for route in listed}

    assert sorted(routes - listed) == [], "Add these to a file in tests/platform/access/"
    assert sorted(listed - routes) == [], "These routes do not exist"
