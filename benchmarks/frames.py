"""Times frame preparation against the ffmpeg command, for the same frames, size and quality."""

import argparse
import io
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.report import Figure, report
from proactiveval.media.footage import Sampling, Video
from proactiveval.media.store import FrameStore

CLIPS = Path(__file__).parents[2] / "shared" / "data" / "clips" / "videos"
SAMPLING = Sampling(interval=0.5, first=0)
# Rounding up makes the fps filter take the last frame at or before each time, as we do.
FILTERS = "fps=2:round=up,scale='min(512,iw)':-1:out_color_matrix=bt601:out_range=pc"
CORES = os.cpu_count()
WHY_MISSED = (
    "most of the time goes into decoding the reference frames that the shown ones depend on; "
    "scaling and JPEG encoding are ffmpeg's own, at the same settings"
)


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", *map(str, arguments)], check=True)


def generate(path, seconds, size, hue=0):
    """A moving scene with grain, encoded with x264's usual B-frames and keyframe distance."""
    scene = f"testsrc2=s={size}:r=30:d={seconds},hue=h={hue},noise=alls=4:allf=t"
    ffmpeg("-f", "lavfi", "-i", scene, "-c:v", "libx264", "-preset", "veryfast", path)
    return path


def short_videos(folder, count):
    """One encoding under many titles, so that every file has to be prepared."""
    scene = generate(folder / "short.mp4", 16, "640x360")
    paths = [folder / f"short-{number}.mp4" for number in range(count)]
    for path in paths:
        ffmpeg("-i", scene, "-c", "copy", "-metadata", f"title={path.stem}", path)
    return paths


def long_video(folder, seconds, repeats):
    scene = generate(folder / "scene.mp4", seconds, "1920x1080")
    ffmpeg("-stream_loop", repeats - 1, "-i", scene, "-c", "copy", folder / "long.mp4")
    return [folder / "long.mp4"]


def timed(work):
    """The result, the seconds that passed, and the processor's seconds, children included."""
    started, used = time.perf_counter(), sum(os.times()[:4])
    result = work()
    return result, time.perf_counter() - started, sum(os.times()[:4]) - used


def with_ffmpeg(videos, folder, at_once):
    def extract(video):
        (out := folder / video.stem).mkdir(parents=True)
        threads = ["-threads", 1] if at_once > 1 else []
        ffmpeg(*threads, "-i", video, "-an", "-vf", FILTERS, "-q:v", 3, out / "%06d.jpg")
        return sorted(out.iterdir())

    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(extract, videos))


def likeness(frames, files):
    """The worst PSNR between our frames and ffmpeg's, and our bytes over theirs."""
    # ffmpeg leaves out the frame at the very end.
    assert len(frames) - len(files) in (0, 1), (len(frames), len(files))
    worst, ours, theirs = np.inf, 0, 0
    with frames.open() as reader:
        for index, file in enumerate(files):
            pair = reader.read(index).data, file.read_bytes()
            a, b = (np.asarray(Image.open(io.BytesIO(d)).convert("L"), float) for d in pair)
            assert a.shape == b.shape, (a.shape, b.shape)
            worst = min(worst, 10 * np.log10(255**2 / max(np.mean((a - b) ** 2), 1e-3)))
            ours, theirs = ours + len(pair[0]), theirs + len(pair[1])
    assert worst > 36, f"{files[0].parent.name}: the frames differ ({worst:.0f} dB)"
    assert 0.9 < ours / theirs < 1.1, f"the qualities differ ({ours} against {theirs} bytes)"
    return worst, ours / theirs


def compare(what, videos, folder):
    wanted = {video.stem: (Video(video), SAMPLING) for video in videos}
    store = FrameStore(folder / "store")
    prepared, wall, processor = timed(lambda: store.prepare_all(wanted))
    # ffmpeg gets the better of its own threads and one command for each core.
    tries = [
        timed(lambda n=n: with_ffmpeg(videos, folder / f"ffmpeg-{n}", n))
        for n in {1, min(CORES, len(videos))}
    ]
    files, their_wall, _ = min(tries, key=lambda result: result[1])
    their_processor = min(result[2] for result in tries)
    checks = [likeness(*pair) for pair in zip(prepared.values(), files, strict=True)]
    measured = (
        f"{their_wall / wall:.2f}× ffmpeg ({wall:.2f} s against {their_wall:.2f} s; "
        f"{their_processor / processor:.1f}× in processor time; frames agree to "
        f"{min(c[0] for c in checks):.0f} dB or better, "
        f"at {np.mean([c[1] for c in checks]):.2f}× the bytes)"
    )
    met = their_wall >= 2 * wall
    return Figure(f"Preparing frames: {what}", measured, "2× ffmpeg", met, WHY_MISSED)


def again(videos, folder):
    wanted = {str(n): (Video(videos[n % len(videos)]), SAMPLING) for n in range(5000)}
    _, wall, _ = timed(lambda: FrameStore(folder / "store").prepare_all(wanted))
    what = f"Finding prepared frames: 5,000 questions on {len(videos)} videos"
    return Figure(what, f"{wall * 1000:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count, seconds, repeats = (6, 5, 3) if parser.parse_args().quick else (60, 10, 18)
    figures = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if clips := sorted(CLIPS.glob("*.mp4")):
            figures.append(compare(f"{len(clips)} real clips", clips, folder))
        short = short_videos(folder, count)
        figures.append(compare(f"{count} videos of 16 s at 360p", short, folder))
        long = long_video(folder, seconds, repeats)
        figures.append(compare(f"one video of {seconds * repeats} s at 1080p", long, folder))
        figures.append(again(short, folder))
    report(figures)


if __name__ == "__main__":
    main()
