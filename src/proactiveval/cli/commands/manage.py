"""`proactiveval manage`: an organizer's routine jobs."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from proactiveval.cli import managing_report as report
from proactiveval.cli.options import ActingAs, LocalSite
from proactiveval.cli.output import JsonFlag, print_json, remark
from proactiveval.cli.remote import show

if TYPE_CHECKING:
    from proactiveval.cli.managing import Organizing

app = typer.Typer()
manage = typer.Typer(no_args_is_help=True)
app.add_typer(manage, name="manage")

Context = typer.Context
Track = Annotated[str, typer.Argument(help="The track's short name.")]
Phase = Annotated[str, typer.Argument(help="The phase's short name.")]
Number = Annotated[int, typer.Argument(help="The submission's number.")]


class RescoreStep(StrEnum):
    SHOW = "show"
    AGAIN = "again"
    START = "start"
    APPLY = "apply"
    RETRY = "retry"
    DISCARD = "discard"


OUTCOMES = {
    RescoreStep.APPLY: "Applied. The boards show the new scores.",
    RescoreStep.DISCARD: "Discarded. No score has changed.",
}


@manage.callback()
def choose_site(
    context: Context,
    local: LocalSite = False,
    organizer: ActingAs = None,
) -> None:
    """Run a track, on the site of `proactiveval login` or else on this machine."""
    context.obj = (local, organizer)


@manage.command()
def status(context: Context, track: Track, json: JsonFlag = False) -> None:
    """Show the queue, held submissions, judge spend and what each phase waits for."""
    _print(_site(context).api("GET", f"/tracks/{track}/console"), json, report.console_lines)


@manage.command()
def submissions(
    context: Context,
    track: Track,
    status: Annotated[str, typer.Option(help="Such as held or failed.")] = "",
    search: Annotated[str, typer.Option(help="Part of a team's or a method's name.")] = "",
    page: int = 1,
    json: JsonFlag = False,
) -> None:
    """List every team's submissions, newest first."""
    wanted = {"search": search, "page": page} | ({"status": status} if status else {})
    found = _site(context).api("GET", f"/tracks/{track}/submissions", params=wanted)
    _print(found, json, report.submission_lines)


@manage.command()
def retry(
    context: Context,
    submission: Number,
    over_budget: Annotated[bool, typer.Option("--over-budget", help="At any cost.")] = False,
    json: JsonFlag = False,
) -> None:
    """Queue a held or failed run again."""
    reply = _site(context).send(f"/submissions/{submission}/retry", over_budget=over_budget)
    _print(reply, json, "It is back in the queue.")


@manage.command()
def fail(
    context: Context,
    submission: Number,
    note: Annotated[str, typer.Option(help="Shown to the team.")] = "",
    json: JsonFlag = False,
) -> None:
    """End an unfinished run without a score. It spends no quota."""
    _print(_site(context).send(f"/submissions/{submission}/fail", note=note), json, "Ended.")


@manage.command()
def hide(
    context: Context,
    submission: Number,
    undo: Annotated[bool, typer.Option("--undo", help="Put it back.")] = False,
    json: JsonFlag = False,
) -> None:
    """Take a submission off the boards."""
    reply = _site(context).send(f"/submissions/{submission}/hide", hidden=not undo)
    _print(reply, json, f"It is {'back on' if undo else 'off'} the boards.")


@manage.command()
def pause(context: Context, track: Track, json: JsonFlag = False) -> None:
    """Start no more runs. Submissions are still accepted."""
    _print(_site(context).send(f"/tracks/{track}/pause", paused=True), json, "Paused.")


@manage.command()
def resume(context: Context, track: Track, json: JsonFlag = False) -> None:
    """Let a paused queue go on."""
    _print(_site(context).send(f"/tracks/{track}/pause", paused=False), json, "Resumed.")


@manage.command()
def grant(
    context: Context,
    track: Track,
    phase: Phase,
    team: Annotated[str, typer.Argument(help="The team's short name.")],
    submissions: int = 0,
    sandbox_hours: float = 0,
    json: JsonFlag = False,
) -> None:
    """Give one team more submissions or sandbox hours."""
    path = f"/tracks/{track}/phases/{phase}/teams/{team}/grants"
    reply = _site(context).send(path, submissions=submissions, sandbox_hours=sandbox_hours)
    _print(reply, json, "Granted.")


@manage.command()
def baseline(
    context: Context,
    track: Track,
    phase: Phase,
    name: Annotated[str, typer.Argument(help="A bundled baseline, such as silent.")],
    json: JsonFlag = False,
) -> None:
    """Enter a bundled baseline."""
    reply = _site(context).send(f"/tracks/{track}/phases/{phase}/submissions", baseline=name)
    _print(reply, json, f"Entered as submission {reply['id']}.")


@manage.command()
def rescore(
    context: Context,
    track: Track,
    phase: Phase,
    step: Annotated[
        RescoreStep, typer.Argument(help="`again` stages the settings that are in force.")
    ] = RescoreStep.SHOW,
    wait: Annotated[bool, typer.Option(help="Wait for the worker's part of the step.")] = True,
    json: JsonFlag = False,
) -> None:
    """Show a staged scoring's cost, start judging, then apply or discard it."""
    site, path = _site(context), f"/tracks/{track}/phases/{phase}/rescoring"
    if step != RescoreStep.SHOW:
        site.send(path if step == RescoreStep.AGAIN else f"{path}/{step}")
    view = site.await_rescoring(path) if wait else site.api("GET", path)
    outcome = None if view["staged"] else OUTCOMES.get(step)
    _print(view, json, outcome or report.rescoring_lines)


@manage.command()
def datasets(
    context: Context,
    track: Track,
    remove: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Remove this one, if no phase needs it.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """List the track's data sets, or remove one."""
    site, path = _site(context), f"/tracks/{track}/datasets"
    if remove:
        site.once("DELETE", f"/api/v1{path}/{remove}")
        remark(f"Removed the data set {remove}.")
    _print(site.api("GET", path), json, report.dataset_lines)


@manage.command()
def export(
    context: Context,
    track: Track,
    out: Annotated[Path | None, typer.Option(help="TRACK-export.zip if unset.")] = None,
    json: JsonFlag = False,
) -> None:
    """Save teams, submissions, scores, transcripts, reports, settings and the log as a zip."""
    file = out or Path(f"{track}-export.zip")
    _site(context).download(f"/tracks/{track}/export.zip", file)
    _print({"file": str(file)}, json, f"Wrote {file}. It holds hidden data.")


def _site(context: Context) -> "Organizing":
    from proactiveval.cli.managing import organizing

    return context.with_resource(organizing(*context.obj))


def _print(reply: Any, json: bool, words: str | Callable[[Any], Iterable[str]]) -> None:
    if json:
        print_json(reply)
    else:
        show(words if isinstance(words, str) else "\n".join(words(reply)))
