"""A loopback stand-in for Gemini and for OpenAI-compatible servers, in their wire formats.

In a test, use the `judge_server` fixture with the judge `gemini` or `openai:stand-in`. In a
benchmark, `with judge_process(latency=0.3) as environment:` keeps its work out of your process.
"""

import argparse
import asyncio
import base64
import json
import re
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

KEY = "stand-in-secret-key"
UNKNOWN_MODEL = "no-such-model"


def words(text):
    return set(re.findall(r"\w+", str(text).lower())) - {"a", "an", "the", "is", "are"}


def by_shared_words(instructions, material, schema):
    """Coverage 2 for all of the reference's words, 1 for half; a duplicate has no new word."""
    from proactiveval.judges.dry_run import simplest_value

    verdict = simplest_value(schema)
    if "coverage" in verdict and "reference" in material:
        wanted = words(material["reference"])
        found = len(wanted & words(material["answer"]))
        verdict["coverage"] = 2 if found == len(wanted) else int(2 * found >= len(wanted))
    elif "duplicate" in verdict and "newest" in material:
        verdict["duplicate"] = words(material["newest"]) <= words(" ".join(material["earlier"]))
    return verdict


@dataclass
class Asked:
    """One request, as the server understood it."""

    api: str
    path: str
    model: str
    key: str
    instructions: str
    material: dict
    schema: dict
    pictures: list
    body: dict
    time: float


@dataclass
class Fault:
    """`kind` is an HTTP status, "blocked", "truncated", "html", "disconnect", "hang", "text" or
    "body", which sends `text` as the whole JSON body with `status`.
    """

    kind: int | str
    retry_after: float | None = None
    text: str = ""
    status: int = 200


MALFORMED = Fault("text", text="I would say it is about right.")


class JudgeServer:
    """Every attribute may be changed while it runs.

    `decide(instructions, material, schema)` gives a verdict as a dict, or a Fault.
    `faults` are served first, one a request. `requests` is the log.
    Without `supports_json_schema`, the OpenAI API accepts only `json_object`, as DeepSeek's does.
    Past `max_at_once` requests at once or `per_second` in a second, it answers 429.
    """

    def __init__(self, decide=by_shared_words, latency=0.0, port=0, log=True):
        self.decide = decide
        self.latency = latency
        self.faults = deque()
        self.max_at_once = None
        self.per_second = None
        self.key = KEY
        self.supports_json_schema = True
        self.requests = [] if log else deque(maxlen=0)
        self.received = self.rate_limited = self.at_once = self.most_at_once = 0
        self._admitted = deque()
        self._socket = socket.create_server(("127.0.0.1", port), backlog=1024)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    @property
    def environment(self):
        return {
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
        }

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        from aiohttp import web

        app = web.Application(client_max_size=100_000_000)
        app.router.add_post("/{version:v1|v1beta}/models/{model}:generateContent", self._handle)
        app.router.add_post("/v1/chat/completions", self._handle)
        app.router.add_get("/stats", self._stats)
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.01, handler_cancellation=True
        )
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket, backlog=1024).start()

    async def _stats(self, request):
        return _json({"received": self.received, "most_at_once": self.most_at_once})

    async def _handle(self, request):
        from aiohttp import web

        api = Gemini if "model" in request.match_info else OpenAI
        body = await request.read()
        asked = api.read(request, json.loads(body))
        self.received += 1
        self.requests.append(asked)
        if self.key and asked.key != self.key:
            return api.bad_key(asked.key)
        if asked.model == UNKNOWN_MODEL:
            return api.error(404, f"The model {asked.model} is not found.")
        if not self.supports_json_schema and "json_schema" in asked.body["response_format"]:
            return api.error(400, "The response_format json_schema is unavailable.")
        if wait := self._rate_limit():
            self.rate_limited += 1
            return api.error(429, "You exceeded your current quota.", wait)
        fault = self.faults.popleft() if self.faults else None
        outcome = fault or self.decide(asked.instructions, asked.material, asked.schema)
        if not isinstance(outcome, Fault):
            outcome = Fault("text", text=json.dumps(outcome))
        self.at_once += 1
        self.most_at_once = max(self.most_at_once, self.at_once)
        try:
            await asyncio.sleep(600 if outcome.kind == "hang" else self.latency)
        finally:
            self.at_once -= 1
        if isinstance(outcome.kind, int):
            return api.error(outcome.kind, outcome.text or "Scripted fault.", outcome.retry_after)
        if outcome.kind == "body":
            return web.json_response(text=outcome.text, status=outcome.status)
        if outcome.kind == "disconnect":
            request.transport.abort()
        if outcome.kind == "html":
            return web.Response(
                text="<html>Sign in to the network</html>", content_type="text/html"
            )
        return _json(api.reply(outcome, len(body) // 4, len(outcome.text) // 4))

    def _rate_limit(self):
        """The seconds to wait, or 0 if the request is let in."""
        if self.max_at_once is not None and self.at_once >= self.max_at_once:
            return self.latency or 0.01
        if self.per_second is not None:
            now = time.monotonic()
            while self._admitted and self._admitted[0] <= now - 1:
                self._admitted.popleft()
            if len(self._admitted) >= self.per_second:
                return self._admitted[0] + 1 - now
            self._admitted.append(now)
        return 0


def _json(body, status=200, headers=None):
    from aiohttp import web

    return web.json_response(body, status=status, headers=headers)


class Gemini:
    @staticmethod
    def read(request, body):
        parts = body["contents"][0]["parts"]
        return Asked(
            api="gemini",
            path=request.path,
            model=request.match_info["model"],
            key=request.headers.get("x-goog-api-key", ""),
            instructions=body["systemInstruction"]["parts"][0]["text"],
            material=json.loads(parts[0]["text"]),
            schema=body["generationConfig"]["responseJsonSchema"],
            pictures=[
                base64.urlsafe_b64decode(part["inlineData"]["data"])
                for part in parts
                if "inlineData" in part
            ],
            body=body,
            time=time.monotonic(),
        )

    @staticmethod
    def reply(outcome, input_tokens, output_tokens):
        usage = {"promptTokenCount": input_tokens, "candidatesTokenCount": output_tokens}
        if outcome.kind == "blocked":
            return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": usage}
        candidate = {
            "content": {"role": "model", "parts": [{"text": outcome.text}]},
            "finishReason": "MAX_TOKENS" if outcome.kind == "truncated" else "STOP",
        }
        return {"candidates": [candidate], "usageMetadata": usage}

    @staticmethod
    def error(code, message, retry_after=None, details=()):
        names = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
        if retry_after is not None:
            kind = "type.googleapis.com/google.rpc.RetryInfo"
            details = [{"@type": kind, "retryDelay": f"{retry_after:.3f}s"}]
        status = names.get(code, "UNAVAILABLE")
        error = {"code": code, "message": message, "status": status, "details": list(details)}
        return _json({"error": error}, code)

    @staticmethod
    def bad_key(key):
        info = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}
        return Gemini.error(400, "API key not valid.", details=[info])


class OpenAI:
    @staticmethod
    def read(request, body):
        system, user = (message["content"] for message in body["messages"])
        parts = [{"text": user}] if isinstance(user, str) else user
        if body["response_format"]["type"] == "json_object":
            schema = json.loads(system.rpartition("\n")[2])
        else:
            schema = body["response_format"]["json_schema"]["schema"]
        return Asked(
            api="openai",
            path=request.path,
            model=body["model"],
            key=request.headers.get("Authorization", "").removeprefix("Bearer "),
            instructions=system,
            material=json.loads(parts[0]["text"]),
            schema=schema,
            pictures=[
                base64.b64decode(part["image_url"]["url"].partition(",")[2])
                for part in parts
                if "image_url" in part
            ],
            body=body,
            time=time.monotonic(),
        )

    @staticmethod
    def reply(outcome, input_tokens, output_tokens):
        message = {"role": "assistant", "content": outcome.text, "refusal": None}
        if outcome.kind == "blocked":
            message |= {"content": None, "refusal": "I cannot help with that."}
        ending = "length" if outcome.kind == "truncated" else "stop"
        return {
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": ending}],
            "usage": {"prompt_tokens": input_tokens, "completion_tokens": output_tokens},
        }

    @staticmethod
    def error(code, message, retry_after=None):
        headers = None if retry_after is None else {"Retry-After": f"{retry_after:.3f}"}
        return _json({"error": {"message": message, "type": "error", "code": None}}, code, headers)

    @staticmethod
    def bad_key(key):
        return OpenAI.error(401, f"Incorrect API key provided: {key}")


@pytest.fixture
def judge_server(monkeypatch):
    """A running JudgeServer at which both remote judges point, with quick retries."""
    with JudgeServer() as server:
        quick = {"PROACTIVEVAL_JUDGE_RETRY_SECONDS": "0.005", "PROACTIVEVAL_JUDGE_ATTEMPTS": "3"}
        for name, value in (server.environment | quick).items():
            monkeypatch.setenv(name, value)
        yield server


@contextmanager
def judge_process(latency=0.0):
    """Gives the environment that points at it. GET /stats counts its requests."""
    command = [sys.executable, "-m", "tests.support.judge_server", "--latency", str(latency)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]
    ) as process:
        yield json.loads(process.stdout.readline())


def main():
    parser = argparse.ArgumentParser(description="Serves until its standard input ends.")
    parser.add_argument("--latency", type=float, default=0.0, help="seconds per reply")
    parser.add_argument("--port", type=int, default=0)
    arguments = parser.parse_args()
    by_shared_words("", {}, {"type": "object"})  # Its import is no part of the first reply's time.
    with JudgeServer(latency=arguments.latency, port=arguments.port, log=False) as server:
        print(json.dumps(server.environment), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
