"""A participant's features, through each interface that offers them, against a real `serve`.

Needs Docker, Chromium and about 15 GB of disk.
"""

import argparse
import shutil
import statistics
import sys
from collections import defaultdict
from contextlib import ExitStack, closing
from itertools import count

import httpx
from playwright.sync_api import sync_playwright

from benchmarks.commands import seconds_for, timed
from benchmarks.image_builder import Builder
from benchmarks.large_site import scratch_contest
from benchmarks.report import Feature, Figure, report, report_features
from proactiveval.images.formats import size_text
from proactiveval.platform.app import create_app
from proactiveval.storage.blobs import chunks_of
from tests.support.browser import sign_in
from tests.support.images import TinyImage, stored_image
from tests.support.platform import make_team, make_token, make_user
from tests.support.submissions import GENEROUS, PHASE, prediction_file
from tests.support.tracks import edit_gold, open_track, tiny_dataset
from tests.support.uploads import ServerProcess

IMAGES = "/api/v1/tracks/demo/images"
SUBMIT_PAGE = "/tracks/demo/phases/dev/submit"
ROUNDS = 3


def typical(action, *arguments):
    return statistics.median(seconds_for(action, *arguments) for _ in range(ROUNDS))


def sizes(usual, text="{:,}".format, least=1):
    """The three sizes, and their label."""
    three = [max(usual // 10, least), usual, 10 * usual]
    return three, " / ".join(map(text, three))


class Member:
    """The one member of a new team, which holds no layer yet."""

    def __init__(self, bench, track):
        site, self.bench = bench.contest.site, bench
        self.user = make_user(site)
        self.team = make_team(site, track, f"Team {next(bench.numbers)}", self.user)
        self.token = make_token(site, self.user)
        sign_in(bench.page, bench.app, self.user)

    def command(self, *arguments):
        signed_in = {"PROACTIVEVAL_URL": self.bench.url, "PROACTIVEVAL_TOKEN": self.token}
        return timed(*arguments, "--json", environment=signed_in).json

    def api(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        answer = self.bench.http.request(method, path, headers=headers, **options)
        return answer.raise_for_status().json()

    def visit(self, path):
        assert self.bench.page.goto(self.bench.url + path).ok
        return self.bench.page

    def submit(self, what, new_layers=None):
        made = self.command("submit", what)
        assert made["status"] == "queued"
        assert new_layers is None or made["upload"]["new_layers"] == new_layers

    def post_archive(self, path):
        with path.open("rb") as file:
            length = {"Content-Length": str(path.stat().st_size)}
            headers = {"Authorization": f"Bearer {self.token}", **length}
            stored = self.bench.http.post(IMAGES, content=chunks_of(file), headers=headers)
        image = {"image": stored.raise_for_status().json()["digest"]}
        assert self.api("POST", f"{PHASE}/submissions", json=image)["status"] == "queued"

    def upload_archive(self, path):
        page = self.visit(SUBMIT_PAGE)
        page.get_by_label("Or upload an archive").set_input_files(path)
        page.get_by_text("is stored and chosen below").wait_for()
        page.get_by_role("button", name="Submit", exact=True).click()
        page.wait_for_url("**/submissions/*")

    def post_predictions(self, track, path):
        address = f"/api/v1/tracks/{track}/phases/dev/submissions"
        made = self.api("POST", address, files={"predictions": path.read_bytes()})
        assert made["status"] == "queued"

    def upload_predictions(self, track, path):
        page = self.visit(f"/tracks/{track}/phases/dev/submit")
        page.get_by_label("Predictions").set_input_files(path)
        page.get_by_role("button", name="Submit the file").click()
        page.wait_for_url("**/submissions/*")


class Bench:
    def __init__(self, stack):
        self.contest = stack.enter_context(scratch_contest(quotas=GENEROUS))
        self.folder = self.contest.site.settings.home.parent
        server = ServerProcess()
        stack.callback(server.kill)
        self.url = f"http://{server.host}"
        self.contest.site.serves_at(self.url)
        self.app = create_app(self.contest.site)
        self.http = stack.enter_context(httpx.Client(base_url=self.url, timeout=None))
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        chromium = stack.enter_context(sync_playwright()).chromium.launch(executable_path=program)
        self.page = stack.enter_context(closing(chromium)).new_page()
        self.page.set_default_timeout(600_000)
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.builder = Builder(self.folder, stack)
        self.numbers = count(1)
        self.seconds = defaultdict(lambda: defaultdict(list))

    def member(self, track=None):
        return Member(self, track or self.contest.opened.track)

    def note(self, feature, **by_interface):
        for interface, taken in by_interface.items():
            self.seconds[feature][interface].append(taken)
        print(feature, by_interface, file=sys.stderr)

    def first_steps(self):
        token = self.member().token

        def init():
            assert timed("init", self.folder / f"{next(self.numbers)}", "--json").json["files"]

        def login():
            assert timed("login", self.url, "--token", token, "--json").json["tracks"]

        return [Figure(f"`{step.__name__}`", f"{typical(step):.2f} s") for step in (init, login)]

    def archive(self, feature, path, layers):
        self.note(
            feature,
            Command=seconds_for(self.member().submit, path, layers),
            API=seconds_for(self.member().post_archive, path),
            Page=seconds_for(self.member().upload_archive, path),
        )

    def weights(self, usual):
        three, label = sizes(usual, size_text)

        def check(member, image):
            assert member.command("check", image)["measured"]["steps"]

        for size in three:
            self.builder.weigh(size)
            path = self.builder.archive("timed:1", with_python=False)
            self.archive(f"Submit an archive of {label}", path, 2)
            image, member = self.builder.in_docker(), self.member()
            self.note(
                f"Check an image with {label} of weights", Command=seconds_for(check, member, image)
            )
            layers = len(self.builder.base) + 2
            self.note("Submit it from Docker", Command=seconds_for(member.submit, image, layers))
            again = seconds_for(member.submit, self.builder.changed(image), 1)
            self.note("Submit it again after a code change", Command=again)

    def many_parts(self, usual_layers, usual_files):
        path = self.folder / "image.tar"
        three, label = sizes(usual_layers)
        for layers in three:
            path.write_bytes(TinyImage([{f"{n}": b"pass"} for n in range(layers)]).archive())
            self.archive(f"Submit an archive of {label} layers", path, layers)
        three, label = sizes(usual_files)
        for files in three:
            path.write_bytes(TinyImage([{f"lib/{n}.py": b"pass" for n in range(files)}]).archive())
            self.archive(f"Submit an archive of {label} files", path, 1)

    def predictions(self, usual):
        three, label = sizes(usual)
        for questions in three:
            slug, path = f"questions-{questions}", self.folder / "predictions.jsonl"
            ids = [f"question-{number}" for number in range(questions)]
            member = self.member(self.track_asking(slug, ids))
            path.write_bytes(prediction_file(*ids))
            self.note(
                f"Submit predictions for {label} questions",
                Command=typical(member.submit, path),
                API=typical(member.post_predictions, slug, path),
                Page=typical(member.upload_predictions, slug, path),
            )

    def track_asking(self, slug, ids):
        def ask(records):
            records[:] = [records[0] | {"question_id": name} for name in ids]

        terms = {"accepts": ["predictions"], "quotas": GENEROUS, "private": False}
        opened = open_track(self.contest.site, self.contest.organizer, slug, **terms)
        edit_gold(dataset := tiny_dataset(self.folder / slug, "many", salt=4, videos=1), ask)
        settings = opened.settings()
        splits = settings["phases"][0]["scoring"]["splits"]
        splits["public"]["dataset"] = opened.add_dataset(dataset)
        opened.apply(settings)
        return opened.track

    def holdings(self, usual):
        three, label = sizes(usual, least=4)
        for held in three:
            self.following(self.member(), held, f"Status, with {label} submissions")
            self.tidying(self.member(), held, label)

    def following(self, member, held, feature):
        image = {"image": stored_image(self.contest.site, member.team)}
        last = [member.api("POST", f"{PHASE}/submissions", json=image) for _ in range(held)][-1]

        def listed(answer):
            assert answer["submissions"][0]["id"] == last["id"]

        def shown():
            page = member.visit("/tracks/demo/submissions")
            assert page.locator(f'a[href$="/submissions/{last["id"]}"]').count()

        self.note(
            feature,
            Command=typical(lambda: listed(member.command("status"))),
            API=typical(lambda: listed(member.api("GET", f"{PHASE}/submissions"))),
            Page=typical(shown),
        )

    def tidying(self, member, held, label):
        for number in range(held):
            image = TinyImage([{"weights": b"shared"}, {f"{number}.py": b"pass"}])
            stored_image(self.contest.site, member.team, image, f"v{number}")
        rows = self.page.locator("#images tbody tr")

        def left(answer, deleted=0):
            assert len(answer["images"]) == held - deleted

        def shown():
            member.visit(SUBMIT_PAGE)
            rows.nth(held - 1).wait_for()

        def click_delete():
            rows.first.locator('[data-part="delete"]').click()
            rows.nth(held - 1).wait_for(state="detached")

        self.note(
            f"List {label} images",
            Command=typical(lambda: left(member.command("images"))),
            API=typical(lambda: left(member.api("GET", IMAGES))),
            Page=typical(shown),
        )
        self.note(
            "Delete one of them",
            Page=seconds_for(click_delete),
            Command=seconds_for(lambda: left(member.command("images", "--delete", "v0"), 2)),
            API=seconds_for(lambda: left(member.api("DELETE", f"{IMAGES}/v1"), 3)),
        )
        pruning = seconds_for(lambda: left(member.command("images", "--prune"), held))
        self.note("Delete the rest", Command=pruning)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    with ExitStack() as stack:
        bench = Bench(stack)
        first_steps = bench.first_steps()
        bench.weights(10**6 if quick else 200 * 10**6)
        bench.many_parts(*((2, 100) if quick else (10, 10_000)))
        bench.predictions(15 if quick else 1500)
        bench.holdings(4 if quick else 40)
    report(first_steps)
    report_features([Feature(name, taken) for name, taken in bench.seconds.items()])


if __name__ == "__main__":
    main()
