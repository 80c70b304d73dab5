"""Decodes a video that has damaged packets, without showing any frame early."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType
from av.video.stream import VideoStream

from proactiveval.errors import InputError
from proactiveval.media.container import Timeline, open_video, packets_of

# The undecodable footage that is tolerated: a fraction of the duration, within these bounds.
MAX_LOST_FRACTION = 0.1
MIN_LOST_LIMIT_SECONDS = 1.0
MAX_LOST_LIMIT_SECONDS = 10.0


class DamagedVideo:
    """The constructor decodes the whole video once, to locate its damaged packets."""

    def __init__(self, path: Path, timeline: Timeline) -> None:
        self._timeline = timeline
        damaged = set(timeline.corrupt_packets)
        with open_video(path) as stream:
            for index, frames in _decode_packets(stream):
                if frames is None:
                    damaged.add(min(index, len(timeline.stamps) - 1))
                else:
                    damaged.update(_get_packet_index(f, index) for f in frames if f.is_corrupt)
        self._damaged_packets = sorted(damaged)

    def describe_damage(self) -> str:
        timeline = self._timeline
        stamp = min((timeline.stamps[index] for index in self._damaged_packets), default=0)
        seconds = max(0.0, float((stamp - timeline.origin) * timeline.tick))
        return (
            f"{len(self._damaged_packets):,} of its {len(timeline.stamps):,} packets are damaged, "
            f"the first near {seconds:.1f} s"
        )

    def decode_frames(self, stream: VideoStream) -> Iterator[tuple[int, av.VideoFrame]]:
        """Yield the frames that are safe to show, each with its timestamp.

        Raise InputError at the end if too much of the video cannot be decoded.
        """
        timeline = self._timeline
        has_presentation_stamps = timeline.stamped and not timeline.stamps_may_be_misplaced
        frame_count = delay = 0
        for index, frames in _decode_packets(stream):
            for frame in frames or ():
                if frame_count == 0:
                    if self._damaged_packets and self._damaged_packets[0] <= index:
                        # Starting the clock at this frame would show every frame early.
                        yield timeline.origin, _make_black_frame(frame)
                    else:
                        delay = index
                frame_count += 1
                source_index = _get_packet_index(frame, index)
                if frame.pict_type == PictureType.B and self._follows_damage(source_index):
                    continue  # It may be concealed with, or predicted from, a later frame.
                if has_presentation_stamps:
                    yield timeline.stamps[source_index], frame
                elif index < len(timeline.stamps):
                    # Count packets, because counting frames would skip the lost ones.
                    yield timeline.stamps[index - delay], frame
        self._check_lost_frames(len(timeline.shown_stamps) - frame_count)

    def _follows_damage(self, index: int) -> bool:
        """Return whether a packet from the last keyframe up to packet `index` is damaged."""
        keyframes, damaged = self._timeline.keyframes, self._damaged_packets
        keyframe_count, damaged_count = bisect_right(keyframes, index), bisect_right(damaged, index)
        keyframe_index = keyframes[keyframe_count - 1] if keyframe_count else 0
        return damaged_count > 0 and damaged[damaged_count - 1] >= keyframe_index

    def _check_lost_frames(self, lost_count: int) -> None:
        timeline = self._timeline
        duration = float(timeline.duration)
        lost_seconds = duration * lost_count / len(timeline.shown_stamps)
        limit = max(MIN_LOST_LIMIT_SECONDS, MAX_LOST_FRACTION * duration)
        limit = min(limit, MAX_LOST_LIMIT_SECONDS)
        if lost_seconds > limit:
            raise InputError(
                f"{self.describe_damage()}, and {lost_seconds:.1f} s cannot be decoded (the limit "
                f"is {limit:.1f} s); copy or download it again"
            )


def _decode_packets(stream: VideoStream) -> Iterator[tuple[int, list[av.VideoFrame] | None]]:
    """Yield each packet's index with the frames that it releases, or None if decoding fails.

    The last index is that of the flush. Each frame's `pts` is the index of its own packet.
    """
    for index, packet in enumerate(chain(packets_of(stream), [None])):
        if packet is not None:
            packet.pts = packet.dts = index
        try:
            yield index, stream.codec_context.decode(packet)
        except av.FFmpegError:
            yield index, None


def _get_packet_index(frame: av.VideoFrame, current_index: int) -> int:
    return max(0, current_index - 1) if frame.pts is None else frame.pts


def _make_black_frame(like: av.VideoFrame) -> av.VideoFrame:
    pixels = np.zeros((like.height, like.width, 3), np.uint8)
    return av.VideoFrame.from_ndarray(pixels, format="rgb24")
