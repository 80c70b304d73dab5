"""Mail goes through an outbox, so it is sent if and only if its cause was committed."""

import logging
import smtplib
from collections.abc import Iterable
from contextlib import closing
from datetime import timedelta

from sqlmodel import Session, col, delete, insert, select, update

from proactiveval.competition.site import Site
from proactiveval.competition.smtp import MailSettings, connect, send
from proactiveval.storage.columns import now
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.mail import Mail

CLAIM = timedelta(minutes=10)
FIRST_RETRY = timedelta(seconds=30)
KEPT = timedelta(days=3)

log = logging.getLogger(__name__)


def queue_mail(session: Session, users: Iterable[User], subject: str, body: str) -> None:
    """A plain-text message to each user, in the caller's transaction."""
    queue_mail_to(session, (user.email for user in users), subject, body)


def queue_mail_to(session: Session, addresses: Iterable[str], subject: str, body: str) -> None:
    at = now()
    message = {"subject": " ".join(subject.split()), "body": body, "created_at": at, "due_at": at}
    if rows := [{**message, "recipient": address} for address in addresses]:
        session.exec(insert(Mail), params=rows)


def sends_mail() -> bool:
    return MailSettings().smtp_host is not None


def deliver_mail(site: Site) -> int:
    """Sends what is due, and says how many. Any number of processes may call it at once."""
    settings = MailSettings()
    _drop_stale(site)
    mail = _claim(site) if settings.smtp_host else None
    if mail is None:
        return 0
    sent = 0
    try:
        with closing(connect(settings)) as server:
            while mail:
                sent += _deliver(site, server, settings, mail)
                mail = _claim(site)
    except OSError as error:
        # The server is at fault, not the message, so the rest wait for the next call.
        if mail:
            _postpone(site, mail, error)
    return sent


def _deliver(site: Site, server: smtplib.SMTP, settings: MailSettings, mail: Mail) -> bool:
    try:
        send(server, settings, mail.recipient, mail.subject, mail.body)
    except (smtplib.SMTPRecipientsRefused, smtplib.SMTPDataError) as error:
        _postpone(site, mail, error)
        return False
    with site.database.write() as session:
        session.exec(delete(Mail).filter_by(id=mail.id))
    return True


def _claim(site: Site) -> Mail | None:
    due = select(Mail).where(Mail.due_at <= now()).order_by(col(Mail.due_at)).limit(1)
    with site.database.read() as session:
        if session.exec(due).first() is None:
            return None
    with site.database.write() as session:
        mail = session.exec(due.with_for_update(skip_locked=True)).first()
        if mail:
            mail.due_at = now() + CLAIM
            mail.attempts += 1
        return mail


def _postpone(site: Site, mail: Mail, error: OSError) -> None:
    log.warning("Mail %d was not sent, and will be tried again: %r", mail.id, error)
    due_at = now() + FIRST_RETRY * 2 ** min(mail.attempts - 1, 7)
    with site.database.write() as session:
        session.exec(
            update(Mail).filter_by(id=mail.id).values(due_at=due_at, last_error=repr(error))
        )


def _drop_stale(site: Site) -> None:
    stale = col(Mail.created_at) < now() - KEPT
    with site.database.read() as session:
        if session.exec(select(Mail.id).where(stale).limit(1)).first() is None:
            return
    with site.database.write() as session:
        session.exec(delete(Mail).where(stale))
