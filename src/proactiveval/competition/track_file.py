"""A track file: a track's settings in YAML, with its data sets named by their paths."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from proactiveval.competition.config import PhaseSpec, TrackSpec
from proactiveval.competition.datasets import import_dataset
from proactiveval.competition.faults import Fault, Place, SettingsError, entry_name, read_settings
from proactiveval.competition.lookup import find_track
from proactiveval.competition.plain_yaml import read_yaml
from proactiveval.competition.site import Site
from proactiveval.competition.track_rules import settled, split_place
from proactiveval.competition.tracks import apply_track, create_track
from proactiveval.errors import InputError
from proactiveval.evaluation.sources import DatasetSource, fetch_dataset, is_hub_uri, parse_hub_uri
from proactiveval.progress import Progress, unwatched
from proactiveval.settings import Settings
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.tracks import Track

T = TypeVar("T")

logger = logging.getLogger(__name__)


class TrackFile:
    """Reading it checks all that needs no data set's contents."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._data, self._lines = read_yaml(path)
        if not isinstance(self._data, dict):
            raise InputError(
                f"{path.name} holds no settings. `proactiveval track init` writes one."
            )
        with self.naming_lines():
            self.spec = read_settings(TrackSpec, self._data)
            self.datasets: dict[str, DatasetSource] = {}
            """Each dataset's directory, zip or hf:// URI, by what the file calls it."""
            faults = list(self._find_datasets())
            try:
                self.settled = settled(self.spec)
            except SettingsError as error:
                faults += error.faults
            if faults:
                raise SettingsError(faults)

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        try:
            yield
        except SettingsError as error:
            placed = sorted((self._line(fault.place), str(fault)) for fault in error.faults)
            problems = [f"line {line}: {fault}" for line, fault in placed]
            raise InputError(f"{self.path.name} cannot be used:", problems) from None

    def for_each_dataset(
        self, work: Callable[[Path, str], T], settings: Settings, progress: Progress = unwatched
    ) -> dict[str, T]:
        """Fetch each dataset, and call `work` with its directory and name.

        One InputError lists the problems of all of them.
        """
        done: dict[DatasetSource, T] = {}
        problems = []
        for source, typed in {source: typed for typed, source in self.datasets.items()}.items():
            name = (Path(typed).name.strip(".") or Path(source).name)[:80]
            try:
                done[source] = work(fetch_dataset_directory(source, settings, progress), name)
            except InputError as error:
                problems += [f"{typed}: {problem}" for problem in error.problems]
        if problems:
            raise InputError("Some data sets cannot be used:", problems)
        return {typed: done[path] for typed, path in self.datasets.items()}

    def with_versions(self, versions: Mapping[str, str]) -> TrackSpec:
        """The settings for a site, on which the data sets have been imported."""

        def imported(phase: PhaseSpec) -> PhaseSpec:
            splits = {
                split: config.model_copy(update={"dataset": versions[config.dataset]})
                for split, config in phase.scoring.splits.items()
            }
            scoring = phase.scoring.model_copy(update={"splits": splits})
            return phase.model_copy(update={"scoring": scoring})

        return self.spec.model_copy(update={"phases": tuple(map(imported, self.spec.phases))})

    def _find_datasets(self) -> Iterator[Fault]:
        for phase in self.spec.phases:
            for split, config in phase.scoring.splits.items():
                try:
                    self.datasets[config.dataset] = _find_source(self.path.parent, config.dataset)
                except InputError as error:
                    yield Fault(split_place(phase.slug, split, "dataset"), str(error))

    def _line(self, place: Place) -> int:
        """That of the setting or, if the file lacks it, of the section that should have it."""
        here: Any = self._data
        path: Place = ()
        for step in place:
            if isinstance(here, list):
                step = {entry_name(entry, n): n for n, entry in enumerate(here)}.get(step, -1)
            if (*path, step) not in self._lines:
                break
            path = (*path, step)
            try:
                here = here[step]
            except (LookupError, TypeError):
                break
        return self._lines[path]


def fetch_dataset_directory(source: DatasetSource, settings: Settings, progress: Progress) -> Path:
    """Like `fetch_dataset`, but reject a single file, because a track stores the footage too."""
    if not (path := fetch_dataset(source, settings, progress)).is_dir():
        raise InputError(f"{path.name} is neither a directory nor a zip. Name its directory.")
    return path.absolute()


def resolve_dataset_path(path: Path) -> Path:
    """Resolve `path`, but keep a zip's name, because its link target may have no suffix.

    That is how the Hugging Face cache and git-annex store files.
    """
    return path.parent.resolve() / path.name if path.suffix.lower() == ".zip" else path.resolve()


def _find_source(base: Path, typed: str) -> DatasetSource:
    if is_hub_uri(typed):
        return parse_hub_uri(typed).uri
    with suppress(OSError, RuntimeError, ValueError):
        path = resolve_dataset_path(base / Path(typed).expanduser())
        if typed.strip() and (path.is_dir() or (path.is_file() and path.suffix.lower() == ".zip")):
            return path
    raise InputError(
        f"There is no folder or zip '{typed}'. Give its path, counted from the track file's "
        "folder, or hf://datasets/OWNER/NAME."
    )


def apply_file(
    site: Site, user: User, file: TrackFile, progress: Progress = unwatched
) -> tuple[Track, list[str]]:
    """On the site's own machine: creates the track if need be, imports its data and applies it."""
    with file.naming_lines():
        with site.database.write() as session:
            found = find_track(session, file.spec.slug)
            track = found or create_track(session, user, file.spec)

        def add_dataset(path: Path, name: str) -> str:
            dataset = import_dataset(site, user, track, path, name, progress, file.spec.benchmark)
            for warning in dataset.summary.get("warnings", ()):
                logger.warning("%s", warning)
            return dataset.version

        versions = file.for_each_dataset(add_dataset, site.settings, progress)
        notes = apply_track(site, user, track, file.with_versions(versions), progress)
    return track, notes if found else [f"Created the track '{track.slug}'.", *notes]
