"""A track's data sets: kept as blobs with a manifest, and laid out as folders where needed."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from sqlmodel import Session, col, insert, select

from proactiveval.benchmarks.registry import get_benchmark
from proactiveval.competition.access import require_organizer
from proactiveval.competition.audit_log import log_action
from proactiveval.competition.config import ScoringConfig
from proactiveval.competition.dataset_check import DatasetFolder, check_dataset
from proactiveval.competition.dataset_files import (
    as_folder,
    check_amount,
    check_paths,
    digests_of,
    for_each_file,
    list_dataset_files,
    list_files,
)
from proactiveval.competition.lookup import lock_track, track_config
from proactiveval.competition.names import clean_name
from proactiveval.competition.site import Site
from proactiveval.errors import InputError, NotFound
from proactiveval.evaluation.task import Task
from proactiveval.progress import Progress, unwatched
from proactiveval.storage.blob_holds import holding_blobs
from proactiveval.storage.blobs import hex_of
from proactiveval.storage.columns import now
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.tracks import Dataset, DatasetFile, Split, Track

VERSION_LENGTH = 16
DIGESTS_PER_QUERY = 5000
CACHED_TASKS = 32
CACHED_DATASETS = 4


def datasets_of(session: Session, track: Track) -> list[Dataset]:
    """The newest first."""
    query = select(Dataset).where(Dataset.track_id == track.id).order_by(col(Dataset.id).desc())
    return list(session.exec(query))


def import_dataset(
    site: Site,
    user: User,
    track: Track,
    path: Path,
    name: str,
    progress: Progress = unwatched,
    benchmark: str | None = None,
) -> Dataset:
    """Imports a folder or zip that lies on this machine. No request may choose `path`."""
    benchmark = benchmark or track_config(track).benchmark
    files = store_files(site, user, track, path, progress, benchmark)
    return register_dataset(site, user, track, name, files, progress, benchmark)


def store_files(
    site: Site,
    user: User,
    track: Track,
    path: Path,
    progress: Progress = unwatched,
    benchmark: str | None = None,
) -> dict[str, str]:
    """Store the files of a directory or zip for the track, and return their digests by path.

    With `benchmark`, the files are a whole dataset, whose `videos.zip` archives are expanded.
    """
    _authorize(site, user, track)
    settings = site.settings
    with _importing(site, track), as_folder(path, settings.folder("scratch"), progress) as folder:
        if benchmark is None:
            files = list_files(folder)
        else:
            # The videos of an uploaded zip are deleted with its temporary directory.
            cache = settings.folder("unpacked") if folder == path else folder / ".unpacked"
            files = list_dataset_files(DatasetFolder(benchmark, folder, settings), cache, progress)
        digests = digests_of(files, progress)
        sources = {digest: files[name] for name, digest in digests.items()}
        lacking = [sources[digest] for digest in missing_files(site, user, track, sources)]
        stored = for_each_file(site.blobs("datasets").put_file, lacking, "Storing files", progress)
        sizes = {digest: file.stat().st_size for file, digest in zip(lacking, stored, strict=True)}
        _note_files(site, track, sizes)
    return digests


def _note_files(site: Site, track: Track, sizes: Mapping[str, int]) -> None:
    with site.database.write() as session:
        lock_track(session, track)
        new = sizes.keys() - _sizes(session, track, sizes).keys()
        sent = {"track_id": track.id, "sent_at": now()}
        if rows := [{**sent, "digest": digest, "size": sizes[digest]} for digest in new]:
            session.exec(insert(DatasetFile), params=rows)


def missing_files(site: Site, user: User, track: Track, digests: Iterable[str]) -> list[str]:
    """Those that this track has not been sent, whatever other tracks hold."""
    wanted = set(digests)
    with site.database.read() as session:
        require_organizer(session, user, track)
        return sorted(wanted - _sizes(session, track, wanted).keys())


def register_dataset(
    site: Site,
    user: User,
    track: Track,
    name: str,
    files: Mapping[str, str],
    progress: Progress = unwatched,
    benchmark: str | None = None,
) -> Dataset:
    """Checks and adds the data set made of stored files. The same files give the same row.

    `benchmark` is for a track that is about to change its own.
    """
    _authorize(site, user, track)
    name = clean_name(name, "data set name")
    check_paths(files)
    with _importing(site, track):
        return _register(site, user, track, name, files, progress, benchmark)


def _register(
    site: Site,
    user: User,
    track: Track,
    name: str,
    files: Mapping[str, str],
    progress: Progress,
    benchmark: str | None,
) -> Dataset:
    with site.database.read() as session:
        sizes = _sizes(session, track, set(files.values()))
    if lacking := [path for path, digest in files.items() if digest not in sizes]:
        raise InputError("This track has not been sent these files. Send them first:", lacking)
    size = sum(sizes[digest] for digest in files.values())
    check_amount(len(files), size)
    benchmark = get_benchmark(benchmark or track_config(track).benchmark).name
    listing = json.dumps({"benchmark": benchmark, "files": files}, sort_keys=True)
    manifest = site.blobs("datasets").put_bytes(listing.encode())
    _note_files(site, track, {manifest: len(listing)})
    version = hex_of(manifest)[:VERSION_LENGTH]
    with site.database.read() as session:
        if known := _find(session, track.id, version):
            return known
    folder = _lay_out(site, manifest, progress)
    try:
        summary = check_dataset(DatasetFolder(benchmark, folder, site.settings), name, progress)
    except InputError:
        shutil.rmtree(folder.parent, ignore_errors=True)
        raise
    with site.database.write() as session:
        lock_track(session, track)
        if known := _find(session, track.id, version):
            return known
        dataset = Dataset(
            track_id=track.id,
            name=name,
            benchmark=benchmark,
            version=version,
            manifest=manifest,
            size=size,
            summary=summary.model_dump(),
        )
        session.add(dataset)
        log_action(session, user, track, "dataset.imported", name=name, version=version)
    return dataset


def task_for(site: Site, track: Track, scoring_config: ScoringConfig, split: Split) -> Task:
    """The split, ready to play or score on this machine. It is shared, so do not change it."""
    if split not in scoring_config.splits:
        raise NotFound(f"This phase has no {split} split.")
    chosen = scoring_config.splits[split]
    with site.database.read() as session:
        dataset = _find(session, track.id, chosen.dataset)
    if dataset is None:
        raise InputError(f"This track has no data set '{chosen.dataset}'. Import it first.")
    one = scoring_config.model_copy(update={"splits": {split: chosen}}).model_dump_json()
    key = _DatasetKey(
        dataset.benchmark, dataset.manifest, dataset.named_files_only, dataset.created_at
    )
    return _task(site, key, one)


class _DatasetKey(NamedTuple):
    benchmark: str
    manifest: str
    named_files_only: bool
    imported_at: datetime
    """A dataset that was removed and imported again has to be laid out again."""


@lru_cache(CACHED_TASKS)
def _task(site: Site, key: _DatasetKey, config_json: str) -> Task:
    config = ScoringConfig.model_validate_json(config_json)
    [split] = config.splits
    return _folder(site, key).split(config, split)


@lru_cache(CACHED_DATASETS)
def _folder(site: Site, key: _DatasetKey) -> DatasetFolder:
    directory = _lay_out(site, key.manifest)
    return DatasetFolder(key.benchmark, directory, site.settings, key.named_files_only)


def files_of(site: Site, manifest: str) -> dict[str, str]:
    """Each file's digest by its path."""
    files: dict[str, str] = json.loads(site.blobs("datasets").read(manifest))["files"]
    return files


def _lay_out(site: Site, manifest: str, progress: Progress = unwatched) -> Path:
    """The data set as a folder, which appears whole. Work that was cut short is taken up again."""
    home = site.settings.folder("datasets") / hex_of(manifest)
    folder, partial = home / "data", home / "partial"
    with FileLock(f"{home}.lock"):
        if not folder.exists():
            blobs = site.blobs("datasets")
            files = files_of(site, manifest)
            wanted = [path for path in files if not (partial / path).exists()]

            def fetch(path: str) -> None:
                blobs.fetch(files[path], partial / path)

            for_each_file(fetch, wanted, "Fetching files", progress)
            partial.rename(folder)
    return folder


@contextmanager
def _importing(site: Site, track: Track) -> Iterator[None]:
    """No file is deleted meanwhile. The lock waits out a deletion that began before the hold."""
    with holding_blobs(site.database):
        with site.database.write() as session:
            lock_track(session, track)
        yield


def _authorize(site: Site, user: User, track: Track) -> None:
    with site.database.read() as session:
        require_organizer(session, user, track)


def _find(session: Session, track_id: int, version: str) -> Dataset | None:
    query = select(Dataset).where(Dataset.track_id == track_id, Dataset.version == version)
    return session.exec(query).first()


def _sizes(session: Session, track: Track, digests: Iterable[str]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    held = select(DatasetFile.digest, DatasetFile.size).where(DatasetFile.track_id == track.id)
    remaining = iter(digests)
    while batch := list(islice(remaining, DIGESTS_PER_QUERY)):
        sizes.update(session.exec(held.where(col(DatasetFile.digest).in_(batch))).all())
    return sizes
