"""What organizers do with a track's teams, and with each other."""

from dataclasses import dataclass, replace
from typing import Any

from sqlmodel import Session, col, delete, or_, select

from proactiveval.competition.access import members, organizers, require_organizer
from proactiveval.competition.audit_log import log_action
from proactiveval.competition.lookup import lock_track, locked_phases, touch_board
from proactiveval.competition.mail import queue_mail, queue_mail_to, sends_mail
from proactiveval.competition.paging import Page, contains, page_of
from proactiveval.competition.teams import drop_member, get_team
from proactiveval.errors import Conflict, InputError, NotFound
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.teams import Invitation, Membership, Team
from proactiveval.storage.tables.tracks import Organizer, Track

LONGEST_SUBJECT = 200
LONGEST_MESSAGE = 20_000


@dataclass(frozen=True)
class Lineup:
    team: Team
    members: list[User]


def list_teams(
    session: Session, user: User, track: Track, page: int = 1, search: str = ""
) -> Page[Lineup]:
    """Teams that wait for approval come first. The search also looks at members."""
    require_organizer(session, user, track)
    by_member = select(Membership.team_id).join(User).where(contains(search, User.name, User.email))
    matches = or_(contains(search, Team.name, Team.slug), col(Team.id).in_(by_member))
    teams = select(Team).filter_by(track_id=track.id, is_baseline=False).where(matches)
    order = col(Team.disqualified), col(Team.approved), col(Team.slug)
    found: Page[Any] = page_of(session, teams.order_by(*order), page)
    lineups = {team.id: Lineup(team, []) for team in found.rows}
    people = select(Membership.team_id, User).join(User).where(col(Membership.team_id).in_(lineups))
    for team_id, member in session.exec(people.order_by(col(Membership.id))):
        lineups[team_id].members.append(member)
    return replace(found, rows=list(lineups.values()))


def set_standing(
    session: Session,
    user: User,
    track: Track,
    slug: str,
    *,
    approved: bool | None = None,
    disqualified: bool | None = None,
    reason: str = "",
) -> Team:
    """Changes what is not None, and tells the team."""
    require_organizer(session, user, track)
    lock_track(session, track)
    phases = locked_phases(session, track)
    team = get_team(session, track, slug)
    changes = []
    if approved not in (None, team.approved):
        team.approved = bool(approved)
        changes.append("approved" if approved else "suspended")
    if disqualified not in (None, team.disqualified):
        team.disqualified = bool(disqualified)
        changes.append("disqualified" if disqualified else "reinstated")
        for phase in phases:
            # Whoever this lifts into the top advances too.
            phase.advanced_at = None
            touch_board(session, phase.id)
    for change in changes:
        log_action(session, user, track, f"team.{change}", team=team.slug, reason=reason)
        queue_mail(
            session,
            members(session, team),
            f"{track.config['title']}: your team is {change}",
            f"The organizers have {change} the team '{team.name}'.\n\n{reason}".strip(),
        )
    return team


def remove_member(session: Session, user: User, track: Track, slug: str, member_id: int) -> None:
    require_organizer(session, user, track)
    lock_track(session, track)
    team = get_team(session, track, slug)
    member = _among(members(session, team), member_id, "a member of this team")
    log_action(session, user, track, "team.member_removed", team=team.slug, email=member.email)
    queue_mail(
        session,
        [member],
        f"{track.config['title']}: you are out of your team",
        f"The organizers have taken you out of the team '{team.name}'.",
    )
    drop_member(session, team, member)


def list_organizers(session: Session, user: User, track: Track) -> list[User]:
    require_organizer(session, user, track)
    return organizers(session, track)


def remove_organizer(session: Session, user: User, track: Track, organizer_id: int) -> None:
    lock_track(session, track)
    present = list_organizers(session, user, track)
    leaving = _among(present, organizer_id, "an organizer of this track")
    if len(present) == 1:
        raise Conflict("A track needs an organizer. Invite another one first.")
    session.exec(delete(Organizer).filter_by(track_id=track.id, user_id=leaving.id))
    # They could otherwise come back through a link of their own.
    session.exec(
        delete(Invitation).filter_by(track_id=track.id, team_id=None, invited_by=leaving.id)
    )
    log_action(session, user, track, "organizer.removed", email=leaving.email)


def mail_teams(session: Session, user: User, track: Track, subject: str, body: str) -> int:
    """Writes to each member of every team that is not disqualified, and says how many."""
    require_organizer(session, user, track)
    if not 0 < len(subject.strip()) <= LONGEST_SUBJECT:
        raise InputError(f"Give a subject of 1 to {LONGEST_SUBJECT} characters.")
    if not 0 < len(body.strip()) <= LONGEST_MESSAGE:
        raise InputError(f"Give a message of 1 to {LONGEST_MESSAGE} characters.")
    if not sends_mail():
        raise Conflict(
            "This site sends no mail. Post an announcement, or ask an administrator to set "
            "PROACTIVEVAL_SMTP_HOST."
        )
    people = select(User.email).join(Membership).join(Team).where(Team.track_id == track.id)
    recipients = session.exec(people.where(~col(Team.disqualified))).all()
    title = track.config["title"]
    signed = f"{body.strip()}\n\n-- \n{user.name} ({user.email}), for the organizers of {title}"
    queue_mail_to(session, recipients, f"{title}: {subject}", signed)
    log_action(session, user, track, "mail.sent", subject=subject, recipients=len(recipients))
    return len(recipients)


def _among(people: list[User], user_id: int, role: str) -> User:
    for person in people:
        if person.id == user_id:
            return person
    raise NotFound(f"That person is not {role}.")
