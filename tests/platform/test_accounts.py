import json
from datetime import timedelta

import pytest
from sqlmodel import select, update
from typer.testing import CliRunner

from proactiveval.cli import build_app
from proactiveval.competition import password_links
from proactiveval.competition.mail import deliver_mail
from proactiveval.platform.app import create_app
from proactiveval.storage.columns import now
from proactiveval.storage.tables.accounts import ApiToken, RateCounter
from tests.support.platform import (
    api_client,
    bare_track,
    make_team,
    make_user,
    page_client,
    put_in_team,
)

API = "/api/v1/account"
PASSWORD = "a long password"
ADA = {"email": "ada@example.org", "password": PASSWORD}

pytestmark = pytest.mark.usefixtures("quick_hashes")


def use_link(client, link, password=PASSWORD):
    return client.post(f"{API}/links", json={"code": link.rpartition("/")[2], "password": password})


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_a_newcomer_signs_up_by_mail_and_the_link_works_once(either_database, site, client, inbox):
    asked = {"email": " Ada@Example.org", "name": "Ada"}
    assert client.post(f"{API}/sign-up", json=asked).status_code == 202
    assert client.post(f"{API}/sign-in", json=ADA).status_code == 422
    deliver_mail(site)

    assert "10 to 256" in use_link(client, inbox.last_link(), "short").json["message"]
    assert use_link(client, inbox.last_link()).status_code == 200
    assert use_link(client, inbox.last_link(), "another password").status_code == 404

    token = client.post(f"{API}/sign-in", json=ADA).json["token"]
    assert client.get(API, headers=bearer(token)).json["name"] == "Ada"


def test_a_link_never_names_the_host_that_the_request_claimed(site, client, inbox):
    make_user(site, "Ada")
    site.serves_at("http://127.0.0.1:8123")
    claimed = {"Host": "elsewhere.example", "X-Forwarded-Host": "elsewhere.example"}

    client.post(f"{API}/reset", json={"email": ADA["email"]}, headers=claimed)

    deliver_mail(site)
    assert inbox.last_link().startswith("http://127.0.0.1:8123/account/links/")


@pytest.mark.parametrize(
    ("call", "fields"),
    [("sign-up", {"name": "Else"}), ("reset", {}), ("sign-in", {"password": "a wrong guess"})],
)
def test_no_answer_tells_whether_an_address_has_an_account(site, client, inbox, call, fields):
    make_user(site, "Ada", password=PASSWORD)

    known, unknown = (
        client.post(f"{API}/{call}", json={"email": f"{name}@example.org", **fields})
        for name in ("ada", "bob")
    )

    assert (known.status, known.text) == (unknown.status, unknown.text.replace("bob", "ada"))
    assert client.post(f"{API}/sign-in", json=ADA).status_code == 201


def test_a_reset_ends_the_old_sessions_tokens_and_links(site, app, client, inbox):
    ada = make_user(site, "Ada", password="the old password")
    browser, script = page_client(app, ada), api_client(app, ada)
    links = []
    for _ in range(2):
        client.post(f"{API}/reset", json={"email": ada.email})
        deliver_mail(site)
        links.append(inbox.last_link())
    assert browser.get(API).status_code == script.get(API).status_code == 200

    use_link(client, links[0])

    assert browser.get(API).status_code == script.get(API).status_code == 401
    assert use_link(client, links[1]).status_code == 404


def test_a_link_goes_out_of_date(site, client, inbox, monkeypatch):
    client.post(f"{API}/sign-up", json={"email": ADA["email"], "name": "Ada"})
    deliver_mail(site)
    monkeypatch.setattr(password_links, "now", lambda: now() + timedelta(hours=49))

    assert "out of date" in use_link(client, inbox.last_link()).json["message"]


def test_changing_the_password_ends_the_other_sessions(site, app):
    ada = make_user(site, "Ada", password=PASSWORD)
    here, elsewhere = page_client(app, ada), page_client(app, ada)
    change = {"current": "a wrong guess", "new": "a new password"}
    assert here.post("/account/password", data=change).status_code == 422

    here.post("/account/password", data=change | {"current": PASSWORD})

    assert (here.get(API).status_code, elsewhere.get(API).status_code) == (200, 401)


def test_a_token_is_stored_hashed_and_can_be_revoked(site, app, client):
    browser = page_client(app, make_user(site))
    token = browser.post(f"{API}/tokens", json={"label": "Laptop"}).json["token"]
    with site.database.read() as session:
        stored = session.exec(select(ApiToken)).one()
    assert token[4:] not in stored.model_dump_json() + browser.get("/account").text
    assert client.get(API, headers=bearer(token)).status_code == 200

    browser.delete(f"{API}/tokens/{stored.id}")

    assert "revoked" in client.get(API, headers=bearer(token)).json["message"]


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/account?a=1", "/account?a=1")]
    + [(url, "/") for url in ("//x.example", "/\\x.example", "/\t/x.example", "http://x.example")],
)
def test_signing_in_leads_back_only_to_this_site(site, app, wanted, reached):
    make_user(site, "Ada", password=PASSWORD)

    response = page_client(app).post("/account/sign-in", query_string={"next": wanted}, data=ADA)

    assert response.location == reached


def test_guesses_are_counted_across_processes_pages_and_api(either_database, site, app, client):
    make_user(site, "Ada", password=PASSWORD)
    guess = {"email": "ADA@example.org", "password": "a wrong guess"}
    other_process = page_client(create_app(site))
    assert client.post(f"{API}/sign-in", json=ADA).status_code == 201, "which is not counted"
    for _ in range(5):
        assert client.post(f"{API}/sign-in", json=guess).status_code == 422
        assert other_process.post("/account/sign-in", data=guess).status_code == 422

    refused = client.post(f"{API}/sign-in", json=ADA, headers={"X-Forwarded-For": "192.0.2.1"})

    assert refused.status_code == 429
    assert 0 < int(refused.headers["Retry-After"]) <= 902
    from_elsewhere = {"REMOTE_ADDR": "192.0.2.1"}
    assert client.post(f"{API}/sign-in", json=ADA, environ_base=from_elsewhere).status_code == 201


def test_behind_a_trusted_proxy_each_caller_has_a_count_of_their_own(site, monkeypatch):
    monkeypatch.setenv("PROACTIVEVAL_TRUSTED_PROXIES", "1")
    client = create_app(site).test_client()

    def reset(number, forwarded):
        asked = {"email": f"{number}@example.org"}
        headers = {"X-Forwarded-For": forwarded}
        return client.post(f"{API}/reset", json=asked, headers=headers).status_code

    assert [reset(n, f"192.0.2.{n}, 2001:db8::{n}") for n in range(61)] == [202] * 60 + [429]
    assert reset(0, "192.0.2.7") == 202


def test_a_count_starts_again_when_its_time_is_up(site, client):
    for _ in range(6):
        client.post(f"{API}/reset", json={"email": "a@b.org"})
    with site.database.write() as session:
        session.exec(update(RateCounter).values(expires_at=RateCounter.expires_at - 3601))

    assert client.post(f"{API}/reset", json={"email": "a@b.org"}).status_code == 202


def test_one_address_cannot_be_flooded_with_links(client):
    statuses = [
        client.post(f"{API}/reset", json={"email": "a@b.org"}).status_code for _ in range(6)
    ]
    assert statuses == [202] * 5 + [429]


class TestWithNoMailServer:
    @pytest.fixture
    def ours(self, site):
        self.organizer = make_user(site)
        return bare_track(site, self.organizer, "ours")

    @pytest.fixture
    def ask(self, app, ours):
        organizer = api_client(app, self.organizer)
        return lambda email: organizer.post(
            "/api/v1/tracks/ours/password-links", json={"email": email}
        )

    def test_an_organizer_lets_in_a_newcomer(self, client, ask):
        signed_up = client.post(f"{API}/sign-up", json={"email": ADA["email"], "name": "Ada"})
        assert "Ask an organizer" in signed_up.json["message"]

        use_link(client, ask(ADA["email"]).json["link"])

        assert client.post(f"{API}/sign-in", json=ADA).status_code == 201

    def test_an_organizer_gets_no_link_to_an_account_with_other_powers(self, site, ours, ask):
        admin = make_user(site, is_admin=True, verified=False)
        creator = make_user(site, may_create_tracks=True)
        their_organizer, in_both, ours_only, in_none = (make_user(site) for _ in range(4))
        make_team(site, bare_track(site, their_organizer, "theirs"), "Theirs", in_both)
        team = make_team(site, ours, "Ours", creator, their_organizer, in_both, ours_only)
        put_in_team(site, team, admin)

        for user in (admin, creator, their_organizer, in_both, in_none):
            assert ask(user.email).status_code == 403
        assert ask(ours_only.email).status_code == 201

    def test_a_kept_link_dies_when_its_account_joins_another_track(self, site, client, ours, ask):
        member = make_user(site)
        make_team(site, ours, "Ours", member)
        link = ask(member.email).json["link"]

        make_team(site, bare_track(site, make_user(site), "theirs"), "Theirs", member)

        assert use_link(client, link).status_code == 404

    def test_an_address_claimed_early_gives_no_way_into_an_administrator(self, client, ask):
        use_link(client, ask(ADA["email"]).json["link"])
        token = client.post(f"{API}/sign-in", json=ADA).json["token"]

        CliRunner().invoke(build_app(), ["admin", ADA["email"]])

        assert client.get(API, headers=bearer(token)).status_code == 401
        assert client.post(f"{API}/sign-in", json=ADA).status_code == 422

    def test_once_mail_is_set_up_organizers_hand_out_nothing(self, ask, inbox):
        assert ask(ADA["email"]).status_code == 409


def test_the_first_administrator_comes_from_the_command_line(site, client):
    member = make_user(site)
    command = ["admin", ADA["email"], "--token", "--json"]
    made = json.loads(CliRunner().invoke(build_app(), command).stdout)

    assert use_link(client, made["link"]).json["is_admin"]

    rights = {"json": {"may_create_tracks": True}, "headers": bearer(made["token"])}
    assert client.patch(f"/api/v1/admin/people/{member.id}", **rights).json["may_create_tracks"]


def test_signing_out_ends_every_copy_of_the_session(site, app):
    user = make_user(site)
    here, copy = page_client(app, user), page_client(app, user)

    here.post("/account/sign-out")

    assert copy.get("/account").status_code == 302
