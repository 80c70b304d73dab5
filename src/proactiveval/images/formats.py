"""Manifests, indexes and configs, and what makes an image runnable. The client checks these too."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from proactiveval.errors import InputError, TooLarge
from proactiveval.images.compression import Compression
from proactiveval.storage.blobs import DIGEST, digest_of

if TYPE_CHECKING:
    from proactiveval.images.scan import Scanned

OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
OCI_INDEX = "application/vnd.oci.image.index.v1+json"
OCI_CONFIG = "application/vnd.oci.image.config.v1+json"
MANIFEST_TYPES = (OCI_MANIFEST, "application/vnd.docker.distribution.manifest.v2+json")
INDEX_TYPES = (OCI_INDEX, "application/vnd.docker.distribution.manifest.list.v2+json")
LAYER_TYPES = {
    Compression.NONE: "application/vnd.oci.image.layer.v1.tar",
    Compression.GZIP: "application/vnd.oci.image.layer.v1.tar+gzip",
    Compression.ZSTD: "application/vnd.oci.image.layer.v1.tar+zstd",
}
ATTESTATION_PLATFORM = "unknown/unknown"
LARGEST_DOCUMENT = 4 << 20
MOST_LAYERS = 125
_PROMPTS = {"sh", "bash", "python", "python3"}

Digest = Annotated[str, StringConstraints(pattern=f"^{DIGEST.pattern}$")]
Document = TypeVar("Document", bound=BaseModel)


class Platform(BaseModel):
    os: str = Field("", pattern=r"^[\w.-]{0,64}$")
    architecture: str = Field("", pattern=r"^[\w.-]{0,64}$")

    def __str__(self) -> str:
        return f"{self.os}/{self.architecture}"


class Descriptor(BaseModel):
    digest: Digest
    size: int = Field(ge=0)
    urls: list[str] | None = None
    platform: Platform | None = None
    """The builder's label, which can differ from the platform in the image's config."""

    def has_foreign_label(self, architecture: str) -> bool:
        return self.platform is not None and not is_for(self.platform, architecture)

    def is_attestation(self) -> bool:
        return str(self.platform) == ATTESTATION_PLATFORM


class Manifest(BaseModel):
    """An image's manifest or, if it has `manifests`, an index."""

    media_type: str | None = Field(None, alias="mediaType")
    config: Descriptor | None = None
    layers: list[Descriptor] | None = Field(None, max_length=1000)
    manifests: list[Descriptor] | None = Field(None, max_length=1000)

    def parts(self) -> list[Descriptor]:
        return [*filter(None, [self.config]), *(self.layers or []), *(self.manifests or [])]


class Process(BaseModel):
    """All that an engine learns of an image besides its layers."""

    Entrypoint: list[str] | None = None
    Cmd: list[str] | None = None
    Env: list[str] | None = None
    WorkingDir: str | None = None
    User: str | None = None
    Volumes: dict[str, Any] | None = None


class RootFS(BaseModel):
    diff_ids: list[Digest] | None = None


class Config(Platform):
    config: Process | None = None
    rootfs: RootFS = RootFS()


def parse(kind: type[Document], data: bytes, what: str) -> Document:
    if len(data) > LARGEST_DOCUMENT:
        raise document_too_large(what)
    try:
        return kind.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part)[:80] for part in first["loc"]) or "as a whole"
        raise InputError(
            f"The image's {what} is not valid ({where}: {first['msg']}). Build the image again "
            "with Docker, Podman or BuildKit."
        ) from None


def check_platform(found: Sequence[Platform], architecture: str) -> None:
    if not any(is_for(platform, architecture) for platform in found):
        raise wrong_platform(found, architecture)


def wrong_platform(found: Sequence[Platform], architecture: str) -> InputError:
    names = sorted({str(platform) for platform in found} - {ATTESTATION_PLATFORM, "/"})
    return InputError(
        f"The image is for {', '.join(names[:10]) or 'no known platform'}, and this site runs "
        f"linux/{architecture}. Build it again with "
        f"`docker build --platform linux/{architecture} ...`."
    )


def is_for(platform: Platform, architecture: str) -> bool:
    return (platform.os, platform.architecture) == ("linux", architecture)


def check_config(config: Config, architecture: str) -> None:
    check_platform([config], architecture)
    process = config.config or Process()
    command = [word for word in (process.Entrypoint or []) + (process.Cmd or []) if word]
    # A base image's own command is a prompt, which would wait for ever.
    if not command or (len(command) == 1 and command[0].rpartition("/")[2] in _PROMPTS):
        raise InputError(
            "The image has no entry point that starts your system. End its Dockerfile with a "
            'line such as CMD ["python3", "system.py"], and build it again.'
        )


def check_no_outside_layers(parts: Sequence[Descriptor]) -> None:
    if any(part.urls for part in parts):
        raise InputError(
            "The image has a layer that points to an outside URL, and nothing is fetched from "
            "outside. Build it on a Linux base image that holds all its layers."
        )


def check_layer_count(count: int) -> None:
    if count > MOST_LAYERS:
        raise TooLarge(
            f"The image has {count} layers, and Docker runs at most {MOST_LAYERS}. Join some RUN "
            "steps, and build it again."
        )


def check_layers(config: Config, layers: Sequence["Scanned"], limit: int) -> None:
    """Engines share layers by diff id, so an image may claim only those whose bytes it brought."""
    claimed = config.rootfs.diff_ids or []
    check_layer_count(len(layers))
    if not layers or len(claimed) != len(layers):
        raise InputError(
            f"The image has {len(layers)} layers, and its config lists {len(claimed)}. Build the "
            "image again."
        )
    for number, (diff_id, layer) in enumerate(zip(claimed, layers, strict=True), 1):
        if layer.diff_id != diff_id:
            problem = layer.problem or f"its digest is {layer.diff_id}, not the config's {diff_id}"
            raise InputError(
                f"Layer {number} of the image cannot be used: {problem}. Build or save the image "
                "again."
            )
    if max(sum(x.size for x in layers), sum(x.unpacked_size for x in layers)) > limit:
        raise too_large(limit)


def write_manifest(config: bytes, layers: Sequence[tuple[str, int, Compression]]) -> bytes:
    """From each layer's digest, size and compression. The same parts give the same digest."""
    manifest = {
        "schemaVersion": 2,
        "mediaType": OCI_MANIFEST,
        "config": {"mediaType": OCI_CONFIG, "digest": digest_of(config), "size": len(config)},
        "layers": [
            {"mediaType": LAYER_TYPES[compression], "digest": digest, "size": size}
            for digest, size, compression in layers
        ],
    }
    return json.dumps(manifest, separators=(",", ":")).encode()


def too_large(limit: int) -> TooLarge:
    return TooLarge(
        f"The image is larger than this track's limit of {size_text(limit)}, packed or unpacked. "
        "Leave out caches and build tools (`docker history IMAGE` shows what is large), or ask "
        "the organizers."
    )


def document_too_large(what: str) -> TooLarge:
    return TooLarge(
        f"The image's {what} is larger than {LARGEST_DOCUMENT >> 20} MiB. Keep large labels and "
        "variables in files."
    )


def size_text(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"
