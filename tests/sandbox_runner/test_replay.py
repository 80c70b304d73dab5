"""The replay loop's own duties, shown with local processes."""

import os
import sys
import threading
import time
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proactiveval.errors import Failure, PlatformFault, Stopped, SystemFault
from proactiveval.sandbox_runner.conversation import Conversation
from proactiveval.sandbox_runner.episode import Turn
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.process import ProcessSandbox
from proactiveval.sandbox_runner.protocol import clean_reply
from proactiveval.sandbox_runner.replay import replay
from proactiveval.sandbox_runner.schedule import moments
from proactiveval.sandbox_runner.system_log import SystemLog
from tests.support.sandboxes import byte_episode, played, process_sandbox, said

PARROT = "from proactiveval_sdk import run; run(lambda step: ''.join(step.messages))"


class Watched:
    """A sandbox that notes what is asked of its instances."""

    def __init__(self, sandbox):
        self.sandbox, self.calls = sandbox, []

    def launch(self, limits, stop):
        instance = self.sandbox.launch(limits, stop)
        release, close = instance.release, instance.close
        self.calls.append("launch")
        instance.release = lambda: (release(), self.calls.append("release"))
        instance.close = lambda: (close(), self.calls.append("closed"))[0]
        return instance


@given(
    st.integers(0, 6),
    st.lists(st.tuples(st.integers(0, 40).map(lambda n: n / 10), st.booleans()), max_size=8),
)
def test_every_turn_comes_once_with_the_first_step_at_or_after_its_time(count, timings):
    turns = [Turn(time, str(n), own) for n, (time, own) in enumerate(sorted(timings))]
    frame_times = [0.5 * (index + 1) for index in range(count)]

    steps = list(moments(frame_times, turns))

    assert [step.time for step in steps] == sorted(step.time for step in steps)
    assert [step.frame for step in steps if step.frame is not None] == list(range(count))
    assert [text for step in steps for text in step.messages] == [turn.text for turn in turns]
    for step in steps:
        for turn in (turns[int(text)] for text in step.messages):
            assert step.time == min(other.time for other in steps if other.time >= turn.time)
            assert not turn.own_step or (step.time, step.frame) == (turn.time, None)


def test_rounding_does_not_delay_a_turn():
    assert next(moments([0.3], [Turn(0.1 + 0.2, "now")])).messages == ("now",)


def test_replies_are_cleaned_and_cuts_are_counted(make_process_sandbox):
    episode = byte_episode("a", Turn(0, " "), Turn(0.5, "too long"), Turn(1, "ok"))

    sandbox = make_process_sandbox(PARROT)

    transcript = played([episode], sandbox, clean=lambda text: clean_reply(text, 3))["a"]

    assert said(transcript) == [(0.5, "too"), (1.0, "ok")]
    assert transcript.cut_replies == 1


def test_a_question_has_longer_than_a_frame(make_process_sandbox):
    sandbox = make_process_sandbox("""
        import time
        from proactiveval_sdk import run
        run(lambda step: time.sleep(120 if step.time else 1.5) or "slowly")
    """)

    transcript = played([byte_episode("a", "q")], sandbox, limits={"step_seconds": 1})["a"]

    assert [reply.text for reply in transcript.replies] == ["slowly"]
    assert transcript.failed == Failure.STEP_TIMEOUT
    assert transcript.step_seconds >= 1.5


def test_time_for_which_the_platform_was_suspended_is_not_the_systems(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("proactiveval.sandbox_runner.conversation.monotonic", lambda: clock.now)
    outputs = iter([b'{"type":"ready","protocol":1}\n', b"", b'{"seq":1,"text":"in time"}\n'])

    def read_after_an_hour(timeout, writing):
        clock.now += 3600
        return next(outputs), b""

    instance = SimpleNamespace(write=len, read=read_after_an_hour)
    conversation = Conversation(instance, Limits(), print, threading.Event())
    conversation.send(b"a step")

    assert conversation.answer(allowed=30) == "in time"


def test_output_that_the_last_answer_overtook_is_logged():
    log = []
    instance = SimpleNamespace(
        write=len,
        read=lambda timeout, writing: (b'{"seq":1}\n{ half', b""),
        close=lambda: (b" a line", b" and the last"),
    )
    conversation = Conversation(instance, Limits(), log.append, threading.Event())

    conversation.start(0.5)
    conversation.close()

    assert b"".join(log) == b"{ half a line and the last"


def test_answering_twice_is_a_protocol_error(make_process_sandbox):
    sandbox = make_process_sandbox("""
        import os
        from wire import messages
        for message in messages():
            os.write(1, b'{"seq":%d}\\n{"seq":%d}\\n' % (message["seq"], message["seq"] + 1))
    """)

    assert played([byte_episode("a")], sandbox)["a"].failed == Failure.PROTOCOL_ERROR


def test_an_instance_is_released_before_the_next_and_closed_before_the_end(make_process_sandbox):
    sandbox = Watched(make_process_sandbox(PARROT))

    played([byte_episode(str(n), video="v") for n in range(4)], sandbox)

    launches = [n for n, call in enumerate(sandbox.calls) if call == "launch"]
    assert all("release" in sandbox.calls[a:b] for a, b in pairwise(launches))
    assert len(launches) == sandbox.calls.count("closed") == 4


def test_record_is_never_concurrent_and_its_error_ends_the_replay(make_process_sandbox):
    sandboxes = [Watched(make_process_sandbox(PARROT)) for _ in range(3)]
    alone, recorded = threading.Lock(), []

    def record(transcript):
        assert alone.acquire(blocking=False)
        time.sleep(0.01)
        recorded.append(transcript)
        alone.release()
        if len(recorded) == 12:
            raise PlatformFault("the lease is lost")

    episodes = [byte_episode(str(n)) for n in range(60)]
    with pytest.raises(PlatformFault, match="lease"):
        replay(episodes, sandboxes, limits=Limits(), seed=0, record=record)

    assert len(recorded) == 12
    assert all(s.calls.count("launch") == s.calls.count("closed") for s in sandboxes)


def test_nothing_is_launched_once_stopped_or_out_of_time_or_done():
    sandbox, stop = Watched(None), threading.Event()
    stop.set()

    with pytest.raises(Stopped):
        played([byte_episode("a")], sandbox, stop=stop)
    with pytest.raises(SystemFault, match="used up"):
        played([byte_episode("a")], sandbox, seconds_used=1e9)
    assert played([], sandbox, seconds_used=1e9) == {}
    assert sandbox.calls == []


def test_a_long_log_keeps_its_beginning_and_end():
    pieces = []
    log = SystemLog(pieces.append, limit=16)

    for byte in "猫 begins, goes on and on and ends".encode():
        log.add(bytes([byte]))
    log.close()

    assert "".join(pieces) == "猫 begins, \n[19 bytes of log left out]\nends"


def test_a_mistyped_command_is_named():
    with pytest.raises(SystemFault, match="Cannot run 'pyhton'") as caught:
        played([byte_episode("a")], ProcessSandbox(["pyhton", "system.py"]))

    assert caught.value.category == Failure.START_FAILED


def test_a_process_is_not_given_the_platforms_settings(make_process_sandbox):
    sandbox = make_process_sandbox("""
        import os
        from proactiveval_sdk import run
        run(lambda step: str([name for name in os.environ if name.startswith("PROACTIVEVAL")]))
    """)

    assert "PROACTIVEVAL_HOME" in os.environ
    assert said(played([byte_episode("a", frames=1)], sandbox)["a"]) == [(0.0, "[]")]


def test_a_commands_identity_follows_its_code(tmp_path):
    before = process_sandbox(tmp_path, PARROT).identity
    assert process_sandbox(tmp_path, PARROT).identity == before

    (tmp_path / "model.py").write_text("threshold = 2")

    assert process_sandbox(tmp_path, PARROT).identity != before
    assert ProcessSandbox([sys.executable, "-c", "x" * 5000]).identity


def test_waiting_for_an_episode_to_be_stored_is_not_the_systems_time(tmp_path, monkeypatch):
    clock, charges = SimpleNamespace(now=0.0), []
    monkeypatch.setattr("proactiveval.sandbox_runner.meter.monotonic", lambda: clock.now)

    def record_in_an_outage(_transcript):
        time.sleep(1)
        clock.now += 0.5

    sandboxes, limits = [process_sandbox(tmp_path, PARROT)], Limits(start_seconds=120)
    episodes = [byte_episode("a")]
    replay(
        episodes, sandboxes, limits=limits, seed=0, record=record_in_an_outage, spent=charges.append
    )

    assert charges == []
