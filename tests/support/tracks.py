"""Tiny data sets, and open tracks made of them."""

import atexit
import io
import json
import shutil
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import pytest

SALTS = {"smoke": 1, "public": 2, "private": 3}
ANSWERS = ("A red ball rolls across the floor.", "A dog jumps over the fence.")
SECONDS = 4


def tiny_dataset(folder, name, salt, videos=2, answers=ANSWERS):
    """Episodes NAME-1, NAME-2, ... of 4 s, with one answer due in [0, 2] and one in [2.5, 4].

    Data sets with different salts share no footage.
    """
    from tests.support.videos import numbered_video

    records = []
    for number in range(1, videos + 1):
        video = f"{name}-{number}.mp4"
        numbered_video(folder / "videos" / video, SECONDS, fps=2, salt=salt, start=100 * number)
        records.append(
            {
                "video": video,
                "question_id": f"{name}-{number}",
                "duration": SECONDS,
                "conversation": [{"role": "user", "content": "What happens?", "time": 0}],
                "answer": [
                    {"role": "assistant", "content": text, "reply_timespan": span}
                    for text, span in zip(answers, ([0, 2], [2.5, 4]), strict=True)
                ],
            }
        )
    (folder / "anno.json").write_text(json.dumps(records, indent=1))
    return folder


def zip_of(folder, top="", extra=None):
    """The folder's files under `top`, and `extra` ones by name, as the bytes of a zip."""
    packed = io.BytesIO()
    with ZipFile(packed, "w") as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, top + str(file.relative_to(folder)))
        for name, data in (extra or {}).items():
            archive.writestr(name, data)
    return packed.getvalue()


def edit_gold(folder, edit):
    """Calls `edit` on the list of records, and saves them."""
    records = json.loads((folder / "anno.json").read_text())
    edit(records)
    (folder / "anno.json").write_text(json.dumps(records, indent=1))


@dataclass
class OpenTrack:
    site: Any
    organizer: Any
    track: Any
    folders: dict[str, Path]
    versions: dict[str, str]
    """Each split's imported data set."""
    phase: Any = None
    scoring: Any = None

    def task(self, split):
        from proactiveval.competition.datasets import task_for
        from proactiveval.competition.lookup import scoring_config
        from proactiveval.storage.tables.tracks import Split

        return task_for(self.site, self.track, scoring_config(self.scoring), Split(split))

    def items(self, split):
        return self.task(split).items

    def settings(self):
        """The track's settings as plain data, to edit and `apply`."""
        from proactiveval.competition.track_state import read_state

        with self.site.database.read() as session:
            return read_state(session, self.track).spec.model_dump(mode="json")

    def apply(self, settings):
        from proactiveval.competition.config import TrackSpec
        from proactiveval.competition.faults import read_settings
        from proactiveval.competition.tracks import apply_track

        spec = read_settings(TrackSpec, settings)
        notes = apply_track(self.site, self.organizer, self.track, spec)
        self.refresh()
        return notes

    def change(self, **overrides):
        """Changes settings of the track, its first phase or that phase's scoring, by name."""
        return self.apply(_overridden(self.settings(), overrides))

    def add_dataset(self, folder):
        """Imports the folder, and gives its version."""
        from proactiveval.competition.datasets import import_dataset

        return import_dataset(self.site, self.organizer, self.track, folder, folder.name).version

    def refresh(self):
        from proactiveval.competition import lookup

        with self.site.database.read() as session:
            self.track = lookup.get_track(session, self.track.slug)
            self.phase = next(iter(lookup.phases_of(session, self.track)), None)
            self.scoring = self.phase and lookup.active_scoring(session, self.phase)


def open_track(site, organizer, slug="demo", *, access=None, private=True, **overrides):
    """A track with the open phase `dev`, the judge `local`, and smoke, public and private splits.

    `overrides` are fields of TrackConfig, PhaseConfig or ScoringConfig. `access` is, for
    example, {"public": "inputs"}; that is the default where the phase accepts predictions.
    """
    from proactiveval.competition.config import TrackSpec
    from proactiveval.competition.tracks import create_track

    creator = type(organizer)(id=organizer.id, email="", name="", may_create_tracks=True)
    with site.database.write() as session:
        track = create_track(session, creator, TrackSpec(slug=slug, title=slug.title()))
    root = site.settings.home.parent / f"data-of-{slug}"
    names = list(SALTS) if private else ["smoke", "public"]
    folders = {n: root / n for n in names}
    versions = {n: _add_tiny_dataset(site, organizer, track, folders[n]) for n in names}
    if access is None:
        access = {"public": "inputs"} if "predictions" in overrides.get("accepts", ()) else {}
    splits = {n: {"dataset": versions[n], "access": access.get(n, "hidden")} for n in names}
    phase = {"slug": "dev", "title": "Development", "scoring": {"judge": "local", "splits": splits}}
    opened = OpenTrack(site, organizer, track, folders, versions)
    opened.apply(_overridden({"slug": slug, "title": slug.title(), "phases": [phase]}, overrides))
    return opened


def _add_tiny_dataset(site, organizer, track, folder):
    """Copies what an earlier import left behind, which takes a third of the time."""
    from proactiveval.competition.datasets import import_dataset

    scratch, version, rows = _imported_once(folder.name)
    shutil.copytree(Path(scratch.name, "data"), folder, dirs_exist_ok=True)
    if site.settings.blob_url:
        return import_dataset(site, organizer, track, folder, folder.name).version
    for kept in ("blobs", "datasets", "frames"):
        shutil.copytree(Path(scratch.name, kept), site.settings.folder(kept), dirs_exist_ok=True)
    with site.database.write() as session:
        for row in rows:
            owners = {"track_id": track.id, "user_id": organizer.id}
            session.add(
                type(row)(**row.model_dump(exclude={"id", "created_at", "sent_at"}) | owners)
            )
    return version


@cache
def _imported_once(name):
    """The home of a site that has imported that split's data set, its version and its rows."""
    from sqlmodel import select

    from proactiveval.competition.datasets import import_dataset
    from proactiveval.competition.site import Site
    from proactiveval.settings import Settings
    from proactiveval.storage.database import Database, database_url
    from proactiveval.storage.tables import all_tables
    from proactiveval.storage.tables.audit_log import LoggedAction
    from proactiveval.storage.tables.tracks import Dataset, DatasetFile
    from tests.support.platform import bare_track, make_user

    scratch = TemporaryDirectory()
    atexit.register(scratch.cleanup)
    settings = Settings(home=Path(scratch.name), database_url=None, blob_url=None)
    folder = tiny_dataset(settings.home / "data", name, SALTS[name], 1 if name == "smoke" else 2)
    with closing(Site(settings, Database(database_url(settings)))) as site:
        all_tables().create_all(site.database.engine)
        user = make_user(site, "Importer")
        version = import_dataset(site, user, bare_track(site, user), folder, name).version
        with site.database.read() as session:
            tables = (Dataset, DatasetFile, LoggedAction)
            rows = [row for table in tables for row in session.exec(select(table))]
    return scratch, version, rows


def _overridden(settings, overrides):
    from proactiveval.competition.config import ScoringConfig, TrackConfig

    phase = settings["phases"][0]
    for name, value in overrides.items():
        if name in TrackConfig.model_fields:
            settings[name] = value
        else:
            (phase["scoring"] if name in ScoringConfig.model_fields else phase)[name] = value
    return settings


@pytest.fixture
def demo_track(site):
    from tests.support.platform import make_user

    return open_track(site, make_user(site, may_create_tracks=True))


def enter_submission(opened):
    """The bare row of a submission to the first phase, by a new team."""
    from proactiveval.storage.tables.submissions import Kind, Submission
    from tests.support.platform import make_team

    team = make_team(opened.site, opened.track, "Early birds")
    with opened.site.database.write() as session:
        session.add(
            Submission(phase_id=opened.phase.id, team_id=team.id, kind=Kind.IMAGE, source="")
        )
    return team
