"""IPIBench's strict rules for hedged answers, missing end times and close targets."""

from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proactiveval.metrics.triggers import Matching, answer_matches
from tests.support.benches import CASES_DIRECTORY, graded, ipi_record, write_ipi

ANSWER_WORDS = ["yes", "no", "not", "red", "blue", "2", "three", "or", "and", "is", ",", "."]


def grade_triggers(directory, record, trigger_times):
    """Return the (published, strict) scores of bare triggers at `trigger_times`."""
    episode_id = f"{record['task'].split('/')[1].replace(' ', '_')}/1"
    replies = {episode_id: [(time, "<attention>") for time in trigger_times]}
    result = graded("ipibench", write_ipi(directory, [record]), replies)
    return result.published, result.strict


@pytest.mark.parametrize(
    ("case", "expected"), [("ipi-strict-no-end-time", (1, 1)), ("ipi-strict-hedges", (1, 0))]
)
def test_ipibench_scores_regression_case(case, expected):
    directory = CASES_DIRECTORY / case

    result = graded("ipibench", directory, directory / "predictions.jsonl")

    assert (result.published, result.strict) == expected


@pytest.mark.parametrize(
    ("task", "first_answer", "trigger_times", "expected_strict"),
    [
        ("Task_Cancellation", 10, [10, 29], 1),
        ("Task_Cancellation", 10, [10, 30], 0),
        ("Task_Cancellation", {"trigger_time": 10, "end_time": 10}, [10, 15], 0),
        ("Task_Modification", 10, [10, 20, 29, 50], 1),
        ("Task_Modification", 10, [10, 30, 50], 0),
        ("Task_Modification", 10, [10, 45, 50], 0),
        ("Task_Modification", 10, [5, 10, 50], 0),
        ("Task_Modification", {"trigger_time": 10, "end_time": 12}, [10, 17, 50], 0),
        ("Repeated_Proactiveness", 10, [10, 45, 50], 1),
    ],
)
def test_strict_extends_event_to_next_instruction_or_window_when_end_time_is_missing(
    tmp_path, task, first_answer, trigger_times, expected_strict
):
    instruction_times = (0,) if task == "Repeated_Proactiveness" else (0, 30)
    record = ipi_record(task, [first_answer, 50], asked=instruction_times)

    assert grade_triggers(tmp_path, record, trigger_times) == (1, expected_strict)


@given(
    task=st.sampled_from(["Repeated_Proactiveness", "Multi_task_Management", "Task_Modification"]),
    gaps=st.lists(st.integers(1, 10), min_size=2, max_size=5),
    duration=st.none() | st.integers(0, 6),
)
def test_exact_triggers_earn_full_strict_score(tmp_path_factory, task, gaps, duration):
    times = list(accumulate(gaps))[: None if task == "Repeated_Proactiveness" else 2]
    answers = [
        t if duration is None else {"trigger_time": t, "end_time": t + duration} for t in times
    ]
    instruction_times = (0, times[0] + 1) if task == "Task_Modification" else (0,)
    record = ipi_record(task, answers, asked=instruction_times)

    assert grade_triggers(tmp_path_factory.mktemp("gold"), record, times)[1] == 1


@pytest.mark.parametrize(
    ("task", "answers", "trigger_times", "expected_published"),
    [
        ("Repeated_Proactiveness", [10, 15], [10, 15], 1),
        ("Repeated_Proactiveness", [10, 14], [10, 14], 0),
        ("Multi_task_Management", [{"trigger_time": 10, "end_time": 20}, 16], [10, 16], 0),
    ],
)
def test_published_takes_first_trigger_of_each_window_when_targets_are_close(
    tmp_path, task, answers, trigger_times, expected_published
):
    record = ipi_record(task, answers)

    assert grade_triggers(tmp_path, record, trigger_times) == (expected_published, 1)


@pytest.mark.parametrize("trigger_times", [[10], [10, 11, 14], [10, 16]])
def test_close_target_needs_its_own_timely_trigger(tmp_path, trigger_times):
    record = ipi_record("Repeated_Proactiveness", [10, 14])

    assert grade_triggers(tmp_path, record, trigger_times) == (0, 0)


@pytest.mark.parametrize(
    ("answer", "candidates"),
    [
        ("It is not red", ["red"]),
        ("It isn’t red.", ["red"]),
        ("Red is not the color.", ["red"]),
        ("There is no cat", ["cat"]),
        ("red, blue, green", ["red"]),
        ("a blue and red car", ["red car"]),
        ("cat or dog", ["cat"]),
        ("six, seven", ["7", "seven"]),
        ("twenty seven", ["7", "seven"]),
        ("7.5", ["7"]),
        ("7 250", ["7"]),
        ("yes no", ["yes"]),
        ("Yes. No it is not.", ["yes"]),
        ("yes and no", ["no"]),
        ("I cannot say no", ["no"]),
        ("it isnt red", ["red"]),
        ("anything but red", ["red"]),
        ("blue rather than red", ["red"]),
        ("a dog instead of the cat", ["cat"]),
        ("non-metal", ["metal"]),
        ("no sign of a cat", ["cat"]),
        ("without a big cup", ["cup"]),
        ("I don't think that it is red", ["red"]),
        ("not twenty seven", ["7", "seven"]),
        ("The cat is not there", ["cat"]),
        ("cat/dog", ["cat"]),
        ("不是红色", ["红色"]),
        ("红色、蓝色", ["红色"]),
        ("不是", ["是"]),
    ],
)
def test_answer_matches_only_published_rule_when_hedged(answer, candidates):
    assert answer_matches(answer, candidates, Matching.CONTAINS) == (True, False)


@pytest.mark.parametrize(
    ("answer", "candidates"),
    [
        ("Red, not blue.", ["red"]),
        ("No, it is red.", ["red"]),
        ("the red one", ["red"]),
        ("navy blue", ["blue"]),
        ("black and white", ["black and white"]),
        ("red or crimson", ["red", "crimson"]),
        ("7 (seven) red hats", ["7"]),
        ("No, it is not shut.", ["no"]),
        ("No it isn't", ["no"]),
        ("Yes, there is no lid.", ["yes"]),
        ("It is not moving.", ["not moving"]),
        ("The man without a hat is holding a cup", ["cup"]),
        ("The man with no hat wears red", ["red"]),
        ("No doubt it is red", ["red"]),
        ("It's not blue it's red", ["red"]),
        ("It is not blue - it is red", ["red"]),
        ("The cup is not empty", ["cup"]),
        ("The first one has 3", ["3"]),
        ("gray/grey", ["gray", "grey"]),
        ("1/2", ["1/2"]),
        ("一共三个", ["三"]),
        ("红色的金属杯", ["红色"]),
        ("无线耳机", ["耳机"]),
        ("不是", ["不是"]),
    ],
)
def test_answer_matches_strict_rule_when_committed(answer, candidates):
    assert answer_matches(answer, candidates, Matching.CONTAINS) == (True, True)


def test_answer_matches_only_published_rule_when_location_is_negated():
    assert answer_matches("not on the tables", ["table"], Matching.PLACE, "on") == (True, False)


@given(st.lists(st.sampled_from(ANSWER_WORDS), max_size=8).map(" ".join))
def test_strict_answer_never_matches_two_competing_candidates(answer):
    for pair in (("yes", "no"), ("red", "blue"), ("2", "three")):
        matches = [answer_matches(answer, [candidate], Matching.CONTAINS)[1] for candidate in pair]

        assert matches != [True, True]
