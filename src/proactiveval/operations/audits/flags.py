"""The audit that runs nothing: it reads stored transcripts and images."""

import random
from collections.abc import Collection, Sequence

from sqlmodel import Session, col, select

from proactiveval.competition.site import Site
from proactiveval.evaluation.grader import cleaned
from proactiveval.evaluation.journal import load_transcript
from proactiveval.evaluation.task import Task
from proactiveval.images.manifests import find_image
from proactiveval.leaderboard.ranking import Entries, ranked
from proactiveval.operations.audits.copies import Copies, Entrant
from proactiveval.operations.audits.findings import Finding
from proactiveval.operations.audits.own_layers import OwnLayers
from proactiveval.operations.audits.supplied import image_of
from proactiveval.operations.audits.wording import guessing_finding, judge_finding
from proactiveval.progress import Progress
from proactiveval.sandbox_runner.transcript import Transcript
from proactiveval.storage.tables.audits import Audit, AuditResult
from proactiveval.storage.tables.submissions import EpisodeRecord, Submission
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Phase, Scoring

COMPARED_EPISODES = 200
ENTRIES_PER_QUERY = 100


class Flags:
    """Compares the audited submissions with each team's ranked entry, on both boards."""

    def __init__(self, site: Site, audit: Audit, task: Task) -> None:
        self._site = site
        self._audit = audit
        self._task = task
        self._episodes = {item.id for item in task.items}
        self._compared = sample_of(self._episodes, COMPARED_EPISODES, audit.seed)
        self._copies = Copies(self._compared)

    def read_boards(self, audited: Sequence[int], progress: Progress) -> None:
        own_layers = OwnLayers(self._site.blobs("images"))
        with self._site.database.read() as session:
            entries = sorted({*audited, *self._ranked(session)})
        with_team = select(Submission, Team).join(Team).order_by(col(Submission.id))
        for start in range(0, len(entries), ENTRIES_PER_QUERY):
            batch = col(Submission.id).in_(entries[start : start + ENTRIES_PER_QUERY])
            with self._site.database.read() as session:
                rows = session.exec(with_team.where(batch)).all()
                for done, (submission, team) in enumerate(rows, start):
                    progress("Comparing teams", done, len(entries))
                    digest = image_of(session, submission)
                    image = find_image(session, team, digest) if digest else None
                    said = self._said(session, submission.id, self._compared)
                    entrant = Entrant(submission.id, team.id, team.name, team.is_baseline)
                    self._copies.add(entrant, said, own_layers.of(image) if image else ())

    def findings(self, result: AuditResult) -> list[Finding]:
        submission_id = result.submission_id
        with self._site.database.read() as session:
            said = self._said(session, submission_id)
        layers = self._copies.layers_finding(submission_id)
        return [
            judge_finding(said),
            guessing_finding(said),
            self._copies.replies_finding(submission_id, {t.episode_id: t for t in said}),
            *([layers] if layers else []),
        ]

    def _ranked(self, session: Session) -> list[int]:
        phase = session.get_one(Phase, self._audit.phase_id)
        scoring = session.get_one(Scoring, self._audit.scoring_id)
        boards = (ranked(session, phase, scoring, self._audit.split, each) for each in Entries)
        return [standing.submission_id for board in boards for standing in board]

    def _said(
        self, session: Session, submission_id: int, only: Collection[str] | None = None
    ) -> list[Transcript]:
        query = select(EpisodeRecord.transcript).where(
            EpisodeRecord.submission_id == submission_id, EpisodeRecord.split == self._audit.split
        )
        if only is not None:
            query = query.where(col(EpisodeRecord.episode_id).in_(only))
        stored = map(load_transcript, session.exec(query.order_by(EpisodeRecord.episode_id)))
        return [cleaned(self._task, t) for t in stored if t.episode_id in self._episodes]


def sample_of(episodes: Collection[str], size: int, seed: int) -> list[str]:
    return random.Random(seed).sample(sorted(episodes), min(size, len(episodes)))
