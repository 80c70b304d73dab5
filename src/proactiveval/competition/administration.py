"""What only administrators do."""

from sqlmodel import Session, col, select

from proactiveval.competition.access import require_admin
from proactiveval.competition.accounts import replace_password, revoke_all_tokens
from proactiveval.competition.audit_log import log_action
from proactiveval.competition.paging import Page, contains, page_of
from proactiveval.competition.password_links import find_or_add_user
from proactiveval.competition.teams import teams_of
from proactiveval.errors import Conflict, NotFound
from proactiveval.storage.tables.accounts import User


def appoint_admin(session: Session, email: str) -> User:
    """For whoever has a shell on the server."""
    user = find_or_add_user(session, email)
    if not user.is_admin:
        if joined := teams_of(session, user):
            team, track = joined[0]
            raise Conflict(
                f"{user.email} is in the team '{team.name}' on the track '{track.slug}', and an "
                "administrator sees hidden data. Take them out of it first, or use another address."
            )
        # An organizer may have handed out this account's link, and kept a way in.
        replace_password(session, user, None)
        revoke_all_tokens(session, user)
        user.is_admin = user.may_create_tracks = True
        log_action(session, None, None, "account.made_admin", email=user.email)
    return user


def first_admin(session: Session) -> User | None:
    return session.exec(select(User).where(col(User.is_admin)).order_by(col(User.id))).first()


def has_admin(session: Session) -> bool:
    return first_admin(session) is not None


def list_people(session: Session, admin: User, page: int = 1, search: str = "") -> Page[User]:
    require_admin(admin)
    people = select(User).where(contains(search, User.name, User.email))
    order = col(User.is_admin).desc(), col(User.may_create_tracks).desc(), col(User.email)
    return page_of(session, people.order_by(*order), page)


def allow_tracks(session: Session, admin: User, user_id: int, allowed: bool) -> User:
    require_admin(admin)
    user = session.get(User, user_id)
    if user is None:
        raise NotFound(f"There is no account number {user_id}.")
    if user.is_admin and not allowed:
        raise Conflict("An administrator may always create tracks.")
    user.may_create_tracks = allowed
    action = "account.may_create_tracks" if allowed else "account.may_not_create_tracks"
    log_action(session, admin, None, action, email=user.email)
    return user
