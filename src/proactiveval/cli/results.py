"""A track's results, from the site that the user has signed in to or else this machine's."""

import io
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

from proactiveval.cli.output import remark
from proactiveval.cli.sites import chosen_site
from proactiveval.client.connection import Connection
from proactiveval.competition.site import open_site
from proactiveval.leaderboard.board import Board
from proactiveval.leaderboard.scope import BoardQuery
from proactiveval.leaderboard.views import Boards
from proactiveval.platform.results_site import results_files
from proactiveval.settings import Settings


def fetch_board(track: str, phase: str, query: BoardQuery, local: bool) -> Board:
    if not local and (credentials := chosen_site()):
        path = f"/tracks/{track}/phases/{phase}/leaderboard"
        arguments = query.model_dump(mode="json", exclude_defaults=True)
        with closing(Connection(credentials, remark)) as connection:
            return Board.model_validate(connection.api("GET", path, params=arguments))
    with closing(open_site(Settings())) as site:
        return Boards(site).view(None, track, phase, query).board


def fetch_results_site(track: str, local: bool) -> dict[str, bytes]:
    """By file name, with no folder."""
    if not local and (credentials := chosen_site()):
        with closing(Connection(credentials, remark)) as connection:
            packed = connection.request("GET", f"/api/v1/tracks/{track}/results-site.zip").content
        with ZipFile(io.BytesIO(packed)) as archive:
            return {Path(name).name: archive.read(name) for name in archive.namelist()}
    with closing(open_site(Settings())) as site:
        return results_files(Boards(site), track)
