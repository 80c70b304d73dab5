"""A node pulls one image, as we wrote it, for a short while."""

import io
import json
import tarfile

import pytest

from proactiveval.images.node_image import node_image, pull_password
from tests.support.images import TinyImage, sha, stored_image
from tests.support.platform import bare_track, make_team, make_token, make_user

PROCESS = {
    "Cmd": ["serve"],
    "Env": ["A=1", "NVIDIA_VISIBLE_DEVICES=all"],
    "Volumes": {"/cache": {}},
    "Labels": {"theirs": "1"},
}
OURS, THEIRS = TinyImage(changes={"config": PROCESS}), TinyImage([{"weights": b"secret"}])


@pytest.fixture
def owner(site):
    return make_user(site)


@pytest.fixture
def digests(site, owner):
    track = bare_track(site, make_user(site))
    teams = make_team(site, track, "Owls", owner), make_team(site, track, "Larks")
    return [stored_image(site, teams[0], OURS), stored_image(site, teams[1], THEIRS)]


def manifest_path(site, digest):
    image = node_image(site, digest)
    return f"/v2/{image.repository}/manifests/{sha(image.manifest)}"


def test_a_node_gets_the_teams_layers_and_a_config_of_ours(site, client, digests):
    auth, path = ("node", pull_password(site, digests[0], 600)), manifest_path(site, digests[0])
    blobs = path.partition("manifests")[0] + "blobs"

    manifest = json.loads(client.get(path, auth=auth).data)
    parts = [manifest["config"], *manifest["layers"]]
    config, *layers = got = [client.get(f"{blobs}/{p['digest']}", auth=auth).data for p in parts]

    assert [(sha(blob), len(blob)) for blob in got] == [(p["digest"], p["size"]) for p in parts]
    assert json.loads(config)["rootfs"]["diff_ids"] == [sha(OURS.layers[0]), sha(layers[1])]
    assert json.loads(config)["config"] == {
        "Cmd": ["serve"],
        "Env": ["A=1"],
        "Volumes": {},
        "Labels": {},
    }


def test_an_image_cannot_put_the_system_in_further_groups(site, digests):
    image = node_image(site, digests[0])
    last = json.loads(image.manifest)["layers"][-1]["digest"]

    with tarfile.open(fileobj=io.BytesIO(image.written[last])) as layer:
        assert layer.extractfile("etc/group").read() == b"root:x:0:\nsandbox:x:10001:\n"
        assert [entry.mode for entry in layer] == [0o700, 0o755, 0o644]


def test_the_credential_opens_nothing_else(site, client, digests):
    auth, path = ("node", pull_password(site, digests[0], 600)), manifest_path(site, digests[0])
    blobs = path.partition("manifests")[0] + "blobs"

    assert client.get(manifest_path(site, digests[1]), auth=auth).status_code == 401
    assert client.get(f"{blobs}/{sha(THEIRS.layers[0])}", auth=auth).status_code == 404
    assert client.get(f"{blobs}/{sha(OURS.config)}", auth=auth).status_code == 404
    assert client.get(f"/v2/track/owls/manifests/{digests[0]}", auth=auth).status_code == 401
    assert client.put(path, data=OURS.manifest(), auth=auth).status_code == 401
    assert client.post(f"{blobs}/uploads/", auth=auth).status_code == 401
    assert (
        client.get("/api/v1/tracks", headers={"Authorization": f"Bearer {auth[1]}"}).status_code
        == 401
    )


def test_nothing_but_a_fresh_credential_pulls(site, client, digests, owner):
    ours, theirs = (pull_password(site, digest, 600) for digest in digests)
    spliced = f"{ours.rpartition('.')[0]}.{theirs.rpartition('.')[2]}"

    for password in (
        "",
        "é",
        pull_password(site, digests[0], -1),
        spliced,
        make_token(site, owner),
        make_token(site, make_user(site, is_admin=True)),
    ):
        refusal = client.get(manifest_path(site, digests[0]), auth=("node", password))
        assert refusal.status_code == 401
        assert refusal.headers["WWW-Authenticate"].startswith("Basic")
