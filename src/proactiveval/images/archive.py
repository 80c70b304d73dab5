"""Finds the one runnable image in a saved archive, in a single pass over a stream."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import NoReturn

from pydantic import BaseModel, RootModel

from proactiveval.errors import InputError, TooLarge
from proactiveval.images import formats
from proactiveval.images.compression import Damaged, unpacked
from proactiveval.images.formats import Config, Descriptor, Manifest, Platform, parse
from proactiveval.images.scan import Scanned
from proactiveval.images.tar import (
    FILE,
    HARD_LINK,
    SYMBOLIC_LINK,
    Entry,
    NotTar,
    TarReader,
    leaves_root,
)
from proactiveval.storage.blobs import digest_of, hex_of

MOST_ENTRIES = 2000
MOST_DOCUMENT_BYTES = 16 << 20
DEEPEST_INDEX = 4
SAVE_AGAIN = "Make it with `docker save IMAGE -o image.tar`."
_FILE_SYSTEM = {".dockerenv", "bin", "boot", "dev", "etc", "lib", "proc", "sbin", "usr", "var"}

TakeLayer = Callable[[Entry, Iterator[bytes]], Scanned]
"""Scans, and perhaps keeps, a file that may be a layer."""


@dataclass(frozen=True)
class SavedImage:
    config: bytes
    layers: list[Scanned]


def read_archive(
    chunks: Iterable[bytes], take: TakeLayer, architecture: str, limit: int
) -> SavedImage:
    """The archive's names and tags are never used for anything but finding its parts."""
    contents = _Contents(take, limit)
    try:
        for entry, data in _entries(unpacked(chunks), limit):
            contents.add(entry, data)
    except (Damaged, NotTar) as error:
        raise InputError(f"The file is not an image archive: {error}. {SAVE_AGAIN}") from error
    config_name, layer_names = contents.choose(architecture)
    config = contents.document(config_name)
    parsed = parse(Config, config, "config")
    formats.check_config(parsed, architecture)
    layers = [contents.layer(name) for name in layer_names]
    formats.check_layers(parsed, layers, limit)
    return SavedImage(config, layers)


def _entries(chunks: Iterator[bytes], limit: int) -> Iterator[tuple[Entry, Iterator[bytes]]]:
    tar = TarReader(with_data=True)

    def read() -> Iterator[Entry | bytes]:
        size = 0
        for chunk in chunks:
            size += len(chunk)
            if size > limit + MOST_DOCUMENT_BYTES:
                raise formats.too_large(limit)
            yield from tar.feed(chunk)
            if tar.entries > MOST_ENTRIES:
                raise TooLarge(f"The archive has more than {MOST_ENTRIES} files. {SAVE_AGAIN}")
        if not size:
            raise NotTar("it is empty")
        if not tar.entries:
            raise NotTar("it is not tar data")
        if not tar.ended:
            raise InputError(
                f"The archive is cut short after {formats.size_text(size)}. Check that the disk "
                "had room and that any copy finished, and save the image again."
            )

    def data(left: int) -> Iterator[bytes]:
        while left:
            piece = next(events)
            assert isinstance(piece, bytes)
            left -= len(piece)
            yield piece

    events = read()
    for event in events:
        if isinstance(event, Entry):
            yield event, data(event.size)


class _Enough(Exception):
    pass


def check_beginning(start: bytes, architecture: str, limit: int) -> None:
    """Refuses an archive whose first bytes show that it holds no image."""

    def enough(*_: object) -> NoReturn:
        raise _Enough

    with suppress(_Enough):
        read_archive(chain([start], iter(enough, None)), enough, architecture, limit)


class _Listed(BaseModel):
    """An image in the manifest.json of Docker's own format."""

    Config: str
    Layers: list[str] | None = None
    LayerSources: dict[str, Descriptor] | None = None


_Images = dict[str, tuple[list[str], list[Descriptor]]]
"""By the name of a config: the names of its layers, and all that describes its parts."""


class _Contents:
    def __init__(self, take: TakeLayer, limit: int) -> None:
        self._take = take
        self._limit = limit
        self._documents: dict[str, bytes] = {}
        self._layers: dict[str, Scanned] = {}
        self._links: dict[str, str] = {}

    def add(self, entry: Entry, data: Iterator[bytes]) -> None:
        name = _inside(entry.name)
        if name.partition("/")[0] in _FILE_SYSTEM:
            raise InputError(
                "The archive holds a container's files, as `docker export` writes them, and not "
                f"an image. {SAVE_AGAIN}"
            )
        if entry.kind == SYMBOLIC_LINK:
            self._links[name] = _inside(posixpath.join(posixpath.dirname(name), entry.link))
        elif entry.kind == HARD_LINK:
            self._links[name] = _inside(entry.link)
        elif entry.kind in FILE and not _is_clutter(name):
            if entry.size > self._limit:
                raise formats.too_large(self._limit)
            self._add_file(name, entry, data)

    def _add_file(self, name: str, entry: Entry, data: Iterator[bytes]) -> None:
        start = b""
        while len(start) < min(entry.size, 512):
            start += next(data)
        # A tar header, unlike JSON, holds NUL.
        is_json = start.lstrip()[:1] in (b"{", b"[") and b"\0" not in start[:512]
        if is_json and entry.size <= formats.LARGEST_DOCUMENT:
            self._documents[name] = start + b"".join(data)
            digest = digest_of(self._documents[name])
            if sum(map(len, self._documents.values())) > MOST_DOCUMENT_BYTES:
                raise TooLarge(f"The archive holds more JSON than one image needs. {SAVE_AGAIN}")
        else:
            self._layers[name] = self._take(entry, chain([start], data))
            digest = self._layers[name].digest
            if sum(layer.unpacked_size for layer in self._layers.values()) > self._limit:
                raise formats.too_large(self._limit)
        if name.startswith("blobs/sha256/") and name != _blob(digest):
            raise InputError(
                f"The archive is damaged: its file {name[:100]!r} has the digest {digest}. Save "
                "the image again."
            )

    def document(self, name: str) -> bytes:
        name = self._follow(name)
        if name in self._layers and self._layers[name].size > formats.LARGEST_DOCUMENT:
            raise formats.document_too_large("manifest or config")
        if name not in self._documents:
            raise _lacking(name)
        return self._documents[name]

    def layer(self, name: str) -> Scanned:
        name = self._follow(name)
        if name not in self._layers:
            raise _lacking(name)
        return self._layers[name]

    def choose(self, architecture: str) -> tuple[str, list[str]]:
        """The names of the image's config and layers."""
        if not self._documents.keys() & {"index.json", "manifest.json"}:
            raise InputError(
                "The archive has neither manifest.json nor index.json at its top, so it holds no "
                f"image (`docker export` writes such files). {SAVE_AGAIN}"
            )
        # Only the index has every platform, but early releases of Docker 25 write a wrong one.
        images = self._indexed() | self._listed()
        if not images:
            raise _lacking("the image's manifest or config")
        platforms = {name: parse(Platform, self.document(name), "config") for name in images}
        formats.check_platform(list(platforms.values()), architecture)
        names = [name for name in images if formats.is_for(platforms[name], architecture)]
        # A multi-platform build of `FROM --platform=...` gives every config the same platform.
        foreign_names = self._list_configs_with_foreign_label(architecture)
        names = [name for name in names if name not in foreign_names] or names
        _check_one(len(names))
        layers, described = images[names[0]]
        formats.check_no_outside_layers(described)
        return names[0], layers

    def _list_configs_with_foreign_label(self, architecture: str) -> set[str]:
        """Return the names of the configs that the index labels only with other platforms."""
        foreign_names, native_names = set[str](), set[str]()
        for entry in (entry for index in self._manifests() for entry in index.manifests or []):
            names = foreign_names if entry.has_foreign_label(architecture) else native_names
            names.add(_blob(entry.digest))
        manifests = (
            parse(Manifest, self._documents[name], "manifest")
            for name in (foreign_names - native_names) & self._documents.keys()
        )
        return {_blob(manifest.config.digest) for manifest in manifests if manifest.config}

    def _indexed(self) -> _Images:
        images: _Images = {}
        for manifest in self._manifests():
            name = _blob(manifest.config.digest) if manifest.config else ""
            if name in self._documents:
                layers = [_blob(layer.digest) for layer in manifest.layers or []]
                images.setdefault(name, (layers, manifest.parts()))
        return images

    def _listed(self) -> _Images:
        if "manifest.json" not in self._documents:
            return {}
        data = self.document("manifest.json")
        images = {
            _inside(image.Config): (image.Layers or [], list((image.LayerSources or {}).values()))
            for image in parse(RootModel[list[_Listed]], data, "manifest.json").root
        }
        if images:
            _check_one(len(images))
        return images

    def _manifests(self) -> Iterator[Manifest]:
        """Those that are present: a save leaves out other platforms."""
        level, seen = self._documents.keys() & {"index.json"}, set[str]()
        for _ in range(DEEPEST_INDEX + 1):
            seen |= level
            found = [parse(Manifest, self._documents[name], "manifest") for name in sorted(level)]
            yield from found
            named = {_blob(child.digest) for index in found for child in index.manifests or []}
            level = (named & self._documents.keys()) - seen

    def _follow(self, name: str) -> str:
        name = _inside(name)
        return self._links.get(name, name)


def _inside(path: str) -> str:
    if path.startswith("/") or leaves_root(path):
        raise InputError(f"The path {path[:200]!r} leaves the archive. {SAVE_AGAIN}")
    if len(path) > 1024:
        raise TooLarge(f"The archive has a path of over 1,024 characters. {SAVE_AGAIN}")
    return posixpath.normpath(path)


def _is_clutter(name: str) -> bool:
    """Files that no reader needs, of old Docker versions and of tar on macOS."""
    last = posixpath.basename(name)
    return last in ("VERSION", "json", ".DS_Store") or last.startswith("._")


def _blob(digest: str) -> str:
    return f"blobs/sha256/{hex_of(digest)}"


def _lacking(name: str) -> InputError:
    return InputError(f"The archive lacks {name[:200]}, so it is incomplete. {SAVE_AGAIN}")


def _check_one(images: int) -> None:
    if images != 1:
        raise InputError(
            f"The archive holds {images} images, and a submission is one. Name one image with its "
            "tag: `docker save IMAGE:TAG -o image.tar`."
        )
