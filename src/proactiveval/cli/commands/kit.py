"""`init` and `check`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proactiveval.cli import options
from proactiveval.cli.output import JsonFlag, print_json, progress_bars, remark
from proactiveval.cli.remote import show
from proactiveval.host import require_posix

if TYPE_CHECKING:
    from proactiveval.kit.conditions import Conditions

app = typer.Typer()

Choice = Annotated[str | None, typer.Option(help="Needed only if several are open to you.")]


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the project goes.")],
    template: Annotated[
        str, typer.Option(help="plain, transformers, vllm, or a folder such as a baseline's.")
    ] = "plain",
    json: JsonFlag = False,
) -> None:
    """Start a system: its code, the SDK, a Dockerfile and a README. No file is overwritten."""
    from proactiveval.kit.project import write_project

    files = [str(file.relative_to(folder)) for file in write_project(folder, template)]
    if json:
        return print_json({"folder": str(folder), "template": template, "files": files})
    return typer.echo(
        f"Wrote {', '.join(files)}.\n\nNext:\n  cd {shlex.quote(str(folder))}\n"
        "  docker build -t my-system .\n  proactiveval check my-system"
    )


@app.command()
def check(
    image: Annotated[str, typer.Argument(help="An image in Docker.")],
    track: Choice = None,
    phase: Choice = None,
    defaults: Annotated[
        bool, typer.Option("--defaults", help="Use the default limits, and ask no site.")
    ] = False,
    limit: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Change a limit, as in memory=16GiB; repeatable."),
    ] = None,
    gpus: Annotated[str, typer.Option(help="GPU numbers, such as 0,1, or all.")] = "",
    json: JsonFlag = False,
) -> None:
    """Run an image under the track's limits, and explain what would make a submission fail."""
    require_posix("`proactiveval check`")
    from tempfile import TemporaryDirectory

    from proactiveval.benchmarks.files import parse_settings
    from proactiveval.evaluation.schedule import Schedule
    from proactiveval.evaluation.task import load_task
    from proactiveval.kit.check import check_image
    from proactiveval.kit.wording import describe
    from proactiveval.sandbox_runner.limits import Limits
    from proactiveval.settings import Settings

    with TemporaryDirectory() as scratch:
        conditions, samples = _conditions_and_samples(Path(scratch), track, phase, defaults)
        changed = conditions.limits.model_dump() | options.named_values(limit)
        conditions.limits = parse_settings(Limits, changed, "limits")
        schedule = Schedule(interval=conditions.interval)
        settings = Settings(home=Path(scratch))
        task = load_task(conditions.benchmark, samples, settings, schedule=schedule)
        with progress_bars() as progress:
            chosen = gpus.replace(",", " ").split()
            report = check_image(image, task.episodes(), conditions, gpus=chosen, progress=progress)
    if json:
        print_json(report.model_dump(mode="json"))
    else:
        show(describe(report))
    if not report.passed:
        raise typer.Exit(1)


def _conditions_and_samples(
    scratch: Path, track: str | None, phase: str | None, defaults: bool
) -> "tuple[Conditions, Path]":
    from contextlib import closing

    from proactiveval.client.conditions import fetch_conditions, fetch_smoke_episodes
    from proactiveval.client.connection import Connection
    from proactiveval.client.credentials import load_credentials
    from proactiveval.demo.proactiveval_set import write_dataset
    from proactiveval.errors import NotSignedIn
    from proactiveval.kit.conditions import Conditions

    try:
        credentials = None if defaults else load_credentials()
    except NotSignedIn:
        if track or phase:
            raise
        credentials = None
    if credentials is None:
        remark("Using the default limits. After `proactiveval login URL`, your track's are used.")
        return Conditions(), write_dataset(scratch / "samples", "check", 1)
    remark(f"Asking {credentials.url} for the limits. With --defaults, no site is asked.")
    with closing(Connection(credentials, remark)) as connection:
        conditions = fetch_conditions(connection, track, phase)
        return conditions, fetch_smoke_episodes(connection, conditions, scratch)
