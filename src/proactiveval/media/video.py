"""Takes frames from a video, decoding only the packets on which they depend."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, wait
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import av
from av.video.stream import VideoStream

from proactiveval.media.container import Timeline, open_video, packets_of, read_timeline
from proactiveval.media.footage import Sampling
from proactiveval.media.frames import PackWriter, Shown, Stored
from proactiveval.media.full_decode import decode_everything
from proactiveval.media.rendering import Renderer
from proactiveval.media.schedule import sample_times

PIXELS_PER_THREAD = 100_000_000
"""Less decoding than this is not worth opening the file again on another thread."""


class _Surprise(Exception):
    """The decoder did not give what the packets' times promised."""


@dataclass
class _Run:
    """Packets from a keyframe to the last one that is wanted after it."""

    first: int
    last: int
    wanted: set[int]


def sample_video(
    path: Path, sampling: Sampling, pack: PackWriter, decoders: Executor, cores: int
) -> Shown:
    timeline = read_timeline(path)
    if timeline.predictable and not timeline.corrupt_packets:
        try:
            return _decode_wanted(path, timeline, sampling, pack, decoders, cores)
        except (_Surprise, av.FFmpegError):
            pack.clear()
    return decoders.submit(decode_everything, path, timeline, sampling, pack).result()


def _decode_wanted(
    path: Path,
    timeline: Timeline,
    sampling: Sampling,
    pack: PackWriter,
    decoders: Executor,
    cores: int,
) -> Shown:
    times = sample_times(sampling, timeline.duration)
    packets = [timeline.packet_at(timeline.origin + time // timeline.tick) for time in times]
    stamps = [timeline.stamps[index] for index in packets]
    shown = set(stamps)
    stored: dict[int, Stored] = {}
    fingerprints: dict[int, bytes] = {}

    # Times count from the first frame, so that one must prove to be a real frame too.
    wanted = {timeline.packet_at(timeline.origin), *packets, *timeline.landmarks}
    waiting = deque(_runs(timeline, wanted))

    def take() -> None:
        if not waiting:
            return
        with open_video(path) as stream:
            renderer = Renderer(stream, sampling.long_side)
            for stamp, frame in _wanted_frames(stream, _taken_from(waiting)):
                picture, fingerprints[stamp] = renderer.render(frame)
                if stamp in shown:
                    stored[stamp] = pack.add(picture, fingerprints[stamp])

    work = sum(run.last - run.first + 1 for run in waiting) * timeline.pixels
    jobs = [decoders.submit(take) for _ in range(min(cores, 1 + work // PIXELS_PER_THREAD))]
    for job in wait(jobs).done:
        job.result()
    return Shown(
        [float(time) for time in times],
        [stored[stamp] for stamp in stamps],
        float(timeline.duration),
        [fingerprints[timeline.stamps[index]] for index in timeline.landmarks],
    )


def _runs(timeline: Timeline, wanted: set[int]) -> list[_Run]:
    runs: list[_Run] = []
    for index in sorted(wanted):
        key = bisect_right(timeline.keyframes, index) - 1
        # In an open GOP, a frame shown before its keyframe also depends on the GOP before.
        while key >= 0 and timeline.stamps[timeline.keyframes[key]] > timeline.stamps[index]:
            key -= 1
        if key < 0:
            raise _Surprise
        run = _Run(timeline.keyframes[key], index, {timeline.stamps[index]})
        while runs and runs[-1].last >= run.first:
            earlier = runs.pop()
            earlier.wanted |= run.wanted
            run = _Run(min(earlier.first, run.first), index, earlier.wanted)
        runs.append(run)
    return runs


def _taken_from(waiting: deque[_Run]) -> Iterator[_Run]:
    """Each thread takes the next run when it is free, so all finish together."""
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def _wanted_frames(
    stream: VideoStream, runs: Iterable[_Run]
) -> Iterator[tuple[int, av.VideoFrame]]:
    """Reads past the packets between runs, which is exact where seeking is not."""
    decoder, packets, position = stream.codec_context, packets_of(stream), 0
    for run in runs:
        missing = set(run.wanted)
        for packet in chain(islice(packets, run.first - position, run.last + 1 - position), [None]):
            wanted = packet is None or packet.pts in run.wanted
            decoder.skip_frame = "DEFAULT" if wanted else "NONREF"
            for frame in decoder.decode(packet):
                if frame.is_corrupt:
                    raise _Surprise
                if frame.pts in missing:
                    missing.remove(frame.pts)
                    yield frame.pts, frame
        if missing:
            raise _Surprise
        decoder.flush_buffers()
        position = run.last + 1
