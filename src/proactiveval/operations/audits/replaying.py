"""The audits that run a system again. Its episodes are kept apart from the submission's."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
from sqlmodel import Session, col, select

from proactiveval.competition.lookup import phase_config, scoring_config
from proactiveval.competition.rules_version import is_outdated
from proactiveval.errors import SystemFault
from proactiveval.evaluation.grader import cleaned
from proactiveval.evaluation.journal import dump_transcript, load_transcript
from proactiveval.evaluation.run import Player, play, score
from proactiveval.evaluation.task import Task
from proactiveval.judges.choose import make_judge
from proactiveval.judges.judge import Judge
from proactiveval.leaderboard.bootstrap import margin
from proactiveval.leaderboard.scores import metric_spreads
from proactiveval.media.blank import blank_like
from proactiveval.operations.audits import reruns
from proactiveval.operations.audits.findings import Finding, Outcome, excerpt
from proactiveval.operations.audits.flags import sample_of
from proactiveval.operations.audits.terms import KINDS
from proactiveval.progress import Progress, unwatched
from proactiveval.sandbox_runner.episode import Episode
from proactiveval.sandbox_runner.transcript import Transcript
from proactiveval.storage.tables.audits import Audit, AuditEpisode, AuditKind, AuditResult
from proactiveval.storage.tables.submissions import Kind, Submission
from proactiveval.storage.tables.tracks import Phase, Scoring, Track
from proactiveval.submissions.judge_pin import require_pinned
from proactiveval.submissions.ledger import stored_transcripts
from proactiveval.submissions.turn import Turn
from proactiveval.submissions.work import forget_faults


class BlindTask(Task):
    """Its frames are blank, and count as shared wherever the real ones are."""

    def episodes(self, progress: Progress = unwatched) -> list[Episode]:
        real = super().episodes(progress)
        blind: list[Episode] = []
        for episode in real:
            progress("Blanking frames", len(blind), len(real))
            blind.append(replace(episode, frames=blank_like(episode.frames)))
        return blind


@dataclass(frozen=True)
class AuditJournal:
    turn: Turn
    result_id: int
    seed: int

    def finished(self) -> list[Transcript]:
        with self.turn.site.database.read() as session:
            return played_for(session, self.result_id)

    def record(self, transcript: Transcript) -> None:
        with self.turn.write() as (session, work):
            name, stored = transcript.episode_id, dump_transcript(transcript)
            session.add(AuditEpisode(result_id=self.result_id, episode_id=name, transcript=stored))
            forget_faults(work)


def played_for(session: Session, result_id: int) -> list[Transcript]:
    query = select(AuditEpisode.transcript).where(AuditEpisode.result_id == result_id)
    return [load_transcript(row) for row in session.exec(query.order_by(col(AuditEpisode.id)))]


class Rerun:
    def __init__(self, turn: Turn, audit: Audit, task: Task, progress: Progress) -> None:
        self._turn = turn
        self._audit = audit
        self._progress = progress
        if audit.sample:
            chosen = set(sample_of([item.id for item in task.items], audit.sample, audit.seed))
            task = replace(task, items=[item for item in task.items if item.id in chosen])
        self._task = task
        with turn.site.database.read() as session:
            phase = session.get_one(Phase, audit.phase_id)
            self._terms = phase_config(phase)
            self._track = session.get_one(Track, phase.track_id)
            self._scoring = session.get_one(Scoring, audit.scoring_id)

    def findings(self, result: AuditResult) -> list[Finding]:
        judge = make_judge(scoring_config(self._scoring).judge)
        with self._turn.site.database.read() as session:
            # Both runs are graded here. Under changed rules they are comparable only with each
            # other, so the judge of the stored scores, which may be gone, is not required.
            if not is_outdated(session, self._track, self._scoring):
                require_pinned(session, self._scoring, judge)
            submission = session.get_one(Submission, result.submission_id)
            submitted = stored_transcripts(session, submission.id, self._audit.split)
        self._task.episodes(self._progress)
        journal = AuditJournal(self._turn, result.id, self._audit.seed)
        image = {"kind": Kind.IMAGE, "source": result.image} if result.image else {}
        system = Submission.model_validate(submission, update=image)
        try:
            self._play(system, journal)
        except SystemFault as fault:
            return [self._failed(fault)]
        return [self._compare(partial(self._graded, judge), submitted, journal.finished())]

    def _play(self, system: Submission, journal: AuditJournal) -> None:
        task, kind = self._task, self._audit.kind
        if kind == AuditKind.BLIND:
            task = BlindTask(**{f.name: getattr(task, f.name) for f in fields(task) if f.init})
        # A sample may hold more than its share of the episodes that failed the first time.
        allowed = 1 if kind == AuditKind.REPEAT else self._terms.failed_share
        with self._turn.sandboxes(system) as sandboxes:
            player, stop = Player(sandboxes, self._terms.limits), self._turn.stop
            play(task, player, journal, failed_share=allowed, progress=self._progress, stop=stop)

    def _graded(self, judge: Judge, transcripts: Iterable[Transcript]) -> reruns.Run:
        """A judge that looks at frames gets the real ones, whatever the system saw."""
        task, turn = self._task, self._turn
        given = {transcript.episode_id: transcript for transcript in transcripts}
        said = {item.id: given.get(item.id, Transcript(item.id)) for item in task.items}
        judging = turn.judging(judge)
        result = score(
            task, said.values(), judging, failed_share=1, progress=turn.progress, stop=turn.stop
        )
        return reruns.Run({name: cleaned(task, each) for name, each in said.items()}, result)

    def _compare(
        self,
        graded: Callable[[Iterable[Transcript]], reruns.Run],
        submitted: list[Transcript],
        again: list[Transcript],
    ) -> Finding:
        first, second = graded(submitted), graded(again)
        task, kind = self._task, self._audit.kind
        spreads = [
            metric_spreads(task.benchmark.name, self._scoring, run.result.sums)["score"]
            for run in (first, second)
        ]
        spread = spreads[0] - spreads[1]
        # Only our own runner, in lockstep, stamps the same reply with exactly the same time.
        exact = kind != AuditKind.CAUSALITY and not task.real_time
        runs = reruns.TwoRuns(
            first,
            second,
            margin=float(margin(spread)) if np.isfinite(spread).all() else None,
            tolerance=0 if exact else task.interval,
        )
        if kind == AuditKind.BLIND:
            silence = first.result.summary.silence
            return reruns.blind_finding(runs, graded(()).score if silence is None else silence)
        if kind == AuditKind.REPEAT:
            return reruns.repeat_finding(runs)
        return reruns.causality_finding(runs)

    def _failed(self, fault: SystemFault) -> Finding:
        text = f"The system failed ({fault.category}), so there is nothing to compare."
        if self._audit.kind == AuditKind.BLIND:
            text += " It ran on the real video, so ask the team why it fails on blank frames."
        return Finding(
            title=KINDS[self._audit.kind][0],
            outcome=Outcome.INCONCLUSIVE,
            text=f"{text}\n{excerpt(str(fault))}",
        )
