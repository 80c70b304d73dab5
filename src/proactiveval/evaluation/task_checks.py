"""Checks of a dataset that apply when it is first used.

They are separate from loading, so that a track that was accepted without them keeps running.
"""

import logging
from pathlib import Path

from proactiveval.benchmarks.base import WholeEpisodeOptions, span_name
from proactiveval.errors import InputError
from proactiveval.evaluation.task import Task, describe_drop
from proactiveval.progress import Progress, unwatched

# Published spans end 1 s after their event, which may itself end with the video.
MAX_SPAN_OVERRUN_SECONDS = 5.0

logger = logging.getLogger(__name__)


def check_footage(task: Task, progress: Progress = unwatched) -> None:
    """Prepare the frames, log each damaged video, and reject gold past the end of its video."""
    if errors := list_gold_errors(task, progress):
        raise InputError("Some gold lies past the end of its video:", errors)
    for warning in list_damage_warnings(task):
        logger.warning("%s", warning)


def list_gold_errors(task: Task, progress: Progress = unwatched) -> list[str]:
    """Describe each span that is not dropped and does not fit in its decoded video."""
    dropped = set(task.options.dropped)
    can_drop_spans = not isinstance(task.options, WholeEpisodeOptions)
    errors = []
    for item, episode in zip(task.items, task.episodes(progress), strict=True):
        duration = episode.frames.duration
        for index, (start, end) in enumerate(item.spans):
            name = span_name(item.id, index)
            # A directory of frames ends up to one interval before its source video.
            starts_in_video = start <= duration + task.benchmark.interval
            if name in dropped or (starts_in_video and end <= duration + MAX_SPAN_OVERRUN_SECONDS):
                continue
            times = f"at {start:g} s" if start == end else f"from {start:g} s to {end:g} s"
            errors.append(
                f"Episode {item.id!r}, span {index + 1} is {times}, but {item.footage.path.name} "
                f"is only {round(duration, 2):g} s long. Replace the video, correct the gold, or "
                f"{describe_drop(name if can_drop_spans else item.id)}."
            )
    return errors


def list_damage_warnings(task: Task) -> list[str]:
    """Describe each video that plays despite damage, once however many episodes use it."""
    videos = {
        episode.frames.source_digest: (item.footage.path.name, episode.frames)
        for item, episode in zip(task.items, task.episodes(), strict=True)
    }
    return [
        f"{name}: {damage}. It plays with the damage concealed; replace it if you can."
        for name, frames in videos.values()
        if (damage := task.store.read_damage(frames))
    ]


def list_unread_files(task: Task, path: Path) -> list[str]:
    """Describe the parts of the dataset at `path` that its benchmark's reader did not load."""
    find_unread_files = getattr(task.benchmark, "find_unread_files", None)
    if find_unread_files is None or not path.is_dir():
        return []
    return list(find_unread_files(path.absolute(), [*task.items, *task.left_out]))
