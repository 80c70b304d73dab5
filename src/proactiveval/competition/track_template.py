"""Writes a new track file, which may divide one data set into the three splits."""

import json
import logging
import os
import secrets
from collections import defaultdict
from collections.abc import Mapping
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from string import Template
from textwrap import indent

import yaml

from proactiveval.benchmarks.registry import get_benchmark
from proactiveval.competition.dataset_check import DatasetFolder, check_dataset
from proactiveval.competition.names import slugify
from proactiveval.competition.track_file import fetch_dataset_directory, resolve_dataset_path
from proactiveval.errors import Conflict, InputError
from proactiveval.evaluation.sources import DatasetSource, is_hub_uri, parse_hub_uri
from proactiveval.evaluation.task import Task
from proactiveval.progress import Progress, unwatched
from proactiveval.settings import Settings
from proactiveval.storage.columns import now
from proactiveval.storage.tables.tracks import Split

DEVELOPMENT = timedelta(days=60)
FINAL = timedelta(days=14)
PRIVATE_SHARE = 0.3

logger = logging.getLogger(__name__)


def write_template(
    path: Path,
    title: str,
    benchmark: str,
    dataset: DatasetSource | None,
    settings: Settings,
    progress: Progress = unwatched,
) -> dict[Split, int]:
    """Gives each split's episodes, if a data set was divided."""
    if path.exists():
        raise Conflict(f"{path} exists already. Edit it, or name another file.")
    chosen = get_benchmark(benchmark)
    splits: dict[Split, dict[str, object]] = {s: {"dataset": f"data/{s}"} for s in Split}
    parts = {}
    options: dict[str, object] = {
        name: value for name, value in chosen.options() if isinstance(value, float)
    }
    if dataset is not None:
        reference = _make_reference(dataset, path.parent, progress)
        source = reference if is_hub_uri(dataset) else resolve_dataset_path(Path(dataset))
        data = DatasetFolder(
            benchmark, fetch_dataset_directory(source, settings, progress), settings
        )
        summary = check_dataset(data, Path(dataset).name, progress)
        parts = divide(data.whole())
        splits = {split: {"dataset": reference, "only": ids} for split, ids in parts.items()}
        if summary.missing_episodes:
            options["dropped"] = summary.missing_episodes
            logger.warning(
                "%d episode(s) have no footage, and are in no split. %s lists them under "
                "scoring.options.dropped.",
                len(summary.missing_episodes),
                path,
            )
    text = Template(files(__package__).joinpath("track_template.yaml").read_text("utf-8"))
    closes = now() + DEVELOPMENT
    filled = text.substitute(
        {split.value: _block(config, 10) for split, config in splits.items()},
        slug=slugify(title) or "my-track",
        title=json.dumps(title, ensure_ascii=False),
        benchmark=benchmark,
        opens=f"{now():%Y-%m-%d} 09:00 Asia/Shanghai",
        closes=f"{closes:%Y-%m-%d} 23:59 AoE",
        ends=f"{closes + FINAL:%Y-%m-%d} 23:59 AoE",
        options=_block(options, 8) if options else "{}",
        interval=chosen.interval,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(filled.replace(" \n", "\n"), "utf-8")
    return {split: len(ids) for split, ids in parts.items()}


def _make_reference(dataset: DatasetSource, track_directory: Path, progress: Progress) -> str:
    """Return how the track file names `dataset`: a relative path, or a URI with its commit."""
    if not is_hub_uri(dataset):
        return os.path.relpath(resolve_dataset_path(Path(dataset)), track_directory.resolve())
    hub = parse_hub_uri(str(dataset))
    hub.download(progress)
    return hub.uri


def divide(task: Task) -> dict[Split, list[str]]:
    """The shortest video for smoke, and a share of each subset's videos for the private split."""
    task = task.exclude_missing_footage()
    frames = {episode.id: len(episode.frames) for episode in task.episodes()}
    videos: dict[str, list[str]] = defaultdict(list)
    for episode, video in task.videos().items():
        videos[video].append(episode)
    if len(videos) < len(Split):
        raise InputError(
            f"Three splits need three videos that share no footage, and this data set has "
            f"{len(videos)}. Add more, or leave out --dataset and name each split's folder."
        )
    smoke = videos.pop(min(videos, key=lambda video: sum(map(frames.__getitem__, videos[video]))))
    subsets = {item.id: item.subset for item in task.items}
    # Teams may know the ids, so the order must not follow from them.
    order = sorted(videos.values(), key=lambda ids: (subsets[ids[0]], secrets.randbits(64)))
    parts: dict[Split, list[str]] = {Split.SMOKE: smoke, Split.PUBLIC: [], Split.PRIVATE: []}
    for position, ids in enumerate(order):
        is_private = position * PRIVATE_SHARE % 1 < PRIVATE_SHARE - 1e-9
        parts[Split.PRIVATE if is_private else Split.PUBLIC] += ids
    return {split: sorted(ids) for split, ids in parts.items()}


def _block(values: Mapping[str, object], depth: int) -> str:
    lines = [f"{name}: {_flow(value)}" for name, value in values.items()]
    return "\n" + indent("\n".join(lines), " " * depth)


def _flow(value: object) -> str:
    text = yaml.safe_dump(value, default_flow_style=True, allow_unicode=True)
    return text.removesuffix("...\n").strip()
