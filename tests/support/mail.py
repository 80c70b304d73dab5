"""A real SMTP server on loopback, which the site under test is set to use."""

import email
import email.policy
import re
import socket
from contextlib import ExitStack, contextmanager

import pytest


class Inbox:
    """Keeps each message. Addresses in `refused` are turned away."""

    def __init__(self):
        self.messages, self.recipients, self.refused = [], [], set()

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address in self.refused:
            return "450 Try later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        self.recipients += envelope.rcpt_tos
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"

    def last_link(self):
        return re.search(r"http\S+", self.messages[-1].get_content())[0]


@contextmanager
def smtp_server(security="none", **options):
    """Its inbox, and the environment that points a site at it. Options are aiosmtpd's."""
    from aiosmtpd.controller import Controller

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(Inbox(), hostname="127.0.0.1", port=port, ready_timeout=60, **options)
    server.start()
    environment = {
        "PROACTIVEVAL_SMTP_HOST": "127.0.0.1",
        "PROACTIVEVAL_SMTP_PORT": str(port),
        "PROACTIVEVAL_SMTP_SECURITY": security,
        "PROACTIVEVAL_MAIL_FROM": "Site <site@example.org>",
    }
    try:
        yield server.handler, environment
    finally:
        server.stop()


@pytest.fixture
def start_smtp(monkeypatch):
    """Takes the arguments of `smtp_server`, and gives the inbox."""

    def start(*arguments, **options):
        inbox, environment = servers.enter_context(smtp_server(*arguments, **options))
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return inbox

    with ExitStack() as servers:
        yield start


@pytest.fixture
def inbox(start_smtp):
    return start_smtp()
