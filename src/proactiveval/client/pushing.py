"""Checks an image here, and then sends only the layers that the team does not hold yet."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from proactiveval.client.blob_upload import BlobSender
from proactiveval.client.connection import Connection
from proactiveval.client.layers import Layers
from proactiveval.client.sources import is_archive, open_archive
from proactiveval.images import formats
from proactiveval.images.views import TargetTrack
from proactiveval.progress import Progress
from proactiveval.storage.blobs import digest_of

UPLOADING = "Uploading new layers (MB)"
MB = 10**6


@dataclass(frozen=True)
class Pushed:
    digest: str
    layers: int
    new_layers: int
    sent_bytes: int


def push_image(
    connection: Connection, target: TargetTrack, architecture: str, what: str, progress: Progress
) -> Pushed:
    progress = _in_megabytes(progress)
    with ExitStack() as files:
        layers = Layers(connection, target, files)
        if is_archive(what):
            config = layers.read(files.enter_context(open_archive(what)), architecture, progress)
        else:
            from proactiveval.client.engine_image import read_from_engine

            config = read_from_engine(what, layers, architecture, progress)
        diff_ids = formats.parse(formats.Config, config, "config").rootfs.diff_ids or []
        parts = {key: (x.digest, x.size, x.compression) for key, x in layers.held.items()}
        new = {key: layers.new[key] for key in diff_ids if key not in parts}
        sender = BlobSender(connection, f"{target.track}/{target.team}")
        total, before = sum(layer.blob.size for layer in new.values()), 0

        def advanced(before: int, done: int) -> None:
            progress(UPLOADING, before + done, total)

        for diff_id, layer in new.items():
            digest, size = sender.send(layer.key, layer.pieces, partial(advanced, before))
            parts[diff_id] = digest, size, layer.compression
            before += layer.blob.size
    repository = f"/v2/{sender.repository}"
    connection.request(
        "POST", f"{repository}/blobs/uploads/", params={"digest": digest_of(config)}, content=config
    )
    manifest = formats.write_manifest(config, [parts[key] for key in diff_ids])
    connection.request(
        "PUT",
        f"{repository}/manifests/{digest_of(manifest)}",
        content=manifest,
        headers={"Content-Type": formats.OCI_MANIFEST},
    )
    sent = sender.sent + len(config) + len(manifest)
    return Pushed(digest_of(manifest), len(set(diff_ids)), len(new), sent)


def _in_megabytes(progress: Progress) -> Progress:
    last = None

    def report(stage: str, done: int, total: int) -> None:
        nonlocal last
        if max(done, total) >= MB and last != (step := (stage, done // MB, total // MB)):
            progress(*(last := step))

    return report
