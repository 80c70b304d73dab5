"""IPI-Agent's mechanisms, over a scripted model. A frame's bytes name what is in it."""

import json
import re

import pytest

from tests.support.kit import BASELINES, steps_of

THINGS = ("cat", "dog", "sky")
CAT, DOG = "Tell me when a cat comes.", "Tell me when a dog comes."


class Embedder:
    def text(self, text):
        return [float(thing in text) for thing in THINGS]

    def frame(self, frame):
        return self.text(frame.data.decode())


class Model:
    """`sees` is "well", "nothing" or "things": what it answers when asked about an event."""

    def __init__(self, sees="well", captions=None):
        self.sees, self.captions, self.prompts, self.most_frames = sees, captions, [], 0

    def __call__(self, prompt, frames, max_tokens):
        self.prompts.append(prompt)
        self.most_frames = max(self.most_frames, len(frames))
        thing = ([*re.findall("cat|dog", prompt)] or ["nothing"])[-1]
        if "yes or no" in prompt:
            there = [False] + [thing.encode() in frame.data for frame in frames]
            says = {"well": there[-1] and not there[-2], "nothing": False, "things": True}
            return "Yes." if says[self.sees] else "No."
        if "captions" in prompt:
            return self.captions or f"1. A {thing}.\n\n2) The {thing} again."
        if "Which is it" in prompt:
            return "Answer: Cancel." if "Enough" in prompt else "Hmm."
        return thing


@pytest.fixture
def module(load_project):
    return load_project(BASELINES / "ipi-agent")


@pytest.fixture
def agent(module):
    def make(model=None, gate=False, **settings):
        chosen = module("settings").Settings(**{"router": "rules"} | settings)
        return module("agent").Agent(model or Model(), Embedder() if gate else None, chosen)

    return make


def test_two_tasks_fire_on_their_own_events_unless_task_memory_is_off(agent):
    story = [(b"sky", CAT), (b"sky", DOG), (b"cat",), (b"cat",), (b"dog",)]

    assert steps_of(agent(), *story) == {2: "<attention> cat", 4: "<attention> dog"}
    assert steps_of(agent(task_memory=False), *story) == {4: "<attention> dog"}


def test_a_cancellation_ends_the_task_that_it_names_unless_the_router_is_off(agent):
    story = [(b"sky", CAT, DOG), (b"sky", "Stop watching for a cat."), (b"cat",), (b"dog",)]

    assert list(steps_of(agent(), *story)) == [3]
    assert list(steps_of(agent(router="off"), *story)) == [2, 3]


def test_a_change_replaces_the_task(agent):
    story = [(b"sky", CAT), (b"sky", "Instead, tell me when a dog comes."), (b"cat",), (b"dog",)]

    assert steps_of(agent(), *story) == {3: "<attention> dog"}


def test_the_model_routes_and_the_rules_decide_when_it_does_not(agent):
    story = [(b"sky", CAT), (b"cat",), (b"sky", "Enough."), (b"cat",)]

    assert list(steps_of(agent(router="model"), *story)) == [1]


def test_a_question_is_answered_at_once_and_dialogue_memory_resolves_a_reference(agent):
    story = [
        (b"sky",),
        (None, "Where is the dog?"),
        (b"sky", "Tell me when it is back."),
        (b"dog",),
    ]

    assert steps_of(agent(), *story) == {1: "dog", 3: "<attention> dog"}
    assert steps_of(agent(dialogue_memory=False), *story) == {1: "dog"}


def test_the_gate_fires_on_a_sharp_rise_that_the_model_missed(agent):
    story = [(b"sky", CAT), (b"sky",), (b"sky",), (b"sky",), (b"cat",)]

    assert list(steps_of(agent(Model("nothing"), gate=True, theta_high=0.3), *story)) == [4]
    assert steps_of(agent(Model("nothing"), gate=True, theta_high=0.4), *story) == {}
    assert steps_of(agent(Model("nothing")), *story) == {}


def test_the_gate_overrules_the_model_while_the_resemblance_falls(agent):
    story = [(b"cat", CAT), (b"cat",), (b"sky",)]

    assert list(steps_of(agent(Model("things"), gate=True), *story)) == [0, 1]
    assert list(steps_of(agent(Model("things")), *story)) == [0, 1, 2]


def test_any_proposal_can_open_the_gate_and_without_them_the_task_is_the_only_one(agent):
    story = [(b"sky", "Tell me when a pet comes."), (b"dog",)]
    model = Model("nothing", captions="- A cat.\n- A dog.")

    assert list(steps_of(agent(model, gate=True), *story)) == [1]
    assert steps_of(agent(model, gate=True, proposals=1), *story) == {}
    assert steps_of(agent(model, gate=True, proposals=0), *story) == {}


def test_the_model_sees_sixteen_frames_and_an_episode_forgets_the_last(agent):
    model = Model()
    system = agent(model)

    steps_of(system, (b"sky", CAT), *((b"sky %d" % number,) for number in range(20)))

    assert model.most_frames == 16
    assert steps_of(system, (b"sky",), (b"cat",)) == {}


@pytest.mark.parametrize(
    ("turn", "kind"),
    [
        ("Reply <attention> when a red circle appears.", "task"),
        ("Could you let me know when the bus stops?", "task"),
        ("What colour is the shape?", "question"),
        ("Cancel that: stop watching for shapes.", "cancel"),
        ("Instead, reply <attention> when a blue square appears.", "change"),
    ],
)
def test_the_rules(module, turn, kind):
    assert module("routing").route_by_rules(turn).value == kind


def test_settings_come_from_the_environment(module, monkeypatch):
    read = module("settings").Settings.from_environment
    for name, value in {"GATE": "False", "TASK_MEMORY": "0", "THETA_HIGH": "1"}.items():
        monkeypatch.setenv(name, value)
    assert (read().gate, read().task_memory, read().theta_high) == (False, False, 1.0)

    monkeypatch.setenv("GATE", "nope")

    with pytest.raises(SystemExit, match="GATE must be true or false"):
        read()


def test_calibration_leaves_out_the_frames_of_an_event(agent, module, tmp_path):
    frames = tmp_path / "Image/Proactive_Monitoring/Timing/1"
    frames.mkdir(parents=True)
    for second in range(30):
        (frames / f"{second}.png").write_bytes(b"cat" if second >= 9 else b"sky")
    item = {"id": 1, "question": [{"text": CAT}], "answer": [{"trigger_time": 9, "end_time": 10}]}
    gold = tmp_path / "Benchmark/Proactive_Monitoring/Timing.json"
    gold.parent.mkdir(parents=True)
    gold.write_text(json.dumps([item]))

    rises = list(module("calibrate").quiet_rises(agent(gate=True), tmp_path))

    # The window's mean still turns towards the cat at 11 s and 12 s.
    turning = [3 / 10**0.5 - 0.5**0.5, 1 - 3 / 10**0.5]
    assert rises == pytest.approx([0] * 8 + turning + [0] * 17)
    assert module("calibrate").theta_high(agent(gate=True), tmp_path) == pytest.approx(
        0.7 * turning[1]
    )


@pytest.mark.parametrize("subtitle", ["Subtitle: Where is the dog?", "Subtitle: A dog instead."])
def test_agent_does_not_route_subtitles(agent, subtitle):
    steps = [(b"sky", CAT), (b"sky", subtitle), (b"dog",), (b"cat",)]

    assert steps_of(agent(), *steps) == {3: "<attention> cat"}
