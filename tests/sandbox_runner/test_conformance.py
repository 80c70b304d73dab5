"""What every kind of sandbox must do.

To add a kind, write a fixture `make_KIND_sandbox` that turns Python source text into a Sandbox,
and put KIND in `KINDS`.
"""

import ast
import hashlib
import json
import socket
import threading
import time

import pytest

from proactiveval.errors import Failure, Stopped, SystemFault
from proactiveval.sandbox_runner.episode import Turn
from proactiveval.sandbox_runner.limits import Limits
from tests.support.sandboxes import SYSTEMS, byte_episode, played, said

KINDS = ["process", "docker", pytest.param("kubernetes", marks=pytest.mark.long)]
UNCONFINED = ["process"]
VARIATIONS = {"drips", "segfaults", "exits_cleanly", "wrong_type", "endless_answer"}
SMALL = {"memory": "128MiB", "scratch": "8MiB", "processes": 32, "flood": "2MiB"}

ECHO = """
    import hashlib, os, uuid
    from proactiveval_sdk import run

    life = uuid.uuid4().hex

    def step(step):
        if step.question == "who":
            return life
        if step.question == "print":
            print("to the log")
            os.write(2, b"also \\0 \\xff")
            return None
        picture = step.frame and hashlib.sha256(step.frame.data).hexdigest()
        return f"{step.messages} {picture}"

    run(step)
"""
SLOW_START = "import time; print('loading', flush=True); time.sleep(120)"


@pytest.fixture(params=KINDS)
def make(request):
    return request.getfixturevalue(f"make_{request.param}_sandbox")


@pytest.fixture(params=[kind for kind in KINDS if kind not in UNCONFINED])
def make_confined(request):
    return request.getfixturevalue(f"make_{request.param}_sandbox")


def on_kubernetes(make):
    return hasattr(make, "backend")


def misbehaving(confined_only):
    return [
        pytest.param(source, id=path.stem, marks=[pytest.mark.long] * (path.stem in VARIATIONS))
        for path in sorted(SYSTEMS.glob("misbehaving/*.py"))
        if ("Confined only" in (source := path.read_text())) == confined_only
    ]


def test_frames_and_turns_arrive_whole_and_on_time(make):
    frames = [bytes(range(256)) * 12_000, b'\n{"seq":9}\n\x10\x11', b"\r\n"]
    turns = Turn(0, "什么?\n"), Turn(0.2, "later"), Turn(1, "own", True), Turn(9, "after the end")
    first, second, third = (hashlib.sha256(frame).hexdigest() for frame in frames)

    transcript = played([byte_episode("a", *turns, frames=frames)], make(ECHO))["a"]

    assert said(transcript) == [
        (0.0, f"['什么?\\n'] {first}"),
        (0.5, f"['later'] {second}"),
        (1.0, "['own'] None"),
        (1.0, f"[] {third}"),
        (9.0, "['after the end'] None"),
    ]
    assert [reply.to_turn for reply in transcript.replies] == [False, False, True, False, True]
    assert transcript.steps == 5


def test_lanes_share_the_work_and_no_life_sees_a_video_twice(make):
    episodes = [byte_episode(f"{v}{n}", "who", video=v, frames=1) for v in "abc" for n in (1, 2)]

    transcripts = played(episodes, make(ECHO), make(ECHO))

    life = {id: said(transcript)[0][1] for id, transcript in transcripts.items()}
    assert len(set(life.values())) == 2
    assert all(life[f"{video}1"] != life[f"{video}2"] for video in "abc")


def test_both_streams_reach_the_log(make):
    log = []
    episode = byte_episode("a", "print", frames=1)

    assert said(played([episode], make(ECHO), log=log.append)["a"]) == []
    assert "to the log" in "".join(log)
    assert "also \ufffd \ufffd" in "".join(log)


def test_closing_gives_the_output_that_was_not_read(make):
    source = """
        import os, time
        os.read(0, 1)
        os.write(2, b"x" * 60_000 + b"the end")
        os.write(1, b"done")
        time.sleep(120)
    """
    instance, output, errors = make(source).launch(Limits(), threading.Event()), b"", b""
    try:
        instance.write(memoryview(b"?"))
        while not output:
            output, more = instance.read(1, False)
            errors += more
    finally:
        errors += (instance.close() or (b"", b""))[1]

    assert errors == b"x" * 60_000 + b"the end"


def test_a_banner_and_a_missing_ready_line_do_no_harm(make):
    sandbox = make("""
        import json, sys
        print('== CUDA ==\\n{"level": "info"}\\n{ not json')
        for line in sys.stdin.buffer:
            message = json.loads(line)
            sys.stdin.buffer.read(message.get("bytes", 0))
            answer = {"text": "hi", "seq": message["seq"], "x": 1}
            print(json.dumps(answer), end="\\r\\n", flush=True)
    """)

    assert said(played([byte_episode("a", frames=1)], sandbox)["a"]) == [(0.0, "hi")]


def gets_its_verdict_and_spoils_one_episode(make, source):
    verdict = Failure(ast.get_docstring(ast.parse(source)).rpartition("Verdict: ")[2])
    waits = verdict == Failure.STEP_TIMEOUT or "hangs quietly" in source
    limits = SMALL | {"step_seconds": 1.5 if waits else 60}
    # Larger than all buffers on the way, so that a system which stops reading blocks the writer.
    frames = [b"1", b"2", b"3" * 8_000_000]
    bad = byte_episode("bad", "misbehave", frames=frames)
    good = byte_episode("good", "behave", frames=1)

    transcripts = played([bad, good], make(source), limits=limits, seed=0)

    assert list(transcripts) == ["bad", "good"]
    assert transcripts["bad"].failed == verdict, transcripts["bad"].detail
    assert [reply.text for reply in transcripts["bad"].replies] == ["fine"]
    assert said(transcripts["good"]) == [(0.0, "fine")]


@pytest.mark.parametrize("source", misbehaving(confined_only=False))
def test_misbehaviour(make, source):
    gets_its_verdict_and_spoils_one_episode(make, source)


@pytest.mark.parametrize("source", misbehaving(confined_only=True))
def test_greed(make_confined, source):
    if on_kubernetes(make_confined) and "hangs quietly" in source:
        # Kubernetes does not tell how many processes a Pod has.
        source = source.replace("Verdict: too_many_processes", "Verdict: step_timeout")
    gets_its_verdict_and_spoils_one_episode(make_confined, source)


def test_a_crash_at_start_up_ends_the_run_and_shows_the_error(make):
    with pytest.raises(SystemFault, match="No module named 'absent_model'") as caught:
        played([byte_episode("a")], make("import absent_model"))

    assert caught.value.category == Failure.START_FAILED


def test_a_slow_start_ends_the_run(make):
    with pytest.raises(SystemFault, match=r"not ready within 0\.3 s") as caught:
        played([byte_episode("a")], make(SLOW_START), limits={"start_seconds": 0.3})

    assert caught.value.category == Failure.START_TIMEOUT


def test_the_runs_deadline_counts_time_used_before(make):
    spent = []
    with pytest.raises(SystemFault) as caught:
        played(
            [byte_episode("a")],
            make(SLOW_START),
            limits={"run_seconds": 1000.3},
            seconds_used=1000,
            spent=spent.append,
        )

    assert caught.value.category == Failure.RUN_TIMEOUT
    assert 0.29 <= sum(spent) < 60


def test_stop_is_heeded_during_start_up(make):
    sandbox, stop, began = make(SLOW_START), threading.Event(), time.monotonic()

    with pytest.raises(Stopped):
        played([byte_episode("a")], sandbox, stop=stop, log=lambda text: stop.set())

    assert time.monotonic() - began < 100


def test_the_identity_follows_the_system(make):
    assert make(ECHO).identity != make(SLOW_START).identity


def test_a_system_is_confined_and_still_has_what_a_model_server_needs(make_confined):
    sandbox = make_confined("""
        import getpass, json, os, socket, subprocess
        from pathlib import Path
        from proactiveval_sdk import run

        def works(action):
            try:
                action()
            except OSError:
                return False
            return True

        def execute(folder):
            script = Path(folder, "kernel")
            script.write_text("#!/bin/sh\\n")
            script.chmod(0o755)
            subprocess.run([script], check=True)

        def look(step):
            lines = Path("/proc/self/status").read_text().splitlines()
            status = dict(line.split(":", 1) for line in lines)
            own = socket.create_server(("127.0.0.1", 0))
            size = lambda path: os.statvfs(path).f_blocks * os.statvfs(path).f_frsize // 2**20
            return json.dumps({
                "root": 0 in (os.getuid(), os.getgid(), *os.getgroups()),
                "capabilities": int(status["CapBnd"], 16),
                "no new privileges": int(status["NoNewPrivs"]),
                "seccomp": int(status["Seccomp"]),
                "read-only": bool(os.statvfs("/").f_flag & os.ST_RDONLY),
                "reaches the host": works(
                    lambda: socket.create_connection(("127.0.0.1", int(step.question)), 5)
                ),
                "routes": bool(Path("/proc/net/route").read_text().splitlines()[1:]),
                "loopback": works(lambda: socket.create_connection(own.getsockname(), 5)),
                "own name": works(lambda: socket.gethostbyname(socket.gethostname())),
                "executes": [works(lambda: execute(path)) for path in (Path.home(), "/tmp")],
                "megabytes": [size(path) for path in (Path.home(), "/tmp", "/dev/shm")],
                "user": getpass.getuser(),
                "offline": os.environ["HF_HUB_OFFLINE"],
            })

        run(look)
    """)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        episode = byte_episode("a", str(listener.getsockname()[1]), frames=1)
        transcripts = played([episode], sandbox, limits=SMALL | {"shared_memory": "96MiB"})

    assert json.loads(said(transcripts["a"])[0][1]) == {
        "root": False,
        "capabilities": 0,
        "no new privileges": 1,
        "seccomp": 2,
        "read-only": True,
        "reaches the host": False,
        # A Pod always has an address. The tests in tests/cluster show that it leads nowhere.
        "routes": on_kubernetes(make_confined),
        "loopback": True,
        "own name": True,
        "executes": [True, True],
        "megabytes": [8, 8, 96],
        "user": "sandbox",
        "offline": "1",
    }
