"""Runs an image in a confined Docker container."""

import contextlib
import io
import tarfile
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import docker
from docker.errors import APIError, NotFound

from proactiveval.errors import Failure, InputError, PlatformFault, SystemFault
from proactiveval.host import require_posix
from proactiveval.sandbox_runner.attachment import Attachment
from proactiveval.sandbox_runner.confinement import container_config, volumes_note
from proactiveval.sandbox_runner.container_events import ContainerEvents
from proactiveval.sandbox_runner.engine import connect, engine_faults
from proactiveval.sandbox_runner.last_output import Aftermath, last_output
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.owners import owner_labels, remove_container, remove_orphans
from proactiveval.sandbox_runner.sandbox import Autopsy, Output

CONTROL_IMAGE = "proactiveval/empty:1"
CONTROL_COMMAND = "/proactiveval-absent-command"
EXIT_SECONDS = 60
LATE_OOM_TIMEOUT_SECONDS = 2
SIGKILL_EXIT_CODE = 137
LOST_OOM_NOTE = (
    "Docker reported no out-of-memory kill, but it can miss one, so check the memory use."
)
SECONDS_BETWEEN_LOOKS = 0.05
NEEDED_OF_ENGINE = ("MemoryLimit", "PidsLimit", "CpuCfsQuota")


class DockerSandbox:
    """`image` must be on the engine already. It is pinned to its id, so a moved tag is ignored.

    `gpus` are indexes or UUIDs, or ["all"]. `owner` is a name for `remove_orphans` to ask about.
    """

    def __init__(
        self, image: str, *, gpus: Sequence[str] = (), runtime: str | None = None, owner: str = ""
    ) -> None:
        require_posix("Running an image in a sandbox")
        self._client = connect()
        self._gpus, self._runtime, self._owner = tuple(gpus), runtime, owner
        with engine_faults(f"inspect {image}"):
            try:
                details = self._client.api.inspect_image(image)
            except APIError as error:
                if not error.is_client_error():
                    raise
                raise InputError(
                    f"Docker has no image {image!r}. Build it, or fetch it with `docker pull`."
                ) from error
            self._engine = self._client.api.info()
        self.identity: str = details["Id"]
        self._image_config = details.get("Config") or {}
        self._swept = False

    def launch(self, limits: Limits, stop: threading.Event) -> "DockerInstance":
        self._require_able(limits)
        if not self._swept:
            remove_orphans()
            self._swept = True
        config = self._config(self.identity, self._image_config, limits)
        note = volumes_note(self._image_config)
        with engine_faults("start a sandbox"):
            with contextlib.suppress(APIError):
                return DockerInstance(self._client, config, note)
            self._prove_engine(limits)
            try:
                return DockerInstance(self._client, config, note)
            except APIError as error:
                # Neither a vanished image nor an engine that has just broken is the system's.
                self._client.api.inspect_image(self.identity)
                self._prove_engine(limits)
                raise SystemFault(
                    Failure.START_FAILED,
                    f"The image cannot be started; check its ENTRYPOINT and CMD. {note}"
                    f"\nDocker says: {error.explanation}",
                ) from error

    def _config(self, image: str, image_config: dict[str, Any], limits: Limits) -> dict[str, Any]:
        return container_config(
            image,
            image_config,
            limits,
            cores=self._engine["NCPU"],
            gpus=self._gpus,
            runtime=self._runtime,
            labels=owner_labels(self._owner),
        )

    def _require_able(self, limits: Limits) -> None:
        if lacking := [name for name in NEEDED_OF_ENGINE if not self._engine.get(name)]:
            raise PlatformFault(
                f"This Docker engine cannot enforce {' or '.join(lacking)}. Enable the memory, "
                "pids and cpu cgroup controllers for it."
            )
        if len(self._gpus) < limits.gpus and self._gpus != ("all",):
            raise PlatformFault(
                f"The limits promise {limits.gpus} GPU(s), and this sandbox was given "
                f"{len(self._gpus)}. Give it more, or lower the limit."
            )

    def _prove_engine(self, limits: Limits) -> None:
        """Raise the engine's error unless it can start containers with these settings.

        An image can provoke almost any error, so the wording cannot say who is at fault. A sound
        engine takes an empty image as far as looking for its command.
        """
        try:
            self._client.api.inspect_image(CONTROL_IMAGE)
        except NotFound:
            archive = io.BytesIO()
            with tarfile.open(fileobj=archive, mode="w") as files:
                files.addfile(tarfile.TarInfo("empty"))
            self._client.api.import_image_from_data(archive.getvalue(), *CONTROL_IMAGE.split(":"))
        config = self._config(CONTROL_IMAGE, {}, limits) | {"Cmd": [CONTROL_COMMAND]}
        try:
            DockerInstance(self._client, config, "").close()
        except APIError as error:
            if CONTROL_COMMAND not in str(error.explanation):
                raise


class DockerInstance:
    def __init__(self, client: docker.DockerClient, config: dict[str, Any], note: str) -> None:
        self._client, self._config, self._note = client, config, note
        self._aftermath = Aftermath()
        self._unread: Future[Output] | None = None
        self.id: str = client.api.create_container_from_config(config)["Id"]
        with contextlib.ExitStack() as undo:
            undo.callback(remove_container, client, self.id)
            self._events = undo.enter_context(contextlib.closing(ContainerEvents(client, self.id)))
            self._streams = undo.enter_context(contextlib.closing(Attachment(client, self.id)))
            client.api.start(self.id)
            undo.pop_all()

    def write(self, data: memoryview) -> int:
        return self._streams.write(data)

    def read(self, timeout: float, writing: bool) -> Output | None:
        was_over = self._events.exit_code is not None or self._events.engine_lost
        output = self._streams.read(timeout, writing and not was_over)
        return None if output is None or self._aftermath.has_ended(was_over, output) else output

    def examine(self, ended: bool) -> Autopsy:
        events, exceeded = self._events, None
        if ended:
            events.wait_for("die", timeout=EXIT_SECONDS)
        elif self._process_count() >= self._config["HostConfig"]["PidsLimit"]:
            exceeded = Failure.TOO_MANY_PROCESSES
        if events.engine_lost:
            raise PlatformFault(
                "The Docker engine went away while a sandbox ran. Check that it is running."
            )
        if events.seen & {"kill", "pause"}:
            raise PlatformFault(
                f"Another client of Docker stopped or removed sandbox {self.id[:12]}. "
                "Check for clean-up jobs on this machine."
            )
        if self._is_oom_killed():
            return Autopsy(events.exit_code, Failure.OUT_OF_MEMORY, self._note)
        notes = [LOST_OOM_NOTE if events.exit_code == SIGKILL_EXIT_CODE else "", self._note]
        return Autopsy(events.exit_code, exceeded, " ".join(filter(None, notes)))

    def _is_oom_killed(self) -> bool:
        """Ask both the events and the container's state. An exit code alone can be forged."""
        # On cgroup v2, the report can arrive after the exit.
        is_killed = self._events.exit_code == SIGKILL_EXIT_CODE
        if self._events.wait_for("oom", timeout=LATE_OOM_TIMEOUT_SECONDS if is_killed else 0):
            return True
        with engine_faults("inspect a sandbox"):
            try:
                return bool(self._client.api.inspect_container(self.id)["State"]["OOMKilled"])
            except NotFound:
                return False

    def _process_count(self) -> int:
        with engine_faults("inspect a sandbox"):
            try:
                stats = self._client.api.stats(self.id, stream=False, one_shot=True)
            except (APIError, ValueError):
                # A system can bring this about by exiting just now, so it proves nothing.
                return 0
        return int(stats.get("pids_stats", {}).get("current", 0))

    def release(self) -> None:
        if self._config["HostConfig"]["DeviceRequests"]:
            with engine_faults("stop a sandbox"):
                if not self._stop():
                    remove_container(self._client, self.id)

    def close(self) -> Output | None:
        with contextlib.closing(self._events), engine_faults("remove a sandbox"):
            self._stop()
            remove_container(self._client, self.id)
        return self._unread.result() if self._unread else None

    def _stop(self) -> bool:
        """Kill the container, and return whether it exited within `EXIT_SECONDS`."""
        if self._unread is None:
            self._kill()
        return self._events.wait_for("die", "destroy", timeout=EXIT_SECONDS)

    def _kill(self) -> None:
        # The engine answers a kill once the output is delivered, so that is read meanwhile.
        with contextlib.closing(self._streams), ThreadPoolExecutor(1, "last output") as reader:
            read = partial(self.read, SECONDS_BETWEEN_LOOKS, writing=False)
            self._unread = reader.submit(last_output, read)
            if not self._events.seen & {"die", "destroy"}:
                # It is refused if the system has just exited by itself.
                with contextlib.suppress(APIError):
                    self._client.api.kill(self.id)
