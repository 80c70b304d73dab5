"""The time of one step with a 100 KB frame, against a bare socket loop and against HTTP."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path
from time import perf_counter

import requests

from benchmarks.report import Figure, report
from proactiveval.evaluation.journal import FileJournal
from proactiveval.media.frames import Frame, Shown, fingerprint_of, write_pack
from proactiveval.sandbox_runner.docker import DockerSandbox
from proactiveval.sandbox_runner.episode import Episode, Turn
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.local_image import build_system_image
from proactiveval.sandbox_runner.replay import replay
from tests.support.sandboxes import write_system

FRAME_BYTES = 100_000
WARM_UP = 50
WHY_MISSED = "both ends parse a message in Python, and each episode adds a start and a disk sync"

WITH_SDK = """
    from proactiveval_sdk import run
    run(lambda step: "Something happened." if step.time % 4 == 0 else None)
"""
BARE = f"""
    import os, sys
    while sys.stdin.buffer.read({FRAME_BYTES}):
        os.write(1, b"ok\\n")
"""
# The track's official baseline takes its frames like this: a file upload to Flask's own server.
FLASK_SERVER = """
import logging
from flask import Flask, request
from werkzeug.serving import make_server

logging.disable()
app = Flask("system")

@app.post("/frame")
def frame():
    request.files["image"].read()
    return {"text": None}

server = make_server("127.0.0.1", 0, app, threaded=True)
print(server.server_port, flush=True)
server.serve_forever()
"""
LEANEST_SERVER = """
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.send_header("Content-Length", "13")
        self.end_headers()
        self.wfile.write(b'{"text":null}')

server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


def sandbox_for(name, source):
    with tempfile.TemporaryDirectory() as folder:
        write_system(Path(folder), source)
        tag = f"proactiveval-benchmark/{name}:latest"
        return DockerSandbox(build_system_image(Path(folder), ["python3", "system.py"], tag))


def stored_episode(folder, id, length, interval=0.5):
    """An episode of random frames in a real pack file."""

    def fill(pack):
        pictures = (os.urandom(FRAME_BYTES) for _ in range(length))
        stored = [pack.add(Frame(data, "jpeg"), fingerprint_of(data)) for data in pictures]
        return Shown([interval * (n + 1) for n in range(length)], stored, interval * length)

    frames = write_pack(folder / f"{id}.frames", os.urandom(32).hex(), fill)
    return Episode(id, frames, interval, (Turn(0, "What happens?"),))


def ours(sandbox, episodes, folder):
    """From the first episode's record to the last one's, so that start-up is left out."""
    journal, recorded = FileJournal(folder / "predictions.jsonl", seed=0), []

    def record(transcript):
        assert transcript.failed is None, transcript.detail
        journal.record(transcript)
        recorded.append(perf_counter())

    replay(episodes, [sandbox], limits=Limits(), seed=0, record=record)
    return (recorded[-1] - recorded[0]) / ((len(episodes) - 1) * len(episodes[0].frames))


def per_step(exchange, steps):
    frame = os.urandom(FRAME_BYTES)
    for _ in range(WARM_UP):
        exchange(frame)
    began = perf_counter()
    for _ in range(steps):
        exchange(frame)
    return (perf_counter() - began) / steps


def bare(sandbox, steps):
    with closing(sandbox.launch(Limits(), threading.Event())) as instance:
        connection = instance._streams._socket
        connection.setblocking(True)
        return per_step(lambda frame: (connection.sendall(frame), connection.recv(4096)), steps)


def http(source, body, steps):
    with subprocess.Popen([sys.executable, "-c", source], stdout=subprocess.PIPE) as server:
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}/frame"
            with requests.Session() as session:
                session.trust_env = False
                return per_step(lambda frame: session.post(url, **body(frame)).json(), steps)
        finally:
            server.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    steps, rounds = (1280, 3) if parser.parse_args().quick else (3200, 9)
    with_sdk, without = sandbox_for("step", WITH_SDK), sandbox_for("bare", BARE)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sets = {
            length: [
                stored_episode(folder, f"{length}-{n}", length) for n in range(steps // length + 1)
            ]
            for length in (32, 320)
        }
        os.sync()
        timings = [
            {
                "flask": http(FLASK_SERVER, lambda frame: {"files": {"image": frame}}, steps // 4),
                "leanest": http(LEANEST_SERVER, lambda frame: {"data": frame}, steps),
                "bare": bare(without, steps),
            }
            | {length: ours(with_sdk, episodes, folder) for length, episodes in sets.items()}
            for _ in range(rounds)
        ]
    ms = {way: 1000 * statistics.median(row[way] for row in timings) for way in timings[0]}
    figures = [
        Figure("A 100 KB step: bare loop on the attach socket", f"{ms['bare']:.3f} ms"),
        Figure("... HTTP POST on loopback to Flask", f"{ms['flask']:.3f} ms"),
        Figure(
            "... HTTP POST of a raw body to a bare server, kept alive", f"{ms['leanest']:.3f} ms"
        ),
    ]
    for length in sets:
        what = f"Docker, SDK and journal, {length} frames an episode"
        cost, gain = ms[length] / ms["bare"], ms["flask"] / ms[length]
        figures += [
            Figure(what, f"{ms[length]:.3f} ms"),
            Figure(
                "... against the bare loop",
                f"{cost:.2f}× its time",
                "≤ 1.5×",
                cost <= 1.5,
                WHY_MISSED,
            ),
            Figure("... against Flask", f"{gain:.2f}× as fast", "≥ 3×", gain >= 3),
            Figure(
                "... against the bare HTTP server", f"{ms['leanest'] / ms[length]:.2f}× as fast"
            ),
        ]
    report(figures)


if __name__ == "__main__":
    main()
