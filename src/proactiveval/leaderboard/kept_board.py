"""A board that follows new scores by ranking only the teams that they belong to."""

import threading
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlmodel import Session

from proactiveval.competition.visibility import round_score
from proactiveval.evaluation.result import Summary
from proactiveval.leaderboard.board import Board, BoardRow, Silence, board_of, columns_for, row_of
from proactiveval.leaderboard.bootstrap import RESAMPLES
from proactiveval.leaderboard.history import Attempt, records
from proactiveval.leaderboard.rank_ranges import RankRanges
from proactiveval.leaderboard.ranking import Standing, of_teams, ranked
from proactiveval.leaderboard.scope import Scope
from proactiveval.leaderboard.touches import touched_teams
from proactiveval.storage.tables.tracks import Split


@dataclass(frozen=True)
class View:
    scope: Scope
    board: Board
    records: list[Attempt]

    def row_of(self, team_slug: str) -> BoardRow | None:
        return next((row for row in self.board.rows if row.team == team_slug), None)


@dataclass(slots=True)
class _Entry:
    slot: int
    score: float
    order: tuple[float, datetime, int]
    summary_json: str
    row: BoardRow


class KeptBoard:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._basis: object = None
        self._version = 0
        self._entries: dict[int, _Entry] = {}
        """By the team's id."""
        self._in_order: list[_Entry] = []
        self._records: list[Attempt] = []

    def view(self, session: Session, scope: Scope) -> View:
        phase = scope.phase
        basis = (scope.scoring.model_dump(), phase.config, scope.split, scope.entries, scope.until)
        with self._lock:
            teams = touched_teams(session, phase, self._version) if basis == self._basis else None
            self._basis = None  # Until nothing can fail half way.
            if teams is None:
                self._rank_all(session, scope)
            elif teams:
                self._rank_again(session, scope, teams)
            # A request that began before the last one ended finds the board ahead of it.
            self._version = max(phase.board_version, 0 if teams is None else self._version)
            self._basis = basis
            entries, kept_records = self._in_order, self._records
            rows = [entry.row for entry in entries]
        summary = Summary.model_validate_json(entries[0].summary_json) if entries else None
        silence = None
        if summary and summary.silence is not None:
            ahead = sum(entry.score >= summary.silence for entry in entries)
            silence = Silence(score=round_score(summary.silence), rank=ahead + 1)
        return View(scope, board_of(session, scope, rows, summary, silence), kept_records)

    def _rank_all(self, session: Session, scope: Scope) -> None:
        standings = _standings(session, scope)
        scores = np.array([standing.score for standing in standings])
        spread = np.array([standing.spread for standing in standings], np.float32)
        self._ranges = RankRanges(scores, spread.reshape(-1, RESAMPLES))
        self._entries = {}
        self._enter(scope, standings)
        self._records = self._records_among(session, scope, None)

    def _rank_again(self, session: Session, scope: Scope, teams: set[int]) -> None:
        standings, slots = _standings(session, scope, teams), len(self._entries)
        for standing in standings:
            if (earlier := self._entries.get(standing.team_id)) is None:
                self._ranges.put(slots, standing.score, standing.spread)
                slots += 1
            elif earlier.row.submission != standing.submission_id:
                self._ranges.put(earlier.slot, standing.score, standing.spread)
        self._enter(scope, standings)
        self._records = self._records_among(session, scope, teams)

    def _enter(self, scope: Scope, standings: list[Standing]) -> None:
        columns = columns_for(scope)
        for standing in standings:
            earlier = self._entries.get(standing.team_id)
            self._entries[standing.team_id] = _Entry(
                earlier.slot if earlier else len(self._entries),
                standing.score,
                standing.order,
                standing.summary_json,
                row_of(standing, columns),
            )
        ranges = self._ranges.by_slot().tolist()
        self._in_order = sorted(self._entries.values(), key=lambda entry: entry.order)
        for rank, entry in enumerate(self._in_order, 1):
            row, rank_range = entry.row, ranges[entry.slot]
            if row.rank != rank or row.rank_range != rank_range:
                # A copy, because earlier views are still being read.
                entry.row = row.model_copy(update={"rank": rank, "rank_range": rank_range})

    def _records_among(
        self, session: Session, scope: Scope, teams: set[int] | None
    ) -> list[Attempt]:
        if scope.split == Split.PRIVATE:
            # Others see only the entry that counts.
            return records(session, scope, [entry.row.submission for entry in self._in_order])
        if teams is None:
            return records(session, scope)
        # A score that was no record does not become one when others are added.
        earlier = [record.submission for record in self._records]
        return records(session, scope, [*earlier, *session.exec(of_teams(teams))])


def _standings(session: Session, scope: Scope, teams: set[int] | None = None) -> list[Standing]:
    if scope.state == "unrevealed":
        return []
    return ranked(
        session, scope.phase, scope.scoring, scope.split, scope.entries, scope.until, teams
    )
