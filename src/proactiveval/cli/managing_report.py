"""What `proactiveval manage` prints, from the API's replies."""

from collections.abc import Iterator
from typing import Any

SHOWN_TEAMS = 20
NEXT = {
    "opened": "opens",
    "closed": "closes",
    "final": "becomes final",
    "revealed": "reveals private results",
    "advanced": "advances its best teams",
}


def console_lines(view: Any) -> Iterator[str]:
    slots = sum(worker["slots"] for worker in view["workers"])
    paused = " The queue is paused." if view["paused"] else ""
    yield f"{len(view['workers'])} worker(s), {slots} slot(s).{paused}"
    for phase in view["phases"]:
        runs = ", ".join(f"{count:,} {status}" for status, count in phase["runs"].items() if count)
        yield f"{phase['slug']}: {runs or 'no runs'}"
        if phase["waits_for"]:
            yield f"  {NEXT[phase['next']]} after {', '.join(phase['waits_for'])}"
        elif phase["next"]:
            yield f"  {NEXT[phase['next']]} {phase['not_before'] or 'now'}"
        if notice := phase.get("outdated_rules"):
            yield f"  {notice}"
        if phase["lacks_judge"]:
            yield f"  no worker can call its judge: {phase['lacks_judge']}"
        if phase["lacks_machine"]:
            yield f"  no worker has {phase['lacks_machine']}"
        for spend in phase["spend"]:
            yield f"  {spend['judge']}: {_spend(spend)}"
    for run in view["held"]:
        yield f"Held: submission {run['submission_id']} by {run['team']}. {run['detail']}"


def submission_lines(page: Any) -> Iterator[str]:
    for row in page["rows"]:
        scores = "  ".join(f"{split} {100 * score:.2f}" for split, score in row["scores"].items())
        yield f"{row['id']:>6}  {row['phase']}  {row['team']}  {row['status']}  {scores}"
    yield f"{page['total']:,} in all, page {page['number']} of {page['pages']}."


def dataset_lines(found: Any) -> Iterator[str]:
    for row in found["datasets"]:
        amount = f"{row['summary']['episodes']:,} episodes, {row['size'] / 1e6:,.1f} MB"
        yield f"{row['version']}  {row['name']} ({amount})"
    if not found["datasets"]:
        yield "This track has no data sets."


def rescoring_lines(view: Any) -> Iterator[str]:
    yield f"In force: {view['identity'] or view['judge']}"
    if notice := view.get("outdated_rules"):
        yield notice
    if (staged := view["staged"]) is None:
        yield "Nothing is staged."
        return
    yield f"Staged: {', '.join(staged['settings']) or 'the same settings'} ({staged['step']})"
    if staged.get("is_outdated"):
        return
    if estimate := staged["estimate"]:
        yield f"Expected: {_spend(estimate)}, for {estimate['runs']:,} runs"
    for board in staged["boards"]:
        yield f"{board['split']}, {board['entries']}: {board['moved']:,} change rank"
        for row in board["rows"][:SHOWN_TEAMS]:
            scores = f"{100 * row['old_score']:.2f} -> {100 * row['new_score']:.2f}"
            yield f"  {row['old_rank']:>3} -> {row['new_rank']:<3} {scores}  {row['team_name']}"
    if step := {"estimated": "start", "ready": "apply"}.get(staged["step"]):
        yield f"Go on with the step `{step}`, or `discard` it."


def _spend(spend: Any) -> str:
    price = "price unknown" if spend["dollars"] is None else f"${spend['dollars']:,.2f}"
    return f"{spend['usage']['calls']:,} calls, {price}"
