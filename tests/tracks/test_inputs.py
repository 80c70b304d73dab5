import io
import json
import sys
from importlib import import_module
from zipfile import ZipFile

import pytest
from typer.testing import CliRunner

from proactiveval.cli import build_app
from proactiveval.competition.inputs import download_inputs, zipped
from proactiveval.competition.track_file import TrackFile, apply_file
from proactiveval.competition.track_template import write_template
from proactiveval.competition.validation import validate_file
from proactiveval.evaluation.task import load_task
from proactiveval.media.footage import Sampling, Video
from proactiveval.sandbox_runner.episode import Episode, Turn
from tests.support.platform import api_client, make_team, make_user
from tests.support.tracks import ANSWERS, OpenTrack, open_track
from tests.support.videos import numbered_video, numbers_in

PUBLIC = "/api/v1/tracks/demo/phases/dev/inputs/public"
SYSTEM = (
    "from proactiveval_sdk import run\nrun(lambda step: step.question if step.time == 1 else None)"
)


def participant(app, opened):
    user = make_user(opened.site)
    make_team(opened.site, opened.track, "Ours", user)
    return api_client(app, user)


def test_a_team_evaluates_on_the_inputs_which_hold_no_gold(app, site, tmp_path):
    opened = open_track(site, make_user(site), accepts=["predictions"])
    (tmp_path / "system.py").write_text(SYSTEM)

    answer = participant(app, opened).get(PUBLIC)
    assert answer.is_streamed
    (tmp_path / "inputs.zip").write_bytes(answer.data)
    command = f"{sys.executable} {tmp_path}/system.py"
    arguments = ["--dataset", f"{tmp_path}/inputs.zip", "--out", f"{tmp_path}/out"]
    CliRunner().invoke(
        build_app(), ["evaluate", *arguments, "--command", command], catch_exceptions=False
    )

    with ZipFile(io.BytesIO(answer.data)) as archive:
        assert archive.namelist()[1:4] == [
            f"public-1/{n}" for n in ("question.json", "0.5.jpg", "1.0.jpg")
        ]
        question = json.loads(archive.read("public-1/question.json"))
    assert list(question) == ["question_id", "question", "conversation"]
    assert not any(text.encode() in answer.data for text in ANSWERS)
    transcripts = opened.task("public").read_predictions(tmp_path / "out/predictions.jsonl")
    assert [[(r.time, r.text) for r in t.replies] for t in transcripts] == [
        [(1, "What happens?")]
    ] * 2


def test_inputs_wait_for_the_opening(app, site):
    later = "2999-01-01 00:00 UTC"
    opened = open_track(site, make_user(site), accepts=["predictions"], opens_at=later)

    assert participant(app, opened).get(PUBLIC).status_code == 403


def test_any_id_and_every_turn_and_frame_come_through(demo_track, settings, tmp_path):
    frames = demo_track.task("smoke").episodes()[0].frames
    turns = (Turn(0, "什么?"), Turn(1.5, "Subtitle: hello"))
    ids = ["../up", "a", "A", ".hidden", "视频", "x" * 400, "v=1.mp4%Q1"]
    (tmp_path / "in.zip").write_bytes(
        b"".join(zipped("proactiveval", [Episode(i, frames, 0.5, turns) for i in ids]))
    )

    episodes = load_task("proactiveval", tmp_path / "in.zip", settings).episodes()

    assert sorted(episode.id for episode in episodes) == sorted(ids)
    for episode in episodes:
        assert (episode.turns, episode.frames.times) == (turns, frames.times)
        assert numbers_in(episode.frames) == numbers_in(frames)


@pytest.mark.parametrize("benchmark", ["p3ibench", "ipibench", "svibench"])
def test_every_benchmark_opens_as_a_track_whose_inputs_play_as_its_split(site, tmp_path, benchmark):
    data = import_module(f"proactiveval.demo.{benchmark}_set").write_dataset(tmp_path / "d", "s", 9)
    organizer, path = make_user(site, is_admin=True), tmp_path / "track.yaml"
    write_template(path, "Cup", benchmark, data, site.settings)
    path.write_text(path.read_text().replace("public:\n", "public:\n          access: inputs\n"))
    assert validate_file(TrackFile(path), site.settings, site.database).projections["dev"]
    opened = OpenTrack(site, organizer, apply_file(site, organizer, TrackFile(path))[0], {}, {})
    opened.refresh()

    pieces = download_inputs(site, organizer, opened.track, opened.phase, "public")
    (tmp_path / "in.zip").write_bytes(b"".join(pieces))

    def played(task):
        return {e.id: (e.turns, e.frames.times) for e in task.episodes()}

    downloaded = load_task(benchmark, tmp_path / "in.zip", site.settings)
    assert played(downloaded) == played(opened.task("public"))
    assert not downloaded.has_gold


@pytest.mark.parametrize(
    ("benchmark", "sampling"),
    [
        ("proactiveval", Sampling(interval=2, first=2)),
        ("proactiveval", Sampling(interval=0.25, first=0.25)),
        ("p3ibench", Sampling(interval=1, first=0, closing=5.4)),
        ("p3ibench", Sampling(interval=1, first=0, closing=9.25)),
    ],
)
def test_inputs_keep_the_tracks_interval_and_closing_step(
    frame_store, settings, tmp_path, benchmark, sampling
):
    frames = frame_store.prepare(Video(numbered_video(tmp_path / "a.mp4", seconds=4.5)), sampling)
    episode = Episode("a", frames, sampling.interval, (Turn(0, "What?"),))
    (tmp_path / "in.zip").write_bytes(b"".join(zipped(benchmark, [episode])))

    [played] = load_task(benchmark, tmp_path / "in.zip", settings).episodes()

    assert (played.interval, played.frames.times) == (sampling.interval, frames.times)
    assert numbers_in(played.frames) == numbers_in(frames)
