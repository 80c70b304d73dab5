"""Setting a track up, for `organizing`."""

from benchmarks.large_site import scratch_contest
from proactiveval.platform.app import create_app
from tests.support.evaluations import question, write_gold
from tests.support.platform import api_client, make_user, page_client
from tests.support.tracks import zip_of
from tests.support.videos import numbered_video

QUESTIONS_PER_VIDEO = 30


def data_set(folder, questions):
    for video in range(questions // QUESTIONS_PER_VIDEO):
        numbered_video(folder / "videos" / f"{video}.mp4", 8, 2, video)
    records = [
        question(
            f"q{n}",
            [(1, 4, f"Event {n} begins."), (5, 8, f"Event {n} ends.")],
            video=f"{n // QUESTIONS_PER_VIDEO}.mp4",
        )
        for n in range(questions)
    ]
    return write_gold(folder, records)


def time_setting_up(watch, questions):
    with scratch_contest() as contest:
        site = contest.site
        watch.watch_locks(site.database)
        folder, admin = site.settings.home.parent, make_user(site, is_admin=True)
        data, file = data_set(folder / "data", questions), folder / "track.yaml"

        made = watch.command("Track file from a data set", "track", "init", file, "--dataset", data)
        assert sum(made["episodes"].values()) == questions
        checked = watch.command("Check a track, and project its cost", "track", "validate", file)
        assert checked["projections"]["dev"]["public"]["judge_calls"] > questions
        applied = watch.command("Apply a track, with its data", "track", "apply", file)
        assert len(applied["changes"]) == 3

        app = create_app(site)
        api, browser = api_client(app, admin), page_client(app, admin)
        feature, track = "Change a track's settings", "/api/v1/tracks/proactiveval"
        file.write_text(file.read_text().replace("team_size: 8", "team_size: 5"))
        assert len(watch.command(feature, "track", "apply", file)["changes"]) == 1
        settings = api.get(f"{track}/settings").json | {"team_size": 6}
        with watch.timing(feature, "API"):
            assert len(api.put(f"{track}/settings", json=settings).json["changes"]) == 1
        form = {"title": "Renamed", "benchmark": "proactiveval", "team_size": 7}
        with watch.timing(feature, "Page"):
            assert browser.post("/tracks/proactiveval/manage", data=form).status_code == 302

        packed = zip_of(data)

    with scratch_contest() as contest:
        watch.watch_locks(contest.site.database)
        api = api_client(create_app(contest.site), contest.organizer)
        with watch.timing("Upload and check a data set", "API"):
            sent = api.post("/api/v1/tracks/demo/datasets?name=data", data=packed)
        assert sent.json["summary"]["episodes"] == questions
