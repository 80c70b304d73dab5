"""`proactiveval demo`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

from proactiveval.cli.output import JsonFlag, console, print_json, progress_bars
from proactiveval.host import require_posix

if TYPE_CHECKING:
    from proactiveval.demo.run import Demo

app = Typer()


@app.command()
def demo(
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    as_json: JsonFlag = False,
) -> None:
    """Run a whole site on this machine, with generated videos and ranked baselines."""
    require_posix("`proactiveval demo`")
    import signal
    from contextlib import ExitStack, suppress

    from proactiveval.demo.run import running_demo
    from proactiveval.demo.tracks import MAIN

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        with progress_bars() as progress:
            running = stack.enter_context(running_demo(port, progress))
            progress("Generating and submitting", 0, 1)
            team, entries = running.open(MAIN)
            progress("Generating and submitting", 1, 1)
            entries.wait(progress, running.services.check)
        if as_json:
            print_json(
                {
                    "url": running.services.url,
                    "organizer_token": running.organizer.token,
                    "team": team,
                    "team_token": running.participant.token,
                    "sandbox": "docker" if running.images else "process",
                }
            )
        else:
            _welcome(running, entries.rows())
        running.serve()


def _welcome(running: "Demo", rows: list[dict[str, Any]]) -> None:
    from rich.table import Table

    from proactiveval.demo.tracks import MAIN, PHASE

    where = "Docker containers" if running.images else "local processes"
    table = Table("Rank", "Team", "PAUC", "Duplicate", "Score", caption=f"Run as {where}")
    for row in rows:
        figures = (row["metrics"]["pauc"], row["metrics"]["duplicate"], row["score"])
        table.add_row(str(row["rank"]), row["team"], *(f"{100 * x:6.2f}" for x in figures))
    console().print(table)
    print(f"\nLeaderboard: {running.services.url}/tracks/{MAIN.slug}/phases/{PHASE}\n")
    for account in (running.organizer, running.participant):
        print(f"{account.user.email}\n  password: {account.password}\n  token:    {account.token}")
    print("\nServing until Ctrl-C.", flush=True)
