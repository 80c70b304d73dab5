"""Chooses between Docker and Kubernetes for a worker."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

from proactiveval.competition.site import Site
from proactiveval.errors import InputError
from proactiveval.sandbox_runner.kubernetes.settings import KubernetesSettings
from proactiveval.submissions.gpus import list_gpu_models, reserved_gpus
from proactiveval.submissions.machine import DockerBackend, Machine

logger = logging.getLogger(__name__)


@contextmanager
def open_machine(site: Site, images: bool, gpus: str, runtime: str | None) -> Iterator[Machine]:
    """On Kubernetes, raises PlatformFault unless sandboxes prove to be isolated."""
    settings = KubernetesSettings()
    if not (images and settings.kubernetes_namespace):
        with reserved_gpus(site.settings, gpus) as reserved:
            docker = DockerBackend(runtime) if images else None
            yield Machine(site, docker, reserved, gpu_models=list_gpu_models(reserved))
        return
    if gpus or runtime:
        raise InputError(
            "--gpus and --runtime are for Docker. On Kubernetes, set PROACTIVEVAL_KUBERNETES_GPUS "
            "and PROACTIVEVAL_KUBERNETES_RUNTIME_CLASS."
        )
    # The client takes a second to import.
    from proactiveval.submissions.cluster import KubernetesBackend

    with closing(KubernetesBackend(settings)) as backend:
        logger.info("Proving that Pods in %s are isolated.", settings.kubernetes_namespace)
        backend.prove()
        # The cluster picks the devices, so these names only count them.
        yield Machine(site, backend, [str(number) for number in range(settings.kubernetes_gpus)])
