"""An upload that is interrupted in the middle of a layer does not start over."""

import json
import random
import subprocess

import pytest

from tests.support.images import TinyImage
from tests.support.platform import make_token
from tests.support.submissions import eventually
from tests.support.uploads import COMMAND, relay_to

SIZE = 40 * 10**6


@pytest.mark.parametrize(
    "mishap",
    [
        "client killed",
        pytest.param("connection lost", marks=pytest.mark.long),
        pytest.param("server killed", marks=pytest.mark.long),
    ],
)
def test_submit_goes_on_from_the_middle_of_a_layer(
    mishap, new_contest, site, server_process, tmp_path, monkeypatch
):
    contest, store = new_contest(private=False), site.blobs("images")
    archive = tmp_path / "image.tar"
    archive.write_bytes(TinyImage([{"weights": random.Random(0).randbytes(SIZE)}]).archive())

    def submit():
        return subprocess.Popen([*COMMAND, "submit", archive, "--json"], stdout=subprocess.PIPE)

    with relay_to(server_process.port) as relay:
        monkeypatch.setenv("PROACTIVEVAL_URL", relay.url)
        monkeypatch.setenv("PROACTIVEVAL_TOKEN", make_token(site, contest.alice.user))
        relay.stall_at = SIZE // 2
        client = submit()
        try:
            assert relay.stalled.wait(120)
            [upload] = store.partials()
            eventually(lambda: store.partial(upload).size() > 0.45 * SIZE)
            if mishap == "client killed":
                # The server goes on waiting for the old connection, as it does behind a router.
                client.kill()
                client.communicate()
                client = submit()
            elif mishap == "server killed":
                server_process.kill()
                relay.cut()
                server_process.start()
            else:
                relay.cut()
            made = json.loads(client.communicate(timeout=200)[0])
        finally:
            client.kill()

    assert made["status"] == "queued"
    assert SIZE < relay.sent < 1.1 * SIZE
