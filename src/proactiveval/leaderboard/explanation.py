"""What a visitor is told of a phase's task and metrics."""

from dataclasses import dataclass
from typing import Any

from sqlmodel import col, select

from proactiveval.benchmarks.base import Benchmark, Options
from proactiveval.benchmarks.registry import get_benchmark
from proactiveval.competition import lookup
from proactiveval.competition.site import Site
from proactiveval.leaderboard.ranking import of_teams
from proactiveval.leaderboard.replays import Replay, open_replay
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.submissions import Status, Submission
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Phase, Split, Track


@dataclass(frozen=True)
class Explanation:
    track: Track
    phase: Phase
    benchmark: Benchmark[Any, Any]
    settings: list[tuple[float, str]]
    """The scoring's numbers, such as weights, each with its description."""
    example: Replay | None
    """The two baselines that did best on the smoke split, if the phase names an example."""


def explanation(site: Site, track_slug: str, phase_slug: str) -> Explanation:
    with site.database.read() as session:
        track = lookup.get_track(session, track_slug)
        phase = lookup.get_phase(session, track, phase_slug)
        scoring = lookup.active_scoring(session, phase)
        teams = select(Team.id).filter_by(track_id=track.id, is_baseline=True, disqualified=False)
        baselines = session.exec(
            select(Submission.team_id, Submission.id)
            .join(Score, col(Score.submission_id) == Submission.id)
            .where(Score.scoring_id == scoring.id, Score.split == Split.SMOKE)
            .where(col(Score.submission_id).in_(of_teams(session.exec(teams).all())))
            .where(Submission.status == Status.SCORED, ~col(Submission.hidden))
            .order_by(col(Score.score).desc(), col(Submission.id))
        ).all()
    best_of_team: dict[int, int] = {}
    for team_id, submission_id in baselines:
        best_of_team.setdefault(team_id, submission_id)
    example = None
    if best_of_team and lookup.phase_config(phase).example:
        example = open_replay(site, None, list(best_of_team.values())[:2], Split.SMOKE)
    benchmark = get_benchmark(lookup.track_config(track).benchmark)
    options: Options = benchmark.options.model_validate(lookup.scoring_config(scoring).options)
    settings = [
        (value, field.description)
        for name, field in type(options).model_fields.items()
        if type(value := getattr(options, name)) in (int, float) and field.description
    ]
    return Explanation(track, phase, benchmark, settings, example)
