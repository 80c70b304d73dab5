"""Datasets in the layout of ProactiveVideoQA: `anno.json` and `videos.zip` for each subset."""

import shutil
from zipfile import ZIP_DEFLATED, ZipFile

from tests.support.evaluations import question, write_gold, write_predictions

VIDEO_SECONDS = 4
# Names and ids have the punctuation of the published ones. A TV video has several questions.
VIDEOS = {
    "EGO": {"0a1b-2c3d-720-1080.mp4": [""]},
    "TV": {"show_frames=show_s01e02_seg02_clip_03.mp4": ["%Q0", "%Q1"]},
    "VAD": {"Accident001_x264.mp4": [""]},
    "WEB": {"-aB_cD3eF4g.52.mp4": [""], "hI5jK6lM7nO.3.mp4": [""]},
}
EPISODE_IDS = [
    video + suffix
    for videos in VIDEOS.values()
    for video, suffixes in videos.items()
    for suffix in suffixes
]


def write_unzipped_dataset(directory):
    from tests.support.videos import numbered_video

    spans = [(1, VIDEO_SECONDS, "a red ball")]
    for salt, (subset, videos) in enumerate(VIDEOS.items(), 20):
        for index, video in enumerate(videos):
            path = directory / subset / "videos" / video
            numbered_video(path, VIDEO_SECONDS, fps=2, salt=salt, start=100 * index)
        records = [
            question(video + suffix, spans, video, duration=VIDEO_SECONDS)
            for video, suffixes in videos.items()
            for suffix in suffixes
        ]
        write_gold(directory / subset, records)
    (directory / "README.md").write_text("# A dataset card\n")
    (directory / ".gitattributes").write_text("*.zip filter=lfs\n")
    return directory


def write_published_dataset(directory, missing_video=None):
    write_unzipped_dataset(directory)
    for subset in VIDEOS:
        if missing_video in VIDEOS[subset]:
            (directory / subset / "videos" / missing_video).unlink()
        zip_videos(directory / subset)
    return directory


def zip_videos(directory, prefix="videos/"):
    """Replace `directory/videos` by `videos.zip`, whose members have zip64 headers."""
    with ZipFile(directory / "videos.zip", "w", ZIP_DEFLATED) as archive:
        for video in sorted((directory / "videos").iterdir()):
            with archive.open(prefix + video.name, "w", force_zip64=True) as member:
                member.write(video.read_bytes())
    shutil.rmtree(directory / "videos")
    return directory


def write_correct_predictions(path):
    return write_predictions(path, {name: [(1, "a red ball")] for name in EPISODE_IDS})


def list_unpacked_videos(home):
    return sorted(path.name for path in home.glob("unpacked/**/*.mp4"))
