"""Who may replay which episodes of a submission, and the data that the viewer needs for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, select

from proactiveval.benchmarks.base import Grade, Item
from proactiveval.competition.access import is_organizer, require_user, team_of
from proactiveval.competition.datasets import task_for
from proactiveval.competition.lookup import active_scoring, has_opened, phase_config, scoring_config
from proactiveval.competition.site import Site
from proactiveval.competition.visibility import Disclosure, disclosure
from proactiveval.errors import Forbidden, NotFound
from proactiveval.evaluation.journal import load_transcript
from proactiveval.evaluation.result import load_grade
from proactiveval.evaluation.task import Task
from proactiveval.leaderboard.ranking import of_teams
from proactiveval.media.frames import Frame, Frames
from proactiveval.sandbox_runner.transcript import Transcript
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.scores import EpisodeGrade, Score
from proactiveval.storage.tables.submissions import EpisodeRecord, Submission
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Phase, Scoring, Split, Track
from proactiveval.viewer import data

RIVALS_OFFERED = 200


@dataclass(frozen=True)
class Run:
    """A submission, and what one person may replay of it."""

    submission: Submission
    team: Team
    phase: Phase
    track: Track
    scoring: Scoring
    splits: list[Split]
    example: str | None
    """If set, the only episode."""


@dataclass(frozen=True)
class Replay:
    site: Site
    runs: list[Run]
    split: Split
    task: Task

    @property
    def example(self) -> str | None:
        return next((run.example for run in self.runs if run.example), None)

    def index(self, episode_url: str) -> data.ReplayIndex:
        """The episodes that the first system has played."""
        with self.site.database.read() as session:
            played = {*session.exec(self._records(self.runs[0], EpisodeRecord.episode_id))}
            lost = [
                dict(
                    session.exec(self._grades(r, EpisodeGrade.episode_id, EpisodeGrade.lost)).all()
                )
                for r in self.runs
            ]
        episodes = [
            data.listed(number, item, [each.get(item.id) for each in lost])
            for number, item in enumerate(self.task.items)
            if (item.id in played or item.id in lost[0]) and self.example in (None, item.id)
        ]
        names = [run.team.name for run in self.runs]
        if len(set(names)) < len(names):
            names = [f"#{r.submission.id} {r.submission.method}".strip() for r in self.runs]
        return data.ReplayIndex(
            systems=names, episodes=data.by_points_lost(episodes), episode_url=episode_url
        )

    def episode(self, number: int, frame_url: str) -> data.ReplayEpisode:
        item = self._item(number)
        with self.site.database.read() as session:
            runs = [self._played(session, run, item) for run in self.runs]
        return data.replay_episode(number, item, runs, self._frames(item), frame_url)

    def frame(self, number: int, index: int) -> Frame:
        frames = self._frames(self._item(number))
        if index >= len(frames):
            raise NotFound(f"This episode has frames 0 to {len(frames) - 1}.")
        with frames.open() as reader:
            return reader.read(index)

    def _item(self, number: int) -> Item[Any]:
        items = self.task.items
        if number >= len(items) or self.example not in (None, items[number].id):
            raise NotFound(f"There is no episode {number} to replay here.")
        return items[number]

    def _frames(self, item: Item[Any]) -> Frames:
        return self.task.episode(item).frames

    def _played(
        self, session: Session, run: Run, item: Item[Any]
    ) -> tuple[Transcript | None, Grade | None]:
        record = self._records(run, EpisodeRecord.transcript)
        transcript = session.exec(record.where(EpisodeRecord.episode_id == item.id)).first()
        grades = self._grades(run, EpisodeGrade.grade)
        grade = session.exec(grades.where(EpisodeGrade.episode_id == item.id)).first()
        return transcript and load_transcript(transcript), grade and load_grade(grade)

    def _records(self, run: Run, column: Any) -> Any:
        return select(column).where(
            EpisodeRecord.submission_id == run.submission.id, EpisodeRecord.split == self.split
        )

    def _grades(self, run: Run, *columns: Any) -> Any:
        return (
            select(*columns)
            .join(Score, col(Score.id) == EpisodeGrade.score_id)
            .where(
                Score.scoring_id == run.scoring.id,
                Score.split == self.split,
                Score.submission_id == run.submission.id,
            )
        )


def open_replay(
    site: Site, user: User | None, submission_ids: Sequence[int], split: Split | None
) -> Replay:
    """One submission, or two side by side. By default the public split if allowed, else smoke."""
    with site.database.read() as session:
        runs = [_run(session, user, submission_id) for submission_id in submission_ids]
    if not all(runs):
        require_user(user)
        raise NotFound("There is no such submission, or it is not yours to replay.")
    found = [run for run in runs if run]
    if len({run.phase.id for run in found}) > 1:
        raise NotFound("Only submissions of one phase can be replayed side by side.")
    split = split or _common_split(found, Split.PUBLIC)
    if split is None or any(split not in run.splits for run in found):
        raise Forbidden(
            "This split is hidden, or the phase has none of that name. "
            "Teams can replay the smoke split and open splits."
        )
    first = found[0]
    return Replay(
        site, found, split, task_for(site, first.track, scoring_config(first.scoring), split)
    )


def shared_split(
    session: Session, user: User | None, submission_ids: Sequence[int], preferred: Split
) -> Split | None:
    """A split on which this person may watch all these submissions."""
    runs = [run for each in submission_ids if (run := _run(session, user, each))]
    return _common_split(runs, preferred) if len(runs) == len(submission_ids) else None


def rivals(session: Session, replay: Replay) -> dict[int, str]:
    """Systems to show beside the first: the baselines and its own team's others, newest first."""
    first = replay.runs[0]
    baselines = select(Team.id).where(Team.track_id == first.track.id, col(Team.is_baseline))
    teams = {first.team.id, *session.exec(baselines)}
    query = (
        select(Submission.id, Team.name, Submission.method)
        .join(Team, col(Team.id) == Submission.team_id)
        .join(Score, col(Score.submission_id) == Submission.id)
        .where(
            Score.scoring_id == first.scoring.id,
            Score.split == replay.split,
            col(Score.submission_id).in_(of_teams(teams)),
            Submission.id != first.submission.id,
            ~(col(Team.is_baseline) & col(Submission.hidden)),
        )
        .order_by(col(Team.is_baseline).desc(), col(Submission.id).desc())
        .limit(RIVALS_OFFERED)
    )
    beside = [(run.submission.id, run.team.name, run.submission.method) for run in replay.runs[1:]]
    return {
        id_: f"{name}, #{id_} {method}".strip()
        for id_, name, method in [*session.exec(query), *beside]
    }


def _run(session: Session, user: User | None, submission_id: int) -> Run | None:
    """Organizers see all. A team sees its own and the baselines' runs on what is open to it.

    Anyone sees a baseline on the phase's example.
    """
    row = session.exec(
        select(Submission, Team, Phase, Track)
        .join(Team, col(Team.id) == Submission.team_id)
        .join(Phase, col(Phase.id) == Submission.phase_id)
        .join(Track, col(Track.id) == Phase.track_id)
        .where(Submission.id == submission_id)
    ).first()
    if row is None:
        return None
    submission, team, phase, track = row
    scoring = active_scoring(session, phase)
    config = scoring_config(scoring)
    organizer, own_team = is_organizer(session, user, track), team_of(session, user, track)
    on_show = team.is_baseline and not submission.hidden and not team.disqualified
    competing = own_team is not None and own_team.approved and not own_team.disqualified
    if organizer or own_team is team or (on_show and competing and has_opened(phase)):
        splits = [
            split
            for split in Split
            if split in config.splits
            and disclosure(phase, config, split, organizer=organizer) == Disclosure.EVERYTHING
        ]
        return Run(submission, team, phase, track, scoring, splits, None)
    example = phase_config(phase).example
    if on_show and example and Split.SMOKE in config.splits:
        return Run(submission, team, phase, track, scoring, [Split.SMOKE], example)
    return None


def _common_split(runs: Sequence[Run], preferred: Split) -> Split | None:
    first = runs[0].submission
    wanted = [Split.SMOKE] if first.smoke_only or first.status != "scored" else []
    wanted += [preferred, *Split]
    return next((split for split in wanted if all(split in run.splits for run in runs)), None)
