"""A site of the test's own, its web application, and people to use it."""

import threading
from contextlib import contextmanager
from functools import partial
from itertools import count

import pytest

_numbers = count(1)


@pytest.fixture
def site(settings, database):
    from proactiveval.competition.site import Site

    return Site(settings, database)


@pytest.fixture(scope="session")
def compiled_templates(tmp_path_factory):
    from jinja2 import FileSystemBytecodeCache

    return FileSystemBytecodeCache(str(tmp_path_factory.mktemp("templates")))


@pytest.fixture(scope="session", autouse=True)
def compiled_routes():
    """Werkzeug compiles two functions for each route, which is nine tenths of making an app."""
    from werkzeug.routing import Rule

    compile_anew, compiled = Rule._compile_builder, {}

    def compile_once(rule, append_unknown=True):
        key = (rule.rule, rule.subdomain, repr(rule.defaults), append_unknown)
        if key not in compiled:
            compiled[key] = compile_anew(rule, append_unknown)
        return compiled[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Rule, "_compile_builder", compile_once)
        yield


@pytest.fixture(scope="module")
def quick_hashes():
    """The same scrypt, with a cost that does not slow down a module full of passwords."""
    from proactiveval.competition import credentials

    quick = partial(credentials.generate_password_hash, method="scrypt:1024:8:1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(credentials, "generate_password_hash", quick)
        yield


@pytest.fixture
def app(site, compiled_templates):
    from proactiveval.platform.app import create_app

    app = create_app(site)
    app.jinja_env.bytecode_cache = compiled_templates
    app.testing = True
    return app


@pytest.fixture
def client(app):
    """A visitor."""
    return app.test_client()


@pytest.fixture
def live_server(app, site):
    """The address of the application, served on loopback by threads of this process."""
    from werkzeug.serving import make_server

    server = make_server("127.0.0.1", 0, app, threaded=True)
    site.serves_at(f"http://127.0.0.1:{server.port}")
    thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
    thread.start()
    yield site.url()
    server.shutdown()
    thread.join()


def make_user(site, name=None, **options):
    """Options are those of `create_user`: password, is_admin, may_create_tracks."""
    from proactiveval.competition.accounts import create_user
    from proactiveval.competition.names import slugify

    name = name or f"Person {next(_numbers)}"
    email = options.pop("email", None) or f"{slugify(name) or next(_numbers)}@example.org"
    with site.database.write() as session:
        return create_user(session, email, name, **options)


def make_token(site, user):
    from proactiveval.competition.tokens import issue_token

    with site.database.write() as session:
        return issue_token(session, user, "test")


def make_team(site, track, name, *members):
    """An approved team of the given users, or of one new user."""
    from proactiveval.competition.teams import add_member, create_team

    first, *others = members or [make_user(site)]
    with site.database.write() as session:
        team = create_team(session, first, track, name)
        team.approved = True
        for other in others:
            add_member(session, other, track, team)
    return team


def put_in_team(site, team, user):
    """Even someone who may not join, such as an administrator, who then sees every page."""
    from proactiveval.storage.tables.teams import Membership

    with site.database.write() as session:
        session.add(Membership(user_id=user.id, track_id=team.track_id, team_id=team.id))


def bare_track(site, organizer, slug="track", **config):
    """A track with no phase or data set."""
    from proactiveval.storage.tables.tracks import Organizer, Track

    with site.database.write() as session:
        track = Track(slug=slug, config={"title": slug.title(), **config})
        session.add(track)
        session.flush()
        session.add(Organizer(user_id=organizer.id, track_id=track.id))
    return track


def api_client(app, user):
    """A client that sends a token of the user's."""
    client = app.test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {make_token(app.extensions['site'], user)}"
    return client


def session_cookie(app, user):
    """A session cookie, signed in unless the user is None, and the CSRF token that fits it."""
    from flask import session
    from flask_wtf.csrf import generate_csrf

    from proactiveval.platform.context import start_session

    with app.test_request_context():
        if user:
            start_session(user)
        token = generate_csrf()
        return app.session_interface.get_signing_serializer(app).dumps(dict(session)), token


def page_client(app, user=None):
    """A client with the user's session cookie, whose posts pass the CSRF check."""
    client = app.test_client()
    cookie, client.environ_base["HTTP_X_CSRFTOKEN"] = session_cookie(app, user)
    client.set_cookie("session", cookie)
    return client


def outbox(site):
    """The mail that is waiting: rows with recipient, subject and body."""
    from sqlmodel import select

    from proactiveval.storage.tables.mail import Mail

    with site.database.read() as session:
        return session.exec(select(Mail).order_by(Mail.id)).all()


@contextmanager
def recorded_queries(site):
    from sqlalchemy import event

    statements = []

    def record(_connection, _cursor, statement, *_):
        statements.append(statement)

    event.listen(site.database.engine, "before_cursor_execute", record)
    try:
        yield statements
    finally:
        event.remove(site.database.engine, "before_cursor_execute", record)


@pytest.fixture
def count_queries(site):
    """`count_queries(client, path)`: how many statements a successful GET runs."""

    def count_for(client, path):
        site.url()
        with recorded_queries(site) as statements:
            assert client.get(path).status_code == 200
        return len(statements)

    return count_for
