"""A board as a file. Whatever a team typed stays text in each format."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from proactiveval.errors import InputError
from proactiveval.leaderboard.board import SCORE, Board
from proactiveval.leaderboard.table import columns_of

if TYPE_CHECKING:
    from pandas import DataFrame

MEDIA_TYPES = {
    "csv": "text/csv",
    "json": "application/json",
    "md": "text/markdown",
    "tex": "application/x-tex",
}
FORMAT_LABELS = {"csv": "CSV", "json": "JSON", "md": "Markdown", "tex": "LaTeX"}
FORMULA_START = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@＝＋－＠])')
MARKDOWN_SIGNS = re.compile(r"[\\`*_{}\[\]<>|&~$!#@]|:(?! )")
LATEX_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--"}
)


@dataclass(frozen=True)
class Export:
    name: str
    media_type: str
    content: bytes


def export(board: Board, extension: str) -> Export:
    """CSV and JSON hold scores from 0 to 1, as the API does; tables to read, from 0 to 100."""
    writers = {"csv": _csv, "json": _json, "md": _markdown, "tex": _latex}
    if extension not in writers:
        raise InputError(f"There is no format '{extension}'. Choose from {', '.join(writers)}.")
    content = writers[extension](board).encode()
    return Export(f"{file_stem(board)}.{extension}", MEDIA_TYPES[extension], content)


def file_stem(board: Board) -> str:
    return f"{board.track}_{board.phase}_{board.split}_{board.entries}"


def provenance(board: Board) -> str:
    """What the scores depend on, and how far they can be relied on."""
    facts = [f"{board.title}, {board.split} split", board.state]
    facts += ["prediction files"] if board.entries == "predictions" else []
    if moment := board.frozen_at or board.as_of:
        facts.append(f"as of {moment:%Y-%m-%d %H:%M} UTC")
    judge = f"{board.judge} (practice only)" if board.practice else board.judge
    versions = f"prompts {board.prompts}, data set {board.dataset or 'unused'}"
    versions += f", rules version {board.rules_version}" if board.rules_version else ""
    return f"{', '.join(facts)}. Judge {judge}, {versions}."


def _data(board: Board) -> "DataFrame":
    from pandas import DataFrame

    def each(name: str) -> list[Any]:
        return [getattr(row, name) for row in board.rows]

    return DataFrame(
        {
            **{name: each(name) for name in ("rank", "team", "team_name", "method", "baseline")},
            "score": each("score"),
            "interval_low": [row.interval[0] for row in board.rows],
            "interval_high": [row.interval[1] for row in board.rows],
            "best_rank": [row.rank_range[0] for row in board.rows],
            "worst_rank": [row.rank_range[1] for row in board.rows],
            **{c.key: [c.value(row) for row in board.rows] for c in columns_of(board)},
            "submission": each("submission"),
            "submitted_at": [row.submitted_at.isoformat(timespec="seconds") for row in board.rows],
            **{
                name: [getattr(board, name)] * len(board.rows)
                for name in ("split", "state", "judge", "practice", "prompts", "dataset")
            },
            "rules_version": [board.rules_version] * len(board.rows),
        }
    )


def _csv(board: Board) -> str:
    # A spreadsheet runs a cell that looks like a formula, and in some countries splits at ";".
    safe = _data(board).map(lambda v: FORMULA_START.sub("'", v) if isinstance(v, str) else v)
    # Without the byte order mark, Excel garbles names that are not ASCII.
    return "\ufeff" + safe.to_csv(index=False, lineterminator="\r\n")


def _json(board: Board) -> str:
    return _data(board).to_json(orient="records", force_ascii=False, indent=1)


def _reading_table(board: Board, escape: Callable[[str], str]) -> "DataFrame":
    from pandas import DataFrame

    columns = [c for c in columns_of(board, all_metrics=False) if c.group != "diagnostics"]
    header = ["Rank", "Team", "Method", "Score", "95% interval", *(c.label for c in columns)]
    cells = [
        [
            str(row.rank),
            f"{row.team_name} (baseline)" if row.baseline else row.team_name,
            row.method,
            SCORE.shown(row.score) + "".join(f" ({caveat})" for caveat in row.caveats),
            "–".join(map(SCORE.shown, row.interval)),
            *(column.text(row) for column in columns),
        ]
        for row in board.rows
    ]
    return DataFrame([list(map(escape, row)) for row in cells], columns=list(map(escape, header)))


def _markdown(board: Board) -> str:
    def escape(text: str) -> str:
        return MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(text.split()))

    table = _reading_table(board, escape)
    align = ["right", "left", "left", *["right"] * (table.shape[1] - 3)] if board.rows else None
    lines = table.to_markdown(index=False, disable_numparse=True, colalign=align)
    return f"{lines}\n\n{escape(provenance(board))}\n"


def _latex(board: Board) -> str:
    def escape(text: str) -> str:
        return " ".join(text.split()).translate(LATEX_SIGNS)

    table = _reading_table(board, escape)
    layout = "rll" + "r" * (table.shape[1] - 3)
    # pandas' own escaping leaves <, > and |, which print as other signs.
    return table.to_latex(
        index=False, escape=False, column_format=layout, caption=escape(provenance(board))
    )
