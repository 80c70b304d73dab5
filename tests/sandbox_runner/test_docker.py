"""What is particular to Docker: what an image can declare, and the engine's own failures."""

import contextlib
import json
import socket
import subprocess
import sys
import threading

import docker
import pytest

from proactiveval.errors import Failure, InputError, PlatformFault, SystemFault
from proactiveval.sandbox_runner import owners
from proactiveval.sandbox_runner.attachment import HEADER, Demultiplexer
from proactiveval.sandbox_runner.confinement import container_config, declared_volumes
from proactiveval.sandbox_runner.docker import DockerSandbox
from proactiveval.sandbox_runner.engine import connect
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.local_image import build_system_image
from proactiveval.sandbox_runner.owners import remove_orphans
from tests.support.sandboxes import SYSTEMS, byte_episode, eventually, played, said

WAITS = """
    import time
    from proactiveval_sdk import run
    run(lambda step: print("waiting") or time.sleep(120))
"""


def when_waiting(action):
    """A `log` callback that acts once the system is in mid-step."""
    return lambda text: "waiting" in text and action()


def test_what_an_image_declares_opens_no_way_out(make_docker_sandbox):
    sandbox = make_docker_sandbox(
        """
        import json, os, time
        from proactiveval_sdk import run

        def look(step):
            time.sleep(0.3)
            open("/app/data/note", "w").close()
            print("waiting")
            disks = [os.statvfs(path) for path in ("/app/data", "/cache", "/tmp", "/dev/shm")]
            return json.dumps([
                os.getuid(),
                os.environ["NVIDIA_VISIBLE_DEVICES"],
                os.path.exists("/tmp/checked"),
                [disk.f_blocks * disk.f_frsize // 2**20 for disk in disks],
            ])

        run(look)
        """,
        instructions=[
            "USER root",
            "ENV NVIDIA_VISIBLE_DEVICES=all",
            'VOLUME ["/app/data/", "//x/../cache", "/tmp", "/dev/shm"]',
            "HEALTHCHECK --interval=10ms CMD : > /tmp/checked",
        ],
    )
    seen = []
    transcripts = played(
        [byte_episode("a", frames=2)],
        sandbox,
        limits={"scratch": "8MiB", "shared_memory": "16MiB", "cpus": 0.5},
        log=when_waiting(lambda: seen.extend(make_docker_sandbox.containers())),
    )

    assert json.loads(said(transcripts["a"])[0][1]) == [10001, "void", False, [4, 4, 8, 16]]
    container = seen[0].attrs
    assert container["Mounts"] == []
    assert container["LogPath"] == ""
    assert "Health" not in container["State"]
    assert container["HostConfig"]["NanoCpus"] == 500_000_000


@pytest.mark.parametrize("paths", [["relative"], ["/"], [""], [f"/v{n}" for n in range(17)]])
def test_volumes_that_cannot_be_bounded_are_refused(paths):
    with pytest.raises(SystemFault, match="Remove the VOLUME lines"):
        declared_volumes({"Volumes": dict.fromkeys(paths)})


@pytest.mark.parametrize(
    "options",
    [
        {"command": ["no-such-program"]},
        {"command": ["/app/system.py"]},
        {"instructions": ["VOLUME /app/system.py"]},
        {"instructions": ["VOLUME /proc/x"]},
    ],
    ids=["absent", "not executable", "volume on a file", "volume in proc"],
)
def test_an_image_that_makes_the_engine_fail_is_the_systems_fault(make_docker_sandbox, options):
    with pytest.raises(SystemFault, match="Docker says") as caught:
        played([byte_episode("a")], make_docker_sandbox(WAITS, **options))

    assert caught.value.category == Failure.START_FAILED


@pytest.mark.parametrize("options", [{"runtime": "absent"}, {"gpus": ["GPU-absent"]}], ids=str)
def test_a_missing_runtime_or_gpu_is_ours(system_image, make_docker_sandbox, options):
    sandbox = DockerSandbox(system_image(WAITS), owner=make_docker_sandbox.owner, **options)

    with pytest.raises(PlatformFault, match="Docker could not start a sandbox"):
        played([byte_episode("a")], sandbox)


def test_a_promised_gpu_is_not_silently_withheld(make_docker_sandbox):
    with pytest.raises(PlatformFault, match="promise 1 GPU"):
        played([byte_episode("a")], make_docker_sandbox(WAITS), limits={"gpus": 1})


def test_only_the_given_gpus_are_requested():
    config = container_config(
        "image", {}, Limits(), cores=2, gpus=["1", "3"], runtime="runsc", labels={}
    )

    assert config["HostConfig"]["DeviceRequests"][0]["DeviceIDs"] == ["1", "3"]
    assert "NVIDIA_VISIBLE_DEVICES=1,3" in config["Env"]
    assert config["HostConfig"]["Runtime"] == "runsc"


@pytest.mark.parametrize("name", ["proactiveval-test/absent:1", "Not A Name"])
def test_a_missing_image_is_named_and_not_pulled(docker_engine, name):
    with pytest.raises(InputError, match="Docker has no image"):
        DockerSandbox(name)


def test_no_engine_names_the_fix(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")

    with pytest.raises(PlatformFault, match="Start Docker"):
        connect()


@pytest.mark.parametrize(
    "meddle",
    [lambda c: c.remove(force=True), lambda c: c.kill(), lambda c: c.pause()],
    ids=["removed", "killed", "paused"],
)
def test_a_container_ended_under_us_is_ours(make_docker_sandbox, meddle):
    log = when_waiting(lambda: meddle(make_docker_sandbox.containers()[0]))

    with pytest.raises(PlatformFault, match="Another client of Docker"):
        played([byte_episode("a")], make_docker_sandbox(WAITS), log=log, limits={"step_seconds": 3})


def test_replay_reports_out_of_memory_when_oom_event_is_lost(make_docker_sandbox, monkeypatch):
    get_events = docker.APIClient.events

    def get_events_without_oom(client, *, filters, **options):
        actions = ["start", "die", "kill", "pause", "destroy"]
        return get_events(client, filters=filters | {"event": actions}, **options)

    monkeypatch.setattr(docker.APIClient, "events", get_events_without_oom)
    sandbox = make_docker_sandbox("from proactiveval_sdk import run; run(lambda _: 'x' * 2**30)")

    transcripts = played([byte_episode("a")], sandbox, limits={"memory": "64MiB"})

    assert transcripts["a"].failed == Failure.OUT_OF_MEMORY


def test_replay_reports_crash_with_hint_when_exit_code_imitates_oom_kill(make_docker_sandbox):
    source = "import os; from proactiveval_sdk import run; run(lambda step: os._exit(137))"

    transcript = played([byte_episode("a")], make_docker_sandbox(source))["a"]

    assert transcript.failed == Failure.CRASHED
    assert "check the memory use" in transcript.detail


@pytest.fixture
def relay(docker_engine, tmp_path_factory):
    """A socket of our own that leads to the engine, until `cut` is called."""
    engine = getattr(docker_engine.api._custom_adapter, "socket_path", None)
    if engine is None:
        pytest.skip("the engine is not at a unix socket")
    path = tmp_path_factory.mktemp("relay") / "s"
    listener = socket.create_server(str(path), family=socket.AF_UNIX)
    sockets = [listener]

    def copy(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.socket(socket.AF_UNIX)
                far.connect(engine)
                sockets.extend([near, far])
                for ends in (near, far), (far, near):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    def cut():
        for each in sockets:
            with contextlib.suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    threading.Thread(target=accept, daemon=True).start()
    yield f"unix://{path}", cut
    cut()


def test_a_lost_engine_is_ours(make_docker_sandbox, system_image, relay, monkeypatch):
    (address, cut), image, owner = relay, system_image(WAITS), make_docker_sandbox.owner
    with monkeypatch.context() as patch:
        patch.setenv("DOCKER_HOST", address)
        sandbox = DockerSandbox(image, owner=owner)

    with pytest.raises(PlatformFault, match="engine went away"):
        played([byte_episode("a")], sandbox, log=when_waiting(cut))

    assert remove_orphans(lambda name: name == owner) >= 1


def kill_an_evaluation_of(image, make):
    script = f"""if True:
        from proactiveval.sandbox_runner.docker import DockerSandbox
        from tests.support.sandboxes import byte_episode, played
        sandbox = DockerSandbox({image!r}, owner={make.owner!r})
        episode = byte_episode("a", interval=100)
        played([episode], sandbox, real_time=True, limits={{"lag_seconds": 60}}, log=print)
    """
    command = [sys.executable, "-u", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=SYSTEMS.parents[1]) as evaluation:
        try:
            assert any(b"waiting" in line for line in evaluation.stdout)
            remove_orphans()
            assert [container.status for container in make.containers()] == ["running"]
        finally:
            evaluation.kill()


def test_container_exits_when_its_evaluation_is_killed(make_docker_sandbox, system_image):
    image = system_image("from proactiveval_sdk import run; run(lambda step: print('waiting'))")

    kill_an_evaluation_of(image, make_docker_sandbox)

    assert eventually(lambda: all(c.status != "running" for c in make_docker_sandbox.containers()))
    remove_orphans()
    assert eventually(lambda: not make_docker_sandbox.containers())


def test_remove_orphans_removes_exited_container_of_previous_boot_after_retention(
    make_docker_sandbox, system_image, docker_engine, monkeypatch
):
    labels = {
        owners.OWNER_LABEL: make_docker_sandbox.owner,
        owners.PROCESS_LABEL: "previous-boot:1 1 1",
    }
    exited, running = (
        docker_engine.containers.run(
            system_image(source), labels=labels, network_mode="none", detach=True
        )
        for source in ("pass", "import time; time.sleep(120)")
    )
    exited.wait()
    # Keep the shortened retention from affecting the containers of other tests.
    list_containers = docker.APIClient.containers
    owner_filter = {"label": f"{owners.OWNER_LABEL}={make_docker_sandbox.owner}"}
    monkeypatch.setattr(
        docker.APIClient,
        "containers",
        lambda client, **options: list_containers(client, **options | {"filters": owner_filter}),
    )

    assert remove_orphans() == 0
    monkeypatch.setattr(owners, "EXITED_RETENTION_SECONDS", 0)
    remove_orphans()

    assert make_docker_sandbox.containers() == [running]
    running.remove(force=True)


def test_a_hung_system_goes_when_the_next_evaluation_starts(make_docker_sandbox, system_image):
    kill_an_evaluation_of(system_image(WAITS), make_docker_sandbox)

    played(
        [byte_episode("a", frames=1)],
        make_docker_sandbox("from proactiveval_sdk import run; run(lambda step: None)"),
    )

    assert eventually(lambda: not make_docker_sandbox.containers())


def test_a_system_in_shell_speaks_the_protocol(docker_engine):
    image = build_system_image(
        SYSTEMS, ["sh", "counter.sh"], "proactiveval-test/shell:latest", programs=["head", "wc"]
    )
    episode = byte_episode(
        "a", 'What about "seq":5 and "bytes":9?', frames=[b"\n\0" * 99_999, b"x"]
    )

    transcripts = played([episode], DockerSandbox(image))

    assert said(transcripts["a"]) == [(0.0, "199998 bytes"), (0.5, "1 bytes")]


def test_the_engines_framing_may_be_split_anywhere():
    pieces = [(1, b"one"), (2, b"error"), (1, b""), (1, b"two")]
    data = b"".join(HEADER.pack(stream, len(text)) + text for stream, text in pieces)

    for cut in range(len(data)):
        streams = Demultiplexer()
        outputs = zip(streams.feed(data[:cut]), streams.feed(data[cut:]), strict=True)
        assert [b"".join(parts) for parts in outputs] == [b"onetwo", b"error"]
