import pytest
from hypothesis import given
from hypothesis import strategies as st

from proactiveval.kit.check import Report
from proactiveval.kit.conditions import Conditions, Workload
from proactiveval.kit.diagnosis import margins, memory_use, projection
from proactiveval.kit.findings import Finding, Measurements
from proactiveval.kit.phase_conditions import coarse
from proactiveval.kit.wording import describe
from proactiveval.sandbox_runner.limits import Limits
from tests.support.evaluations import question, write_dataset
from tests.support.platform import api_client

MEASURED = Measurements(start_seconds=600, step_seconds=0.8, memory=1, steps=9, replies=1)
RUN = [Workload(split="public", steps=1000, starts=40)]


def test_every_restart_is_counted():
    assert projection(MEASURED, Conditions(workloads=RUN)) == {"public": 40 * 600 + 800}


def test_in_real_time_the_videos_set_the_pace():
    conditions = Conditions(workloads=RUN, real_time=True)

    assert projection(MEASURED, conditions) == {"public": 40 * 600 + 500}
    assert [found.kind for found in margins(MEASURED, conditions, True)] == [
        "slow_start",
        "skips_frames",
    ]


@pytest.mark.parametrize("comparable", [True, False])
def test_only_a_comparable_trial_can_fail_on_its_projection(comparable):
    conditions = Conditions(workloads=RUN, limits=Limits(start_seconds=3600, run_seconds=7200))

    [found] = margins(MEASURED, conditions, comparable)

    assert (found.kind, found.fatal) == ("slow_run", comparable)
    assert "6.9 h, of 2 h" in found.cause and "smaller model" in found.fix


def test_a_failure_without_the_tracks_gpus_does_not_foretell_one_with_them():
    slow = Finding(kind="step_timeout", fatal=True, cause="Too slow.", fix="Hurry.")
    no_gpu = Finding(kind="other_gpus", fatal=False, cause="It had none.", fix="Add one.")
    report = Report(image="owl", conditions=Conditions(phase="demo/dev"), findings=[slow])
    assert describe(report).endswith("owl would fail under the limits of demo/dev.")

    report.findings.append(no_gpu)

    assert describe(report).endswith("With them, it may pass.")


@given(st.integers(1, 10**9))
def test_a_total_is_rounded_up_to_two_figures(count):
    assert count <= coarse(count) <= 1.1 * count
    assert len(str(coarse(count)).rstrip("0")) <= 2


def test_a_team_learns_only_coarse_totals_of_a_hidden_split(new_contest, app, tmp_path):
    contest = new_contest()
    thrice = [question(f"secret-{n}", video="secret.mp4", asks="A secret?") for n in range(3)]
    hidden = write_dataset(tmp_path / "hidden", thrice, seconds=19, first_salt=7)
    settings = contest.opened.settings()
    splits = settings["phases"][0]["scoring"]["splits"]
    splits["private"]["dataset"] = contest.opened.add_dataset(hidden)
    contest.opened.apply(settings)

    told = api_client(app, contest.alice.user).get("/api/v1/tracks/demo/phases/dev/conditions")

    assert told.json["workloads"] == [
        {"split": "public", "steps": 100, "starts": 1},
        {"split": "private", "steps": 200, "starts": 3},
    ]
    assert "secret" not in told.text


def test_memory_is_shown_in_the_unit_of_its_limit():
    assert memory_use(3 * 2**29, Limits().memory) == "1.5 GiB of 32.0 GiB"
