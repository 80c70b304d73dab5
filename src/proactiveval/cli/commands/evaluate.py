"""`evaluate` and `score`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from proactiveval.cli import options
from proactiveval.cli.options import named_values
from proactiveval.cli.output import JsonFlag, progress_bars

SANDBOX = "Sandbox"
SCHEDULE = "Schedule"

app = Typer()


@app.command()
def evaluate(
    dataset: Annotated[str, Option(metavar="SOURCE", help=f"{options.DATASET_HELP}.")],
    out: Annotated[Path, Option(help="For predictions, log and report. A run resumes here.")],
    image: Annotated[str | None, Option(help="A Docker image, run in the sandbox.")] = None,
    command: Annotated[str | None, Option(help="A command of your own, run unconfined.")] = None,
    benchmark: options.Benchmark = "proactiveval",
    subset: options.Subsets = None,
    failed_share: options.FailedShare = 0.05,
    judge: options.Judge = None,
    option: options.Scoring = None,
    budget: options.Budget = None,
    judge_concurrency: options.Concurrency = None,
    interval: Annotated[
        float | None, Option(help="Seconds between frames.", rich_help_panel=SCHEDULE)
    ] = None,
    long_side: Annotated[
        int, Option(help="The largest side of a frame from video.", rich_help_panel=SCHEDULE)
    ] = 512,
    real_time: Annotated[
        bool | None,
        Option(
            "--real-time/--lock-step",
            help="Play by the wall clock, or wait for each answer. The default is the benchmark's.",
            rich_help_panel=SCHEDULE,
        ),
    ] = None,
    limit: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE",
            help="A limit, such as memory=16GiB or step_seconds=60; repeatable.",
            rich_help_panel=SANDBOX,
        ),
    ] = None,
    parallel: Annotated[int, Option(min=1, help="Sandboxes at once.", rich_help_panel=SANDBOX)] = 1,
    gpus: Annotated[
        str, Option(help="GPU numbers, such as 0,1, dealt out evenly.", rich_help_panel=SANDBOX)
    ] = "",
    runtime: Annotated[
        str | None, Option(help="A Docker runtime, such as runsc.", rich_help_panel=SANDBOX)
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Play a data set to a system frame by frame, and score its replies."""
    from proactiveval import api
    from proactiveval.cli.outcome import print_outcome

    with progress_bars() as progress:
        outcome = api.evaluate(
            dataset,
            out,
            image=image,
            command=command,
            benchmark=benchmark,
            judge=judge,
            subsets=subset or (),
            options=named_values(option),
            schedule={"interval": interval, "long_side": long_side, "real_time": real_time},
            limits=named_values(limit),
            budget=named_values(budget),
            judge_concurrency=judge_concurrency,
            failed_share=failed_share,
            parallel=parallel,
            gpus=gpus.replace(",", " ").split(),
            runtime=runtime,
            progress=progress,
        )
    print_outcome(outcome, as_json)


@app.command()
def score(
    gold: Annotated[str, Option(metavar="SOURCE", help=f"{options.DATASET_HELP}, or a gold file.")],
    predictions: Annotated[Path, Option(help="A prediction file.")],
    out: Annotated[Path | None, Option(help="Write the report here, with frames.")] = None,
    benchmark: options.Benchmark = "proactiveval",
    subset: options.Subsets = None,
    failed_share: options.FailedShare = 0.05,
    judge: options.Judge = None,
    option: options.Scoring = None,
    budget: options.Budget = None,
    judge_concurrency: options.Concurrency = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a prediction file against the gold."""
    from proactiveval import api
    from proactiveval.cli.outcome import print_outcome

    with progress_bars() as progress:
        outcome = api.score(
            gold,
            predictions,
            out=out,
            benchmark=benchmark,
            judge=judge,
            subsets=subset or (),
            options=named_values(option),
            budget=named_values(budget),
            judge_concurrency=judge_concurrency,
            failed_share=failed_share,
            progress=progress,
        )
    print_outcome(outcome, as_json)
