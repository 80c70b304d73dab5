"""Takes frames from any video by decoding all of it: the definition that shortcuts must match."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.video.stream import VideoStream

from proactiveval.errors import InputError
from proactiveval.media.container import Timeline, open_video, packets_of
from proactiveval.media.damage import DamagedVideo
from proactiveval.media.footage import Sampling
from proactiveval.media.frames import PackWriter, Shown, Stored
from proactiveval.media.rendering import Renderer
from proactiveval.media.schedule import sample_times

StampedFrames = Iterator[tuple[int, av.VideoFrame]]


class _DecodingError(Exception):
    """The decoder rejected a packet or marked a frame as corrupt."""


def decode_everything(
    path: Path, timeline: Timeline, sampling: Sampling, pack: PackWriter
) -> Shown:
    if not timeline.corrupt_packets:
        try:
            with open_video(path) as stream:
                frames = _stamped_frames(stream, timeline)
                return _sample_frames(stream, frames, timeline, sampling, pack)
        except _DecodingError:
            pack.clear()
    video = DamagedVideo(path, timeline)
    with open_video(path, conceal_errors=True) as stream:
        shown = _sample_frames(stream, video.decode_frames(stream), timeline, sampling, pack)
    return shown._replace(damage=video.describe_damage())


def _sample_frames(
    stream: VideoStream,
    frames: StampedFrames,
    timeline: Timeline,
    sampling: Sampling,
    pack: PackWriter,
) -> Shown:
    """Store the last of `frames` at or before each time of `sampling`."""
    renderer = Renderer(stream, sampling.long_side)
    pictures: list[Stored] = []
    keyframes: list[bytes] = []

    def show(frame: av.VideoFrame, until: Fraction | None) -> None:
        if frame.key_frame and timeline.landmarks:
            keyframes.append(renderer.render(frame)[1])
        picture = None
        while len(pictures) < len(times) and (until is None or times[len(pictures)] < until):
            picture = picture or pack.add(*renderer.render(frame))
            pictures.append(picture)

    origin, showing = next(frames, (0, None))
    if showing is None:
        raise InputError("none of its frames can be decoded; copy it again")
    # A careless cut may begin with packets that give no frame.
    lost = (origin - timeline.origin) * timeline.tick if timeline.stamped else 0
    duration = timeline.duration - lost
    times = sample_times(sampling, duration)
    for stamp, frame in frames:
        show(showing, until=(stamp - origin) * timeline.tick)
        showing = frame
    show(showing, until=None)
    return Shown([float(time) for time in times], pictures, float(duration), keyframes)


def _stamped_frames(stream: VideoStream, timeline: Timeline) -> StampedFrames:
    decoder = stream.codec_context
    in_order = iter(timeline.shown_stamps)
    stamp = timeline.origin
    try:
        for packet in chain(packets_of(stream), [None]):
            for frame in decoder.decode(packet):
                if frame.is_corrupt:
                    raise _DecodingError
                if not timeline.stamped:
                    # Each frame leaves the decoder a fixed number of packets after its turn.
                    given = frame.dts
                elif timeline.stamps_may_be_misplaced:
                    given = next(in_order, None)
                else:
                    given = frame.pts
                stamp = stamp + timeline.usual_step if given is None else given
                yield stamp, frame
    except av.FFmpegError as error:
        raise _DecodingError from error
