"""`hf://datasets/...` through the real huggingface_hub client and a loopback server."""

import json
import subprocess
from contextlib import suppress
from unittest import mock

import pytest
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st

import proactiveval
from proactiveval.errors import InputError, PlatformFault
from proactiveval.evaluation.hub import HubDataset
from tests.support import benches
from tests.support.evaluations import cli_arguments, command_for, write_predictions
from tests.support.hub_server import URI
from tests.support.published_datasets import (
    EPISODE_IDS,
    list_unpacked_videos,
    write_correct_predictions,
    write_published_dataset,
    write_unzipped_dataset,
)
from tests.support.tracks import edit_gold, zip_of
from tests.support.videos import numbered_video

pytestmark = pytest.mark.usefixtures("judge_server")


@pytest.fixture
def published(tmp_path, hub_server):
    hub_server.publish(write_published_dataset(tmp_path / "published"))
    return tmp_path / "published"


@pytest.fixture
def predictions(tmp_path):
    return write_correct_predictions(tmp_path / "predictions.jsonl")


@pytest.fixture
def command(tmp_path):
    return command_for(tmp_path / "system", "return 'a red ball' if step.time == 1 else None")


def list_downloaded_footage(hub_server):
    return sorted(name for name in hub_server.downloads if name.endswith((".zip", ".mp4")))


def test_evaluate_command_plays_dataset_from_hf_endpoint(published, predictions, command, tmp_path):
    arguments = ["--dataset", URI, "--command", command, "--out", tmp_path / "out", "--json"]

    process = subprocess.run(cli_arguments("evaluate", *arguments), capture_output=True, text=True)

    assert process.returncode == 0, process.stderr
    result = json.loads(process.stdout)
    assert (result["score"], result["episodes"]) == (pytest.approx(1), len(EPISODE_IDS))
    assert result["dataset"] == proactiveval.score(published, predictions).summary.dataset
    assert "Downloading (MB): 1/1" in process.stderr


def test_score_downloads_no_videos(published, predictions, hub_server, tmp_path):
    assert proactiveval.score(URI, predictions, out=tmp_path / "out").score == pytest.approx(1)
    assert list_downloaded_footage(hub_server) == []


def test_score_downloads_videos_when_judge_sees_frames(hub_server, tmp_path):
    benches.write_workbook(tmp_path / "svi/items.xlsx", [benches.svi_row("a")])
    numbered_video(tmp_path / "svi/videos/a.mp4", 2, fps=2)
    hub_server.publish(tmp_path / "svi")
    predictions = write_predictions(tmp_path / "predictions.jsonl", {"a": []})

    with pytest.raises(InputError, match="the local judge cannot see"):
        proactiveval.score(URI, predictions, benchmark="svibench", judge="local")

    assert list_downloaded_footage(hub_server) == ["videos/a.mp4"]


@pytest.mark.parametrize(("path", "subsets"), [("", ["TV"]), ("/TV", []), ("/TV/anno.json", [])])
def test_evaluate_downloads_only_selected_subset(
    path, subsets, published, command, hub_server, tmp_path
):
    result = proactiveval.evaluate(URI + path, tmp_path / "out", command=command, subsets=subsets)

    assert result.summary.episodes == 2
    assert list_downloaded_footage(hub_server) == ["TV/videos.zip"]


@pytest.mark.parametrize("path", ["", "/data.zip"])
def test_evaluate_plays_repository_with_other_layout(path, hub_server, command, tmp_path):
    directory = write_unzipped_dataset(tmp_path / "data")
    if path:
        (directory / "data.zip").write_bytes(zip_of(directory))
    hub_server.publish(directory)

    result = proactiveval.evaluate(URI + path, tmp_path / "out", command=command)

    assert result.summary.episodes == len(EPISODE_IDS)


def test_evaluate_selects_revision_and_reuses_unchanged_videos(
    published, command, hub_server, tmp_path, home
):
    first_commit = hub_server.refs["main"]
    edit_gold(published / "TV", lambda records: records.pop())
    hub_server.publish(published, "refs/pr/1")

    episode_counts = [
        proactiveval.evaluate(f"{URI}@{revision}/TV", tmp_path, command=command).summary.episodes
        for revision in (first_commit, "refs/pr/1")
    ]

    assert episode_counts == [2, 1]
    assert list_downloaded_footage(hub_server) == ["TV/videos.zip"]
    assert len(list_unpacked_videos(home)) == 1


@pytest.mark.parametrize(
    ("uri", "expected_message"),
    [
        ("hf://datasets/owner/other", "does not exist or is private.*hf auth login"),
        (f"{URI}@v9", "has no revision 'v9'"),
        (f"{URI}@{'0' * 40}", "has no revision '000"),
        (f"{URI}/OTHER", "has no dataset files"),
        ("hf://owner/name", "does not name a dataset. Write hf://datasets/OWNER/NAME"),
        ("hf://datasets/name", "is not of the form hf://datasets/OWNER/NAME"),
        (f"{URI}/../..", "may not contain '..'"),
    ],
)
def test_score_names_cause_when_uri_is_wrong(uri, expected_message, published, predictions):
    with pytest.raises(InputError, match=expected_message):
        proactiveval.score(uri, predictions)


def test_score_requires_token_when_dataset_is_gated(
    published, predictions, hub_server, monkeypatch
):
    hub_server.required_token = "hf_test"
    with pytest.raises(InputError, match=r"is gated. Request access at .*/datasets/owner/name"):
        proactiveval.score(URI, predictions)

    monkeypatch.setenv("HF_TOKEN", "hf_test")

    assert proactiveval.score(URI, predictions).score == pytest.approx(1)


def test_evaluate_uses_cache_when_hub_is_unreachable(published, command, hub_server, tmp_path):
    proactiveval.evaluate(URI, tmp_path / "first", command=command)
    hub_server.stop()

    assert proactiveval.evaluate(URI, tmp_path / "next", command=command).score == pytest.approx(1)


def test_score_suggests_mirror_when_hub_is_unreachable(predictions, hub_server):
    hub_server.stop()

    with pytest.raises(PlatformFault, match=r"Cannot download .*refused.*HF_ENDPOINT"):
        proactiveval.score(URI, predictions)


def test_evaluate_names_offline_mode_when_only_gold_is_cached(
    published, predictions, command, tmp_path
):
    proactiveval.score(URI, predictions)

    with (
        mock.patch.object(constants, "HF_HUB_OFFLINE", True),
        pytest.raises(PlatformFault, match=r"cache does not have all.*HF_HUB_OFFLINE"),
    ):
        proactiveval.evaluate(URI, tmp_path / "out", command=command)


@given(st.lists(st.sampled_from(["datasets", "a", "b.c", "/", "/", "@", "..", "%2F", " ", "*"])))
def test_hub_dataset_round_trips_uri_or_raises_input_error(parts):
    uri = URI
    with suppress(InputError):
        uri = HubDataset("hf://datasets/a/b" + "".join(parts)).uri

    assert HubDataset(uri).uri == uri
