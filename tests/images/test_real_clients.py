"""Docker, skopeo and Podman against the production server."""

import io
import json
import os
import secrets
import subprocess
import tempfile
from functools import partial

import pytest

from proactiveval.errors import InputError
from proactiveval.images.importing import import_archive
from proactiveval.images.loading import loaded_image
from tests.support.images import (
    TinyImage,
    attestation,
    build_hybrid_archive,
    lone_team,
    member_of,
    oci_files,
    program,
    resolved,
    sha,
    stored_image,
    tar_of,
)
from tests.support.platform import make_token
from tests.support.submissions import SPEAKS_ONCE, work_off
from tests.support.uploads import COMMAND, relay_to


@pytest.fixture
def run(tmp_path):
    """Runs a client that keeps its credentials in the test's folder, and returns its output."""
    private = {"DOCKER_CONFIG": tmp_path / "docker", "REGISTRY_AUTH_FILE": tmp_path / "auth.json"}
    private["REGISTRY_AUTH_FILE"].write_text('{"auths": {}}')

    def run(name, *arguments, fails=False, input=None):
        done = subprocess.run(
            [program(name), *map(str, arguments)],
            env=os.environ | private,
            input=input,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert bool(done.returncode) == fails, done.stdout
        return done.stdout

    return run


@pytest.fixture
def docker_push(run, docker_engine, server_process):
    def push(image, token, repository, fails=False):
        name = f"{server_process.host}/{repository}"
        run("docker", "login", server_process.host, "-u", "me", "--password-stdin", input=token)
        run("docker", "tag", image, name)
        try:
            return run("docker", "push", name, fails=fails)
        finally:
            run("docker", "rmi", name)

    return push


def test_an_image_that_docker_pushes_is_scored_and_a_small_change_then_sends_little(
    new_contest, site, system_image, docker_push, server_process, monkeypatch
):
    alice = new_contest(private=False).alice
    token = make_token(site, alice.user)

    output = docker_push(system_image(SPEAKS_ONCE), token, "demo/alpha:v1")
    submission = alice.submit(image="v1")
    work_off(site, "docker")

    assert f"digest: {submission.source}" in output
    assert alice.view(submission).status == "scored"
    assert alice.view(submission).score > 0

    changed = system_image(f"{SPEAKS_ONCE}# changed")
    with relay_to(server_process.port) as relay:
        monkeypatch.setenv("PROACTIVEVAL_URL", relay.url)
        monkeypatch.setenv("PROACTIVEVAL_TOKEN", token)
        again = json.loads(subprocess.check_output([*COMMAND, "submit", changed, "--json"]))

    stored = sum(map(site.blobs("images").size, site.blobs("images").digests()))
    assert again["upload"]["new_layers"] == 1
    assert relay.sent < stored / 100


@pytest.mark.long
def test_docker_shows_why_a_push_is_refused(site, run, docker_push, server_process):
    team = lone_team(site, team_storage=10**6)
    token = make_token(site, member_of(site, team))
    large = TinyImage([{"weights": secrets.token_bytes(3 * 10**6)}])
    foreign = TinyImage([{"code": secrets.token_bytes(9)}], architecture="s390x")

    def refusal(image, repository="track/owls:v1"):
        name = f"refused-{secrets.token_hex(6)}:1"
        subprocess.run(["docker", "load"], input=image.archive(name), check=True)
        try:
            return docker_push(name, token, repository, fails=True)
        finally:
            run("docker", "rmi", name)

    assert "docker build --platform linux/" in refusal(foreign)
    assert "not your team's repository" in refusal(foreign, "track/foxes:v1")
    assert "proactiveval images --prune" in refusal(large)
    login = ("login", server_process.host, "-u", "me", "--password-stdin")
    assert "401" in run("docker", *login, input="wrong", fails=True)


def test_docker_push_is_accepted_when_index_label_names_another_platform(
    site, docker_engine, docker_push
):
    team, tag = lone_team(site), f"mislabelled-{secrets.token_hex(6)}:1"
    image = TinyImage([{tag: b"pass"}], index_architecture="s390x")
    docker_engine.images.load(build_hybrid_archive(tag, image, attestation()))

    try:
        docker_push(tag, make_token(site, member_of(site, team)), "track/owls:v1")
    finally:
        docker_engine.api.remove_image(tag)

    with loaded_image(site, resolved(site, team, "v1")) as name:
        assert docker_engine.api.inspect_image(name)["RootFS"]["Layers"] == [sha(image.layers[0])]


def test_skopeo_pushes_and_pulls(site, run, server_process, tmp_path):
    team = lone_team(site)
    image = TinyImage([{"weights": secrets.token_bytes(10**6)}, {"code": b"pass"}])
    other = TinyImage(architecture="s390x")
    (tmp_path / "classic.tar").write_bytes(image.archive())
    (tmp_path / "oci.tar").write_bytes(tar_of(oci_files(other, image, attestation(), nested=True)))
    remote = f"docker://{server_process.host}/track/owls"
    login = ("login", "--tls-verify=false", server_process.host, "-u", "me", "--password-stdin")
    copy = ("--insecure-policy", "copy", "--dest-tls-verify=false", "--src-tls-verify=false")
    run("skopeo", *login, input=make_token(site, member_of(site, team)))

    run("skopeo", *copy, "--all", f"oci-archive:{tmp_path}/oci.tar", f"{remote}:index")
    run("skopeo", *copy, f"docker-archive:{tmp_path}/classic.tar", f"{remote}:classic")
    run("skopeo", *copy, f"{remote}:classic", f"oci-archive:{tmp_path}/pulled.tar")

    assert resolved(site, team, "index") == sha(image.manifest())
    assert resolved(site, team, "classic")
    assert import_archive(site, team, io.BytesIO((tmp_path / "pulled.tar").read_bytes()))


@pytest.fixture
def podman(run):
    # Podman takes only a short path for its state.
    with tempfile.TemporaryDirectory() as folder:
        own = [f"--{name}={folder}/{name}" for name in ("root", "runroot", "tmpdir")]
        yield partial(run, "podman", *own, "--storage-driver=vfs", "--events-backend=none")


@pytest.mark.long
def test_podman_pushes_and_its_archives_are_taken(site, podman, server_process, tmp_path):
    team = lone_team(site)
    (tmp_path / "in.tar").write_bytes(
        TinyImage([{"a": b"1"}, {"b": b"2"}]).archive("localhost/x:1")
    )

    podman("load", "-i", tmp_path / "in.tar")
    for form in ("docker-archive", "oci-archive"):
        podman("save", "--format", form, "-o", tmp_path / form, "localhost/x:1")
        import_archive(site, team, io.BytesIO((tmp_path / form).read_bytes()), form)
    podman(
        *("push", "--tls-verify=false", "--compression-format=zstd", "--format=oci"),
        *("--creds", f"me:{make_token(site, member_of(site, team))}"),
        *("localhost/x:1", f"{server_process.host}/track/owls:pushed"),
    )

    for tag in ("docker-archive", "oci-archive", "pushed"):
        assert resolved(site, team, tag).startswith("sha256:")


def test_what_docker_export_writes_is_named_as_such(site, docker_engine):
    team = lone_team(site)
    with loaded_image(site, stored_image(site, team)) as name:
        container = docker_engine.containers.create(name, network_mode="none")
        try:
            exported = b"".join(container.export())
        finally:
            container.remove()

    with pytest.raises(InputError, match="as `docker export` writes them"):
        import_archive(site, team, io.BytesIO(exported))
