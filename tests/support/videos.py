"""Videos and frame folders whose every picture shows its own number."""

import io
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

SIZE = (128, 96)
COLUMNS, ROWS = 8, 6
NUMBER_BITS, SALT_BITS = 24, 16


def numbered_picture(number, salt=0, size=SIZE):
    """A grid of black and white cells: the number, the salt, and a row that is never blank."""
    value = number | salt << NUMBER_BITS | 0b01010011 << NUMBER_BITS + SALT_BITS
    cells = np.array([255 * (value >> bit & 1) for bit in range(COLUMNS * ROWS)], np.uint8)
    grid = Image.fromarray(cells.reshape(ROWS, COLUMNS))
    return grid.resize(size, Image.Resampling.NEAREST).convert("RGB")


def numbered_video(path, seconds, fps=10, salt=0, size=SIZE, start=0):
    """Frame n shows `start + n`. Videos with different salts (below 65,536) share no frame."""
    from proactiveval.media.writing import write_video

    numbers = range(start, start + round(seconds * fps))
    return write_video(path, (numbered_picture(n, salt, size) for n in numbers), fps)


def numbered_folder(path, names, salt=0):
    """The nth of `names`, such as "0.5.png", shows n."""
    path.mkdir(parents=True, exist_ok=True)
    for number, name in enumerate(names):
        numbered_picture(number, salt).save(path / name)
    return path


def image_of(frame):
    """Opens a Frame, or a picture's bytes."""
    return Image.open(io.BytesIO(getattr(frame, "data", frame)))


def _value_of(frame):
    cells = np.asarray(image_of(frame).convert("L").resize((COLUMNS, ROWS), Image.Resampling.BOX))
    return sum(1 << bit for bit, cell in enumerate(cells.flat) if cell > 127)


def number_of(frame):
    return _value_of(frame) % 2**NUMBER_BITS


def salt_of(frame):
    return (_value_of(frame) >> NUMBER_BITS) % 2**SALT_BITS


def pictures_in(frames):
    with frames.open() as reader:
        return [reader.read(index) for index in range(len(frames))]


def numbers_in(frames):
    return [number_of(frame) for frame in pictures_in(frames)]


@pytest.fixture
def frame_store(tmp_path):
    from proactiveval.media.store import FrameStore

    return FrameStore(tmp_path / "frame-store")


def encoded_video(path, pictures, stamps, codec="libx264", options=None, **settings):
    """A video with each picture at its stamp, in ticks of `tick`, and other stream `settings`."""
    import av

    tick = settings.pop("tick", Fraction(1, 10))
    matrix = settings.pop("matrix", None)
    with av.open(str(path), "w", options=settings.pop("muxer", {})) as container:
        stream = container.add_stream(codec, settings.pop("rate", 1 / tick), options or {})
        stream.codec_context.width, stream.codec_context.height = pictures[0].size
        defaults = {"pix_fmt": "yuv420p", "time_base": tick, "thread_count": 1}
        for name, value in (defaults | settings).items():
            setattr(stream.codec_context, name, value)
        if matrix:
            stream.set_display_matrix(matrix)
        for picture, stamp in zip(pictures, stamps, strict=True):
            frame = av.VideoFrame.from_image(picture)
            frame.pts, frame.time_base = stamp, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def damage_packets(path, packet_indexes, intact_fraction=0):
    """Overwrite those packets after their first `intact_fraction`, leaving the container valid."""
    import av

    content = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        packets = [(p.pos, bytes(p)) for p in container.demux(video=0) if p.size]
    for index in packet_indexes:
        position, payload = packets[index]
        start = content.index(payload, position)
        damage_start, end = start + int(len(payload) * intact_fraction), start + len(payload)
        content[damage_start:end] = b"\xff" * (end - damage_start)
    path.write_bytes(content)
    return path


@pytest.fixture(scope="session")
def ffmpeg():
    """Runs the ffmpeg command, to make files as other programs do."""
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")
    return lambda *arguments: subprocess.run(
        ["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, arguments)], check=True
    )
