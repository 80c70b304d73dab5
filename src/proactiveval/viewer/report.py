"""The viewer as files that open from disk.

A page from disk may load scripts and pictures and nothing else, so each episode is a script
and each frame a file.
"""

import shutil
from collections.abc import Mapping, Sequence
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

from filelock import FileLock
from jinja2 import Environment, PackageLoader
from pydantic import ByteSize, Field

from proactiveval.evaluation.result import Result
from proactiveval.evaluation.task import Task
from proactiveval.media.frames import Frames
from proactiveval.progress import Progress, unwatched
from proactiveval.sandbox_runner.transcript import Transcript
from proactiveval.settings import EnvironmentSettings
from proactiveval.viewer.data import ReplayIndex, by_points_lost, listed, replay_episode

PAGE = "report.html"
FILES = "report-files"
STAGE = "Writing the report"
FILE_COST = 16_000
"""The least that a frame counts towards the limit: many tiny files are slow to write too."""


class ReportSettings(EnvironmentSettings):
    report_frames: ByteSize = Field(
        ByteSize(10**9),
        description="How much a report's frames may take. Episodes that lost most get them first.",
    )


def write_report(
    folder: Path,
    task: Task,
    transcripts: Mapping[str, Transcript],
    result: Result,
    *,
    with_frames: bool,
    progress: Progress = unwatched,
) -> Path:
    """Writes a page and a folder of its files into `folder`, and returns the page."""
    episodes = by_points_lost(
        [listed(n, item, [result.grades[item.id].lost]) for n, item in enumerate(task.items)]
    )
    frames = [episode.frames for episode in task.episodes(progress)] if with_frames else []
    kept = _within_limit([frames[episode.number] for episode in episodes] if frames else [])
    root = folder / FILES
    # Two runs that score the same prediction file write to the same directory.
    with FileLock(root / ".lock"):
        _clear(root, kept)
        address_of = cache(partial(_write_frames, root))
        for number, item in enumerate(task.items):
            shown = frames[number] if frames and frames[number].key in kept else None
            run = transcripts.get(item.id), result.grades[item.id]
            frames_url = address_of(shown) if shown else None
            episode = replay_episode(number, item, [run], shown, frames_url)
            script = f"receiveEpisode({episode.model_dump_json()});\n"
            (root / "episodes" / f"{number}.js").write_text(script, encoding="utf-8")
            progress(STAGE, number + 1, len(episodes))
        for asset in (files(__package__) / "static").iterdir():
            (root / asset.name).write_bytes(asset.read_bytes())
    templates = Environment(loader=PackageLoader(__package__), autoescape=True)
    page = templates.get_template("replay_report.html").render(
        files=FILES,
        benchmark=task.benchmark,
        summary=result.summary,
        frameless=sum(pack.key not in kept for pack in frames),
        index=ReplayIndex(
            systems=["System"], episodes=episodes, episode_url=f"{FILES}/episodes/NUMBER.js"
        ),
    )
    (folder / PAGE).write_text(page, encoding="utf-8", errors="replace")
    return folder / PAGE


def _within_limit(wanted: Sequence[Frames]) -> set[str]:
    room = int(ReportSettings().report_frames)
    kept = set()
    for key, frames in {frames.key: frames for frames in wanted}.items():
        size = max(frames.path.stat().st_size, FILE_COST * len(frames))
        if size <= room:
            kept.add(key)
            room -= size
    return kept


def _clear(root: Path, kept: set[str]) -> None:
    """Removes an earlier report, but for the frames that this one would write again."""
    for old in [*root.glob("episodes"), *root.glob("frames/*")]:
        if old.name not in kept:
            shutil.rmtree(old) if old.is_dir() else old.unlink()
    (root / "episodes").mkdir(parents=True)


def _write_frames(root: Path, frames: Frames) -> str:
    """Once for each video, whole or not at all. Returns their address."""
    folder = root / "frames" / frames.key
    with frames.open() as reader:
        # Browsers go by a picture's content, so one ending serves a folder of mixed formats.
        ending = reader.read(0).format
        if not folder.exists():
            unfinished = folder.with_suffix(".partial")
            unfinished.mkdir(parents=True)
            for index in range(len(frames)):
                (unfinished / f"{index}.{ending}").write_bytes(reader.read(index).data)
            unfinished.rename(folder)
    return f"{FILES}/frames/{frames.key}/INDEX.{ending}"
