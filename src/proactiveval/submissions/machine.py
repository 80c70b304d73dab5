"""Where a submission's system runs. The only place that chooses a kind of sandbox."""

import hashlib
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from proactiveval.competition.site import Site
from proactiveval.errors import PlatformFault
from proactiveval.images.loading import loaded_image
from proactiveval.progress import unwatched
from proactiveval.sandbox_runner.docker import DockerSandbox
from proactiveval.sandbox_runner.engine import connect
from proactiveval.sandbox_runner.gpus import GpuModel
from proactiveval.sandbox_runner.owners import remove_orphans
from proactiveval.sandbox_runner.process import ProcessSandbox
from proactiveval.sandbox_runner.sandbox import Sandbox
from proactiveval.storage.tables.submissions import Job, Kind, Submission
from proactiveval.storage.tables.work import Work
from proactiveval.submissions.baselines import baseline_program
from proactiveval.submissions.queue import Lease, is_held

WORK_MARK = "w"
Seats = Sequence[Sequence[str]]
"""For each sandbox, the GPUs that it gets."""


class Backend(Protocol):
    """Something that runs uploaded images."""

    name: str

    def check(self) -> None:
        """Raises PlatformFault unless it could run an image now."""

    def sandboxes(
        self, site: Site, digest: str, seats: Seats, stop: threading.Event, owner: str
    ) -> AbstractContextManager[Sequence[Sandbox]]: ...

    def remove_orphans(self, is_gone: Callable[[str], bool]) -> int: ...


@dataclass
class DockerBackend:
    runtime: str | None = None
    name: str = "docker"

    def check(self) -> None:
        connect().close()

    @contextmanager
    def sandboxes(
        self, site: Site, digest: str, seats: Seats, stop: threading.Event, owner: str
    ) -> Iterator[Sequence[Sandbox]]:
        with loaded_image(site, digest, unwatched, stop) as image:
            yield [DockerSandbox(image, gpus=g, runtime=self.runtime, owner=owner) for g in seats]

    def remove_orphans(self, is_gone: Callable[[str], bool]) -> int:
        return remove_orphans(is_gone)


@dataclass
class Machine:
    """With no `backend` it runs only prediction files and the bundled baselines."""

    site: Site
    backend: Backend | None = field(default_factory=DockerBackend)
    gpus: Sequence[str] = ()
    name: str = field(default_factory=lambda: f"{socket.gethostname()}:{os.getpid()}")
    gpu_models: Sequence[GpuModel] = ()

    def require_backend(self) -> Backend:
        if self.backend is None:
            raise PlatformFault("This worker was started without an engine for images.")
        self.backend.check()
        return self.backend

    @contextmanager
    def sandboxes(
        self,
        submission: Submission,
        seats: Seats,
        stop: threading.Event,
        lease: Lease | Work,
    ) -> Iterator[Sequence[Sandbox]]:
        """The submission's system, ready for an evaluation's Player."""
        if submission.kind == Kind.BASELINE:
            command = [sys.executable, str(baseline_program(submission.source))]
            yield [ProcessSandbox(command) for _ in seats]
            return
        if isinstance(lease, Work):
            owner = self.owner(f"{WORK_MARK}{lease.id}", lease.lease)
        else:
            owner = self.owner(lease.job_id, lease.number)
        backend = self.require_backend()
        with backend.sandboxes(self.site, submission.source, seats, stop, owner) as sandboxes:
            yield sandboxes

    def remove_orphans(self) -> int:
        """Removes the sandboxes of dead processes, and those of this site's lost leases."""

        def is_gone(owner: str) -> bool:
            site_id, _, lease = owner.partition("/")
            if site_id != self._site_id():
                return False
            name, _, number = lease.partition("/")
            table = Work if name.startswith(WORK_MARK) else Job
            with self.site.database.read() as session:
                return not is_held(session.get(table, int(name.lstrip(WORK_MARK))), int(number))

        return self.require_backend().remove_orphans(is_gone)

    def owner(self, job_id: int | str, lease_number: int) -> str:
        """Marks the sandboxes that were started under a lease."""
        return f"{self._site_id()}/{job_id}/{lease_number}"

    def _site_id(self) -> str:
        """Tells apart the sites that share an engine."""
        return hashlib.sha256(f"sandbox owner {self.site.secret}".encode()).hexdigest()[:16]
