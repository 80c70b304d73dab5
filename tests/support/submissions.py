"""Submitting, and working the queue off."""

import io
import json
import threading
import zlib
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pytest

from tests.support.platform import make_team, make_user
from tests.support.sandboxes import eventually as eventually
from tests.support.sandboxes import process_sandbox
from tests.support.tracks import ANSWERS, open_track

PHASE = "/api/v1/tracks/demo/phases/dev"
GENEROUS = {"daily": None, "concurrent": 1000}
SPEAKS_ONCE = f"""
from proactiveval_sdk import run
print("loading the model")
run(lambda step: {ANSWERS[0]!r} if step.time == 0.5 else None)
"""
"""A system that gives the first answer of every tiny episode, and misses the second."""
ACTS_BY_FRAME = """
import os, sys, time, zlib
from proactiveval_sdk import run

def step(step):
    if step.time == 0.5:
        scope = {{**globals(), "reply": {answer!r}}}
        exec({by_frame!r}[zlib.crc32(step.frame.data)], scope)
        return scope["reply"]

run(step)
"""


def prediction_file(*episode_ids, text=ANSWERS[0], at=0.5):
    """The bytes of a file with one reply for each episode: by default, the public ones."""
    replies = [{"time": at, "content": text}]
    rows = (
        {"question_id": name, "model_response_list": replies}
        for name in episode_ids or ("public-1", "public-2")
    )
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def submit(site, user, track="demo", phase="dev", *, predictions=None, key=None, **entry):
    """`predictions` are bytes; `entry` holds fields of Entry, such as image="v1"."""
    from proactiveval.submissions.accept import accept
    from proactiveval.submissions.entries import Entry, Uploads

    uploads = Uploads(predictions=predictions and io.BytesIO(predictions))
    return accept(site, user, track, phase, Entry(**entry), uploads, key)


def make_worker(site, backend=None, gpus=(), name="tester", **options):
    """It retries at once. `backend` is "docker", a Backend, or None for one that runs no images."""
    from proactiveval.operations.handlers import HANDLERS
    from proactiveval.submissions.machine import DockerBackend, Machine
    from proactiveval.submissions.settings import QueueSettings
    from proactiveval.submissions.worker import Worker

    machine = Machine(site, DockerBackend() if backend == "docker" else backend, gpus, name)
    options = {"settings": QueueSettings(retry_seconds=0.001), "drain_seconds": 0} | options
    return Worker(site, machine, **{"handlers": HANDLERS} | options)


def work_off(site, backend=None, **options):
    """Runs every job that is due, private splits included, and returns."""
    make_worker(site, backend, **options).run(until_idle=True)


def working(site, backend=None, **options):
    return run_worker_thread(make_worker(site, backend, **options))


@contextmanager
def run_worker_thread(worker):
    """Run `worker` in a thread until the end of the block."""
    thread = threading.Thread(target=worker.run)
    thread.start()
    try:
        yield worker
    finally:
        worker.drain()
        thread.join()


class ProcessBackend:
    """Stands in for an engine by running each image's `program` as a process, which is quicker."""

    name = "processes"

    def __init__(self, folder):
        self.folder = folder
        self.programs = {}
        self.opened = []
        """The seats of each run."""

    def check(self):
        pass

    def remove_orphans(self, is_gone):
        return 0

    @contextmanager
    def sandboxes(self, site, digest, seats, stop, owner):
        self.opened.append(list(seats))
        folder = self.folder / f"run-{len(self.opened)}-{threading.get_ident()}"
        folder.mkdir(parents=True)
        yield [process_sandbox(folder, self.programs[digest]) for _ in seats]


@dataclass
class Entrant:
    contest: Any
    user: Any
    team: Any
    images: dict = field(default_factory=dict)

    def image(self, program=SPEAKS_ONCE):
        """The digest of a stored image that the contest's backend runs as `program`."""
        from tests.support.images import TinyImage, stored_image, tar_of

        image = TinyImage(layers=[tar_of({"system.py": program.encode()})])
        digest = stored_image(self.contest.site, self.team, image)
        self.contest.backend.programs[digest] = program
        return digest

    def submit(self, program=SPEAKS_ONCE, **entry):
        if "predictions" not in entry and "image" not in entry:
            entry["image"] = self.images[program] = self.images.get(program) or self.image(program)
        return submit(self.contest.site, self.user, **entry)

    def view(self, submission):
        from proactiveval.submissions.reading import show_submission

        with self.contest.site.database.read() as session:
            return show_submission(session, self.user, submission.id)

    def quota(self):
        from proactiveval.submissions.quotas import quota_of

        with self.contest.site.database.read() as session:
            return quota_of(session, self.contest.opened.phase, self.team)

    def do(self, change, *arguments):
        return self.contest.do(change, *arguments, user=self.user)


class Contest:
    """The track `demo` with one team in it, judged by the stand-in server."""

    def __init__(self, site, folder, **overrides):
        self.site = site
        self.organizer = make_user(site)
        self.opened = open_track(site, self.organizer, **{"judge": "openai:stand-in"} | overrides)
        self.backend = ProcessBackend(folder)
        self.alice = self.entrant("Alpha")

    def entrant(self, name):
        user = make_user(self.site)
        return Entrant(self, user, make_team(self.site, self.opened.track, name, user))

    def system(self, **statements):
        """SPEAKS_ONCE, which first runs a statement on the first frame of some episodes.

        A key is a split, or an episode such as `public_2`. The system tells them by their pixels.
        """
        by_frame = {}
        for split in self.opened.folders:
            for episode in self.opened.task(split).episodes():
                statement = statements.get(episode.id.replace("-", "_"), statements.get(split))
                with episode.frames.open() as reader:
                    by_frame[zlib.crc32(reader.read(0).data)] = statement or ""
        return ACTS_BY_FRAME.format(by_frame=by_frame, answer=ANSWERS[0])

    def work_off(self, **options):
        work_off(self.site, self.backend, **options)

    def working(self, **options):
        return working(self.site, self.backend, **options)

    def do(self, change, *arguments, user=None):
        """Calls a domain function in a transaction, as the organizer unless told otherwise."""
        with self.site.database.write() as session:
            return change(session, user or self.organizer, *arguments)

    def job(self, submission, private=False):
        from proactiveval.submissions.states import jobs_of

        with self.site.database.read() as session:
            return next((j for j in jobs_of(session, submission) if j.private == private), None)

    def rows(self, table):
        from sqlmodel import select

        with self.site.database.read() as session:
            return session.exec(select(table).order_by(table.id)).all()


@pytest.fixture
def new_contest(site, tmp_path, judge_server):
    """Takes the overrides of `open_track`."""
    return lambda **overrides: Contest(site, tmp_path / "systems", **overrides)
