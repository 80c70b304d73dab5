"""From a trial's log, failure and measurements to findings."""

import re
from collections.abc import Iterator

from pydantic import ByteSize

from proactiveval.errors import Failure, SystemFault
from proactiveval.kit.conditions import Conditions
from proactiveval.kit.findings import Finding, Measurements
from proactiveval.kit.trial import Trial
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.sandbox import HOME, USER_ID

QUOTED_CHARACTERS = 300
NEAR_START_LIMIT = 0.5
NEAR_LIMIT = 0.8

SYMPTOMS = {
    "download": (
        re.compile(
            r"failure in name resolution|Name or service not known|Network is unreachable"
            r"|Could not resolve host|NameResolutionError|OfflineModeIsEnabled"
            r"|LocalEntryNotFoundError|couldn't connect to|offline mode is enabled",
            re.IGNORECASE,
        ),
        "It tries to download something, and the sandbox has no network",
        "Download it in the Dockerfile, into a folder such as /app/weights, and load it by path.",
    ),
    "read_only": (
        re.compile(r"Read-only file system", re.IGNORECASE),
        "It writes to a path that is read-only in the sandbox",
        "Write under /tmp or HOME. For a library's cache, point its variable there, as in "
        "`ENV TRITON_CACHE_DIR=/tmp/triton`.",
    ),
    "permission_denied": (
        re.compile(r"Permission denied", re.IGNORECASE),
        "It is refused a file, since it does not run as root",
        "Make what it reads readable with `chmod -R a+rX`, and write only under /tmp or HOME.",
    ),
    "unknown_user": (
        re.compile(
            r"getpwuid\(\): uid not found|cannot find name for (user|group) ID|unknown uid"
            r"|No user exists for uid|getpwnam\(\): name not found: '?sandbox"
            r"|getgrgid\(\): gid not found",
            re.IGNORECASE,
        ),
        f"It looks up its user, and the sandbox runs as user {USER_ID}, whatever USER says",
        f"Add that user to the image: `RUN useradd --uid {USER_ID} --user-group sandbox`.",
    ),
    "needs_privileges": (
        re.compile(
            r"Operation not permitted|no new privileges|must be (run as )?(root|superuser)"
            r"|are you root|requires? (root|superuser)",
            re.IGNORECASE,
        ),
        f"It needs privileges, and the sandbox runs as user {USER_ID} with no capabilities",
        "Do that work in the Dockerfile. At run time, sudo, su, chown and mount do not work.",
    ),
    "shared_memory": (
        re.compile(r"Bus error|insufficient shared memory|shared memory segment", re.IGNORECASE),
        "It may have filled /dev/shm, which the limit `shared_memory` bounds",
        "Use fewer worker processes, or pass smaller batches between them.",
    ),
    "no_terminal": (
        re.compile(
            r"/dev/tty\b|not a tty|not a terminal|Inappropriate ioctl for device", re.IGNORECASE
        ),
        "It expects a terminal, and in the sandbox standard input carries the protocol",
        "Turn off its prompts, and leave standard input to the SDK.",
    ),
    "no_gpu": (
        re.compile(
            r"Found no NVIDIA driver|No CUDA GPUs are available|no CUDA-capable device"
            r"|Failed to infer device type|libcuda\.so[.\d]*: cannot open",
            re.IGNORECASE,
        ),
        "It looks for a GPU, and finds none in this check",
        "Check it with `--gpus 0` on a machine that has one, or use `submit --smoke-only`.",
    ),
}
AMBIGUOUS_SYMPTOMS = {"unknown_user", "needs_privileges", "shared_memory", "no_terminal"}
"""Working systems print these too, such as "set_mempolicy: Operation not permitted"."""
SLIP_IN_CODE = re.compile(
    r"^(Attribute|Indentation|Index|Key|Name|Syntax|Type)Error:", re.MULTILINE
)
QUICKER_START = (
    "Do slow work such as converting or compiling in the Dockerfile, or load a smaller model."
)
LESS_MEMORY = "Load the weights in 16 bits or fewer, and keep fewer frames and temporary files."
QUICKER_STEPS = "Look at fewer or smaller frames, ask the model less often, or generate less."
FIXES = {
    Failure.START_TIMEOUT: QUICKER_START,
    Failure.OUT_OF_MEMORY: LESS_MEMORY,
    Failure.STEP_TIMEOUT: QUICKER_STEPS,
    Failure.RUN_TIMEOUT: QUICKER_STEPS,
    Failure.OUT_OF_DISK: "Delete temporary files after each step, and unpack or convert models in "
    "the Dockerfile.",
    Failure.TOO_MANY_PROCESSES: "Use a thread or process pool of a fixed size, and wait for each "
    "child process.",
    Failure.PROTOCOL_ERROR: "Leave standard input and output to the SDK. Log to standard error.",
    Failure.OUTPUT_FLOOD: "Turn off progress bars and debug output.",
}
TIMEOUTS = (Failure.START_TIMEOUT, Failure.STEP_TIMEOUT, Failure.RUN_TIMEOUT)
UNEXPLAINED_FIX = (
    "Correct it, build the image, and check it again. If it works under `docker run`, compare "
    f"with `docker run -i --user {USER_ID}:{USER_ID} --env HOME={HOME} --tmpfs {HOME}:mode=1777 "
    "--tmpfs /tmp --read-only --network none --cap-drop ALL IMAGE`, which is closer to the sandbox."
)


def symptoms(trial: Trial) -> Iterator[Finding]:
    lines = trial.log.splitlines()
    for kind, (words, cause, fix) in SYMPTOMS.items():
        if kind in AMBIGUOUS_SYMPTOMS and not isinstance(trial.outcome, SystemFault):
            continue
        if line := next(filter(words.search, reversed(lines)), None):
            quoted = line.strip()[:QUOTED_CHARACTERS]
            yield Finding(kind=kind, fatal=False, cause=f"{cause}:\n{quoted}", fix=fix)


def may_lack_files(trial: Trial) -> bool:
    """Whether to search the image, which takes minutes if it is large and has no Python.

    Libraries report an unreadable model in many ways, often by trying to download it.
    """
    kinds = {symptom.kind for symptom in symptoms(trial)} - AMBIGUOUS_SYMPTOMS
    if kinds & {"download", "permission_denied"}:
        return True
    if not isinstance(trial.outcome, SystemFault) or kinds or SLIP_IN_CODE.search(trial.log):
        return False
    return trial.outcome.category in (Failure.START_FAILED, Failure.CRASHED)


def failure(fault: SystemFault, limits: Limits, explained: bool) -> Finding:
    fix = FIXES.get(fault.category, "See below." if explained else UNEXPLAINED_FIX)
    if fault.category in TIMEOUTS:
        fix += (
            f" Unlike `docker run`, the sandbox allows at most {limits.cpus:g} CPU core(s), and "
            "sets OMP_NUM_THREADS to match unless the image sets it."
        )
    return Finding(kind=fault.category, fatal=True, cause=str(fault), fix=fix)


def projection(measured: Measurements, conditions: Conditions) -> dict[str, float]:
    """Sandbox seconds for each split. In real time, the videos set the pace."""
    pace = conditions.interval if conditions.real_time else measured.step_seconds
    return {
        run.split: run.starts * measured.start_seconds + run.steps * pace
        for run in conditions.workloads
    }


def margins(measured: Measurements, conditions: Conditions, comparable: bool) -> Iterator[Finding]:
    """`comparable` says that the limits are a real phase's, and that the trial had its GPUs."""
    limits = conditions.limits
    if measured.start_seconds > NEAR_START_LIMIT * limits.start_seconds:
        cause = (
            f"It takes {duration(measured.start_seconds)} to start, of "
            f"{duration(limits.start_seconds)} allowed. A cold disk will be slower."
        )
        yield Finding(kind="slow_start", fatal=False, cause=cause, fix=QUICKER_START)
    if measured.memory > NEAR_LIMIT * limits.memory:
        cause = (
            f"It uses {memory_use(measured.memory, limits.memory)} of memory on "
            "short videos, and may run out on long ones."
        )
        yield Finding(kind="high_memory", fatal=False, cause=cause, fix=LESS_MEMORY)
    projected = projection(measured, conditions)
    for run in conditions.workloads:
        seconds, starting = projected[run.split], run.starts * measured.start_seconds
        if seconds > NEAR_LIMIT * limits.run_seconds:
            yield Finding(
                kind="slow_run",
                fatal=comparable and seconds > limits.run_seconds,
                cause=f"At this machine's pace, {run.split} would take {duration(seconds)}, of "
                f"{duration(limits.run_seconds)} allowed.",
                fix=QUICKER_START if starting > seconds / 2 else QUICKER_STEPS,
            )
    if conditions.real_time and measured.step_seconds > conditions.interval:
        cause = (
            f"A step takes {duration(measured.step_seconds)}, and in real time a frame comes every "
            f"{duration(conditions.interval)}, so frames will be skipped."
        )
        yield Finding(kind="skips_frames", fatal=False, cause=cause, fix=QUICKER_STEPS)
    if not measured.replies:
        cause = f"It said nothing in {measured.steps} steps."
        fix = "If it should have, make `step` return its text. What it prints goes only to the log."
        yield Finding(kind="silent", fatal=False, cause=cause, fix=fix)


def duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= size * (1 if unit == "s" else 2):
            return f"{round(seconds / size, 1):,g} {unit}"
    return f"{seconds * 1000:.3g} ms"


def memory_use(used: int, limit: int) -> str:
    """In GiB, as memory limits are set."""
    return " of ".join(ByteSize(size).human_readable(separator=" ") for size in (used, limit))
