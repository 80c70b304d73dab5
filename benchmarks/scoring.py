"""`score` on IPIBench, P³IBench and SVI-Bench, the local judge, and `judge calibrate`.

The three benchmarks are scored with every verdict stored; the judges start with none.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks import datasets
from benchmarks.commands import Timed, by_interface, timed, timed_call
from benchmarks.report import Feature, Figure, report, report_features
from proactiveval import api
from proactiveval.evaluation.local import Terms, score_file
from proactiveval.evaluation.task import load_task
from proactiveval.settings import Settings
from tests.support.judge_server import judge_process

TARGET_SECONDS = 2
ANSWERED = {
    "ipibench": ("IPIBench items", datasets.answered_ipibench),
    "p3ibench": ("P³IBench samples", datasets.answered_p3ibench),
    "svibench": ("SVI-style items", datasets.answered_svibench),
}
# The published size, the usual number of replies, and the number of frames.
REAL_SIZES = {"ipibench": (3738, 4, 61), "p3ibench": (533, 13, 301)}


@contextmanager
def scratch_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        os.environ["PROACTIVEVAL_HOME"] = str(Path(name, "home"))
        yield Path(name)


def score_in_python(gold: Path, benchmark: str, judge: str) -> tuple[float, int]:
    outcome = api.score(gold, gold / datasets.PREDICTIONS, benchmark=benchmark, judge=judge)
    return outcome.score, outcome.usage.calls


def score_without_report(gold: Path, benchmark: str) -> int:
    task = load_task(benchmark, gold, Settings())
    return score_file(gold / datasets.PREDICTIONS, task, Terms(judge="gemini")).usage.calls


def score_by_command(gold: Path, benchmark: str, judge: str) -> Timed:
    places = ("--gold", gold, "--predictions", gold / datasets.PREDICTIONS)
    return timed("score", *places, "--benchmark", benchmark, "--judge", judge, "--json")


def score_stored(benchmark: str, sizes: Sequence[int]) -> Feature:
    title, write = ANSWERED[benchmark]
    pairs = []
    with scratch_home() as scratch:
        for size in sizes:
            write(gold := scratch / str(size), size)
            timed_call(score_without_report, gold, benchmark)
            command = score_by_command(gold, benchmark, "gemini")
            seconds, found = timed_call(score_in_python, gold, benchmark, "gemini")
            assert found == (command.json["score"], 0) and command.json["episodes"] == size
            pairs.append((command.seconds, seconds))
    return Feature(f"`score`, {listed(sizes)} {title}", by_interface(pairs))


def judge_locally(size: int) -> tuple[float, float]:
    with scratch_home() as scratch:
        datasets.answered_proactiveval(gold := scratch / "set", size)
        command = score_by_command(gold, "proactiveval", "local")
        with scratch_home():
            seconds, found = timed_call(score_in_python, gold, "proactiveval", "local")
    assert found == (command.json["score"], command.json["judge_usage"]["calls"])
    assert found[1] >= size
    return command.seconds, seconds


def calibrate(size: int) -> float:
    with scratch_home() as scratch:
        labels = datasets.labels(scratch, size)
        command = timed("judge", "calibrate", "--judge", "gemini", "--labels", labels, "--json")
    assert command.json["judges"][0]["usage"]["calls"] == size
    return command.seconds


def against_target(benchmark: str, count: int, replies: int, what: str) -> Figure:
    """From the gold's path to the result."""
    title, write = ANSWERED[benchmark]
    with scratch_home() as scratch:
        write(gold := scratch / "set", count, replies)
        scoring = partial(timed_call, score_without_report, gold, benchmark)
        scoring()
        seconds, calls = min(scoring(), scoring())
    assert not calls
    why = "each reply is checked and marked for the replay, one at a time, in Python"
    target = f"under {TARGET_SECONDS} s", seconds < TARGET_SECONDS, why
    return Figure(f"Scoring {count:,} {title}, {what}", f"{seconds:.2f} s", *target)


def listed(sizes: Sequence[int]) -> str:
    return " / ".join(f"{size:,}" for size in sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs")
    quick = parser.parse_args().quick
    sizes, judged = ((7, 15, 150), (2, 4, 40)) if quick else ((15, 1500, 15_000), (15, 150, 1500))
    figures = []
    with judge_process() as environment:
        os.environ.update(environment)
        features = [score_stored(benchmark, sizes) for benchmark in ANSWERED]
        features += [
            Feature(
                f"`score` with the local judge, {listed(judged)} questions",
                by_interface(map(judge_locally, judged)),
            ),
            Feature(
                f"`judge calibrate`, {listed(judged)} labels",
                {"Command": list(map(calibrate, judged))},
            ),
        ]
        for benchmark, (count, usual, frames) in REAL_SIZES.items():
            count = count // 10 if quick else count
            figures.append(against_target(benchmark, count, usual, f"{usual} replies each"))
            figures.append(against_target(benchmark, count, frames, "a reply on every frame"))
    report_features(features)
    report(figures)


if __name__ == "__main__":
    main()
