"""Gets an image's top layers out of a Docker engine, without reading the others.

`docker save` copies every layer before it gives a byte, which takes minutes for a large model.
A push starts with the top layers. So the engine pushes to a stand-in registry on this machine's
loopback, and is stopped once the wanted layers are here.
"""

import json
import secrets
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from docker import DockerClient
from docker.errors import APIError
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

from proactiveval.errors import ProactivEvalError

READ_BYTES = 64 << 10
EMPTY_JSON_IN_BASE64 = "e30="

Take = Callable[[Iterator[bytes]], str]
"""Reads a layer, and returns the digest of its bytes. Several threads call it."""


def pushing_top_layers(
    engine: DockerClient, details: Mapping[str, Any], take: Take
) -> Generator[None, None, None]:
    """Yields whenever the push has moved on. Close it to end the push.

    Nothing arrives from an engine that cannot reach this loopback, as Docker Desktop's cannot.
    """
    is_local = engine.api.base_url == "http+docker://localhost"
    # To remove our name from an image that has no other would delete it.
    if not (is_local and details.get("RepoTags")):
        return
    registry = _Registry(take)
    with registry.serving() as repository, suppress(APIError), ExitStack() as tagged:
        engine.api.tag(details["Id"], repository)
        tagged.callback(engine.api.remove_image, repository, noprune=True)
        # The SDK's own push cannot be ended, and would run the user's credential helpers.
        address = f"{engine.api.base_url}/v{engine.api.api_version}/images/{repository}/push"
        query, no_credential = {"tag": "latest"}, {"X-Registry-Auth": EMPTY_JSON_IN_BASE64}
        with engine.api.post(address, params=query, headers=no_credential, stream=True) as push:
            for _ in push.iter_content(None):
                # The tag has done its job. If a kill left it, the image would never be pruned.
                if registry.has_begun:
                    tagged.close()
                yield


class _Quiet(WSGIRequestHandler):
    def log(self, *_: object) -> None:
        pass


class _Ended(Exception):
    pass


class _Registry:
    """Starts empty, and takes the layers that are sent under its secret name."""

    def __init__(self, take: Take) -> None:
        self.has_begun = False
        self._take = take
        self._name = f"proactiveval-{secrets.token_hex(12)}"
        self._ended = threading.Event()
        self._taken: set[str] = set()

    @contextmanager
    def serving(self) -> Iterator[str]:
        server = make_server("127.0.0.1", 0, self, threaded=True, request_handler=_Quiet)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.port}/{self._name}"
        finally:
            self._ended.set()
            server.shutdown()

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        return self._answer(Request(environ))(environ, start)

    def _answer(self, request: Request) -> Response:
        uploads = f"/v2/{self._name}/blobs/uploads/"
        if request.path == "/v2/":
            return Response("{}", headers={"Docker-Distribution-API-Version": "registry/2.0"})
        if request.method == "HEAD":
            # The engine asks for each layer that it has sent, before it starts another.
            return Response(status=200 if request.path.rpartition("/")[2] in self._taken else 404)
        if request.path.startswith(uploads):
            self.has_begun = True
            headers = {"Location": f"{uploads}1", "Docker-Upload-UUID": "1", "Range": "0-0"}
            with suppress(_Ended, OSError, ProactivEvalError):
                if request.method == "PATCH":
                    self._taken.add(self._take(self._chunks(request)))
                return Response(status=201 if request.method == "PUT" else 202, headers=headers)
        # The engine does not try again after this code.
        denied = {"errors": [{"code": "DENIED", "message": "Only layers are taken."}]}
        return Response(json.dumps(denied), 403, mimetype="application/json")

    def _chunks(self, request: Request) -> Iterator[bytes]:
        while chunk := request.stream.read(READ_BYTES):
            if self._ended.is_set():
                raise _Ended
            yield chunk
