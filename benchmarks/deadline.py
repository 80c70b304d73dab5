"""Teams submit in the last minute before a deadline, while wrk loads the board."""

import argparse
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median

import httpx
from sqlalchemy import text

from benchmarks.board import requests_per_second
from benchmarks.report import Figure, none_of, report
from proactiveval.storage.tables.submissions import Job, Submission
from tests.support.deployment import deployed
from tests.support.images import stored_image
from tests.support.platform import make_token
from tests.support.scores import seed_board
from tests.support.submissions import PHASE, eventually, prediction_file
from tests.support.tracks import ANSWERS

ADMITTED, CLOSED, OVER_QUOTA = 201, 409, 429
COSTS = {
    "a submission": ("submissions", "jobs", "scores"),
    "an episode": ("episode_records", "episode_grades"),
    "a verdict": ("verdict",),
}
"""The tables that grow with each. The first has a row for each."""


@dataclass
class Request:
    team: int
    token: str
    body: dict
    due: float
    began: float = 0
    sent: float = 0
    """When its last byte had left."""
    answered: float = 0
    status: int = 0


def entrants(contest, teams):
    """One in four submits an image, and the others prediction files."""
    for number in range(teams):
        entrant = contest.entrant(f"Late {number}")
        file = prediction_file(text=f"{ANSWERS[0]} Says team {number}.")
        body = {"files": {"predictions": ("p.jsonl", file)}}
        if number % 4 == 0:
            body = {"json": {"image": stored_image(contest.site, entrant.team)}}
        yield entrant.team.id, make_token(contest.site, entrant.user), body


def rush(url, teams, close, seconds):
    """Each has one submission left. It sends two at once, ever more of them towards the close,
    and one afterwards."""
    chance, requests = random.Random(1), []
    for team in teams:
        due = close - chance.triangular(0.2, seconds, 0.2)
        requests += [Request(*team, at) for at in (due, due, close + chance.uniform(0.05, 5))]
    unpooled = httpx.Limits(max_connections=None, max_keepalive_connections=0)

    def send(request):
        time.sleep(max(0, request.due - time.time()))
        headers = {"Authorization": f"Bearer {request.token}"}

        def trace(event, _details):
            if event == "http11.send_request_body.complete":
                request.sent = time.time()

        request.began = time.time()
        options = {"headers": headers, "extensions": {"trace": trace}, **request.body}
        request.status = http.post(f"{PHASE}/submissions", **options).status_code
        request.answered = time.time()

    with (
        httpx.Client(base_url=url, timeout=300, limits=unpooled, trust_env=False) as http,
        ThreadPoolExecutor(len(requests)) as pool,
    ):
        list(pool.map(send, sorted(requests, key=lambda request: request.due)))
    return requests


def admission_figures(contest, requests, close):
    in_time = [request for request in requests if 0 < request.sent < close]
    admitted = Counter(request.team for request in requests if request.status == ADMITTED)
    late_teams = {request.team for request in requests}
    stored = Counter(s.team_id for s in contest.rows(Submission) if s.team_id in late_teams)
    statuses = Counter(request.status for request in requests)
    waits = sorted(request.answered - request.sent for request in in_time)
    answers = ", ".join(f"{n} × {status}" for status, n in sorted(statuses.items()))
    yield Figure(f"Answers to {len(requests)} requests, {len(in_time)} of them in time", answers)
    yield none_of(
        "Teams in time that were not admitted and stored exactly once",
        {r.team for r in in_time if admitted[r.team] != 1}.union(
            admitted - stored, stored - admitted
        ),
    )
    yield none_of(
        "Wrong answers: 5xx, in time and refused but for quota, or late and not refused",
        (
            r.status
            for r in requests
            if r.status >= 500
            or (0 < r.sent < close and r.status not in (ADMITTED, OVER_QUOTA))
            or (r.began >= close and r.status != CLOSED)
        ),
    )
    yield Figure("Time to an answer", f"median {median(waits):.2f} s, slowest {waits[-1]:.2f} s")


def table_sizes(site):
    """The rows and bytes of each table, with its indexes and less its dead rows."""
    with site.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as link:
        sizes = {}
        for name in (name for names in COSTS.values() for name in names):
            link.execute(text(f"VACUUM FULL {name}"))
            query = f"SELECT count(*), pg_total_relation_size('{name}') FROM {name}"
            sizes[name] = link.execute(text(query)).one()
    return sizes


def cost_figure(before, after):
    def kilobytes(names):
        rows = after[names[0]][0] - before[names[0]][0]
        return sum(after[name][1] - before[name][1] for name in names) / rows / 1000

    costs = " / ".join(f"{kilobytes(names):.1f}" for names in COSTS.values())
    return Figure(f"PostgreSQL's growth for {' / '.join(COSTS)}", f"{costs} KB")


def deadline_run(count, seconds, sqlite):
    with deployed(sqlite=sqlite, quotas={"total": 1, "concurrent": 5}) as deployment:
        contest = deployment.contest
        deployment.start_web()
        deployment.start_worker("--no-images")
        seed_board(contest.opened, count)
        teams = list(entrants(contest, count))
        before = None if sqlite else table_sizes(contest.site)
        deployment.wait_for_web()
        close = time.time() + seconds + 5
        contest.opened.change(closes_at=datetime.fromtimestamp(close, UTC).isoformat())
        with ThreadPoolExecutor(1) as pool:
            board = f"{deployment.url}{PHASE}/leaderboard"
            load = pool.submit(requests_per_second, board, round(close - time.time()) + 5)
            requests = rush(deployment.url, teams, close, seconds)
        database = "SQLite" if sqlite else "PostgreSQL and S3"
        yield Figure(f"{count} teams in the last {seconds} s", f"two web processes, {database}")
        yield from admission_figures(contest, requests, close)
        yield Figure("The board meanwhile, with no error", f"{load.result():,.0f} requests/s")
        files = {row.id for row in contest.rows(Submission) if row.kind == "predictions"}

        def are_scored():
            time.sleep(1)
            return all(j.status == "scored" for j in contest.rows(Job) if j.submission_id in files)

        eventually(are_scored, 900)
        yield Figure(
            "One worker has scored every file", f"{time.time() - close:.0f} s after the close"
        )
        if before:
            yield cost_figure(before, table_sizes(contest.site))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="12 teams in 8 s")
    parser.add_argument("--sqlite", action="store_true", help="SQLite and a folder")
    given = parser.parse_args()
    figures = list(deadline_run(*((12, 8) if given.quick else (200, 60)), given.sqlite))
    report(figures)
    sys.exit(any(figure.met is False for figure in figures))


if __name__ == "__main__":
    main()
