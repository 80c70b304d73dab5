import gc
import json
import re

import numpy as np
import pytest

import proactiveval
from proactiveval.benchmarks.registry import get_benchmark
from proactiveval.errors import InputError, SystemFault
from tests.support.benches import DATA_DIRECTORY
from tests.support.evaluations import question, write_gold, write_predictions


@pytest.fixture
def scored(tmp_path, judge_server):
    def score(questions, replies, **settings):
        gold = write_gold(tmp_path / "gold", questions)
        predictions = write_predictions(tmp_path / "predictions.jsonl", replies)
        return proactiveval.score(gold, predictions, judge="openai:stand-in", **settings)

    return score


def test_every_result_of_the_authors_scorer_is_matched(tmp_path, judge_server):
    script = {}

    def scripted(instructions, material, schema):
        if "newest" in material:
            return {"reason": "", "duplicate": script[material["newest"]]["duplicate"]}
        newest = re.findall(r"case \d+ reply \d+", material["answer"])[-1]
        return {"reason": "", "coverage": script[newest]["coverage"]}

    judge_server.decide = scripted
    cases = json.loads((DATA_DIRECTORY / "pauc-cases.json").read_text())
    replies = {}
    for number, case in enumerate(cases):
        questions = []
        for index, asked in enumerate(case["questions"]):
            name = f"q{number}-{index}"
            questions.append(question(name, [(*span, "gold") for span in asked["spans"]]))
            replies[name] = []
            for reply in asked["replies"]:
                text = reply["text"].replace("reply", f"case {number} reply")
                script[text] = reply
                replies[name].append((reply["time"], text))
        write_gold(tmp_path / "gold" / str(number), questions)
    predictions = write_predictions(tmp_path / "predictions.jsonl", replies)

    summary = proactiveval.score(tmp_path / "gold", predictions, judge="openai:stand-in").summary

    for number, case in enumerate(cases):
        expected = {"pauc": case["pauc"], "duplicate": case["duplicate"]}
        assert summary.subsets[str(number)].metrics == pytest.approx(expected, abs=1e-6), number
    assert len(cases) == 60


@pytest.mark.parametrize(
    ("pauc", "duplicate", "score"),
    [(58.93, 1.49, 62.89), (61.24, 34.46, 61.67), (44.07, 9.23, 48.74)],
)
def test_the_published_rows_follow_from_their_metrics(pauc, duplicate, score):
    benchmark = get_benchmark("proactiveval")
    sums = {"pauc": pauc, "spans": 100, "ratios": duplicate, "answered": 100}
    metrics = benchmark.metrics({k: np.array([v]) for k, v in sums.items()}, benchmark.options())
    assert metrics["score"][0] * 100 == pytest.approx(score, abs=0.005)


def test_a_missing_question_is_silent_and_counted(scored, judge_server):
    summary = scored([question("a"), question("b")], {"a": [(2, " NO REPLY<|im_end|>\n")]}).summary
    assert summary.score == summary.silence == pytest.approx(0.325)
    assert (summary.diagnostics.missing_episodes, summary.diagnostics.replies) == (1, 0)
    assert not judge_server.requests


def test_the_judge_sees_the_texts_so_far_and_no_exact_repeat(scored, judge_server):
    gold = question("a")
    gold["conversation"].append({"role": "user", "content": "Subtitle: hello", "time": 1})
    outcome = scored([gold], {"a": [(3, "ball"), (1, "red"), (4, "red"), (5.5, "outside")]})
    asked = {"question": "What appears?", "reference": "a red ball"}
    assert sorted((request.material for request in judge_server.requests), key=str) == [
        {"earlier": ["red"], "newest": "ball"},
        {**asked, "answer": "red ball"},
        {**asked, "answer": "red"},
    ]
    assert outcome.metrics == {"pauc": (1 * 1 + 2 * 3) / 8, "duplicate": 0.5}
    assert outcome.summary.diagnostics.outside_share == 0.25


def test_a_reply_counts_in_every_span_that_holds_it(scored):
    spans = [(1, 3, "red ball"), (3, 5, "red ball"), (3, 3.4, "too short")]
    assert list(scored([question("a", spans)], {"a": [(3, "red ball")]}).spans().earned) == [
        0.625,
        1,
    ]


def test_a_failed_episode_earns_the_worst_score(tmp_path, judge_server):
    gold = write_gold(tmp_path, [question("a", [(1, 2, "x"), (3, 4, "y")])])
    failed = write_predictions(tmp_path / "p.jsonl", {"a": [(1, "x")]}, failed="crashed")
    outcome = proactiveval.score(gold, failed, failed_share=1)
    assert (outcome.score, outcome.metrics) == (0, {"pauc": 0, "duplicate": 1})
    with pytest.raises(SystemFault, match=r"1 of 1 episodes failed \(1 crashed\)"):
        proactiveval.score(gold, failed)


def test_long_replies_are_cut_and_too_much_text_fails_its_episode(scored, judge_server):
    replies = {"a": [(1, "x" * 5000)], "b": [(1 + n / 100, f"{n:y>4000}") for n in range(26)]}
    summary = scored([question("a"), question("b")], replies, failed_share=0.5).summary
    assert (summary.diagnostics.cut_replies, summary.failures) == (1, {"too_much_text": 1})
    assert [len(request.material["answer"]) for request in judge_server.requests] == [4000]


def test_a_tracks_own_prompt_is_used_and_named(scored, judge_server):
    usual = scored([question("a")], {"a": [(1, "red ball")]})
    own = scored([question("a")], {"a": [(1, "red ball")]}, options={"coverage_prompt": "Be kind."})
    assert judge_server.requests[-1].instructions.startswith("Be kind.")
    assert own.summary.prompts != usual.summary.prompts


def test_dropped_spans_and_episodes_count_for_nothing(scored):
    questions = [question("a", [(1, 2, "red"), (3, 4, "blue")]), question("b")]
    replies = {"a": [(1, "red")], "b": [(1, "wrong")]}
    assert scored(questions, replies, options={"dropped": ["a, span 2", "b"]}).score == 1


def test_subsets_are_shown_alone_and_the_whole_is_a_mean_over_spans(tmp_path, judge_server):
    write_gold(tmp_path / "set" / "WEB", [question("a", [(1, 2, "red")] * 3)])
    write_gold(tmp_path / "set" / "EGO", [question("b")])
    predictions = write_predictions(tmp_path / "p.jsonl", {"a": [(1, "red")], "b": []})
    outcome = proactiveval.score(tmp_path / "set", predictions)
    assert outcome.subsets().set_index("subset").pauc.to_dict() == {"EGO": 0.25, "WEB": 1}
    assert outcome.metrics["pauc"] == 3.25 / 4
    assert proactiveval.score(tmp_path / "set", predictions, subsets=["WEB"]).score == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"pauc_weight": 0.5}, "add up to 1"), ({"omega": 2}, "omega"), ({"omgea": 0}, "omgea")],
)
def test_wrong_options_are_named(scored, options, message):
    with pytest.raises(InputError, match=message):
        scored([question("a")], {"a": []}, options=options)


def test_gold_without_a_counting_span_gives_no_score(scored):
    with pytest.raises(InputError, match="nothing to score"):
        scored([question("a", [(1, 1.2, "blink")])], {"a": []})


def test_scoring_leaves_the_callers_garbage_collector_as_it_was(scored):
    before = gc.get_threshold()
    scored([question("a")], {"a": []})
    with pytest.raises(InputError):
        scored([question("a")], {"b": []})
    assert gc.get_threshold() == before
