"""Downloads a dataset from the Hugging Face Hub. Only commands and the Python API use this."""

import glob
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

from huggingface_hub import constants, errors, parse_hf_uri, snapshot_download
from huggingface_hub.utils import tqdm

from proactiveval.errors import InputError, PlatformFault
from proactiveval.progress import Progress

URI_FORMAT = "hf://datasets/OWNER/NAME[@REVISION][/PATH]"
BYTES_BAR_NAME = "huggingface_hub.snapshot_download"
LOGIN_HINT = "run `hf auth login` or set HF_TOKEN"


class HubDataset:
    """The first download pins the revision, so that gold and footage are of one commit."""

    def __init__(self, uri: str) -> None:
        try:
            self._uri = parse_hf_uri(uri)
        except errors.HfUriError as error:
            raise InputError(f"{uri!r} is not of the form {URI_FORMAT}. {error}") from None
        if self._uri.type != "dataset":
            raise InputError(f"{uri!r} does not name a dataset. Write {URI_FORMAT}.")
        if ".." in self._uri.path_in_repo.split("/"):
            raise InputError(f"The path in {uri!r} may not contain '..'.")
        self._original_uri = uri

    @property
    def uri(self) -> str:
        """After a download, it names the commit."""
        return self._uri.to_uri()

    @property
    def is_archive(self) -> bool:
        return self._uri.path_in_repo.lower().endswith(".zip")

    def download(self, progress: Progress, skip_patterns: Sequence[str] = ()) -> Path:
        """Return the URI's path in the Hub cache, without the files that match `skip_patterns`."""
        path = self._uri.path_in_repo.strip("/")
        patterns = [glob.escape(path), f"{glob.escape(path)}/*"] if path else ["*"]
        local_path = self._download_snapshot(patterns, skip_patterns, progress) / path
        if not local_path.exists():
            raise InputError(f"{self._original_uri} has no dataset files. Check the path.")
        return local_path

    def download_directories(self, directories: Iterable[Path], progress: Progress) -> None:
        """Download everything in `directories`, which are in the snapshot of a `download`."""
        names = (directory.relative_to(self._snapshot).parts for directory in directories)
        patterns = sorted("/".join([*map(glob.escape, parts), "*"]) for parts in names)
        self._download_snapshot(patterns, (), progress)

    def _download_snapshot(
        self, patterns: list[str], skip_patterns: Sequence[str], progress: Progress
    ) -> Path:
        uri, stage = self._original_uri, "Downloading gold (MB)"
        try:
            snapshot = snapshot_download(
                self._uri.id,
                repo_type="dataset",
                revision=self._uri.revision,
                allow_patterns=patterns,
                ignore_patterns=list(skip_patterns),
                tqdm_class=_make_bar_type(progress, stage if skip_patterns else "Downloading (MB)"),
            )
        except errors.GatedRepoError as error:
            raise InputError(
                f"{uri} is gated. Request access at {constants.ENDPOINT}/datasets/{self._uri.id}, "
                f"then {LOGIN_HINT}."
            ) from error
        except errors.RevisionNotFoundError as error:
            raise InputError(
                f"{uri} has no revision {self._uri.revision!r}. Name a branch, tag or commit."
            ) from error
        except (errors.LocalEntryNotFoundError, errors.HTTPError) as error:
            # The Hub responds to an unknown name with 401, which a mirror passes on unlabeled.
            if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (
                401,
                404,
            ):
                raise InputError(
                    f"{uri} does not exist or is private. Check the name, or {LOGIN_HINT}."
                ) from error
            cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
            raise PlatformFault(
                f"Cannot download {uri} from {constants.ENDPOINT}, and the cache does not have all "
                f"of the files that are needed. {cause}. Check the network, HF_TOKEN and "
                "HF_HUB_OFFLINE, or set HF_ENDPOINT to a mirror."
            ) from error
        self._snapshot = Path(snapshot)
        self._uri = replace(self._uri, revision=self._snapshot.name)
        return self._snapshot


def _make_bar_type(progress: Progress, stage: str) -> type[tqdm]:
    """Return a progress bar class that draws nothing, and reports bytes to `progress`."""

    class ForwardingBar(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            self._counts_bytes = kwargs.get("name") == BYTES_BAR_NAME
            super().__init__(*args, **kwargs | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            with self.get_lock():
                self.n += n or 0
            if self._counts_bytes:
                progress(stage, ceil(self.n / 1e6), ceil((self.total or 0) / 1e6))

    return ForwardingBar
