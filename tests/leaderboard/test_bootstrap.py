"""Intervals and rank ranges, checked against populations whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proactiveval.leaderboard import rank_ranges
from proactiveval.leaderboard.bootstrap import RESAMPLES, margin, spreads
from proactiveval.leaderboard.rank_ranges import RankRanges

TRIALS = 600


def mean_over_spans(sums):
    return {"score": sums["earned"] / sums["spans"]}


def draw_videos(random, videos):
    """Each video's number of spans and its difficulty, which all its spans share."""
    return random.integers(1, 6, videos).astype(float), random.uniform(-0.25, 0.25, videos)


def play(random, skill, spans, difficulty):
    """A system whose true score is `skill`: its score on these videos, and that score's spread."""
    earned = spans * (skill + difficulty + random.uniform(-0.15, 0.15, len(spans)))
    spread = spreads({"earned": earned, "spans": spans}, mean_over_spans)["score"]
    return earned.sum() / spans.sum(), spread


@pytest.mark.parametrize("videos", [5, 20, 200])
def test_intervals_hold_the_true_score_95_times_in_100(videos):
    random = np.random.default_rng(videos)
    runs = [play(random, 0.5, *draw_videos(random, videos)) for _ in range(TRIALS)]
    coverage = np.mean([abs(score - 0.5) <= margin(spread) for score, spread in runs])
    assert 0.91 <= coverage <= 0.975


def test_paired_intervals_hold_the_true_difference_and_are_narrower():
    random = np.random.default_rng(1)
    held, widths = [], []
    for _ in range(TRIALS):
        videos = draw_videos(random, 60)
        (a, spread_a), (b, spread_b) = (play(random, skill, *videos) for skill in (0.55, 0.5))
        held.append(abs(a - b - 0.05) <= margin(spread_a - spread_b))
        widths.append(margin(spread_a - spread_b) / margin(spread_a))
    assert 0.925 <= np.mean(held) <= 0.975
    assert np.mean(widths) < 0.8


@pytest.mark.parametrize("gap", [0.002, 0.02])
def test_rank_ranges_hold_the_true_rank_at_least_95_times_in_100(gap):
    random = np.random.default_rng(2)
    skills = 0.6 - gap * np.arange(10)
    held = []
    for _ in range(100):
        videos = draw_videos(random, 60)
        scores, spread = map(
            np.array, zip(*(play(random, s, *videos) for s in skills), strict=True)
        )
        order = np.argsort(-scores)
        best, worst = RankRanges(scores[order], spread[order]).by_slot().T
        held += list((best <= order + 1) & (order + 1 <= worst))
    assert np.mean(held) >= 0.95


@given(st.integers(0, 40), st.floats(0, 0.3), st.integers(0, 10**6))
def test_rank_ranges_are_what_comparing_every_pair_gives(count, noise, seed):
    random = np.random.default_rng(seed)
    scores = np.sort(random.random(count))[::-1]
    sizes = noise * random.random((count, 1)) / RESAMPLES**0.5
    spread = (sizes * random.normal(size=(count, RESAMPLES))).astype(np.float32)
    leads = scores[:, None] - scores > margin(spread[:, None] - spread)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rank_ranges, "ROWS_AT_ONCE", 7)
        ranges = RankRanges(scores, spread).by_slot()
    assert ranges[:, 0].tolist() == (1 + leads.sum(axis=0)).tolist()
    assert ranges[:, 1].tolist() == (count - leads.sum(axis=1)).tolist()


def test_systems_put_in_one_by_one_get_the_same_ranges_even_when_each_lead_is_borderline():
    random = np.random.default_rng(3)
    spread = (random.normal(size=(40, RESAMPLES)) / 5000).astype(np.float32)
    scores = 0.9 - np.cumsum([0, *margin(np.diff(spread, axis=0))])
    one_by_one = RankRanges(scores[:0], spread[:0])
    for slot in range(40):
        one_by_one.put(slot, scores[-slot], spread[-slot])
    for slot in range(40):
        one_by_one.put(slot, scores[slot], spread[slot])
    assert one_by_one.by_slot().tolist() == RankRanges(scores, spread).by_slot().tolist()


def test_one_video_separates_nobody():
    one = spreads({"earned": np.array([2.0]), "spans": np.array([3.0])}, mean_over_spans)["score"]
    assert margin(one) >= 1
    ranges = RankRanges(np.array([0.9, 0.1]), np.stack([one, one])).by_slot()
    assert ranges.tolist() == [[1, 2], [1, 2]]


def test_the_resamples_never_change_because_stored_spreads_pair_with_new_ones():
    sums = {"earned": np.array([0.0, 1.0, 1.0, 2.0, 0.5]), "spans": np.full(5, 2.0)}
    assert spreads(sums, mean_over_spans)["score"][:3] == pytest.approx(
        [-0.0148206, 0.0146341, -0.0197297], rel=1e-4
    )
