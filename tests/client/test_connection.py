from types import SimpleNamespace

import pytest

from proactiveval.client import connection
from proactiveval.client.connection import Connection, Unreachable
from proactiveval.client.credentials import Credentials
from tests.support.platform import make_token, make_user


@pytest.mark.parametrize("attempt_seconds", [0, 20, 900])
def test_retry_timeout_includes_duration_of_attempts(
    live_server, site, monkeypatch, attempt_seconds
):
    token = make_token(site, make_user(site))
    client = Connection(Credentials(url=live_server, token=token), lambda message: None)
    client.request("GET", "/healthz")
    client.close()
    durations = [1]
    clock = SimpleNamespace(sleep=durations.append, monotonic=lambda: sum(durations))
    monkeypatch.setattr(connection, "time", clock)

    def fail_slowly():
        durations.append(attempt_seconds)
        raise Unreachable("Timed out")

    with pytest.raises(Unreachable, match="run the command again"):
        client.patiently(fail_slowly)

    seconds_since_first_failure = sum(durations) - 1 - attempt_seconds
    assert 1800 < seconds_since_first_failure <= 1800 + 15 + attempt_seconds
