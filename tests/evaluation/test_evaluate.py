import json
import os
import signal
import subprocess
import time

import pytest

import proactiveval
from proactiveval.errors import InputError, JudgeError, OverBudget, SystemFault
from tests.support.benches import p3i_sample, write_p3i
from tests.support.evaluations import (
    cli_arguments,
    cli_json,
    command_for,
    question,
    run_cli,
    write_dataset,
    write_gold,
    write_predictions,
)
from tests.support.judge_server import Fault, by_shared_words
from tests.support.videos import numbered_video

# It logs each question that it is asked, and gives the right answer at 2 s.
ANSWERS = """
    if step.messages:
        print("asked", step.question)
    return "a red ball" if step.time == 2 else None
"""
RIGHT_AT_TWO = 0.9 * (0.5 * 0.5 + 2 * 3.5) / 8 + 0.1


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "set", [question(name, asks=name) for name in "abcd"])


@pytest.fixture
def evaluate(tmp_path, dataset, judge_server):
    def run(body=ANSWERS, **settings):
        command = command_for(tmp_path / "system", body)
        return proactiveval.evaluate(dataset, tmp_path / "out", command=command, **settings)

    return run


def questions_asked(out):
    lines = (out / "system.log").read_text().splitlines()
    return [line.removeprefix("asked ") for line in lines if line.startswith("asked ")]


def rows(out):
    return [json.loads(line) for line in (out / "predictions.jsonl").read_text().splitlines()]


def test_evaluate_and_then_score_print_the_same_result(tmp_path, dataset, judge_server):
    command, out = command_for(tmp_path / "system", ANSWERS), tmp_path / "out"
    played = cli_json("evaluate", "--dataset", dataset, "--command", command, "--out", out)
    scored = cli_json("score", "--gold", dataset, "--predictions", out / "predictions.jsonl")
    assert played["score"] == pytest.approx(RIGHT_AT_TWO)
    assert played["judge"] == "gemini:gemini-3.1-flash-lite"
    for name in ("benchmark", "judge", "score", "metrics", "subsets", "prompts", "dataset"):
        assert scored[name] == played[name]
    assert (played["judge_usage"]["calls"], scored["judge_usage"]["calls"]) == (4, 0)


def test_a_killed_run_goes_on_from_its_finished_episodes(tmp_path, dataset, judge_server):
    out, gate = tmp_path / "out", tmp_path / "gate"
    stalls_on_the_third = f"""
    if step.messages:
        globals()["seen"] = globals().get("seen", 0) + 1
        while seen == 3 and not os.path.exists({str(gate)!r}):
            time.sleep(0.02)"""
    command = command_for(tmp_path / "system", stalls_on_the_third + ANSWERS)
    arguments = ("evaluate", "--dataset", dataset, "--command", command, "--out", out)
    with subprocess.Popen(cli_arguments(*arguments)) as killed:
        journal = out / "predictions.jsonl"
        while not journal.exists() or journal.read_text().count("\n") < 2:
            assert killed.poll() is None
            time.sleep(0.02)
        killed.send_signal(signal.SIGKILL)
    gate.touch()
    finished = {row["question_id"] for row in rows(out)}
    with journal.open("a") as torn:
        torn.write('{"question_id": "c", "model_resp')
    (out / "system.log").unlink()

    assert cli_json(*arguments)["score"] == pytest.approx(RIGHT_AT_TWO)
    assert sorted(questions_asked(out)) == sorted(set("abcd") - finished)
    assert len(rows(out)) == 4


def test_another_system_or_schedule_starts_again_and_keeps_the_old_run(tmp_path, evaluate):
    out = tmp_path / "out"
    evaluate()
    assert evaluate().score == pytest.approx(RIGHT_AT_TWO)
    assert len(questions_asked(out)) == 4
    assert evaluate(schedule={"interval": 1.5}).score == pytest.approx(0.325)
    assert evaluate("return None").score == pytest.approx(0.325)
    assert [len(rows(earlier)) for earlier in out.glob("earlier-*")] == [4, 4]


def test_a_failed_episode_is_played_again_only_under_other_limits(tmp_path, evaluate):
    crashes_on_b = ANSWERS.replace("    return", '    assert step.question != "b"\n    return')
    outcome = evaluate(crashes_on_b, failed_share=0.25)
    assert outcome.score == pytest.approx(RIGHT_AT_TWO * 3 / 4)
    assert {row["question_id"]: row.get("failed") for row in rows(tmp_path / "out")}[
        "b"
    ] == "crashed"
    with pytest.raises(SystemFault, match=r"(?s)crashed: 1 of 4 .* 5% allowed.*system\.log"):
        evaluate(crashes_on_b)
    assert len(questions_asked(tmp_path / "out")) == 4
    evaluate(crashes_on_b, failed_share=0.25, limits={"step_seconds": 60})
    assert questions_asked(tmp_path / "out")[4:] == ["b"]


def test_several_sandboxes_give_the_result_of_one(evaluate):
    assert evaluate(parallel=3).score == pytest.approx(RIGHT_AT_TWO)


def test_judging_overlaps_the_replay(tmp_path, evaluate, judge_server):
    judged = tmp_path / "judged"
    judge_server.decide = lambda *asked: judged.touch() or by_shared_words(*asked)
    waits_for_a_verdict = f"""
    while step.messages and globals().get("played") and not os.path.exists({str(judged)!r}):
        time.sleep(0.02)
    globals()["played"] = True"""
    assert evaluate(waits_for_a_verdict + ANSWERS).score == pytest.approx(RIGHT_AT_TWO)


def test_a_judge_outage_gives_no_number_and_loses_no_episode(tmp_path, evaluate, judge_server):
    judge_server.decide = lambda *_: Fault(503)
    with pytest.raises(JudgeError, match="503"):
        evaluate()
    assert len(rows(tmp_path / "out")) == 4
    judge_server.decide = by_shared_words
    assert evaluate().score == pytest.approx(RIGHT_AT_TWO)
    assert len(questions_asked(tmp_path / "out")) == 4


def test_the_budget_stops_the_scoring(evaluate, judge_server):
    with pytest.raises(OverBudget):
        evaluate(budget={"calls": 2})
    assert len(judge_server.requests) <= 2


def test_two_runs_cannot_share_a_folder(tmp_path, evaluate):
    from proactiveval.errors import Conflict
    from proactiveval.evaluation.journal import journal_in

    with journal_in(tmp_path / "out", {}, ""), pytest.raises(Conflict, match="Another evaluation"):
        evaluate()


def test_without_gold_there_are_predictions_and_no_score(tmp_path):
    unanswered = {key: value for key, value in question("a").items() if key != "answer"}
    dataset = write_dataset(tmp_path / "set", [unanswered])
    command = command_for(tmp_path / "system", ANSWERS)
    printed = cli_json("evaluate", "--dataset", dataset, "--command", command, "--out", tmp_path)
    assert printed["score"] is None
    assert rows(tmp_path)[0]["model_response_list"] == [{"time": 2, "content": "a red ball"}]


def test_the_table_has_a_row_per_subset_and_says_that_local_is_practice(tmp_path):
    write_dataset(tmp_path / "set" / "[red]WEB", [question("a")])
    write_dataset(tmp_path / "set" / "EGO", [question("b")], first_salt=1)
    command = command_for(tmp_path / "system", "return None")
    done = run_cli(
        "evaluate", "--dataset", tmp_path / "set", "--command", command, "--out", tmp_path
    )
    scored = [
        line.split()[1] for line in done.stdout.splitlines() if "│" in line and "32.50" in line
    ]
    assert scored == ["EGO", "[red]WEB", "Overall"]
    assert "Judge: local (a practice score" in done.stdout
    assert "Playing: 2/2" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either an image or a command"),
        (["--command", "no-such-program"], "Cannot run 'no-such-program'"),
        (["--command", "true", "--judge", "gemini"], "Set GEMINI_API_KEY"),
        (["--command", "true", "--limit", "memory=lots"], "memory is wrong"),
        (["--command", "true", "--benchmark", "other"], "There is no benchmark 'other'"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(tmp_path, dataset, arguments, message):
    done = run_cli("evaluate", "--dataset", dataset, "--out", tmp_path / "out", *arguments)
    assert done.returncode == 1
    assert message in done.stderr and "Traceback" not in done.stderr


def test_a_container_is_scored_on_the_real_clips(tmp_path, shared_data, system_image):
    image = system_image(
        "from proactiveval_sdk import run\n"
        "run(lambda step: 'A red car is driving up the road.' if step.time == 15 else None)"
    )
    clips = shared_data / "clips"
    printed = cli_json("evaluate", "--dataset", clips, "--image", image, "--out", tmp_path / "out")
    assert (printed["episodes"], printed["failures"], printed["judge"]) == (7, {}, "local")
    assert printed["score"] > printed["silence"]
    assert sorted(row["steps"] for row in rows(tmp_path / "out")) == [60] * 2 + [79] * 2 + [278] * 3


def test_a_long_chain_of_thought_costs_no_answer(tmp_path):
    folder = write_p3i(tmp_path / "set", Prediction_Crime=[p3i_sample("a", [(2, "cup")], 4)])
    numbered_video(folder / "Prediction_Crime/videos/a.mp4", seconds=4)
    thinks = "return '<think>' + 'Hm. ' * 2000 + '</think>' + ('cup' if step.time == 2 else '')"
    command = command_for(tmp_path / "system", thinks)

    outcome = proactiveval.evaluate(folder, tmp_path / "out", command=command, benchmark="p3ibench")

    assert (outcome.score, outcome.summary.diagnostics.cut_replies) == (1, 0)
    assert rows(tmp_path / "out")[0]["model_response_list"] == [{"time": 2, "content": "cup"}]


def test_a_run_without_a_score_says_how_to_go_on(tmp_path, evaluate, caplog):
    crashes_on_b = 'assert step.question != "b"'
    with pytest.raises(SystemFault, match=r"(?s)--failed-share 1.*delete .*predictions\.jsonl"):
        evaluate(crashes_on_b)
    assert not caplog.messages

    assert evaluate(crashes_on_b, failed_share=1).score == pytest.approx(0.9 * 0.25 * 3 / 4)
    assert "4 of 4 episodes are kept from the last run, 1 of them failed" in caplog.text
    with pytest.raises(SystemFault, match="--failed-share 1"):
        proactiveval.score(tmp_path / "set", tmp_path / "out/predictions.jsonl")


@pytest.mark.parametrize("started_by", ["python", "a shell script"])
def test_a_change_in_the_systems_package_starts_the_run_again(tmp_path, dataset, started_by):
    folder = tmp_path / "system"
    command = command_for(folder, "from model.head import WAIT\nprint('waits', WAIT)")
    if started_by == "a shell script":
        (folder / "run.sh").write_text(command)
        command = f"sh {folder}/run.sh"
    (folder / "model").mkdir()
    for wait in (1, 22):
        (folder / "model/head.py").write_text(f"WAIT = {wait}")
        proactiveval.evaluate(dataset, tmp_path / "out", command=command)

    assert "waits 22" in (tmp_path / "out/system.log").read_text()


@pytest.mark.parametrize("setting", [{"judge_concurrency": -1}, {"failed_share": float("nan")}])
def test_senseless_terms_are_refused(evaluate, setting):
    with pytest.raises(InputError, match=f"{next(iter(setting))} is wrong"):
        evaluate(**setting)


def test_ctrl_c_keeps_finished_episodes_and_blames_no_system(tmp_path, dataset, judge_server):
    stalls_on_the_second = """
    globals()["seen"] = globals().get("seen", 0) + len(step.messages)
    if seen == 2:
        print("stalled")
        time.sleep(600)"""
    command, out = command_for(tmp_path / "system", stalls_on_the_second), tmp_path / "out"
    arguments = cli_arguments("evaluate", "--dataset", dataset, "--command", command, "--out", out)
    as_at_a_terminal = {
        "process_group": 0,
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **as_at_a_terminal) as run:
        while (
            not (out / "system.log").exists() or "stalled" not in (out / "system.log").read_text()
        ):
            assert run.poll() is None
            time.sleep(0.02)
        os.killpg(run.pid, signal.SIGINT)
        printed = run.communicate()[1]

    assert run.returncode == 130 and "Traceback" not in printed
    assert [row.get("failed") for row in rows(out)] == [None]


def test_episodes_and_spans_are_dropped_from_the_command_line(tmp_path):
    gold = write_gold(tmp_path / "set", [question(name) for name in "abc"])
    file = write_predictions(tmp_path / "p.jsonl", {"a": []})
    score = ("score", "--gold", gold, "--predictions", file)

    assert cli_json(*score, "--option", "dropped=a", "--option", "dropped=b")["episodes"] == 1
    assert proactiveval.score(gold, file, options={"dropped": "a, span 1"}).summary.episodes == 3
    with pytest.raises(InputError, match="dropped names 'A', and the data set has no such"):
        proactiveval.score(gold, file, options={"dropped": ["A"]})


def test_a_journal_over_the_file_limit_is_resumed_and_scored(tmp_path, evaluate, monkeypatch):
    predictions = evaluate().predictions
    gold_size = (tmp_path / "set/anno.json").stat().st_size
    predictions.write_text(predictions.read_text().replace("\n", " " * (gold_size // 2) + "\n"))
    monkeypatch.setattr("proactiveval.benchmarks.files.LARGEST_FILE", gold_size)

    assert evaluate().score == pytest.approx(RIGHT_AT_TWO)
    assert len(questions_asked(tmp_path / "out")) == 4
    assert proactiveval.score(tmp_path / "set", predictions).score == pytest.approx(RIGHT_AT_TWO)
    with predictions.open("a") as file:
        file.write("x" * (gold_size + 1))
    with pytest.raises(InputError, match="line 5 is over the limit"):
        proactiveval.score(tmp_path / "set", predictions)
