"""Lists an image's files. It may hold tens of gigabytes, so their contents are left unread."""

import io
import json
import stat
import tarfile
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import docker
from docker.errors import APIError, NotFound
from docker.types import LogConfig

from proactiveval.progress import Progress
from proactiveval.sandbox_runner.confinement import SCRATCH, declared_volumes
from proactiveval.sandbox_runner.limits import MB
from proactiveval.sandbox_runner.owners import owner_labels, remove_container

SEARCHING = "Searching the image (MB)"
LISTER = Path(__file__).with_name("list_files.py")


class Listed(NamedTuple):
    path: PurePosixPath
    mode: int
    uid: int
    gid: int


def restricted_files(
    client: docker.DockerClient, details: Mapping[str, Any], progress: Progress
) -> list[Listed]:
    """At least those that are closed to someone or lie in scratch space, and their folders."""
    total = details["Size"] // MB + 1
    progress(SEARCHING, 0, total)
    with _container(client, details) as container:
        listed = _listed_from_inside(client, container)
        if listed is None:
            listed = []
            for entry in _archived(client, container, "/"):
                progress(SEARCHING, min(entry.offset // MB, total - 1), total)
                mode = entry.mode | (stat.S_IFDIR if entry.isdir() else 0)
                listed.append(Listed(PurePosixPath("/", entry.name), mode, entry.uid, entry.gid))
    progress(SEARCHING, total, total)
    return sorted(listed)


def files_under_volumes(client: docker.DockerClient, details: Mapping[str, Any]) -> list[str]:
    """The first file of each VOLUME that has any."""
    first_paths: list[str] = []
    for volume in declared_volumes(details["Config"]):
        with closing(iterate_files(client, details, volume)) as paths:
            first_paths += map(str, islice(paths, 1))
    return first_paths


def iterate_files(
    client: docker.DockerClient, details: Mapping[str, Any], directory: str
) -> Generator[PurePosixPath, None, None]:
    """Yield the files below `directory`. Their contents are transferred too, so stop early."""
    with (
        _container(client, details) as container,
        closing(_archived(client, container, directory)) as entries,
    ):
        for entry in entries:
            if not entry.isdir():
                yield PurePosixPath(directory).parent / entry.name


def read_text_file(client: docker.DockerClient, details: Mapping[str, Any], path: str) -> str:
    """Return the content of the small file at `path`, or "" if it is not a regular file."""
    with _container(client, details) as container:
        try:
            chunks, _ = client.api.get_archive(container, path)
        except NotFound:
            return ""
        with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
            entry = archive.getmembers()[0]
            file = archive.extractfile(entry) if entry.isfile() else None
            return file.read().decode(errors="replace") if file else ""


@contextmanager
def _container(client: docker.DockerClient, details: Mapping[str, Any]) -> Iterator[str]:
    host = client.api.create_host_config(
        # A tmpfs keeps the engine from copying a VOLUME's files.
        tmpfs=dict.fromkeys(declared_volumes(details["Config"]), ""),
        network_mode="none",
        read_only=True,
        cap_drop=["ALL"],
        cap_add=["DAC_OVERRIDE"],
        security_opt=["no-new-privileges"],
        log_config=LogConfig(type="json-file"),
    )
    container = client.api.create_container(
        details["Id"],
        entrypoint=["python3", "-I", "-S", "-c", LISTER.read_text()],
        command=list(SCRATCH),
        user="0:0",
        healthcheck={"test": ["NONE"]},
        labels=owner_labels(""),
        host_config=host,
    )["Id"]
    try:
        yield container
    finally:
        remove_container(client, container)


def _listed_from_inside(client: docker.DockerClient, container: str) -> list[Listed] | None:
    """None for an image with no Python, which has to be read from end to end."""
    try:
        client.api.start(container)
    except APIError:
        return None
    if client.api.wait(container)["StatusCode"]:
        return None
    rows = map(json.loads, client.api.logs(container, stderr=False).splitlines())
    return [Listed(PurePosixPath(path), *rights) for path, *rights in rows]


def _archived(
    client: docker.DockerClient, container: str, path: str
) -> Generator[tarfile.TarInfo, None, None]:
    api = client.api
    address = f"{api.base_url}/v{api.api_version}/containers/{container}/archive"
    plain = {"Accept-Encoding": "identity"}
    with api.get(address, params={"path": path}, headers=plain, stream=True) as response:
        if response.status_code == 404:
            return
        response.raise_for_status()
        with tarfile.open(fileobj=response.raw, mode="r|", bufsize=64 * 1024) as archive:
            yield from archive
