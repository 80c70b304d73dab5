"""Plays episodes into a system, over one or more sandboxes at once."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass

from proactiveval.errors import Failure, Stopped, SystemFault
from proactiveval.sandbox_runner.conversation import TICK, Conversation
from proactiveval.sandbox_runner.dealing import deal
from proactiveval.sandbox_runner.episode import Episode
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.meter import Meter
from proactiveval.sandbox_runner.playing import FellBehind, Playing
from proactiveval.sandbox_runner.protocol import Clean, clean_reply
from proactiveval.sandbox_runner.sandbox import Sandbox
from proactiveval.sandbox_runner.system_log import SystemLog
from proactiveval.sandbox_runner.transcript import Transcript

REAL_TIME_TRIES = 3
OVERLAPPING_TEARDOWNS = 2
SECONDS_BETWEEN_CHARGES = 1.0


def replay(
    episodes: Sequence[Episode],
    sandboxes: Sequence[Sandbox],
    *,
    limits: Limits,
    seed: int,
    record: Callable[[Transcript], None],
    real_time: bool = False,
    log: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
    spent: Callable[[float], None] | None = None,
    seconds_used: float = 0,
    clean: Clean = clean_reply,
) -> None:
    """Play every episode once, with a thread for each of `sandboxes`.

    `record` gets each finished or failed episode and `spent` each further stretch of sandbox
    seconds; no two of their calls overlap. `log` gets pieces of what the system prints. An
    exception from any of them ends the replay.

    Raises SystemFault if the system cannot start or the run's time is up, PlatformFault if we
    failed, and Stopped once `stop` is set. No instance outlives the call.
    """
    if not sandboxes:
        raise ValueError("A replay needs at least one sandbox.")
    stop = stop or threading.Event()
    lifetimes = deque(deal(episodes, seed, len(sandboxes)))
    with closing(SystemLog(log, limits.log)) as system_log:
        lanes = _Lanes(lifetimes, limits, clean, real_time, record, system_log, stop)
        meter = lanes.meter

        def supervise() -> None:
            if seconds_used + meter.total() >= limits.run_seconds:
                raise SystemFault(
                    Failure.RUN_TIMEOUT,
                    f"The system used up the {limits.run_seconds:g} s allowed for the whole run. "
                    "Make its start-up or its steps quicker.",
                )
            charge(SECONDS_BETWEEN_CHARGES)

        def charge(at_least: float) -> None:
            if (seconds := meter.take(at_least)) and spent is not None:
                with lanes.callbacks:
                    spent(seconds)

        try:
            lanes.run(sandboxes, supervise)
        except BaseException:
            # The first error is the one to report.
            with suppress(Exception):
                charge(0)
            raise
        charge(0)


@dataclass
class _Lanes:
    """The threads that play. They do no bookkeeping in mid-episode, where it would be lag."""

    lifetimes: deque[list[Episode]]
    limits: Limits
    clean: Clean
    real_time: bool
    record: Callable[[Transcript], None]
    log: SystemLog
    stop: threading.Event

    def __post_init__(self) -> None:
        self.meter = Meter()
        self.callbacks = threading.Lock()
        self._late: Counter[str] = Counter()
        self._ending = threading.Event()
        self._errors: list[BaseException] = []
        self._refused = False
        self._unplayed = sum(map(len, self.lifetimes))

    def run(self, sandboxes: Sequence[Sandbox], supervise: Callable[[], None]) -> None:
        """`supervise` is called often, and raises to end the replay."""
        if not self.lifetimes:
            return
        self._require_going()
        supervise()
        with ThreadPoolExecutor(len(sandboxes), "replay") as threads:
            try:
                lanes = [threads.submit(self._lane, sandbox) for sandbox in sandboxes]
                while wait(lanes, TICK).not_done and not self._ending.is_set():
                    if self._unplayed:
                        self._require_going()
                        supervise()
            except BaseException as error:
                self._fail(error)
        if self._errors:
            raise self._errors[0]

    def _require_going(self) -> None:
        if self.stop.is_set() or self._ending.is_set():
            raise Stopped("The replay was stopped. Finished episodes are kept.")

    def _lane(self, sandbox: Sandbox) -> None:
        teardowns: deque[Future[None]] = deque()
        with ThreadPoolExecutor(OVERLAPPING_TEARDOWNS, "teardown") as threads:
            try:
                waiting: deque[Episode] = deque()
                while waiting := waiting or self._next_lifetime():
                    self._require_going()
                    # Waiting for an engine or a cluster to launch is not the system's time.
                    instance = sandbox.launch(self.limits, self._ending)
                    conversation = Conversation(instance, self.limits, self.log.add, self._ending)
                    try:
                        self._live(conversation, waiting)
                        instance.release()
                    finally:
                        teardowns.append(threads.submit(conversation.close))
                    if len(teardowns) > OVERLAPPING_TEARDOWNS:
                        teardowns.popleft().result()
                for teardown in teardowns:
                    teardown.result()
            except BaseException as error:
                self._fail(error)

    def _next_lifetime(self) -> deque[Episode]:
        try:
            return deque(self.lifetimes.popleft())
        except IndexError:
            return deque()

    def _live(self, conversation: Conversation, waiting: deque[Episode]) -> None:
        """Play from `waiting` until it is empty or the instance is of no more use."""
        # The last episode is synced to disk while the next one plays.
        with ThreadPoolExecutor(1, "record") as recorder:
            recording: Future[None] | None = None
            while waiting and (transcript := self._play(waiting[0], conversation)):
                waiting.popleft()
                if recording is not None:
                    recording.result()
                    self._require_going()
                recording = recorder.submit(self._keep, transcript)
                if self.real_time:
                    recording.result()
                if transcript.failed:
                    break

    def _play(self, episode: Episode, conversation: Conversation) -> Transcript | None:
        """None if the episode must be played again, in a new instance."""
        try:
            playing = Playing(episode, conversation, self.limits, self.clean)
            # Waiting for `record` between episodes, as in an outage, is not the system's time.
            with self.meter.running():
                return playing.play(self.real_time)
        except FellBehind:
            self._late[episode.id] += 1
            if self._late[episode.id] == REAL_TIME_TRIES:
                raise
            return None

    def _keep(self, transcript: Transcript) -> None:
        with self.callbacks:
            if self._refused:
                return
            try:
                self.record(transcript)
            except BaseException as error:
                self._refused = True
                self._fail(error)
            self._unplayed -= 1

    def _fail(self, error: BaseException) -> None:
        self._errors.append(error)
        self._ending.set()
