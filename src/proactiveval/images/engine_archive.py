"""The archive that an engine loads: checked layers, and a config and a name that we wrote."""

import hashlib
import json
import tarfile
from collections.abc import Iterator, Sequence
from uuid import uuid4

from proactiveval.errors import InputError, PlatformFault
from proactiveval.images import formats
from proactiveval.images.compression import Compression, unpacked
from proactiveval.images.scan import Scanned
from proactiveval.images.tar import BLOCK
from proactiveval.storage.blobs import BlobStore, chunks_of, digest_of, hex_of


def engine_config(config: formats.Config, labels: dict[str, str]) -> bytes:
    """Written anew from the fields that were checked.

    Engines match JSON keys in any case, so in the team's own file a "RootFS" could stand in for
    the "rootfs" that we read, and name another team's layers.
    """
    process = (config.config or formats.Process()).model_dump(exclude_none=True)
    process["Volumes"] = {path: {} for path in process.get("Volumes", {})}
    written = {
        "architecture": config.architecture,
        "os": config.os,
        "config": process | {"Labels": labels},
        "rootfs": {"type": "layers", "diff_ids": config.rootfs.diff_ids},
    }
    return json.dumps(written, sort_keys=True).encode()


def engine_archive(
    store: BlobStore, name: str, config: bytes, layers: Sequence[Scanned], skipped: int
) -> Iterator[bytes]:
    """Leaves out the first `skipped` layers, which the engine has."""
    for layer in {layer.diff_id: layer for layer in layers[skipped:]}.values():
        yield _header(_path(str(layer.diff_id)), layer.unpacked_size)
        yield from _verified(store, layer)
        yield bytes(-layer.unpacked_size % BLOCK)
    yield from _write_metadata(name, config, layers)


def build_control_archive(name: str, architecture: str) -> bytes:
    """Return an image that any working daemon loads. Its layer is unique, so it is unpacked."""
    content = _write_file(uuid4().hex, b"control") + bytes(2 * BLOCK)
    digest = digest_of(content)
    layer = Scanned(digest, len(content), diff_id=digest, unpacked_size=len(content))
    rootfs = formats.RootFS(diff_ids=[digest])
    config = engine_config(formats.Config(os="linux", architecture=architecture, rootfs=rootfs), {})
    return _write_file(_path(digest), content) + b"".join(_write_metadata(name, config, [layer]))


def _write_metadata(name: str, config: bytes, layers: Sequence[Scanned]) -> Iterator[bytes]:
    """Yield the end of an archive, so that a stream that breaks earlier loads nothing.

    Like Docker's own archives, it has a manifest.json for the classic image store and an
    index.json for the containerd one.
    """
    plain = [(str(x.diff_id), x.unpacked_size, Compression.NONE) for x in layers]
    manifest = formats.write_manifest(config, plain)
    described = {
        "mediaType": formats.OCI_MANIFEST,
        "digest": digest_of(manifest),
        "size": len(manifest),
        "annotations": {"io.containerd.image.name": name},
    }
    listed = {
        "Config": _path(digest_of(config)),
        "RepoTags": [name],
        "Layers": [_path(str(layer.diff_id)) for layer in layers],
    }
    files = {
        _path(digest_of(config)): config,
        _path(digest_of(manifest)): manifest,
        "oci-layout": b'{"imageLayoutVersion":"1.0.0"}',
        "index.json": json.dumps({"schemaVersion": 2, "manifests": [described]}).encode(),
        "manifest.json": json.dumps([listed]).encode(),
    }
    for path, data in files.items():
        yield _write_file(path, data)
    yield bytes(2 * BLOCK)


def _verified(store: BlobStore, layer: Scanned) -> Iterator[bytes]:
    damaged = PlatformFault(
        f"The stored layer {layer.digest} is damaged. Check the disk, and restore a backup."
    )
    sha256, size = hashlib.sha256(), 0
    try:
        with store.open(layer.digest) as stream:
            for chunk in unpacked(chunks_of(stream)):
                sha256.update(chunk)
                size += len(chunk)
                if size > layer.unpacked_size:
                    raise damaged
                yield chunk
    except InputError as error:
        raise damaged from error
    if f"sha256:{sha256.hexdigest()}" != layer.diff_id:
        raise damaged


def _write_file(path: str, data: bytes) -> bytes:
    return _header(path, len(data)) + data + bytes(-len(data) % BLOCK)


def _header(path: str, size: int) -> bytes:
    entry = tarfile.TarInfo(path)
    entry.size = size
    return entry.tobuf()


def _path(digest: str) -> str:
    return f"blobs/sha256/{hex_of(digest)}"
