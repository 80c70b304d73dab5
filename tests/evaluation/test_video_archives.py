"""A dataset is read as it is published, with `videos.zip` in place of `videos/`."""

import json
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock
from zipfile import ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import proactiveval
from proactiveval.errors import InputError
from proactiveval.evaluation import zipped
from proactiveval.evaluation.task import load_task
from proactiveval.settings import Settings
from tests.support import benches
from tests.support.evaluations import (
    cli_json,
    command_for,
    question,
    run_cli,
    write_dataset,
    write_gold,
)
from tests.support.published_datasets import (
    EPISODE_IDS,
    list_unpacked_videos,
    write_correct_predictions,
    write_published_dataset,
    write_unzipped_dataset,
    zip_videos,
)
from tests.support.tracks import zip_of
from tests.support.videos import numbered_video, pictures_in, salt_of

MISSING_VIDEO = "hI5jK6lM7nO.3.mp4"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 1\n" % 0


@pytest.fixture
def published(tmp_path):
    return write_published_dataset(tmp_path / "published")


def load(path, **arguments):
    return load_task("proactiveval", path, Settings(), **arguments)


def test_evaluate_gives_same_result_for_zipped_and_unzipped_layout(
    published, tmp_path, judge_server
):
    command = command_for(tmp_path / "system", "return 'a red ball' if step.time == 1 else None")
    unzipped = write_unzipped_dataset(tmp_path / "unzipped")
    files_before = sorted(published.rglob("*"))

    actual = proactiveval.evaluate(published, tmp_path / "a", command=command)
    expected = proactiveval.evaluate(unzipped, tmp_path / "b", command=command)

    assert (actual.score, actual.summary.dataset) == (expected.score, expected.summary.dataset)
    assert list(actual.summary.subsets) == ["EGO", "TV", "VAD", "WEB"]
    actual_run, expected_run = (json.loads((tmp_path / n / "run.json").read_text()) for n in "ab")
    assert actual_run["played"] == expected_run["played"]
    assert sorted(published.rglob("*")) == files_before


@pytest.mark.parametrize(
    ("prefix", "video_field"),
    [("videos/", "A.MP4"), ("", "a.mp4"), ("clips/", "a.mp4"), ("videos/", "videos/a.mp4")],
)
def test_episodes_finds_archive_member_when_spelled_differently(prefix, video_field, tmp_path):
    numbered_video(tmp_path / "data/videos/a.mp4", 6, fps=2, salt=7)
    write_gold(zip_videos(tmp_path / "data", prefix), [question("q", video=video_field)])

    (episode,) = load(tmp_path / "data/anno.json").episodes()

    assert salt_of(pictures_in(episode.frames)[0]) == 7


@pytest.mark.parametrize("prefix", ["", "WEB/"])
def test_episodes_finds_videos_when_archive_has_file_beside_them(prefix, tmp_path):
    dataset = zip_videos(write_dataset(tmp_path / "data", [question("a")]), f"{prefix}videos/")
    with ZipFile(dataset / "videos.zip", "a") as archive:
        archive.writestr(f"{prefix}LICENSE", "CC BY 4.0")

    assert [episode.id for episode in load(dataset).episodes()] == ["a"]


def test_episodes_reads_archive_when_benchmark_is_p3ibench(tmp_path):
    benches.write_p3i(tmp_path, Prediction_Crime=[benches.p3i_sample("a", [(1, "x")], duration=2)])
    numbered_video(tmp_path / "Prediction_Crime/videos/a.mp4", 2, fps=2)
    zip_videos(tmp_path / "Prediction_Crime")

    assert benches.loaded("p3ibench", tmp_path).episodes()[0].frames.duration == 2


def test_episodes_prefers_extracted_video_to_archive_member(tmp_path):
    dataset = zip_videos(write_dataset(tmp_path / "data", [question("a"), question("b")]))
    numbered_video(dataset / "videos/a.mp4", 6, fps=2, salt=9)

    episodes = load(dataset).episodes()

    assert [salt_of(pictures_in(episode.frames)[0]) for episode in episodes] == [9, 1]


def test_episodes_unpacks_only_selected_subset(published, home):
    progress = mock.Mock()

    load(published, subsets=["VAD"]).episodes(progress)

    assert list_unpacked_videos(home) == ["Accident001_x264.mp4"]
    progress.assert_any_call("Unpacking VAD/videos.zip (MB)", 1, 1)


def test_episodes_unpacks_each_archive_once_when_runs_are_concurrent(published):
    def get_frame_keys(_):
        return [episode.frames.key for episode in load(published).episodes()]

    with (
        mock.patch.object(zipped, "unpack", wraps=zipped.unpack) as unpack,
        ThreadPoolExecutor(4) as pool,
    ):
        results = list(pool.map(get_frame_keys, range(4)))

    assert results == [get_frame_keys(None)] * 4
    assert unpack.call_count == 4


def test_episodes_leaves_no_partial_files_when_unpacking_is_interrupted(published, home):
    def interrupt(_stage, done, _total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load(published).episodes(interrupt)

    assert list_unpacked_videos(home) == []
    assert len(load(published).episodes()) == len(EPISODE_IDS)


def test_unpacked_keeps_contents_when_archive_is_opened_through_another_link(published, tmp_path):
    (tmp_path / "link.zip").symlink_to(published / "TV/videos.zip")
    directory = zipped.unpacked(published / "TV/videos.zip", tmp_path / "cache")

    zipped.unpacked(tmp_path / "link.zip", tmp_path / "cache")

    assert len(list(directory.iterdir())) == 1


def test_episodes_names_archive_when_it_is_truncated(published):
    os.truncate(published / "TV/videos.zip", 1000)

    with pytest.raises(InputError, match=r"TV/videos.zip: .*Download it again"):
        load(published).episodes()


@pytest.mark.parametrize("name", ["TV/videos.zip", "TV/anno.json", f"WEB/videos/{MISSING_VIDEO}"])
def test_episodes_suggests_git_lfs_pull_when_file_is_a_pointer(name, published):
    (published / name).parent.mkdir(exist_ok=True)
    (published / name).write_bytes(LFS_POINTER)

    with pytest.raises(InputError, match=rf"{name}.* is a Git LFS pointer.*git lfs pull"):
        load(published).episodes()


def test_episodes_rejects_archive_when_member_leads_outside(published):
    with ZipFile(published / "TV/videos.zip", "a") as archive:
        archive.writestr("videos/../../outside", b"x")

    with pytest.raises(InputError, match=r"TV/videos.zip: .*leads outside"):
        load(published).episodes()


@pytest.fixture(scope="module")
def small_dataset(tmp_path_factory):
    return zip_videos(write_dataset(tmp_path_factory.mktemp("small"), [question("a")], seconds=1))


@settings(max_examples=30)
@given(data=st.data())
def test_episodes_returns_frames_or_input_error_when_archive_is_corrupt(small_dataset, data):
    content = bytearray((small_dataset / "videos.zip").read_bytes())
    # The headers are at both ends of the file.
    changes = st.tuples(st.integers(-120, 80), st.integers(0, 255))
    for position, value in data.draw(st.lists(changes, min_size=1, max_size=4)):
        content[position] = value
    with tempfile.TemporaryDirectory() as name:
        dataset = shutil.copytree(small_dataset, Path(name, "data"))
        (dataset / "videos.zip").write_bytes(content)
        task = load_task("proactiveval", dataset, Settings(home=Path(name, "home")))
        try:
            assert len(task.episodes()[0].frames) == 2
        except InputError as error:
            assert "videos.zip" in str(error) or "a.mp4" in str(error)


@pytest.mark.parametrize("layout", ["published", "published in a zip", "unzipped in a zip"])
@pytest.mark.parametrize("has_report_frames", [False, True])
def test_score_unpacks_videos_only_for_report_frames(
    layout, has_report_frames, tmp_path, home, judge_server
):
    write = write_published_dataset if "published" in layout else write_unzipped_dataset
    gold = write(tmp_path / "data")
    if "in a zip" in layout:
        (tmp_path / "data.zip").write_bytes(zip_of(gold, "data/"))
        gold = tmp_path / "data.zip"
    predictions = write_correct_predictions(tmp_path / "predictions.jsonl")

    result = proactiveval.score(gold, predictions, out=tmp_path if has_report_frames else None)

    assert result.score == pytest.approx(1)
    assert len(list_unpacked_videos(home)) == 5 * has_report_frames
    assert len(list(result.report.parent.glob("report-files/frames/*"))) == 5 * has_report_frames


@pytest.mark.parametrize("name", ["TV/videos.zip", f"WEB/videos/{MISSING_VIDEO}"])
@pytest.mark.parametrize("content", [LFS_POINTER, b"truncated"], ids=["pointer", "truncated"])
def test_score_writes_report_without_frames_when_footage_is_unreadable(
    name, content, published, tmp_path, judge_server, caplog
):
    (published / name).parent.mkdir(exist_ok=True)
    (published / name).write_bytes(content)
    predictions = write_correct_predictions(tmp_path / "predictions.jsonl")

    result = proactiveval.score(published, predictions, out=tmp_path / "out")

    assert result.score == pytest.approx(1)
    assert result.report.is_file()
    assert "The report has no frames." in caplog.text
    assert name in caplog.text


def test_evaluate_excludes_episode_with_option_from_missing_video_error(tmp_path, judge_server):
    dataset = write_published_dataset(tmp_path / "data", MISSING_VIDEO)
    command = command_for(tmp_path / "system", "return None")
    arguments = ["evaluate", "--dataset", dataset, "--out", tmp_path / "out", "--command", command]

    failure = run_cli(*arguments)

    assert failure.returncode == 1
    assert f"{MISSING_VIDEO} is missing" in failure.stderr
    assert f"--option dropped={MISSING_VIDEO}" in failure.stderr
    result = cli_json(*arguments, "--option", f"dropped={MISSING_VIDEO}")
    assert result["episodes"] == len(EPISODE_IDS) - 1


@pytest.mark.slow
def test_evaluate_scores_container_on_real_clips_in_videos_zip(tmp_path, shared_data, system_image):
    dataset = tmp_path / "clips"
    dataset.mkdir()
    (dataset / "anno.json").symlink_to(shared_data / "clips/anno.json")
    with ZipFile(dataset / "videos.zip", "w") as archive:
        for video in (shared_data / "clips/videos").iterdir():
            archive.write(video, f"videos/{video.name}")
    image = system_image(
        "from proactiveval_sdk import run\n"
        "run(lambda step: 'A red car is driving up the road.' if step.time == 15 else None)"
    )

    result = cli_json("evaluate", "--dataset", dataset, "--image", image, "--out", tmp_path / "out")

    expected = proactiveval.score(shared_data / "clips", tmp_path / "out/predictions.jsonl")
    assert (result["episodes"], result["failures"]) == (7, {})
    assert result["score"] > result["silence"]
    assert (result["dataset"], result["score"]) == (expected.summary.dataset, expected.score)
