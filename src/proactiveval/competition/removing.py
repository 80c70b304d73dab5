"""Removes data sets and tracks that nothing needs, and later the files that they leave."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from sqlmodel import Session, col, delete, insert, select

from proactiveval.competition.access import require_organizer
from proactiveval.competition.audit_log import log_action
from proactiveval.competition.datasets import files_of
from proactiveval.competition.lookup import lock_track, locked_phases
from proactiveval.competition.site import Site
from proactiveval.competition.track_state import read_state
from proactiveval.competition.track_writer import delete_with_dependents
from proactiveval.errors import Conflict, NotFound
from proactiveval.storage.blob_holds import are_held
from proactiveval.storage.blobs import DIGEST, hex_of
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Dataset, DatasetFile, DroppedFile, Track

# Others wait for the tracks' locks meanwhile, and S3 takes a request for each file.
FILES_PER_DELETE = 50

T = TypeVar("T")


def remove_dataset(session: Session, user: User, track: Track, version: str) -> None:
    require_organizer(session, user, track)
    lock_track(session, track)
    dataset = session.exec(select(Dataset).filter_by(track_id=track.id, version=version)).first()
    if dataset is None:
        raise NotFound(f"This track has no data set '{version}'.")
    if use := read_state(session, track).needed_datasets.get(version):
        raise Conflict(
            f"It stays, because it {'was' if use.past else 'is'} the {use.split} split of "
            f"'{use.phase}'. "
            + ("New hidden splits are checked against it." if use.past else "Change that first.")
        )
    session.delete(dataset)
    log_action(session, user, track, "dataset.removed", name=dataset.name, version=version)


def has_teams(session: Session, track: Track) -> bool:
    """Baselines count, so a track without teams has no submissions."""
    return session.exec(select(Team.id).filter_by(track_id=track.id).limit(1)).first() is not None


def remove_track(session: Session, user: User, track: Track) -> None:
    require_organizer(session, user, track)
    lock_track(session, track)
    if has_teams(session, track):
        raise Conflict("A track with teams or baselines cannot be removed. Close its phases.")
    _drop_files(session, track_id=track.id)
    for phase in locked_phases(session, track):
        delete_with_dependents(session, phase)
    delete_with_dependents(session, session.get_one(Track, track.id))
    log_action(session, user, None, "track.removed", track=track.slug)


def delete_unused_files(site: Site, sent_before: datetime) -> None:
    """Recent files stay, so that an import that failed or was cut short need not resend them."""
    with site.database.read() as session:
        imports = _imports(session)
        held = select(DatasetFile.track_id, DatasetFile.digest)
        unused = set(session.exec(held.where(DatasetFile.sent_at < sent_before)))
    for track, manifest in imports if unused else ():
        unused -= {(track, digest) for digest in (manifest, *files_of(site, manifest).values())}
    # Rows go first, since a row promises that its blob is there.
    for files in _batches(list(unused)):
        with site.database.write() as session:
            if not _may_delete(session, imports):
                return
            for track, digest in files:
                _drop_files(session, track_id=track, digest=digest)
    with site.database.read() as session:
        dropped = list(session.exec(select(DroppedFile.digest).distinct()))
    for digests in _batches(dropped):
        with site.database.write() as session:
            if not _may_delete(session, imports):
                return
            kept = select(DatasetFile.digest).where(col(DatasetFile.digest).in_(digests))
            for digest in set(digests) - set(session.exec(kept)):
                site.blobs("datasets").delete(digest)
            session.exec(delete(DroppedFile).where(col(DroppedFile.digest).in_(digests)))


def delete_unused_folders(site: Site) -> None:
    """This machine's laid-out copies of removed data sets."""
    home = site.settings.folder("datasets")
    folders = [path for path in home.iterdir() if DIGEST.fullmatch(f"sha256:{path.name}")]
    with site.database.read() as session:
        imports = _imports(session)
    imported = {hex_of(manifest) for _, manifest in imports}
    for folder in folders:
        # While its manifest is stored, it may be that of a site whose database this is not.
        if folder.name in imported or site.blobs("datasets").exists(f"sha256:{folder.name}"):
            continue
        # It is only renamed under the locks, and deleted after them.
        with TemporaryDirectory(dir=home) as trash, site.database.write() as session:
            if _may_delete(session, imports):
                folder.rename(Path(trash) / folder.name)


def _drop_files(session: Session, **which: object) -> None:
    dropping = delete(DatasetFile).filter_by(**which).returning(col(DatasetFile.digest))
    if rows := [{"digest": digest} for digest in session.scalars(dropping)]:
        session.exec(insert(DroppedFile), params=rows)


def _imports(session: Session) -> set[tuple[int, str]]:
    return set(session.exec(select(Dataset.track_id, Dataset.manifest)))


def _may_delete(session: Session, imports: set[tuple[int, str]]) -> bool:
    """True unless an import is under way or newer than `imports`. None can begin meanwhile."""
    session.exec(select(Track.id).order_by(col(Track.id)).with_for_update(key_share=True)).all()
    return not are_held(session) and _imports(session) <= imports


def _batches(things: list[T]) -> Iterator[list[T]]:
    return (things[n : n + FILES_PER_DELETE] for n in range(0, len(things), FILES_PER_DELETE))
