"""Prediction files. One file answers every split whose inputs teams can download."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from proactiveval.competition.config import ScoringConfig
from proactiveval.competition.datasets import task_for
from proactiveval.competition.site import Site
from proactiveval.errors import Conflict
from proactiveval.evaluation.prediction_archive import extract_predictions
from proactiveval.leaderboard.ranking import Entries
from proactiveval.sandbox_runner.transcript import Transcript
from proactiveval.storage.tables.tracks import Split, Track
from proactiveval.submissions.prediction_size import LARGEST_FILE, check_prediction_size


def predicted_splits(config: ScoringConfig) -> list[Split]:
    return Entries.PREDICTIONS.splits(config)


def store_predictions(site: Site, track: Track, config: ScoringConfig, stream: IO[bytes]) -> str:
    """Checks the file and gives its digest. An InputError lists each bad line."""
    tasks = [task_for(site, track, config, split) for split in predicted_splits(config)]
    if not tasks:
        raise Conflict("This phase has no inputs to download, so it takes no prediction files.")
    # Other subsets of a data set may be hidden, and an error would name their ids.
    items = [item for task in tasks for item in task.items]
    items += [item for task in tasks for item in task.left_out if item.id in task.options.dropped]
    with _scratch_file(site) as path:
        check_prediction_size(path.write_bytes(stream.read(LARGEST_FILE + 1)))
        with extract_predictions(path, LARGEST_FILE) as extracted_path:
            for _ in tasks[0].benchmark.read_predictions(extracted_path, items):
                pass
        return site.blobs("files").put_file(path)


def stored_predictions(
    site: Site, track: Track, config: ScoringConfig, split: Split, digest: str
) -> list[Transcript]:
    """The part of an accepted file that answers one split."""
    tasks = {each: task_for(site, track, config, each) for each in predicted_splits(config)}
    known = [item for task in tasks.values() for item in (*task.left_out, *task.items)]
    wanted = {item.id for item in tasks[split].items}
    with _scratch_file(site) as path:
        site.blobs("files").fetch(digest, path)
        with extract_predictions(path, LARGEST_FILE) as extracted_path:
            found = tasks[split].benchmark.read_predictions(extracted_path, known)
            return [transcript for transcript in found if transcript.episode_id in wanted]


@contextmanager
def _scratch_file(site: Site) -> Iterator[Path]:
    with TemporaryDirectory(dir=site.settings.folder("scratch")) as folder:
        yield Path(folder) / "predictions.jsonl"
