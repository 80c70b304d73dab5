"""All of a track's results as one zip, made while it is sent."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, groupby, islice, product
from typing import Any
from zipfile import ZIP_DEFLATED

from pydantic_core import from_json
from sqlalchemy import Select, Text, cast, select, tuple_
from sqlalchemy.orm import aliased
from sqlmodel import Session, col
from zipstream import ZipStream

from proactiveval.benchmarks.registry import get_benchmark
from proactiveval.competition.access import require_organizer
from proactiveval.competition.audit_log import log_action
from proactiveval.competition.lookup import phases_of, track_config, track_scorings
from proactiveval.competition.site import Site
from proactiveval.competition.track_state import read_state
from proactiveval.leaderboard.exports import FORMULA_START
from proactiveval.leaderboard.ranking import Entries, ranked
from proactiveval.operations.reports import report_bytes
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.admissions import AdvancedTeam
from proactiveval.storage.tables.audit_log import LoggedAction
from proactiveval.storage.tables.operations import JudgePin, Report
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.submissions import EpisodeRecord, Job, Submission
from proactiveval.storage.tables.teams import Membership, Team
from proactiveval.storage.tables.tracks import Phase, Scoring, ScoringState, Split, Track

Query = Select[*tuple[Any, ...]]

ROWS_PER_QUERY = 1000
NAMING = ("judge", "practice", "prompts", "dataset")
STANDING = ("rank", "team_slug", "team_name", "is_baseline", "submission_id", "method", "score")


def export_track(site: Site, user: User, track: Track) -> Iterator[bytes]:
    """Checks access at once. No connection is held while the reader takes a piece."""
    with site.database.write() as session:
        require_organizer(session, user, track)
        log_action(session, user, track, "results.exported")
    return filter(None, _Export(site, track).pieces())


class _Export:
    def __init__(self, site: Site, track: Track) -> None:
        self._site = site
        self._track = track
        self._zip = ZipStream(compress_type=ZIP_DEFLATED)
        self._own = col(Phase.track_id) == track.id

    def pieces(self) -> Iterator[bytes]:
        with self._site.database.read() as session:
            settings = read_state(session, self._track).spec.model_dump_json(indent=1)
            self._add("settings.json", [settings.encode()])
            self._add_scores(session)
            self._add_rankings(session)
            self._add_reports(session)
        self._add_tables()
        yield from self._zip.all_files()
        for name, lines in self._transcripts():
            self._add(name, lines)
            yield from self._zip.all_files()
        yield from self._zip.footer()

    def _add(self, name: str, pieces: Iterable[bytes]) -> None:
        self._zip.add(iter(pieces), f"{self._track.slug}-export/{name}")

    def _add_table(self, name: str, query: Query, key: Any) -> None:
        self._add(name, _csv(query.selected_columns.keys(), self._rows(query, key)))

    def _add_tables(self) -> None:
        track_id = self._track.id
        team: Any = col(Team.slug).label("team")
        teams = select(team, *_columns(Team, "name approved disqualified is_baseline created_at"))
        self._add_table("teams.csv", teams.where(_among(Team.track_id, [track_id])), Team.id)
        people = select(team, *_columns(User, "name email")).select_from(Membership)
        people = people.join(Team).join(User).where(_among(Membership.track_id, [track_id]))
        self._add_table("members.csv", people, Membership.id)
        first, private = aliased(Job), aliased(Job)
        submissions = select(
            col(Submission.id),
            col(Phase.slug).label("phase"),
            team,
            *_columns(Submission, "created_at finished_at status kind source method description"),
            *_columns(Submission, "links smoke_only chosen hidden charge"),
            *_columns(first, "failure sandbox_seconds judge_calls"),
            *_columns(private, "status failure sandbox_seconds judge_calls", "private_"),
        ).select_from(Submission)
        submissions = submissions.join(Phase).join(Team, col(Team.id) == Submission.team_id)
        for job, which in ((first, ~col(first.private)), (private, col(private.private))):
            same = col(job.submission_id) == Submission.id
            submissions = submissions.outerjoin(job, same & which)
        own = submissions.where(_among(Phase.track_id, [track_id]))
        self._add_table("submissions.csv", own, Submission.id)
        log = select(
            *_columns(LoggedAction, "created_at action"), col(User.email), col(LoggedAction.details)
        )
        log = log.outerjoin(User).where(col(LoggedAction.track_id) == track_id)
        self._add_table("audit-log.csv", log, LoggedAction.id)

    def _add_scores(self, session: Session) -> None:
        """Under each version that is or was in force; a staged one is no result."""
        applied = col(Scoring.state).in_([ScoringState.ACTIVE, ScoringState.RETIRED])
        versions = (
            select(
                *_columns(Scoring, "id state config rules_version"), col(Phase.slug).label("phase")
            )
            .add_columns(col(JudgePin.identity).label("judge_identity"))
            .select_from(Scoring)
            .join(Phase)
            .outerjoin(JudgePin)
            .where(self._own, applied)
            .order_by(col(Scoring.id))
        )
        listed = {row["id"]: dict(row) for row in session.connection().execute(versions).mappings()}
        self._add("scorings.json", [json.dumps(list(listed.values()), indent=1).encode()])
        metrics = [m.name for m in get_benchmark(track_config(self._track).benchmark).columns]
        scores = select(
            *_columns(Score, "submission_id split scoring_id score"), cast(Score.summary, Text)
        )
        wanted = scores.where(_among(Score.scoring_id, listed))
        rows = (
            [number, split, scoring, listed[scoring]["state"], score]
            + [summary["metrics"].get(name) for name in metrics]
            + [summary[name] for name in NAMING]
            for number, split, scoring, score, text in self._rows(wanted, Score.id)
            for summary in [from_json(text)]
        )
        header = ["submission", "split", "scoring", "scoring_state", "score", *metrics, *NAMING]
        self._add("scores.csv", _csv(header, rows))

    def _add_rankings(self, session: Session) -> None:
        scorings, splits = track_scorings(session, self._track), (Split.PUBLIC, Split.PRIVATE)
        for phase, split, entries in product(phases_of(session, self._track), splits, Entries):
            if standings := ranked(session, phase, scorings[phase.id], split, entries):
                rows = [[*(getattr(s, name) for name in STANDING), *s.interval] for s in standings]
                header = [*STANDING, "interval_low", "interval_high"]
                self._add(f"rankings/{phase.slug}_{split}_{entries}.csv", _csv(header, rows))

    def _add_reports(self, session: Session) -> None:
        reports = select(col(Phase.slug), Report).select_from(Report).join(AdvancedTeam).join(Phase)
        for phase, report in session.exec(reports.where(self._own)):  # type: ignore[call-overload]
            self._add(f"reports/{phase}/{report.name}", report_bytes(self._site, report))

    def _transcripts(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        """A file for each submission and split. Each is to be read before the next is taken."""
        with self._site.database.read() as session:
            phases = {phase.id: phase.slug for phase in phases_of(session, self._track)}
        key = (EpisodeRecord.submission_id, EpisodeRecord.split, EpisodeRecord.episode_id)
        played = select(col(Submission.phase_id), col(EpisodeRecord.submission_id))
        played = played.add_columns(col(EpisodeRecord.split), cast(EpisodeRecord.transcript, Text))
        own = (
            played.select_from(EpisodeRecord)
            .join(Submission)
            .where(_among(Submission.phase_id, phases))
        )
        for (phase, number, split), rows in groupby(self._rows(own, *key), lambda row: row[:3]):
            lines = (f"{row[3]}\n".encode() for row in rows)
            yield f"transcripts/{phases[phase]}/{number}-{split}.jsonl", lines

    def _rows(self, query: Query, *key: Any) -> Iterator[Sequence[Any]]:
        """In batches, by a unique key."""
        width = len(query.selected_columns)
        labelled = (column.label(f"_key{place}") for place, column in enumerate(key))
        batch = first = query.add_columns(*labelled).order_by(*key).limit(ROWS_PER_QUERY)
        while True:
            with self._site.database.read() as session:
                rows = session.connection().execute(batch).all()
            yield from (row[:width] for row in rows)
            if len(rows) < ROWS_PER_QUERY:
                return
            batch = first.where(tuple_(*key) > tuple(rows[-1][width:]))


def _among(column: Any, ids: Iterable[int]) -> Any:
    """The sum keeps the database on the index of the key, where each batch costs the same."""
    return (column + 0).in_(ids)


def _columns(table: Any, names: str, prefix: str = "") -> list[Any]:
    return [getattr(table, name).label(prefix + name) for name in names.split()]


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    # Without the byte order mark, Excel garbles names that are not ASCII.
    yield "\ufeff".encode()
    remaining = chain([header], rows)
    while batch := list(islice(remaining, ROWS_PER_QUERY)):
        lines = io.StringIO()
        csv.writer(lines).writerows(map(_cell, row) for row in batch)
        yield lines.getvalue().encode(errors="backslashreplace")


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    return FORMULA_START.sub("'", value) if isinstance(value, str) else value
