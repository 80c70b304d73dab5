"""Every part of a dataset is either read or reported."""

import shutil

import pytest

from proactiveval import score
from proactiveval.errors import InputError
from tests.support.benches import (
    CASES_DIRECTORY,
    graded,
    ipi_record,
    loaded,
    p3i_sample,
    svi_row,
    svi_task,
    write_ipi,
    write_json,
    write_lines,
    write_p3i,
    write_workbook,
)

TIMING_RECORD = ipi_record("Proactive_Timing", [10])


def list_ids(benchmark, directory):
    return [item.id for item in loaded(benchmark, directory).items]


@pytest.fixture
def p3i_directory(tmp_path):
    return write_p3i(tmp_path / "data", Prediction_Crime=[p3i_sample("a", [(4, "Alert")])])


def test_p3ibench_scores_both_sets_when_one_file_has_another_name():
    directory = CASES_DIRECTORY / "p3i-set-skipped"

    result = graded("p3ibench", directory / "data", directory / "predictions.jsonl")

    assert (result.score, len(result.summary.subsets)) == (0.5, 2)


def test_p3ibench_reads_second_file_of_set(p3i_directory):
    write_json(p3i_directory / "Prediction_Crime/part2.json", {"videos": [p3i_sample("b", [])]})

    assert list_ids("p3ibench", p3i_directory) == ["a", "b"]


def test_p3ibench_reports_skipped_files_and_keeps_version(p3i_directory, caplog):
    expected_version = loaded("p3ibench", p3i_directory).version
    set_directory = p3i_directory / "Prediction_Crime"
    shutil.copy(set_directory / "Prediction_Crime.json", set_directory / "backup.json")
    write_json(set_directory / "meta.json", {"license": "MIT"})
    write_lines(set_directory / "out.jsonl", [{"question_id": "a", "model_response_list": []}])

    assert loaded("p3ibench", p3i_directory).version == expected_version
    assert [message.partition(":")[0] for message in caplog.messages] == [
        "Skipped Prediction_Crime/meta.json",
        "Skipped 1 record(s) in Prediction_Crime/backup.json",
    ]


def test_p3ibench_rejects_samples_when_set_name_is_unknown(p3i_directory):
    write_p3i(p3i_directory, Prediction_Accidents=[p3i_sample("b", [])])

    with pytest.raises(InputError, match=r"Prediction_Accidents.json: name it after its set"):
        loaded("p3ibench", p3i_directory)


@pytest.mark.parametrize("name", ["Repeated (1).json", "Repeated_Proactiveness.jsonl"])
def test_ipibench_reads_gold_file_with_another_name(tmp_path, name):
    write_ipi(tmp_path, [TIMING_RECORD])
    record = ipi_record("Repeated_Proactiveness", [10])
    write_lines(tmp_path / "Benchmark/Proactive_Monitoring" / name, [record])

    assert list_ids("ipibench", tmp_path) == ["Proactive_Timing/1", "Repeated_Proactiveness/1"]


def test_ipibench_reports_results_and_copies_among_gold_files(tmp_path, caplog):
    group_directory = write_ipi(tmp_path, [TIMING_RECORD]) / "Benchmark/Proactive_Monitoring"
    write_json(group_directory / "copy.json", [TIMING_RECORD])
    write_json(group_directory / "result.json", [TIMING_RECORD | {"id": 2, "result_time": -1}])

    assert list_ids("ipibench", tmp_path) == ["Proactive_Timing/1"]
    assert [message.partition(":")[0] for message in caplog.messages] == [
        "Skipped Proactive_Monitoring/result.json",
        "Skipped 1 record(s) in Proactive_Monitoring/copy.json",
    ]


def test_svibench_reads_task_list_with_another_name(tmp_path, caplog):
    write_lines(tmp_path / "tasks.jsonl", [svi_task("a", [])])
    write_lines(tmp_path / "round2.jsonl", [svi_task("a", []), svi_task("b", [])])

    assert list_ids("svibench", tmp_path) == ["a", "b"]
    assert "Skipped 1 record(s) in round2.jsonl" in caplog.text


def test_score_rejects_svibench_workbooks_whose_items_are_not_read(tmp_path):
    write_workbook(tmp_path / "first.xlsx", [svi_row("a")])
    write_workbook(tmp_path / "second.xlsx", [svi_row("b")], sheet="Sheet1")
    write_workbook(tmp_path / "labels.xlsx", [{"id": "a", "D1": 1}], sheet="Sheet1")
    (tmp_path / "third.xls").touch()

    with pytest.raises(InputError, match="left out of the score") as raised:
        score(tmp_path, tmp_path / "predictions.jsonl", benchmark="svibench")

    sheet_problem, format_problem = raised.value.problems
    assert sheet_problem.startswith("second.xlsx: only the sheet 题目池 is read. Rename")
    assert format_problem.startswith("third.xls: this format is not read")


def test_score_rejects_p3ibench_set_without_gold_unless_subsets_are_selected(
    p3i_directory, tmp_path
):
    write_lines(p3i_directory / "Intervention/videos/a.mp4", [])
    row = {"question_id": "a", "model_response_list": [{"time": 4, "content": "Alert"}]}
    paths = p3i_directory, write_lines(tmp_path / "predictions.jsonl", [row])

    with pytest.raises(InputError, match="Intervention: this set's directory has no JSON file"):
        score(*paths, benchmark="p3ibench")
    assert (
        score(*paths, benchmark="p3ibench", subsets=["Prediction_Crime"]).result.summary.score == 1
    )


def test_p3ibench_rejects_other_sample_under_known_id(p3i_directory):
    sample = p3i_sample("a", [], video="other.mp4")
    write_json(p3i_directory / "Prediction_Crime/part2.json", {"videos": [sample]})

    with pytest.raises(InputError, match=r"part2.json, sample 1.*this id already"):
        loaded("p3ibench", p3i_directory)


def test_ipibench_rejects_other_record_under_known_id(tmp_path):
    group_directory = write_ipi(tmp_path, [TIMING_RECORD]) / "Benchmark/Proactive_Monitoring"
    write_json(group_directory / "part2.json", [ipi_record("Proactive_Timing", [5], seconds=30)])

    with pytest.raises(InputError, match=r"part2.json.*this id already"):
        loaded("ipibench", tmp_path)


def test_ipibench_finds_gold_when_other_directory_is_named_benchmark(tmp_path):
    write_ipi(tmp_path, [TIMING_RECORD], top="gold")
    write_json(tmp_path / "scripts/benchmark/config.json", {"fps": 1})

    assert list_ids("ipibench", tmp_path) == ["Proactive_Timing/1"]


@pytest.mark.parametrize(
    ("benchmark", "name", "record"),
    [
        ("p3ibench", "Prediction_Crime/annotation.json", {"videos": [p3i_sample("a", [])]}),
        ("ipibench", "Benchmark/Proactive_Monitoring/timing.json", TIMING_RECORD),
        ("svibench", "round2.jsonl", svi_task("a", [])),
    ],
)
def test_load_reports_syntax_error_in_gold_file_with_another_name(
    tmp_path, benchmark, name, record
):
    path = write_lines(tmp_path / name, [record])
    path.write_text(f"// A comment\n{path.read_text()}")

    with pytest.raises(InputError, match=f"{path.name}, line 1, column 1: this is not JSON"):
        loaded(benchmark, tmp_path)
