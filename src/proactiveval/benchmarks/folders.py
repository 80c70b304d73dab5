"""Finding a data set's files, whatever else its folder has picked up."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath

from proactiveval.errors import InputError

VIDEO_DIRECTORY = "videos"
VIDEO_ARCHIVE = "videos.zip"
_CLUTTER_NAMES = ("__macosx", "thumbs.db", "desktop.ini", "lost+found")


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER_NAMES


def find_files(root: Path, wanted: Callable[[str], bool]) -> list[Path]:
    """The files below `root` whose lower-cased names are wanted, in a fixed order."""
    # Dataset versions depend on the order, and Windows compares paths without their case.
    return sorted(_walk(root, wanted), key=lambda path: path.parts)


def named_files(path: Path, wanted: Callable[[str], bool]) -> dict[str, Path]:
    """The file `path`, or the wanted files of that folder, by their names in messages."""
    if not path.is_dir():
        return {path.name: path}
    return {file.relative_to(path).as_posix(): file for file in find_files(path, wanted)}


def plain_name(name: str) -> str:
    """A name less its case, spaces and punctuation: 'Multi-task X' and 'multi_task_x' are one."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _walk(root: Path, wanted: Callable[[str], bool]) -> Iterator[Path]:
    # Big data sets are often put together from links, and links can form a loop.
    visited = set()
    for folder, subfolders, files in os.walk(root, onerror=_raise_unreadable, followlinks=True):
        real = os.path.realpath(folder)
        subfolders[:] = sorted(n for n in subfolders if not is_clutter(n) and real not in visited)
        if real not in visited:
            yield from (Path(folder, n) for n in files if wanted(n.lower()) and not is_clutter(n))
        visited.add(real)


def _raise_unreadable(error: OSError) -> None:
    """Skipping a directory could leave a whole subset out of the score."""
    if isinstance(error, PermissionError):
        raise InputError(
            f"Cannot read the directory {error.filename}: {error.strerror}. "
            "Change its permissions, or move it out of the dataset."
        )


class Locator:
    """Finds the files that records name, as a Mac or Windows machine would have found them."""

    def __init__(self, root: Path) -> None:
        self._root = str(root).rstrip("/")
        self._listings: dict[str, dict[str, str]] = {}

    def locate(self, name: str, folders: Iterable[str] = ("",)) -> Path:
        """`name` in the first of `folders` that has it, or else where it should have been."""
        relative = PurePosixPath(name.strip().replace("\\", "/"))
        if relative.is_absolute() or ".." in relative.parts or not relative.parts:
            raise ValueError(f"{name!r:.100} must be a path inside the data set's folder")
        places = [self._follow((*folder.split("/"), *relative.parts)) for folder in folders]
        return Path(next((place for place in places if os.path.lexists(place)), places[0]))

    def _follow(self, parts: Iterable[str]) -> str:
        """In plain strings, since a Path for each part of each name would be most of the cost."""
        path = self._root
        for part in filter(None, parts):
            if not os.path.lexists(f"{path}/{part}"):
                part = self._listing(path).get(_folded(part), part)
            path = f"{path}/{part}"
        return path

    def _listing(self, folder: str) -> dict[str, str]:
        if folder not in self._listings:
            _, subfolders, files = next(os.walk(folder), ("", [], []))
            self._listings[folder] = {_folded(name): name for name in sorted(subfolders + files)}
        return self._listings[folder]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
