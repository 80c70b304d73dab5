"""Prints what `evaluate` or `score` found."""

from collections.abc import Iterator

from rich.table import Table
from rich.text import Text

from proactiveval.cli.output import console, print_json
from proactiveval.evaluation.local import Outcome
from proactiveval.evaluation.result import SubsetScore
from proactiveval.judges.usage import Usage

PRACTICE = "a practice score: a track's own judge will give another"
ROOMY_COLUMNS = 4
"""With more, the table fits an 80-column terminal only without padding."""


def print_outcome(outcome: Outcome, as_json: bool) -> None:
    if as_json:
        print_json(_as_json(outcome))
    elif outcome.result is None:
        print(f"The data set has no gold, so there is no score. Predictions: {outcome.predictions}")
    else:
        console().print(_table(outcome))
        print(*_notes(outcome), sep="\n")


def _as_json(outcome: Outcome) -> dict[str, object]:
    files = {
        "predictions": str(outcome.predictions),
        "report": outcome.report and str(outcome.report),
    }
    if outcome.result is None or outcome.usage is None:
        unscored = {"benchmark": outcome.task.benchmark.name, "judge": None, "score": None}
        return {**unscored, "metrics": {}, "episodes": len(outcome.task.items), **files}
    summary = outcome.summary.model_dump(mode="json")
    return {**summary, "judge_usage": outcome.usage.model_dump(), **files}


def _table(outcome: Outcome) -> Table:
    summary = outcome.summary
    columns = [column for column in outcome.task.benchmark.columns if column.headline]
    table = Table(padding=(0, 1) if len(columns) <= ROOMY_COLUMNS else 0)
    table.add_column("Subset", overflow="fold")
    for heading in ("Episodes", *(column.label for column in columns), "Score"):
        table.add_column(heading, justify="right", overflow="fold")

    def add(name: str, row: SubsetScore, style: str = "") -> None:
        cells = (c.shown(row.metrics[c.name]) if c.name in row.metrics else "–" for c in columns)
        score = "–" if row.score is None else f"{row.score * 100:.2f}"
        table.add_row(Text(name), str(row.episodes), *cells, score, style=style)

    if len(summary.subsets) > 1:
        for name, subset in summary.subsets.items():
            add(name, subset)
        table.add_section()
    whole = SubsetScore(episodes=summary.episodes, score=summary.score, metrics=summary.metrics)
    add("Overall", whole, "bold")
    return table


def _notes(outcome: Outcome) -> Iterator[str]:
    summary, figures = outcome.summary, outcome.summary.diagnostics
    for column in outcome.task.benchmark.columns:
        value = summary.metrics.get(column.name)
        if value and column.caveat:
            yield f"{column.label}: {column.shown(value)}. {column.explanation}"
        elif value is not None and not column.headline and not column.caveat:
            yield f"{column.label}: {column.shown(value)}"
    usage = outcome.usage or Usage()
    if outcome.task.options.prompts() or usage != Usage():
        yield f"Judge: {summary.judge}" + (f" ({PRACTICE})" if summary.practice else "")
        yield f"Verdicts: {usage.calls} calls, {usage.cached} from the cache"
    else:
        yield "Judge: none is needed"
    versions = f"prompts {summary.prompts}, data set {summary.dataset}"
    yield f"Versions: {versions}, rules {summary.rules_version}"
    if summary.silence is not None:
        yield f"Silence would score {summary.silence * 100:.2f}."
    if figures.missing_episodes:
        yield f"Missing from the predictions, and scored as silent: {figures.missing_episodes}"
    if summary.failures:
        kinds = ", ".join(f"{count} {failure}" for failure, count in summary.failures.items())
        yield f"Failed episodes, given the worst score: {kinds}"
    if figures.cut_replies:
        longest = outcome.task.options.reply_characters
        yield f"Replies cut to {longest} characters: {figures.cut_replies}"
    if figures.skipped_frames:
        yield f"Frames skipped while the system was busy: {figures.skipped_frames}"
    yield f"Predictions: {outcome.predictions}"
    yield f"Report: {outcome.report}"
