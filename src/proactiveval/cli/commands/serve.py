"""`proactiveval serve`."""

from typing import Annotated

import typer

from proactiveval.cli.output import JsonFlag, print_json, remark
from proactiveval.host import require_posix

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    processes: Annotated[int, typer.Option(min=1, help="About one for each core.")] = 2,
    json: JsonFlag = False,
) -> None:
    """Serve the site, its API and its image registry."""
    require_posix("`proactiveval serve`")
    from contextlib import closing

    from proactiveval.competition.administration import has_admin
    from proactiveval.competition.mail import sends_mail
    from proactiveval.competition.site import open_site
    from proactiveval.logs import start_logging
    from proactiveval.platform.server import Server, address_of, listen
    from proactiveval.settings import Settings

    start_logging()
    settings = Settings()
    listener = listen(host, port)
    with closing(open_site(settings)) as site:
        site.serves_at(address_of(listener))
        remark(f"Serving at {site.url()}")
        with site.database.read() as session:
            if not has_admin(session):
                remark("The site has no administrator. Make one: proactiveval admin EMAIL")
        if not sends_mail():
            remark("PROACTIVEVAL_SMTP_HOST is unset, so organizers hand out sign-up links.")
        if json:
            print_json({"url": site.url(), "port": listener.getsockname()[1]})
    Server(settings, listener, processes).run()
