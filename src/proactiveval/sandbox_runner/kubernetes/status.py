"""What a Pod's status says, and whose fault that is. None stands for a Pod that is gone."""

import re

from proactiveval.errors import Failure, PlatformFault
from proactiveval.sandbox_runner.complaints import has_host_cause
from proactiveval.sandbox_runner.kubernetes.manifests import SYSTEM, Object
from proactiveval.sandbox_runner.sandbox import Autopsy

UNDER_WAY = ("PodInitializing", "ContainerCreating")
NOT_STARTED = ("StartError", "ContainerCannotRun")
OWN_ENDS = ("Completed", "Error", "OOMKilled", *NOT_STARTED)
# The kubelet's words for a Pod past its own limits. For a node in want they are others.
OWN_EVICTION = re.compile(
    r"Pod ephemeral local storage usage exceeds|Usage of EmptyDir volume "
    r"|Container \S+ exceeded its local ephemeral storage limit"
)
# containerd's words for an image that it has fetched, and cannot make a container of.
UNFIT_IMAGE = re.compile(
    r"failed to extract layer|failed to generate (container \S+ )?spec|mount callback failed"
)
# The node cannot mount a snapshot. Paths from the image come only after a slash outside quotes,
# other than the slash in the layer's media type, which containerd 2 reports.
MOUNT_FAILURE = re.compile(r'(?:layer \(application/|[^/"]|"[^"]*")*failed to (?:un)?mount /')


def state(pod: Object | None, container: str, kind: str) -> Object | None:
    """The details of "waiting", "running" or "terminated", if the container is in that state."""
    found = (each for each in _containers(pod) if each["name"] == container)
    details: Object | None = next(found, {}).get("state", {}).get(kind)
    return details


def is_over(pod: Object | None) -> bool:
    return bool(state(pod, SYSTEM, "terminated") or passed_its_limits(pod) or interference(pod))


def passed_its_limits(pod: Object | None) -> bool:
    status = pod["status"] if pod else {}
    return status.get("reason") == "Evicted" and bool(OWN_EVICTION.match(status.get("message", "")))


def interference(pod: Object | None) -> str | None:
    """What the cluster, or someone else, has done to the Pod."""
    if pod is None:
        return "it was deleted"
    if passed_its_limits(pod):
        return None
    if disruption := _condition(pod, "DisruptionTarget", "True"):
        return _told(disruption)
    if pod["metadata"].get("deletionTimestamp"):
        return "it was deleted"
    if pod["status"].get("reason"):
        return _told(pod["status"])
    for container in _containers(pod):
        ended = container.get("state", {}).get("terminated")
        if ended and ended.get("reason") not in OWN_ENDS:
            return _told(ended)
    return None


def obstacle(pod: Object) -> str | None:
    """Why a Pod that has not started is making no progress. A pull under way is progress."""
    if not pod["spec"].get("nodeName"):
        unplaced = _condition(pod, "PodScheduled", "False")
        return _told(unplaced) if unplaced else "no scheduler has looked at it"
    for container in _containers(pod):
        waiting = container.get("state", {}).get("waiting")
        if waiting and waiting.get("reason") not in UNDER_WAY:
            return _told(waiting)
    return None


def refusal_of_image(pod: Object) -> str | None:
    """Why the system cannot start, if its image is the cause. The gate must have run."""
    ended = state(pod, SYSTEM, "terminated") or {}
    if ended.get("reason") in NOT_STARTED:
        return _told(ended)
    waiting = state(pod, SYSTEM, "waiting") or {}
    message = waiting.get("message", "")
    if has_host_cause(message) or MOUNT_FAILURE.match(message):
        return None
    return _told(waiting) if UNFIT_IMAGE.search(message) else None


def require_undisturbed(name: str, pod: Object | None) -> None:
    if cause := interference(pod):
        raise PlatformFault(
            f"Kubernetes ended Pod {name}: {cause}. Check the namespace's events and the node."
        )


def autopsy(name: str, pod: Object | None, note: str) -> Autopsy:
    require_undisturbed(name, pod)
    ended = state(pod, SYSTEM, "terminated") or {}
    if passed_its_limits(pod):
        return Autopsy(None, Failure.OUT_OF_DISK, note)
    exceeded = Failure.OUT_OF_MEMORY if ended.get("reason") == "OOMKilled" else None
    return Autopsy(ended.get("exitCode"), exceeded, note)


def _containers(pod: Object | None) -> list[Object]:
    status = pod["status"] if pod else {}
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def _condition(pod: Object, kind: str, value: str) -> Object | None:
    conditions = pod["status"].get("conditions", [])
    return next((c for c in conditions if (c["type"], c["status"]) == (kind, value)), None)


def _told(details: Object) -> str:
    return f"{details.get('reason', 'Unknown')}: {details.get('message', '')}"[:1000].rstrip(":. ")
