"""Time and peak memory of `evaluate`, its report and the dry run, as the work grows.

Each `evaluate` starts with no frames and no verdicts. The system is a local process, and the judge
a stand-in for Gemini that answers in 50 ms.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks import datasets
from benchmarks.commands import Timed, by_interface, timed, timed_call
from benchmarks.report import Feature, Figure, report, report_features
from proactiveval import api
from proactiveval.competition.rehearsal import project
from proactiveval.evaluation.task import load_task
from proactiveval.progress import unwatched
from proactiveval.settings import Settings
from proactiveval.storage.database import open_verdict_database
from tests.support.evaluations import command_for
from tests.support.judge_server import judge_process

MOST_MEGABYTES = 500
SPEAKS_ONCE = 'return "<attention> cup" if step.time == 3 else None'
SPEAKS_ON_EVERY_FRAME = 'return f"Something else is happening at {step.time} s."'


@dataclass(frozen=True)
class Case:
    """`what` has {} where its sizes go."""

    what: str
    benchmark: str
    write: Callable[[Path, int], None]
    sizes: Sequence[int]
    quick_sizes: Sequence[int] = (2, 4, 40)
    system: str = SPEAKS_ONCE


QUESTIONS = Case("{} questions", "proactiveval", datasets.playable_proactiveval, (15, 1500, 15_000))
LONG_VIDEO = Case(
    "a video of {} minutes, a reply on every frame",
    "proactiveval",
    datasets.playable_long_video,
    (1, 12, 120),
    (1, 1, 10),
    SPEAKS_ON_EVERY_FRAME,
)
OTHERS = [
    Case("{} P³IBench samples", "p3ibench", datasets.playable_p3ibench, (14, 300, 3000)),
    Case("{} IPIBench items", "ipibench", datasets.playable_ipibench, (15, 200, 2000)),
    Case("{} SVI-Bench items, in lock step", "svibench", datasets.playable_svibench, (5, 25, 250)),
]


@dataclass(frozen=True)
class Played:
    folder: Path
    command: Timed
    python_seconds: float


def use_home(folder: Path) -> None:
    os.environ["PROACTIVEVAL_HOME"] = str(folder)


def evaluate_in_python(folder: Path, benchmark: str, system: str) -> float:
    settings = {"benchmark": benchmark, "schedule": {"real_time": False}}
    return api.evaluate(folder / "set", folder / "python-out", command=system, **settings).score


def score_in_python(folder: Path, out: Path | None) -> float:
    return api.score(folder / "set", folder / "out" / datasets.PREDICTIONS, out=out).score


def dry_run(folder: Path) -> int:
    settings = Settings()
    with closing(open_verdict_database(settings)) as database:
        task = load_task("proactiveval", folder / "set", settings)
        return project(task, "gemini", database, unwatched).judge_calls


def play(case: Case, size: int, scratch: Path) -> Played:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    timed_call(case.write, folder / "set", size)  # A command's peak memory starts from ours.
    system = command_for(folder / "system", case.system)
    use_home(folder / "python-home")
    seconds, score = timed_call(evaluate_in_python, folder, case.benchmark, system)
    use_home(folder / "home")
    places = ("--dataset", folder / "set", "--command", system, "--out", folder / "out")
    command = timed("evaluate", *places, "--benchmark", case.benchmark, "--lock-step", "--json")
    assert command.json["score"] == score and not command.json["failures"]
    assert command.json["diagnostics"]["replies"] >= size
    return Played(folder, command, seconds)


def score_again(played: Played, with_frames: bool) -> tuple[float, float]:
    folder = played.folder
    use_home(folder / "home")
    places = ("--gold", folder / "set", "--predictions", played.command.json["predictions"])
    command = timed("score", *places, *(("--out", folder / "report") * with_frames), "--json")
    out = folder / "python-report" if with_frames else None
    seconds, score = timed_call(score_in_python, folder, out)
    assert command.json["score"] == score == played.command.json["score"]
    assert not command.json["judge_usage"]["calls"]
    assert any(Path(command.json["report"]).parent.glob("*/frames/*/0.jpeg")) == with_frames
    return command.seconds, seconds


def estimate(played: Played) -> float:
    use_home(played.folder / "home")
    seconds, calls = timed_call(dry_run, played.folder)
    assert calls
    return seconds


def features_of(case: Case, sizes: Sequence[int], runs: Sequence[Played]) -> Iterator[Feature]:
    what = case.what.format(" / ".join(f"{size:,}" for size in sizes))
    playing = [(run.command.seconds, run.python_seconds) for run in runs]
    yield Feature(f"`evaluate`, {what}", by_interface(playing))
    if case is QUESTIONS:
        yield Feature("... `score` again", by_interface([score_again(r, False) for r in runs]))
        yield Feature("... the dry run's count of calls", {"Python": list(map(estimate, runs))})
    if case in (QUESTIONS, LONG_VIDEO):
        reporting = by_interface([score_again(run, True) for run in runs])
        yield Feature("... `score --out`, a report with frames", reporting)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs")
    quick = parser.parse_args().quick
    helped = min(timed("--help").seconds for _ in range(5))
    figures = [Figure("`proactiveval --help`", f"{helped:.2f} s", "0.3 s", helped < 0.3)]
    features: list[Feature] = []
    with judge_process(latency=0.05) as judge:
        os.environ.update(judge)
        for case in (QUESTIONS, LONG_VIDEO, *OTHERS):
            sizes = case.quick_sizes if quick else case.sizes
            with tempfile.TemporaryDirectory() as scratch:
                runs = [play(case, size, Path(scratch)) for size in sizes]
                features += features_of(case, sizes, runs)
            if case not in OTHERS:
                *_, usual, largest = (run.command.megabytes for run in runs)
                figures.append(
                    Figure(
                        f"Memory of `evaluate`, {case.what.format(f'{sizes[-1]:,}')}",
                        f"{largest:.0f} MB ({usual:.0f} MB at a tenth of that)",
                        f"{MOST_MEGABYTES} MB",
                        largest < MOST_MEGABYTES,
                    )
                )
    report_features(features)
    report(figures)


if __name__ == "__main__":
    main()
