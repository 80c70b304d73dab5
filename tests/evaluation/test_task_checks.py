"""Gold is checked against the decoded footage, and no part of a dataset is skipped silently."""

import os
import shutil
from unittest import mock

import pytest

import proactiveval
from proactiveval.errors import InputError
from proactiveval.evaluation.task_checks import check_footage, list_gold_errors
from tests.support import benches
from tests.support.evaluations import command_for, question, write_dataset, write_gold
from tests.support.published_datasets import write_correct_predictions, write_published_dataset
from tests.support.tracks import zip_of
from tests.support.videos import damage_packets, numbered_folder, numbered_video

pytestmark = pytest.mark.usefixtures("judge_server")


@pytest.fixture
def evaluate(tmp_path):
    command = command_for(tmp_path / "system", "return None")
    return lambda dataset, **options: proactiveval.evaluate(
        dataset, tmp_path / "out", command=command, options=options
    )


@pytest.fixture
def late_gold(tmp_path):
    spans = [(1, 4, "a kite"), (20, 28, "a donkey")]
    return write_dataset(tmp_path / "data", [question("a", spans), question("b")], seconds=8)


def test_evaluate_names_episode_span_and_duration_when_gold_is_past_end(late_gold, evaluate):
    with pytest.raises(InputError) as caught:
        evaluate(late_gold)

    (problem,) = caught.value.problems
    assert "Episode 'a', span 2 is from 20 s to 28 s, but a.mp4 is only 8 s long" in problem
    assert "--option 'dropped=a, span 2'" in problem


@pytest.mark.parametrize(("dropped", "expected_span_count"), [("a, span 2", 2), ("a", 1)])
def test_evaluate_succeeds_when_gold_past_end_is_dropped(
    dropped, expected_span_count, late_gold, evaluate
):
    assert len(evaluate(late_gold, dropped=[dropped]).spans()) == expected_span_count


@pytest.mark.parametrize(
    ("start", "end", "expected_error_count"),
    [(6, 8.04, 0), (6, 9, 0), (8.2, 13, 0), (8.6, 9.6, 1), (6, 13.1, 1)],
)
def test_list_gold_errors_tolerates_only_small_overrun(start, end, expected_error_count, tmp_path):
    dataset = write_dataset(tmp_path / "data", [question("a", [(start, end, "x")])], seconds=8)

    assert len(list_gold_errors(benches.loaded("proactiveval", dataset))) == expected_error_count


def test_list_gold_errors_reports_p3ibench_target_within_stated_duration(tmp_path):
    sample = benches.p3i_sample("a", [(20, "late"), (4, "early")], duration=30)
    benches.write_p3i(tmp_path / "data", Prediction_Crime=[sample])
    numbered_video(tmp_path / "data/Prediction_Crime/videos/a.mp4", 8, fps=2)

    (error,) = list_gold_errors(benches.loaded("p3ibench", tmp_path / "data"))

    assert "'a', span 2 is at 20 s, but a.mp4 is only 8 s long" in error
    assert not list_gold_errors(benches.loaded("p3ibench", tmp_path / "data", dropped="a, span 2"))


@pytest.mark.parametrize(
    "task", [benches.svi_task("a", [(20, "a cup")]), benches.svi_task("a", None, [(20, "Why?")])]
)
def test_list_gold_errors_suggests_dropping_episode_when_benchmark_is_svibench(task, tmp_path):
    benches.write_lines(tmp_path / "data/tasks.jsonl", [task])
    benches.write_workbook(tmp_path / "data/items.xlsx", [benches.svi_row("a")])
    numbered_video(tmp_path / "data/videos/a.mp4", 8, fps=2)

    (error,) = list_gold_errors(benches.loaded("svibench", tmp_path / "data"))

    assert "is at 20 s, but a.mp4 is only 8 s long" in error
    assert "--option dropped=a " in error


def test_check_footage_rejects_ipibench_clip_when_frames_end_before_trigger(tmp_path):
    dataset = benches.write_ipi(tmp_path / "data", [benches.ipi_record("Proactive_Timing", [20])])
    names = [f"{benches.ORIGIN + second}.png" for second in range(8)]
    numbered_folder(dataset / "Image/Proactive_Monitoring/Proactive_Timing/1", names)

    with pytest.raises(InputError, match=r"Proactive_Timing/1\): 2265.png is missing"):
        check_footage(benches.loaded("ipibench", dataset))


def test_evaluate_reports_damaged_video_once_per_run(tmp_path, evaluate, caplog):
    dataset = write_gold(tmp_path / "data", [question(name, video="a.mp4") for name in "ab"])
    damage_packets(numbered_video(dataset / "videos/a.mp4", 6), [1])

    for run_count in (1, 2):
        assert evaluate(dataset).summary.episodes == 2
        assert caplog.text.count("packets are damaged") == run_count


def rename_gold(subset):
    (subset / "anno.json").rename(subset / "annotation.json")


def rename_gold_without_videos(subset):
    (subset / "anno.json").rename(subset / "anno.jsonl")
    (subset / "videos.zip").unlink()


def remove_gold(subset):
    (subset / "anno.json").unlink()


def replace_by_zip(subset):
    subset.with_suffix(".zip").write_bytes(zip_of(subset, "TV/"))
    shutil.rmtree(subset)


def replace_by_broken_link(subset):
    shutil.rmtree(subset)
    subset.symlink_to(subset.with_name("unmounted"))


@pytest.mark.parametrize(
    ("change_subset", "expected_problem"),
    [
        (rename_gold, "TV/annotation.json: only gold named anno.json is read"),
        (rename_gold_without_videos, "TV/anno.jsonl: only gold named anno.json is read"),
        (remove_gold, "TV: it has videos but no anno.json"),
        (replace_by_zip, "TV.zip: its anno.json is not read from a nested zip"),
        (replace_by_broken_link, "TV: this link is broken"),
    ],
)
def test_evaluate_rejects_dataset_when_subset_would_be_skipped(
    change_subset, expected_problem, tmp_path, evaluate
):
    dataset = write_published_dataset(tmp_path / "data")
    change_subset(dataset / "TV")

    with pytest.raises(InputError, match="left out of the score") as caught:
        evaluate(dataset)

    (problem,) = caught.value.problems
    assert problem.startswith(expected_problem)


def test_score_accepts_backups_and_results_inside_dataset(tmp_path):
    dataset = write_published_dataset(tmp_path / "data")
    (dataset / "download.zip").write_bytes(zip_of(dataset, "data/"))
    (dataset / "results").mkdir()
    shutil.copy(dataset / "TV/anno.json", dataset / "results/tv-backup.json")
    predictions = write_correct_predictions(dataset / "results/predictions.jsonl")

    assert proactiveval.score(dataset, predictions).score == pytest.approx(1)


def test_load_task_rejects_dataset_when_subset_directory_is_unreadable(tmp_path):
    dataset, scandir = write_published_dataset(tmp_path / "data"), os.scandir

    def deny_subset(path):  # File modes do not restrict root, which may be running the tests.
        if path == str(dataset / "TV"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    with (
        mock.patch.object(os, "scandir", deny_subset),
        pytest.raises(InputError, match=r"Cannot read the directory .*TV: Permission denied"),
    ):
        benches.loaded("proactiveval", dataset)


def test_load_task_warns_when_frame_directory_has_no_gold(tmp_path, caplog):
    dataset = write_gold(tmp_path / "data", [question("a")])
    for name in "ab":
        benches.write_json(dataset / name / "question.json", {"question_id": name, "question": "?"})

    assert [item.id for item in benches.loaded("proactiveval", dataset).items] == ["a"]
    assert "1 question(s) have frames but no record in anno.json" in caplog.text
