"""Which site an organizer's command is for: that of `login`, or this machine's own."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from proactiveval.client.credentials import ClientSettings, Credentials, load_credentials
from proactiveval.errors import InputError, NotSignedIn
from proactiveval.host import require_posix
from proactiveval.settings import Settings

if TYPE_CHECKING:
    from proactiveval.competition.site import Site
    from proactiveval.storage.tables.accounts import User

LOCAL_SITE = "Managing a site on this machine, without `proactiveval login URL`,"


def chosen_site() -> Credentials | None:
    try:
        return load_credentials()
    except NotSignedIn:
        if ClientSettings().url:
            raise
        return None


@contextmanager
def own_site(email: str | None) -> Iterator[tuple["Site", "User"]]:
    """This machine's site, with the account of that address or else its first administrator."""
    require_posix(LOCAL_SITE)
    from proactiveval.competition.accounts import find_user
    from proactiveval.competition.administration import first_admin
    from proactiveval.competition.site import open_site

    with closing(open_site(Settings())) as site:
        with site.database.read() as session:
            user = find_user(session, email) if email else first_admin(session)
        if user is None:
            lacking = f"account {email}" if email else "administrator"
            raise InputError(
                f"The site on this machine has no {lacking}. "
                "Run `proactiveval admin EMAIL` here, or `proactiveval login URL` for another site."
            )
        yield site, user
