"""Writes generated pictures as a video."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray
from PIL import Image

Picture = Image.Image | NDArray[np.uint8]


def write_video(path: Path, pictures: Iterable[Picture], fps: float | Fraction) -> Path:
    """Writes pictures of one size (arrays are RGB) as H.264, or as VP9 in a `.webm` file."""
    frames = map(_frame, pictures)
    first = next(frames, None)
    if first is None:
        raise ValueError("A video needs at least one picture.")
    if path.suffix.lower() == ".webm":
        codec, options = "libvpx-vp9", {"crf": "20", "deadline": "realtime", "cpu-used": "8"}
    else:
        codec, options = "libx264", {"crf": "18", "preset": "veryfast"}
    # Halved colour planes need even sizes.
    layout = "yuv444p" if first.width % 2 or first.height % 2 else "yuv420p"
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", options={"fflags": "bitexact"}) as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream(codec, rate, options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = first.width, first.height, layout
        encoder.thread_count = 1  # The same bytes, however many cores there are.
        converter = VideoReformatter()
        for number, frame in enumerate(chain([first], frames)):
            converted = converter.reformat(
                frame,
                format=layout,
                dst_colorspace=Colorspace.ITU601,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            converted.pts = number
            container.mux(stream.encode(converted))
        container.mux(stream.encode(None))
    return path


def _frame(picture: Picture) -> av.VideoFrame:
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    return av.VideoFrame.from_ndarray(np.asarray(image.convert("RGB")), format="rgb24")
