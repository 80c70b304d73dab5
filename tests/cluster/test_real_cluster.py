"""What only a cluster can show. The conformance suite covers what all sandboxes share."""

import json
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from proactiveval.errors import Failure, PlatformFault, Stopped, SystemFault
from proactiveval.sandbox_runner.limits import Limits
from tests.support.cluster import ADDRESS, NAMESPACE
from tests.support.sandboxes import byte_episode, eventually, played, said

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

ANSWERS = "from proactiveval_sdk import run\nrun(lambda step: 'here')"
THINKS = """
    import time
    from proactiveval_sdk import run
    run(lambda step: print("thinking") or time.sleep(600))
"""
CALLS_THE_WORKER = f"""
    import socket
    try:
        socket.create_connection(("{ADDRESS}", 8471), 1)
        outcome = "reached"
    except OSError:
        outcome = "cut off"
    from proactiveval_sdk import run
    run(lambda step: outcome)
"""


def one_reply(sandbox, **limits):
    return said(played([byte_episode("a", frames=1)], sandbox, limits=limits)["a"])[0][1]


def while_thinking(sandbox, action):
    """Plays THINKS, and calls `action` once in mid-step."""
    once = threading.Lock()

    def log(text):
        if "thinking" in text and once.acquire(blocking=False):
            action()

    return played([byte_episode("a")], sandbox, log=log, limits={"step_seconds": 300})["a"]


def sandbox_name(cluster):
    names = [pod["metadata"]["name"] for pod in cluster.get("pods")]
    return next(name for name in names if name.startswith("sandbox"))


def run_worker():
    command = [sys.executable, "-m", "proactiveval", "worker", "--until-idle"]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def test_a_worker_scores_an_image_that_the_node_pulls_from_the_site(
    cluster, firewall, live_server, new_contest, system_image
):
    from tests.support.images import stored_local_image
    from tests.support.submissions import SPEAKS_ONCE

    contest = new_contest(limits={"cpus": 0.6, "memory": "512MiB"})
    digest = stored_local_image(contest.site, contest.alice.team, system_image(SPEAKS_ONCE))
    submission = contest.alice.submit(image=digest)

    worker = run_worker()

    assert worker.returncode == 0, worker.stderr
    view = contest.alice.view(submission)
    assert view.status == "scored", worker.stderr
    assert 0 < view.score < 1
    assert contest.job(submission, private=True).status == "scored"
    eventually(lambda: not cluster.get("secrets"))


def test_a_worker_refuses_a_cluster_that_ignores_policies(firewall):
    firewall.cuts_off = lambda pod: False

    worker = run_worker()

    assert worker.returncode != 0
    assert "ignores NetworkPolicies" in " ".join(worker.stderr.split())


def test_a_listener_that_nothing_reaches_proves_nothing(
    cluster, firewall, make_kubernetes_sandbox, request
):
    firewall.cuts_off = lambda pod: False
    chain = "chain input { type filter hook input priority 0; tcp dport 8471 drop; }"
    cluster.run("nft", "-f", "-", input=f"table ip worker {{\n{chain}\n}}\n")
    request.addfinalizer(lambda: cluster.run("nft", "delete table ip worker"))

    with pytest.raises(PlatformFault, match="a control Pod on node node did not reach"):
        make_kubernetes_sandbox.backend().prove()


def test_a_node_that_allows_too_many_processes_is_refused(make_kubernetes_sandbox, monkeypatch):
    # The node allows 48.
    monkeypatch.setattr("proactiveval.sandbox_runner.kubernetes.isolation.MOST_PROCESSES", 32)

    with pytest.raises(PlatformFault, match=r"start over 32 processes.*Set podPidsLimit"):
        make_kubernetes_sandbox.backend().prove()


def test_a_system_waits_for_a_policy_that_takes_hold_late(firewall, make_kubernetes_sandbox):
    usual, first_seen = firewall.cuts_off, {}

    def late(pod):
        gate = pod["status"].get("initContainerStatuses", [{}])[0].get("state", {})
        if "running" in gate:
            first_seen.setdefault("gate", time.monotonic())
        return usual(pod) and time.monotonic() > first_seen.get("gate", float("inf")) + 10

    firewall.cuts_off = late

    assert one_reply(make_kubernetes_sandbox(CALLS_THE_WORKER)) == "cut off"


def test_when_policies_lapse_no_system_starts_until_they_hold_again(
    firewall, make_kubernetes_sandbox
):
    sandbox, backend = make_kubernetes_sandbox(ANSWERS), make_kubernetes_sandbox.backend()
    backend.prove()
    backend.check()
    usual, firewall.cuts_off = firewall.cuts_off, lambda pod: False

    with pytest.raises(PlatformFault, match="ignores NetworkPolicies"):
        one_reply(sandbox)
    firewall.cuts_off = usual
    with pytest.raises(PlatformFault, match="being proved"):
        backend.check()

    def passes():
        time.sleep(1)
        try:
            return backend.check() is None
        except PlatformFault:
            return False

    eventually(passes, 300)


def test_a_pod_has_no_token_and_nowhere_on_the_nodes_disk_to_write(make_kubernetes_sandbox):
    source = """
        import json, os
        from proactiveval_sdk import run
        mounts = [line.split() for line in open("/proc/mounts")]
        run(lambda step: json.dumps({
            "token": os.path.exists("/var/run/secrets"),
            "on disk": [
                path for _, path, kind, *_ in mounts
                if kind not in ("tmpfs", "proc", "devpts", "mqueue") and os.access(path, os.W_OK)
            ],
            "volume": os.statvfs("/cache").f_blocks * os.statvfs("/cache").f_frsize // 2**20,
            "gpus": os.environ["NVIDIA_VISIBLE_DEVICES"],
        }))
    """
    instructions = ["VOLUME /cache /models", "ENV NVIDIA_VISIBLE_DEVICES=all"]

    seen = one_reply(make_kubernetes_sandbox(source, instructions=instructions), scratch="8MiB")

    assert json.loads(seen) == {"token": False, "on disk": [], "volume": 4, "gpus": "void"}


def test_an_absent_command_is_the_systems_fault(make_kubernetes_sandbox):
    with pytest.raises(SystemFault, match="absent-program") as caught:
        one_reply(make_kubernetes_sandbox("", command=("absent-program",)))

    assert caught.value.category == Failure.START_FAILED


def test_an_eviction_is_the_platforms_fault(cluster, make_kubernetes_sandbox):
    def evict():
        name = sandbox_name(cluster)
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        path = f"/api/v1/namespaces/{NAMESPACE}/pods/{name}/eviction"
        cluster.kubectl("create", "--raw", path, "-f", "-", input=json.dumps(eviction))

    with pytest.raises(PlatformFault, match=r"Kubernetes ended Pod .*(Eviction|deleted)"):
        while_thinking(make_kubernetes_sandbox(THINKS), evict)


def test_a_pod_evicted_for_its_own_use_of_disk_is_at_fault(make_kubernetes_sandbox, monkeypatch):
    monkeypatch.setattr("proactiveval.sandbox_runner.kubernetes.manifests.NODE_DISK", 2**20)
    source = THINKS.replace('print("thinking")', 'print("x" * 2**22)')

    transcript = while_thinking(make_kubernetes_sandbox(source), None)

    assert transcript.failed == Failure.OUT_OF_DISK


def test_a_lost_attachment_is_the_platforms_fault(make_kubernetes_sandbox, monkeypatch):
    from proactiveval.sandbox_runner.kubernetes.namespace import Namespace

    attach, connections = Namespace.attach, []

    def noted(*arguments):
        connections.append(attach(*arguments))
        return connections[-1]

    monkeypatch.setattr(Namespace, "attach", noted)

    with pytest.raises(PlatformFault, match="was lost while its system ran"):
        while_thinking(make_kubernetes_sandbox(THINKS), lambda: connections[0].shutdown(2))


def test_a_pod_waits_for_a_gpu_and_gives_up_if_none_comes(
    cluster, make_kubernetes_sandbox, monkeypatch
):
    monkeypatch.setenv("PROACTIVEVAL_KUBERNETES_WAIT_SECONDS", "15")
    sandbox = make_kubernetes_sandbox(ANSWERS)
    # The node only claims to have one, which is enough for the scheduler.
    claim = json.dumps({"status": {"capacity": {"nvidia.com/gpu": "1"}}})
    cluster.kubectl("patch", "node", "node", "--subresource=status", "--patch", claim)
    eventually(lambda: "nvidia.com/gpu" in cluster.get("nodes")[0]["status"]["allocatable"])

    assert one_reply(sandbox, gpus=1) == "here"
    with pytest.raises(PlatformFault, match=r"Unschedulable.*Insufficient nvidia\.com/gpu"):
        one_reply(sandbox, gpus=2)


def test_stop_is_heeded_while_a_pod_has_no_node(make_kubernetes_sandbox):
    sandbox, stop = make_kubernetes_sandbox(ANSWERS), threading.Event()
    threading.Timer(2, stop.set).start()

    with pytest.raises(Stopped):
        sandbox.launch(Limits(gpus=99), stop)


def test_a_runtime_class_is_asked_for(make_kubernetes_sandbox, monkeypatch):
    monkeypatch.setenv("PROACTIVEVAL_KUBERNETES_RUNTIME_CLASS", "gvisor")

    with pytest.raises(PlatformFault, match='RuntimeClass "gvisor" not found'):
        one_reply(make_kubernetes_sandbox(ANSWERS))


def test_only_the_pods_of_lost_leases_are_removed(cluster, make_kubernetes_sandbox):
    def launched(owner):
        sandbox = make_kubernetes_sandbox(THINKS, owner=owner)
        return closing(sandbox.launch(Limits(), threading.Event()))

    with launched("site/1/1"), launched("site/1/2") as living:
        backend = make_kubernetes_sandbox.backend()

        assert backend.remove_orphans(lambda owner: owner == "site/1/1") == 1
        eventually(lambda: [p["metadata"]["name"] for p in cluster.get("pods")] == [living.name])


def test_the_platform_may_do_no_more_than_it_needs(cluster):
    def rights(account, namespace):
        who = f"--as=system:serviceaccount:proactiveval:{account}"
        lines = cluster.kubectl("auth", "can-i", "--list", who, "-n", namespace).splitlines()[1:]
        rows = (line.replace("[]", "").split(None, 1) for line in lines if line[0] != " ")
        return {kind: set(verbs.strip("[] ").split()) for kind, verbs in rows if "self" not in kind}

    assert rights("worker", NAMESPACE) == {
        "pods": {"create", "get", "list", "delete"},
        "pods/attach": {"create", "get"},
        "pods/log": {"get"},
        "secrets": {"create"},
        "networkpolicies.networking.k8s.io": {"list"},
    }
    assert rights("worker", "proactiveval") == rights("default", NAMESPACE) == {}


def test_the_worker_tests_isolation_with_its_own_image(cluster):
    worker = json.loads(cluster.kubectl("get", "deploy/worker", "-n", "proactiveval", "-o", "json"))
    container = worker["spec"]["template"]["spec"]["containers"][0]

    assert {
        "name": "PROACTIVEVAL_KUBERNETES_PROBE_IMAGE",
        "value": container["image"],
    } in container["env"]
