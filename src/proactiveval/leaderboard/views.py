"""The way in for pages, the API and commands: boards by name, from memory where possible."""

import threading
from collections.abc import Callable
from functools import lru_cache

from proactiveval.competition.lookup import get_phase, get_track, phases_of
from proactiveval.competition.site import Site
from proactiveval.leaderboard.cache import PhaseCache
from proactiveval.leaderboard.kept_board import KeptBoard, View
from proactiveval.leaderboard.scope import BoardQuery, board_scope
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.tracks import Split

BYTES_PER_ROW = 3000
KEPT_BOARDS = 16


class Boards:
    """`admit_past` is called before a past board is ranked, and may refuse by raising."""

    def __init__(self, site: Site, admit_past: Callable[[], None] = lambda: None) -> None:
        self.site = site
        self._admit_past = admit_past
        self._ranking_past = threading.Lock()
        self._kept = lru_cache(KEPT_BOARDS)(lambda _key: KeptBoard())
        self.cache = PhaseCache(site.database)

    def view(self, user: User | None, track: str, phase: str, query: BoardQuery) -> View:
        """Only a preview depends on the user, and it is never cached."""
        if query.preview:
            return self._load(user, track, phase, query)

        def load() -> View:
            if query.as_of is None:
                return self._load(None, track, phase, query)
            # There is no end to the moments that can be asked for, so these take turns.
            self._admit_past()
            with self._ranking_past:
                return self._load(None, track, phase, query)

        return self.cache.get(
            track, phase, query, load, lambda view: BYTES_PER_ROW * len(view.board.rows)
        )

    def public_views(self, track: str) -> list[View]:
        """Every board of a track that a visitor can see."""
        with self.site.database.read() as session:
            phases = [phase.slug for phase in phases_of(session, get_track(session, track))]
        views = (
            self.view(None, track, phase, BoardQuery.model_validate(choice.model_dump(mode="json")))
            for phase in phases
            for choice in self.view(None, track, phase, BoardQuery()).board.boards
        )
        return [view for view in views if view.board.state != "unrevealed"]

    def _load(self, user: User | None, track_slug: str, phase: str, query: BoardQuery) -> View:
        with self.site.database.read() as session:
            track = get_track(session, track_slug)
            scope = board_scope(session, user, track, get_phase(session, track, phase), query)
            # Scores on a private split arrive unannounced until it is revealed.
            announced = scope.state != "unrevealed" and (
                scope.split == Split.PUBLIC or scope.phase.revealed_at is not None
            )
            key = (scope.phase.id, scope.split, scope.entries, scope.frozen_at is None)
            board = self._kept(key) if announced and query.as_of is None else KeptBoard()
            return board.view(session, scope)
