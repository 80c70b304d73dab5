"""`judge calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from proactiveval.cli import options
from proactiveval.cli.output import JsonFlag, console, print_json, progress_bars

if TYPE_CHECKING:
    from proactiveval.evaluation.calibration import Calibration

app = Typer(name="judge", help="Compare judges.", no_args_is_help=True)


@app.command()
def calibrate(
    judge: Annotated[
        list[str] | None,
        Option(help="gemini, gemini:MODEL, openai:MODEL or local; repeat it to compare several."),
    ] = None,
    labels: Annotated[
        Path | None,
        Option(help="Labelled verdicts, as JSON Lines. The default is a model-labelled set."),
    ] = None,
    option: options.Scoring = None,
    disagreements: Annotated[
        bool, Option("--disagreements", help="List each verdict that differs from its label.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Measure how well judges agree with labelled verdicts, and what they cost."""
    import asyncio
    from contextlib import closing

    from pydantic_core import to_jsonable_python

    from proactiveval.benchmarks.files import parse_settings
    from proactiveval.benchmarks.proactiveval.grading import PaucOptions
    from proactiveval.evaluation import calibration
    from proactiveval.judges.choose import check_spec, default_spec, make_judge
    from proactiveval.settings import Settings
    from proactiveval.storage.database import open_verdict_database

    judges = [
        make_judge(name) for name in dict.fromkeys(map(check_spec, judge or [default_spec()]))
    ]
    labelled = calibration.read_labels(labels or calibration.BUNDLED_LABELS)
    prompts = parse_settings(PaucOptions, options.named_values(option), "scoring options")
    with closing(open_verdict_database(Settings())) as database, progress_bars() as progress:
        results = [
            asyncio.run(calibration.calibrate(one, labelled, database, prompts, progress))
            for one in judges
        ]
    source = str(labels or "bundled, model-labelled")
    if as_json:
        print_json({"labels": source, "judges": to_jsonable_python(results)})
        return
    _print_table(results, f"Agreement with {len(labelled)} labels ({source})")
    for result in results:
        _print_notes(result, disagreements)


def _print_table(results: "list[Calibration]", title: str) -> None:
    from rich.table import Table

    table = Table(title=title)
    table.add_column("Judge", overflow="fold")
    table.add_column("Task", no_wrap=True)
    for heading in ("Labels", "MAE", "Exact", "Within 1", "Kappa"):
        table.add_column(heading, justify="right", no_wrap=True)
    for result in results:
        for task, found in result.agreement.items():
            table.add_row(
                result.judge,
                task,
                str(found.count),
                f"{found.mean_absolute_error:.3f}",
                f"{found.exact_match:.1%}",
                f"{found.within_one_level:.1%}",
                "-" if found.kappa is None else f"{found.kappa:.3f}",
            )
    console().print(table)


def _print_notes(result: "Calibration", disagreements: bool) -> None:
    price = "price unknown (set PROACTIVEVAL_JUDGE_PRICES)"
    if result.dollars is not None:
        price = (
            f"${result.dollars:.4f}, about ${result.dollars_per_thousand:.2f} per 1,000 verdicts"
        )
    usage = result.usage
    print(
        f"{result.judge}: {usage.calls:,} calls, {usage.cached:,} from the cache, "
        f"{usage.tokens:,} tokens, {result.seconds:.1f} s; {price}"
    )
    if result.unanswered:
        print(f"  No verdict, and so left out above: {', '.join(map(repr, result.unanswered))}")
    for miss in result.disagreements if disagreements else ():
        print(f"  {miss.id!r}: {miss.task} {miss.verdict}, labelled {miss.label}: {miss.reason!r}")
