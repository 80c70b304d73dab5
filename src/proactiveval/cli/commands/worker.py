"""proactiveval worker"""

from typing import Annotated

import typer

from proactiveval.host import require_posix

app = typer.Typer()


@app.command()
def worker(
    slots: Annotated[
        int | None, typer.Option(min=1, help="Sandboxes at once. One for each GPU if unset.")
    ] = None,
    gpus: Annotated[str, typer.Option(help="The GPUs to use, such as 0,1 or their UUIDs.")] = "",
    spread: Annotated[int, typer.Option(min=1, help="Slots that one submission may use.")] = 1,
    runtime: Annotated[str | None, typer.Option(help="A Docker runtime, such as runsc.")] = None,
    images: Annotated[bool, typer.Option(help="Run images, or only what needs no engine.")] = True,
    drain_seconds: Annotated[
        float, typer.Option(min=0, help="How long running jobs may go on after SIGTERM.")
    ] = 5,
    until_idle: Annotated[
        bool, typer.Option("--until-idle", help="Exit once no job is left to take.")
    ] = False,
) -> None:
    """Take submissions from the queue, run them and score them."""
    require_posix("`proactiveval worker`")
    import signal
    from contextlib import closing

    from proactiveval.competition.site import open_site
    from proactiveval.logs import start_logging
    from proactiveval.operations.handlers import HANDLERS
    from proactiveval.settings import Settings
    from proactiveval.submissions.backends import open_machine
    from proactiveval.submissions.worker import Worker

    start_logging()
    settings = Settings()
    with closing(open_site(settings)) as site, open_machine(site, images, gpus, runtime) as machine:
        slots = slots or len(machine.gpus) or 1
        running = Worker(
            site,
            machine,
            slots=slots,
            spread=spread,
            drain_seconds=drain_seconds,
            handlers=HANDLERS,
        )
        for stopping in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stopping, lambda *_: running.drain())
        running.run(until_idle=until_idle)
