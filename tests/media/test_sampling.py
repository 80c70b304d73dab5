"""The frame at t is the last one whose presentation time is at or before t."""

import tempfile
from bisect import bisect_right
from fractions import Fraction
from itertools import accumulate
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proactiveval.media import video
from proactiveval.media.footage import Sampling, Video
from proactiveval.media.store import FrameStore
from tests.support.videos import (
    encoded_video,
    numbered_picture,
    numbered_video,
    numbers_in,
    pictures_in,
)

HALVES = Sampling(0.5, 0.5)
X265 = "log-level=none:pools=none:frame-threads=1:scenecut=0:b-adapt=0:keyint={gop}:bframes={b}"
X264 = "scenecut=0:b-adapt=0:keyint={gop}:bframes={b}"
ENCODINGS = {
    "h264": ("libx264", {"x264-params": X264}, ["mp4", "mov", "mkv", "ts"]),
    "h264 open": ("libx264", {"x264-params": X264 + ":open-gop=1"}, ["mp4", "mkv", "ts"]),
    "h264 refresh": ("libx264", {"x264-params": X264 + ":intra-refresh=1"}, ["mp4", "mkv"]),
    "h264 interlaced": ("libx264", {"x264-params": X264 + ":interlaced=1"}, ["mp4"]),
    "hevc": ("libx265", {"x265-params": X265, "preset": "ultrafast"}, ["mp4", "mkv"]),
    "hevc layers": (
        "libx265",
        {"x265-params": X265 + ":temporal-layers=3", "preset": "ultrafast"},
        ["mp4"],
    ),
    "vp8": ("libvpx", {"g": "{gop}", "cpu-used": "8"}, ["webm"]),
    "vp9": ("libvpx-vp9", {"g": "{gop}", "cpu-used": "8"}, ["webm", "mp4"]),
    "av1": ("libsvtav1", {"g": "{gop}", "preset": "11", "svtav1-params": "lp=1"}, ["mp4", "mkv"]),
    "mpeg4": ("mpeg4", {"g": "{gop}", "bf": "{b}"}, ["mp4", "mkv"]),
}


def numbered(count):
    return [numbered_picture(number) for number in range(count)]


def fully_decoded(store, path, sampling):
    with mock.patch.object(video, "_runs", side_effect=video._Surprise):
        return store.prepare(Video(path), sampling)


def check_against_the_rule_and_a_full_decode(encoding, data):
    codec, options, extensions = ENCODINGS[encoding]
    shape = {"gop": data.draw(st.sampled_from([5, 12, 250])), "b": data.draw(st.integers(0, 4))}
    extension = data.draw(st.sampled_from(extensions))
    # These keep milliseconds, so only some rates survive exactly.
    rates = [5, 10, 25] + [24, Fraction(30000, 1001)] * (extension not in ("mkv", "webm"))
    tick = 1 / Fraction(data.draw(st.sampled_from(rates)))
    steps = st.just(1) if data.draw(st.booleans()) else st.sampled_from([1, 1, 2, 7])
    start = data.draw(st.sampled_from([0, 3, 50]))
    stamps = list(accumulate([data.draw(steps) for _ in range(45)], initial=start))
    interval = data.draw(st.sampled_from([Fraction(1, 10), Fraction(1, 3), Fraction(1, 2), 2]))
    first = data.draw(st.sampled_from([0, interval]))
    sampling = Sampling(float(interval), float(first))

    with tempfile.TemporaryDirectory() as name, mock.patch.object(video, "PIXELS_PER_THREAD", 1):
        folder = Path(name)
        options = {key: value.format(**shape) for key, value in options.items()}
        path = folder / f"video.{extension}"
        encoded_video(path, numbered(len(stamps)), stamps, codec, options, tick=tick)
        frames = FrameStore(folder / "a").prepare(Video(path), sampling)

        shown_at = [(stamp - start) * tick for stamp in stamps]
        times = [first + interval * step for step in range(len(frames))]
        assert list(frames.times) == [float(time) for time in times]
        assert times[-1] + interval > shown_at[-1]
        assert numbers_in(frames) == [bisect_right(shown_at, time) - 1 for time in times]
        plain = fully_decoded(FrameStore(folder / "b"), path, sampling)
        assert pictures_in(frames) == pictures_in(plain)
        assert frames.fingerprints() == plain.fingerprints()


@pytest.mark.parametrize("encoding", ENCODINGS)
@settings(max_examples=6)
@given(data=st.data())
def test_skipping_packets_changes_nothing(encoding, data):
    check_against_the_rule_and_a_full_decode(encoding, data)


@pytest.mark.long
@pytest.mark.parametrize("encoding", ENCODINGS)
@given(data=st.data())
def test_skipping_packets_changes_nothing_in_many_more_videos(encoding, data):
    check_against_the_rule_and_a_full_decode(encoding, data)


@pytest.mark.parametrize("encoding", ["h264", "h264 open", "hevc", "vp9"])
def test_usual_videos_need_no_full_decode(encoding, tmp_path, frame_store):
    codec, options, _ = ENCODINGS[encoding]
    options = {key: value.format(gop=12, b=3) for key, value in options.items()}
    path = encoded_video(tmp_path / "a.mp4", numbered(40), range(40), codec, options)
    with mock.patch.object(video, "decode_everything", side_effect=AssertionError):
        assert numbers_in(frame_store.prepare(Video(path), Sampling(1.1, 0))) == [0, 11, 22, 33]


@pytest.mark.parametrize("extension", ["mp4", "MOV", "webm", "mkv", "avi"])
def test_a_replay_runs_to_the_end(extension, tmp_path, frame_store):
    path = numbered_video(tmp_path / f"视频 100%:a.{extension}", seconds=2, fps=24)
    frames = frame_store.prepare(Video(path), HALVES)
    assert list(frames.times) == [0.5, 1.0, 1.5, 2.0]
    assert numbers_in(frames) == [12, 24, 36, 47]
    assert frames.duration == pytest.approx(2, abs=0.002)


@pytest.mark.parametrize(("codec", "b_frames"), [("libx264", 3), ("mpeg4", 2), ("mpeg4", 0)])
def test_avi_has_no_presentation_times(codec, b_frames, tmp_path, frame_store):
    options = {"bf": str(b_frames), "b_strategy": "0", "sc_threshold": "1000000"}
    path = encoded_video(tmp_path / "a.avi", numbered(30), range(30), codec, options)
    assert numbers_in(frame_store.prepare(Video(path), Sampling(0.1, 0))) == [*range(30), 29]


def test_frames_dropped_from_an_avi_leave_the_last_one_on_screen(tmp_path, frame_store):
    path = encoded_video(tmp_path / "a.avi", numbered(5), [0, 1, 2, 12, 13], "mpeg4")
    assert numbers_in(frame_store.prepare(Video(path), Sampling(0.4, 0))) == [0, 2, 2, 3]


@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_an_avi_copied_into_an_mp4(codec, tmp_path, frame_store, ffmpeg):
    options = {"bf": "2", "b_strategy": "0", "sc_threshold": "1000000"}
    avi = encoded_video(tmp_path / "a.avi", numbered(30), range(30), codec, options)
    ffmpeg("-i", avi, "-c", "copy", tmp_path / "a.mp4")
    frames = frame_store.prepare(Video(tmp_path / "a.mp4"), Sampling(0.1, 0))
    assert numbers_in(frames)[:28] == list(range(28))


def test_an_edit_list_hides_the_frames_before_a_cut(tmp_path, frame_store, ffmpeg):
    options = {"x264-params": X264.format(gop=250, b=3)}
    whole = encoded_video(tmp_path / "whole.mp4", numbered(40), range(40), options=options)
    ffmpeg("-ss", 1.3, "-i", whole, "-c", "copy", tmp_path / "cut.mp4")
    frames = frame_store.prepare(Video(tmp_path / "cut.mp4"), Sampling(1, 0))
    assert numbers_in(frames) == [13, 23, 33]
    assert frames.duration == pytest.approx(2.7)


def test_an_mp4_copied_into_an_avi(tmp_path, frame_store, ffmpeg):
    ffmpeg("-i", numbered_video(tmp_path / "a.mp4", seconds=2), "-c", "copy", tmp_path / "a.avi")
    frames = frame_store.prepare(Video(tmp_path / "a.avi"), Sampling(0.3, 0))
    assert numbers_in(frames) == [0, 3, 6, 9, 12, 15, 18]


@pytest.mark.parametrize("extension", ["mp4", "mkv"])
@pytest.mark.parametrize("encoding", ["h264 open", "hevc"])
def test_a_cut_at_an_open_gop_is_not_damage(encoding, extension, tmp_path, frame_store, ffmpeg):
    codec, options, _ = ENCODINGS[encoding]
    options = {key: value.format(gop=10, b=3) for key, value in options.items()}
    whole = encoded_video(tmp_path / "whole.mp4", numbered(40), range(40), codec, options)
    ffmpeg("-i", whole, "-ss", 0.3, "-c", "copy", tmp_path / f"cut.{extension}")
    frames = frame_store.prepare(Video(tmp_path / f"cut.{extension}"), Sampling(1, 0))
    assert numbers_in(frames) == [10, 20, 30, 39]


@pytest.mark.parametrize("extension", ["mp4", "mkv", "avi"])
def test_longer_sound_does_not_lengthen_a_video(extension, tmp_path, frame_store, ffmpeg):
    silent, path = numbered_video(tmp_path / "silent.mp4", seconds=2), tmp_path / f"a.{extension}"
    ffmpeg("-f", "lavfi", "-i", "sine=d=4", "-i", silent, "-c:v", "mpeg4", "-c:a", "ac3", path)
    assert numbers_in(frame_store.prepare(Video(path), HALVES)) == [5, 10, 15, 19]


@pytest.mark.parametrize(
    ("name", "muxer"),
    [("a.webm", {"live": "1"}), ("a.mp4", {"movflags": "frag_keyframe+empty_moov"})],
)
def test_a_recording_that_declares_no_length(name, muxer, tmp_path, frame_store):
    options = {"g": "5", "cpu-used": "8"}
    path = encoded_video(
        tmp_path / name, numbered(20), range(20), "libvpx-vp9", options, muxer=muxer
    )
    assert numbers_in(frame_store.prepare(Video(path), HALVES)) == [5, 10, 15, 19]


@pytest.mark.parametrize("seconds", [0.1, 0.3])
def test_a_very_short_video_still_gives_a_frame(seconds, tmp_path, frame_store):
    frames = frame_store.prepare(Video(numbered_video(tmp_path / "a.mp4", seconds)), HALVES)
    assert list(frames.times) == [0.5]
    assert numbers_in(frames) == [round(seconds * 10) - 1]


@pytest.mark.parametrize(
    ("closing", "numbers"), [(2.3, [0, 10, 20, 23]), (2.9, [0, 10, 20, 24]), (2, [0, 10, 20])]
)
def test_a_closing_frame_follows_the_regular_ones(closing, numbers, tmp_path, frame_store):
    path = numbered_video(tmp_path / "a.mp4", seconds=2.5)
    frames = frame_store.prepare(Video(path), Sampling(1, 0, closing=closing))
    assert numbers_in(frames) == numbers
    assert frames.times[-1] == closing


def test_real_clips_match_a_full_decode(shared_data, tmp_path, frame_store):
    path = shared_data / "clips" / "videos" / "bottle-detection.mp4"
    plain = fully_decoded(FrameStore(tmp_path / "plain"), path, HALVES)
    assert pictures_in(frame_store.prepare(Video(path), HALVES)) == pictures_in(plain)
