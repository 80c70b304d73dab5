"""Frames that show nothing, for learning what a system scores without looking."""

import io
from dataclasses import replace
from functools import cache

from PIL import Image

from proactiveval.media.digests import digest_of
from proactiveval.media.frames import (
    BLANK,
    Format,
    Frame,
    Frames,
    PackWriter,
    Shown,
    Stored,
    write_pack,
)

GREY = (128, 128, 128)


def blank_like(frames: Frames) -> Frames:
    """Flat grey pictures with the same times, sizes and formats, kept beside the originals.

    The source's digest and fingerprints stay, so what shared footage before still does.
    """

    def fill(pack: PackWriter) -> Shown:
        @cache
        def grey(size: tuple[int, int], format: Format) -> Stored:
            output = io.BytesIO()
            Image.new("RGB", size, GREY).save(output, format)
            return pack.add(Frame(output.getvalue(), format), BLANK)

        with frames.open() as reader:
            originals = map(reader.read, range(len(frames)))
            pictures = [grey(Image.open(io.BytesIO(f.data)).size, f.format) for f in originals]
        return Shown(frames.times, pictures, frames.duration, frames.fingerprints())

    path = frames.path.with_stem(digest_of("blank", frames.key))
    if frames.claim:
        frames.claim.add(path)
    return replace(write_pack(path, frames.source_digest, fill), claim=frames.claim)
