"""The API's documents about images, which the server writes and the client reads."""

from datetime import datetime

from pydantic import BaseModel, Field

from proactiveval.images.compression import Compression
from proactiveval.images.formats import MOST_LAYERS, Digest


class ImageView(BaseModel):
    digest: str = Field(description="Of the manifest.")
    tags: list[str]
    size: int = Field(description="Unpacked, in bytes. Images share their common layers.")
    created_at: datetime
    needed: bool = Field(description="Whether a submission keeps it from being deleted.")


class TeamImages(BaseModel):
    used: int = Field(description="Bytes of storage.")
    quota: int
    images: list[ImageView]


class StoredImage(BaseModel):
    digest: str = Field(description="Submit this as `image`.")


class ArchiveUpload(BaseModel):
    upload: str
    offset: int = Field(description="How many bytes have arrived.")


class LayerQuery(BaseModel, extra="forbid"):
    diff_ids: list[Digest] = Field(max_length=MOST_LAYERS)


class HeldLayer(BaseModel):
    digest: str
    size: int
    compression: Compression
    unpacked_size: int


class HeldLayers(BaseModel):
    layers: dict[str, HeldLayer] = Field(description="By diff id.")


class TargetPhase(BaseModel):
    phase: str
    open: bool
    accepts: tuple[str, ...]


class TargetTrack(BaseModel):
    track: str
    team: str
    image_size: int = Field(description="The largest image, in bytes.")
    phases: list[TargetPhase]


class TargetList(BaseModel):
    user: str
    architecture: str = Field(description="Images must be for Linux on this processor.")
    tracks: list[TargetTrack]
