import json
from math import exp

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from proactiveval.errors import InputError
from proactiveval.leaderboard.bootstrap import margin, spreads
from proactiveval.metrics import prs
from tests.support.benches import graded, loaded, p3i_sample, write_json, write_lines, write_p3i
from tests.support.evaluations import question, write_gold, write_predictions


def one_sample(folder, targets, replies, subset="Perception_Object", **options):
    write_p3i(folder, **{subset: [p3i_sample("a", targets)]})
    return graded("p3ibench", folder, {"a": replies}, **options)


def test_the_published_check_of_one_late_reply(tmp_path):
    found = one_sample(tmp_path, [(18.867, "cup")], [(40.2, "Cup!")])
    assert (found.prs_u, found.prs_b, found.score) == approx([0.344160] * 3, abs=5e-7)
    assert found.first_reply_latency == approx(21.333)


def test_the_published_check_of_thirteen_replies(tmp_path):
    times = (4, 27, 46, 65, 68, 150, 166, 185, 204, 224, 242, 259, 277)
    found = one_sample(tmp_path, [(4.889, "cup")], [(time, "cup") for time in times])
    assert (found.prs_u, found.prs_b) == approx((0.025464, 0.073579), abs=5e-7)
    assert (found.prs_u_undivided, found.prs_b_undivided) == approx((exp(-1.10555), exp(-0.04445)))
    [target] = found.grades["a"].targets
    assert (len(target.marks), target.earned) == (13, approx(found.prs_b))


def test_a_reply_goes_to_the_latest_target_or_to_the_nearest(tmp_path):
    targets = [(20, "bowl"), (10, "cup")]
    early_for_the_second = one_sample(tmp_path, targets, [(18, "bowl")])
    assert (early_for_the_second.prs_u, early_for_the_second.prs_b) == approx((0, exp(-0.1) / 2))
    assert one_sample(tmp_path, targets, [(15, "cup")]).prs_b == approx(exp(-0.25) / 2)


def test_an_accent_is_the_same_however_it_is_stored(tmp_path):
    assert one_sample(tmp_path, [(5, "Cafe\u0301")], [(5, "caf\u00e9")]).score == 1


@given(st.lists(st.integers(0, 50), min_size=1).map(sorted), st.integers(0, 60))
def test_matching_agrees_with_a_search_through_all_targets(tenths, moment):
    targets, time = [tenth / 10 for tenth in tenths], moment / 10
    nearest = min(range(len(tenths)), key=lambda index: abs(tenths[index] - moment))
    latest = max((index for index, tenth in enumerate(tenths) if tenth <= moment), default=0)
    assert tenths[prs.nearest_target(targets, time)] == tenths[nearest]
    assert prs.latest_target(targets, time) == latest


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("Silence.", 1),
        ("NO   reply", 1),
        ("<think>a cup?</think> No response!", 1),
        ("cup</think>cup</response> …", 1),
        ("</silence>", 1),
        ("silence, please", 0),
        ("<think>silence</think>cup", 0),
    ],
)
def test_a_sample_with_no_target_wants_silence(tmp_path, text, score):
    found = one_sample(tmp_path, [], [(3, text)])
    assert (found.prs_u, found.prs_b) == (score, score)


def test_start_and_end_are_scored_apart_and_other_replies_are_dropped(tmp_path):
    replies = [(10, "Start."), (11, "it starts"), (12, "end"), (20, "END")]
    targets = [(10, "start"), (20, "end")]
    found = one_sample(tmp_path, targets, replies, "Perception_Event_compositional")
    assert found.score == approx((1 + 1 / 2) / 2)
    assert found.summary.diagnostics.outside_share == 1 / 4


@pytest.mark.parametrize(("text", "score"), [("start", 0), ("End.", 0), ("dropped", 1)])
def test_a_compositional_sample_with_no_target_wants_neither_word(tmp_path, text, score):
    assert one_sample(tmp_path, [], [(3, text)], "Perception_Event_compositional").score == score


def test_a_huge_reply_is_cut_before_it_is_normalized(tmp_path):
    takes_hours_whole = "a" + "\u0301\u0323" * 2_000_000
    found = one_sample(tmp_path, [], [(3, takes_hours_whole), (4, "." * 5000)])
    assert (found.summary.diagnostics.cut_replies, found.summary.diagnostics.replies) == (2, 1)


def test_the_intervention_judge_sees_only_reference_and_reply(tmp_path):
    targets = [(10, "Turn off the stove"), (50, "Close the fridge door")]
    replies = [(10, "Please turn off the stove"), (52, "the fridge door")]
    found = one_sample(tmp_path, targets, replies, "Intervention")
    assert found.score == approx((1 + 0.5 * exp(-0.1)) / 2)
    assert [set(request.material) for request in found.asked] == [{"reference", "answer"}] * 2
    dropped = [found.asked[1].about]
    assert one_sample(tmp_path, targets, replies, "Intervention", dropped=dropped).score == 1


def test_means_are_nested_and_take_the_tasks_that_are_present(tmp_path):
    cup = [(5, "cup")]
    write_p3i(
        tmp_path,
        Prediction_Crime=[p3i_sample(name, cup) for name in "abcd"],
        Perception_Event_atomic=[p3i_sample("e", cup)],
        Perception_Event_eventtype=[p3i_sample(name, cup) for name in "fg"],
    )
    found = graded("p3ibench", tmp_path, dict.fromkeys("aef", cup))
    assert (found.crime, found.event, found.score) == approx((1 / 4, 3 / 4, 1 / 2))
    assert "accident" not in found.summary.metrics
    assert found.summary.subsets["Perception_Event_eventtype"].score == 1 / 2
    task = found.task
    spread = spreads(found.sums, lambda sums: task.benchmark.metrics(sums, task.options))["score"]
    assert 0.1 < margin(spread) < 1


def test_a_failed_sample_earns_nothing_even_where_silence_is_right(tmp_path):
    write_p3i(tmp_path, Prediction_Crime=[p3i_sample("a", []), p3i_sample("b", [(5, "cup")])])
    found = graded("p3ibench", tmp_path, {"a": [], "b": [(5, "cup")]}, failed="ab")
    assert (found.score, found.summary.silence) == (0, 0.5)


def test_prompt_object_and_instruction_arrive_at_zero_and_no_answer_does(tmp_path):
    talk = [
        {"role": "user", "time": 0.4, "content": "Find it."},
        {"role": "assistant", "time": 5, "content": "secret"},
    ]
    sample = p3i_sample("a", [(5, "secret")], 7.3, object="mug", conversation=talk)
    task = loaded("p3ibench", write_p3i(tmp_path, Perception_Object=[sample]))
    [turn] = task.items[0].turns
    assert (turn.time, turn.text) == (0, "Watch closely.\nObject: mug\nFind it.")


def test_frames_come_each_second_from_zero_and_once_more_at_the_duration(tmp_path):
    from tests.support.videos import numbered_video

    write_json(tmp_path / "Intervention/Intervention.json", {"videos": [p3i_sample("a", [], 2.5)]})
    numbered_video(tmp_path / "Intervention/video/A.MP4", 2.5)
    [episode] = loaded("p3ibench", tmp_path).episodes()
    assert list(episode.frames.times) == [0, 1, 2, 2.5]


def test_a_run_of_the_authors_is_read_from_its_folder(tmp_path):
    cup = [(5, "cup")]
    sets = {"Prediction_Crime": [p3i_sample("a", cup)], "Perception_Object": [p3i_sample(7, cup)]}
    said = [{"role": "user", "time": 0, "content": "?"}, {"time": "0:05", "content": "cup"}]
    for name, [sample] in sets.items():
        row = {"question_id": sample["question_id"], "model_response_list": said}
        write_lines(tmp_path / "run" / name / "pred.jsonl", [row])
        write_json(tmp_path / "run" / name / "inputs/annotation.json", {"videos": [sample]})
    assert graded("p3ibench", write_p3i(tmp_path / "data", **sets), tmp_path / "run").score == 1


def test_a_file_as_windows_saves_it_is_the_same_data_set(tmp_path):
    clean = write_p3i(tmp_path / "clean", Prediction_Crime=[p3i_sample("7", [(65, "杯子")])])
    typed = {"videos": [p3i_sample(7, [("1:05", "杯子")], "300")], "task_prompt": "Watch closely."}
    file = tmp_path / "top/inner/prediction_crime/PREDICTION_CRIME.JSON"
    file.parent.mkdir(parents=True)
    file.write_text("\n" + json.dumps(typed, indent=2), "utf-8-sig", newline="\r\n")
    write_json(tmp_path / "top/__MACOSX/Prediction_Crime.json", {})
    assert loaded("p3ibench", tmp_path / "top").version == loaded("p3ibench", clean).version


def test_every_malformed_sample_is_named_with_file_and_id(tmp_path):
    write_p3i(
        tmp_path,
        Prediction_Crime=[p3i_sample("a", [(-1, "cup")]), p3i_sample("b", [], video="../b.mp4")],
        Perception_Event_compositional=[p3i_sample("c", [(1, "middle")])],
        Intervention=[p3i_sample("d", []), p3i_sample("d", [])],
    )
    with pytest.raises(InputError) as refusal:
        loaded("p3ibench", tmp_path)
    for expected in (
        "Prediction_Crime.json, sample 1, id 'a': response[0].time is wrong",
        "Prediction_Crime.json, sample 2, id 'b': '../b.mp4' must be a path inside",
        "compositional.json, sample 1, id 'c': the response at 1 s must say start or end",
        "id 'd': this id already stands at Intervention/Intervention.json",
    ):
        assert expected in str(refusal.value)


@pytest.mark.parametrize("benchmark", ["p3ibench", "ipibench", "svibench"])
def test_the_files_of_another_benchmark_are_refused(tmp_path, benchmark):
    folder = write_gold(tmp_path / "data", [question("q1")])
    with pytest.raises(InputError, match="For another benchmark's files, name that benchmark"):
        loaded(benchmark, folder)
    with pytest.raises(InputError, match=r"anno\.json"):
        loaded(benchmark, folder / "anno.json")


def test_a_reply_past_the_end_is_named(tmp_path):
    write_p3i(tmp_path, Prediction_Crime=[p3i_sample("a", [(5, "cup")])])
    with pytest.raises(InputError, match="id 'a': a reply at 5000 s lies past"):
        graded("p3ibench", tmp_path, write_predictions(tmp_path / "p.jsonl", {"a": [(5000, "x")]}))


def test_sets_may_use_the_same_ids(tmp_path):
    gold = write_p3i(
        tmp_path / "gold",
        Prediction_Crime=[p3i_sample(1, [(5, "theft")]), p3i_sample(2, [])],
        Perception_Object=[p3i_sample(1, [(9, "cup")])],
    )
    said = {"Prediction_Crime/1": [(5, "theft")], "Perception_Object/1": [(19, "cup")], "2": []}
    (by_set := tmp_path / "by-set").mkdir()
    write_predictions(by_set / "mine-Prediction_Crime.jsonl", {1: [(5, "theft")], 2: []})
    write_predictions(by_set / "perception_object.jsonl", {1: [(19, "cup")]})

    for predictions in (write_predictions(tmp_path / "all.jsonl", said), by_set):
        found = graded("p3ibench", gold, predictions)
        assert (found.crime, found.object) == approx((1, exp(-0.5)))
    with pytest.raises(InputError, match="write 'Perception_Object/1' or 'Prediction_Crime/1'"):
        graded("p3ibench", gold, write_predictions(tmp_path / "bare.jsonl", {1: []}))


@pytest.mark.parametrize("role", ["assistant", "Assistant:", "gpt", "model"])
def test_an_answer_in_the_conversation_is_never_played(tmp_path, role):
    sample = p3i_sample("a", [(5, "cup")])
    sample["conversation"].append({"role": role, "time": 0, "content": "cup"})
    [item] = loaded("p3ibench", write_p3i(tmp_path, Prediction_Crime=[sample])).items
    assert [turn.text for turn in item.turns] == ["Watch closely.\nTell me when."]
