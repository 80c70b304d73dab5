"""Proves that sandboxes have no network, since a cluster may accept policies and ignore them.

The worker listens on a port. A control Pod, which a policy lets out to that port, must reach it,
or silence would prove nothing. A Pod under the sandboxes' policy must not. Policies can take hold
late, so every sandbox begins with that test, and its system starts only after it.

A Pod cannot ask for a limit on its processes either, so each node is tested for one.
"""

import secrets
import socket
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic

from proactiveval.errors import InputError, PlatformFault
from proactiveval.sandbox_runner.kubernetes import pods, probes, status
from proactiveval.sandbox_runner.kubernetes.manifests import (
    CONTROL,
    GATE,
    PROBE,
    ROLE,
    Object,
    counting_pod,
    probe_pod,
)
from proactiveval.sandbox_runner.kubernetes.namespace import Namespace
from proactiveval.sandbox_runner.kubernetes.settings import KubernetesSettings

SECONDS_TO_TAKE_HOLD = 30
SILENT_SECONDS_IN_PROOF = 6
SILENT_SECONDS_IN_GATE = 2
SECONDS_A_CONTROL_COUNTS = 600
MOST_PROCESSES = 8192


def check_policies(policies: Sequence[Object]) -> None:
    """Policies add up, and a hole that leads elsewhere than our listener would go unseen."""
    specs = {policy["metadata"]["name"]: policy["spec"] for policy in policies}
    for name, spec in specs.items():
        selected = spec.get("podSelector", {}).get("matchLabels", {}).get(ROLE)
        if (spec.get("ingress") or spec.get("egress")) and selected != CONTROL:
            raise PlatformFault(
                f"The NetworkPolicy {name} could let a sandbox use the network. Delete it."
            )
    if not any(
        not any(spec.get("podSelector", {}).values())
        and {"Ingress", "Egress"} <= set(spec.get("policyTypes", []))
        for spec in specs.values()
    ):
        raise PlatformFault(
            "The sandboxes' namespace has no NetworkPolicy that denies all ingress and egress. "
            "Apply infra/kubernetes/sandboxes.yaml."
        )


class Isolation:
    def __init__(self, namespace: Namespace, settings: KubernetesSettings) -> None:
        address, port = settings.kubernetes_worker_address, settings.kubernetes_worker_port
        if not (address and settings.kubernetes_probe_image):
            raise InputError(
                "To prove that sandboxes are isolated, set PROACTIVEVAL_KUBERNETES_WORKER_ADDRESS "
                "and PROACTIVEVAL_KUBERNETES_PROBE_IMAGE."
            )
        self._namespace, self._settings = namespace, settings
        self._greeting = secrets.token_hex(16)
        self._controlled: dict[str, float] = {}
        self._controls: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self.proven = False
        try:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            self._listener = socket.create_server((address, port), family=family)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {address}, port {port}: {error.strerror}. Check "
                "PROACTIVEVAL_KUBERNETES_WORKER_ADDRESS and PROACTIVEVAL_KUBERNETES_WORKER_PORT."
            ) from error
        threading.Thread(target=self._greet, name="isolation", daemon=True).start()

    def prove(self, stop: threading.Event) -> None:
        """Raises PlatformFault unless Pods are cut off, and limited in their processes."""
        self.check_policies()
        command = self._command(probes.CANNOT_REACH, SILENT_SECONDS_IN_PROOF)
        pod = self._run(probe_pod(PROBE, command, self._settings, None), stop)
        self.require_sealed(pod)
        self.control(pod["spec"]["nodeName"], stop)
        self.proven = True

    def check_policies(self) -> None:
        check_policies(self._namespace.network_policies())

    def gate(self) -> list[str]:
        """A command that ends once its Pod is cut off, and fails if that does not come about."""
        return self._command(probes.CANNOT_REACH, SILENT_SECONDS_IN_GATE)

    def require_sealed(self, pod: Object) -> None:
        """Judges a Pod whose gate has ended."""
        if not self._passed(pod):
            self.proven = False
            raise PlatformFault(
                f"Node {pod['spec']['nodeName']} ignores NetworkPolicies: a confined Pod reached "
                f"this worker for {SECONDS_TO_TAKE_HOLD} s. Use a network plugin that enforces "
                "them, and keep the worker off the nodes' own network."
            )

    def control(self, node: str, stop: threading.Event) -> None:
        """Raises PlatformFault unless, of late, the tests of the node itself have passed."""
        with self._controls[node]:
            if monotonic() >= self._controlled.get(node, 0):
                self._require_reachable(node, stop)
                self._require_process_limit(node, stop)
                self._controlled[node] = monotonic() + SECONDS_A_CONTROL_COUNTS

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _require_reachable(self, node: str, stop: threading.Event) -> None:
        command = self._command(probes.CAN_REACH, self._greeting)
        if not self._passed(self._run(probe_pod(CONTROL, command, self._settings, node), stop)):
            self.proven = False
            address, port = self._listener.getsockname()[:2]
            raise PlatformFault(
                f"Isolation cannot be proved: a control Pod on node {node} did not reach this "
                f"worker at {address}, port {port}. Check the address, and that the "
                "NetworkPolicies let control Pods reach that port."
            )

    def _require_process_limit(self, node: str, stop: threading.Event) -> None:
        command = probes.command(probes.CANNOT_START, MOST_PROCESSES)
        if not self._passed(self._run(counting_pod(command, self._settings, node), stop)):
            self.proven = False
            raise PlatformFault(
                f"Node {node} lets a Pod start over {MOST_PROCESSES} processes, so one system "
                "could exhaust it. Set podPidsLimit to 4096 in the configuration of each kubelet "
                "that runs sandboxes."
            )

    def _command(self, program: str, last: object) -> list[str]:
        address, port = self._listener.getsockname()[:2]
        return probes.command(program, address, port, SECONDS_TO_TAKE_HOLD, last)

    def _run(self, manifest: Object, stop: threading.Event) -> Object:
        name = manifest["metadata"]["name"]
        try:
            self._namespace.create_pod(manifest)
            looks = pods.while_starting(self._namespace, name, self._settings, stop)
            return next(pod for pod in looks if status.state(pod, GATE, "terminated"))
        finally:
            pods.remove(self._namespace, name)

    def _passed(self, pod: Object) -> bool:
        ended = status.state(pod, GATE, "terminated") or {}
        if ended.get("exitCode") not in (0, probes.REFUTED):
            raise PlatformFault(
                f"The test of isolation could not run on node {pod['spec']['nodeName']} (status "
                f"{ended.get('exitCode')}, {ended.get('message') or ended.get('reason')}). Check "
                "the node, and that PROACTIVEVAL_KUBERNETES_PROBE_IMAGE has python3."
            )
        return bool(ended["exitCode"] == 0)

    def _greet(self) -> None:
        while self._listener.fileno() >= 0:
            with suppress(OSError), self._listener.accept()[0] as caller:
                caller.sendall(self._greeting.encode())
