"""The two tables in which the timing scripts report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

Interface = Literal["Command", "API", "Page", "Python"]
# Ten times the work may take this many times as long: half as much again is left for noise.
LINEAR = 15


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    target: str = ""
    met: bool | None = None
    why_missed: str = ""


@dataclass(frozen=True)
class Feature:
    """Seconds at a small size, at the usual size and at ten times that, by interface."""

    name: str
    seconds: Mapping[Interface, Sequence[float]]
    why_missed: str = ""

    @property
    def growth(self) -> float:
        return max(tenfold / usual for *_, usual, tenfold in self.seconds.values())


def none_of(what: str, found: Iterable[object]) -> Figure:
    """A count that must be 0, with the first few if it is not."""
    found = list(found)
    return Figure(what, f"{len(found)} {found[:5] or ''}".strip(), "0", not found)


def report(figures: Iterable[Figure]) -> None:
    rows = [(f.what, f.measured, f.target, _verdict(f.met, f.why_missed)) for f in figures]
    _print_table(("What", "Measured", "Target", "Met"), rows)


def report_features(features: Sequence[Feature]) -> None:
    offered = [name for name in get_args(Interface) if any(name in f.seconds for f in features)]
    rows = [
        (
            feature.name,
            *(" / ".join(map(_duration, feature.seconds.get(name, ()))) for name in offered),
            f"{feature.growth:.1f}×",
            _verdict(feature.growth <= LINEAR, feature.why_missed),
        )
        for feature in features
    ]
    _print_table(("Feature", *offered, "Growth", "Linear"), rows)


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def _verdict(met: bool | None, why_missed: str) -> str:
    if met is None:
        return ""
    return "yes" if met else f"**missed**: {why_missed}" if why_missed else "**missed**"


def _print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |")
    print()
