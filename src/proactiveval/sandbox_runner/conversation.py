"""The exchange of messages with one instance of a system, under deadlines."""

import threading
from collections.abc import Callable, Sequence
from time import monotonic

from proactiveval.errors import Failure, Stopped, SystemFault
from proactiveval.media.frames import Frame
from proactiveval.sandbox_runner import protocol
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.protocol import Answer, Ready
from proactiveval.sandbox_runner.sandbox import Instance
from proactiveval.sandbox_runner.verdicts import verdict

TICK = 0.05
"""The longest wait between two looks at the clock and the stop signal."""
FROZEN = 1.0
"""A wait that overruns by this much means that we were suspended; the system is not charged."""
TAIL_BYTES = 2000


class EpisodeFailed(SystemFault):
    """The system had started, so only the present episode is lost."""


class Conversation:
    """Raises EpisodeFailed once the system has been ready, and SystemFault before that."""

    def __init__(
        self,
        instance: Instance,
        limits: Limits,
        log: Callable[[bytes], None],
        stop: threading.Event,
    ) -> None:
        self._instance = instance
        self._limits = limits
        self._log = log
        self._stop = stop
        self._parser = protocol.OutputParser()
        self._seq = 0
        self._unsent = memoryview(b"")
        self._awaiting = False
        self._answer: str | None = None
        self._ready = False
        self._tail = b""
        self._logged = 0
        self.longest_stall = 0.0
        """The most by which a wait has overrun: time that the platform lost."""

    def start(self, interval: float) -> None:
        self.send(protocol.encode_start(self._seq + 1, interval))
        self.answer(self._limits.step_seconds)

    def next_step(self, time: float, messages: Sequence[str], frame: Frame | None) -> bytes:
        """The message to `send` next. It can be made while the last one is in flight."""
        if frame is None:
            return protocol.encode_step(self._seq + 1, time, messages)
        return protocol.encode_step(self._seq + 1, time, messages, frame.data, frame.format)

    def send(self, message: bytes) -> None:
        """Begin to send, without waiting. Call it only once the last message is answered."""
        self._seq += 1
        self._awaiting = True
        data = memoryview(message)
        self._unsent = data[self._instance.write(data) :]

    def idle_until(self, moment: float) -> None:
        """Wait while reading the log, which would block the system if it piled up."""
        now = monotonic()
        while now < moment:
            now = self._listen(now, min(moment - now, TICK), writing=False)

    def answer(self, allowed: float) -> str | None:
        """Finish sending, and wait up to `allowed` seconds for the answer's text."""
        unsent, waited, now = self._unsent, 0.0, monotonic()
        while True:
            if unsent:
                unsent = unsent[self._instance.write(unsent) :]
            if not self._awaiting and not unsent:
                self._logged = 0
                return self._answer
            limit = allowed if self._ready else self._limits.start_seconds
            if waited >= limit:
                raise self._timed_out(limit, stopped_reading=bool(unsent))
            before, was_ready = now, self._ready
            now = self._listen(now, min(limit - waited, TICK), bool(unsent))
            waited = waited + min(now - before, FROZEN) if was_ready == self._ready else 0.0

    def close(self) -> None:
        """Ends the instance, and logs what it had printed that was not yet read."""
        output, errors = self._instance.close() or (b"", b"")
        if text := self._parser.feed(output)[1] + self._parser.unfinished + errors:
            self._log(text)

    def _listen(self, before: float, timeout: float, writing: bool) -> float:
        output = self._instance.read(timeout, writing)
        now = monotonic()
        if now - before - timeout > self.longest_stall:
            self.longest_stall = now - before - timeout
        if self._stop.is_set():
            raise Stopped("The replay was stopped.")
        if output is None:
            if self._ready:
                raise self._failed(Failure.CRASHED, "The system exited in mid-episode.", True)
            raise self._failed(Failure.START_FAILED, "The system exited before it was ready.", True)
        messages, text = self._parser.feed(output[0])
        if text or output[1]:
            self._note(text + output[1])
        for message in messages:
            if isinstance(message, Answer):
                self._ready = True
                if not self._awaiting or message.seq != self._seq:
                    raise self._out_of_turn(message)
                self._awaiting, self._answer = False, message.text
            elif isinstance(message, Ready):
                self._ready = True
            else:
                raise self._failed(Failure.PROTOCOL_ERROR, message.reason)
        return now

    def _note(self, text: bytes) -> None:
        self._log(text)
        self._tail = (self._tail + text[-TAIL_BYTES:])[-TAIL_BYTES:]
        self._logged += len(text)
        if self._logged > self._limits.flood:
            raise self._failed(
                Failure.OUTPUT_FLOOD,
                f"The system printed over {self._limits.flood.human_readable()} between two "
                "answers. Print less.",
            )

    def _out_of_turn(self, answer: Answer) -> SystemFault:
        due = f"{self._seq} was due" if self._awaiting else "no answer was due"
        return self._failed(
            Failure.PROTOCOL_ERROR,
            f'The system answered "seq":{answer.seq!s:.20} when {due}. '
            "Answer each message once, with its own seq.",
        )

    def _timed_out(self, limit: float, stopped_reading: bool) -> SystemFault:
        if not self._ready:
            return self._failed(
                Failure.START_TIMEOUT,
                f"The system was not ready within {limit:g} s. Check that it calls the SDK's "
                "run(), or flushes its ready line.",
            )
        seen = f"The system did not answer within {limit:g} s."
        if stopped_reading:
            seen += " It had stopped reading its input."
        elif self._parser.unfinished:
            seen += " Its last line lacks a line break."
        return self._failed(Failure.STEP_TIMEOUT, seen)

    def _failed(self, symptom: Failure, seen: str, ended: bool = False) -> SystemFault:
        fault = verdict(symptom, seen, self._instance.examine(ended), self._tail, self._limits)
        return EpisodeFailed(fault.category, str(fault)) if self._ready else fault
