"""`proactiveval backup` and `proactiveval restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proactiveval.cli.output import JsonFlag, print_json, progress_bars
from proactiveval.host import require_posix

if TYPE_CHECKING:
    from proactiveval.operations.backups.folder import Summary

app = typer.Typer()


@app.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder, or that of earlier backups.")],
    json: JsonFlag = False,
) -> None:
    """Copy the site's database and blobs into a folder, while the site runs."""
    require_posix("`proactiveval backup`")
    from proactiveval.operations.backups.backup import back_up
    from proactiveval.settings import Settings

    with progress_bars() as progress:
        summary = back_up(Settings(), folder, progress)
    _tell("Wrote", summary, json)


@app.command()
def restore(
    path: Annotated[Path, typer.Argument(help="A backup folder, or one snapshot in it.")],
    skip_damaged: Annotated[
        bool,
        typer.Option("--skip-damaged", help="Go on without blobs that are missing or damaged."),
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Fill an empty site from a backup. Start the server and the workers afterwards."""
    require_posix("`proactiveval restore`")
    from proactiveval.operations.backups import restore as restoring
    from proactiveval.settings import Settings

    with progress_bars() as progress:
        summary = restoring.restore(Settings(), path, progress, skip_damaged=skip_damaged)
    _tell("Restored", summary, json)


def _tell(done: str, summary: "Summary", json: bool) -> None:
    from dataclasses import asdict

    from proactiveval.errors import InputError

    if json:
        print_json(asdict(summary))
    else:
        typer.echo(
            f"{done} {summary.snapshot}: {summary.rows:,} rows and {summary.blobs:,} blobs, "
            f"of which {summary.copied_bytes / 1e6:,.1f} MB were new."
        )
    if summary.lost:
        raise InputError(
            "The backup lacks these blobs, or has them damaged. Check the disks, and "
            "PROACTIVEVAL_BLOB_URL and PROACTIVEVAL_HOME on the site that was backed up:",
            summary.lost,
        )
