"""Connects a video assistant to ProactivEval. One file, standard library only, Python 3.9+.

    from proactiveval_sdk import System, run

    class Assistant(System):
        def __init__(self):
            ...  # load the model

        def step(self, step):
            if step.frame and looks_like_a_cat(step.frame.image()):
                return "A cat walks in."
            return None  # silence

    run(Assistant)

A plain function of one `Step` works too. Print freely: it goes to the log.
"""

from __future__ import annotations

import io
import json
import os
import stat
import struct
import sys
import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO

__all__ = ["Frame", "Step", "System", "Utterance", "is_subtitle", "run"]

PROTOCOL = 1


def is_subtitle(message: str) -> bool:
    """Return whether a user `message` is a subtitle of the video, and therefore not a request."""
    return message.lstrip().startswith("Subtitle:")


class Frame:
    """One picture. `data` holds a whole file whose `format` is "jpeg" or "png"."""

    def __init__(self, time: float, data: bytes, format: str) -> None:
        self.time = time
        self.data = data
        self.format = format
        self._image: Any = None

    def image(self) -> Any:
        """An RGB PIL image, decoded once. Copy it before drawing on it. Needs Pillow."""
        if self._image is None:
            try:
                from PIL import Image
            except ImportError as error:
                raise ImportError("Decoding a frame needs Pillow: pip install pillow") from error
            self._image = Image.open(io.BytesIO(self.data)).convert("RGB")
        return self._image

    def array(self) -> Any:
        """A new uint8 array of height × width × RGB. Needs Pillow and NumPy."""
        try:
            import numpy
        except ImportError as error:
            raise ImportError("A frame as an array needs NumPy: pip install numpy") from error
        return numpy.array(self.image())

    def __repr__(self) -> str:
        return f"Frame(time={self.time}, format={self.format!r}, {len(self.data)} bytes)"


@dataclass(frozen=True)
class Utterance:
    time: float
    role: str
    """Either "user" or "assistant"."""
    text: str


@dataclass
class Step:
    """One moment of an episode, and what came before it."""

    time: float
    """Seconds since the video began."""
    frame: Frame | None
    """None when the user speaks between frames."""
    messages: list[str]
    """What the user has said since the last step, including subtitles."""
    question: str | None
    """The latest user message of this episode that is not a subtitle."""
    window: list[Frame]
    """The latest frames of this episode, oldest first, with `frame` last."""
    dialogue: list[Utterance]
    """All that the user and the system have said in this episode."""
    memory: dict[Any, Any]
    """Yours to fill. Each episode starts with an empty one."""
    interval: float
    """Seconds between frames."""


class System:
    """Load the model in `__init__`, and write `step`."""

    window = 16
    """How many frames `Step.window` holds."""

    def start(self) -> None:
        """A new episode begins: forget the last one."""

    def step(self, step: Step) -> str | None:
        """Return text to speak now, or None to stay silent."""
        raise NotImplementedError(f"Give {type(self).__name__} a method step(self, step).")


def run(
    system: type[System] | System | Callable[[Step], str | None], window: int | None = None
) -> None:
    """Answer the platform until its input ends. At a terminal, play a short sample instead."""
    if _channel is None and stat.S_ISCHR(os.fstat(0).st_mode):
        _play_sample(_Player(system, window))
        return
    incoming, outgoing = _channel or _take_over_channel()
    player = _Player(system, window)
    # The first line break ends any banner that was printed before this program began.
    answer = b'\n{"type":"ready","protocol":%d}\n' % PROTOCOL
    while True:
        outgoing.write(answer)
        outgoing.flush()
        line = incoming.readline()
        if not line:
            return
        message = json.loads(line.decode())
        size = message.get("bytes", 0)
        data = incoming.read(size)
        if len(data) < size:
            return
        text = None
        if message["type"] == "start":
            player.start(message["interval"])
        elif message["type"] == "step":
            frame = Frame(message["time"], data, message["format"]) if size else None
            text = player.step(message["time"], frame, message["messages"])
        if text is None:
            answer = b'{"seq":%d}\n' % message["seq"]
        else:
            answer = b'{"seq":%d,"text":%b}\n' % (message["seq"], json.dumps(text).encode())


class _Player:
    """Keeps an episode's history, and calls the participant's code."""

    def __init__(self, system: Any, window: int | None) -> None:
        self._system = system() if isinstance(system, type) else system
        self._respond = getattr(self._system, "step", self._system)
        # A system may well keep frames of its own under the name `window`.
        sizes = (window, *(getattr(x, "window", None) for x in (self._system, system)))
        self._size = next((size for size in sizes if isinstance(size, int)), System.window)

    def start(self, interval: float) -> None:
        self._interval = interval
        self._question: str | None = None
        self._frames: deque[Frame] = deque(maxlen=self._size)
        self._dialogue: list[Utterance] = []
        self._memory: dict[Any, Any] = {}
        if hasattr(self._system, "start"):
            self._system.start()

    def step(self, time: float, frame: Frame | None, messages: list[str]) -> str | None:
        if frame is not None:
            self._frames.append(frame)
        for message in messages:
            if not is_subtitle(message):
                self._question = message
            self._dialogue.append(Utterance(time, "user", message))
        step = Step(
            time,
            frame,
            messages,
            self._question,
            list(self._frames),
            self._dialogue,
            self._memory,
            self._interval,
        )
        text = self._respond(step)
        if text is not None and not isinstance(text, str):
            raise TypeError(
                f"step() returned {type(text).__name__}. Return a str to speak, or None."
            )
        if text is None or not text.strip():
            return None
        self._dialogue.append(Utterance(time, "assistant", text))
        return text


def _take_over_channel() -> tuple[BinaryIO, BinaryIO]:
    """Move the protocol to descriptors that `print` and child processes cannot reach."""
    channel = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    return channel


def _play_sample(player: _Player) -> None:
    question = "Tell me when the picture changes colour."
    print(f"Playing a built-in sample.\n  user: {question}")
    player.start(0.5)
    colours = [("grey", b"\x80\x80\x80"), ("red", b"\xff\0\0"), ("blue", b"\0\0\xff")]
    for index in range(2 * len(colours)):
        time, (name, pixel) = index / 2, colours[index // 2]
        frame = Frame(time, _plain_png(pixel), "png")
        text = player.step(time, frame, [] if index else [question])
        print(f"  {time:.1f} s, {name:4}: {text or '(silent)'}")
    print("It runs. To score it on videos, use `proactiveval evaluate`.")


def _plain_png(pixel: bytes, side: int = 224) -> bytes:
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress((b"\0" + pixel * side) * side),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


# In a sandbox this happens on import, ahead of any model server that the system starts. The
# variable is removed so that child processes which import this file leave their streams alone.
_channel = _take_over_channel() if os.environ.pop("PROACTIVEVAL_SANDBOX", None) else None
