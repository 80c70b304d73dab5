"""Reads an image from the participant's Docker engine: only its top layers, if that will do."""

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile
from typing import Any

from docker import DockerClient
from docker.errors import APIError, NullResource

from proactiveval.client.layers import READING, Layers
from proactiveval.client.sources import Archive
from proactiveval.client.top_layers import pushing_top_layers
from proactiveval.errors import NotFound
from proactiveval.images import formats
from proactiveval.progress import Progress
from proactiveval.sandbox_runner.engine import connect, engine_faults, has_containerd_store
from proactiveval.storage.blobs import CHUNK

# An engine that pushes compresses five layers at once, and gives each that much more slowly.
SAVING_IS_FASTER_BY = 10


def read_from_engine(name: str, layers: Layers, architecture: str, progress: Progress) -> bytes:
    """Returns the image's config. Each of its layers is then held or new."""
    with closing(connect()) as engine, engine_faults(f"save {name}"):
        details = _inspect(engine, name)
        diff_ids = details["RootFS"].get("Layers") or []
        formats.check_layer_count(len(diff_ids))
        layers.look_up(diff_ids)
        engine.api.timeout = None  # type: ignore[assignment]
        uses_containerd = has_containerd_store(engine.info())
        config = _config(details, diff_ids)
        parsed_config = formats.parse(formats.Config, config, "config")
        # The containerd store describes only one of an image's platforms, and saves all.
        if uses_containerd and not formats.is_for(parsed_config, architecture):
            return layers.read(_saved(engine, details), architecture, progress)

        formats.check_config(parsed_config, architecture)
        if details["Size"] > layers.limit:
            raise formats.too_large(layers.limit)

        base = takewhile(layers.held.__contains__, diff_ids)
        top_size = details["Size"] - sum(layers.held[key].unpacked_size for key in base)
        # The containerd store pushes all layers at once, not the top ones first.
        is_push_faster = not uses_containerd and SAVING_IS_FASTER_BY * top_size < details["Size"]
        if is_push_faster and not layers.has(diff_ids):
            _read_top(engine, details, top_size, layers, progress)
        if not layers.has(diff_ids):
            layers.read(_saved(engine, details), architecture, progress)
        return config


def _read_top(
    engine: DockerClient, details: dict[str, Any], size: int, layers: Layers, progress: Progress
) -> None:
    read, is_faulty = 0, False

    def counted(chunks: Iterator[bytes]) -> Iterator[bytes]:
        nonlocal read
        for chunk in chunks:
            read += len(chunk)
            yield chunk

    def take(chunks: Iterator[bytes]) -> str:
        nonlocal is_faulty
        blob = layers.spool(counted(chunks))
        is_faulty |= bool(blob.problem)
        return blob.digest

    with closing(pushing_top_layers(engine, details, take)) as moments:
        for _ in moments:
            progress(READING, min(read, size), size)
            if is_faulty or layers.has(details["RootFS"]["Layers"]):
                break
    progress(READING, size, size)


def _inspect(engine: DockerClient, name: str) -> dict[str, Any]:
    try:
        return dict(engine.api.inspect_image(name))
    except (APIError, NullResource) as error:
        if isinstance(error, APIError) and error.is_server_error():
            raise
        raise NotFound(
            f"{name!r} is neither a file nor an image in Docker. `docker images` lists them. "
            "For an image that you have pushed, add --pushed."
        ) from None


def _config(details: dict[str, Any], diff_ids: list[str]) -> bytes:
    """Only a save has the engine's own. This one serves either way, so an image has one digest."""
    config = {
        "architecture": details["Architecture"],
        "os": details["Os"],
        "config": details.get("Config"),
        "rootfs": {"type": "layers", "diff_ids": diff_ids},
    }
    return json.dumps(config, sort_keys=True).encode()


def _saved(engine: DockerClient, details: dict[str, Any]) -> Archive:
    def chunks() -> Iterator[bytes]:
        # By id, because a name without a tag would save every tag.
        yield from engine.api.get_image(details["Id"], CHUNK)

    return Archive(chunks(), details["Size"])
