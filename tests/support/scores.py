"""Scored teams and submissions, written straight into the database."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

START = datetime(2026, 3, 1, 9, tzinfo=UTC)
DISTINCT_RESULTS = 100
SUBSETS = ("WEB", "EGO", "TV", "VAD")


def made_up_result(skill, *, videos=40, seed=0, duplicate=0.1, noise=0.15, grades=None):
    """A result with a PAUC near `skill`. All results of one size share easy and hard videos."""
    import numpy as np

    from proactiveval.evaluation.result import Diagnostics, Result, SubsetScore, Summary

    random = np.random.default_rng(seed)
    spans = np.resize([2.0, 3.0], videos)
    shared = np.random.default_rng(0).normal(0, noise, videos)
    pauc = np.clip(skill + shared - shared.mean() + random.normal(0, noise, videos), 0, 1)
    sums = {"spans": spans, "pauc": pauc * spans, "answered": spans, "ratios": duplicate * spans}

    def figures(part):
        mean = sums["pauc"][part].sum() / spans[part].sum()
        metrics = {"pauc": mean, "duplicate": duplicate}
        score = 0.9 * mean + 0.1 * (1 - duplicate)
        return {"score": score, "metrics": metrics, "episodes": len(spans[part])}

    summary = Summary(
        benchmark="proactiveval",
        judge="local",
        practice=True,
        prompts="5d41402abc4b",
        dataset="7d793037a076",
        subsets={
            name: SubsetScore(**figures(slice(place, None, len(SUBSETS))))
            for place, name in enumerate(SUBSETS[:videos])
        },
        silence=0.325,
        failures={},
        diagnostics=Diagnostics(
            replies=3 * videos,
            replies_per_minute=random.uniform(2, 30),
            outside_share=random.uniform(0, 0.6),
            reply_characters=random.uniform(30, 200),
            step_seconds=random.uniform(0.02, 1.5),
            cut_replies=0,
            skipped_frames=0,
            failed_episodes=0,
            missing_episodes=0,
        ),
        **figures(slice(None)),
    )
    return Result(summary, grades or {}, sums)


def exact_result(score):
    """The same score on every video, so its interval has no width."""
    result = made_up_result(score, noise=0, duplicate=1 - score)
    result.summary.score = score
    return result


def plain_team(site, track, name, **columns):
    """A team with no members."""
    from proactiveval.competition.names import slugify
    from proactiveval.storage.tables.teams import Team

    slug = columns.pop("slug", None) or slugify(name)
    with site.database.write() as session:
        session.add(team := Team(track_id=track.id, slug=slug, name=name, **columns))
    return team


def add_scored(opened, team, public=None, private=None, *, smoke=None, at=None, **columns):
    """A scored submission. Each split takes a score or a Result; `team` may be a new name."""
    from proactiveval.leaderboard.scores import store_score
    from proactiveval.leaderboard.touches import touch_team
    from proactiveval.storage.tables.submissions import Kind, Status, Submission
    from proactiveval.storage.tables.tracks import Split

    if isinstance(team, str):
        team = plain_team(opened.site, opened.track, team)
    at = at or datetime.now(UTC)
    usual = {"kind": Kind.IMAGE, "status": Status.SCORED, "created_at": at, "finished_at": at}
    submission = Submission(
        phase_id=opened.phase.id, team_id=team.id, source="sha256:" + "0" * 64, **usual | columns
    )
    with opened.site.database.write() as session:
        session.add(submission)
        session.flush()
        for split, given in zip(Split, (smoke, public, private), strict=True):
            if given is not None:
                result = exact_result(given) if isinstance(given, float) else given
                store_score(session, submission, split, opened.scoring, result)
        touch_team(session, submission)
    return submission


class WordOverlap:
    """Verdicts without a judge: an answer covers the gold as far as it holds the gold's words."""

    async def ask_all(self, requests):
        return [self._verdict(request) for request in requests]

    def _verdict(self, request):
        if "reference" not in request.material:
            return request.schema(reason="It adds something new.", duplicate=False)
        gold, said = (set(request.material[name].split()) for name in ("reference", "answer"))
        coverage = int(2 * len(gold & said) / len(gold))
        reason = f"It has {len(gold & said)} of the answer's {len(gold)} words."
        return request.schema(reason=reason, coverage=coverage)


def graded(task, said):
    """Transcripts and their real result. `said` is (time, text) pairs, or those by episode id."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from proactiveval.evaluation.totals import add_up
    from proactiveval.sandbox_runner.transcript import Reply, Transcript

    def transcript(item):
        replies = said.get(item.id, ()) if isinstance(said, dict) else said
        if isinstance(replies, Transcript):
            return replies
        return Transcript(item.id, tuple(Reply(*reply) for reply in replies))

    async def grade_all():
        return {
            item.id: await task.benchmark.grade(
                item, transcripts[item.id], task.options, WordOverlap(), None
            )
            for item in task.items
        }

    transcripts = {item.id: transcript(item) for item in task.items}
    with ThreadPoolExecutor(1) as elsewhere:  # Playwright may hold this thread's event loop.
        grades = elsewhere.submit(asyncio.run, grade_all()).result()
    judge = SimpleNamespace(name="local", practice=True)
    return transcripts, add_up(task, judge, transcripts, grades, missing=0, silence=0.325)


def add_played(opened, team, said, **columns):
    """A scored submission that said the same on every split, with transcripts and grades."""
    from proactiveval.evaluation.journal import dump_transcript
    from proactiveval.storage.tables.submissions import EpisodeRecord

    runs = {split: graded(opened.task(split), said) for split in opened.folders}
    submission = add_scored(opened, team, **{s: run[1] for s, run in runs.items()}, **columns)
    with opened.site.database.write() as session:
        session.add_all(
            EpisodeRecord(
                submission_id=submission.id,
                split=split,
                episode_id=episode_id,
                transcript=dump_transcript(transcript),
            )
            for split, (transcripts, _) in runs.items()
            for episode_id, transcript in transcripts.items()
        )
    return submission


def set_phase(opened, **columns):
    """Sets columns such as revealed_at, final_at and frozen_at."""
    with opened.site.database.write() as session:
        session.get(type(opened.phase), opened.phase.id).sqlmodel_update(columns)
    opened.refresh()


def seed_board(opened, teams, submissions=1, *, videos=40, splits=("public",), names=()):
    """Teams `team-1`, `team-2`, ... that each submit once a round, for 30 days. Returns their ids.

    A team's last submission is its best, and its first is next. To be quick at any size, only
    those two have the spread that a board needs, and teams past the hundredth borrow theirs and
    lack the sums that a comparison needs.
    """
    import numpy as np
    from sqlmodel import insert, literal, select

    from proactiveval.competition.lookup import touch_board
    from proactiveval.leaderboard.scores import metric_spreads, pack_sums
    from proactiveval.storage.tables.scores import Score
    from proactiveval.storage.tables.submissions import Submission
    from proactiveval.storage.tables.teams import Team

    random, no_sums = np.random.default_rng(1), pack_sums({})

    def score_row(skill, seed):
        result = made_up_result(skill, videos=videos, seed=seed, duplicate=random.uniform(0, 0.4))
        spread = metric_spreads("proactiveval", opened.scoring, result.sums)["score"]
        return {
            "scoring_id": opened.scoring.id,
            "score": result.summary.score,
            "summary": result.summary.model_dump(mode="json"),
            "spread": spread.tobytes(),
            "sums": pack_sums(result.sums),
        }

    def borrowed(row):
        score = random.uniform(0.25, 0.7)
        return row | {"score": score, "summary": row["summary"] | {"score": score}, "sums": no_sums}

    numbers = range(1, teams + 1)
    best = [score_row(random.uniform(0.2, 0.7), number) for number in numbers[:DISTINCT_RESULTS]]
    best += [borrowed(best[number % DISTINCT_RESULTS]) for number in numbers[DISTINCT_RESULTS:]]
    names = [*names, *(f"Team {number}" for number in numbers[len(names) :])]
    pause = timedelta(days=30) / (teams * submissions)
    with opened.site.database.write() as session:

        def add(table, rows):
            adding = insert(table).returning(table.id)
            return sorted(session.connection().execute(adding, rows).scalars())

        track = {"track_id": opened.track.id}
        ids = add(Team, [{**track, "slug": f"team-{n}", "name": names[n - 1]} for n in numbers])
        for turn in range(submissions):
            entry = {"phase_id": opened.phase.id, "kind": "image", "source": "", "status": "scored"}
            entry["method"] = f"Model v{turn + 1}"
            times = (START + pause * (teams * turn + number) for number in numbers)
            entries = [
                {**entry, "team_id": team, "created_at": at, "finished_at": at}
                for team, at in zip(ids, times, strict=True)
            ]
            made = add(Submission, entries)
            for split in splits:
                if turn == submissions - 1:
                    pairs = zip(made, best, strict=True)
                    add(Score, [{**row, "submission_id": n, "split": split} for n, row in pairs])
                    continue
                weak = score_row(0.1, 0) | {"split": split, "sums": no_sums}
                if turn:
                    weak |= {"score": weak["score"] / 2, "spread": b""}
                values = (literal(v, Score.__table__.c[name].type) for name, v in weak.items())
                each = select(Submission.id, *values).where(Submission.id >= made[0])
                session.exec(insert(Score).from_select(["submission_id", *weak], each))
        touch_board(session, opened.phase.id)
    return ids
