"""Videos that are published as `videos.zip` in place of the directory `videos/`."""

import os
from pathlib import Path

from proactiveval.benchmarks.folders import VIDEO_ARCHIVE, VIDEO_DIRECTORY, Locator
from proactiveval.errors import InputError
from proactiveval.evaluation.zipped import unpacked
from proactiveval.media.footage import Footage, Video
from proactiveval.progress import Progress, unwatched


class VideoArchives:
    """The archives of the dataset in `dataset_directory`, which is never written to."""

    def __init__(self, dataset_directory: Path, cache_directory: Path) -> None:
        self._dataset_directory = dataset_directory
        self._cache_directory = cache_directory

    def resolve_footage(
        self, footage_list: list[Footage], progress: Progress = unwatched
    ) -> list[Footage]:
        """Replace each absent video by its copy from an archive, unpacking only those needed."""
        locators: dict[Path, Locator] = {}
        resolved = []
        for footage in footage_list:
            if archive := self._find_archive(footage):
                if archive not in locators:
                    directory = unpack_videos(archive, self._cache_directory, progress)
                    locators[archive] = Locator(directory.parent)
                name = footage.path.relative_to(archive.with_name(VIDEO_DIRECTORY)).as_posix()
                path = locators[archive].locate(name, (VIDEO_DIRECTORY, ""))
                footage = Video(path) if os.path.lexists(path) else footage
            resolved.append(footage)
        return resolved

    def _find_archive(self, footage: Footage) -> Path | None:
        if not isinstance(footage, Video) or os.path.lexists(footage.path):
            return None
        archives = (
            directory.with_name(VIDEO_ARCHIVE)
            for directory in footage.path.parents
            if directory.name == VIDEO_DIRECTORY
            and directory.parent.is_relative_to(self._dataset_directory)
        )
        return next((archive for archive in archives if archive.is_file()), None)


def unpack_videos(archive: Path, cache_directory: Path, progress: Progress = unwatched) -> Path:
    """Return the directory `videos` that `archive` stands for. An error names the archive."""
    try:
        directory = unpacked(archive, cache_directory, progress)
    except InputError as error:
        raise type(error)(f"{archive.parent.name}/{archive.name}: {error}") from error
    # `videos/` remains if the archive has files beside it, or a directory above it.
    return directory / VIDEO_DIRECTORY if (directory / VIDEO_DIRECTORY).is_dir() else directory
