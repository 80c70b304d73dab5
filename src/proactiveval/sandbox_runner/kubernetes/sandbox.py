"""A Pod for each life of a system."""

import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from time import monotonic

from proactiveval.errors import Failure, PlatformFault, SystemFault
from proactiveval.sandbox_runner.confinement import volumes_note
from proactiveval.sandbox_runner.kubernetes import pods, status
from proactiveval.sandbox_runner.kubernetes.isolation import Isolation
from proactiveval.sandbox_runner.kubernetes.manifests import (
    GATE,
    SYSTEM,
    Object,
    PodImage,
    pull_secret,
    sandbox_pod,
)
from proactiveval.sandbox_runner.kubernetes.namespace import Namespace
from proactiveval.sandbox_runner.kubernetes.settings import KubernetesSettings
from proactiveval.sandbox_runner.kubernetes.streams import Streams
from proactiveval.sandbox_runner.last_output import Aftermath, last_output
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.protocol import OutputParser
from proactiveval.sandbox_runner.sandbox import Autopsy, Output

SECONDS_BETWEEN_WATCHES = 2.0
SECONDS_FOR_NEWS = 20
"""How long the API may lag behind a container's exit."""


@dataclass
class KubernetesSandbox:
    """`owner` is a name for `pods.remove_orphans` to ask about."""

    namespace: Namespace
    isolation: Isolation
    settings: KubernetesSettings
    image: PodImage
    owner: str = ""

    @property
    def identity(self) -> str:
        return self.image.reference.rpartition("@")[2]

    def launch(self, limits: Limits, stop: threading.Event) -> "PodInstance":
        image, gate = self.image, self.isolation.gate()
        manifest = sandbox_pod(image, limits, self.settings, gate=gate, owner=self.owner)
        name, note = manifest["metadata"]["name"], volumes_note(image.config)
        self.isolation.check_policies()
        with ExitStack() as undo:
            undo.callback(pods.remove, self.namespace, name)
            pod = self.namespace.create_pod(manifest)
            if image.password:
                password = image.password(self.settings.kubernetes_pull_seconds)
                self.namespace.create_secret(pull_secret(pod, image.reference, password))
            if refusal := status.refusal_of_image(self._started(name, stop)):
                raise SystemFault(
                    Failure.START_FAILED,
                    f"The image cannot be started; check its ENTRYPOINT and CMD. {note}"
                    f"\nThe node says: {refusal}",
                )
            instance = PodInstance(self.namespace, name, note, limits.log)
            undo.pop_all()
        return instance

    def _started(self, name: str, stop: threading.Event) -> Object:
        for pod in pods.while_starting(self.namespace, name, self.settings, stop):
            if node := pod["spec"].get("nodeName"):
                self.isolation.control(node, stop)
            if status.state(pod, GATE, "terminated"):
                self.isolation.require_sealed(pod)
                runs = status.state(pod, SYSTEM, "running") is not None
                if runs or status.is_over(pod) or status.refusal_of_image(pod):
                    break
        return pod


class PodInstance:
    """Its input stays open if we lose the attachment, so an exit is always the system's own."""

    def __init__(self, namespace: Namespace, name: str, note: str, log_bytes: int) -> None:
        self._namespace, self.name, self._note = namespace, name, note
        self._over, self._closed, self._hurry = (threading.Event() for _ in range(3))
        self._streams: Streams | None = None
        self._aftermath = Aftermath()
        self._lost_at: float | None = None
        self._refusal = "the connection broke"
        try:
            self._streams = Streams(namespace.attach(name, SYSTEM))
        except PlatformFault as error:
            # So it goes if the system has exited already, which `examine` finds out.
            self._refusal = str(error)
        try:
            self._missed = _log_text(namespace.log(name, SYSTEM, log_bytes))
        except PlatformFault:
            self._disconnect()
            raise
        self._watcher = threading.Thread(target=self._watch, name="pod", daemon=True)
        self._watcher.start()

    def write(self, data: memoryview) -> int:
        return self._streams.write(data) if self._streams else 0

    def read(self, timeout: float, writing: bool) -> Output | None:
        if self._missed:
            missed, self._missed = self._missed, b""
            return b"", missed
        was_over = self._over.is_set()
        if self._streams and not self._streams.ended:
            output = self._streams.read(timeout, writing and not was_over)
            return None if self._aftermath.has_ended(was_over, output) else output
        if self._lost_at is None:
            self._lost_at = monotonic()
            self._hurry.set()
        # A system may close its output and live on, so the Pod's status says when it has ended.
        gave_up = self._is_broken() and monotonic() - self._lost_at > SECONDS_FOR_NEWS
        return None if self._over.wait(timeout) or gave_up else (b"", b"")

    def examine(self, ended: bool) -> Autopsy:
        if self._is_broken() and not ended:
            self._over.wait(SECONDS_FOR_NEWS)
        pod = self._namespace.pod(self.name)
        if not status.is_over(pod):
            if self._is_broken():
                raise PlatformFault(
                    f"The attachment to Pod {self.name} was lost while its system ran: "
                    f"{self._refusal}. Check the API server, the node and the network between."
                )
            # A dead node is as silent as a system that hangs.
            self._namespace.log(self.name, SYSTEM, 1)
        return status.autopsy(self.name, pod, self._note)

    def release(self) -> None:
        """The scheduler keeps the next Pod waiting for what this one holds."""

    def close(self) -> Output:
        self._closed.set()
        self._hurry.set()
        try:
            self._namespace.delete_pod(self.name)
            unread = last_output(self._read_attached)
        finally:
            self._disconnect()
        pods.remove(self._namespace, self.name)
        self._watcher.join()
        return unread

    def _read_attached(self) -> Output | None:
        if self._streams is None or self._streams.ended:
            return None
        return self._streams.read(pods.SECONDS_BETWEEN_LOOKS, writing=False)

    def _disconnect(self) -> None:
        if self._streams:
            self._streams.close()

    def _is_broken(self) -> bool:
        return self._streams is None or self._streams.broken

    def _watch(self) -> None:
        """On a thread of its own, because a slow API server would be lag in the replay."""
        while not (self._closed.is_set() or self._over.is_set()):
            self._hurry.wait(SECONDS_BETWEEN_WATCHES)
            with suppress(PlatformFault):
                if status.is_over(self._namespace.pod(self.name)):
                    self._over.set()
            self._closed.wait(pods.SECONDS_BETWEEN_LOOKS)


def _log_text(printed: bytes) -> bytes:
    """What was printed before we attached. Nothing had been asked, so it holds no answer."""
    return OutputParser().feed(printed.removesuffix(b"\n") + b"\n")[1] if printed.rstrip() else b""
