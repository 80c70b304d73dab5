"""Frames are prepared once, and survive whatever happens to the process that prepares them."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest

from proactiveval.errors import PlatformFault
from proactiveval.media import digests, store
from proactiveval.media.blank import blank_like
from proactiveval.media.footage import Sampling, Video
from proactiveval.media.frames import PackWriter
from proactiveval.media.store import FrameStore
from tests.support.videos import numbered_video, numbers_in, pictures_in, salt_of

HALVES = Sampling(0.5, 0.5)
DIES_HALFWAY = """
import os, pathlib, sys
from proactiveval.media import footage, frames, store
frames.PackWriter.add = lambda *_: os.kill(os.getpid(), 9)
store.FrameStore(pathlib.Path(sys.argv[1])).prepare(
    footage.Video(pathlib.Path(sys.argv[2])), footage.Sampling(0.5, 0.5))
"""
HOLDS_FRAMES = """
import pathlib, sys
from proactiveval.media import footage, store
frames = store.FrameStore(pathlib.Path(sys.argv[1])).prepare(
    footage.Video(pathlib.Path(sys.argv[2])), footage.Sampling(0.5, 0.5))
print(frames.path, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def video(tmp_path):
    return Video(numbered_video(tmp_path / "a.mp4", seconds=2))


def test_an_unchanged_file_is_not_read_again(video, tmp_path):
    first = FrameStore(tmp_path / "store").prepare(video, HALVES)
    with (
        mock.patch.object(digests, "_hash_file", side_effect=AssertionError),
        mock.patch.object(store, "sample_video", side_effect=AssertionError),
    ):
        again = FrameStore(tmp_path / "store").prepare(video, HALVES)
    assert (again, again.times) == (first, first.times)


def test_ids_on_the_same_bytes_share_their_frames(video, tmp_path, frame_store):
    copy = Video(tmp_path / "copy.mp4")
    shutil.copy(video.path, copy.path)
    wanted = {"a": video, "b": video, "c": copy}
    progress = mock.Mock()
    frames = frame_store.prepare_all({k: (v, HALVES) for k, v in wanted.items()}, progress)
    assert frames["a"] is frames["b"] is frames["c"]
    progress.assert_called_with("Preparing frames", 2, 2)


def test_each_setting_has_its_own_frames(video, frame_store):
    samplings = [HALVES, Sampling(1, 0.5), Sampling(0.5, 0), Sampling(0.5, 0.5, 64)]
    prepared = [frame_store.prepare(video, sampling) for sampling in samplings]
    assert len({frames.key for frames in prepared}) == 4
    assert len({frames.source_digest for frames in prepared}) == 1


def test_a_changed_file_is_noticed_even_with_its_old_date(video, frame_store):
    frame_store.prepare(video, HALVES)
    before = video.path.stat()
    numbered_video(video.path, seconds=2, salt=3)
    os.utime(video.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert salt_of(pictures_in(frame_store.prepare(video, HALVES))[0]) == 3


def test_rivals_prepare_a_video_once(video, tmp_path):
    def prepare(_):
        return numbers_in(FrameStore(tmp_path / "store").prepare(video, HALVES))

    with mock.patch.object(store, "sample_video", wraps=store.sample_video) as sample:
        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(prepare, range(6))) == [[5, 10, 15, 19]] * 6
        assert sample.call_count == 1


def test_a_killed_process_leaves_nothing_in_the_way(video, tmp_path):
    root = tmp_path / "store"
    killed = subprocess.run([sys.executable, "-c", DIES_HALFWAY, root, video.path])
    assert killed.returncode == -signal.SIGKILL
    assert numbers_in(FrameStore(root).prepare(video, HALVES)) == [5, 10, 15, 19]
    assert not list(root.glob("*.part"))


@pytest.mark.parametrize("size", [0, 3000])
def test_a_damaged_pack_is_made_again(size, video, frame_store):
    os.truncate(frame_store.prepare(video, HALVES).path, size)
    assert numbers_in(frame_store.prepare(video, HALVES)) == [5, 10, 15, 19]


def test_a_full_disk_is_not_blamed_on_the_video(video, frame_store):
    with (
        mock.patch.object(PackWriter, "add", side_effect=OSError(28, "No space left on device")),
        pytest.raises(PlatformFault, match="No space left"),
    ):
        frame_store.prepare(video, HALVES)


def salted(tmp_path, salt):
    return Video(numbered_video(tmp_path / f"{salt}.mp4", seconds=2, salt=salt))


def test_the_frames_unused_for_longest_make_room(tmp_path, monkeypatch):
    def use(video):
        return FrameStore(tmp_path / "store").prepare(video, HALVES).path

    first, second, third = (salted(tmp_path, salt) for salt in range(3))
    reused, unused = use(first), use(second)
    for age, path in enumerate((reused, unused)):
        os.utime(path, (age, age))
    monkeypatch.setenv("PROACTIVEVAL_KEPT_FRAMES", str(int(2.5 * reused.stat().st_size)))
    use(first)
    newest = use(third)
    assert set((tmp_path / "store").glob("*.pack")) == {reused, newest}
    assert not unused.with_suffix(".lock").exists()


def test_frames_in_use_are_never_evicted(tmp_path, monkeypatch):
    monkeypatch.setenv("PROACTIVEVAL_KEPT_FRAMES", "0")
    root = tmp_path / "store"
    blank = blank_like(held := FrameStore(root).prepare(salted(tmp_path, 1), HALVES))
    FrameStore(root).prepare(salted(tmp_path, 2), HALVES)
    assert numbers_in(held) == [5, 10, 15, 19]
    assert len(pictures_in(blank)) == 4
    del held, blank
    last = FrameStore(root).prepare(salted(tmp_path, 3), HALVES)
    assert list(root.glob("*.pack")) == [last.path]


def test_another_process_keeps_its_frames_until_it_is_killed(video, tmp_path, monkeypatch):
    monkeypatch.setenv("PROACTIVEVAL_KEPT_FRAMES", "0")
    root = tmp_path / "store"
    command = [sys.executable, "-c", HOLDS_FRAMES, root, video.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        pack = Path(os.fsdecode(other.stdout.readline().strip()))
        FrameStore(root).prepare(salted(tmp_path, 1), HALVES)
        assert pack.exists()
        other.kill()
    FrameStore(root).prepare(salted(tmp_path, 2), HALVES)
    assert not pack.exists()
