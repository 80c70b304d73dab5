"""Image intake: pushing beside Debian's docker-registry, a code-only change, memory, slow uploads.

Needs Docker, skopeo and docker-registry, and about 25 GB of disk (3 GB with --quick).
"""

import argparse
import json
import os
import re
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path

import httpx

from benchmarks.image_builder import Builder, run
from benchmarks.report import Figure, report
from proactiveval.competition.site import open_site
from proactiveval.images.clean_up import prune_images
from proactiveval.sandbox_runner.engine import connect
from proactiveval.settings import Settings
from tests.support.images import unload_images
from tests.support.judge_server import judge_process
from tests.support.platform import make_team, make_token, make_user
from tests.support.s3 import free_ports
from tests.support.submissions import GENEROUS, PHASE, eventually
from tests.support.tracks import open_track
from tests.support.uploads import COMMAND, ServerProcess, relay_to

MB = 10**6
ROUNDS = 3
WE_DO_MORE = "we also unpack each layer and check its diff id"
DOCKER_SETS_THE_PACE = f"Docker's own gzip sets the pace for both, and {WE_DO_MORE}"


def timed(*command):
    os.sync()
    started = time.perf_counter()
    run(*command)
    return time.perf_counter() - started


@contextmanager
def running(*command, **options):
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def empty_debian_registry(folder):
    host = f"127.0.0.1:{free_ports(1)[0]}"
    storage = {"filesystem": {"rootdirectory": str(folder / "registry")}}
    config = {"version": "0.1", "storage": storage, "http": {"addr": host}}
    (folder / "registry.yml").write_text(json.dumps(config))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # It reads every REGISTRY_ variable as a setting of its own.
    environment = {"PATH": os.environ["PATH"]}

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{host}/v2/")

    with running("docker-registry", "serve", folder / "registry.yml", env=environment, **quiet):
        eventually(answers)
        yield host
    shutil.rmtree(folder / "registry", ignore_errors=True)


def peak_memory(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


class Bench:
    def __init__(self, folder, stack, size):
        self.folder, self.stack = folder, stack
        self.site = stack.enter_context(closing(open_site(Settings())))
        opened = open_track(
            self.site, make_user(self.site), judge="openai:stand-in", quotas=GENEROUS
        )
        user = make_user(self.site)
        self.team = make_team(self.site, opened.track, "Alpha", user)
        token = make_token(self.site, user)
        self.server = ServerProcess()
        stack.callback(self.server.kill)
        url = f"http://{self.server.host}"
        self.http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"})
        os.environ.update(PROACTIVEVAL_URL=url, PROACTIVEVAL_TOKEN=token)
        login = ("login", self.server.host, "-u", "me", "--password-stdin")
        run("docker", *login, input=token.encode(), stderr=subprocess.DEVNULL)
        self.builder = Builder(folder, stack)
        self.builder.weigh(size)
        self.image = self.builder.in_docker()

    def server_memory(self):
        master = self.server.process.pid
        workers = Path(f"/proc/{master}/task/{master}/children").read_text().split()
        return max(map(peak_memory, workers))

    def beside_debian(self, what, push, rounds, why_missed):
        ours, theirs = [], []
        for _ in range(rounds):
            with empty_debian_registry(self.folder) as host:
                theirs.append(push(f"{host}/demo/alpha:v1"))
            prune_images(self.site, self.team)
            ours.append(push(f"{self.server.host}/demo/alpha:v1"))
        our, their = statistics.median(ours), statistics.median(theirs)
        measured = f"{their / our:.2f} times as fast ({our:.1f} s against {their:.1f} s)"
        return Figure(
            f"{what}, beside docker-registry", measured, "1 time", our <= their, why_missed
        )

    def pushes(self, size):
        name, layout = self.image, f"oci:{self.folder}/layout:v1"
        copy = ("skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false")
        run(*copy, f"docker-archive:{self.folder}/image.tar", layout)

        def with_docker(remote):
            run("docker", "tag", name, remote)
            try:
                return timed("docker", "push", remote)
            finally:
                run("docker", "rmi", remote)

        def with_skopeo(remote):
            return timed(*copy, layout, f"docker://{remote}")

        yield self.beside_debian(
            f"skopeo pushes {size}, already compressed", with_skopeo, ROUNDS, WE_DO_MORE
        )
        shutil.rmtree(self.folder / "layout")
        yield self.beside_debian(f"docker pushes {size}", with_docker, 1, DOCKER_SETS_THE_PACE)

    def code_change(self):
        """Follows `pushes`, so the team's earlier version came by `docker push`."""
        submit = (*COMMAND, "submit", "--smoke-only", "--wait", "--json")
        self.stack.callback(unload_images, self.site.settings)
        with running(*COMMAND, "worker"), relay_to(self.server.port) as relay:
            run(*submit, "--pushed", "v1")
            whole = self.http.get("/api/v1/tracks/demo/images").json()["used"]
            name = self.builder.changed(self.image)
            os.sync()
            started = time.time()
            done = run(*submit, name, env=os.environ | {"PROACTIVEVAL_URL": relay.url})
        made = json.loads(done.stdout)
        log = self.http.get(f"/api/v1/submissions/{made['id']}/log").json()["log"]
        accepted = datetime.fromisoformat(made["created_at"]).timestamp()
        wait = float(re.search(r"frame at ([\d.]+)", log)[1]) - accepted
        share = relay.sent / whole
        yield Figure("Bytes sent after a code-only change", f"{share:.4%}", "1%", share < 0.01)
        yield Figure("From `submit` to its acceptance", f"{accepted - started:.1f} s")
        yield Figure("From its acceptance to its first frame", f"{wait:.1f} s", "3 s", wait <= 3)

    def memory(self, size):
        self.builder.weigh(size)
        archive = self.builder.archive("large:1")
        (self.folder / "weights.tar").unlink()
        client, started = 0, time.perf_counter()
        with running(
            *COMMAND, "submit", "--smoke-only", archive, stdout=subprocess.PIPE
        ) as process:
            while process.poll() is None:
                with suppress(TypeError):  # It has just ended.
                    client = peak_memory(process.pid)
                time.sleep(0.05)
        assert process.returncode == 0
        what = f"`submit` of a {size / 10**9:g} GB archive"
        yield Figure(what, f"{time.perf_counter() - started:.1f} s")
        for who, peak in (("client", client), ("web process", self.server_memory())):
            yield Figure(
                f"Peak memory of the {who} in it", f"{peak / MB:.0f} MB", "200 MB", peak < 200 * MB
            )

    def slow_uploads(self):
        def latency():
            answers = [self.http.get(f"{PHASE}/leaderboard").raise_for_status() for _ in range(300)]
            return (
                1000 * statistics.quantiles((x.elapsed.total_seconds() for x in answers), n=20)[-1]
            )

        def trickle():
            location = self.http.post("/v2/demo/alpha/blobs/uploads/").headers["Location"]
            head = (
                f"PATCH {location} HTTP/1.1\r\nHost: {self.server.host}\r\n"
                f"Content-Length: {10**9}\r\n"
                f"Authorization: {self.http.headers['Authorization']}\r\n\r\n"
            )
            with socket.create_connection(("127.0.0.1", self.server.port)) as connection:
                connection.sendall(head.encode())
                while not done.wait(0.05):
                    connection.sendall(bytes(50_000))

        quiet, done = latency(), threading.Event()
        senders = [threading.Thread(target=trickle) for _ in range(20)]
        for sender in senders:
            sender.start()
        time.sleep(2)
        busy = latency()
        assert all(sender.is_alive() for sender in senders)
        done.set()
        measured = f"{busy:.0f} ms, against {quiet:.0f} ms without"
        yield Figure(
            "Leaderboard beside 20 uploads at 1 MB/s, 95th percentile",
            measured,
            "no stall",
            busy < 250,
        )
        peak = self.server_memory() / MB
        yield Figure("Peak memory of a web process after those", f"{peak:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--push-gb", type=float, help="2, or 0.2 with --quick")
    parser.add_argument("--memory-gb", type=float, help="10, or 0.5 with --quick")
    options = parser.parse_args()
    push_gb = options.push_gb or (0.2 if options.quick else 2)
    memory_gb = options.memory_gb or (0.5 if options.quick else 10)
    connect().close()
    # So that the servers and the large files go, too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        os.environ.update(stack.enter_context(judge_process(latency=0)))
        os.environ.update(
            PROACTIVEVAL_HOME=str(folder / "home"),
            DOCKER_CONFIG=str(folder / "docker"),
            REGISTRY_AUTH_FILE=str(folder / "docker" / "config.json"),
        )
        bench = Bench(folder, stack, int(push_gb * 10**9))
        parts = (
            bench.pushes(f"{push_gb:g} GB"),
            bench.code_change(),
            bench.memory(int(memory_gb * 10**9)),
        )
        report(chain(*parts, bench.slow_uploads()))


if __name__ == "__main__":
    main()
