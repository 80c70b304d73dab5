"""Applies a track file to this machine's site, or through the API to another."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZipFile

import httpx

from proactiveval.cli.output import remark
from proactiveval.cli.sites import own_site
from proactiveval.client.connection import Connection, Refused, Unreachable
from proactiveval.client.credentials import Credentials
from proactiveval.competition.dataset_check import DatasetFolder
from proactiveval.competition.dataset_files import check_paths, digests_of, list_dataset_files
from proactiveval.competition.track_file import TrackFile, apply_file
from proactiveval.errors import InputError
from proactiveval.progress import Progress
from proactiveval.settings import Settings

# A lost connection costs one batch at most.
BATCH_BYTES = 64 * 1024**2
BATCH_FILES = 5000


def apply_here(email: str | None, file: TrackFile, progress: Progress) -> tuple[str, list[str]]:
    with own_site(email) as (site, user):
        track, changes = apply_file(site, user, file, progress)
        return site.url(f"/tracks/{track.slug}"), changes


def apply_there(
    credentials: Credentials, file: TrackFile, progress: Progress
) -> tuple[str, list[str]]:
    with closing(_RemoteTrack(credentials, file.spec.slug, progress)) as remote:
        created = remote.create_if_absent(file)
        add_dataset = partial(remote.add, benchmark=file.spec.benchmark)
        versions = file.for_each_dataset(add_dataset, Settings(), progress)
        settings = file.with_versions(versions).model_dump(mode="json")
        changes = remote.watch("PUT", "/settings", settings)["changes"]
    return f"{credentials.url}/tracks/{file.spec.slug}", [*created, *changes]


class _RemoteTrack(Connection):
    """Every request here is safe to repeat."""

    def __init__(self, credentials: Credentials, slug: str, progress: Progress) -> None:
        super().__init__(credentials, remark)
        self._path = f"/tracks/{slug}"
        self._progress = progress

    def create_if_absent(self, file: TrackFile) -> list[str]:
        try:
            self.api("GET", f"{self._path}/settings")
        except Refused as error:
            if error.status != 404:
                raise
            self.api("POST", "/tracks", json=file.spec.model_dump(mode="json", exclude={"phases"}))
            return [f"Created the track '{file.spec.slug}'."]
        return []

    def add(self, path: Path, name: str, benchmark: str) -> str:
        """Sends the files that the track lacks, and gives the data set's version."""
        data = DatasetFolder(benchmark, path, Settings())
        files = list_dataset_files(data, data.settings.folder("unpacked"), self._progress)
        check_paths(files)
        digests = digests_of(files, self._progress)
        sources = {digest: files[inner] for inner, digest in digests.items()}
        asked = {"digests": list(sources)}
        lacking = self.api("POST", f"{self._path}/datasets/missing", json=asked)["digests"]
        self._send([sources[digest] for digest in lacking])
        manifest = {"name": name, "benchmark": benchmark, "files": digests}
        dataset = self.watch("POST", "/datasets/manifests", manifest)
        for warning in dataset["summary"].get("warnings", ()):
            remark(warning)
        return str(dataset["version"])

    def watch(self, method: str, path: str, body: object) -> Any:
        """Makes a long request, and shows the site's progress meanwhile."""

        def attempt() -> Any:
            with (
                suppress(httpx.RequestError),
                self._http.stream(
                    method,
                    f"/api/v1{self._path}{path}",
                    json=body,
                    headers={"Accept": "application/x-ndjson"},
                ) as response,
            ):
                if not response.is_success:
                    return self.api(method, f"{self._path}{path}", json=body)
                for event in map(json.loads, filter(None, response.iter_lines())):
                    if "result" in event:
                        return event["result"]
                    if "error" in event:
                        raise _refusal(**event["error"])
                    self._progress(event["stage"], event["done"], event["total"])
            raise Unreachable(f"The connection to {self.url} broke")

        return self.patiently(attempt)

    def _send(self, files: list[Path]) -> None:
        sizes = {file: file.stat().st_size for file in files}
        sent, total = 0, sum(sizes.values())
        for batch in _batches(sizes):
            with TemporaryFile(dir=Settings().folder("scratch")) as packed:
                with ZipFile(packed, "w", strict_timestamps=False) as archive:
                    for number, file in enumerate(batch):
                        archive.write(file, str(number))
                self.patiently(partial(self._send_zip, packed))
            sent += sum(sizes[file] for file in batch)
            self._progress("Sending MB", -(-sent >> 20), -(-total >> 20))

    def _send_zip(self, packed: IO[bytes]) -> None:
        packed.seek(0)
        headers = {"Content-Type": "application/zip"}
        self.once("POST", f"/api/v1{self._path}/datasets/files", content=packed, headers=headers)


def _refusal(message: str, problems: list[str]) -> InputError:
    return InputError(message.partition("\n")[0], [] if problems == [message] else problems)


def _batches(sizes: Mapping[Path, int]) -> Iterator[list[Path]]:
    batch: list[Path] = []
    filled = 0
    for file, size in sizes.items():
        if batch and (filled + size > BATCH_BYTES or len(batch) == BATCH_FILES):
            yield batch
            batch, filled = [], 0
        batch.append(file)
        filled += size
    if batch:
        yield batch
