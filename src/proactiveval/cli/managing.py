"""An organizer's requests, to the site of `login` or to this machine's own, through its API."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import httpx

from proactiveval.cli.output import progress_bars, remark
from proactiveval.cli.sites import LOCAL_SITE, chosen_site, own_site
from proactiveval.client.connection import Connection, Unreachable
from proactiveval.client.credentials import Credentials
from proactiveval.errors import Conflict
from proactiveval.host import require_posix
from proactiveval.storage.blobs import appearing_whole

SECONDS_BETWEEN_LOOKS = 1
PIECE_BYTES = 256 * 1024


class Organizing(Connection):
    def send(self, path: str, **body: object) -> Any:
        """Never repeated, as a second grant would be one too many."""
        return self.once("POST", f"/api/v1{path}", json=body).json()

    def download(self, path: str, file: Path) -> None:
        try:
            with self._http.stream("GET", f"/api/v1{path}") as response:
                if not response.is_success:
                    self.once("GET", f"/api/v1{path}")
                    response.raise_for_status()
                with (
                    appearing_whole(file) as partial,
                    partial.open("wb") as out,
                    progress_bars() as progress,
                ):
                    for piece in response.iter_bytes(PIECE_BYTES):
                        out.write(piece)
                        progress("Receiving kB", -(-out.tell() >> 10), 0)
        except httpx.HTTPError as error:
            raise Unreachable(f"The download from {self.url} broke ({error}). Try again.") from None

    def await_rescoring(self, path: str) -> Any:
        """Until it wants the organizer's next decision, or is applied."""
        had_worker = True
        with progress_bars() as progress:
            while staged := (view := self.api("GET", path))["staged"]:
                if staged.get("is_outdated"):
                    break
                if staged["hold"]:
                    raise Conflict(
                        f"It is held. Decide under Manage, Rescoring.\n{staged['detail']}"
                    )
                if staged["step"] in ("estimated", "ready") and not staged["applying"]:
                    break
                if staged["lacks_judge"] and staged["step"] == "judging":
                    raise Conflict(
                        f"It waits for a worker that can call its judge. {staged['lacks_judge']}"
                    )
                has_worker = staged.get("has_worker", True)
                if had_worker and not has_worker:
                    remark("Waiting: no worker is running. Start one with `proactiveval worker`.")
                had_worker = has_worker
                self._schedule_rescorings()
                stage = "Estimating" if staged["step"] == "estimating" else "Judging"
                progress(f"{stage} on a worker", staged["done"], staged["total"])
                time.sleep(SECONDS_BETWEEN_LOOKS)
        return view

    def _schedule_rescorings(self) -> None:
        """Queue the work of staged rescorings. A remote site's server does that itself."""


class _OwnSite(Organizing):
    """Calls the application inside this process, so no server need be running."""

    def __init__(self, app: Any, url: str) -> None:
        super().__init__(Credentials(url=url, token="unused"), remark)
        headers = self._http.headers
        self._http.close()
        self._http = httpx.Client(transport=httpx.WSGITransport(app), base_url=url, headers=headers)
        self._site = app.extensions["site"]

    def _schedule_rescorings(self) -> None:
        from proactiveval.operations.staging import wake_rescorings

        wake_rescorings(self._site)


@contextmanager
def organizing(local: bool, email: str | None) -> Iterator[Organizing]:
    if credentials := None if local or email else chosen_site():
        with closing(Organizing(credentials, remark)) as remote:
            yield remote
        return
    require_posix(LOCAL_SITE)
    from flask import appcontext_pushed, g

    from proactiveval.platform.app import create_app

    with own_site(email) as (site, user):
        app = create_app(site)
        with (
            appcontext_pushed.connected_to(lambda _: setattr(g, "user", user), app),
            closing(_OwnSite(app, site.url())) as own,
        ):
            yield own
