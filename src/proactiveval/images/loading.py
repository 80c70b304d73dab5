"""Puts a stored image into the worker's Docker engine, sending only the layers that it lacks."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from docker import DockerClient
from docker.errors import APIError, DockerException
from sqlmodel import select
from urllib3.exceptions import HTTPError

from proactiveval.competition.site import Site
from proactiveval.errors import Failure, PlatformFault, Stopped, SystemFault
from proactiveval.images.engine_archive import build_control_archive, engine_archive, engine_config
from proactiveval.images.engine_cache import EngineCache
from proactiveval.images.formats import Config, parse
from proactiveval.images.scan import Scanned
from proactiveval.progress import Progress, unwatched
from proactiveval.sandbox_runner.complaints import has_host_cause
from proactiveval.sandbox_runner.engine import connect
from proactiveval.storage.tables.images import Image

LOADING = "Loading the image (MB)"
CONTROL_DIGEST = f"sha256:{'0' * 64}"
"""Names the control image in the cache."""
MAX_ERROR_LENGTH = 1000


@contextmanager
def loaded_image(
    site: Site, digest: str, progress: Progress = unwatched, stop: threading.Event | None = None
) -> Iterator[str]:
    """The image's name in the engine. It is not evicted during the block."""
    stop = stop or threading.Event()
    with closing(connect()) as engine:
        engine.api.timeout = None  # type: ignore[assignment]
        cache = EngineCache(site.settings, engine)
        with cache.using(digest):
            try:
                if not cache.has(digest):
                    with cache.loading(stop):
                        if not cache.has(digest):
                            with cache.mark_incomplete(digest):
                                _load(site, engine, cache, digest, progress, stop)
            except (DockerException, HTTPError, OSError) as error:
                raise PlatformFault(
                    f"The image could not be loaded: {error}. Check the Docker engine and the "
                    "blob store."
                ) from error
            yield cache.name(digest)


def stored_parts(site: Site, digest: str) -> tuple[Config, list[Scanned]]:
    """The config and layers of an image that has passed its checks."""
    with site.database.read() as session:
        query = select(Image).where(Image.digest == digest, Image.runs == digest)
        image = session.exec(query).first()
    if image is None:
        raise PlatformFault(f"The image {digest} is no longer stored. The team can push it again.")
    config = parse(Config, site.blobs("images").read(image.parts[0]), "config")
    return config, [Scanned(**layer) for layer in image.layers]


def _load(
    site: Site,
    engine: DockerClient,
    cache: EngineCache,
    digest: str,
    progress: Progress,
    stop: threading.Event,
) -> None:
    store = site.blobs("images")
    checked, layers = stored_parts(site, digest)
    config = engine_config(checked, cache.labels(layers))

    def send(skipped: int) -> str | None:
        archive = engine_archive(store, cache.name(digest), config, layers, skipped)
        complaint = _send(engine, _watched(archive, layers[skipped:], progress, stop), stop)
        if complaint:
            # The containerd store keeps the name of an image that it could not unpack.
            cache.forget(digest)
        return complaint

    cache.forget(digest)
    error_message = send(cache.make_room(layers))
    if error_message:
        # The error may be transient, or another client may have removed the skipped layers.
        cache.make_room(layers)
        error_message = send(0)
    if not error_message:
        engine.api.inspect_image(cache.name(digest))
        return
    # Unpack errors have no common wording, and quote the image. If the host has not run out of a
    # resource and the daemon loads a control image, the image is at fault.
    if has_host_cause(error_message) or not _can_load_control(engine, cache, checked, stop):
        raise PlatformFault(
            f"Docker did not load the image: {_shorten_error(error_message)}. Check the free "
            "space on its disk, and the daemon's log."
        )
    raise SystemFault(
        Failure.START_FAILED,
        f"Docker cannot unpack the image: {_shorten_error(error_message)}. Build it again, and "
        "check that `docker load` takes it.",
    )


def _can_load_control(
    engine: DockerClient, cache: EngineCache, config: Config, stop: threading.Event
) -> bool:
    archive = build_control_archive(cache.name(CONTROL_DIGEST), config.architecture)
    try:
        return _send(engine, iter([archive]), stop) is None
    finally:
        cache.forget(CONTROL_DIGEST)


def _send(engine: DockerClient, archive: Iterator[bytes], stop: threading.Event) -> str | None:
    """Load `archive`, and return the daemon's complete error message if it fails."""
    try:
        for line in engine.api.load_image(archive, quiet=False):
            _check(stop)
            if "error" in line or "errorDetail" in line:
                return str(line.get("error") or line["errorDetail"].get("message"))
            # The containerd store reports an unpack error as ordinary output.
            if line.get("stream", "").startswith("Error"):
                return str(line["stream"]).strip()
    except APIError as error:
        return str(error.explanation or error)
    return None


def _shorten_error(message: str) -> str:
    """Cut the middle of a long `message`, because its cause is at the end."""
    half = MAX_ERROR_LENGTH // 2
    return message if len(message) <= MAX_ERROR_LENGTH else f"{message[:half]}…{message[-half:]}"


def _watched(
    archive: Iterator[bytes], layers: Sequence[Scanned], progress: Progress, stop: threading.Event
) -> Iterator[bytes]:
    total = sum({layer.diff_id: layer.unpacked_size for layer in layers}.values()) // 10**6
    sent = 0
    for chunk in filter(None, archive):
        _check(stop)
        yield chunk
        sent += len(chunk)
        progress(LOADING, min(sent // 10**6, total), total)


def _check(stop: threading.Event) -> None:
    if stop.is_set():
        raise Stopped("Stopped while loading the image.")
