"""`proactiveval doctor`."""

from typing import Annotated

import typer

from proactiveval.cli.output import JsonFlag, print_json
from proactiveval.host import require_posix

app = typer.Typer()
COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@app.command()
def doctor(
    checks: Annotated[
        list[str] | None,
        typer.Argument(help="Any of engine, gpu, disk, database, blobs, judge and mail, or all."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Check that this machine can serve and work, and say how to fix what cannot."""
    require_posix("`proactiveval doctor`")
    from dataclasses import asdict

    from proactiveval.operations.doctor import examine
    from proactiveval.settings import Settings

    findings = []
    for finding in examine(Settings(), checks or ()):
        findings.append(finding)
        if not json:
            status = typer.style(f"{finding.status:8}", fg=COLOURS[finding.status])
            typer.echo(f"{status}{finding.check:9}{finding.message}")
    ok = all(finding.status != "failed" for finding in findings)
    if json:
        print_json({"ok": ok, "findings": [asdict(finding) for finding in findings]})
    raise typer.Exit(0 if ok else 1)
