"""The Pods and Secrets that we ask for."""

import base64
import json
import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from proactiveval.sandbox_runner.confinement import container_environment, scratch_sizes
from proactiveval.sandbox_runner.kubernetes.settings import KubernetesSettings
from proactiveval.sandbox_runner.limits import GB, MB, Limits
from proactiveval.sandbox_runner.sandbox import USER_ID

Object = dict[str, Any]
ROLE = "proactiveval/role"
OWNER = "proactiveval/owner"
SANDBOX, PROBE, CONTROL = "sandbox", "probe", "control"
SYSTEM, GATE = "system", "gate"
NODE_DISK = 1 * GB
"""For the node's copy of a Pod's output. Scratch space is memory, and no part of this."""
PROBE_RESOURCES = {"cpu": "250m", "memory": str(64 * MB), "ephemeral-storage": str(64 * MB)}
COUNTING_RESOURCES = {"cpu": "1", "memory": str(1 * GB)}
CONFINED = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}


@dataclass(frozen=True)
class PodImage:
    reference: str
    """HOST/NAME@DIGEST"""
    config: Mapping[str, Any] = field(default_factory=dict)
    """The Env and Volumes that its author declared."""
    password: Callable[[float], str] | None = None
    """Gives a password for the registry that lasts so many seconds."""
    closed_folder: str = "/dev"
    """A folder that the system cannot enter, if the image has one."""


def sandbox_pod(
    image: PodImage,
    limits: Limits,
    settings: KubernetesSettings,
    *,
    gate: Sequence[str],
    owner: str,
) -> Object:
    """The system starts only if the command `gate` succeeds in the trusted image."""
    resources = {
        "cpu": f"{math.ceil(limits.cpus * 1000)}m",
        "memory": str(int(limits.memory)),
        "ephemeral-storage": str(NODE_DISK),
    }
    environment = container_environment(image.config, limits.cpus, gpus=())
    if limits.gpus:
        resources[settings.kubernetes_gpu_resource] = str(limits.gpus)
        # The device plugin says which, and a value in the Pod would override it.
        del environment["NVIDIA_VISIBLE_DEVICES"]
    sizes = scratch_sizes(image.config, limits) | {"/dev/shm": limits.shared_memory}
    system = _container(SYSTEM, image.reference, resources) | {
        "stdin": True,
        "env": [{"name": variable, "value": value} for variable, value in environment.items()],
        "volumeMounts": [{"name": f"scratch-{n}", "mountPath": p} for n, p in enumerate(sizes)],
        # This is a writable file on the node's disk, of any size, and cannot be switched off.
        "terminationMessagePath": f"{image.closed_folder}/termination-log",
    }
    seconds = settings.kubernetes_pull_seconds + limits.run_seconds
    pod = _pod(SANDBOX, system, settings, seconds)
    pod["metadata"]["annotations"][OWNER] = owner
    pod["spec"] |= {
        # With the system's resources, it also shows that the node can start such a container.
        "initContainers": [_probe_container(gate, settings, resources)],
        "volumes": [
            {"name": f"scratch-{n}", "emptyDir": {"medium": "Memory", "sizeLimit": str(int(size))}}
            for n, size in enumerate(sizes.values())
        ],
        "imagePullSecrets": [{"name": pod["metadata"]["name"]}] if image.password else [],
    }
    if limits.gpus:
        pod["spec"]["tolerations"].append(_tolerated(settings.kubernetes_gpu_resource))
    return pod


def probe_pod(
    role: str, command: Sequence[str], settings: KubernetesSettings, node: str | None
) -> Object:
    container = _probe_container(command, settings, PROBE_RESOURCES)
    pod = _pod(role, container, settings, settings.kubernetes_pull_seconds)
    pod["spec"]["tolerations"].append(_tolerated(settings.kubernetes_gpu_resource))
    if node:
        # It reserves nothing, because the sandbox that it vouches for may have filled the node.
        container["resources"]["requests"] = dict.fromkeys(PROBE_RESOURCES, "0")
        pod["spec"]["nodeName"] = node
    return pod


def counting_pod(command: Sequence[str], settings: KubernetesSettings, node: str) -> Object:
    """A probe with room for many threads, each of which is one of the node's own."""
    pod = probe_pod(PROBE, command, settings, node)
    pod["spec"]["containers"][0]["resources"]["limits"] |= COUNTING_RESOURCES
    # Under gVisor or Kata a thread would not count towards the node's limit.
    pod["spec"].pop("runtimeClassName", None)
    return pod


def pull_secret(pod: Object, reference: str, password: str) -> Object:
    """It is named after the Pod, which has been created, and is deleted with it."""
    name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
    logins = {"auths": {reference.partition("/")[0]: {"username": "node", "password": password}}}
    owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid}
    return {
        "metadata": {"name": name, "ownerReferences": [owner]},
        "type": "kubernetes.io/dockerconfigjson",
        "data": {".dockerconfigjson": base64.b64encode(json.dumps(logins).encode()).decode()},
    }


def _pod(role: str, container: Object, settings: KubernetesSettings, seconds: float) -> Object:
    spec = {
        "containers": [container],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": min(math.ceil(seconds), 2**31 - 1),
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "hostname": "sandbox",
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": ["127.0.0.1"]},
        "nodeSelector": dict(settings.kubernetes_node_selector),
        "tolerations": [_tolerated("proactiveval/sandboxes")],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": USER_ID,
            "runAsGroup": USER_ID,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    if settings.kubernetes_runtime_class:
        spec["runtimeClassName"] = settings.kubernetes_runtime_class
    annotations = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    name = f"{role}-{secrets.token_hex(8)}"
    metadata = {"name": name, "labels": {ROLE: role}, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _container(name: str, image: str, resources: Mapping[str, str]) -> Object:
    return {
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "resources": {"requests": dict(resources), "limits": dict(resources)},
        "securityContext": CONFINED,
    }


def _probe_container(
    command: Sequence[str], settings: KubernetesSettings, resources: Mapping[str, str]
) -> Object:
    image = str(settings.kubernetes_probe_image)
    return _container(GATE, image, resources) | {"command": list(command)}


def _tolerated(taint: str) -> Object:
    return {"key": taint, "operator": "Exists", "effect": "NoSchedule"}
