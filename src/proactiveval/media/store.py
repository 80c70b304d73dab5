"""Prepares frames once for each content and setting, and keeps them for later runs."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import av
from pydantic import ByteSize, Field

from proactiveval.errors import InputError, PlatformFault
from proactiveval.media.digests import Source, digest_of
from proactiveval.media.eviction import Claim, evict
from proactiveval.media.folder import sample_folder
from proactiveval.media.footage import Footage, Sampling, Video
from proactiveval.media.frames import Frames, PackWriter, Shown, load_pack, write_pack
from proactiveval.media.schedule import check_sampling
from proactiveval.media.video import sample_video
from proactiveval.progress import Progress, unwatched
from proactiveval.settings import EnvironmentSettings

RECIPE = 1
"""Raise this whenever the same footage and settings would give other frames."""
STAGE = "Preparing frames"
MAX_THREADS = 16

Job = tuple[Footage, Sampling]


class FrameSettings(EnvironmentSettings):
    kept_frames: ByteSize = Field(
        ByteSize(50 * 10**9),
        description="How much disk prepared frames may take. Those unused for longest are removed "
        "first, and those in use never.",
    )


class FrameStore:
    """Frames count as in use while the store that gave them, or any that it gave, is alive."""

    def __init__(self, root: Path) -> None:
        self._root = root.absolute()
        self._notes = self._root / "digests"
        self._notes.mkdir(parents=True, exist_ok=True)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._cores = min(cores or 1, MAX_THREADS)

    def prepare(self, footage: Footage, sampling: Sampling) -> Frames:
        return self.prepare_all({"": (footage, sampling)})[""]

    def prepare_all(
        self, wanted: Mapping[str, Job], progress: Progress = unwatched
    ) -> dict[str, Frames]:
        """Frames for each id. One InputError names every file that cannot be played."""
        ids: dict[Job, list[str]] = defaultdict(list)
        for name, job in wanted.items():
            ids[job].append(name)
        claim = self._claim
        ready = self._load_cached(ids)
        missing = [job for job in ids if job not in ready]
        errors: dict[Job, InputError] = {}
        progress(STAGE, len(ready), len(ids))
        with self._making(missing) as futures:
            for future in as_completed(futures):
                try:
                    ready[futures[future]] = future.result()
                except InputError as error:
                    errors[futures[future]] = error
                progress(STAGE, len(ready) + len(errors), len(ids))
        if missing:
            evict(self._root, FrameSettings().kept_frames)
        if errors:
            problems = [
                f"{job[0].path}{_naming(ids[job])}: {problem}"
                for job in ids
                if job in errors
                for problem in errors[job].problems
            ]
            raise InputError("Some footage cannot be played:", problems)
        shared = {frames.key: replace(frames, claim=claim) for frames in ready.values()}
        return {name: shared[ready[job].key] for name, job in wanted.items()}

    def read_damage(self, frames: Frames) -> str:
        """Return a description of the concealed damage in the source of `frames`, or ""."""
        try:
            return self._get_damage_path(frames.source_digest).read_text("utf-8")
        except FileNotFoundError:
            return ""

    def _get_damage_path(self, source_digest: str) -> Path:
        return self._notes / f"{source_digest}.damage"

    @cached_property
    def _claim(self) -> Claim:
        try:
            return Claim(self._root)
        except OSError as error:
            raise self._disk_fault("frames", error) from error

    def _load_cached(self, jobs: Iterable[Job]) -> dict[Job, Frames]:
        """Return the frames that are already prepared. Preparing the others reports any error."""
        paths: dict[Job, Path] = {}
        for job in jobs:
            with suppress(OSError, InputError):
                if digest := Source(job[0], self._notes).remembered_digest():
                    paths[job] = self._pack_path(digest, *job)
        try:
            self._claim.add_all(paths.values())
        except OSError as error:
            raise self._disk_fault("frames", error) from error
        return {job: frames for job, path in paths.items() if (frames := load_pack(path))}

    @contextmanager
    def _making(self, jobs: list[Job]) -> Iterator[dict[Future[Frames], Job]]:
        """Readers hash files and list packets, then wait for decoders, which may share a video."""
        stop = threading.Event()
        with ThreadPoolExecutor(self._cores) as decoders:
            readers = ThreadPoolExecutor(self._cores)
            try:
                yield {readers.submit(self._make, *job, decoders, stop): job for job in jobs}
            finally:
                stop.set()  # Ctrl-C does not wait for the end of a long video.
                readers.shutdown(cancel_futures=True)

    def _make(
        self, footage: Footage, sampling: Sampling, decoders: Executor, stop: threading.Event
    ) -> Frames:
        def fill(pack: PackWriter) -> Shown:
            if isinstance(footage, Video):
                shown = sample_video(footage.path, sampling, pack, decoders, self._cores)
            else:
                shown = sample_folder(footage, sampling, pack)
            source.check_unchanged()
            if shown.damage:
                self._get_damage_path(digest).write_text(shown.damage, "utf-8")
            return shown

        check_sampling(sampling)
        try:
            source = Source(footage, self._notes)
            digest = source.remembered_digest() or source.read_digest()
            path = self._claim.add(self._pack_path(digest, footage, sampling))
            return write_pack(path, digest, fill, stop)
        except av.FFmpegError as error:  # Some of these are also an OSError.
            raise InputError(
                f"FFmpeg cannot convert its frames ({error.strerror}); "
                "encode it again as H.264 with the pixel format yuv420p"
            ) from error
        except OSError as error:
            if not error.filename or Path(error.filename).is_relative_to(self._root):
                raise self._disk_fault(footage.path, error) from error
            name = Path(error.filename).name
            if isinstance(error, FileNotFoundError):
                raise InputError(f"{name} is missing; add it or correct its name") from error
            raise InputError(f"{name} cannot be read ({error.strerror})") from error

    def _disk_fault(self, what: object, error: OSError) -> PlatformFault:
        return PlatformFault(
            f"Cannot prepare {what} in {self._root}: {error.strerror}. "
            "Check that folder's free space and permissions."
        )

    def _pack_path(self, digest: str, footage: Footage, sampling: Sampling) -> Path:
        shape = (
            (sampling.long_side,) if isinstance(footage, Video) else (footage.origin, footage.end)
        )
        numbers = (sampling.interval, sampling.first, sampling.closing, *shape)
        settings = [None if number is None else float(number) for number in numbers]
        return self._root / f"{digest_of(RECIPE, digest, settings)}.pack"


def _naming(ids: list[str]) -> str:
    return f" (id {', '.join(ids)})" if any(ids) else ""
