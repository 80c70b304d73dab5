"""A loopback proxy that enforces Cloudflare R2's restrictions in front of a real S3 server."""

import re
import threading
from collections import Counter
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

UNSUPPORTED_HEADER = re.compile(r"x-amz-(checksum-|sdk-checksum-|trailer|copy-source-if-)", re.I)


class R2Proxy(ThreadingHTTPServer):
    """`operation_counts` counts the parts that were "copied" and "uploaded".

    To imitate other servers, set `rejected_query_parameter`. `before_copy` is called before each
    UploadPartCopy is forwarded.
    """

    request_queue_size = 64

    def __init__(self, upstream_url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = urlsplit(upstream_url).netloc
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.object_sizes, self.part_sizes = {}, {}
        self.operation_counts = Counter()
        self.rejected_query_parameter = None
        self.before_copy = lambda: None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        if error := self._find_violation(query):
            status, code, message = error
            xml = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
            self._send_response(status, [("Content-Length", len(xml))], xml)
            return
        if self.command == "PUT":
            self._record_size(unquote(url.path), query, len(body))
        # The Host header is forwarded unchanged, so that the signature stays valid.
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        with closing(HTTPConnection(self.server.upstream)) as connection:
            connection.request(self.command, self.path, body, headers)
            response = connection.getresponse()
            content = response.read()
        headers = {k: v for k, v in response.getheaders() if k != "Transfer-Encoding"}
        headers.setdefault("Content-Length", len(content))
        self._send_response(response.status, headers.items(), content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward_request

    def _find_violation(self, query):
        for name in filter(UNSUPPORTED_HEADER.match, self.headers):
            return 501, "NotImplemented", f"Header {name} is not implemented."
        if self.server.rejected_query_parameter in query:
            return 501, "NotImplemented", "This operation is not implemented."
        if self.command == "POST" and "uploadId" in query:
            parts = sorted(self.server.part_sizes[query["uploadId"]].items())
            sizes = [size for _, size in parts]
            if len(set(sizes[:-1])) > 1 or sizes[-1] > sizes[0]:
                return 400, "InvalidPart", f"The part sizes differ: {sizes}."
        return None

    def _record_size(self, path, query, size):
        if "uploadId" not in query:
            self.server.object_sizes[path] = size
            return
        if source := self.headers.get("x-amz-copy-source"):
            self.server.before_copy()
            size = self.server.object_sizes["/" + unquote(source)]
        self.server.operation_counts["copied" if source else "uploaded"] += 1
        self.server.part_sizes.setdefault(query["uploadId"], {})[int(query["partNumber"])] = size

    def _send_response(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)


@contextmanager
def run_r2_proxy(upstream_url):
    with R2Proxy(upstream_url) as proxy:
        thread = threading.Thread(target=proxy.serve_forever, args=[0.01])
        thread.start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
            thread.join()


@pytest.fixture
def r2_proxy(s3_server, s3_url, monkeypatch):
    """A running R2Proxy, through which the blob store in the environment is reached."""
    with run_r2_proxy(s3_server) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.endpoint)
        monkeypatch.setenv("PROACTIVEVAL_BLOB_URL", s3_url)
        yield proxy
