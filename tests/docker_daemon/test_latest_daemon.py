"""Runs the Docker tests on Debian sid's daemon, once with each image store."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

DIRECTORY = Path(__file__).parent
UNSHARE = ("unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child")
REQUIRED_PROGRAMS = ("apt-get", "dpkg-deb", "docker", "ip", "runc", "unshare")
STORAGE_DRIVERS = {"overlay2": "overlay2", "containerd": "overlayfs"}

pytestmark = [pytest.mark.long, pytest.mark.timeout(3600)]


def run_or_skip(command, reason):
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        pytest.skip(f"{reason}: {result.stderr.strip()}")


@pytest.fixture(scope="module")
def package_root(tmp_path_factory):
    if missing := [name for name in REQUIRED_PROGRAMS if not shutil.which(name)]:
        pytest.skip(f"A private Docker daemon needs {', '.join(missing)} on PATH.")
    if os.geteuid() or not Path("/etc/containerd").is_dir():
        pytest.skip("A private Docker daemon needs root, and the directory /etc/containerd.")
    run_or_skip([*UNSHARE, "true"], "Namespaces cannot be created")
    directory = tmp_path_factory.mktemp("packages")
    run_or_skip([DIRECTORY / "fetch_packages.sh", directory], "Debian sid cannot be fetched")
    for program in ("usr/sbin/dockerd", "usr/bin/containerd"):
        run_or_skip([directory / "root" / program, "--version"], f"Sid's {program} does not run")
    return directory / "root"


@pytest.fixture(params=STORAGE_DRIVERS)
def run_pytest(request, package_root):
    """Return a function that runs pytest beside a new daemon, and returns its exit status."""

    def run(*arguments, disk_size="unlimited"):
        script = DIRECTORY / "run_with_daemon.sh"
        with tempfile.TemporaryDirectory(prefix="proactiveval-docker-") as state_directory:
            with_daemon = [
                *UNSHARE,
                script,
                package_root,
                state_directory,
                request.param,
                disk_size,
            ]
            driver = subprocess.check_output([*with_daemon, "docker", "info", "-f", "{{.Driver}}"])
            assert driver.decode().strip() == STORAGE_DRIVERS[request.param]
            options = ["--long", "-q", "--tb=short", "-p", "no:cacheprovider"]
            command = [*with_daemon, sys.executable, "-m", "pytest", *options, *arguments]
            return subprocess.run(command, cwd=DIRECTORY.parents[1]).returncode

    return run


def test_docker_tests_pass_on_latest_daemon(run_pytest):
    # The cluster tests start a container runtime of their own, or need a network.
    assert run_pytest("-m", "docker", "--ignore=tests/cluster") == 0


def test_small_disk_cases_pass_on_latest_daemon(run_pytest):
    assert run_pytest(DIRECTORY / "small_disk_cases.py", "--no-skips", disk_size="64m") == 0
