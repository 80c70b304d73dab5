"""Plays sample episodes to an image, and watches its clock and its memory."""

import contextlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic

import docker
from docker.errors import DockerException
from requests import RequestException

from proactiveval.errors import SystemFault
from proactiveval.evaluation.run import PLAYING
from proactiveval.kit.findings import Measurements
from proactiveval.progress import Progress
from proactiveval.sandbox_runner.docker import DockerInstance, DockerSandbox
from proactiveval.sandbox_runner.episode import Episode
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.protocol import Answer, OutputParser
from proactiveval.sandbox_runner.replay import replay
from proactiveval.sandbox_runner.sandbox import Autopsy, Output
from proactiveval.sandbox_runner.transcript import Transcript

SECONDS_BETWEEN_SAMPLES = 0.5
FIRST_STEP = 2
"""Among a sandbox's answers: the one before it is to the start of an episode."""


@dataclass(frozen=True)
class Trial:
    log: str
    outcome: Measurements | SystemFault


def run_trial(
    client: docker.DockerClient,
    sandbox: DockerSandbox,
    episodes: Sequence[Episode],
    limits: Limits,
    progress: Progress,
) -> Trial:
    """It ends at the first failure, and is in lock-step so that every step is timed."""
    watched = _WatchedSandbox(client, sandbox, sandbox.identity)
    transcripts: list[Transcript] = []
    log: list[str] = []

    def record(transcript: Transcript) -> None:
        if transcript.failed:
            raise SystemFault(transcript.failed, transcript.detail)
        transcripts.append(transcript)
        progress(PLAYING, len(transcripts), len(episodes))

    progress(PLAYING, 0, len(episodes))
    try:
        replay(episodes, [watched], limits=limits, seed=0, record=record, log=log.append)
    except SystemFault as fault:
        return Trial("".join(log), fault)
    steps = sum(transcript.steps for transcript in transcripts)
    measured = Measurements(
        start_seconds=max(instance.start_seconds for instance in watched.instances),
        step_seconds=_pace(transcripts, watched.instances),
        memory=max(instance.memory for instance in watched.instances),
        steps=steps,
        replies=sum(len(transcript.replies) for transcript in transcripts),
    )
    return Trial("".join(log), measured)


def _pace(transcripts: Sequence[Transcript], instances: Sequence["_WatchedInstance"]) -> float:
    """A model's first step can take a hundred times as long, so it counts as part of the start."""
    seconds = sum(transcript.step_seconds for transcript in transcripts)
    steps = sum(transcript.steps for transcript in transcripts)
    if steps <= len(instances):
        return seconds / steps
    warming_up = sum(instance.first_step_seconds for instance in instances)
    return max(seconds - warming_up, 0) / (steps - len(instances))


@dataclass
class _WatchedSandbox:
    client: docker.DockerClient
    sandbox: DockerSandbox
    identity: str
    instances: list["_WatchedInstance"] = field(default_factory=list)

    def launch(self, limits: Limits, stop: threading.Event) -> "_WatchedInstance":
        self.instances.append(_WatchedInstance(self.client, self.sandbox.launch(limits, stop)))
        return self.instances[-1]


class _WatchedInstance:
    def __init__(self, client: docker.DockerClient, instance: DockerInstance) -> None:
        self._client, self._instance = client, instance
        self._launched, self._parser = monotonic(), OutputParser()
        self._ended = threading.Event()
        self._sampler = threading.Thread(target=self._sample_until_the_end, daemon=True)
        self._answers, self._asked = 0, 0.0
        self.start_seconds = self.first_step_seconds = 0.0
        self.memory = 0
        self._sampler.start()

    def write(self, data: memoryview) -> int:
        if self._answers == FIRST_STEP - 1 and not self._asked:
            self._asked = monotonic()
        return self._instance.write(data)

    def read(self, timeout: float, writing: bool) -> Output | None:
        output = self._instance.read(timeout, writing)
        if output and self._answers < FIRST_STEP:
            self._answers += sum(isinstance(m, Answer) for m in self._parser.feed(output[0])[0])
            now = monotonic()
            self.start_seconds = now - self._launched
            if self._asked:
                self.first_step_seconds = now - self._asked
        return output

    def examine(self, ended: bool) -> Autopsy:
        return self._instance.examine(ended)

    def release(self) -> None:
        self._ended.set()
        self._sampler.join()
        self._sample()
        self._instance.release()

    def close(self) -> Output | None:
        self._ended.set()
        return self._instance.close()

    def _sample_until_the_end(self) -> None:
        while not self._ended.wait(SECONDS_BETWEEN_SAMPLES):
            self._sample()

    def _sample(self) -> None:
        """Cached files are left out, since the kernel drops them before it kills anything."""
        with contextlib.suppress(DockerException, RequestException, ValueError):
            stats = self._client.api.stats(self._instance.id, stream=False, one_shot=True)
            use = stats.get("memory_stats", {}).get("stats", {})
            # The name is `anon` under cgroup v2, and `rss` under v1.
            self.memory = max(self.memory, use.get("anon", use.get("rss", 0)) + use.get("shmem", 0))
