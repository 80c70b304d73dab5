"""Docker, images made from source text, and small episodes to play."""

import contextlib
import hashlib
import shutil
import sys
import textwrap
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

SYSTEMS = Path(__file__).parents[1] / "systems"


@pytest.fixture(scope="session")
def docker_engine():
    from proactiveval.errors import PlatformFault
    from proactiveval.sandbox_runner.engine import connect

    try:
        client = connect()
    except PlatformFault as error:
        pytest.skip(str(error))
    with contextlib.closing(client):
        yield client


@pytest.fixture(scope="session")
def system_image(docker_engine, tmp_path_factory):
    """Builds an image that runs Python source text, and gives its tag.

    Takes the options of `build_system_image`, such as `packages=["PIL"]`. A tag follows from the
    content and is kept for later runs, so a test must not remove it.
    """
    from proactiveval.sandbox_runner.local_image import build_system_image

    def build(source, packages=(), command=("python3", "system.py"), **options):
        folder = write_system(tmp_path_factory.mktemp("system"), source).parent
        digest = hashlib.sha256(repr((source, packages, command, options)).encode()).hexdigest()
        tag = f"proactiveval-test/system:{digest[:16]}"
        return build_system_image(folder, command, tag, packages, **options)

    return build


def process_sandbox(folder, source):
    from proactiveval.sandbox_runner.process import ProcessSandbox

    return ProcessSandbox([sys.executable, str(write_system(folder, source))])


def write_system(folder, source):
    script = folder / "system.py"
    script.write_text(textwrap.dedent(source))
    if "from wire import" in source:
        shutil.copy(SYSTEMS / "wire.py", folder)
    return script


@pytest.fixture
def make_process_sandbox(tmp_path_factory):
    return lambda source: process_sandbox(tmp_path_factory.mktemp("system"), source)


@pytest.fixture
def make_docker_sandbox(docker_engine, system_image):
    """Makes a DockerSandbox from source text. The test fails if it leaves a container behind."""
    from proactiveval.sandbox_runner.docker import DockerSandbox

    def make(source, **options):
        return DockerSandbox(system_image(source, **options), owner=make.owner)

    make.owner = f"test-{uuid.uuid4()}"
    make.containers = lambda: docker_engine.containers.list(
        all=True, filters={"label": f"proactiveval.owner={make.owner}"}, ignore_removed=True
    )
    yield make
    left = make.containers()
    for container in left:
        container.remove(force=True, v=True)
    assert not left


def eventually(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


@dataclass(frozen=True)
class ByteFrames:
    """Frames that are any bytes, for tests in which no system looks at a picture."""

    pictures: tuple[bytes, ...]
    times: tuple[float, ...]
    key: str
    source_digest: str

    def __len__(self):
        return len(self.times)

    def fingerprints(self):
        return self.pictures

    def open(self):
        from proactiveval.media.frames import Frame

        read = lambda index: Frame(self.pictures[index], "jpeg")  # noqa: E731
        return contextlib.nullcontext(SimpleNamespace(read=read))


def byte_episode(id, *turns, video=None, frames=3, size=0, interval=0.5, source=None):
    """An episode whose frames read b"VIDEO:0", b"VIDEO:1", ..., or are the given `frames`.

    A turn is a Turn, or text to be said at time 0.
    """
    from proactiveval.sandbox_runner.episode import Episode, Turn

    video = video or id
    if isinstance(frames, int):
        frames = [f"{video}:{index}".encode().ljust(size) for index in range(frames)]
    times = tuple(round(index * interval, 6) for index in range(len(frames)))
    turns = tuple(Turn(0, turn) if isinstance(turn, str) else turn for turn in turns)
    return Episode(id, ByteFrames(tuple(frames), times, video, video), interval, turns, source)


def played(episodes, *sandboxes, limits=None, seed=0, **options):
    """Replay, and give the transcripts by episode id in the order that they were recorded."""
    from proactiveval.sandbox_runner.limits import Limits
    from proactiveval.sandbox_runner.replay import replay

    transcripts = []
    limits = Limits(**{"start_seconds": 120} | (limits or {}))
    replay(episodes, sandboxes, limits=limits, seed=seed, record=transcripts.append, **options)
    assert len(transcripts) == len(episodes)
    return {transcript.episode_id: transcript for transcript in transcripts}


def said(transcript):
    assert transcript.failed is None, transcript.detail
    return [(reply.time, reply.text) for reply in transcript.replies]
