"""Opens a video file, and lists its packets without decoding them."""

import math
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.stream import Disposition
from av.video.stream import VideoStream

from proactiveval.errors import InputError, TooLarge
from proactiveval.media.integrity import is_whole
from proactiveval.media.schedule import MAX_PIXELS, check_size

MAX_PACKETS = 5_000_000
LANDMARK_DISTANCE = 10
"""Keyframes that come more often than one in this many frames cost too much to fingerprint."""
DAMAGED = "the file is damaged or cut short; copy or download it again"
_ONE_FRAME_PER_PACKET = {"h264", "hevc", "vp8", "vp9", "av1", "mjpeg", "prores"}
_OPTIONS = {
    # Playlists and concat scripts would make FFmpeg open whatever they name.
    "format_whitelist": "mov,matroska,avi,mpegts",
    "protocol_whitelist": "file",
    # Opening decodes a frame to learn its format, which allocates what the header asks for.
    "max_pixels": str(2 * MAX_PIXELS),
}


@contextmanager
def open_video(path: Path, *, conceal_errors: bool = False) -> Iterator[VideoStream]:
    """Yield the file's main video stream, with a decoder that stays on the calling thread.

    With `conceal_errors`, the decoder repairs what it can and may not report the damage.
    """
    try:
        container = av.open(f"file:{path}", options=_OPTIONS)
    except av.FFmpegError as error:
        raise InputError(
            "it is not a whole MP4, MOV, WebM, MKV, AVI or MPEG-TS video; "
            "copy it again or convert it to MP4"
        ) from error
    with container:
        videos = [
            s for s in container.streams.video if Disposition.attached_pic not in s.disposition
        ]
        if not videos:
            raise InputError("it holds no video stream")
        best = container.streams.best("video")
        stream = next((video for video in videos if video is best), videos[0])
        decoder = stream.codec_context
        if decoder is None:
            raise InputError("its video codec is unknown; convert it to H.264")
        check_size(decoder.width, decoder.height)
        decoder.thread_count = 1
        decoder.options = {"max_pixels": _OPTIONS["max_pixels"]}
        # H.264 marks its damaged frames, and would also stop at the harmless traces of a cut.
        if decoder.name != "h264" and not conceal_errors:
            decoder.options["err_detect"] = "explode"
        yield stream


def to_fraction(ratio: av.AVRational | None) -> Fraction:
    """Return `ratio`, or 1 if it is unset."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(1)


def packets_of(stream: VideoStream) -> Iterator["av.Packet[VideoStream]"]:
    return (packet for packet in stream.container.demux(stream) if packet.size)  # type: ignore[attr-defined]


class Timeline:
    """What a stream's packets say before any is decoded. Stamps are in ticks."""

    def __init__(self, stream: VideoStream) -> None:
        decoder = stream.codec_context
        self.tick = to_fraction(stream.time_base)
        self.pixels = decoder.width * decoder.height
        self.stamps = array("q")
        """In decoding order."""
        self.keyframes: list[int] = []
        self.corrupt_packets: list[int] = []
        """Indexes of the packets that the demuxer found incomplete."""
        self.stamped = stream.container.format.name != "avi"
        """Whether the stamps are presentation times. AVI has decoding times only."""
        shown, last_length = self._read(stream)

        stamps = np.asarray(self.stamps)[shown]
        order = np.argsort(stamps, kind="stable")
        self._shown = np.asarray(shown)[order]
        self.shown_stamps = array("q", stamps[order].tobytes())
        steps = np.diff(stamps[order])
        self.usual_step = int(np.median(steps)) if len(steps) else 0
        self.origin = self.shown_stamps[0]
        end = self.shown_stamps[-1] + (last_length or self.usual_step)
        self.duration = (end - self.origin) * self.tick
        self.stamps_may_be_misplaced = decoder.has_b_frames and bool((np.diff(stamps) >= 0).all())
        """Frames may be reordered, but the stamps never are, as in a file converted from AVI."""
        self.predictable = (
            self.stamped
            and not self.stamps_may_be_misplaced
            and decoder.codec.canonical_name in _ONE_FRAME_PER_PACKET
            and len(np.unique(self.stamps)) == len(self.stamps)
        )
        """Whether a packet's stamp tells which frame it holds."""
        sparse = (len(self.keyframes) - 1) * LANDMARK_DISTANCE <= len(self.stamps)
        self.landmarks = np.intersect1d(self.keyframes, shown).tolist() if sparse else []
        """Keyframes to fingerprint: every cut that was not encoded again keeps them."""

    def packet_at(self, moment: int) -> int:
        """The packet whose frame is on screen at `moment`."""
        return int(self._shown[bisect_right(self.shown_stamps, moment) - 1])

    def _read(self, stream: VideoStream) -> tuple[Sequence[int], int]:
        """Gives the packets that no edit list hides, and how long the last frame lasts."""
        shown, latest, last_length = array("q"), -math.inf, 0
        for index, packet in enumerate(packets_of(stream)):
            if packet.is_corrupt:
                self.corrupt_packets.append(index)
            if index == MAX_PACKETS:
                raise TooLarge(f"it has over {MAX_PACKETS:,} frames, the limit; cut it into parts")
            stamp = packet.pts if self.stamped else None
            if stamp is None:
                self.stamped = False
                stamp = packet.dts if packet.dts is not None else self.stamps[-1] if index else 0
            self.stamps.append(stamp)
            if packet.is_keyframe:
                self.keyframes.append(index)
            if not packet.is_discard:
                shown.append(index)
                if stamp >= latest:
                    latest, last_length = stamp, packet.duration or 0
        if len(self.stamps) - 1 in self.corrupt_packets:
            raise InputError(DAMAGED)
        if not shown:
            raise InputError("it holds no frames; copy or download it again")
        return shown, last_length


def read_timeline(path: Path) -> Timeline:
    """Refuses a file that holds less than it declares."""
    with open_video(path) as stream:
        try:
            timeline = Timeline(stream)
        except av.FFmpegError as error:
            raise InputError(DAMAGED) from error
        if not is_whole(path, stream, len(timeline.stamps)):
            raise InputError(DAMAGED)
    return timeline
