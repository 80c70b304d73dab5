import shutil
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from aiosmtpd.smtp import AuthResult

from proactiveval.competition import mail
from proactiveval.competition.mail import deliver_mail, queue_mail_to
from proactiveval.storage.columns import now
from tests.support.platform import outbox


def write_to(site, *addresses, subject="Hello", body="News"):
    with site.database.write() as session:
        queue_mail_to(session, addresses, subject, body)


def wait(monkeypatch, **time):
    monkeypatch.setattr(mail, "now", lambda: now() + timedelta(**time))


def test_a_message_arrives_as_written_and_leaves_the_outbox(site, inbox):
    write_to(site, "a@example.org", subject="视觉 " * 30 + "end", body="<b>Grüße</b>\n.\nBye")

    assert deliver_mail(site) == 1

    (message,) = inbox.messages
    assert message["Subject"] == "视觉 " * 30 + "end"
    assert message.get_content_type() == "text/plain"
    assert message.get_content() == "<b>Grüße</b>\n.\nBye"
    assert outbox(site) == []


@pytest.mark.parametrize(
    "subject", ["x\r\nBcc: b@example.org", "=?utf-8?q?x=0ABcc:_b@example.org?="]
)
def test_a_subject_stays_text(site, inbox, subject):
    write_to(site, "a@example.org", subject=subject)

    deliver_mail(site)

    assert inbox.recipients == ["a@example.org"]
    assert inbox.messages[0]["Bcc"] is None
    assert inbox.messages[0]["Subject"] == " ".join(subject.split())


def test_senders_that_run_at_once_send_each_message_once(either_database, site, inbox):
    addresses = [f"{number}@example.org" for number in range(30)]
    write_to(site, *addresses)

    with ThreadPoolExecutor(5) as senders:
        assert sum(senders.map(deliver_mail, [site] * 5)) == 30

    assert sorted(inbox.recipients) == sorted(addresses)


def test_a_refused_message_holds_up_no_other_and_is_tried_again(site, inbox, monkeypatch):
    inbox.refused = {"a@example.org"}
    write_to(site, "a@example.org", "b@example.org")
    assert deliver_mail(site) == 1
    assert "Try later" in outbox(site)[0].last_error

    inbox.refused = set()
    assert deliver_mail(site) == 0
    wait(monkeypatch, minutes=1)
    assert deliver_mail(site) == 1
    assert inbox.recipients == ["b@example.org", "a@example.org"]


def test_a_message_whose_sender_died_is_sent_by_the_next(site, inbox, monkeypatch):
    write_to(site, "a@example.org")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(mail, "send", lambda *_: exit())
        deliver_mail(site)
    assert deliver_mail(site) == 0

    wait(monkeypatch, minutes=11)
    assert deliver_mail(site) == 1


def test_with_no_server_mail_waits_three_days(site, monkeypatch):
    write_to(site, "a@example.org")
    assert deliver_mail(site) == 0
    assert len(outbox(site)) == 1

    wait(monkeypatch, days=4)
    deliver_mail(site)
    assert outbox(site) == []


@pytest.mark.parametrize(
    ("security", "option"), [("starttls", "tls_context"), ("tls", "ssl_context")]
)
def test_the_password_goes_only_to_a_server_whose_certificate_is_trusted(
    site, start_smtp, tmp_path, monkeypatch, security, option
):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not on PATH")
    make_certificate = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key "
        "-out certificate -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(make_certificate.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    logins = []

    def log_in(*arguments):
        logins.append(tuple(arguments[-1]))
        return AuthResult(success=True)

    inbox = start_smtp(security, authenticator=log_in, auth_require_tls=False, **{option: tls})
    monkeypatch.setenv("PROACTIVEVAL_SMTP_USER", "site")
    monkeypatch.setenv("PROACTIVEVAL_SMTP_PASSWORD", "secret")
    write_to(site, "a@example.org")
    assert (deliver_mail(site), logins) == (0, [])

    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate"))
    wait(monkeypatch, minutes=1)
    deliver_mail(site)
    assert (inbox.recipients, logins) == (["a@example.org"], [(b"site", b"secret")])
