"""Every page and GET route for each role that may see it, at 100, 1,000 and 10,000 teams."""

import argparse
import gc
import itertools
import re
import sys
import time
from collections import defaultdict
from statistics import median
from typing import NamedTuple

from sqlmodel import select

from benchmarks.commands import seconds_for, timed
from benchmarks.large_site import SUBMISSIONS_EACH, large_site, stage_rescoring
from benchmarks.report import Feature, Figure, none_of, report, report_features
from proactiveval.competition.password_links import hand_out_link
from proactiveval.leaderboard import cache
from proactiveval.platform.app import create_app
from proactiveval.storage.tables.teams import Team
from tests.support.platform import api_client, make_user, page_client, recorded_queries
from tests.support.scores import add_scored, made_up_result

TARGET_MS = 100
WHOLE_BOARD_FILES = {"api.board.download": "visitor", "api.board.results_site": "organizer"}
"""They are the same for every role that gets them, and are timed once."""
EXPORTS, RESULTS_SITE = "Board exports, slowest format", "Static results site"
ACCOUNTS, JOINING = "Signing up and in, tokens", "Creating and joining a team"
FEATURES = {
    "Leaderboard, with its charts": r"board\.(show|embed)",
    "Board: search, sort and paging": r"board\.show\?",
    "Comparison and history": r"board\.(compare|comparison|history)",
    "A team's results": r"board\.team",
    EXPORTS: r"board\.download",
    RESULTS_SITE: r"board\.results_site",
    "Replays": r"replay\..*|board\.explain",
    "A team's submissions and quota": r"(submissions?|submit|images|conditions|kit)\..*",
    "Tracks, account and team pages": r"(tracks|account|sign_in|teams)\..*|openapi.*",
    "Organizers' and administrators' views": r".*",
}
"""By a route's endpoint. The first that matches counts."""
NOT_TIMED = {"static", "replay.static", "api.console.export"}
"""The track's export is timed with the organizers' other long work."""
NEED_A_ROW_OF_THEIR_OWN = re.compile(r"<(code|upload|int:audit_id)>|<team>/report")


class Timing(NamedTuple):
    after_a_score: float
    warm: float
    queries: int
    size: int


def addresses(app, seeded):
    """Each endpoint's paths. A name that ends in `?` is a variant of an endpoint."""
    usual = {"track": "demo", "phase": "dev", "team": "team-1", "submission_id": seeded.played}
    pair, held = dict(zip("ab", seeded.leaders, strict=True)), {"submission_id": seeded.held}
    special = {
        "console.report": [{"phase": "final"}],
        "api.console.place": [{"phase": "final"}],
        "console.blocked_request": [held],
        "api.console.request_of": [held],
        "board.compare": [pair],
        "api.board.comparison": [pair],
        "api.board.download": [{"extension": each} for each in ("csv", "json", "md", "tex")],
        "api.datasets.inputs": [{"split": "smoke"}],
    }
    build = app.url_map.bind("").build
    for rule in app.url_map.iter_rules():
        untimed = rule.endpoint in NOT_TIMED or NEED_A_ROW_OF_THEIR_OWN.search(rule.rule)
        if "GET" in rule.methods and not untimed and not rule.rule.startswith("/v2/"):
            known = {name: usual.get(name, 0) for name in rule.arguments}
            for more in special.get(rule.endpoint, [{}]):
                yield rule.endpoint, build(rule.endpoint, known | more)
    for query in ("search=team+1", "sort=metrics.duplicate&page=2", "sort=team&reverse=1"):
        yield "board.show?", f"/tracks/demo/phases/dev?{query}"


def score_source(contest):
    """A function that lifts another team to the middle of the board, or the top."""
    with contest.site.database.read() as session:
        teams = session.exec(select(Team).where(Team.slug.startswith("team-")).offset(2)).all()
    turns = itertools.count()

    def add():
        lap, place = divmod(next(turns), len(teams))
        result = made_up_result(min(0.5 + 0.05 * lap, 0.9), seed=place)
        add_scored(contest.opened, teams[place], result)

    return add


def time_route(site, client, path, new_score, rounds):
    def get():
        reply = client.get(path)
        assert reply.status_code == 200, path
        return len(reply.data)

    samples = []
    for _ in range(rounds):
        new_score()
        with recorded_queries(site) as statements:
            started = time.perf_counter()
            size = get()
            first = time.perf_counter() - started
        samples.append((first, seconds_for(get) if rounds > 1 else first, len(statements), size))
    return Timing(*map(median, zip(*samples, strict=True)))


def time_routes(contest, seeded, app, rounds):
    """By endpoint, path and role."""
    site, new_score = contest.site, score_source(contest)
    people = {"participant": contest.alice.user, "organizer": contest.organizer}
    people["admin"] = make_user(site, is_admin=True)
    pages, api = (
        {"visitor": app.test_client()} | {role: make(app, user) for role, user in people.items()}
        for make in (page_client, api_client)
    )
    found = {}
    for endpoint, path in addresses(app, seeded):
        clients = api if endpoint.startswith("api.") else pages
        if role := WHOLE_BOARD_FILES.get(endpoint):
            pages["visitor"].get("/tracks/demo/teams/team-1")  # Catches up with earlier scores.
            found[endpoint, path, role] = time_route(site, clients[role], path, new_score, 1)
            continue
        statuses = {role: client.get(path).status_code for role, client in clients.items()}
        roles = [role for role, status in statuses.items() if status == 200]
        assert roles and max(statuses.values()) < 500, f"{path}: {statuses}"
        for role in [role for role in roles if role != "admin"] or roles:
            found[endpoint, path, role] = time_route(site, clients[role], path, new_score, rounds)
    return found


class Newcomer:
    """Keeps the slowest step of each feature. Checking a password is slow on purpose."""

    def __init__(self, site, app, interface):
        self.site, self.app, self.by_api = site, app, interface == "API"
        self.slowest = defaultdict(float)

    def sign_up(self):
        site, email = self.site, f"newcomer-{self.by_api}@example.org".lower()
        secret = {"password": "a long password"}
        self._post(ACCOUNTS, None, "/account/sign-up", email=email, name="Newcomer")
        code = hand_out_link(site, make_user(site, is_admin=True), None, email).rpartition("/")[2]
        path = "/account/links" if self.by_api else f"/account/links/{code}"
        self._post(ACCOUNTS, None, path, code=code, **secret)
        self._post(ACCOUNTS, None, "/account/sign-in", email=email, **secret)
        self._post(ACCOUNTS, make_user(site), "/account/tokens", label="Laptop")

    def form_a_team(self):
        founder, friend = make_user(self.site), make_user(self.site)
        path = "/tracks/demo/teams" if self.by_api else "/tracks/demo/team"
        self._post(JOINING, founder, path, name=f"With {founder.name}", accept_rules=True)
        reply = self._post(JOINING, founder, "/tracks/demo/team/invitations", email=friend.email)
        code = re.search(r"/invitations/([\w-]{16,})", reply.text)[1]
        path = "/invitations/accept" if self.by_api else f"/invitations/{code}"
        self._post(JOINING, friend, path, code=code, accept_rules=True)

    def _post(self, feature, user, path, **fields):
        client = (api_client if self.by_api and user else page_client)(self.app, user)
        started = time.perf_counter()
        if self.by_api:
            reply = client.post(f"/api/v1{path}", json=fields)
        else:
            reply = client.post(path, data=fields)
        self.slowest[feature] = max(self.slowest[feature], time.perf_counter() - started)
        assert reply.status_code < 400, reply.text
        assert "sign-in" not in reply.headers.get("Location", "")
        return reply


def time_joining(site, app):
    taken = {ACCOUNTS: {}, JOINING: {}}
    for interface in ("API", "Page"):
        newcomer = Newcomer(site, app, interface)
        newcomer.sign_up()
        newcomer.form_a_team()
        for feature, seconds in newcomer.slowest.items():
            taken[feature][interface] = seconds
    return taken


def time_commands(contest, teams):
    folder = contest.backend.folder
    table = timed("leaderboard", "export", "demo", "dev", "--local")
    assert table.output.count("Team ") > teams
    pages = timed("leaderboard", "site", "demo", folder / "results", "--local")
    assert f"Team {teams}<" in (folder / "results/index.html").read_text()
    return {EXPORTS: table.seconds, RESULTS_SITE: pages.seconds}


def measure(teams, rounds, routes_only=False):
    """The routes' timings, and each feature's slowest by interface."""
    print(f"{teams:,} teams", file=sys.stderr)
    with large_site(teams) as (contest, seeded):
        stage_rescoring(contest)
        app = create_app(contest.site)
        gc.freeze()  # As the server does.
        routes = time_routes(contest, seeded, app, rounds)
        features = {name: {} for name in FEATURES}
        if not routes_only:
            features |= time_joining(contest.site, app)
            for name, seconds in time_commands(contest, teams).items():
                features[name]["Command"] = seconds
    for (endpoint, path, _), timing in routes.items():
        plain = endpoint.removeprefix("api.")
        name = next(name for name, pattern in FEATURES.items() if re.fullmatch(pattern, plain))
        interface = "API" if path.startswith(("/api/", "/metrics", "/healthz")) else "Page"
        features[name][interface] = max(features[name].get(interface, 0), timing.after_a_score)
    return routes, features


def page_figures(routes, teams, target_ms=None):
    pages = {key: t for key, t in routes.items() if not key[1].startswith(("/api/", "/metrics"))}

    def slowest(what, seconds):
        (_, path, _), timing = max(pages.items(), key=lambda entry: seconds(entry[1]))
        taken = 1000 * seconds(timing)
        goal = (f"{target_ms} ms", taken < target_ms) if target_ms else ()
        return Figure(what, f"{taken:.0f} ms (`{path}`)", *goal)

    size = f"{teams:,} teams and {teams * SUBMISSIONS_EACH:,} submissions"
    count = len({endpoint.rstrip("?") for endpoint, _, _ in pages})
    yield slowest(f"The slowest of {count} pages, at {size}", lambda t: t.warm)
    yield slowest("... on the first request after a new score", lambda t: t.after_a_score)
    if not target_ms:
        (_, path, _), largest = max(pages.items(), key=lambda entry: entry[1].size)
        yield Figure("... and the largest", f"{largest.size / 1000:.0f} KB (`{path}`)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    # As on a quiet site, every request asks whether its board has changed.
    cache.SAVED_CHECKS = 10**9
    sizes, rounds = ((3, 30), 1) if quick else ((100, 1000, 10_000), 3)
    routes, features = zip(*(measure(teams, rounds) for teams in sizes), strict=True)
    few = routes[0] if quick else measure(3, 1, routes_only=True)[0]
    least = defaultdict(int)
    for (endpoint, _, role), timing in few.items():
        least[endpoint, role] = max(least[endpoint, role], timing.queries)
    growing = {name for (name, _, role), t in routes[-1].items() if t.queries > least[name, role]}
    report(
        [
            *page_figures(routes[-2], sizes[-2], TARGET_MS),
            *page_figures(routes[-1], sizes[-1]),
            none_of("Routes whose queries grow with their rows", sorted(growing)),
        ]
    )
    report_features(
        [
            Feature(name, {way: [size[name][way] for size in features] for way in ways})
            for name, ways in features[0].items()
        ]
    )


if __name__ == "__main__":
    main()
