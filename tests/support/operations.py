"""A competition's later stages: its close, and rescoring."""

from datetime import UTC, datetime, timedelta

from tests.support.judge_server import Fault, by_shared_words

RESCORING = "/api/v1/tracks/demo/phases/dev/rescoring"
HALF_AND_HALF = {"pauc_weight": 0.5, "duplicate_weight": 0.5}


def in_hours(hours):
    return (datetime.now(UTC) + timedelta(hours=hours)).isoformat(timespec="seconds")


def add_final(opened, top=1, **final):
    """Moves the private split to a phase `final`, to which the best of `dev` advance."""
    settings = opened.settings()
    [dev] = settings["phases"]
    splits = dev["scoring"]["splits"]
    hidden = {"smoke": splits["smoke"], "private": splits.pop("private")}
    scoring = dev["scoring"] | {"splits": hidden}
    settings["phases"].append({"slug": "final", "title": "Final", "scoring": scoring, **final})
    dev["advance"] = {"top": top, "to": "final", "report": True}
    opened.apply(settings)
    del opened.folders["private"]


def close_phase(opened, **overrides):
    """Its deadline passed an hour ago."""
    from proactiveval.operations.timetable import keep_timetable

    opened.change(closes_at=in_hours(-1), **overrides)
    keep_timetable(opened.site)
    opened.refresh()


def catch_up(site, backend=None):
    """Lets the scheduler and a worker take turns until neither has anything left."""
    from sqlmodel import select

    from proactiveval.competition.rules_version import needs_rescoring
    from proactiveval.operations.staging import wake_rescorings
    from proactiveval.operations.timetable import keep_timetable
    from proactiveval.storage.tables.submissions import Job
    from proactiveval.storage.tables.tracks import Phase
    from proactiveval.storage.tables.work import Work
    from tests.support.submissions import work_off

    while True:
        keep_timetable(site)
        wake_rescorings(site)
        with site.database.read() as session:
            phases = session.exec(select(Phase).join(Job).where(Job.status == "queued")).all()
            has_work = session.exec(select(Work.id).where(Work.status == "queued")).first()
            if not has_work and all(needs_rescoring(session, phase) for phase in phases):
                return
        work_off(site, backend)


def block(judge_server, word):
    """The judge gives no verdict on an answer that holds the word."""

    def decide(instructions, material, schema):
        blocked = word in material.get("answer", "")
        return Fault("blocked") if blocked else by_shared_words(instructions, material, schema)

    judge_server.decide = decide


def logged(contest, prefix=""):
    from proactiveval.storage.tables.audit_log import LoggedAction

    return [row.action for row in contest.rows(LoggedAction) if row.action.startswith(prefix)]
