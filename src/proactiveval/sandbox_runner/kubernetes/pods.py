"""A Pod's life: waiting for it, removing it, and removing those that others left."""

import threading
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from time import monotonic, sleep

from proactiveval.errors import PlatformFault, Stopped
from proactiveval.sandbox_runner.kubernetes import status
from proactiveval.sandbox_runner.kubernetes.manifests import OWNER, ROLE, Object
from proactiveval.sandbox_runner.kubernetes.namespace import Namespace
from proactiveval.sandbox_runner.kubernetes.settings import KubernetesSettings

SECONDS_BETWEEN_LOOKS = 0.25
SECONDS_TO_VANISH = 60


def while_starting(
    namespace: Namespace, name: str, settings: KubernetesSettings, stop: threading.Event
) -> Iterator[Object]:
    """The Pod, again and again, until the caller has seen enough or the cluster has failed."""
    began, blocked_at = monotonic(), None
    while not stop.is_set():
        pod = namespace.pod(name)
        status.require_undisturbed(name, pod)
        assert pod is not None
        yield pod
        now, obstacle = monotonic(), status.obstacle(pod)
        blocked_at = (blocked_at or now) if obstacle else None
        if blocked_at and now - blocked_at > settings.kubernetes_wait_seconds:
            raise PlatformFault(
                f"Pod {name} could not start for {settings.kubernetes_wait_seconds:g} s: "
                f"{obstacle}. Check that a node has room for the phase's limits and reaches the "
                "site, and that the workers' slots do not exceed the cluster."
            )
        if now - began > settings.kubernetes_pull_seconds:
            raise PlatformFault(
                f"Pod {name} did not start within {settings.kubernetes_pull_seconds:g} s. Check "
                "the namespace's events, or raise PROACTIVEVAL_KUBERNETES_PULL_SECONDS."
            )
        stop.wait(SECONDS_BETWEEN_LOOKS)
    raise Stopped("Stopped while a Pod was starting.")


def remove(namespace: Namespace, name: str) -> None:
    """Waits until it is gone. On a node that is lost it lingers, and is not waited for."""
    namespace.delete_pod(name)
    deadline = monotonic() + SECONDS_TO_VANISH
    while namespace.pod(name) and monotonic() < deadline:
        sleep(SECONDS_BETWEEN_LOOKS)


def remove_orphans(namespace: Namespace, is_gone: Callable[[str], bool]) -> int:
    """Removes the Pods whose owner is gone, and any that has outlived its deadline."""
    orphans = [pod for pod in namespace.pods(ROLE) if _is_orphan(pod, is_gone)]
    for pod in orphans:
        namespace.delete_pod(pod["metadata"]["name"])
    return len(orphans)


def _is_orphan(pod: Object, is_gone: Callable[[str], bool]) -> bool:
    metadata = pod["metadata"]
    if metadata.get("deletionTimestamp"):
        return False
    age = datetime.now(UTC) - datetime.fromisoformat(metadata["creationTimestamp"])
    if age.total_seconds() > pod["spec"].get("activeDeadlineSeconds", float("inf")):
        return True
    owner = metadata.get("annotations", {}).get(OWNER)
    return bool(owner and is_gone(owner))
