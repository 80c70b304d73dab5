"""MinIO and Garage on loopback. Each fixture points the blob store in the environment at one."""

import os
import secrets
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.images import program
from tests.support.s3 import KEY, SECRET, aws_variables, create_s3_client, free_ports
from tests.support.sandboxes import eventually

GARAGE_CONFIG = """
metadata_dir = "metadata"
data_dir = "data"
replication_factor = 1
rpc_bind_addr = "127.0.0.1:{rpc_port}"
rpc_secret = "{rpc_secret}"
[s3_api]
s3_region = "us-east-1"
api_bind_addr = "127.0.0.1:{s3_port}"
"""


@contextmanager
def _run_server(command, directory, variables):
    with (
        (directory / "log").open("w") as log,
        subprocess.Popen(
            command, cwd=directory, env=os.environ | variables, stdout=log, stderr=log
        ) as process,
    ):
        try:
            yield
        finally:
            process.kill()


def _select_server(monkeypatch, variables):
    blob_url = f"s3://tests/{secrets.token_hex(8)}"
    for name, value in (variables | {"PROACTIVEVAL_BLOB_URL": blob_url}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def minio_endpoint(tmp_path_factory):
    from botocore.exceptions import BotoCoreError, ClientError

    address = f"127.0.0.1:{free_ports(1)[0]}"
    command = [program("minio"), "server", "data", "--address", address, "--certs-dir", "certs"]
    variables = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    variables |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}

    def create_bucket():
        try:
            return create_s3_client(f"http://{address}").create_bucket(Bucket="tests")
        except (BotoCoreError, ClientError):
            return None

    with _run_server(command, tmp_path_factory.mktemp("minio"), variables):
        eventually(create_bucket)
        yield f"http://{address}"


@pytest.fixture
def minio(minio_endpoint, monkeypatch):
    _select_server(monkeypatch, aws_variables(minio_endpoint))


@pytest.fixture
def garage(tmp_path_factory, monkeypatch):
    directory, (rpc_port, s3_port) = tmp_path_factory.mktemp("garage"), free_ports(2)
    (directory / "garage.toml").write_text(
        GARAGE_CONFIG.format(rpc_port=rpc_port, s3_port=s3_port, rpc_secret=secrets.token_hex(32))
    )
    command = [program("garage"), "--config", "garage.toml"]
    key, secret = f"GK{secrets.token_hex(12)}", secrets.token_hex(32)

    def run_garage(*arguments, check=True):
        return subprocess.run(
            [*command, *arguments], cwd=directory, check=check, capture_output=True, text=True
        )

    with _run_server([*command, "server"], directory, {}):
        eventually(lambda: run_garage("status", check=False).returncode == 0)
        node_id = run_garage("node", "id", "--quiet").stdout.partition("@")[0].strip()
        run_garage("layout", "assign", "--zone", "test", "--capacity", "1G", node_id)
        run_garage("layout", "apply", "--version", "1")
        run_garage("key", "import", "--yes", key, secret)
        run_garage("bucket", "create", "tests")
        run_garage("bucket", "allow", "--read", "--write", "--key", key, "tests")
        credentials = {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
        _select_server(monkeypatch, aws_variables(f"http://127.0.0.1:{s3_port}") | credentials)
        yield
