"""Reads the sheet of items in SVI-Bench's workbook."""

import logging
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from proactiveval.benchmarks.files import Problems, place
from proactiveval.benchmarks.folders import plain_name
from proactiveval.benchmarks.svibench.cells import rounds_of, seconds_of, text_of
from proactiveval.benchmarks.svibench.gold import Rubric
from proactiveval.errors import InputError, TooLarge
from proactiveval.metrics.svi import DIMENSIONS

SHEET = "题目池"
NEEDED = ("id", "分类", "用户 query")
PROSE = ("触发点(文字描述)", "期望响应窗口", "期望关键信息")
LARGEST_WORKBOOK = 64 * 1024**2
SHEET_ROWS, READ_COLUMNS = 1_048_576, 256
MAX_HEADING_ROW = 50

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Row:
    """Its cells are found by their headings, whatever the case, spaces and brackets."""

    id: str
    where: str
    cells: Mapping[str, object]

    def has(self, heading: str) -> bool:
        return plain_name(heading) in self.cells

    def cell(self, heading: str) -> object:
        return self.cells.get(plain_name(heading))

    def text(self, heading: str) -> str:
        return text_of(self.cell(heading))

    @property
    def selected(self) -> bool:
        return not self.has("入选状态") or self.text("入选状态") == "入选"

    def task(self) -> dict[str, object]:
        """The row as a record of the task list."""
        if not self.has("query发送时间"):
            raise ValueError("the column query发送时间 is missing")
        if not self.text("分类"):
            raise ValueError("分类 is empty; fill it in on every row, with no merged cells")
        rounds = rounds_of(self.cell("用户 query"), self.cell("query发送时间"))
        has_length = any(map(str.isdigit, self.text("视频时长")))
        return {
            "id": self.id,
            "category": self.text("分类"),
            "scene": self.text("场景标签"),
            "duration_s": seconds_of(self.cell("视频时长")) if has_length else None,
            "queries": [{"query": text, "query_time_s": time} for time, text in rounds],
        }

    def rubric(self) -> Rubric | None:
        """None for a workbook that holds only the questions."""
        if not any(self.has(f"{name} 适用") for name in DIMENSIONS):
            return None
        thresholds = []
        for name in DIMENSIONS:
            if (applies := self.text(f"{name} 适用")) not in ("是", "否"):
                raise ValueError(f"{name} 适用 is {applies!r:.20}; write 是 or 否")
            levels = self.text(f"{name} G/F/P 阈值") or self.text(f"{name} G/S/B 阈值")
            if applies == "是":
                if not plain_name(levels):
                    raise ValueError(f"{name} applies, and {name} G/F/P 阈值 is empty")
                thresholds.append((name, levels))
        if not thresholds:
            raise ValueError("no dimension applies")
        if missing := [heading for heading in PROSE if not self.has(heading)]:
            raise ValueError(f"the column {missing[0]} is missing")
        trigger, window, key_information = map(self.text, PROSE)
        return Rubric(trigger, window, key_information, tuple(thresholds))


def read_rows(file: Path, name: str, problems: Problems) -> Iterator[Row]:
    """The rows below the headings. A workbook without the sheet has none."""
    headings: list[str] = []
    sheets = _read_sheets(file, name, lambda title: plain_name(title) == SHEET, SHEET_ROWS)
    filled = [row for rows in sheets.values() for row in rows]
    for number, values in filled:
        if not headings:
            if "id" in (names := [plain_name(text_of(value)) for value in values]):
                headings = names
                _check_headings(headings, f"{name}, row {number}")
            continue
        cells = dict(zip(headings, values, strict=False))
        row_id = text_of(cells["id"])
        row = Row(row_id, place(f"{name}, row {number}", {"id": row_id}, "id"), cells)
        if row_id:
            yield row
        elif row.selected and row.text("用户 query"):
            problems.add(f"{name}, row {number}", "id is empty")
    if not filled:
        logger.warning("Skipped %s: its sheet %s is missing or empty.", name, SHEET)
    elif not headings:
        problems.add(name, f"the sheet {SHEET} has no column id")


def find_misnamed_sheet(file: Path, name: str) -> str | None:
    """Return the title of a sheet with the headings of items, if no sheet is titled `SHEET`."""
    sheets = _read_sheets(file, name, lambda _: True, MAX_HEADING_ROW)
    if SHEET in map(plain_name, sheets):
        return None
    required_headings = set(map(plain_name, NEEDED))
    for title, rows in sheets.items():
        for _, values in rows:
            if required_headings <= {plain_name(text_of(value)) for value in values}:
                return title
    return None


def _check_headings(headings: list[str], where: str) -> None:
    if missing := [heading for heading in NEEDED if plain_name(heading) not in headings]:
        raise InputError(f"{where}: the sheet {SHEET} lacks the columns {', '.join(missing)}.")


def _read_sheets(
    file: Path, name: str, is_selected: Callable[[str], bool], max_row_count: int
) -> dict[str, list[tuple[int, tuple[object, ...]]]]:
    """Return the numbered non-empty rows of each selected sheet, by its title."""
    from openpyxl import load_workbook

    sheets: dict[str, list[tuple[int, tuple[object, ...]]]] = {}
    try:
        with zipfile.ZipFile(file) as archive:
            parts = (part for part in archive.infolist() if "/media/" not in part.filename)
            if sum(part.file_size for part in parts) > LARGEST_WORKBOOK:
                raise TooLarge(f"{name} holds over {LARGEST_WORKBOOK >> 20} MB. Keep only {SHEET}.")
        with (
            warnings.catch_warnings(action="ignore"),  # Of styles and other features left unread.
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            for sheet in (sheet for sheet in book.worksheets if is_selected(sheet.title)):
                rows = sheets[sheet.title] = []
                sheet.reset_dimensions()  # Some programs state them wrongly.
                every = sheet.iter_rows(max_col=READ_COLUMNS, values_only=True)
                for number, values in enumerate(islice(every, max_row_count), 1):
                    if values.count(None) < len(values):
                        rows.append((number, values))
    except (
        OSError,
        ValueError,
        LookupError,
        SyntaxError,
        TypeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        # WPS Office gives its drop-down lists an id, which openpyxl rejects after the last row.
        if not str(error).startswith("DataValidation."):
            raise InputError(
                f"{name} cannot be read as a workbook ({error}). Save it as a plain .xlsx file."
            ) from None
    return sheets
