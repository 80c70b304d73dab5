"""A real S3 server, SeaweedFS, on loopback."""

import json
import secrets
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.images import program

KEY, SECRET = "test-key", "test-secret"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def create_s3_client(endpoint):
    import boto3
    from botocore.config import Config

    session = boto3.Session(KEY, SECRET, region_name="us-east-1")
    config = Config(retries={"max_attempts": 0}, request_checksum_calculation="when_required")
    return session.client("s3", endpoint_url=endpoint, config=config)


@contextmanager
def reserved_port():
    """A loopback port that a server can take again and again, and that nobody else is given."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


class S3Server:
    """It has a bucket named "tests"."""

    def __init__(self, folder, ports):
        self.folder, self.endpoint = folder, f"http://127.0.0.1:{ports['s3.port']}"
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self._command = [
            *(program("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"),
            *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=256"),
            *("-volume.max=100", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        self._process = None

    def start(self):
        from botocore.exceptions import BotoCoreError, ClientError

        log = self.folder / "log"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                self._command, cwd=self.folder, stdout=output, stderr=output
            )
        client, deadline = create_s3_client(self.endpoint), time.monotonic() + 120

        def write_probe(index):
            client.put_object(Bucket="tests", Key=f"ready-{index}", Body=b"ready" * 1000)

        while True:
            try:
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket="tests")
                # For its first 15 s, SeaweedFS accepts a single write but fails concurrent ones.
                with ThreadPoolExecutor(8) as pool:
                    list(pool.map(write_probe, range(32)))
                return
            except (BotoCoreError, ClientError):
                assert self._process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()


@contextmanager
def running_s3(folder):
    names = [f"{x}.port{y}" for x in ("master", "volume", "filer", "s3") for y in ("", ".grpc")]
    with ExitStack() as stack:
        server = S3Server(folder, {name: stack.enter_context(reserved_port()) for name in names})
        stack.callback(server.kill)
        server.start()
        yield server


def aws_variables(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """Its address."""
    with running_s3(tmp_path_factory.mktemp("s3")) as server:
        yield server.endpoint


@pytest.fixture
def s3_url(s3_server, monkeypatch):
    """A value for PROACTIVEVAL_BLOB_URL that no other test uses. Sets the AWS variables."""
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    for name, value in aws_variables(s3_server).items():
        monkeypatch.setenv(name, value)
    return f"s3://tests/{secrets.token_hex(8)}"
