"""A whole site on loopback, with generated tracks and ranked baselines."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import httpx
from filelock import FileLock, Timeout

from proactiveval.competition.datasets import task_for
from proactiveval.competition.lookup import active_scoring, get_phase, scoring_config
from proactiveval.competition.site import Site, open_site
from proactiveval.demo import tracks
from proactiveval.demo.baselines import Entries, build_images
from proactiveval.demo.people import Account, join, open_account
from proactiveval.demo.services import Services, started
from proactiveval.errors import Conflict, PlatformFault
from proactiveval.progress import Progress
from proactiveval.settings import Settings
from proactiveval.storage.tables.tracks import Split

STARTING = "Starting the site"
SECONDS_BETWEEN_CHECKS = 1
REQUEST_SECONDS = 300

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demo:
    site: Site
    services: Services
    api: httpx.Client
    organizer: Account
    participant: Account
    building: Future[dict[str, str]]

    @property
    def images(self) -> dict[str, str]:
        """Empty if the baselines run as processes."""
        return self.building.result()

    def open(self, demo: tracks.DemoTrack) -> tuple[str, Entries]:
        """Opens a track and enters its baselines. Gives the participant's team and the entries."""
        track = tracks.open_track(self.site, self.organizer.user, demo)
        team = join(self.site, self.participant.user, track)
        entries = Entries(self.api, demo.slug)
        if not entries.ranked:
            entries.enter_systems(self.images)
            if demo is tracks.MAIN:
                with self.site.database.read() as session:
                    scoring = active_scoring(session, get_phase(session, track, tracks.PHASE))
                task = task_for(self.site, track, scoring_config(scoring), Split.PUBLIC)
                entries.enter_late_gold(task)
        return team.slug, entries

    def serve(self) -> None:
        """Adds the other benchmarks' tracks, and goes on until interrupted."""
        for demo in tracks.FURTHER:
            self.open(demo)
        while True:
            self.services.check()
            time.sleep(SECONDS_BETWEEN_CHECKS)


@contextmanager
def running_demo(port: int, progress: Progress) -> Iterator[Demo]:
    """Its state stays in `demo` under the home folder, apart from any real site's."""
    home = Settings().folder("demo")
    settings = Settings(home=home, database_url=None, blob_url=None, public_url=None)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(home / "demo.lock").acquire(blocking=False))
        except Timeout:
            raise Conflict(
                "A demo is already running here. Stop it, or set another PROACTIVEVAL_HOME."
            ) from None
        progress(STARTING, 0, 1)
        services = stack.enter_context(started(home, port))
        # Only now, since starting a process is not safe beside another thread.
        building = stack.enter_context(ThreadPoolExecutor(1)).submit(_images, progress)
        site = stack.enter_context(closing(open_site(settings)))
        organizer = open_account(site, "organizer", is_admin=True)
        api = httpx.Client(
            base_url=f"{services.url}/api/v1",
            headers={"Authorization": f"Bearer {organizer.token}"},
            timeout=REQUEST_SECONDS,
            trust_env=False,
        )
        stack.enter_context(api)
        participant = open_account(site, "participant")
        progress(STARTING, 1, 1)
        yield Demo(site, services, api, organizer, participant, building)


def _images(progress: Progress) -> dict[str, str]:
    try:
        return build_images(progress)
    except PlatformFault as error:
        log.warning("The baselines run as local processes, not in containers. %s", error)
        return {}
