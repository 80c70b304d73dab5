"""A video with a few damaged packets plays, and never shows a frame early."""

import random
import tempfile
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from proactiveval.errors import InputError
from proactiveval.media.footage import Sampling, Video
from proactiveval.media.store import FrameStore
from tests.support.videos import (
    damage_packets,
    encoded_video,
    image_of,
    number_of,
    numbered_picture,
    numbers_in,
    pictures_in,
)

FRAME_COUNT = 100
EVERY_FRAME = Sampling(0.1, 0)
X264_OPTIONS = {"g": "10", "x264-params": "b-adapt=0:bframes=3:scenecut=0"}
ENCODINGS = {
    "h264.mp4": ("libx264", X264_OPTIONS),
    "h264.mkv": ("libx264", X264_OPTIONS),
    "h264.avi": ("libx264", X264_OPTIONS),
    "hevc.mp4": ("libx265", {"x265-params": "keyint=10:open-gop=0:log-level=0:pools=none"}),
    "mpeg4.avi": ("mpeg4", {"g": "10", "bf": "2"}),
    "vp9.webm": ("libvpx-vp9", {"g": "10", "deadline": "realtime"}),
}


@pytest.fixture(scope="module")
def intact_videos(tmp_path_factory):
    directory = tmp_path_factory.mktemp("intact")
    images = [numbered_picture(index) for index in range(FRAME_COUNT)]
    return {
        name: encoded_video(directory / name, images, range(FRAME_COUNT), codec, options)
        for name, (codec, options) in ENCODINGS.items()
    }


def copy_video(source, directory):
    (directory / source.name).write_bytes(source.read_bytes())
    return directory / source.name


@pytest.mark.parametrize("name", ENCODINGS)
def test_prepare_recovers_at_next_keyframe_when_packets_are_damaged(
    name, intact_videos, tmp_path, frame_store
):
    path = damage_packets(copy_video(intact_videos[name], tmp_path), [47, 48])

    frames = frame_store.prepare(Video(path), EVERY_FRAME)

    numbers = numbers_in(frames)
    assert frames.duration == pytest.approx(10)
    assert numbers[:40] == list(range(40))
    assert numbers[60:95] == list(range(60, 95))
    assert "of its 100 packets are damaged, the first near 4." in frame_store.read_damage(frames)


def test_read_damage_returns_description_when_frames_are_cached(intact_videos, tmp_path):
    video = Video(damage_packets(copy_video(intact_videos["h264.mp4"], tmp_path), [47]))
    FrameStore(tmp_path / "store").prepare(video, EVERY_FRAME)

    store = FrameStore(tmp_path / "store")

    assert "damaged" in store.read_damage(store.prepare(video, EVERY_FRAME))
    assert store.read_damage(store.prepare(Video(intact_videos["h264.mp4"]), EVERY_FRAME)) == ""


@pytest.mark.parametrize("name", ["h264.mp4", "vp9.webm"])
def test_prepare_keeps_clock_when_first_keyframe_is_lost(
    name, intact_videos, tmp_path, frame_store
):
    path = damage_packets(copy_video(intact_videos[name], tmp_path), [0])

    images = pictures_in(frame_store.prepare(Video(path), EVERY_FRAME))

    assert np.asarray(image_of(images[0])).max() < 8
    assert 48 <= number_of(images[50]) <= 50


def test_prepare_plays_transport_stream_when_a_transport_packet_is_lost(
    tmp_path, frame_store, ffmpeg
):
    path = tmp_path / "a.ts"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=160x90:r=10:d=4", "-g", "10", "-crf", "5", path)
    with av.open(str(path)) as container:
        position = [packet.pos for packet in container.demux() if packet.is_keyframe][2] + 2 * 188
    content = path.read_bytes()
    path.write_bytes(content[:position] + content[position + 188 :])

    frames = frame_store.prepare(Video(path), EVERY_FRAME)

    assert frames.duration == pytest.approx(4)
    assert "damaged" in frame_store.read_damage(frames)


def test_prepare_rejects_video_when_lost_footage_exceeds_limit(
    intact_videos, tmp_path, frame_store
):
    path = damage_packets(copy_video(intact_videos["h264.mp4"], tmp_path), range(80, 100))

    with pytest.raises(InputError, match=r"2.0 s cannot be decoded \(the limit is 1.0 s\)"):
        frame_store.prepare(Video(path), EVERY_FRAME)


@pytest.fixture(scope="module")
def flash_videos(tmp_path_factory):
    """Videos that are gray noise until frame 23, and bright from then on."""
    directory, rng = tmp_path_factory.mktemp("flash"), np.random.default_rng(0)
    images = [
        Image.fromarray(rng.integers(0, 20, (48, 64, 3), np.uint8) + (230 if index > 22 else 110))
        for index in range(40)
    ]
    return [
        encoded_video(directory / name, images, range(40), *ENCODINGS[name])
        for name in ("h264.mp4", "h264.avi", "mpeg4.avi")
    ]


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6))
def test_prepare_never_shows_future_content_when_packets_are_damaged(flash_videos, seed):
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as directory:
        path = copy_video(rng.choice(flash_videos), Path(directory))
        damage_packets(path, rng.sample(range(12, 27), 2), intact_fraction=rng.choice([0, 0.3]))
        frames = FrameStore(Path(directory, "store")).prepare(Video(path), EVERY_FRAME)

        brightness = [np.asarray(image_of(frame)).mean() for frame in pictures_in(frames)]

    assert max(brightness[:23]) < 145
    assert brightness[35] > 200
