"""A loopback server with the Hugging Face Hub's wire format, for the real client to talk to."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

REPOSITORY = "owner/name"
URI = f"hf://datasets/{REPOSITORY}"
API_ROUTE = re.compile(r"/api/datasets/([^/]+/[^/]+)(?:/(revision|tree)/([^/]+))?")
FILE_ROUTE = re.compile(r"/datasets/([^/]+/[^/]+)/(resolve)/([^/]+)/(.+)")


class HubServer(ThreadingHTTPServer):
    """Serves the one dataset repository `REPOSITORY`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits = {}
        self.refs = {}
        self.required_token = None
        self.requests = []
        self.downloads = []

    def publish(self, directory, ref="main"):
        """Commit the files of `directory` to `ref`, and return the commit hash."""
        files = {
            path.relative_to(directory).as_posix(): path.read_bytes()
            for path in sorted(directory.rglob("*"))
            if path.is_file()
        }
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits[commit], self.refs[ref] = files, commit
        return commit

    def stop(self):
        self.shutdown()
        self.server_close()


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append(path)
        if not (route := API_ROUTE.fullmatch(path) or FILE_ROUTE.fullmatch(path)):
            return self.send_body(404)
        repository, action, revision = route.groups()[:3]
        if repository != REPOSITORY:  # The Hub does not reveal whether a repository exists.
            return self.send_body(401, {"X-Error-Message": "Invalid username or password."})
        revision = unquote(revision or "main")
        if (commit := hub.refs.get(revision, revision)) not in hub.commits:
            return self.send_body(404, {"X-Error-Code": "RevisionNotFound"})
        files = hub.commits[commit]
        if action == "resolve":
            return self.send_file(commit, unquote(route[4]))
        if action == "tree":
            body = [
                {"type": "file", "path": name, "size": len(data), "oid": hash_blob(data)}
                for name, data in files.items()
            ]
        else:
            body = {"id": repository, "sha": commit, "siblings": [{"rfilename": n} for n in files]}
        return self.send_body(200, {"Content-Type": "application/json"}, json.dumps(body).encode())

    do_HEAD = do_GET

    def send_file(self, commit, name):
        hub = self.server
        if hub.required_token and self.headers["Authorization"] != f"Bearer {hub.required_token}":
            return self.send_body(401, {"X-Error-Code": "GatedRepo"})
        if (data := hub.commits[commit].get(name)) is None:
            return self.send_body(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        if self.command == "GET":
            hub.downloads.append(name)
        return self.send_body(200, {"X-Repo-Commit": commit, "ETag": f'"{hash_blob(data)}"'}, data)

    def send_body(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def hash_blob(data):
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()


@pytest.fixture
def hub_server(tmp_path, monkeypatch):
    """A running HubServer, which this process and its children use in place of the Hub."""
    from huggingface_hub import constants

    server, hub_home = HubServer(), tmp_path / "hub-home"
    settings = {
        "HF_HOME": str(hub_home),
        "HF_HUB_CACHE": str(hub_home / "hub"),
        "HF_TOKEN_PATH": str(hub_home / "token"),
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_HUB_OFFLINE": False,
    }
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    # The client reads its environment once, when it is imported.
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(constants, name, value)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.stop()
