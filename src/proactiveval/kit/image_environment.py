"""Explains failures that come from the variables that the sandbox replaces, above all HOME."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import PurePosixPath
from typing import Any

import docker

from proactiveval.kit.findings import Finding
from proactiveval.kit.image_listing import iterate_files, read_text_file
from proactiveval.sandbox_runner.engine import engine_faults
from proactiveval.sandbox_runner.sandbox import CONTAINER_ENVIRONMENT, HOME

# What base images and package installers leave in a home directory.
DEFAULT_HOME_FILES = (
    *(".bash_history", ".bash_logout", ".bashrc", ".profile", ".python_history", ".wget-hsts"),
    *(".cache/pip", ".cache/uv", ".gnupg", ".npm"),
)


def diagnose_environment(
    client: docker.DockerClient, details: Mapping[str, Any], log: str, *, search: bool
) -> Iterator[Finding]:
    """Yield the findings for a failed trial of the image in `details`.

    The image's home directory is reported if `log` names the sandbox's, or if `search` is set and
    it contains a file that the system may need.
    """
    environment = dict(line.partition("=")[::2] for line in details["Config"].get("Env") or [])
    is_home_in_log = HOME in log
    if search or is_home_in_log:
        with engine_faults("read the image's files"):
            image_home = environment.get("HOME") or _find_user_home(client, details)
            example = _find_home_file(client, details, image_home)
        if image_home != HOME and (example or is_home_in_log):
            yield _describe_replaced_home(image_home, example)
    if replaced := [
        f"{name}={value}"
        for name, value in CONTAINER_ENVIRONMENT.items()
        if name != "HOME" and environment.get(name, value) != value
    ]:
        yield Finding(
            kind="environment_replaced",
            fatal=False,
            cause=f"The sandbox overrides the image's ENV with {', '.join(replaced)}.",
            fix="If the system depends on the image's value, use a variable with another name.",
        )


def _describe_replaced_home(image_home: str, example: PurePosixPath | None) -> Finding:
    consequence = f"`~` does not lead to {example or 'the files there'}"
    return Finding(
        kind="home_replaced",
        fatal=False,
        cause=f"The sandbox replaces HOME, which is {image_home} under `docker run`, with the "
        f"empty directory {HOME}, so {consequence}.",
        fix="Put the files in a directory such as /app/weights, and load them by absolute path. "
        "Point a library's cache there before the step that fills it, as in "
        "`ENV HF_HOME=/app/weights`, and install packages without `pip --user`.",
    )


def _find_user_home(client: docker.DockerClient, details: Mapping[str, Any]) -> str:
    """Return the home directory of the image's USER in its /etc/passwd, as the runtime does."""
    user = (details["Config"].get("User") or "").partition(":")[0] or "0"
    for line in read_text_file(client, details, "/etc/passwd").splitlines():
        match line.split(":"):
            case [name, _, user_id, _, _, home, *_] if user in (name, user_id):
                return home
    return "/root" if user in ("0", "root") else "/"


def _find_home_file(
    client: docker.DockerClient, details: Mapping[str, Any], home: str
) -> PurePosixPath | None:
    # A user without a home directory gets /, whose files say nothing about HOME.
    if home == "/":
        return None
    default_paths = [PurePosixPath(home, name) for name in DEFAULT_HOME_FILES]
    with closing(iterate_files(client, details, home)) as paths:
        return next((p for p in paths if not any(map(p.is_relative_to, default_paths))), None)
