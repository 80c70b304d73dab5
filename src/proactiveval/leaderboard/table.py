"""A board as a table: its columns, and the rows that a search, an order and a page leave."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from pydantic import BaseModel, Field

from proactiveval.benchmarks.base import Metric
from proactiveval.competition.paging import PAGE_SIZE, Page
from proactiveval.errors import InputError
from proactiveval.leaderboard.board import DIAGNOSTICS, SCORE, Board, BoardRow

Group = Literal["metrics", "subsets", "diagnostics"]
MISSING = "–"


class TableQuery(BaseModel):
    search: str = Field("", max_length=200)
    sort: str = "rank"
    reverse: bool = False
    page: int = 1
    all_metrics: bool = False


@dataclass(frozen=True)
class Column:
    group: Group
    name: str
    label: str
    explanation: str
    shown: Callable[[float], str]
    best_first: Literal["ascending", "descending"] = "descending"

    @property
    def key(self) -> str:
        return f"{self.group}.{self.name}"

    def value(self, row: BoardRow) -> float | None:
        figures: dict[str, float | None] = getattr(row, self.group)
        return figures.get(self.name)

    def text(self, row: BoardRow) -> str:
        value = self.value(row)
        return MISSING if value is None else self.shown(value)


def columns_of(board: Board, all_metrics: bool = True) -> list[Column]:
    """The columns after the score. A lone subset would only repeat it."""
    metrics = [
        Column(
            "metrics",
            metric.name,
            metric.label,
            metric.explanation,
            partial(shown_metric, metric),
            "descending" if metric.higher_is_better else "ascending",
        )
        for metric in board.columns
        if all_metrics or (metric.headline and not metric.caveat)
    ]
    subsets = [
        Column(
            "subsets",
            name,
            name.replace("_", " "),
            f"The score on the subset {name} alone.",
            SCORE.shown,
        )
        for name in board.subsets
        if len(board.subsets) > 1
    ]
    diagnostics = [
        Column("diagnostics", name, label, explanation, partial(_diagnostic, name), "ascending")
        for name, (label, explanation) in DIAGNOSTICS.items()
    ]
    return [*metrics, *subsets, *diagnostics]


def table_page(board: Board, query: TableQuery, size: int = PAGE_SIZE) -> Page[BoardRow]:
    """Rows keep their ranks. A page number out of range gives the nearest page."""
    rows = board.rows
    for word in set(query.search.casefold().split()):
        rows = [row for row in rows if word in f"{row.team_name} {row.method}".casefold()]
    rows = _ordered(rows, board, query)
    pages = max(1, -(-len(rows) // size))
    number = min(max(query.page, 1), pages)
    return Page(rows[(number - 1) * size : number * size], number, pages, len(rows))


def shown_metric(metric: Metric, value: float) -> str:
    """A share that is published to two figures gets no zeros to suggest more."""
    return metric.shown(value) if metric.headline or metric.unit != "share" else f"{100 * value:g}"


def _diagnostic(name: str, value: float) -> str:
    if name == "outside_share":
        return f"{100 * value:g}%"
    if name == "step_seconds":
        return f"{value:g} s" if value >= 1 else f"{1000 * value:g} ms"
    return f"{value:g}"


def _ordered(rows: list[BoardRow], board: Board, query: TableQuery) -> list[BoardRow]:
    fixed: dict[str, Callable[[BoardRow], int | str]] = {
        "rank": lambda row: row.rank,
        "team": lambda row: row.team_name.casefold(),
    }
    if query.sort in fixed:
        return sorted(rows, key=fixed[query.sort], reverse=query.reverse)
    columns = {column.key: column for column in columns_of(board)}
    if query.sort not in columns:
        if not board.rows:
            return []
        known = ", ".join([*fixed, *columns])
        raise InputError(f"This board has no column '{query.sort}'. Sort by one of: {known}.")
    column = columns[query.sort]
    sign = -1 if (column.best_first == "descending") != query.reverse else 1
    return sorted(rows, key=lambda r: (column.value(r) is None, sign * (column.value(r) or 0)))
