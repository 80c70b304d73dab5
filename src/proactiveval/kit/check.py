"""Runs an image as a worker would, and explains what would go wrong."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from docker import DockerClient
from docker.errors import APIError
from pydantic import BaseModel, computed_field

from proactiveval.errors import InputError, SystemFault
from proactiveval.images import formats
from proactiveval.kit import diagnosis
from proactiveval.kit.conditions import Conditions
from proactiveval.kit.findings import Finding, Measurements
from proactiveval.kit.gpus import chosen_gpus
from proactiveval.kit.image_environment import diagnose_environment
from proactiveval.kit.image_files import unreachable_files
from proactiveval.kit.trial import run_trial
from proactiveval.progress import Progress, unwatched
from proactiveval.sandbox_runner.confinement import declared_volumes
from proactiveval.sandbox_runner.docker import DockerSandbox
from proactiveval.sandbox_runner.engine import connect, engine_faults
from proactiveval.sandbox_runner.episode import Episode, Turn

BETWEEN_FRAMES = "What do you see now?"


class Report(BaseModel):
    image: str
    conditions: Conditions
    findings: list[Finding]
    measured: Measurements | None = None
    projected_seconds: dict[str, float] = {}
    log: str = ""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return not any(finding.fatal for finding in self.findings)


def check_image(
    image: str,
    episodes: Sequence[Episode],
    conditions: Conditions,
    *,
    gpus: Sequence[str] = (),
    progress: Progress = unwatched,
) -> Report:
    """Without `gpus`, the image gets as many as the limits promise, or all that there are."""
    promised = conditions.limits.gpus
    with closing(connect()) as client:
        with engine_faults(f"inspect {image}"):
            has_runtime = "nvidia" in client.api.info().get("Runtimes", {})
            gpus = chosen_gpus(gpus, promised if has_runtime else 0)
            sandbox = DockerSandbox(image, gpus=gpus)
            details = client.api.inspect_image(sandbox.identity)
            unpacked_size = _measure_unpacked_size(client, details)
        report = Report(image=image, conditions=conditions, findings=[])
        report.findings += _refusals(details, unpacked_size, conditions)
        if not report.passed:
            return report
        limits = conditions.limits.model_copy(update={"gpus": len(gpus)})
        trial = run_trial(client, sandbox, _samples(episodes, conditions), limits, progress)
        search = diagnosis.may_lack_files(trial)
        causes = unreachable_files(client, details, trial.log, search=search, progress=progress)
        if isinstance(trial.outcome, SystemFault):
            causes += diagnose_environment(client, details, trial.log, search=search)
    causes += diagnosis.symptoms(trial)
    report.log = trial.log
    has_other_gpus = conditions.phase is not None and len(gpus) != promised
    if isinstance(trial.outcome, SystemFault):
        report.findings.append(diagnosis.failure(trial.outcome, limits, explained=bool(causes)))
    else:
        comparable = conditions.phase is not None and not has_other_gpus
        report.measured = trial.outcome
        report.projected_seconds = diagnosis.projection(trial.outcome, conditions)
        report.findings += diagnosis.margins(trial.outcome, conditions, comparable)
    report.findings += causes
    if has_other_gpus:
        cause = f"It ran with {len(gpus)} GPU(s), and the track gives {promised}."
        fix = "For times that you can trust, check it with as many: --gpus names them."
        report.findings.append(Finding(kind="other_gpus", fatal=False, cause=cause, fix=fix))
    return report


def _samples(episodes: Sequence[Episode], conditions: Conditions) -> list[Episode]:
    """Where a phase has steps with no frame, the last sample ends with one."""
    *others, last = episodes
    if conditions.frameless_steps:
        turn = Turn(last.frames.times[-1], BETWEEN_FRAMES, own_step=True)
        last = replace(last, turns=(*last.turns, turn))
    return [*others, last]


def _measure_unpacked_size(client: DockerClient, details: Mapping[str, Any]) -> int:
    """Return the image's size in bytes. On the containerd store, "Size" is the compressed size."""
    history: list[dict[str, Any]] = []
    # The daemon can fail to give the history of an image that it has not unpacked.
    with suppress(APIError):
        history = client.api.history(details["Id"]) or []
    return int(max(details["Size"], sum(layer["Size"] for layer in history)))


def _refusals(
    details: Mapping[str, Any], unpacked_size: int, conditions: Conditions
) -> Iterator[Finding]:
    """What the site would turn away, by the site's own rules."""
    config = formats.Config(
        os=details["Os"], architecture=details["Architecture"], config=details.get("Config")
    )
    fits = formats.is_for(config, conditions.architecture)
    try:
        formats.check_config(config, conditions.architecture)
        declared_volumes(details["Config"])
    except InputError as error:
        yield _refusal("no_command" if fits else "wrong_architecture", error)
    except SystemFault as error:
        yield _refusal("bad_volumes", error)
    if unpacked_size > conditions.image_size:
        yield _refusal("too_large", formats.too_large(conditions.image_size))


def _refusal(kind: str, error: Exception) -> Finding:
    cause, _, fix = str(error).partition(". ")
    return Finding(kind=kind, fatal=True, cause=f"{cause}.", fix=fix)
