"""Blobs on their way in. An upload is a row and a partial blob, so any process can resume it."""

import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta

from pydantic import TypeAdapter
from sqlmodel import Session, col, delete, select

from proactiveval.competition.site import Site
from proactiveval.errors import InputError, NotFound, OverQuota, TooLarge
from proactiveval.images import holdings
from proactiveval.images.formats import too_large
from proactiveval.images.scan import Scan, Scanned
from proactiveval.storage.blobs import CHUNK, NoSuchPartial, Readable, WrongOffset
from proactiveval.storage.columns import now
from proactiveval.storage.tables.images import Upload, WrittenBlob
from proactiveval.storage.tables.teams import Team

MOST_UPLOADS = 256
CHARGED_EVERY_BYTES = 128 << 20
CHARGED_EVERY_SECONDS = 60
MOST_AT_ONCE = 32
GIVES_WAY_AFTER = timedelta(minutes=10)
SMALLEST_READ = 64 << 10
SCANS_MEMORY = 80 << 20


class WrongDigest(InputError):
    pass


class _Scans:
    """Scans between one request and the next. A process that lacks one reads the bytes again."""

    def __init__(self) -> None:
        self._scans: OrderedDict[str, Scan] = OrderedDict()
        self._lock = threading.Lock()

    def take(self, name: str) -> Scan | None:
        with self._lock:
            return self._scans.pop(name, None)

    def leave(self, name: str, scan: Scan) -> None:
        with self._lock:
            self._scans[name] = scan
            while sum(each.memory() for each in self._scans.values()) > SCANS_MEMORY:
                self._scans.popitem(last=False)


_SCANNED = TypeAdapter(Scanned)
_scans = _Scans()
_receiving: Counter[int] = Counter()
_receiving_lock = threading.Lock()


@contextmanager
def _receiving_from(team: Team) -> Iterator[None]:
    """Keeps one team from taking all of this process's threads."""
    with _receiving_lock:
        if _receiving[team.id] >= MOST_AT_ONCE:
            raise OverQuota(
                f"Your team is sending {MOST_AT_ONCE} layers at once. Let some finish first."
            )
        _receiving[team.id] += 1
    try:
        yield
    finally:
        with _receiving_lock:
            _receiving[team.id] -= 1


def received(stream: Readable) -> Iterator[bytes]:
    """A request's body, in smaller chunks as more arrive at once: the server copies each often."""
    while True:
        with _receiving_lock:
            size = max(CHUNK // (_receiving.total() or 1), SMALLEST_READ)
        if not (chunk := stream.read(size)):
            return
        yield chunk


class BlobUpload:
    def __init__(self, site: Site, team: Team, name: str) -> None:
        """Goes on with one of the team's uploads."""
        self.name = name
        self._site = site
        self._team = team
        with site.database.read() as session:
            self._row(session)
            self._limit = holdings.limits_of(session, team).image_size
        self._partial = site.blobs("images").partial(name)

    @classmethod
    def start(cls, site: Site, team: Team) -> "BlobUpload":
        with site.database.read() as session:
            holdings.require_room_for_a_blob(session, team)
        make_room(site, team, 1)
        name = site.blobs("images").start_partial()
        with site.database.write() as session:
            session.add(Upload(team_id=team.id, name=name))
            query = select(Upload.name).where(Upload.team_id == team.id)
            surplus = session.exec(query.order_by(col(Upload.used_at).desc()).offset(MOST_UPLOADS))
            abandoned = list(surplus)
        for old in abandoned:
            discard_upload(site, old)
        return cls(site, team, name)

    def size(self) -> int:
        with self._ending_if_hopeless():
            return self._partial.size()

    def append(self, chunks: Iterable[bytes], offset: int | None = None, length: int = 0) -> int:
        """Returns the new size. What arrives before `chunks` raises is kept."""
        with _receiving_from(self._team), self._ending_if_hopeless():
            size = self._partial.size()
            if offset not in (None, size):
                raise WrongOffset
            if size + length > self._limit:
                raise too_large(self._limit)
            storage = self._charge(size)
            if not storage.fits(length):
                storage = make_room(self._site, self._team, length)
            scan = self._scan()
            if scan.size != size:
                raise WrongOffset
            interruption: list[Exception] = []
            self._partial.append(size, self._admitted(chunks, scan, storage, interruption))
            # Only now is it certain that the scan has seen just the bytes that were stored.
            size, found = scan.size, scan.result()
            _scans.leave(self.name, scan)
            self._charge(size, found)
            if interruption:
                raise interruption[0]
            return size

    def chunks(self) -> Iterator[bytes]:
        with self._ending_if_hopeless():
            yield from self._partial.chunks()

    def scanned(self) -> Scanned:
        """Call it once all has arrived."""
        with self._site.database.read() as session:
            noted = self._row(session).scanned
        with self._ending_if_hopeless():
            if noted.get("size") == self._partial.size():
                _scans.take(self.name)
                blob = _SCANNED.validate_python(noted)
            else:
                blob = self._scan().result()
        with self._site.database.write() as session:
            holdings.lock_digest(session, blob.digest)
            row = self._row(session)
            row.digest, row.used_at = blob.digest, now()
            session.merge(WrittenBlob(digest=blob.digest))
        return blob

    def finish(self, digest: str) -> None:
        blob = self.scanned()
        if blob.digest != digest:
            self.discard()
            raise WrongDigest(
                f"The {blob.size:,} bytes that arrived have the digest {blob.digest}, not the one "
                "that was given. Push again."
            )
        self.keep(blob)

    def keep(self, blob: Scanned) -> None:
        """Makes it the team's blob. `blob` is what `scanned` returned."""
        # It is written even if another team holds the same bytes, which must not show.
        with self._ending_if_hopeless():
            self._partial.commit(blob.digest, blob.size)
        with self._site.database.write() as session:
            holdings.lock_team(session, self._team.id)
            # If the row has gone, clean-up may have taken the bytes too.
            session.delete(self._row(session))
            if not holdings.held_blobs(session, self._team, [blob.digest]):
                holdings.storage_of(session, self._team).require(blob.size)
            holdings.hold_blob(session, self._team, blob)

    def discard(self) -> None:
        discard_upload(self._site, self.name)

    def _admitted(
        self,
        chunks: Iterable[bytes],
        scan: Scan,
        storage: holdings.Storage,
        interruption: list[Exception],
    ) -> Iterator[bytes]:
        """Scans on this thread, while a chunk is in its core's cache. More threads cost more."""
        charged, charged_at, source = scan.size, time.monotonic(), iter(chunks)
        while True:
            try:
                chunk = next(source)
                if not storage.fits(more := scan.size - charged + len(chunk)):
                    storage = make_room(self._site, self._team, more)
            except StopIteration:
                return
            except Exception as error:
                interruption.append(error)
                return
            scan.feed(chunk)
            yield chunk
            is_late = time.monotonic() - charged_at > CHARGED_EVERY_SECONDS
            if is_late or scan.size - charged >= CHARGED_EVERY_BYTES:
                storage = self._charge(scan.size)
                charged, charged_at = scan.size, time.monotonic()

    def _scan(self) -> Scan:
        scan = _scans.take(self.name)
        # Fewer bytes than we saw are left if the store was restored from a backup.
        if scan is None or scan.size > self._partial.size():
            scan = Scan(self._limit)
        for chunk in self._partial.chunks(scan.size):
            scan.feed(chunk)
        return scan

    def _charge(self, size: int, found: Scanned | None = None) -> holdings.Storage:
        with self._site.database.write() as session:
            row = self._row(session)
            row.size, row.used_at = max(row.size, size), now()
            row.scanned = asdict(found) if found else {}
            return holdings.storage_of(session, self._team)

    def _row(self, session: Session) -> Upload:
        query = select(Upload).where(Upload.team_id == self._team.id, Upload.name == self.name)
        row = session.exec(query.with_for_update()).first()
        if row is None:
            raise _gone()
        return row

    @contextmanager
    def _ending_if_hopeless(self) -> Iterator[None]:
        try:
            yield
        except NoSuchPartial:
            raise _gone() from None
        except holdings.StorageFull:
            raise  # It can go on once there is room.
        except TooLarge:
            self.discard()
            raise


def make_room(site: Site, team: Team, more: int) -> holdings.Storage:
    """Docker leaves an upload behind at each lost connection. Those go before a refusal."""
    idle = select(Upload.name).where(
        Upload.team_id == team.id,
        col(Upload.digest).is_(None),
        Upload.used_at < now() - GIVES_WAY_AFTER,
    )
    while True:
        with site.database.read() as session:
            storage = holdings.storage_of(session, team)
            if storage.fits(more):
                return storage
            oldest = session.exec(idle.order_by(col(Upload.used_at))).first()
        if oldest is None:
            storage.require(more)
        else:
            discard_upload(site, oldest)


def discard_upload(site: Site, name: str) -> None:
    _scans.take(name)
    site.blobs("images").partial(name).discard()
    with site.database.write() as session:
        session.exec(delete(Upload).where(col(Upload.name) == name))


def store_blob(site: Site, team: Team, chunks: Iterable[bytes], digest: str) -> None:
    """A whole upload in one go."""
    upload = BlobUpload.start(site, team)
    try:
        upload.append(chunks)
        upload.finish(digest)
    except BaseException:
        upload.discard()
        raise


def _gone() -> NotFound:
    return NotFound("This upload has ended or was given up. Push again.")
