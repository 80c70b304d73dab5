"""Keeps a folder of packs to a size, by removing those that have gone unused for longest."""

import os
import secrets
import weakref
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

CLAIMS = "claims"
LOCK_POLL_INTERVAL_SECONDS = 0.002


class Claim:
    """Packs that no process may remove for as long as this object lives.

    It lists them in a file whose lock it holds, so a killed process's claim ends by itself.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._keys: set[str] = set()
        self._list_path = root / CLAIMS / secrets.token_hex(16)
        (root / CLAIMS).mkdir(exist_ok=True)
        with _make_directory_lock(root):
            _claimed_keys(root)
            self._list_path.touch()
            lock = FileLock(self._list_path.with_suffix(".lock"), thread_local=False)
            lock.acquire()
            weakref.finalize(self, lock.release)

    def add(self, pack: Path) -> Path:
        """Call it before the pack is read or written. It also counts as a use."""
        self.add_all([pack])
        return pack

    def add_all(self, packs: Collection[Path]) -> None:
        """Like `add`, but take the lock once, which costs more than loading a pack."""
        if new_keys := {pack.stem for pack in packs} - self._keys:
            with (
                _make_directory_lock(self._root),
                self._list_path.open("a", encoding="utf-8") as file,
            ):
                file.writelines(f"{key}\n" for key in new_keys)
            self._keys.update(new_keys)
        for pack in packs:
            with suppress(FileNotFoundError):
                os.utime(pack)


def evict(root: Path, limit: int) -> None:
    """Claimed packs stay, even if they alone are over the limit."""
    with _make_directory_lock(root):
        found = []
        for path in (*root.glob("*.pack"), *root.glob("*.part")):
            with suppress(FileNotFoundError):  # Its writer has just renamed it.
                status = path.stat()
                found.append((status.st_mtime_ns, status.st_size, path))
        excess = sum(size for _, size, _ in found) - limit
        claimed = _claimed_keys(root)
        for _, size, path in sorted(found):
            if excess > 0 and path.stem not in claimed:
                path.unlink(missing_ok=True)
                path.with_suffix(".lock").unlink(missing_ok=True)
                excess -= size


def _claimed_keys(root: Path) -> set[str]:
    """Also clears away the claims that have ended."""
    keys: set[str] = set()
    for list_path in [path for path in (root / CLAIMS).iterdir() if not path.suffix]:
        lock_path = list_path.with_suffix(".lock")
        try:
            with FileLock(lock_path, blocking=False):
                list_path.unlink()
        except Timeout:
            keys.update(list_path.read_text("utf-8").split())
        else:
            lock_path.unlink(missing_ok=True)
    return keys


def _make_directory_lock(root: Path) -> BaseFileLock:
    return FileLock(root / f"{CLAIMS}.lock", poll_interval=LOCK_POLL_INTERVAL_SECONDS)
