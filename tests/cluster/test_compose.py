"""The Compose file in infra/, brought up on loopback with images made from local files."""

import hashlib
import inspect
import json
import os
import secrets
import shutil
import ssl
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support import compose as stand_ins
from tests.support.compose import ROOT
from tests.support.images import program, unload_images
from tests.support.postgres import postgres_programs
from tests.support.s3 import free_ports
from tests.support.sandboxes import eventually

COMPOSE = ROOT / "infra/compose"
SOCKET = Path("/var/run/docker.sock")
PHASE = "/api/v1/tracks/shapes/phases/dev"
TRACK = """
slug: shapes
title: Shapes
benchmark: ipibench
phases:
  - slug: dev
    title: Development
    accepts: [images]
    scoring:
      judge: local
      splits: {smoke: {dataset: smoke}, public: {dataset: public}}
"""
ATTENTIVE = """
    from proactiveval_sdk import run
    run(lambda step: "<attention>" if step.frame and step.time % 2 == 0 else None)
"""
NEW_MEMBERS_TOKEN = """
from proactiveval.competition.accounts import create_user
from proactiveval.competition.site import open_site
from proactiveval.competition.tokens import issue_token
from proactiveval.settings import Settings

with open_site(Settings()).database.write() as session:
    print(issue_token(session, create_user(session, "b@example.org", "Member"), "test"))
"""
UNLOAD = f"""
from contextlib import closing
from proactiveval.settings import Settings
{inspect.getsource(unload_images)}
unload_images(Settings())
"""


def test_only_the_worker_holds_the_socket_and_only_the_proxy_a_port():
    services = yaml.safe_load((COMPOSE / "compose.yaml").read_text())["services"]

    assert [name for name, service in services.items() if ".sock" in str(service)] == ["worker"]
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]


def test_no_secret_has_a_default():
    services = yaml.safe_load((COMPOSE / "compose.yaml").read_text())["services"]
    variables = [pair for each in services.values() for pair in each["environment"].items()]
    values = {value for name, value in variables if "PASSWORD" in name or "SECRET" in name}

    assert values == {"${DATABASE_PASSWORD:?set it in .env}", "${S3_SECRET:?set it in .env}"}
    assert "\nDATABASE_PASSWORD=\nS3_SECRET=\n" in (COMPOSE / "env.example").read_text()


def service(name):
    return yaml.safe_load((COMPOSE / "compose.yaml").read_text())["services"][name]


def in_shell(line, folder, programs, **variables):
    """Runs a line of the Compose file, with scripts in place of the image's programs."""
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    line = line.replace("$$", "$").replace("/data", str(folder))
    environment = {"PATH": str(folder), **variables}
    return subprocess.run(["/bin/sh", "-c", line], env=environment, capture_output=True, text=True)


def test_the_shared_image_is_built_once():
    web, worker = service("web"), service("worker")

    assert web["image"] == worker["image"]
    assert ("build" in web, "build" in worker) == (True, False)


@pytest.mark.parametrize("typed", ["https://eval.example.org", "https://eval.example.org/"])
def test_the_proxy_serves_every_path_however_the_address_ends(typed, tmp_path):
    caddy = {"caddy": "echo $PUBLIC_URL"}

    done = in_shell(service("proxy")["command"][-1], tmp_path, caddy, PUBLIC_URL=typed)

    assert done.stdout == "https://eval.example.org\n"


def test_the_blob_store_is_healthy_only_once_it_has_the_bucket(tmp_path):
    def is_healthy(weed):
        return not in_shell(
            service("s3")["healthcheck"]["test"], tmp_path, {"weed": weed}
        ).returncode

    assert not is_healthy("echo 'error: fail to dial' >&2")
    assert is_healthy("echo '>   proactiveval size:0'")


class Stack:
    def __init__(self, folder, name, url):
        self.folder, self.name, self.url = folder, name, url

    def compose(self, *arguments):
        command = [program("docker-compose"), "--project-name", self.name, *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout


@pytest.fixture
def stack(docker_engine, tmp_path):
    for name in ("docker", "docker-compose", "caddy", "weed"):
        program(name)
    if not (postgres := postgres_programs()):
        pytest.skip("PostgreSQL's initdb is not installed")
    name, (http, https) = f"proactiveval-test-{secrets.token_hex(4)}", free_ports(2)
    copy = tmp_path / "checkout"
    for folder in ("src", "infra"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns(".env"))
    for file in (".dockerignore", "README.md", "pyproject.toml", "requirements.lock"):
        shutil.copy(ROOT / file, copy)

    def remove_images():
        for image in docker_engine.images.list(f"{name}/*"):
            for tag in (tag for tag in image.tags if tag.startswith(name)):
                docker_engine.images.remove(tag)

    with ExitStack() as undo:
        undo.callback(remove_images)
        settings = {
            "PROACTIVEVAL_PUBLIC_URL": f"https://localhost:{https}",
            "DATABASE_PASSWORD": f"{secrets.token_hex(24)}/@:%",
            "S3_SECRET": secrets.token_hex(24),
            "DOCKER_GROUP": SOCKET.stat().st_gid,
            "BIND": "127.0.0.1",
            "HTTP_PORT": http,
            "HTTPS_PORT": https,
            "BUILD_NETWORK": "none",
            "PLATFORM_IMAGE": f"{name}/platform",
            "CADDY_IMAGE": stand_ins.caddy_image(tmp_path / "caddy", f"{name}/caddy"),
            "SEAWEEDFS_IMAGE": stand_ins.seaweedfs_image(tmp_path / "s3", f"{name}/s3"),
            "POSTGRES_IMAGE": stand_ins.postgres_image(tmp_path / "sql", f"{name}/sql", postgres),
            "PYTHON_IMAGE": stand_ins.python_with_wheels(tmp_path / "python", f"{name}/python"),
        }
        stack = Stack(copy / "infra/compose", name, settings["PROACTIVEVAL_PUBLIC_URL"])
        (stack.folder / ".env").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        stack.compose("build", "--force-rm", "web")
        undo.callback(stack.compose, "down", "--volumes")
        undo.callback(lambda: print(stack.compose("logs", "--no-color", "--tail=40")))
        stack.compose("up", "--detach", "--no-build")
        undo.callback(stack.compose, "exec", "-T", "worker", "python3", "-c", UNLOAD)
        yield stack


@pytest.mark.long
@pytest.mark.timeout(2400)
def test_a_submission_is_scored_and_outlives_the_containers(
    stack, docker_engine, system_image, tmp_path
):
    from proactiveval.demo.ipibench_set import write_dataset

    read = "print(open('/data/caddy/pki/authorities/local/root.crt').read())"
    admin = stack.compose(
        "exec", "-T", "web", "proactiveval", "admin", "a@example.org", "--token", "--json"
    )
    token, authority = json.loads(admin)["token"], tmp_path / "authority.crt"
    authority.write_text(stack.compose("exec", "-T", "proxy", "python3", "-c", read))
    environment = {
        "PROACTIVEVAL_URL": stack.url,
        "PROACTIVEVAL_TOKEN": token,
        "SSL_CERT_FILE": str(authority),
    }

    def command(*arguments):
        line = [sys.executable, "-m", "proactiveval", *map(str, arguments), "--json"]
        return json.loads(subprocess.check_output(line, env=os.environ | environment, timeout=600))

    site = httpx.Client(
        base_url=stack.url,
        headers={"Authorization": f"Bearer {token}"},
        verify=ssl.create_default_context(cafile=authority),
        timeout=300,
    )
    eventually(lambda: site.get("/").status_code == 200, 120)
    write_dataset(tmp_path / "smoke", "smoke", 1)
    write_dataset(tmp_path / "public", "public", 14)
    (tmp_path / "track.yaml").write_text(TRACK)
    command("track", "apply", tmp_path)
    token = stack.compose("exec", "-T", "web", "python3", "-c", NEW_MEMBERS_TOKEN).strip()
    environment["PROACTIVEVAL_TOKEN"], site.headers["Authorization"] = token, f"Bearer {token}"
    assert (
        site.post(
            "/api/v1/tracks/shapes/teams", json={"name": "Owls", "accept_rules": True}
        ).status_code
        == 201
    )

    submission = command("submit", system_image(ATTENTIVE), "--wait")

    assert submission["status"] == "scored"
    row = site.get(f"{PHASE}/leaderboard").json()["rows"][0]
    assert (row["team"], row["score"]) == ("owls", submission["score"])
    assert row["metrics"]["early"] > 0

    # The site receives the beginning of an upload before the end has been sent.
    upload = site.post("/v2/shapes/owls/blobs/uploads/").headers["Location"]
    megabyte, sha256 = os.urandom(2**20), hashlib.sha256()

    def body():
        for sent in range(512):
            if sent == 128:
                eventually(lambda: int(site.get(upload).headers["Upload-Offset"]) > 0)
            sha256.update(megabyte)
            yield megabyte

    assert site.patch(upload, content=body()).status_code == 202
    assert site.put(upload, params={"digest": f"sha256:{sha256.hexdigest()}"}).status_code == 201

    web = docker_engine.containers.get(stack.compose("ps", "--quiet", "web").strip())
    assert [mount["Destination"] for mount in web.attrs["Mounts"]] == ["/data"]

    stack.compose("down")
    stack.compose("up", "--detach", "--no-build")
    eventually(lambda: site.get("/").status_code == 200, 120)
    assert site.get(f"{PHASE}/leaderboard").json()["rows"] == [row]
    blob = site.get(
        f"/v2/shapes/owls/blobs/sha256:{sha256.hexdigest()}",
        headers={"Range": f"bytes={511 * 2**20}-"},
    )
    assert blob.content == megabyte
