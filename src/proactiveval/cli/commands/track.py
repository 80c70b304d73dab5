"""`proactiveval track init | validate | apply`."""

from pathlib import Path
from typing import Annotated

import typer

from proactiveval.cli.options import DATASET_HELP, ActingAs, LocalSite
from proactiveval.cli.output import JsonFlag, print_json, progress_bars, remark

app = typer.Typer()
track = typer.Typer(help="Set up a track from one YAML file.", no_args_is_help=True)
app.add_typer(track, name="track")

FileArgument = Annotated[Path, typer.Argument(help="The track file, or its folder.")]
DEFAULT_FILE = Path("track.yaml")


@track.command()
def init(
    file: FileArgument = DEFAULT_FILE,
    dataset: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE", help=f"{DATASET_HELP}, to divide into smoke, public and private."
        ),
    ] = None,
    title: Annotated[str, typer.Option(help="The track's name.")] = "ProactivEval",
    benchmark: Annotated[str, typer.Option(help="The data set's format.")] = "proactiveval",
    json: JsonFlag = False,
) -> None:
    """Write a track file to start from."""
    from proactiveval.competition.track_template import write_template
    from proactiveval.settings import Settings

    file = _file(file)
    with progress_bars() as progress:
        episodes = write_template(file, title, benchmark, dataset, Settings(), progress)
    if json:
        print_json({"file": str(file), "episodes": episodes})
        return
    typer.echo(f"Wrote {file}.")
    if episodes:
        counts = ", ".join(f"{count:,} {split}" for split, count in episodes.items())
        typer.echo(f"Episodes, divided by video: {counts}.")
    typer.echo(f"Set its {'dates' if episodes else 'data sets, dates'} and texts, then run:")
    typer.echo(f"  proactiveval track validate {file}\n  proactiveval track apply {file}")


@track.command()
def validate(
    file: FileArgument = DEFAULT_FILE,
    try_judge: Annotated[
        bool, typer.Option("--try-judge", help="Try each gold text on the judge. Calls are paid.")
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Check a track file and all its data, and project machine time and judge cost."""
    from contextlib import closing

    from proactiveval.cli.track_report import print_validation
    from proactiveval.competition.track_file import TrackFile
    from proactiveval.competition.validation import validate_file
    from proactiveval.errors import InputError
    from proactiveval.settings import Settings
    from proactiveval.storage.database import open_database

    read, settings = TrackFile(_file(file)), Settings()
    with closing(open_database(settings)) as database, progress_bars() as progress:
        found = validate_file(read, settings, database, try_judge=try_judge, progress=progress)
    if json:
        print_json(found.model_dump(mode="json"))
    else:
        print_validation(found)
    if found.blocked:
        raise InputError(
            "The judge gives no verdict on these gold texts, so submissions would be held. "
            "Reword them, or list their spans under scoring.options.dropped:",
            found.blocked,
        )


@track.command()
def apply(
    file: FileArgument = DEFAULT_FILE,
    local: LocalSite = False,
    organizer: ActingAs = None,
    json: JsonFlag = False,
) -> None:
    """Create or update the track, on the site of `proactiveval login` or else on this machine."""
    from proactiveval.cli.sites import chosen_site
    from proactiveval.cli.track_apply import apply_here, apply_there
    from proactiveval.competition.track_file import TrackFile

    read = TrackFile(_file(file))
    credentials = None if local or organizer else chosen_site()
    remark(f"Applying {read.path} to {credentials.url if credentials else 'the site here'}.")
    with progress_bars() as progress:
        if credentials:
            url, changes = apply_there(credentials, read, progress)
        else:
            url, changes = apply_here(organizer, read, progress)
    if json:
        print_json({"track": read.spec.slug, "url": url, "changes": changes})
    else:
        typer.echo("\n".join([*(changes or ["Nothing has changed."]), url]))


def _file(given: Path) -> Path:
    is_folder = given.is_dir() or not (given.suffix or given.exists())
    return given / DEFAULT_FILE if is_folder else given
