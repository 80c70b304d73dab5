"""Turns an uploaded archive into the same layers and manifest that a push leaves."""

from collections.abc import Iterator

from proactiveval.competition.site import Site
from proactiveval.errors import InputError
from proactiveval.images import holdings
from proactiveval.images.archive import check_beginning, read_archive
from proactiveval.images.formats import too_large, write_manifest
from proactiveval.images.manifests import store_manifest
from proactiveval.images.scan import Scanned
from proactiveval.images.settings import ImageSettings
from proactiveval.images.tar import Entry
from proactiveval.images.uploads import BlobUpload, make_room, received, store_blob
from proactiveval.storage.blobs import Readable, digest_of
from proactiveval.storage.tables.teams import Team


def import_archive(site: Site, team: Team, stream: Readable, tag: str | None = None) -> str:
    """Returns the manifest digest. A refused archive leaves nothing behind."""
    return import_chunks(site, team, received(stream), tag)


def start_archive(site: Site, team: Team, size: int, beginning: bytes) -> BlobUpload:
    """An upload for an archive that comes in pieces, unless its size or beginning rules it out."""
    limit = _limit(site, team)
    if size > limit:
        raise too_large(limit)
    check_beginning(beginning, ImageSettings().image_architecture, limit)
    make_room(site, team, size)
    return BlobUpload.start(site, team)


def import_upload(site: Site, team: Team, name: str, tag: str | None = None) -> str:
    """The upload stays unless it is refused, so that a request whose answer is lost can repeat."""
    upload = BlobUpload(site, team, name)
    try:
        return import_chunks(site, team, upload.chunks(), tag)
    except holdings.StorageFull:
        raise
    except InputError:
        upload.discard()
        raise


def _limit(site: Site, team: Team) -> int:
    holdings.require_may_store(team)
    with site.database.read() as session:
        return holdings.limits_of(session, team).image_size


def import_chunks(site: Site, team: Team, archive: Iterator[bytes], tag: str | None = None) -> str:
    limit = _limit(site, team)
    started: list[BlobUpload] = []
    waiting: dict[str | None, tuple[BlobUpload, Scanned]] = {}

    def take(entry: Entry, chunks: Iterator[bytes]) -> Scanned:
        upload = BlobUpload.start(site, team)
        started.append(upload)
        upload.append(chunks, length=entry.size)
        blob = upload.scanned()
        with site.database.write() as session:
            is_new = blob.diff_id and not holdings.keep_layers(session, team, [blob.diff_id])
        if is_new and blob.diff_id not in waiting:
            waiting[blob.diff_id] = upload, blob
        else:
            started.pop().discard()
        return blob

    try:
        image = read_archive(archive, take, ImageSettings().image_architecture, limit)
        diff_ids = [str(layer.diff_id) for layer in image.layers]
        for diff_id in waiting.keys() & set(diff_ids):
            upload, blob = waiting[diff_id]
            upload.keep(blob)
            started.remove(upload)
    finally:
        for upload in started:
            upload.discard()
    store_blob(site, team, [image.config], digest_of(image.config))
    with site.database.write() as session:
        held = holdings.keep_layers(session, team, diff_ids)
    layers = [held.get(str(layer.diff_id), layer) for layer in image.layers]
    manifest = write_manifest(image.config, [(x.digest, x.size, x.compression) for x in layers])
    return store_manifest(site, team, manifest, tag or digest_of(manifest))
