"""This installation's images in a Docker engine, which others may share.

Each image has a file in the home folder. Its time tells the last use, and whoever uses the image
holds a shared lock on it, which ends with the process.
"""

import fcntl
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from docker import DockerClient
from docker.errors import APIError, NotFound
from filelock import FileLock, Timeout

from proactiveval.errors import PlatformFault, Stopped
from proactiveval.images.formats import size_text
from proactiveval.images.image_store import find_image_directory
from proactiveval.images.scan import Scanned
from proactiveval.images.settings import ImageSettings
from proactiveval.sandbox_runner.engine import has_containerd_store
from proactiveval.settings import Settings
from proactiveval.storage.blobs import hex_of

OWNER_LABEL = "proactiveval.image.owner"
SIZES_LABEL = "proactiveval.image.sizes"


@dataclass(frozen=True)
class Cached:
    digest: str
    diff_ids: list[str]
    sizes: list[int]


class EngineCache:
    def __init__(self, settings: Settings, engine: DockerClient) -> None:
        self._engine = engine
        self._folder = settings.folder("engine-images")
        self._settings = ImageSettings()
        with FileLock(self._folder / "owner.lock"):
            owner = self._folder / "owner"
            if not owner.exists() or not owner.read_text():
                owner.write_text(uuid4().hex[:16])
            self._owner = owner.read_text()
        # No such host can exist, so nothing is ever pulled in an image's place.
        self._repository = f"proactiveval.invalid/{self._owner}"

    def name(self, digest: str) -> str:
        return f"{self._repository}:{hex_of(digest)}"

    def labels(self, layers: Sequence[Scanned]) -> dict[str, str]:
        sizes = " ".join(str(layer.unpacked_size) for layer in layers)
        return {OWNER_LABEL: self._owner, SIZES_LABEL: sizes}

    def has(self, digest: str) -> bool:
        if self._get_incomplete_marker(digest).exists():
            return False
        try:
            self._engine.api.inspect_image(self.name(digest))
        except NotFound:
            return False
        return True

    @contextmanager
    def using(self, digest: str) -> Iterator[None]:
        path = self._file(digest)
        with path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            path.touch()
            yield

    @contextmanager
    def loading(self, stop: threading.Event) -> Iterator[None]:
        """One load at a time, so that the room that was made is still there."""
        lock = FileLock(self._folder / "loading.lock")
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.2)
            except Timeout:
                if stop.is_set():
                    raise Stopped("Stopped while waiting to load the image.") from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def mark_incomplete(self, digest: str) -> Iterator[None]:
        """Make `has(digest)` false until the block succeeds, also if this process is killed.

        The containerd store names an image before it unpacks it. An interrupted load would
        otherwise be finished by the first container start, where a full disk looks like a
        defect of the image.
        """
        marker = self._get_incomplete_marker(digest)
        marker.touch()
        yield
        marker.unlink()

    def make_room(self, layers: Sequence[Scanned]) -> int:
        """Evicts until the image fits. Returns how many of its first layers the engine has."""
        cached, daemon_info = self.images(), self._engine.info()
        directory = find_image_directory(daemon_info)
        # The containerd store keeps each layer's tar file beside its unpacked files.
        copy_count = 2 if has_containerd_store(daemon_info) else 1
        # The image that has most of the layers goes last.
        base = max(cached, key=lambda image: _shared(image, layers), default=None)
        if base is not None and not _shared(base, layers):
            base = None
        candidates = sorted(cached, key=lambda image: (image is base, self._last_use(image)))
        while True:
            present = max((_shared(image, layers) for image in cached), default=0)
            missing = sum(layer.unpacked_size for layer in layers[present:])
            # An engine copies the archive to its disk before it unpacks it.
            needed = 2 * missing + self._settings.engine_reserve
            free = _get_free_bytes(directory)
            has_disk = free is None or free >= needed
            cache_bytes = copy_count * (_stored(cached) + missing)
            if has_disk and cache_bytes <= self._settings.image_cache_size:
                return present
            if not candidates:
                if has_disk:
                    return present
                raise PlatformFault(
                    f"Loading the image needs {size_text(needed)} on the disk of {directory}, "
                    f"which has {size_text(free or 0)} free even without our unused images. "
                    "Free some space there."
                )
            if self.evict((image := candidates.pop(0)).digest):
                cached.remove(image)

    def images(self) -> list[Cached]:
        found = []
        for listed in self._engine.api.images(filters={"label": f"{OWNER_LABEL}={self._owner}"}):
            for name in listed.get("RepoTags") or []:
                repository, _, tag = name.rpartition(":")
                if repository == self._repository:
                    diff_ids = self._engine.api.inspect_image(name)["RootFS"]["Layers"]
                    sizes = [int(size) for size in listed["Labels"][SIZES_LABEL].split()]
                    found.append(Cached(f"sha256:{tag}", diff_ids, sizes))
        return found

    def evict(self, digest: str) -> bool:
        """Removes our name for the image, unless a process or a container uses it."""
        with self._file(digest).open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._engine.api.remove_image(self.name(digest))
            except (BlockingIOError, APIError):
                return False
        return True

    def forget(self, digest: str) -> None:
        """Removes what a failed load has left."""
        with suppress(APIError):
            self._engine.api.remove_image(self.name(digest))

    def _get_incomplete_marker(self, digest: str) -> Path:
        return self._file(digest).with_suffix(".incomplete")

    def _file(self, digest: str) -> Path:
        return self._folder / hex_of(digest)

    def _last_use(self, image: Cached) -> float:
        path = self._file(image.digest)
        return path.stat().st_mtime if path.exists() else 0


def _get_free_bytes(directory: Path) -> int | None:
    """Return None if `directory` is not visible to this process."""
    try:
        return shutil.disk_usage(directory).free
    except OSError:
        # A wrong PROACTIVEVAL_ENGINE_FOLDER must not disable the check.
        if ImageSettings().engine_folder:
            raise
        return None


def _shared(image: Cached, layers: Sequence[Scanned]) -> int:
    """An engine reuses a layer only on top of the same layers."""
    pairs = list(zip(image.diff_ids, layers, strict=False))
    return next((at for at, (had, layer) in enumerate(pairs) if had != layer.diff_id), len(pairs))


def _stored(images: Sequence[Cached]) -> int:
    chains = {
        tuple(image.diff_ids[: at + 1]): size
        for image in images
        for at, size in enumerate(image.sizes)
    }
    return sum(chains.values())
