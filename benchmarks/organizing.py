"""What organizers and operators do, on data sets and competitions of three sizes."""

import argparse
import io
import logging
import os
import threading
from contextlib import contextmanager
from datetime import timedelta
from unittest.mock import patch
from zipfile import ZipFile

from sqlalchemy import String, cast, func, insert, literal, select, update
from werkzeug.serving import make_server

from benchmarks.large_site import SUBMISSIONS_EACH, TERMS, scratch_contest, seed
from benchmarks.organizing_tracks import time_setting_up
from benchmarks.report import LINEAR, Figure, report, report_features
from benchmarks.stopwatch import Stopwatch
from proactiveval.competition.mail import deliver_mail
from proactiveval.operations.audits.supplied import supply_image
from proactiveval.operations.housekeeping import keep_house
from proactiveval.operations.staging import wake_rescorings
from proactiveval.operations.timetable import keep_timetable
from proactiveval.platform.app import create_app
from proactiveval.storage.columns import now
from proactiveval.storage.database import SQLITE_LOCK_SECONDS
from proactiveval.storage.tables.admissions import AdvancedTeam
from proactiveval.storage.tables.mail import Mail
from proactiveval.storage.tables.operations import Chore, Rescoring
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.submissions import EpisodeRecord, Job, Submission
from proactiveval.storage.tables.tracks import Scoring
from tests.support import audits
from tests.support.mail import smtp_server
from tests.support.operations import HALF_AND_HALF, RESCORING, in_hours
from tests.support.platform import api_client, make_token, make_user, page_client
from tests.support.submissions import prediction_file

API, PAGES = "/api/v1/tracks/demo", "/tracks/demo/manage"
RESCORED_RUNS = 50


class Competition:
    """Each step leaves the site as the next one needs it."""

    def __init__(self, watch, contest, teams):
        self.watch, self.contest, self.teams = watch, contest, teams
        self.site, self.opened = contest.site, contest.opened
        self.seeded = seed(contest, teams)
        self._add_transcripts()
        self.app = create_app(self.site)
        self.api = api_client(self.app, contest.organizer)
        self.browser = page_client(self.app, contest.organizer)
        watch.watch_locks(self.site.database)

    def teams_and_news(self):
        for number, interface in enumerate(("API", "Page")):
            user = make_user(self.site)
            if interface == "API":
                client, body, paths = api_client(self.app, user), "json", (f"{API}/teams", API)
            else:
                client, body = page_client(self.app, user), "data"
                paths = "/tracks/demo/team", "/tracks/demo"
            team = {"name": f"Newcomers {number}", "accept_rules": True}
            with self.watch.timing("Register a team and invite a member", interface):
                client.post(paths[0], **{body: team})
                sent = client.post(f"{paths[1]}/team/invitations", **{body: {"email": "a@b.org"}})
            assert "/invitations/" in sent.text and sent.status_code < 300
        self._post("Announce", "/announcements", "/announcements", {"title": "News"})
        standing = {"disqualified": True}
        with self.watch.timing("Disqualify a team", "API"):
            assert self.api.patch(f"{API}/teams/team-1", json=standing).json["disqualified"]
        with self.watch.timing("Disqualify a team", "Page"):
            done = self.browser.post(f"{PAGES}/teams/team-2/standing", data=standing)
        assert done.status_code == 302

    def mail(self):
        with smtp_server() as (inbox, environment), patch.dict(os.environ, environment):
            self._post("Queue mail to all teams", "/mail", "/mail", {"subject": "A", "body": "B"})
            assert self._count(Mail) >= 2 * self.teams
            self._run(update(Mail).values(due_at=now() + timedelta(days=1)))
            self._run(update(Mail).where(Mail.id <= self.teams // 10).values(due_at=now()))
            with self.watch.timing("Deliver mail to a tenth of them", "Python"):
                assert deliver_mail(self.site) == len(inbox.messages) == self.teams // 10

    def watching(self):
        status = self.watch.command("Show the queue", "manage", "status", "demo")
        assert status["held"]
        found = self.watch.command(
            "Search submissions", "manage", "submissions", "demo", "--search", "team-3"
        )
        assert found["total"] >= SUBMISSIONS_EACH
        keep_timetable(self.site)
        with self.watch.timing("Hourly housekeeping", "Python"):
            keep_house(self.site)
        assert self._count(Chore) == 5
        # The runs that were made up as waiting cannot be played.
        self._run(update(Job).where(Job.status.in_(["queued", "held"])).values(status="scored"))

    def auditing(self):
        feature, terms = "Start an audit of the top ten", {"kind": "flags", "phase": "dev"}
        first = self.watch.command(feature, "audit", "start", "demo", "flags", "--phase", "dev")
        self._post(feature, "/audits", "/audits", terms)
        for later in (1, 2):
            self.api.post(f"{API}/audits/{first['id'] + later}/cancel")
        with self.watch.timing("Flags, against every team", "Python"):
            self.contest.work_off()
        assert audits.report(self.contest, first["id"]).ended == 10
        file = self.contest.alice.submit(predictions=prediction_file())
        self.contest.work_off()
        self.contest.alice.do(supply_image, file.id, self.contest.alice.image())
        played = self.seeded.played
        with self.watch.timing("A blind run, a repeat and a causality check", "Python"):
            for kind, entry in (("blind", played), ("repeat", played), ("causality", file.id)):
                assert audits.audited(self.contest, kind, submission=entry)["Alpha"].findings

    def saving(self):
        folder = self.site.settings.home.parent
        export = ("manage", "export", "demo", "--out", folder / "export.zip")
        with ZipFile(self.watch.command("Export everything", *export)["file"]) as archive:
            assert len(archive.namelist()) > self.teams * SUBMISSIONS_EACH
        saved = self.watch.command("Back up", "backup", folder / "backup")
        elsewhere = {"PROACTIVEVAL_HOME": str(folder / "restored")}
        restored = self.watch.command("Restore", "restore", folder / "backup", **elsewhere)
        assert restored["rows"] == saved["rows"] > self.teams * SUBMISSIONS_EACH
        assert self.watch.command("Doctor", "doctor", "database", "blobs", "judge", "mail")["ok"]

    def rescoring(self):
        scoring = self.opened.settings()["phases"][0]["scoring"] | {"options": HALF_AND_HALF}
        with self.watch.timing("Stage a rescoring", "API"):
            staged = self.api.post(RESCORING, json={"scoring": scoring}).json["staged"]["id"]
        self._copy_most_scores(staged)
        with self.watch.timing(f"Price, judge and compare its last {RESCORED_RUNS} runs", "Python"):
            wake_rescorings(self.site)
            self.contest.work_off()
            self.api.post(f"{RESCORING}/start", json={})
            self.contest.work_off()
        assert self.api.get(RESCORING).json["staged"]["step"] == "ready"
        with self.watch.timing("The timetable's tick, with that staged", "Python"):
            keep_timetable(self.site)
            wake_rescorings(self.site)
        feature = "Apply a rescoring"
        assert not self.watch.command(feature, "manage", "rescore", "demo", "dev", "apply")[
            "staged"
        ]
        self._stage_once_more(staged)
        with self.watch.timing(feature, "API"):
            assert self.api.post(f"{RESCORING}/apply", json={}).json["staged"] is None
        self._stage_once_more(staged)
        with self.watch.timing(feature, "Page"):
            assert self.browser.post(f"{PAGES}/rescoring/dev/apply").status_code == 302

    def ending(self):
        feature, freeze = "Freeze or thaw the boards", "/tracks/demo/phases/dev/freeze"
        with self.watch.timing(feature, "API"):
            assert self.api.put(f"/api/v1{freeze}", json={"frozen": True}).json["frozen_at"]
        with self.watch.timing(feature, "Page"):
            assert self.browser.post(freeze, data={"frozen": "false"}).status_code == 302
        self._rank_the_private_scores()
        top = self.teams // 10
        self.opened.change(
            closes_at=in_hours(-1), advance={"top": top, "to": "final", "report": True}
        )
        with self.watch.timing("Close, reveal, and advance a tenth of the teams", "Python"):
            keep_timetable(self.site)
        self.opened.refresh()
        assert self.opened.phase.revealed_at and self._count(AdvancedTeam) >= top
        alice, path = self.contest.alice.user, "/tracks/demo/phases/final/report"
        for interface, client, prefix in (
            ("API", api_client, "/api/v1"),
            ("Page", page_client, ""),
        ):
            sender, file = client(self.app, alice), (io.BytesIO(os.urandom(5 * 10**6)), "a.pdf")
            with self.watch.timing("Attach a report of 5 MB", interface):
                assert sender.post(prefix + path, data={"report": file}).status_code in (200, 302)

    def _post(self, feature, route, page, fields):
        with self.watch.timing(feature, "API"):
            assert self.api.post(API + route, json=fields).status_code in (201, 202)
        with self.watch.timing(feature, "Page"):
            assert self.browser.post(PAGES + page, data=fields).status_code == 302

    def _run(self, statement):
        with self.site.database.write() as session:
            session.exec(statement)

    def _count(self, table):
        with self.site.database.read() as session:
            return session.scalar(select(func.count()).select_from(table))

    def _add_transcripts(self):
        """Each submission says something of its own in each public episode."""
        for episode in (item.id for item in self.opened.items("public")):
            text = "A red ball rolls for the " + cast(Submission.id, String) + "th time."
            replies = func.json_array(func.json_object("time", 0.5, "content", text))
            said = func.json_object("question_id", episode, "model_response_list", replies)
            rows = select(Submission.id, literal("public"), literal(episode), said)
            names = ["submission_id", "split", "episode_id", "transcript"]
            self._run(insert(EpisodeRecord).from_select(names, rows.filter_by(source="")))

    def _copy_most_scores(self, staged):
        kept = [column for column in Score.__table__.c if column.name not in ("id", "scoring_id")]
        last = self._count(Submission) - RESCORED_RUNS
        copies = select(*kept, staged).where(Score.split != "private", Score.submission_id <= last)
        self._run(insert(Score).from_select([*kept, Score.scoring_id], copies))

    def _stage_once_more(self, staged):
        self._run(update(Scoring).filter_by(id=staged).values(state="staged"))
        self._run(update(Scoring).filter_by(id=self.opened.scoring.id).values(state="active"))
        self._run(update(Rescoring).values(applied_by=None))

    def _rank_the_private_scores(self):
        """They were made up under the first scoring, which lacks that split."""
        config = self.opened.scoring.config
        splits = config["splits"] | {"private": {"dataset": self.opened.versions["private"]}}
        first = {"state": "active", "config": config | {"splits": splits}}
        self._run(update(Scoring).filter_by(phase_id=self.opened.phase.id).values(state="retired"))
        self._run(update(Scoring).filter_by(id=self.opened.scoring.id).values(first))


@contextmanager
def signed_in_to(app, token):
    """Serves the site on loopback, for the commands."""
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.port}"
    app.extensions["site"].serves_at(address)
    login = {"PROACTIVEVAL_URL": address, "PROACTIVEVAL_TOKEN": token}
    try:
        with patch.dict(os.environ, login):
            yield
    finally:
        server.shutdown()


def time_running(watch, teams):
    with scratch_contest(**TERMS, accepts=["images", "predictions"]) as contest:
        running = Competition(watch, contest, teams)
        with signed_in_to(running.app, make_token(contest.site, contest.organizer)):
            running.teams_and_news()
            running.mail()
            running.watching()
            running.auditing()
            running.saving()
            running.rescoring()
            running.ending()


def memory_figure(watch):
    feature, (*_, usual, tenfold) = max(watch.megabytes.items(), key=lambda each: each[1][-1])
    measured = f"{usual:.0f} MB, and {tenfold:.0f} MB at ten times the size ({feature})"
    return Figure("Peak memory of a command", measured, "linear", tenfold <= LINEAR * usual)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs")
    quick = parser.parse_args().quick
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    watch = Stopwatch()
    for questions in (150, 300) if quick else (150, 1500, 15_000):
        time_setting_up(watch, questions)
    report_features(watch.take_features())
    for teams in (20, 40) if quick else (100, 1000, 10_000):
        time_running(watch, teams)
    report_features(watch.take_features())
    seconds, feature = watch.longest_lock
    lock = Figure(
        "The longest that a submission would wait for SQLite's write lock",
        f"{seconds:.1f} s ({feature})",
        f"{SQLITE_LOCK_SECONDS} s",
        seconds < SQLITE_LOCK_SECONDS,
    )
    report([lock, memory_figure(watch)])


if __name__ == "__main__":
    main()
