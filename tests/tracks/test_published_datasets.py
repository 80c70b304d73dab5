"""Tracks take datasets as they are published, and can exclude what cannot be played."""

import shutil
from unittest import mock

import pytest
import yaml

from proactiveval.competition import split_rules
from proactiveval.competition.dataset_files import digests_of, list_files
from proactiveval.competition.datasets import files_of, import_dataset
from proactiveval.errors import InputError
from tests.support.browser import sign_in
from tests.support.evaluations import cli_json, run_cli
from tests.support.hub_server import URI
from tests.support.platform import api_client, make_token, make_user
from tests.support.published_datasets import (
    list_unpacked_videos,
    write_published_dataset,
    write_unzipped_dataset,
)
from tests.support.tracks import edit_gold, tiny_dataset, zip_of
from tests.support.videos import damage_packets, numbered_video

DATASETS = "/api/v1/tracks/demo/datasets"
MISSING_VIDEO = "hI5jK6lM7nO.3.mp4"


@pytest.fixture
def organizer(app, demo_track):
    return api_client(app, demo_track.organizer)


@pytest.fixture(params=["local", "remote"])
def administrator(request, site, monkeypatch, tmp_path):
    """The user as whom `track apply` acts, on this machine or through the API."""
    user = make_user(site, is_admin=True)
    if request.param == "remote":
        monkeypatch.setenv("PROACTIVEVAL_URL", request.getfixturevalue("live_server"))
        monkeypatch.setenv("PROACTIVEVAL_TOKEN", make_token(site, user))
        monkeypatch.setenv("PROACTIVEVAL_HOME", str(tmp_path / "laptop"))
    return user


def init_track(dataset, directory):
    cli_json("track", "init", directory, "--dataset", dataset, "--title", "Cup")
    return directory / "track.yaml"


def read_scoring(track_file):
    return yaml.safe_load(track_file.read_text())["phases"][0]["scoring"]


def use_public_dataset(track, version, **options):
    settings = track.settings()
    settings["phases"][0]["scoring"]["splits"]["public"]["dataset"] = version
    settings["phases"][0]["scoring"]["options"] |= options
    track.apply(settings)


def test_upload_gives_same_version_for_zipped_and_unzipped_layout(organizer, tmp_path, home):
    published = zip_of(write_published_dataset(tmp_path / "published"), "download/")
    unzipped = zip_of(write_unzipped_dataset(tmp_path / "unzipped"))

    actual = organizer.post(f"{DATASETS}?name=a", data=published).json
    expected = organizer.post(f"{DATASETS}?name=b", data=unzipped).json

    assert actual["version"] == expected["version"]
    assert actual["summary"]["subsets"] == {"EGO": 1, "TV": 2, "VAD": 1, "WEB": 2}
    assert list_unpacked_videos(home) == []
    assert list(home.glob("scratch/*")) == []


def test_import_dataset_keeps_archive_as_file_when_videos_are_extracted(site, demo_track, tmp_path):
    dataset = tiny_dataset(tmp_path / "data", "q", salt=9)
    (dataset / "videos.zip").write_bytes(zip_of(dataset / "videos", "videos/"))

    row = import_dataset(site, demo_track.organizer, demo_track.track, dataset, "data")

    assert files_of(site, row.manifest) == digests_of(list_files(dataset))


def test_register_plays_dataset_when_manifest_lists_videos_zip(organizer, demo_track, tmp_path):
    dataset = write_published_dataset(tmp_path / "data")
    organizer.post(f"{DATASETS}/files", data=zip_of(dataset))
    manifest = {"name": "data", "files": digests_of(list_files(dataset))}

    use_public_dataset(
        demo_track, organizer.post(f"{DATASETS}/manifests", json=manifest).json["version"]
    )

    task = demo_track.task("public")
    assert len(task.episode(task.items[0]).frames) == 8


def test_track_commands_read_pinned_hub_dataset(administrator, hub_server, app, tmp_path):
    commit = hub_server.publish(write_published_dataset(tmp_path / "published"))
    track_file = init_track(URI, tmp_path / "track")
    assert read_scoring(track_file)["splits"]["public"]["dataset"] == f"{URI}@{commit}"

    assert cli_json("track", "validate", track_file)["datasets"][f"{URI}@{commit}"]["episodes"] == 6
    assert len(cli_json("track", "apply", track_file)["changes"]) == 3

    unzipped = write_unzipped_dataset(tmp_path / "unzipped")
    track_file.write_text(track_file.read_text().replace(f"{URI}@{commit}", str(unzipped)))
    assert cli_json("track", "apply", track_file)["changes"] == []
    assert len(hub_server.downloads) == len(set(hub_server.downloads))


def test_validate_names_line_when_hub_uri_is_malformed(tmp_path):
    cli_json("track", "init", tmp_path / "track.yaml")
    text = (tmp_path / "track.yaml").read_text()
    (tmp_path / "track.yaml").write_text(text.replace("data/public", "hf://owner/name"))

    assert "does not name a dataset" in run_cli("track", "validate", tmp_path).stderr


def test_api_sends_no_request_to_hub_when_settings_name_uri(
    organizer, demo_track, hub_server, tmp_path
):
    hub_server.publish(write_published_dataset(tmp_path / "published"))
    settings = demo_track.settings()
    settings["phases"][0]["scoring"]["splits"]["public"]["dataset"] = URI

    response = organizer.put("/api/v1/tracks/demo/settings", json=settings)

    assert (response.status_code, "Import it first" in response.json["message"]) == (422, True)
    assert hub_server.requests == []


def test_track_commands_require_dropping_episode_when_video_is_missing(administrator, tmp_path):
    dataset = tiny_dataset(tmp_path / "data", "q", salt=9, videos=6)
    track_file = init_track(dataset, tmp_path / "track")
    episode_id = read_scoring(track_file)["splits"]["public"]["only"][0]
    (dataset / f"videos/{episode_id}.mp4").unlink()

    for command in ("validate", "apply"):
        failure = run_cli("track", command, track_file)
        assert failure.returncode == 1
        assert f"add '{episode_id}' to scoring.options.dropped" in failure.stderr
    text = track_file.read_text()
    track_file.write_text(text.replace("options:\n", f"options:\n        dropped: {episode_id}\n"))

    public = cli_json("track", "validate", track_file)["projections"]["dev"]["public"]
    assert public["episodes"] == 2
    assert len(cli_json("track", "apply", track_file)["changes"]) == 2


def test_init_drops_episode_when_video_is_missing(tmp_path, caplog):
    dataset = write_published_dataset(tmp_path / "data", MISSING_VIDEO)

    track_file = init_track(dataset, tmp_path / "track")

    assert read_scoring(track_file)["options"]["dropped"] == [MISSING_VIDEO]
    assert "1 episode(s) have no footage" in caplog.text
    summary = cli_json("track", "validate", track_file)["datasets"]["../data"]
    assert (summary["episodes"], summary["missing_episodes"]) == (5, [MISSING_VIDEO])


def test_upload_rejects_dataset_when_all_videos_are_missing(organizer, tmp_path):
    dataset = tiny_dataset(tmp_path / "data", "q", salt=9)
    shutil.rmtree(dataset / "videos")

    response = organizer.post(f"{DATASETS}?name=data", data=zip_of(dataset))

    assert response.status_code == 422
    assert response.json["problems"][0].startswith("videos/q-1.mp4 (id q-1): q-1.mp4 is missing")


def test_upload_rejects_dataset_when_subset_has_no_gold(organizer, tmp_path):
    dataset = write_published_dataset(tmp_path / "data")
    (dataset / "TV/anno.json").unlink()

    response = organizer.post(f"{DATASETS}?name=data", data=zip_of(dataset))

    assert response.json["problems"][0].startswith("TV: it has videos but no anno.json")


def move_span_past_end(records):
    records[0]["answer"][1]["reply_timespan"] = [20, 28]


def test_validate_rejects_gold_past_end_of_video(tmp_path):
    dataset = tiny_dataset(tmp_path / "data", "q", salt=9, videos=3)
    edit_gold(dataset, move_span_past_end)

    failure = run_cli("track", "validate", init_track(dataset, tmp_path / "track"))

    assert failure.returncode == 1
    assert "'q-1', span 2 is from 20 s to 28 s, but q-1.mp4 is only 4 s long" in failure.stderr


def test_apply_track_accepts_gold_past_end_only_when_dropped(demo_track):
    edit_gold(demo_track.folders["public"], move_span_past_end)
    version = demo_track.add_dataset(demo_track.folders["public"])

    with pytest.raises(InputError, match="only 4 s long"):
        use_public_dataset(demo_track, version)
    use_public_dataset(demo_track, version, dropped=["public-1, span 2"])

    assert len(demo_track.task("public").episodes()) == 2


def test_apply_track_accepts_changes_when_stored_gold_is_past_end(demo_track):
    edit_gold(demo_track.folders["public"], move_span_past_end)
    version = demo_track.add_dataset(demo_track.folders["public"])
    with mock.patch.object(split_rules, "list_gold_errors", return_value=[]):
        use_public_dataset(demo_track, version)

    use_public_dataset(demo_track, version, omega=0.25)

    assert demo_track.task("public").options.omega == 0.25
    assert len(demo_track.task("public").episodes()) == 2


def test_track_commands_report_damaged_video_once(administrator, tmp_path, caplog):
    dataset = tiny_dataset(tmp_path / "data", "q", salt=9, videos=3)
    damage_packets(numbered_video(dataset / "videos/q-1.mp4", 4), [1])
    track_file = init_track(dataset, tmp_path / "track")

    warnings = cli_json("track", "validate", track_file)["warnings"]
    result = run_cli("track", "apply", track_file)

    assert sum("packets are damaged" in warning for warning in warnings) == 1
    assert (result.returncode, (result.stderr + caplog.text).count("packets are damaged")) == (0, 1)


@pytest.mark.slow
def test_datasets_page_imports_published_zip_and_lists_missing_video(
    app, demo_track, live_server, page, tmp_path
):
    content = zip_of(write_published_dataset(tmp_path / "data", MISSING_VIDEO))
    sign_in(page, app, demo_track.organizer)
    page.goto(f"{live_server}/tracks/demo/manage/datasets")

    upload = {"name": "published.zip", "mimeType": "application/zip", "buffer": content}
    page.get_by_label("Zip files").set_input_files([upload])
    page.get_by_role("button", name="Import").click()

    assert MISSING_VIDEO in page.get_by_text("has no footage for 1 episode:").inner_text()
    assert "EGO, TV, VAD, WEB" in page.get_by_role("row", name="published").inner_text()


def test_track_commands_read_zip_when_it_links_to_file_without_suffix(administrator, tmp_path):
    (tmp_path / "blob").write_bytes(zip_of(write_published_dataset(tmp_path / "data")))
    (tmp_path / "data.zip").symlink_to("blob")

    track_file = init_track(tmp_path / "data.zip", tmp_path)

    assert read_scoring(track_file)["splits"]["public"]["dataset"] == "data.zip"
    assert run_cli("track", "apply", track_file).returncode == 0
