"""What we ask of Kubernetes, and how we read its answers."""

import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from websockets.frames import Frame, Opcode

from proactiveval.errors import Failure, PlatformFault
from proactiveval.sandbox_runner.kubernetes import isolation, pods, probes, status
from proactiveval.sandbox_runner.kubernetes.manifests import PodImage, counting_pod, sandbox_pod
from proactiveval.sandbox_runner.kubernetes.settings import KubernetesSettings
from proactiveval.sandbox_runner.kubernetes.streams import Streams
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.local_image import python_base_image
from tests.support.cluster import ROOT

SUCCESS = b'\x03{"metadata":{},"status":"Success"}'


def spec_for(limits, **settings):
    image = PodImage("site/name@sha256:0", {"Volumes": {"/cache": {}}})
    settings = KubernetesSettings(kubernetes_probe_image="trusted", **settings)
    return sandbox_pod(image, limits, settings, gate=["wait"], owner="o")["spec"]


def test_a_pod_reserves_its_limits_and_is_given_nothing_of_the_cluster():
    spec = spec_for(Limits(cpus=1.5, memory=2000, scratch=300, shared_memory=40))
    (system,), (gate,) = spec["containers"], spec["initContainers"]

    assert system["resources"]["requests"] == system["resources"]["limits"]
    assert system["resources"]["limits"].items() >= {"cpu": "1500m", "memory": "2000"}.items()
    assert spec["automountServiceAccountToken"] is spec["enableServiceLinks"] is False
    assert (gate["image"], gate["command"]) == ("trusted", ["wait"])
    assert {
        mount["mountPath"]: volume["emptyDir"]["sizeLimit"]
        for mount, volume in zip(system["volumeMounts"], spec["volumes"], strict=True)
    } == {"/cache": "300", "/tmp": "300", "/home/sandbox": "300", "/dev/shm": "40"}


def test_the_cluster_chooses_the_gpus():
    spec = spec_for(Limits(gpus=2), kubernetes_runtime_class="gvisor")
    system = spec["containers"][0]

    assert system["resources"]["limits"]["nvidia.com/gpu"] == "2"
    assert "NVIDIA_VISIBLE_DEVICES" not in [variable["name"] for variable in system["env"]]
    assert spec["runtimeClassName"] == "gvisor"


def ended(reason, code=137, metadata=None, **more):
    system = {"name": "system", "state": {"terminated": {"reason": reason, "exitCode": code}}}
    return {"metadata": metadata or {}, "status": {"containerStatuses": [system], **more}}


def evicted(message):
    return {"metadata": {}, "status": {"reason": "Evicted", "message": message}}


@pytest.mark.parametrize(
    ("pod", "exceeded"),
    [
        (ended("Error"), None),
        (ended("Completed", 0), None),
        (ended("OOMKilled"), Failure.OUT_OF_MEMORY),
        (evicted("Pod ephemeral local storage usage exceeds the total limit"), Failure.OUT_OF_DISK),
        (
            evicted("Container system exceeded its local ephemeral storage limit"),
            Failure.OUT_OF_DISK,
        ),
    ],
)
def test_the_systems_own_ends(pod, exceeded):
    assert status.is_over(pod)
    assert status.autopsy("a", pod, "").exceeded == exceeded


@pytest.mark.parametrize(
    "pod",
    [
        None,
        ended("Error", metadata={"deletionTimestamp": "2030-01-01T00:00:00Z"}),
        ended("Error", conditions=[{"type": "DisruptionTarget", "status": "True"}]),
        ended("Unknown", 255),
        ended("ContainerStatusUnknown"),
        evicted("The node was low on resource: ephemeral-storage. Container system was using 1Mi"),
    ],
)
def test_the_clusters_ends(pod):
    assert status.is_over(pod)
    with pytest.raises(PlatformFault, match="Kubernetes ended Pod a"):
        status.autopsy("a", pod, "")


PULL = 'failed to pull and unpack image "site/name": '
EXTRACT = f"{PULL}failed to extract layer sha256:0: "
EXTRACT_V2 = (
    f"{PULL}failed to extract layer (application/vnd.oci.image.layer.v1.tar+gzip sha256:0) "
    'to overlayfs as "extract-1-a sha256:1": '
)


@pytest.mark.parametrize(
    ("reason", "message", "is_its_own"),
    [
        ("ErrImagePull", f"{EXTRACT}mkparent /fs/usr/lib: not a directory", True),
        ("CreateContainerError", 'failed to generate container "0" spec: bad variable', True),
        ("ErrImagePull", f"{EXTRACT}write /fs/weights: no space left on device", False),
        ("ErrImagePull", f"{EXTRACT}open /fs/no space left on device/a: not a directory", True),
        ("ErrImagePull", f"{EXTRACT}failed to mount /tmpmounts/1: invalid argument", False),
        ("ErrImagePull", f"{EXTRACT}open /fs/failed to mount /a: not a directory", True),
        ("ErrImagePull", f"{EXTRACT_V2}failed to mount /tmpmounts/1: invalid argument", False),
        ("ErrImagePull", f"{EXTRACT_V2}failed to unmount /tmpmounts/1: invalid argument", False),
        ("ErrImagePull", f"{EXTRACT_V2}open /fs/failed to mount /a: not a directory", True),
        ("ErrImagePull", f"{PULL}failed to copy: 503 Service Unavailable", False),
        ("CreateContainerError", "context deadline exceeded", False),
        ("PodInitializing", "", False),
    ],
)
def test_an_image_that_a_sound_node_cannot_use_is_at_fault(reason, message, is_its_own):
    system = {"name": "system", "state": {"waiting": {"reason": reason, "message": message}}}

    refusal = status.refusal_of_image({"status": {"containerStatuses": [system]}})

    assert refusal == (f"{reason}: {message}" if is_its_own else None)


def test_policies_must_deny_all_and_let_only_the_control_out():
    documents = yaml.safe_load_all((ROOT / "infra/kubernetes/sandboxes.yaml").read_text())
    deny, control = (each for each in documents if each["kind"] == "NetworkPolicy")
    names = {"metadata": {"name": "dns"}, "spec": {"podSelector": {}, "egress": [{"ports": [53]}]}}
    one_way = deny | {"spec": {"podSelector": {}, "policyTypes": ["Ingress"]}}

    isolation.check_policies([deny, control])
    with pytest.raises(PlatformFault, match="NetworkPolicy dns could let a sandbox"):
        isolation.check_policies([deny, control, names])
    with pytest.raises(PlatformFault, match="no NetworkPolicy that denies all"):
        isolation.check_policies([one_way, control])


def test_the_probes_tell_a_listener_from_silence_and_from_a_stranger():
    def outcome(program, place, last):
        arguments = map(str, (*place.getsockname(), 0.2, last))
        return subprocess.call([sys.executable, "-I", "-S", "-c", program, *arguments])

    with socket.create_server(("127.0.0.1", 0)) as stranger, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))

        assert outcome(probes.CANNOT_REACH, stranger, 60) == probes.REFUTED
        # Each pause between calls outlasts this silence, as on a node that stalls.
        assert outcome(probes.CANNOT_REACH, stranger, 0.05) == probes.REFUTED
        assert outcome(probes.CANNOT_REACH, closed, 0.2) == 0
        assert outcome(probes.CAN_REACH, stranger, "hello") == probes.REFUTED


@pytest.mark.parametrize(("limit", "status"), [(40, 0), (41, probes.REFUTED)])
def test_the_probe_finds_a_limit_on_processes(docker_engine, limit, status):
    command = probes.command(probes.CANNOT_START, 40)
    options = {"pids_limit": limit, "network_mode": "none", "detach": True}
    container = docker_engine.containers.run(python_base_image(), command, **options)
    try:
        assert container.wait()["StatusCode"] == status
    finally:
        container.remove(force=True)


def test_processes_are_counted_outside_a_runtime_that_would_hide_them():
    settings = KubernetesSettings(kubernetes_probe_image="a", kubernetes_runtime_class="gvisor")

    spec = counting_pod(["count"], settings, "node-1")["spec"]

    assert (spec["nodeName"], spec.get("runtimeClassName")) == ("node-1", None)


def test_a_pod_without_a_lease_is_an_orphan_only_past_its_deadline():
    def pod(name, hours):
        made = (datetime.now(UTC) - timedelta(hours=hours)).isoformat()
        metadata = {"name": name, "creationTimestamp": made}
        return {"metadata": metadata, "spec": {"activeDeadlineSeconds": 2 * 3600}}

    deleted = []
    listed = [pod("young", 1), pod("old", 3)]
    namespace = SimpleNamespace(pods=lambda selector: listed, delete_pod=deleted.append)

    assert pods.remove_orphans(namespace, lambda owner: True) == 1
    assert deleted == ["old"]


def received(frames, step):
    """Streams that were sent these frames, `step` bytes at a time, and what they gave."""
    sent, output, errors = b"".join(frame.serialize(mask=False) for frame in frames), b"", b""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        streams = Streams(ours)
        for start in range(0, len(sent), step):
            theirs.sendall(sent[start : start + step])
            more, log = streams.read(1, False)
            output, errors = output + more, errors + log
        theirs.shutdown(socket.SHUT_WR)
        assert streams.read(1, False) == (b"", b"")
    return streams, output, errors


@given(
    st.lists(st.tuples(st.sampled_from([1, 2]), st.binary(max_size=200), st.integers(0, 9))),
    st.integers(1, 300),
)
def test_output_is_whole_however_it_is_cut_up(messages, step):
    frames = []
    for stream, data, cut in messages:
        message = bytes([stream]) + data
        frames += [Frame(Opcode.BINARY, message[:cut], fin=False), Frame(Opcode.PONG, b"\x01x")]
        frames += [Frame(Opcode.CONT, message[cut:])]

    streams, *got = received([*frames, Frame(Opcode.BINARY, SUCCESS)], step)

    assert got == [b"".join(data for s, data, _ in messages if s == stream) for stream in (1, 2)]
    assert streams.ended and not streams.broken


def test_a_system_cannot_forge_the_nodes_word_that_its_output_ended():
    streams, output, _ = received([Frame(Opcode.BINARY, b"\x01" + SUCCESS)], 100)

    assert output == SUCCESS
    assert streams.broken
