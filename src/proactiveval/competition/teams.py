"""Teams: making, finding and leaving them."""

from contextlib import suppress
from itertools import chain, count

from sqlalchemy.exc import IntegrityError
from sqlmodel import Session, col, delete, select

from proactiveval.competition.access import (
    is_organizer,
    members,
    organizers,
    require_membership,
    team_of,
)
from proactiveval.competition.audit_log import log_action
from proactiveval.competition.lookup import lock_track
from proactiveval.competition.mail import queue_mail
from proactiveval.competition.names import LONGEST_SLUG, clean_name, slugify
from proactiveval.errors import Conflict, InputError, NotFound
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.audit_log import LoggedAction
from proactiveval.storage.tables.submissions import Submission
from proactiveval.storage.tables.teams import Invitation, Membership, Team
from proactiveval.storage.tables.tracks import Track

# What is left of a slug when it is numbered.
STEM_LENGTH = LONGEST_SLUG - 8


def get_team(session: Session, track: Track, slug: str) -> Team:
    team = session.exec(select(Team).where(Team.track_id == track.id, Team.slug == slug)).first()
    if team is None:
        raise NotFound(f"The track '{track.slug}' has no team '{slug}'.")
    return team


def teams_of(session: Session, user: User) -> list[tuple[Team, Track]]:
    joined = select(Team, Track).join(Track).join(Membership, col(Membership.team_id) == Team.id)
    return list(session.exec(joined.where(Membership.user_id == user.id).order_by(col(Team.id))))


def create_team(
    session: Session, user: User, track: Track, name: str, *, accept_rules: bool = True
) -> Team:
    lock_track(session, track)
    name = clean_name(name, "team name")
    team = Team(
        track_id=track.id,
        slug=_free_slug(session, track, name),
        name=name,
        approved=not track.config.get("approval"),
    )
    session.add(team)
    session.flush()
    add_member(session, user, track, team, accept_rules=accept_rules)
    log_action(session, user, track, "team.created", team=team.slug)
    if not team.approved:
        queue_mail(
            session,
            organizers(session, track),
            f"{track.config['title']}: a team waits for approval",
            f"The team '{team.name}' has registered. Approve it under Manage, then Teams.",
        )
    return team


def add_member(
    session: Session, user: User, track: Track, team: Team, *, accept_rules: bool = True
) -> None:
    if not accept_rules:
        raise InputError("Accept the track's rules to take part.")
    if present := team_of(session, user, track):
        raise Conflict(f"You are already in the team '{present.name}', and may be in only one.")
    if is_organizer(session, user, track) or _was_organizer(session, user, track):
        raise Conflict(
            "A track's organizers, past ones too, and the site's administrators can know its "
            "hidden data, so they cannot be in a team. Organizers enter systems as baselines."
        )
    session.add(Membership(user_id=user.id, track_id=track.id, team_id=team.id))
    session.flush()


def leave_team(session: Session, user: User, track: Track) -> None:
    lock_track(session, track)
    team = require_membership(session, user, track)
    entries = select(Submission.id).where(
        Submission.team_id == team.id, col(Submission.smoke_only).is_(False)
    )
    # Otherwise a new team would be a way to a new quota, or out of a disqualification.
    if team.disqualified or session.exec(entries.limit(1)).first():
        raise Conflict(
            "Once a team has submitted or is disqualified, only an organizer can take you out of "
            "it. Contact the track's organizers."
        )
    log_action(session, user, track, "team.left", team=team.slug)
    drop_member(session, team, user)


def drop_member(session: Session, team: Team, member: User) -> None:
    """Their invitations go with them, and so does a team that has nothing else."""
    session.exec(delete(Membership).filter_by(team_id=team.id, user_id=member.id))
    session.exec(delete(Invitation).filter_by(team_id=team.id, invited_by=member.id))
    if not team.disqualified and not members(session, team):
        with suppress(IntegrityError), session.begin_nested():
            session.exec(delete(Team).filter_by(id=team.id))


def _was_organizer(session: Session, user: User, track: Track) -> bool:
    removals = select(LoggedAction.details).filter_by(track_id=track.id, action="organizer.removed")
    return any(details["email"] == user.email for details in session.exec(removals))


def _free_slug(session: Session, track: Track, name: str) -> str:
    whole = slugify(name) or "team"
    stem = whole[:STEM_LENGTH].rstrip("-")
    # Equal names have the same stem, so no other team need be read.
    alike = select(Team.slug, Team.name).where(col(Team.slug).startswith(stem))
    taken = dict(session.exec(alike.where(Team.track_id == track.id)).all())
    if name.casefold() in (other.casefold() for other in taken.values()):
        raise Conflict(f"A team is already called '{name}'. Choose another name.")
    slugs = chain([whole], (f"{stem}-{number}" for number in count(2)))
    return next(slug for slug in slugs if slug not in taken)
