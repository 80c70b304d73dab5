"""Nobody who can see a track's hidden data is in one of its teams."""

import pytest

from proactiveval.competition.access import is_organizer, team_of
from proactiveval.competition.administration import appoint_admin
from proactiveval.competition.invitations import accept_invitation, invite_member, invite_organizer
from proactiveval.competition.roster import remove_organizer
from proactiveval.competition.teams import create_team, leave_team
from proactiveval.errors import Conflict
from tests.support.platform import bare_track, make_user


@pytest.fixture
def owner(site):
    return make_user(site)


@pytest.fixture
def track(site, owner):
    return bare_track(site, owner)


@pytest.fixture
def member(site, track):
    user = make_user(site)
    do(site, create_team, user, track, "Owls")
    return user


def do(site, change, *arguments, **options):
    with site.database.write() as session:
        return change(session, *arguments, **options)


def accept(site, user, link):
    do(site, accept_invitation, user, link.rpartition("/")[2], accept_rules=True)


@pytest.mark.parametrize("role", ["organizer", "past organizer", "administrator"])
def test_whoever_knows_hidden_data_neither_creates_nor_joins_a_team(
    site, owner, track, member, role
):
    insider = make_user(site, is_admin=role == "administrator")
    if role != "administrator":
        accept(site, insider, invite_organizer(site, owner, track, insider.email))
    if role == "past organizer":
        do(site, remove_organizer, insider, track, insider.id)

    with pytest.raises(Conflict, match="hidden data"):
        do(site, create_team, insider, track, "Insiders")
    with pytest.raises(Conflict, match="hidden data"):
        accept(site, insider, invite_member(site, member, track, insider.email))

    assert do(site, team_of, insider, track) is None


def test_an_organizer_may_compete_on_another_track(site, owner, track):
    other = bare_track(site, make_user(site), "other")

    assert do(site, create_team, owner, other, "Guests").slug == "guests"


def test_a_member_is_promoted_only_after_leaving_the_team(site, owner, track, member):
    link = invite_organizer(site, owner, track, member.email)

    with pytest.raises(Conflict, match="in the team 'Owls'"):
        accept(site, member, link)
    with pytest.raises(Conflict, match="in the team 'Owls'"):
        do(site, appoint_admin, member.email)

    do(site, leave_team, member, track)
    accept(site, member, link)
    assert do(site, is_organizer, member, track)


def test_long_names_that_begin_alike_get_slugs_of_their_own(site, track):
    names = [f"{'Word ' * 12}{ending}" for ending in "abc"]

    slugs = [do(site, create_team, make_user(site), track, name).slug for name in names]

    assert slugs == ["word-" * 9 + "wor", "word-" * 8 + "2", "word-" * 8 + "3"]
    with pytest.raises(Conflict, match="already called"):
        do(site, create_team, make_user(site), track, names[2].upper())
