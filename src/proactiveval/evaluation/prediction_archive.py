"""Prediction files that are submitted as a zip archive."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from proactiveval.benchmarks.files import LARGEST_FILE
from proactiveval.benchmarks.folders import find_files
from proactiveval.errors import InputError, TooLarge
from proactiveval.evaluation.zipped import unpack

MAX_MEMBER_COUNT = 1000
ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
OFFICE_MEMBERS = {"[Content_Types].xml", "META-INF/manifest.xml"}


@contextmanager
def extract_predictions(path: Path, max_bytes: int = LARGEST_FILE) -> Iterator[Path]:
    """Yield `path` itself or, if it is a zip archive, a temporary copy of its contents.

    That is the archive's only JSON or JSON Lines file, or else a directory. An archive that
    would extract to more than `max_bytes` raises `TooLarge` before anything is written.
    """
    if not _is_zip_file(path):
        yield path
        return
    _check_members(path, max_bytes)
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory) / path.name
        unpack(path, directory)
        files = find_files(directory, lambda name: name.endswith((".json", ".jsonl")))
        if not files:
            raise InputError(
                "The zip archive contains no .jsonl or .json file. Add the prediction file to it."
            )
        yield files[0] if len(files) == 1 else directory


def _is_zip_file(path: Path) -> bool:
    """Check the signature, because uploads have no file name and may be truncated."""
    try:
        with path.open("rb") as file:
            return file.read(4) in ZIP_SIGNATURES
    except OSError:  # A directory, or an error that the benchmark's reader reports.
        return False


def _check_members(path: Path, max_bytes: int) -> None:
    try:
        with ZipFile(path) as archive:
            members = archive.infolist()
    except (BadZipFile, NotImplementedError, UnicodeError) as error:
        raise InputError(f"The zip archive is corrupt ({error}). Create it again.") from None
    if any(member.filename in OFFICE_MEMBERS for member in members):
        raise InputError(
            "The file is a spreadsheet or another Office document. Write the predictions as "
            "JSON Lines, with one object for each question."
        )
    # zipfile never extracts more than a member's declared size.
    if len(members) > MAX_MEMBER_COUNT or sum(member.file_size for member in members) > max_bytes:
        raise TooLarge(
            f"A zip archive of predictions may contain at most {MAX_MEMBER_COUNT:,} files and "
            f"{max_bytes >> 20} MB uncompressed. Include only the prediction files."
        )
