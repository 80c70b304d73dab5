"""Finds out what keeps this machine from doing its part, and says how to fix it."""

import asyncio
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sqlalchemy import text
from sqlmodel import col, select

from proactiveval.competition import smtp
from proactiveval.competition.lookup import active_scoring, phase_config, scoring_config
from proactiveval.competition.site import Site
from proactiveval.errors import InputError, JudgeError, PlatformFault, ProactivEvalError
from proactiveval.images.formats import size_text
from proactiveval.images.image_store import find_image_directory
from proactiveval.judges.choose import default_spec, make_judge
from proactiveval.judges.judge import CallFailed, Judge
from proactiveval.judges.validation import TRIAL_COVERAGE, TRIAL_REQUEST, validate_reply
from proactiveval.sandbox_runner.docker import NEEDED_OF_ENGINE
from proactiveval.sandbox_runner.engine import connect, engine_faults
from proactiveval.sandbox_runner.gpus import list_gpus
from proactiveval.sandbox_runner.kubernetes.settings import KubernetesSettings
from proactiveval.settings import Settings
from proactiveval.storage.blobs import BlobStore, WrongOffset, digest_of
from proactiveval.storage.database import Database, DatabaseSettings, database_url
from proactiveval.storage.migrate import known_revisions, revision_of
from proactiveval.storage.multipart import PART_BYTES
from proactiveval.storage.tables.tracks import Dataset, Phase
from proactiveval.submissions.waiting import live_workers

LEAST_FREE = 10**9
COMFORTABLY_FREE = 50 * 10**9
PATIENCE_SECONDS = 60

Status = Literal["ok", "warning", "failed"]
Said = Iterator[tuple[Status, str]]


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    message: str
    """What was found and, unless it is ok, the fix."""


def examine(settings: Settings, names: Sequence[str] = ()) -> Iterator[Finding]:
    """Runs the named checks, or all. It migrates nothing and sends no mail."""
    if unknown := [name for name in names if name not in CHECKS]:
        raise InputError(f"There is no check '{unknown[0]}'. Choose among {', '.join(CHECKS)}.")
    for name in names or CHECKS:
        try:
            with closing(Site(settings, Database(database_url(settings)))) as site:
                yield from (Finding(name, *said) for said in CHECKS[name](site))
        except ProactivEvalError as error:
            yield Finding(name, "failed", str(error))
        except OSError as error:
            yield Finding(name, "failed", f"{error}. Check its permissions and free space.")


def _engine(_site: Site) -> Said:
    if name := KubernetesSettings().kubernetes_namespace:
        from proactiveval.sandbox_runner.kubernetes.isolation import check_policies
        from proactiveval.sandbox_runner.kubernetes.namespace import Namespace

        with closing(Namespace(name)) as namespace:
            check_policies(namespace.network_policies())
        yield "ok", f"The namespace {name} denies all traffic. A worker tests that as it starts."
        return
    with closing(connect()) as engine, engine_faults("describe itself"):
        about = engine.info()
    if lacking := [name for name in NEEDED_OF_ENGINE if not about.get(name)]:
        raise PlatformFault(
            f"Docker cannot enforce {' or '.join(lacking)}. Enable the memory, pids and cpu "
            "cgroup controllers for it."
        )
    yield "ok", f"Docker {about['ServerVersion']} can enforce the limits of a sandbox."
    folder = find_image_directory(about)
    if folder.exists():
        yield _room("Docker's disk", folder, "Remove unused images, or give it a larger disk.")


def _gpu(site: Site) -> Said:
    needed = max((phase_config(phase).limits.gpus for phase in _live_phases(site)), default=0)
    if (cluster := KubernetesSettings()).kubernetes_namespace:
        count, fix = cluster.kubernetes_gpus, "Raise PROACTIVEVAL_KUBERNETES_GPUS."
    else:
        count = len(list_gpus())
        fix = "Install NVIDIA's driver, or start `proactiveval worker --gpus` on a GPU machine."
        if count and not shutil.which("nvidia-container-runtime-hook"):
            yield "warning", "Docker cannot use the GPUs without the NVIDIA Container Toolkit."
    if count >= needed:
        yield "ok", f"{count} GPU(s) here, and a sandbox needs {needed}."
        return
    with site.database.read() as session:
        elsewhere = any(w.engine and w.gpus >= needed for w in live_workers(session))
    if elsewhere:
        yield "ok", f"A running worker has the {needed} GPU(s) that a sandbox needs."
    else:
        yield "failed", f"A sandbox needs {needed} GPU(s), and there are {count} here. {fix}"


def _disk(site: Site) -> Said:
    for variable, folder in (
        ("PROACTIVEVAL_HOME", site.settings.folder("scratch").parent),
        ("TMPDIR", Path(tempfile.gettempdir())),
    ):
        tempfile.TemporaryFile(dir=folder).close()
        yield _room(str(folder), folder, f"Make room, or set {variable} to a larger disk.")


def _room(name: str, folder: Path, fix: str) -> tuple[Status, str]:
    free = shutil.disk_usage(folder).free
    found = f"{name} has {size_text(free)} free"
    if free >= COMFORTABLY_FREE:
        return "ok", f"{found}."
    return "warning" if free >= LEAST_FREE else "failed", f"{found}, and images are large. {fix}"


def _database(site: Site) -> Said:
    with site.database.snapshot() as connection:
        revision, known = revision_of(connection), known_revisions()
        if revision not in (None, *known):
            raise PlatformFault("A newer ProactivEval wrote it. Upgrade this installation.")
        if connection.dialect.name == "sqlite":
            yield "ok", f"SQLite at {connection.engine.url.database}, which serves one machine."
        else:
            most = int(connection.execute(text("SHOW max_connections")).scalar_one())
            each = DatabaseSettings().database_connections
            capacity = f"{most // each} processes of {each} connections"
            yield "ok", f"PostgreSQL has room for {capacity}, or for more behind a pooler."
    if revision not in (None, known[0]):
        yield "warning", "The next start migrates its tables. Run `proactiveval backup` first."


def _blobs(site: Site) -> Said:
    _verify_upload(site.blobs("files"))
    if _is_current(site):
        with site.database.read() as session:
            manifest = session.exec(select(Dataset.manifest)).first()
        if manifest:
            site.blobs("datasets").size(manifest)  # It is missing if this is the wrong store.
    location = site.settings.blob_url or "PROACTIVEVAL_HOME"
    yield "ok", f"A multipart upload, a conditional write, a read and a delete work in {location}."


def _verify_upload(store: BlobStore) -> None:
    """Upload, read and delete a blob of three parts, of which S3 copies the last two."""
    data = secrets.token_bytes(2 * PART_BYTES + 1)
    digest, partial = digest_of(data), store.partial(store.start_partial())

    def write_after_concurrent_append() -> Iterator[bytes]:
        partial.append(0, [data[:1]])
        yield b"conflicting"

    with ExitStack() as cleanup:
        cleanup.callback(partial.discard)
        with suppress(WrongOffset):
            partial.append(0, write_after_concurrent_append())
            raise PlatformFault(
                "The blob store accepted two writes at one offset. "
                "Use a server that supports If-None-Match on writes."
            )
        partial.append(1, [data[1:]])
        partial.commit(digest, len(data))
        cleanup.callback(store.delete, digest)
        if store.read(digest) != data:
            raise PlatformFault(
                "The blob store returned other bytes than a multipart upload stored. "
                "Update the S3 server, or use another one."
            )


def _judge(site: Site) -> Said:
    phases = _live_phases(site)
    with site.database.read() as session:
        specs = {scoring_config(active_scoring(session, phase)).judge for phase in phases}
    for spec in sorted(specs or {default_spec()}):
        try:
            judge = make_judge(spec)
            if not judge.practice:
                asyncio.run(asyncio.wait_for(_try_out(judge), PATIENCE_SECONDS))
        except CallFailed as failure:
            yield "failed", f"{spec}: {failure}.{failure.format_hint()}"
        except ProactivEvalError as error:
            yield "failed", f"{spec}: {error}"
        except TimeoutError:
            yield "failed", f"{spec} gave no answer in {PATIENCE_SECONDS} s. Check the network."
        else:
            yield "ok", f"{spec} {'needs no key' if judge.practice else 'passed a trial request'}."


async def _try_out(judge: Judge) -> None:
    async with judge.connect() as call:
        verdict = validate_reply(TRIAL_REQUEST.schema, await call(TRIAL_REQUEST))
    if verdict.coverage != TRIAL_COVERAGE:
        raise JudgeError(
            f"it gave coverage {verdict.coverage} instead of {TRIAL_COVERAGE} to an answer that "
            "equals its reference. Choose a more capable model."
        )


def _mail(_site: Site) -> Said:
    settings = smtp.MailSettings()
    if settings.smtp_host is None:
        yield "warning", "No mail is sent. Set PROACTIVEVAL_SMTP_HOST, or hand out sign-up links."
        return
    try:
        smtp.connect(settings).quit()
    except OSError as error:
        raise PlatformFault(
            f"The mail server {settings.smtp_host} failed: {error}. Check PROACTIVEVAL_SMTP_HOST, "
            "_PORT, _SECURITY, _USER and _PASSWORD."
        ) from None
    yield "ok", f"The mail server {settings.smtp_host} lets us in."


def _is_current(site: Site) -> bool:
    with site.database.snapshot() as connection:
        return revision_of(connection) == known_revisions()[0]


def _live_phases(site: Site) -> Sequence[Phase]:
    if not _is_current(site):
        return []
    with site.database.read() as session:
        return session.exec(select(Phase).where(col(Phase.final_at).is_(None))).all()


CHECKS: dict[str, Callable[[Site], Said]] = {
    "engine": _engine,
    "gpu": _gpu,
    "disk": _disk,
    "database": _database,
    "blobs": _blobs,
    "judge": _judge,
    "mail": _mail,
}
