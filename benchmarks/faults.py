"""Breaks a running site at random while teams submit, and checks that nothing is lost.

It needs Docker, PostgreSQL, SeaweedFS and the right to mount a tmpfs. The seed fixes the faults
and their order; where each one lands still depends on timing.
"""

import argparse
import math
import random
import re
import shutil
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta
from itertools import count
from pathlib import Path

import httpx

from benchmarks.fault_kinds import LEASE_SECONDS, Faults
from benchmarks.report import Figure, none_of, report
from proactiveval.errors import Conflict
from proactiveval.images.clean_up import UNUSED_FOR, clean_up
from proactiveval.operations.backups.backup import AREAS, back_up
from proactiveval.sandbox_runner.engine import connect
from proactiveval.sandbox_runner.local_image import build_system_image
from proactiveval.storage.columns import now
from proactiveval.storage.database import DatabaseUnavailable
from proactiveval.storage.tables.mail import Mail
from proactiveval.storage.tables.scores import EpisodeGrade, Score
from proactiveval.storage.tables.submissions import EpisodeRecord, Job, SmokeLog, Submission
from proactiveval.submissions.organizing import retry
from tests.support.deployment import deployed
from tests.support.images import TinyImage, stored_local_image
from tests.support.platform import make_token
from tests.support.sandboxes import write_system
from tests.support.submissions import PHASE, eventually, prediction_file
from tests.support.tracks import ANSWERS

SYSTEM = f"""
import time, zlib
from proactiveval_sdk import run

def step(step):
    if step.time == 0.5:
        print("an episode began at", time.time(), flush=True)
    time.sleep(0.04)
    if step.frame and zlib.crc32(step.frame.data) % 2:
        return {ANSWERS!r}[step.time > 2]

run(step)
"""
"""Its replies follow from the frames, so each episode has a score of its own."""
IMPATIENT = {
    "PROACTIVEVAL_LEASE_SECONDS": str(LEASE_SECONDS),
    "PROACTIVEVAL_DATABASE_IDLE_SECONDS": str(LEASE_SECONDS * 0.75),
    "PROACTIVEVAL_RETRY_SECONDS": "0.5",
    "PROACTIVEVAL_JUDGE_RETRY_SECONDS": "0.1",
    "PROACTIVEVAL_JUDGE_ATTEMPTS": "4",
}
QUOTA = 10_000
UNDER_WAY = 5
FAULTS_PER_JOB = 3
LONG_RUN = 100
PATIENCE_SECONDS = 60
SECONDS_TO_SETTLE = 240


class Team:
    """Submits as a script would: it repeats a request, with its key, until it has an answer."""

    def __init__(self, run, entrant):
        self.run, self.entrant = run, entrant
        self.token = make_token(run.deployment.site, entrant.user)
        self.accepted = {}

    def submit(self, kind):
        body = {"json": {"image": "v1"}}
        if kind == "predictions":
            body = {"files": {"predictions": ("p.jsonl", prediction_file(at=1))}}
        key = {"Idempotency-Key": f"request-{len(self.accepted)}"}
        self.accepted[self._post(f"{PHASE}/submissions", key, **body)["id"]] = kind

    def upload(self, chance):
        archive = TinyImage(layers=[{"weights": chance.randbytes(200_000)}]).archive()
        self._post("/api/v1/tracks/demo/images", {}, content=archive)

    def _post(self, path, headers, **body):
        def answered():
            with suppress(httpx.TransportError):
                reply = self.run.http.post(path, headers=headers, **body)
                self.run.statuses[reply.status_code] += 1
                if reply.is_success:
                    return reply.json()
            time.sleep(0.3)
            return None

        headers["Authorization"] = f"Bearer {self.token}"
        return eventually(answered, SECONDS_TO_SETTLE)


class Run:
    def __init__(self, deployment, engine, workers):
        self.deployment, self.contest, self.engine = deployment, deployment.contest, engine
        options = {"environment": IMPATIENT, "disk": "32m"}
        web = deployment.start_web(**options)
        workers = [
            deployment.start_worker("--slots", "2", "--spread", str(1 + number % 2), **options)
            for number in range(workers)
        ]
        self.faults = Faults(deployment, engine, web, workers)
        self.http = httpx.Client(base_url=deployment.url, timeout=60, trust_env=False)
        self.teams = [Team(self, self.contest.alice), Team(self, self.contest.entrant("Beta"))]
        self.statuses, self.done = Counter(), Counter()
        self.retried = self.unfinished = self.finished = 0
        self.calm, self.over = threading.Event(), threading.Event()
        (folder := deployment.folder / "system").mkdir()
        write_system(folder, SYSTEM)
        image = build_system_image(folder, ["python3", "system.py"], "proactiveval-test/faults:1")
        stored_local_image(deployment.site, self.teams[0].entrant.team, image, "v1")

    def play(self, seed, faults, pause):
        with ThreadPoolExecutor(faults + 3) as pool, closing(self.http):
            overseeing = pool.submit(self._oversee)
            try:
                for team, kind in zip(self.teams, ("image", "predictions"), strict=True):
                    team.submit(kind)
                self.settle()
                self.undisturbed = {k: n for team in self.teams for n, k in team.accepted.items()}
                flows = [pool.submit(self._flow, team, seed) for team in self.teams]
                for injected in self._inject(pool, random.Random(seed), faults, pause):
                    injected.result()
                self.calm.set()
                for flow in flows:
                    flow.result()
                self.settle()
            finally:
                self.calm.set()
                self.over.set()
            overseeing.result()

    def settle(self):
        def is_settled():
            time.sleep(0.2)
            ended = all(job.finished_at for job in self.contest.rows(Job))
            return ended and not self.deployment.containers(self.engine, all=True)

        with suppress(AssertionError):  # The checks say what is left.
            eventually(is_settled, SECONDS_TO_SETTLE)

    def _inject(self, pool, chance, total, pause):
        """Every kind comes up at least once. Faults overlap, and wait for a slow machine to
        get some work done, so that they have something to break."""
        kinds, weights = zip(*self.faults.weights.items(), strict=True)
        plan = [*kinds, *chance.choices(kinds, weights, k=total - len(kinds))]
        chance.shuffle(plan)
        injected = []
        for number, fault in enumerate(plan, 1):
            time.sleep(chance.uniform(0, 2 * pause))
            with suppress(AssertionError):
                eventually(lambda n=number: self.finished >= n // FAULTS_PER_JOB, PATIENCE_SECONDS)
            injected.append(pool.submit(fault, random.Random(chance.random())))
            self.done[fault.__name__.replace("_", " ")] += 1
            print(f"Fault {number}/{total}: {fault.__name__}", file=sys.stderr)
        return injected

    def _flow(self, team, seed):
        """The first team submits its image. The second submits files, and uploads images."""
        chance = random.Random(seed)
        for turn in count():
            if team is self.teams[1]:
                team.upload(chance) if turn % 2 else team.submit("predictions")
            elif self.unfinished < UNDER_WAY:
                team.submit("image")
            if self.calm.wait(1):
                return

    def _oversee(self):
        """Restarts what could not start, as a supervisor does, and retries what is held."""
        while not self.over.wait(0.5):
            for service in self.deployment.services:
                if (lock := self.faults.locks[service]).acquire(blocking=False):
                    if service.process.poll() is not None:
                        service.start()
                    lock.release()
            with suppress(DatabaseUnavailable, Conflict):
                everything = self.contest.rows(Job)
                jobs = [job for job in everything if not job.finished_at]
                self.finished = len(everything) - len(jobs)
                self.unfinished = sum(job.team_id == self.teams[0].entrant.team.id for job in jobs)
                for job in jobs:
                    if job.status == "held":
                        self.contest.do(retry, job.submission_id)
                        self.retried += 1


def outcomes(contest):
    """Each submission's scores and grades, by split."""
    grades, scores = {}, {}
    for row in contest.rows(EpisodeGrade):
        grades.setdefault(row.score_id, {})[row.episode_id] = row.grade
    for row in contest.rows(Score):
        scores.setdefault(row.submission_id, {})[row.split] = row.score, grades[row.id]
    return scores


def submission_checks(run):
    contest = run.contest
    accepted = {number: kind for team in run.teams for number, kind in team.accepted.items()}
    stored, jobs = {row.id for row in contest.rows(Submission)}, contest.rows(Job)
    scores, mails = outcomes(contest), Counter()
    for mail in contest.rows(Mail):
        if mail.recipient != contest.organizer.email:
            mails[int(re.search(r"/submissions/(\d+)", mail.body)[1])] += 1
    assert all(scores[number]["public"][0] > 0 for number in run.undisturbed.values())
    kinds = Counter(accepted.values())
    yield Figure("Submissions", f"{kinds['image']} images, {kinds['predictions']} files")
    hits = sum(job.lease > 1 for job in jobs), len(run.faults.failed_calls)
    # Faults that hit nothing prove nothing, but a short run's few may all miss.
    yield Figure(
        "Jobs taken up again / judge calls that failed / holds that were retried",
        " / ".join(map(str, (*hits, run.retried))),
        *(("the first two above 0", all(hits)) if run.done.total() >= LONG_RUN else ()),
    )
    yield none_of(
        "Lost, entered twice, stuck, failed, or not announced exactly once",
        (
            *(f"lost or doubled: {number}" for number in stored ^ accepted.keys()),
            *(f"job {j.id} is {j.status}: {j.detail}" for j in jobs if j.status != "scored"),
            *(f"{mails[n]} mails about {n}" for n in accepted if mails[n] != 1),
        ),
    )
    yield none_of(
        "Scores or grades unlike the undisturbed run's",
        (n for n, kind in accepted.items() if scores.get(n) != scores[run.undisturbed[kind]]),
    )


def charge_checks(run):
    used = {team: QUOTA - team.entrant.quota().total_left for team in run.teams}
    yield none_of(
        "Teams charged for more than they submitted",
        (team.entrant.team.slug for team in run.teams if used[team] != len(team.accepted)),
    )
    played, splits = Counter(), defaultdict(set)
    for record in run.contest.rows(EpisodeRecord):
        if seconds := record.transcript.get("step_seconds"):
            played[record.submission_id, record.split == "private"] += seconds
            splits[record.submission_id, record.split == "private"].add(record.split)
    # A split has one start-up to pay for. With no step played, any charge is too much.
    charged = {(j.submission_id, j.private): j.sandbox_seconds for j in run.contest.rows(Job)}
    extra = max(
        (seconds - played[key]) / len(splits[key]) if splits[key] else math.inf
        for key, seconds in charged.items()
        if seconds
    )
    yield Figure(
        "Sandbox time charged beyond the kept episodes' steps, the most for a split",
        f"{extra:.1f} s",
        f"< {LEASE_SECONDS} s, the shortest freeze",
        extra < LEASE_SECONDS,
    )


def episode_checks(run):
    records = run.contest.rows(EpisodeRecord)
    finished = {r.submission_id: r.created_at.timestamp() for r in records if r.split == "smoke"}
    starts = [
        (log.submission_id, float(moment))
        for log in run.contest.rows(SmokeLog)
        for moment in re.findall(r"began at (\d+\.\d+)", log.text)
    ]
    assert starts
    yield none_of(
        "Episodes blamed on a system, or finished and played again",
        (
            *(f"blamed: {r.id}" for r in records if r.transcript.get("failed")),
            *(f"again: {n}" for n, moment in starts if moment > finished.get(n, moment)),
        ),
    )


def machine_checks(run):
    deployment, site = run.deployment, run.deployment.site
    yield none_of("Answers other than 2xx and 503", (s for s in run.statuses if 299 < s != 503))
    containers = deployment.containers(run.engine, all=True)
    clean_up(site, now() + UNUSED_FOR + timedelta(minutes=1))
    partials = [name for area in AREAS for name in site.blobs(area).partials()]
    yield none_of("Containers and partial blobs left after clean-up", containers + partials)
    lost = back_up(site.settings, deployment.folder / "backup").lost
    yield none_of("Blobs missing or damaged", lost)
    logs = "".join(service.log.read_text() for service in deployment.services)
    secrets = [*(team.token for team in run.teams), deployment.judge.key, *ANSWERS]
    yield none_of("Tokens, keys and replies in the logs", (s for s in secrets if s in logs))


def fault_run(seed, faults, workers, pause=1.1, keep_logs=None):
    began = time.monotonic()
    quotas = {"daily": None, "total": QUOTA, "concurrent": QUOTA}
    with closing(connect()) as engine, deployed(quotas=quotas) as deployment:
        try:
            run = Run(deployment, engine, workers)
            run.play(seed, faults, pause)
            parts = (submission_checks, charge_checks, episode_checks, machine_checks)
            checks = [figure for part in parts for figure in part(run)]
        finally:
            for service in deployment.services if keep_logs else ():
                shutil.copy(service.log, keep_logs)
    kinds = ", ".join(f"{name} {times}" for name, times in run.done.most_common())
    seconds = time.monotonic() - began
    return [Figure(f"{faults} faults, seed {seed}, in {seconds:.0f} s", kinds), *checks]


def short_run(seed=1, **options):
    """Each kind of fault once."""
    return fault_run(seed, faults=9, workers=2, pause=0.6, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="each kind of fault once")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep-logs", type=Path, help="a folder for the services' logs")
    given = parser.parse_args()
    if given.keep_logs:
        given.keep_logs.mkdir(parents=True, exist_ok=True)
    if given.quick:
        figures = short_run(given.seed, keep_logs=given.keep_logs)
    else:
        figures = fault_run(given.seed, faults=210, workers=3, keep_logs=given.keep_logs)
    report(figures)
    sys.exit(any(figure.met is False for figure in figures))


if __name__ == "__main__":
    main()
