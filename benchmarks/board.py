"""Serving a board against a bare Flask route, a new score's delay, and ranking at scale."""

import argparse
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from urllib.request import urlopen

import numpy as np
from flask import Flask, Response

from benchmarks.report import Figure, report
from proactiveval.competition.site import open_site
from proactiveval.leaderboard.rank_ranges import RankRanges
from proactiveval.leaderboard.ranking import ranked
from proactiveval.platform.server import Server, address_of, listen
from proactiveval.settings import Settings
from proactiveval.storage.tables.tracks import Split
from tests.support.platform import make_user
from tests.support.scores import add_scored, made_up_result, seed_board
from tests.support.tracks import open_track

PAGE = "/tracks/demo/phases/dev"
PATHS = {"The full board as JSON": f"/api/v1{PAGE}/leaderboard", "The board's page": PAGE}
PROCESSES = 2
VIDEOS = 1400
"""With 2.5 spans each, 3,500 spans."""


class BareServer(Server):
    """The same gunicorn, with an application that only returns bytes from memory."""

    def __init__(self, listener, bodies):
        self.bodies = bodies
        super().__init__(Settings(), listener, PROCESSES)

    def load(self):
        app = Flask("bare")
        for path, (content, kind) in self.bodies.items():
            app.add_url_rule(path, path, lambda c=content, k=kind: Response(c, content_type=k))
        return app


@contextmanager
def bare_server(bodies):
    with listen("127.0.0.1", 0) as listener:
        serve = lambda: BareServer(listener, bodies).run()  # noqa: E731
        process = multiprocessing.get_context("fork").Process(target=serve)
        process.start()
        try:
            yield address_of(listener)
        finally:
            process.terminate()
            process.join()


@contextmanager
def real_server(site):
    command = [sys.executable, "-m", "proactiveval", "serve", "--port", "0", "--json"]
    environment = {**os.environ, "PROACTIVEVAL_HOME": str(site.settings.home)}
    with subprocess.Popen(
        [*command, "--processes", str(PROCESSES)], env=environment, stdout=subprocess.PIPE
    ) as process:
        try:
            yield json.loads(process.stdout.readline())["url"], process.pid
        finally:
            process.terminate()


@contextmanager
def seeded_track(teams, submissions):
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(home=Path(folder) / "home", database_url=None, blob_url=None)
        with closing(open_site(settings)) as site:
            opened = open_track(site, make_user(site))
            seed_board(opened, teams, submissions, videos=VIDEOS)
            yield opened


def fetch(url):
    with urlopen(url, timeout=60) as reply:
        return reply.read(), reply.headers["Content-Type"]


def requests_per_second(url, seconds):
    output = subprocess.check_output(["wrk", "-t1", "-c16", f"-d{seconds}s", url], text=True)
    assert "Non-2xx" not in output, output
    return float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])


def seconds_until_everyone_sees(opened, url):
    """Eight readers on new connections, which reach every process, while wrk keeps those busy."""

    def watch(stored):
        """When this reader's last reply without the score was followed by one with it."""
        stale, seen = True, 0
        while stale or time.perf_counter() < stored + 2:
            fresh = b"Newcomer" in fetch(url)[0]
            if fresh and stale:
                seen = time.perf_counter() - stored
            stale = not fresh
            assert time.perf_counter() < stored + 30, "the score never showed"
        return seen

    with ThreadPoolExecutor(9) as pool:
        pool.submit(requests_per_second, url, 4)
        time.sleep(1)
        add_scored(opened, "Newcomer", made_up_result(0.95, videos=VIDEOS))
        return max(pool.map(watch, [time.perf_counter()] * 8))


def serving(teams, seconds, rounds):
    with seeded_track(teams, 3) as opened, real_server(opened.site) as (ours, _):
        bodies = {path: fetch(ours + path) for path in PATHS.values()}
        with bare_server(bodies) as bare:
            for what, path in PATHS.items():
                pairs = [
                    [requests_per_second(server + path, seconds) for server in (ours, bare)]
                    for _ in range(1 + rounds)
                ][1:]  # The first round warms both up.
                share = median(mine / theirs for mine, theirs in pairs)
                mine, theirs = map(median, zip(*pairs, strict=True))
                yield Figure(
                    f"{what}, {teams} teams, {len(bodies[path][0]) // 1000} KB",
                    f"{share:.0%} of bare Flask ({mine:,.0f} and {theirs:,.0f} requests/s)",
                    "60% or more",
                    share >= 0.6,
                )
        delay = seconds_until_everyone_sees(opened, ours + PATHS["The full board as JSON"])
        yield Figure("A new score in every process, under load", f"{delay:.2f} s", "1 s", delay < 1)


def web_processes(server_pid):
    """Each one's processor seconds so far, and its peak memory in MB."""
    for pid in Path(f"/proc/{server_pid}/task/{server_pid}/children").read_text().split():
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
        yield sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak) / 1024


def following(teams, scores):
    """Each score is a new leader's, which moves every row, and eight readers look for each."""
    with seeded_track(teams, 20) as opened, real_server(opened.site) as (address, pid):
        url, size = address + PAGE, f"{teams:,} teams and {20 * teams:,} submissions"
        fetch(f"{address}/healthz")
        started = time.perf_counter()
        fetch(url)
        yield Figure(f"A process's first board, {size}", f"{time.perf_counter() - started:.1f} s")
        with ThreadPoolExecutor(8) as readers:
            list(readers.map(fetch, [url] * 200))  # Until the other process has ranked it too.
            before, started = list(web_processes(pid)), time.perf_counter()
            for number in range(scores):
                result = made_up_result(0.7 + number / 100, videos=VIDEOS, duplicate=0)
                add_scored(opened, f"Leader {number}", result)
                list(readers.map(fetch, [url] * 8))
                time.sleep(max(0, started + number + 1 - time.perf_counter()))
        after, seconds = list(web_processes(pid)), time.perf_counter() - started
        assert f"Leader {scores - 1}".encode() in fetch(url)[0]
        busy = max(new[0] - old[0] for old, new in zip(before, after, strict=True)) / seconds
        yield Figure("... the busier process, at a new score each second", f"{busy:.0%} of a core")
        yield Figure("... its peak memory", f"{max(peak for _, peak in after):.0f} MB")
        delay = seconds_until_everyone_sees(opened, url)
        yield Figure(
            "... a new score in every process, under load", f"{delay:.2f} s", "1 s", delay < 1
        )


def ranking(teams):
    with seeded_track(teams, 10) as opened:
        times = []
        for _ in range(3):
            start = time.perf_counter()
            with opened.site.database.read() as session:
                standings = ranked(session, opened.phase, opened.scoring, Split.PUBLIC)
            intervals = [standing.interval for standing in standings]
            scores = np.array([standing.score for standing in standings])
            ranges = RankRanges(scores, np.array([standing.spread for standing in standings]))
            assert len(intervals) == len(ranges.by_slot()) == teams
            times.append(time.perf_counter() - start)
    what = f"Ranking with intervals: {teams:,} teams, {10 * teams:,} submissions, 3,500 spans"
    yield Figure(what, f"{median(times):.2f} s", "under 1 s", median(times) < 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to try the script")
    if parser.parse_args().quick:
        report([*serving(100, seconds=1, rounds=1), *ranking(200), *following(200, scores=2)])
    else:
        report([*serving(500, seconds=2, rounds=3), *ranking(5000), *following(10_000, 10)])
