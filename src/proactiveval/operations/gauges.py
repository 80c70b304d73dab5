"""The site's state for Prometheus. It comes from the database, so every process tells the same."""

from collections.abc import Iterator
from itertools import product

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from sqlmodel import Session, col, func, select

from proactiveval.storage.columns import now
from proactiveval.storage.tables.images import TeamBlob
from proactiveval.storage.tables.mail import Mail
from proactiveval.storage.tables.submissions import Job, Status
from proactiveval.storage.tables.tracks import Phase, Track
from proactiveval.storage.tables.work import Work, WorkStatus
from proactiveval.submissions.waiting import live_workers

PLACE = ["track", "phase"]
SPENDING = {
    "sandbox_seconds": ("Sandbox time that submissions have used.", Job.sandbox_seconds),
    "judge_calls": ("Judge calls for submissions.", Job.judge_calls),
    "judge_tokens": ("Judge tokens for submissions.", Job.input_tokens + Job.output_tokens),
}


def exposition(session: Session) -> bytes:
    """It tells of private splits, so it is not for teams."""
    registry = CollectorRegistry()
    registry.register(_Gauges(session))
    return generate_latest(registry)


def _gauge(name: str, meaning: str, *labels: str, value: float | None = None) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"proactiveval_{name}", meaning, value, labels or None)


class _Gauges:
    def __init__(self, session: Session) -> None:
        self._session = session
        phases = session.exec(select(Phase.id, Track.slug, Phase.slug).join(Track))
        self._places = {number: [track, phase] for number, track, phase in phases}

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._jobs()
        yield self._longest_wait()
        yield from self._machines()

    def _jobs(self) -> Iterator[GaugeMetricFamily]:
        """All in one pass over the jobs."""
        key = (col(Job.phase_id), col(Job.private), col(Job.status))
        sums = (func.sum(amount).label(name) for name, (_, amount) in SPENDING.items())
        query = select(*key, func.count().label("jobs")).add_columns(*sums).group_by(*key)
        groups = self._session.connection().execute(query).all()
        counts = {(row.phase_id, row.private, row.status): row.jobs for row in groups}
        jobs = _gauge("jobs", "Jobs by status.", *PLACE, "split", "status")
        for (phase, place), private, status in product(self._places.items(), (False, True), Status):
            split = "private" if private else "public"
            jobs.add_metric([*place, split, status], counts.get((phase, private, status), 0))
        yield jobs
        for name, (meaning, _) in SPENDING.items():
            family = _gauge(name, meaning, *PLACE)
            for phase, place in self._places.items():
                spent = sum(getattr(row, name) for row in groups if row.phase_id == phase)
                family.add_metric(place, float(spent))
            yield family

    def _longest_wait(self) -> GaugeMetricFamily:
        oldest = select(Job.phase_id, func.min(Job.created_at)).group_by(col(Job.phase_id))
        oldest = oldest.where(Job.status == Status.QUEUED, ~col(Job.private))
        since, at = dict(self._session.exec(oldest).all()), now()
        waits = _gauge("oldest_queued_seconds", "The age of the oldest queued submission.", *PLACE)
        for phase, place in self._places.items():
            waits.add_metric(place, (at - since.get(phase, at)).total_seconds())
        return waits

    def _machines(self) -> Iterator[GaugeMetricFamily]:
        def one(query: object) -> float:
            return float(self._session.scalar(query) or 0)  # type: ignore[call-overload]

        workers = live_workers(self._session)
        able = [worker for worker in workers if worker.engine and not worker.draining]
        yield _gauge("workers", "Workers that report.", value=len(workers))
        yield _gauge("slots", "Sandboxes that can run at once.", value=sum(w.slots for w in able))
        yield _gauge("gpus", "The GPUs of those.", value=sum(w.gpus for w in able))
        held = select(func.count()).where(Work.status == WorkStatus.HELD)
        yield _gauge("held_work", "Rescorings and audits that are held.", value=one(held))
        failing = select(func.count()).where(Mail.last_error != "")
        yield _gauge("failing_mail", "Messages that could not be sent yet.", value=one(failing))
        blobs = select(TeamBlob.digest, TeamBlob.size).distinct().subquery()
        stored = one(select(func.sum(blobs.c.size)))
        yield _gauge("image_bytes", "The size of the stored images.", value=stored)
