from concurrent.futures import ThreadPoolExecutor

import pytest

from proactiveval.competition.access import require_team
from proactiveval.competition.audit_log import log_action
from proactiveval.competition.mail import deliver_mail
from proactiveval.errors import Forbidden
from proactiveval.storage.tables.submissions import Kind, Submission
from proactiveval.storage.tables.tracks import Phase, Track
from tests.support.platform import (
    api_client,
    bare_track,
    make_team,
    make_token,
    make_user,
    outbox,
    page_client,
    put_in_team,
)

TRACK = "/api/v1/tracks/track"


@pytest.fixture
def owner(site):
    return make_user(site, "Owner", is_admin=True)


@pytest.fixture
def track(site, owner):
    return bare_track(site, owner, team_size=3)


@pytest.fixture
def organizer(app, owner, track):
    return api_client(app, owner)


@pytest.fixture
def person(site, app, track):
    return lambda name=None: api_client(app, make_user(site, name))


def create(client, name):
    return client.post(f"{TRACK}/teams", json={"name": name, "accept_rules": True})


def invite(client, email="guest@example.org", to="team"):
    return client.post(f"{TRACK}/{to}/invitations", json={"email": email})


def accept(client, invited, accept_rules=True):
    code = invited.json["link"].rpartition("/")[2]
    return client.post(
        "/api/v1/invitations/accept", json={"code": code, "accept_rules": accept_rules}
    )


def at_once(call, *arguments):
    with ThreadPoolExecutor(len(arguments[0])) as threads:
        return sorted(response.status_code for response in threads.map(call, *arguments))


def configure(site, track, **changes):
    with site.database.write() as session:
        session.get(Track, track.id).config = track.config | changes


def add_submission(site, track, team):
    with site.database.write() as session:
        phase = Phase(track_id=track.id, slug="dev", config={"title": "Dev"})
        session.add(phase)
        session.flush()
        session.add(Submission(phase_id=phase.id, team_id=team.id, kind=Kind.IMAGE, source="x"))
    return phase


def test_an_invitation_is_mailed_needs_the_rules_and_works_once(site, person, inbox):
    ada, bob = person("Ada"), person("Bob")
    create(ada, "Owls")
    invited = invite(ada)
    deliver_mail(site)
    assert inbox.last_link() == invited.json["link"]

    assert "rules" in accept(bob, invited, accept_rules=False).json["message"]
    assert accept(bob, invited).json == {"track": "track", "team": "owls"}

    assert accept(person(), invited).status_code == 404
    team = ada.get(f"{TRACK}/team").json
    assert ([member["name"] for member in team["members"]], team["invitations"]) == (
        ["Ada", "Bob"],
        [],
    )


def test_a_team_needs_the_rules_and_a_name_of_its_own(person):
    unwilling = {"name": "Owls", "accept_rules": False}
    assert person().post(f"{TRACK}/teams", json=unwilling).status_code == 422
    assert create(person(), "Owls").status_code == 201
    assert create(person(), " OWLS\u200b").status_code == 409

    slugs = [create(person(), name).json["slug"] for name in ("Owls!", "视觉", "听觉")]

    assert slugs == ["owls-2", "team", "team-2"]


def test_open_invitations_hold_places_until_withdrawn(person):
    ada = person()
    create(ada, "Owls")
    first, *others = (invite(ada, f"{name}@example.org") for name in "abc")
    assert [invited.status_code for invited in others] == [201, 409]

    ada.delete(f"{TRACK}/invitations/{ada.get(f'{TRACK}/team').json['invitations'][0]['id']}")

    assert accept(person(), first).status_code == 404
    assert invite(ada, "c@example.org").status_code == 201


def test_a_rush_for_the_last_places_fills_exactly_those(either_database, site, track, person):
    ada = person()
    create(ada, "Owls")
    configure(site, track, team_size=9)
    invitations = [invite(ada, f"{number}@example.org") for number in range(8)]
    configure(site, track, team_size=3)

    assert at_once(accept, [person() for _ in invitations], invitations) == [200] * 2 + [409] * 6


def test_a_rush_for_one_invitation_admits_one(either_database, person):
    ada = person()
    create(ada, "Owls")
    assert at_once(accept, [person() for _ in range(6)], [invite(ada)] * 6) == [200] + [404] * 5


def test_a_person_who_asks_many_times_at_once_gets_one_team(either_database, site, app, organizer):
    ada = make_user(site)

    assert at_once(create, [api_client(app, ada) for _ in "abcdef"], "abcdef") == [201] + [409] * 5
    assert organizer.get(f"{TRACK}/teams").json["total"] == 1


def test_the_last_to_leave_frees_the_name_and_voids_their_invitations(either_database, person):
    ada = person()
    create(ada, "Owls")
    invited = invite(ada)

    assert ada.post(f"{TRACK}/team/leave").status_code == 204

    assert accept(person(), invited).status_code == 404
    assert create(ada, "Owls").json["slug"] == "owls"


def test_after_submitting_only_an_organizer_moves_people(
    either_database, site, app, track, organizer
):
    user = make_user(site)
    add_submission(site, track, make_team(site, track, "Owls", user))
    ada = api_client(app, user)
    assert "only an organizer" in ada.post(f"{TRACK}/team/leave").json["message"]

    assert organizer.delete(f"{TRACK}/teams/owls/members/{user.id}").status_code == 204

    assert organizer.get(f"{TRACK}/teams").json["rows"][0]["members"] == []
    assert create(ada, "Larks").status_code == 201


def test_a_team_competes_between_approval_and_disqualification(site, app, track, organizer):
    configure(site, track, approval=True)
    user = make_user(site)
    create(api_client(app, user), "Owls")

    def team():
        with site.database.read() as session:
            return require_team(session, user, track)

    with pytest.raises(Forbidden, match="approval"):
        team()
    organizer.patch(f"{TRACK}/teams/owls", json={"approved": True})
    phase = add_submission(site, track, team())
    organizer.patch(f"{TRACK}/teams/owls", json={"disqualified": True, "reason": "Two accounts"})

    with pytest.raises(Forbidden, match="disqualified"):
        team()
    with site.database.read() as session:
        assert session.get(Phase, phase.id).board_version == 1
    assert [mail.recipient for mail in outbox(site)] == [
        "owner@example.org",
        user.email,
        user.email,
    ]
    assert "Two accounts" in outbox(site)[-1].body
    logged = [entry["action"] for entry in organizer.get(f"{TRACK}/log").json["rows"]]
    assert logged == ["team.disqualified", "team.approved", "team.created"]


def test_a_removed_organizer_keeps_no_way_back(app, site, owner, organizer):
    user = make_user(site)
    colleague = api_client(app, user)
    accept(colleague, invite(organizer, to="organizers"))
    spare = invite(colleague, to="organizers")

    assert organizer.delete(f"{TRACK}/organizers/{user.id}").status_code == 204

    assert accept(colleague, spare).status_code == 404
    assert colleague.get(f"{TRACK}/teams").status_code == 403
    assert organizer.delete(f"{TRACK}/organizers/{owner.id}").status_code == 409


def test_mail_to_all_reaches_this_tracks_competing_teams_one_by_one(
    site, owner, track, organizer, inbox
):
    make_team(site, track, "Owls", make_user(site, "Ada"), make_user(site, "Bob"))
    make_team(site, track, "Out", make_user(site, "Cy"))
    make_team(site, bare_track(site, owner, "other"), "Elsewhere")
    organizer.patch(f"{TRACK}/teams/out", json={"disqualified": True})

    organizer.post(f"{TRACK}/mail", json={"subject": "News", "body": "One more week."})

    deliver_mail(site)
    news = [message["To"] for message in inbox.messages if message["Subject"] == "Track: News"]
    assert sorted(news) == ["ada@example.org", "bob@example.org"]


def test_lists_are_searched_as_plain_text(either_database, site, track, organizer):
    make_team(site, track, "100% Owls", make_user(site, "Ada"))
    make_team(site, track, "Larks", make_user(site, "Bob"))

    def found(search):
        rows = organizer.get(f"{TRACK}/teams", query_string={"search": search}).json["rows"]
        return [row["team"]["name"] for row in rows]

    assert [found("%"), found("BOB@"), found("_")] == [["100% Owls"], ["Larks"], []]
    assert organizer.get(f"{TRACK}/log?search=larks").json["total"] == 1
    assert organizer.get(f"{TRACK}/teams?page={10**30}").json["number"] == 1


def test_names_stay_text_on_every_page(site, app, owner, track):
    markup = '"><i>x</i>'
    user = make_user(site, markup, is_admin=True)
    founder = make_user(site, markup, email="founder@example.org")
    put_in_team(site, make_team(site, track, markup, founder), user)
    browser = page_client(app, user)
    pages = ("team", "manage/teams", "manage/log")

    for path in ("/account", "/admin/people", *(f"/tracks/track/{page}" for page in pages)):
        text = browser.get(path).text
        assert "&lt;i&gt;" in text and "<i>" not in text


def test_no_list_runs_more_queries_as_it_grows(site, app, owner, track, count_queries):
    put_in_team(site, make_team(site, track, "First"), owner)
    browser = page_client(app, owner)
    paths = ["/account", "/admin/people", "/admin/log", f"{TRACK}/teams", f"{TRACK}/log"]
    paths += [f"/tracks/track/{page}" for page in ("team", "manage/teams", "manage/log")]
    before = [count_queries(browser, path) for path in paths]

    for number in range(55):
        user = make_user(site)
        make_team(site, track, f"Team {number}", user)
        with site.database.write() as session:
            log_action(session, user, None, "account.tested")
    make_token(site, owner)
    put_in_team(site, make_team(site, bare_track(site, owner, "other"), "Second"), owner)

    assert [count_queries(browser, path) for path in paths] == before
    assert len(browser.get(f"{TRACK}/teams?page=2").json["rows"]) == 6


def test_an_organizer_is_not_asked_to_take_part(site, app, owner, track):
    organizer, stranger = page_client(app, owner), page_client(app, make_user(site))
    assert "Take part" in stranger.get("/tracks/track").text
    assert "Take part" not in organizer.get("/tracks/track").text
    assert "Create the team" in stranger.get("/tracks/track/team").text
    assert "Create the team" not in organizer.get("/tracks/track/team").text
