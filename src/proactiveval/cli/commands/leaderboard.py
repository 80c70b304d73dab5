"""`proactiveval leaderboard export | site`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from proactiveval.cli.options import LocalSite
from proactiveval.cli.output import JsonFlag, print_json, remark

app = typer.Typer()
leaderboard = typer.Typer(
    help="Export results from the site of `proactiveval login`, or else this machine's.",
    no_args_is_help=True,
)
app.add_typer(leaderboard, name="leaderboard")


@leaderboard.command()
def export(
    track: str,
    phase: str,
    out: Annotated[Path | None, typer.Option(help="A file; its ending sets the format.")] = None,
    extension: Annotated[
        str | None, typer.Option("--format", help="csv, json, tex or, by default, md.")
    ] = None,
    split: Annotated[str | None, typer.Option(help="public or private.")] = None,
    entries: Annotated[str | None, typer.Option(help="sandbox or predictions.")] = None,
    as_of: Annotated[str | None, typer.Option(help="A date or a moment, in UTC.")] = None,
    local: LocalSite = False,
    json: JsonFlag = False,
) -> None:
    """Print or save a board as visitors see it."""
    from proactiveval.benchmarks.files import Problems
    from proactiveval.cli.results import fetch_board
    from proactiveval.leaderboard import exports
    from proactiveval.leaderboard.scope import BoardQuery

    problems = Problems("The options are wrong:")
    query = problems.parse(
        BoardQuery, {"split": split, "entries": entries, "as_of": as_of}, "board"
    )
    problems.raise_if_any()
    board = fetch_board(track, phase, query or BoardQuery(), local)
    if board.state == "unrevealed":
        remark("The private ranking is not revealed yet, so this board has no rows.")
    if out:
        out.write_bytes(exports.export(board, extension or out.suffix[1:].lower()).content)
        remark(f"Wrote {out}.")
    if json:
        print_json(board.model_dump(mode="json"))
    elif not out:
        sys.stdout.buffer.write(exports.export(board, extension or "md").content)


@leaderboard.command()
def site(track: str, folder: Path, local: LocalSite = False, json: JsonFlag = False) -> None:
    """Write a track's public boards as web pages that need no server."""
    from proactiveval.cli.results import fetch_results_site
    from proactiveval.errors import Conflict

    if folder.is_dir() and any(folder.iterdir()) and not (folder / "board.css").exists():
        raise Conflict(f"{folder} holds other files. Name a new or empty folder.")
    files = fetch_results_site(track, local)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    if json:
        print_json({"page": str(folder / "index.html"), "files": list(files)})
    else:
        typer.echo(f"Wrote {folder / 'index.html'}. Copy the folder to any web host.")
