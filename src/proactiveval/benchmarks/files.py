"""Records in JSON and JSON Lines files, as people save and type them."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError

from proactiveval.benchmarks.folders import plain_name
from proactiveval.errors import InputError, TooLarge
from proactiveval.media.git_lfs import reject_lfs_pointer
from proactiveval.sandbox_runner.protocol import storable

LARGEST_FILE = 512 * 1024**2
MOST_PROBLEMS = 1000
LONGEST_ID = 500
CLOCK_TIME = re.compile(r"(?:(\d+):(?=\d\d:))?(\d+):([0-5]\d(?:\.\d+)?)")
SPEAKERS = {"human": "user", "gpt": "assistant", "model": "assistant"}
BINARY_SIGNATURES = {
    rb"PK\x03\x04|PK\x05\x06": "a zip archive or an Office document",
    rb"\x1f\x8b": "a gzip archive",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive",
    rb"BZh\d1AY": "a bzip2 archive",
    rb"\xfd7zXZ": "an xz archive",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"Rar!\x1a": "a RAR archive",
    rb".{257}ustar[\0 ][0 ][0\0]": "a tar archive",
    rb"\xd0\xcf\x11\xe0": "an Office document",
    rb"PAR1": "a Parquet file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\x93NUMPY": "a NumPy array",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"\0.{3}ftyp|\x1a\x45\xdf\xa3": "a video",
}
FIELD_NAME = re.compile(rb'"(\w+)"\s*:')
PEEK_BYTES = 1024**2
SPACE = re.compile(r"[\s\ufeff]*")


class Named(Protocol):
    @property
    def id(self) -> str: ...


ModelT = TypeVar("ModelT", bound=BaseModel)
NamedT = TypeVar("NamedT", bound=Named)


def as_seconds(value: Any) -> float:
    try:
        if isinstance(value, str) and (clock := CLOCK_TIME.fullmatch(value.strip())):
            hours, minutes, rest = clock.groups("0")
            seconds = round(int(hours) * 3600 + int(minutes) * 60 + float(rest), 9)
        else:
            seconds = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise ValueError(f"{value!r:.40} is not a time; write seconds from 0 up, or MM:SS")
    return seconds


def _identifier(value: Any) -> str:
    # Tables with a gap in their id column export 7 as 7.0.
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value).strip()
    if type(value) not in (str, int) or not 0 < len(text) <= LONGEST_ID or storable(text) != text:
        raise ValueError(f"an id is a whole number or a text of 1 to {LONGEST_ID} characters")
    return text


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) and abs(value) < math.inf else value


def as_role(value: Any) -> Any:
    return SPEAKERS.get(name := plain_name(value), name) if isinstance(value, str) else value


Role = Annotated[Literal["user", "system", "assistant"], BeforeValidator(as_role)]
Seconds = Annotated[float, BeforeValidator(as_seconds)]
Identifier = Annotated[str, BeforeValidator(_identifier)]
Text = Annotated[str, BeforeValidator(_number_as_text), AfterValidator(storable)]


class Problems:
    """Gathers what is wrong with some files, to report it all at once."""

    def __init__(self, heading: str) -> None:
        self._heading = heading
        self._found: list[str] = []

    def add(self, where: str, problem: str) -> None:
        self._found.append(storable(f"{where}: {problem}"))
        if len(self._found) >= MOST_PROBLEMS:
            self.raise_if_any()

    def raise_if_any(self) -> None:
        if self._found:
            raise InputError(self._heading, self._found)

    def parse(self, model: type[ModelT], record: object, where: str) -> ModelT | None:
        """The record as a `model`, or None with its faults noted."""
        if not isinstance(record, dict):
            self.add(where, "expected a JSON object, in braces")
            return None
        try:
            return model.model_validate(record)
        except ValidationError as error:
            for fault in error.errors(include_url=False, include_input=False):
                field = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in fault["loc"])
                cause = fault["msg"].removeprefix("Value error, ")
                cause = "is missing" if fault["type"] == "missing" else f"is wrong: {cause}"
                self.add(where, f"{field.lstrip('.') or 'the record'} {cause}")
            return None

    def records(
        self, model: type[ModelT], path: Path, id_field: str, name: str | None = None
    ) -> Iterator[tuple[str, ModelT]]:
        """The file's good records, each after its place: file, line and id."""
        name = name or path.name
        for line, record in read_records(path, name):
            where = place(f"{name}, line {line}", record, id_field)
            if (parsed := self.parse(model, record, where)) is not None:
                yield where, parsed

    def unique(self, found: Iterable[tuple[str, NamedT]]) -> dict[str, NamedT]:
        """Things that come after their places, by id. A repeated id is noted."""
        things: dict[str, NamedT] = {}
        places: dict[str, str] = {}
        for where, thing in found:
            if thing.id in things:
                self.add(where, f"this id already stands at {places[thing.id]}")
            things[thing.id] = thing
            places[thing.id] = where.partition(", id ")[0]
        return things


def place(position: str, record: object, id_field: str) -> str:
    """Where a record stands, with its id if it has one."""
    if isinstance(record, dict) and id_field in record:
        return f"{position}, id {record[id_field]!r:.100}"
    return position


def parse_settings(model: type[ModelT], values: Mapping[str, Any], what: str) -> ModelT:
    problems = Problems(f"Cannot use these {what}. The names are {', '.join(model.model_fields)}.")
    parsed = problems.parse(model, dict(values), what)
    problems.raise_if_any()
    assert parsed is not None
    return parsed


def read_records(path: Path, name: str | None = None) -> Iterator[tuple[int, Any]]:
    """Each element of a JSON array, or each value of JSON Lines, after its line number."""
    name = name or path.name
    for first_line, text in _pieces(path, name):
        line, counted = first_line, 0
        try:
            for position, record in _values(text):
                line += text.count("\n", counted, position)
                counted = position
                yield line, record
        except json.JSONDecodeError as error:
            raise InputError(
                f"{name}, line {first_line + error.lineno - 1}, column {error.colno}: this is not "
                f"JSON ({error.msg}). The file must be a JSON array or hold one JSON object per "
                "line."
            ) from None
        except RecursionError:
            raise TooLarge(f"{name}: a record is nested too deeply; records are flat.") from None
        except ValueError as error:
            raise InputError(f"{name}: {error}") from None


def peek_field_names(path: Path) -> set[str]:
    """Return the field names of the first record in `path`, or an empty set if it has none.

    For invalid JSON, return every name near the start of the file, so that a malformed gold file
    is still recognized, and then rejected with its syntax error.
    """
    try:
        _, record = next(read_records(path), (0, None))
    except InputError:
        with suppress(OSError), path.open("rb") as file:
            return {name.decode() for name in FIELD_NAME.findall(file.read(PEEK_BYTES))}
        return set()
    return set(record) if isinstance(record, dict) else set()


def _pieces(path: Path, name: str) -> Iterator[tuple[int, str]]:
    """The whole text or, for JSON Lines too large for that, each line; after its line number."""
    number = 0
    try:
        if path.suffix.lower() != ".jsonl" or path.stat().st_size <= LARGEST_FILE:
            yield 1, read_text(path, name)
            return
        with path.open("rb") as file:
            while line := file.readline(LARGEST_FILE + 1):
                number += 1
                if number == 1:
                    _reject_binary_file(line, name)
                if len(line) > LARGEST_FILE:
                    raise _too_large(f"{name}, line {number}")
                yield number, line.rstrip().decode()
    except OSError as error:
        raise _unreadable(name, error) from None
    except UnicodeDecodeError:
        raise _not_utf8(name, number) from None


def read_text(path: Path, name: str) -> str:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise _too_large(name)
        data = path.read_bytes()
        _reject_binary_file(data, name)
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise _unreadable(name, error) from None
    except UnicodeDecodeError as error:
        raise _not_utf8(name, data.count(b"\n", 0, error.start) + 1) from None


def _reject_binary_file(data: bytes, name: str) -> None:
    """Name the actual file type, because the advice for an encoding error would not help."""
    reject_lfs_pointer(data, name)
    for signature, description in BINARY_SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            raise InputError(
                f"{name} is {description}, not a text file. Extract or export its contents as "
                "text, and use that file."
            )


def _too_large(what: str) -> TooLarge:
    return TooLarge(f"{what} is over the limit of {LARGEST_FILE // 1024**2} MB.")


def _unreadable(name: str, error: OSError) -> InputError:
    return InputError(f"Cannot read {name}: {error.strerror}. Check the path.")


def _not_utf8(name: str, line: int) -> InputError:
    return InputError(f"{name}, line {line}: this is not UTF-8. Save it as UTF-8.")


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Decodes one record at a time, which gives its position and keeps memory small."""
    decode = json.JSONDecoder(object_pairs_hook=_without_repeats).raw_decode

    def skip_space(position: int) -> int:
        space = SPACE.match(text, position)
        return space.end() if space else position

    position = skip_space(0)
    in_array = text.startswith("[", position)
    position = skip_space(position + in_array)
    while position < len(text):
        if in_array and text[position] == "]":
            if (position := skip_space(position + 1)) < len(text):
                raise json.JSONDecodeError("text follows the closing bracket", text, position)
            return
        try:
            record, end = decode(text, position)
        except KeyError as repeated:
            message = f"the field {repeated!s:.40} is given twice"
            raise json.JSONDecodeError(message, text, position) from None
        yield position, record
        position = skip_space(end)
        if text.startswith(",", position):
            position = skip_space(position + 1)
    if in_array:
        raise json.JSONDecodeError("the file ends before its closing bracket", text, position)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for name, value in pairs:
            if fields[name] is not value and fields[name] != value:
                raise KeyError(name)
    return fields
