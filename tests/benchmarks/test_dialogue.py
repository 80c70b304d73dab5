"""Subtitles, silence tokens and reply markup."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import proactiveval
from proactiveval.benchmarks.dialogue import list_requests
from proactiveval.benchmarks.registry import BUILT_IN, get_benchmark
from proactiveval.demo.proactiveval_set import write_dataset
from proactiveval.sandbox_runner.episode import Turn
from proactiveval.sdk import SDK_FILE
from proactiveval.sdk.proactiveval_sdk import is_subtitle
from proactiveval.viewer.data import listed, replay_episode
from tests.support.benches import CASES_DIRECTORY, graded, svi_task, write_lines
from tests.support.evaluations import command_for, question, write_gold

MARKUP = ["</think>", "</Response>", "<|im_end|>", "NO REPLY", "<silence>", ".", " ", "\n", "cat"]
LEADING_SUBTITLE = [
    {"role": "user", "content": "Subtitle: Hello.", "time": 0},
    {"role": "user", "content": "What appears?", "time": 0.2},
    {"role": "user", "content": " Subtitle: Goodbye.", "time": 1},
]


def test_step_question_is_unchanged_by_subtitle(tmp_path, judge_server):
    command = command_for(tmp_path / "system", "return step.question")
    dataset = CASES_DIRECTORY / "subtitle-replaces-question"

    outcome = proactiveval.evaluate(
        dataset, tmp_path / "out", command=command, judge="openai:stand-in"
    )

    [transcript] = outcome.transcripts
    assert [reply.text for reply in transcript.replies] == ["What appears?"] * 6
    assert {request.material["question"] for request in judge_server.requests} == {"What appears?"}


def test_watcher_baseline_keeps_request_when_subtitle_arrives(tmp_path, judge_server):
    dataset = write_dataset(tmp_path / "dataset", "subtitles", videos=1) / "counting"
    [record] = json.loads((dataset / "anno.json").read_text())
    record["conversation"].append({"role": "user", "content": "Subtitle: Hello.", "time": 0.3})
    write_gold(dataset, [record])
    command = [sys.executable, str(SDK_FILE.parents[1] / "bundled" / "watcher" / "system.py")]

    outcome = proactiveval.evaluate(
        dataset, tmp_path / "out", command=command, judge="openai:stand-in"
    )

    assert outcome.transcripts[0].replies[0].text == "There is one shape."


def test_judge_and_viewer_skip_subtitle_when_it_precedes_question(tmp_path):
    gold = write_gold(tmp_path, [question("q", conversation=LEADING_SUBTITLE)])

    result = graded("proactiveval", gold, {"q": [(2, "a ball")]})

    [item] = result.task.items
    assert [request.material["question"] for request in result.asked] == ["What appears?"]
    assert listed(0, item, []).question == "What appears?"
    assert replay_episode(0, item, [], None, None).question == "What appears?"


def test_svibench_judge_question_excludes_subtitles(tmp_path):
    task = svi_task("a", [(5, "a cup")], queries=[(0, "Any cups?"), (2, "Subtitle: Hello.")])

    result = graded("svibench", write_lines(tmp_path / "tasks.jsonl", [task]), {"a": [(5, "cup")]})

    assert [request.material["question"] for request in result.asked] == ["Any cups?"]


@given(st.lists(st.sampled_from(["Subtitle:", "subtitle:", " ", "\n", "Why?"])).map("".join))
def test_sdk_and_platform_agree_on_subtitles(text):
    assert is_subtitle(text) == (not list_requests([Turn(0, text)]))


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize(
    "text",
    ["NO REPLY", "no reply", " No Reply.\n", "<silence>", "<SILENCE>", "NO REPLY.<|im_end|>"],
)
def test_spoken_treats_shared_tokens_as_silence(name, text):
    assert get_benchmark(name).spoken(text) == ""


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("text", ["No.", "No reply comes from the radio.", "A cat.\nNO REPLY"])
def test_spoken_removes_only_end_token_from_speech(name, text):
    assert get_benchmark(name).spoken(f" {text} <|im_end|>\n") == text


@given(st.sampled_from(list(BUILT_IN)), st.lists(st.sampled_from(MARKUP)).map("".join))
def test_spoken_is_idempotent(name, text):
    spoken = get_benchmark(name).spoken

    assert spoken(spoken(text)) == spoken(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a</THINK>b</think> c</Response> Alert<|im_end|>", "Alert"),
        ("a</response>b</Think>Alert", "Alert"),
        ("Alert</Think> No response!<|im_end|>", ""),
    ],
)
def test_p3ibench_spoken_keeps_text_after_last_closing_tag(text, expected):
    assert get_benchmark("p3ibench").spoken(text) == expected


def test_p3ibench_scores_full_marks_when_replies_have_markup():
    directory = CASES_DIRECTORY / "p3i-markup"

    assert graded("p3ibench", directory, directory / "predictions.jsonl").score == 1
