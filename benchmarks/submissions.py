"""The queue when it is long, how soon workers take jobs, and how long they take over one."""

import argparse
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

from sqlmodel import insert, literal, select, update

from benchmarks.large_site import SUBMISSIONS_EACH, large_site, scratch_contest
from benchmarks.report import Feature, Figure, report, report_features
from benchmarks.worker_path import dealing_seconds, worker_runs
from proactiveval.platform.app import create_app
from proactiveval.storage.columns import now
from proactiveval.storage.tables.submissions import Job, Kind, Submission
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.workers import WorkerRecord
from proactiveval.submissions.queue import next_offer
from tests.support.platform import api_client, page_client
from tests.support.submissions import GENEROUS, PHASE, eventually, submit

TEAMS = (100, 1000, 10_000)
QUESTIONS = (150, 1500, 15_000)


def median_ms(action, times=21):
    def once():
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    return 1000 * statistics.median(once() for _ in range(times))


@contextmanager
def worker_process():
    command = [sys.executable, "-m", "proactiveval", "worker", "--no-images"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def worker_figures(contest):
    def baseline():
        return submit(contest.site, contest.organizer, baseline="silent")

    with worker_process() as doomed:
        waits = []
        for _ in range(6):
            entry = baseline()
            eventually(lambda e=entry: (job := contest.job(e, True)) and job.status == "scored")
            waits.append((contest.job(entry).started_at - entry.created_at).total_seconds())
        entry = baseline()
        eventually(lambda: contest.job(entry).status == "running")
        doomed.kill()
        killed = time.monotonic()
    with worker_process():
        eventually(lambda: contest.job(entry).lease == 2)
        takeover = time.monotonic() - killed
        eventually(lambda: (job := contest.job(entry, True)) and job.status == "scored")
    slowest = max(waits[1:])  # The first waited for the worker itself to start.
    yield Figure(
        "An idle worker starts a job, slowest of 5", f"{slowest:.2f} s", "1 s", slowest < 1
    )
    yield Figure("A killed worker's job is claimed", f"{takeover:.0f} s", "30 s", takeover < 30)


def queue_one_for_each_team(contest):
    phase = literal(contest.opened.phase.id)
    entries = select(phase, Team.id, literal("image"), literal("waiting"))
    jobs = select(Submission.id, phase, Submission.team_id).filter_by(source="waiting")
    with contest.site.database.write() as session:
        session.exec(
            insert(Submission).from_select(["phase_id", "team_id", "kind", "source"], entries)
        )
        session.exec(insert(Job).from_select(["submission_id", "phase_id", "team_id"], jobs))
        session.exec(update(WorkerRecord).values(seen_at=now()))


def queue_times(teams):
    """Milliseconds by what was done, and through which interface."""
    with large_site(teams, quotas=GENEROUS) as (contest, _):
        alice, app = contest.alice, create_app(contest.site)
        pages, api, image = page_client(app, alice.user), api_client(app, alice.user), alice.image()
        queue_one_for_each_team(contest)
        last = alice.submit(image=image).id

        def get(client, path):
            answer = client.get(path)
            assert answer.status_code == 200
            return answer

        def place():
            told = get(api, f"/api/v1/submissions/{last}").json
            assert told["queue_position"] > teams and told["expected_wait"]

        def look():
            with contest.site.database.read() as session:
                assert next_offer(session, [Kind.BASELINE, Kind.IMAGE], 0)
                assert not next_offer(session, [Kind.PREDICTIONS], 0)

        def enter():
            assert api.post(f"{PHASE}/submissions", json={"image": image}).status_code == 201

        actions = {
            "Submit form": lambda: get(pages, "/tracks/demo/phases/dev/submit"),
            "A team's submissions": lambda: get(pages, "/tracks/demo/submissions"),
            "A queued submission's page": lambda: get(pages, f"/submissions/{last}"),
            "place": place,
            "look": look,
            "enter": enter,
            "accept": lambda: alice.submit(image=image),
        }
        return {name: median_ms(action) for name, action in actions.items()}


def queue_features(sizes, times):
    def seconds(name):
        return [each[name] / 1000 for each in times]

    size = " / ".join(f"{teams:,}" for teams in sizes)
    yield Feature(
        f"Submit an image, with {size} teams waiting",
        {"API": seconds("enter"), "Python": seconds("accept")},
    )
    yield Feature(
        "... the last one's place and waiting time",
        {"API": seconds("place"), "Page": seconds("A queued submission's page")},
    )
    yield Feature("... a worker finds the next job", {"Python": seconds("look")})


def page_figures(teams, times):
    for name in ("Submit form", "A team's submissions", "A queued submission's page"):
        what = f"{name}, {teams * SUBMISSIONS_EACH:,} submissions"
        yield Figure(what, f"{times[name]:.0f} ms", "100 ms", times[name] < 100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    teams, questions = ((3, 10, 100), (30, 30, 300)) if quick else (TEAMS, QUESTIONS)
    with scratch_contest() as contest:
        figures = list(worker_figures(contest))
    # A command's peak memory is never less than that of this process, which the queue raises.
    played, scored = zip(*map(worker_runs, questions), strict=True)
    times = [queue_times(count) for count in teams]
    size = " / ".join(f"{count:,}" for count in questions)
    memory = " / ".join(f"{run.megabytes:.0f}" for run in played)
    figures += page_figures(teams[1], times[1])
    report([*figures, Figure(f"A worker's peak memory, {size} questions", f"{memory} MB")])
    report_features(
        [
            Feature(
                f"A worker plays and scores a baseline, {size} questions",
                {"Command": [run.seconds for run in played]},
            ),
            Feature("... scores a prediction file", {"Command": [run.seconds for run in scored]}),
            Feature(
                "... deals episodes into sandboxes",
                {"Python": list(map(dealing_seconds, questions))},
            ),
            *queue_features(teams, times),
        ]
    )


if __name__ == "__main__":
    main()
