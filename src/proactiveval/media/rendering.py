"""Turns a decoded video frame into the JPEG that a system is shown, without leaving YUV."""

import itertools
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import (
    ColorPrimaries,
    ColorRange,
    Colorspace,
    ColorTrc,
    Interpolation,
    VideoReformatter,
)
from av.video.stream import VideoStream
from numpy.typing import NDArray

from proactiveval.errors import InputError
from proactiveval.media.container import to_fraction
from proactiveval.media.frames import BLANK, Frame, fingerprint_of
from proactiveval.media.pictures import bare_jpeg, is_flat
from proactiveval.media.schedule import check_size

QUANTIZER = 3
"""As in `ffmpeg -q:v 3`."""

# Matrix coefficients, numbered as in ITU-T H.273.
_UNSPECIFIED_MATRIX, _BT2020_MATRIX = 2, 9
_SUPPORTED_MATRICES = {0, 1, 2, 4, 5, 6, 7, 9}
_BT2020_VARIANTS = {10, 14}  # Constant luminance, and ICtCp.
_SUPPORTED_PRIMARIES = set(ColorPrimaries) - {ColorPrimaries.V_GAMUT}

Plane = NDArray[np.uint8]


class Renderer:
    """Keeps a scaler and an encoder between frames, so it belongs to one thread."""

    def __init__(self, stream: VideoStream, long_side: int) -> None:
        self._long_side = long_side
        self._pixel_shape = to_fraction(stream.sample_aspect_ratio)
        self._scaler = VideoReformatter()
        self._encoder: av.VideoCodecContext | None = None
        self._count = itertools.count()

    def render(self, frame: av.VideoFrame) -> tuple[Frame, bytes]:
        """The picture and its fingerprint."""
        check_size(frame.width, frame.height)
        scaled = self._scaled(frame)
        data = self._encode(_upright(scaled, frame))
        blank = all(is_flat(plane) for plane in _planes(scaled))
        return Frame(data, "jpeg"), BLANK if blank else fingerprint_of(data)

    def _scaled(self, frame: av.VideoFrame) -> av.VideoFrame:
        width, height = frame.width * self._pixel_shape, Fraction(frame.height)
        long_side = min(self._long_side, max(frame.width, frame.height))
        scale = min(long_side / max(width, height), Fraction(1))
        _replace_unsupported_color_tags(frame)
        hdr = frame.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
        return self._scaler.reformat(
            frame,
            width=max(1, round(width * scale)),
            height=max(1, round(height * scale)),
            format="yuv420p",
            src_color_range=frame.color_range,
            dst_colorspace=Colorspace.ITU601,  # JPEG knows only BT.601, at full range.
            dst_color_range=ColorRange.JPEG,
            dst_color_trc=ColorTrc.BT709 if hdr else None,
            dst_color_primaries=ColorPrimaries.BT709 if hdr else None,
            interpolation=Interpolation.BICUBIC,
            threads=1,
        )

    def _encode(self, picture: av.VideoFrame) -> bytes:
        encoder = self._encoder
        if encoder is None or (encoder.width, encoder.height) != (picture.width, picture.height):
            encoder = self._encoder = _jpeg_encoder(picture.width, picture.height)
        picture.pts, picture.time_base = next(self._count), encoder.time_base
        (packet,) = encoder.encode(picture)
        return bare_jpeg(bytes(packet))


def _replace_unsupported_color_tags(frame: av.VideoFrame) -> None:
    """Retag `frame` with the closest values that FFmpeg's scaler converts.

    The scaler rejects other matrices, and crashes on an HDR frame with reserved primaries.
    """
    if frame.colorspace not in _SUPPORTED_MATRICES:
        is_bt2020 = frame.colorspace in _BT2020_VARIANTS
        frame.colorspace = _BT2020_MATRIX if is_bt2020 else _UNSPECIFIED_MATRIX
    if frame.color_primaries not in _SUPPORTED_PRIMARIES:
        frame.color_primaries = ColorPrimaries.UNSPECIFIED


def _jpeg_encoder(width: int, height: int) -> av.VideoCodecContext:
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
    encoder.color_range = ColorRange.JPEG
    encoder.time_base = Fraction(1)
    encoder.thread_count = 1
    encoder.qmin = encoder.qmax = QUANTIZER
    return encoder


def _planes(frame: av.VideoFrame) -> list[Plane]:
    return [
        np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def _upright(scaled: av.VideoFrame, source: av.VideoFrame) -> av.VideoFrame:
    """Applies the source's display matrix, which sends (x, y) to (ax + cy, bx + dy)."""
    matrix = source.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return scaled
    planes = _planes(scaled)
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    straight, turned = abs(a) + abs(d), abs(b) + abs(c)
    if min(straight, turned) * 50 > max(straight, turned):
        raise InputError("it is rotated by other than a right angle; encode it again upright")
    if turned > straight:
        planes, a, d = [plane.T for plane in planes], c, b
    height, width = planes[0].shape
    upright = av.VideoFrame(width, height, "yuv420p")
    for target, plane in zip(_planes(upright), planes, strict=True):
        target[:] = plane[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return upright
