"""Reads tar data as it arrives, in bounded memory and by the rules that engines apply.

The standard library's reader cannot be fed a request at a time, and holds a header of any size.
"""

from collections.abc import Iterator
from typing import NamedTuple

from proactiveval.errors import InputError

BLOCK = 512
LONGEST_HEADER = 1 << 20
MAX_XATTR_BYTES = 3000
"""ext4 stores a file's extended attributes in one block, and reports more as a full disk."""
FILE = (b"0", b"\0", b"7")
HARD_LINK, SYMBOLIC_LINK = b"1", b"2"
_WITHOUT_DATA = (HARD_LINK, SYMBOLIC_LINK, b"3", b"4", b"5", b"6")
_PAX, _GLOBAL_PAX, _LONG_NAME, _LONG_LINK, _SPARSE = b"x", b"g", b"L", b"K", b"S"
# Linux stores no other namespace, such as the com.apple of macOS.
_XATTR_PREFIXES = tuple(
    b"SCHILY.xattr.%s." % namespace for namespace in (b"security", b"system", b"trusted", b"user")
)
_END = bytes(BLOCK)


class NotTar(InputError):
    """The data is something else, or is damaged."""


class Entry(NamedTuple):
    name: str
    kind: bytes
    size: int
    link: str
    offset: int
    """Where its data starts."""


class TarReader:
    def __init__(self, *, with_data: bool) -> None:
        self.entries = 0
        self.ended = False
        self._with_data = with_data
        self._fed = 0
        self._data = self._padding = 0
        self._held = b""
        self._wanted = BLOCK
        self._extension: bytes | None = None
        self._pax: dict[bytes, bytes] = {}
        self._long: dict[bytes, bytes] = {}

    @property
    def is_cut(self) -> bool:
        """Whether the data so far stops inside an entry."""
        return bool(self._data or self._held or self._extension)

    def feed(self, chunk: bytes) -> Iterator[Entry | bytes]:
        """Each entry, followed by pieces of its data if those were asked for."""
        at = 0
        while at < len(chunk) and not self.ended:
            left = len(chunk) - at
            if self._data:
                step = min(self._data, left)
                self._data -= step
                if self._with_data:
                    yield chunk[at : at + step]
            elif self._padding:
                step = min(self._padding, left)
                self._padding -= step
            else:
                step = min(self._wanted - len(self._held), left)
                self._held += chunk[at : at + step]
                if len(self._held) == self._wanted and (entry := self._take(self._fed + at + step)):
                    yield entry
            at += step
        self._fed += len(chunk)

    def _take(self, offset: int) -> Entry | None:
        held, extension = self._held, self._extension
        self._held, self._extension, self._wanted = b"", None, BLOCK
        try:
            if extension is None:
                return self._header(held, offset)
            self._extend(extension, held)
        except ValueError:
            raise NotTar(f"it is not tar data, or is damaged near byte {offset:,}") from None
        return None

    def _header(self, block: bytes, offset: int) -> Entry | None:
        if block == _END:
            self.ended = True
            return None
        if _number(block[148:156]) != sum(block) - sum(block[148:156]) + 8 * ord(" "):
            raise ValueError("wrong checksum")
        self.entries += 1
        kind, size = block[156:157], _number(block[124:136])
        if kind in (_PAX, _GLOBAL_PAX, _LONG_NAME, _LONG_LINK):
            if not 0 < size <= LONGEST_HEADER:
                raise ValueError("overlong header")
            self._extension, self._wanted = kind, size
            return None
        overrides, self._pax, self._long = self._pax | self._long, {}, {}
        name = _text(block[:100])
        if block[257:263] == b"ustar\0" and block[345]:
            name = f"{_text(block[345:500])}/{name}"
        name = _text(overrides.get(b"path", b"")) or name
        link = _text(overrides.get(b"linkpath") or block[157:257])
        if kind == _SPARSE or any(key.startswith(b"GNU.sparse.") for key in overrides):
            # Holes take no room here, but an engine writes them out.
            raise InputError(f"it holds the sparse file {name[:200]!r}")
        if overrides and _count_xattr_bytes(overrides) > MAX_XATTR_BYTES:
            raise InputError(
                f"its file {name[:200]!r} has over {MAX_XATTR_BYTES:,} bytes of extended attributes"
            )
        size = int(overrides.get(b"size") or size)
        if size < 0:
            raise ValueError("negative size")
        # This old kind is a folder if its name ends in a slash, and readers differ on the name.
        if kind == b"\0" and size and (overrides or not block[0] or name.endswith("/")):
            raise ValueError("ambiguous entry")
        if kind in _WITHOUT_DATA:
            size = 0
        self._data, self._padding = size, -size % BLOCK
        return Entry(name, kind, size, link, offset)

    def _extend(self, kind: bytes, data: bytes) -> None:
        self._padding = -len(data) % BLOCK
        if kind == _PAX:
            self._pax = dict(_pax_records(data))
        elif kind == _GLOBAL_PAX:
            self._pax, self._long = {}, {}
        else:
            self._long[b"path" if kind == _LONG_NAME else b"linkpath"] = data


def leaves_root(path: str) -> bool:
    depth = 0
    for part in path.split("/"):
        depth += -1 if part == ".." else part not in ("", ".")
        if depth < 0:
            return True
    return False


def _count_xattr_bytes(records: dict[bytes, bytes]) -> int:
    return sum(len(key + records[key]) for key in records if key.startswith(_XATTR_PREFIXES))


def _pax_records(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while at < len(data):
        space = data.index(b" ", at, at + 12)
        end = at + int(data[at:space])
        if not space < end <= len(data):
            raise ValueError("wrong length")
        key, value = data[space + 1 : end - 1].split(b"=", 1)
        yield key, value
        at = end


def _number(field: bytes) -> int:
    if field[0] == 0x80:
        return int.from_bytes(field[1:])
    return int(field.strip(b" \0") or b"0", 8)


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")
