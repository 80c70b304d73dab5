"""The few calls that we make to the Kubernetes API, all within the sandboxes' namespace."""

import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import websocket
from kubernetes import client, config
from kubernetes.client.exceptions import ApiException
from kubernetes.stream import stream
from urllib3.exceptions import HTTPError

from proactiveval.errors import PlatformFault
from proactiveval.sandbox_runner.kubernetes.manifests import Object

SECONDS_FOR_A_CALL = 30
ATTACH_PROTOCOL = "v4.channel.k8s.io"


class Namespace:
    """Signs in with KUBECONFIG or ~/.kube/config or, failing those, as the Pod that we run in."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._configuration = client.Configuration()
        try:
            try:
                config.load_kube_config(
                    _kubeconfig(), client_configuration=self._configuration, persist_config=False
                )
            except config.ConfigException:
                config.load_incluster_config(self._configuration)
        except config.ConfigException as error:
            raise PlatformFault(
                "Found no credentials for Kubernetes. Run the worker in a Pod, or set KUBECONFIG."
            ) from error
        self._client = client.ApiClient(self._configuration)
        self._core = client.CoreV1Api(self._client)
        # The client has no other way to limit the wait for an attachment.
        websocket.setdefaulttimeout(SECONDS_FOR_A_CALL)

    def create_pod(self, manifest: Object) -> Object:
        with _faults("create a Pod"):
            return self._json(self._core.create_namespaced_pod, body=manifest)

    def create_secret(self, manifest: Object) -> None:
        with _faults("create a Secret"):
            self._json(self._core.create_namespaced_secret, body=manifest)

    def pod(self, name: str) -> Object | None:
        with _faults("read a Pod", unless_absent=True):
            return self._json(self._core.read_namespaced_pod, name=name)
        return None

    def pods(self, selector: str) -> list[Object]:
        with _faults("list Pods"):
            return list(
                self._json(self._core.list_namespaced_pod, label_selector=selector)["items"]
            )

    def delete_pod(self, name: str) -> None:
        with _faults("delete a Pod", unless_absent=True):
            self._json(self._core.delete_namespaced_pod, name=name)

    def log(self, name: str, container: str, most_bytes: int) -> bytes:
        """Comes from the node, so it also shows that the node answers."""
        with _faults("read a Pod's log"):
            read = self._core.read_namespaced_pod_log
            return self._call(read, name=name, container=container, limit_bytes=most_bytes)

    def network_policies(self) -> list[Object]:
        with _faults("list NetworkPolicies"):
            networking = client.NetworkingV1Api(self._client)
            return list(self._json(networking.list_namespaced_network_policy)["items"])

    def attach(self, name: str, container: str) -> socket.socket:
        """An open WebSocket's connection, of which nothing has been read."""
        # `stream` alters the client that it is given, so it cannot share one with other threads.
        with _faults("attach to a Pod"), client.ApiClient(self._configuration) as own:
            own.set_default_header("sec-websocket-protocol", ATTACH_PROTOCOL)
            opened = stream(
                client.CoreV1Api(own).connect_get_namespaced_pod_attach,
                name,
                self.name,
                container=container,
                stdin=True,
                stdout=True,
                stderr=True,
                _preload_content=False,
            )
        connection: socket.socket = opened.sock.sock
        return connection

    def close(self) -> None:
        self._client.close()

    def _json(self, method: Callable[..., Any], **arguments: Any) -> Object:
        return dict(json.loads(self._call(method, **arguments)))

    def _call(self, method: Callable[..., Any], **arguments: Any) -> bytes:
        options = {"_preload_content": False, "_request_timeout": SECONDS_FOR_A_CALL}
        response = method(namespace=self.name, **arguments, **options)
        if response.status >= 400:
            raise ApiException(response.status, body=response.data.decode(errors="replace"))
        return bytes(response.data)


def _kubeconfig() -> str:
    return os.environ.get("KUBECONFIG") or "~/.kube/config"


@contextmanager
def _faults(doing: str, unless_absent: bool = False) -> Iterator[None]:
    try:
        yield
    except ApiException as error:
        if unless_absent and error.status == 404:
            return
        said = error.body or error.reason
        with suppress(ValueError, TypeError, KeyError):
            said = json.loads(error.body or "")["message"]
        raise PlatformFault(f"Kubernetes could not {doing}: {said!s:.1000}") from error
    except (HTTPError, OSError) as error:
        raise PlatformFault(
            f"Kubernetes could not {doing}: {error}. Check that its API server can be reached."
        ) from error
