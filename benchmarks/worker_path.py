"""One submission of many questions through a worker, and the dealing of their episodes."""

import time

from sqlmodel import func, select

from benchmarks.commands import timed
from benchmarks.large_site import scratch_contest
from proactiveval.sandbox_runner.dealing import deal
from proactiveval.storage.tables.scores import EpisodeGrade, Score
from tests.support.evaluations import question, write_gold
from tests.support.sandboxes import byte_episode
from tests.support.submissions import prediction_file, submit
from tests.support.videos import numbered_video

QUESTIONS_OF_A_VIDEO = 30
QUESTIONS_OF_AN_ANSWER = 5
FRAMES_OF_A_VIDEO = 300
UNLIMITED = {"calls": None, "tokens": None}


def with_questions(contest, count):
    """Makes the public split one of so many questions, and gives their ids."""
    folder = contest.site.settings.home.parent / "questions"
    for video in range(count // QUESTIONS_OF_A_VIDEO):
        numbered_video(folder / "videos" / f"{video}.mp4", 4, fps=1, salt=100 + video)
    questions = [
        question(
            f"q{n}",
            [(1, 1.9, f"Shape {n // QUESTIONS_OF_AN_ANSWER} appears.")],
            f"{n // QUESTIONS_OF_A_VIDEO}.mp4",
            f"When does event {n} happen?",
        )
        for n in range(count)
    ]
    version, settings = (
        contest.opened.add_dataset(write_gold(folder, questions)),
        contest.opened.settings(),
    )
    settings["phases"][0]["scoring"]["splits"]["public"]["dataset"] = version
    contest.opened.apply(settings)
    return [each["question_id"] for each in questions]


def worked_off(contest, submission, count):
    """The worker's command, from its start to its exit."""
    run = timed("worker", "--no-images", "--until-idle")
    job = contest.job(submission)
    assert job.status == "scored" and job.judge_calls, job.detail
    grades = select(func.count()).select_from(EpisodeGrade).join(Score)
    with contest.site.database.read() as session:
        assert (
            session.scalar(grades.filter_by(submission_id=submission.id, split="public")) == count
        )
    return run


def worker_runs(count):
    """Of a bundled baseline and of a prediction file."""
    terms = {"accepts": ["images", "predictions"], "private": False, "judge_budget": UNLIMITED}
    with scratch_contest(**terms) as contest:
        ids = with_questions(contest, count)
        baseline = submit(contest.site, contest.organizer, baseline="talker")
        played = worked_off(contest, baseline, count)
        file = prediction_file(*ids, text="A shape appears.", at=1.5)
        return played, worked_off(contest, contest.alice.submit(predictions=file), count)


def dealing_seconds(count):
    """Ten questions of each video, which shares its first frame with the last of another."""
    frames = [
        tuple(b"%d" % (video * (FRAMES_OF_A_VIDEO - 1) + n) for n in range(FRAMES_OF_A_VIDEO))
        for video in range(count // 10)
    ]
    episodes = [
        byte_episode(f"q{n}", video=f"v{n // 10}", frames=frames[n // 10]) for n in range(count)
    ]
    began = time.perf_counter()
    lifetimes = deal(episodes, seed=1)
    seconds = time.perf_counter() - began
    assert (len(lifetimes), sum(map(len, lifetimes))) == (20, count)
    return seconds
