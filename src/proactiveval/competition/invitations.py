"""Invitations to a team, or to a track's organizers.

The link is what admits someone. An address only says where to send it, so an invitation neither
tells who has an account nor falls to whoever registers that address first.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlmodel import Session, col, delete, select

from proactiveval.competition.access import (
    members,
    organizers,
    require_membership,
    require_organizer,
    team_of,
)
from proactiveval.competition.audit_log import log_action
from proactiveval.competition.credentials import digest_of, new_code
from proactiveval.competition.lookup import lock_track, track_config
from proactiveval.competition.mail import queue_mail_to, sends_mail
from proactiveval.competition.names import clean_email
from proactiveval.competition.site import Site
from proactiveval.competition.teams import add_member
from proactiveval.errors import Conflict, Forbidden, NotFound
from proactiveval.storage.columns import now
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.teams import Invitation, Team
from proactiveval.storage.tables.tracks import Organizer, Track

INVITATION_DAYS = 14


@dataclass(frozen=True)
class Offer:
    """What an invitation leads to. With no team, it is a place among the organizers."""

    invitation: Invitation
    track: Track
    team: Team | None


def team_size(track: Track) -> int:
    return track_config(track).team_size


def invite_member(site: Site, user: User, track: Track, email: str) -> str:
    """The link, which is also mailed if the site sends mail."""
    with site.database.write() as session:
        lock_track(session, track)
        team = require_membership(session, user, track)
        _require_room(session, track, team)
        waiting = {invitation.email for invitation in pending(session, track, team)}
        if len(members(session, team)) + len(waiting | {clean_email(email)}) > team_size(track):
            raise Conflict(
                f"A team has at most {team_size(track)} members, and open invitations hold the "
                "other places. Withdraw one first."
            )
        return _invite(site, session, user, track, team, email)


def invite_organizer(site: Site, user: User, track: Track, email: str) -> str:
    with site.database.write() as session:
        lock_track(session, track)
        require_organizer(session, user, track)
        return _invite(site, session, user, track, None, email)


def pending(session: Session, track: Track, team: Team | None) -> list[Invitation]:
    sent = select(Invitation).filter_by(track_id=track.id, team_id=team.id if team else None)
    return list(
        session.exec(sent.where(Invitation.expires_at > now()).order_by(col(Invitation.id)))
    )


def withdraw_invitation(
    session: Session, user: User, track: Track, invitation_id: int
) -> Invitation:
    invitation = session.get(Invitation, invitation_id)
    team = team_of(session, user, track)
    if invitation and invitation.track_id == track.id:
        if invitation.team_id is None:
            require_organizer(session, user, track)
        if invitation.team_id is None or (team and team.id == invitation.team_id):
            session.delete(invitation)
            log_action(session, user, track, "invitation.withdrawn", email=invitation.email)
            return invitation
    raise NotFound("There is no such open invitation. It may have been accepted or withdrawn.")


def find_offer(session: Session, code: str) -> Offer:
    found = session.exec(
        select(Invitation, Track, Team)
        .join(Track, col(Track.id) == Invitation.track_id)
        .outerjoin(Team, col(Team.id) == Invitation.team_id)
        .where(Invitation.digest == digest_of(code), Invitation.expires_at > now())
    ).first()
    if found is None:
        raise NotFound("This invitation is used up, withdrawn or out of date. Ask for a new one.")
    return Offer(*found)


def accept_invitation(session: Session, user: User, code: str, *, accept_rules: bool) -> Offer:
    lock_track(session, find_offer(session, code).track)
    # Someone else may have used it while we waited for the lock.
    session.expire_all()
    offer = find_offer(session, code)
    track, team = offer.track, offer.team
    if team:
        _require_room(session, track, team)
        add_member(session, user, track, team, accept_rules=accept_rules)
        log_action(session, user, track, "team.joined", team=team.slug)
    elif any(other.id == user.id for other in organizers(session, track)):
        raise Conflict("You are already an organizer of this track.")
    elif own := team_of(session, user, track):
        raise Conflict(
            f"You are in the team '{own.name}', and organizers see hidden data. Leave the team "
            "first, or ask an organizer to take you out of it."
        )
    else:
        session.add(Organizer(user_id=user.id, track_id=track.id))
        log_action(session, user, track, "organizer.joined", email=user.email)
    session.delete(offer.invitation)
    return offer


def _require_room(session: Session, track: Track, team: Team) -> None:
    if team.disqualified:
        raise Forbidden(f"The team '{team.name}' is disqualified, and takes no new members.")
    if len(members(session, team)) >= team_size(track):
        raise Conflict(f"The team is full: this track allows {team_size(track)} in a team.")


def _invite(
    site: Site, session: Session, user: User, track: Track, team: Team | None, email: str
) -> str:
    place: dict[str, Any] = {
        "track_id": track.id,
        "team_id": team.id if team else None,
        "email": clean_email(email),
    }
    session.exec(delete(Invitation).filter_by(**place))
    code = new_code()
    expires_at = now() + timedelta(days=INVITATION_DAYS)
    session.add(
        Invitation(**place, invited_by=user.id, digest=digest_of(code), expires_at=expires_at)
    )
    action = "team.invited" if team else "organizer.invited"
    log_action(session, user, track, action, email=place["email"])
    link = site.url(f"/invitations/{code}")
    if sends_mail():
        group = f"the team '{team.name}'" if team else "the organizers"
        body = (
            f"{user.name} ({user.email}) invites you to join {group} of "
            f"{track.config['title']}:\n\n{link}\n\n"
            f"The link works once, for {INVITATION_DAYS} days."
        )
        queue_mail_to(session, [place["email"]], f"{track.config['title']}: an invitation", body)
    return link
