"""Detects the pointer files that `git clone` writes when Git LFS is not installed."""

from proactiveval.errors import InputError

LFS_POINTER_PREFIX = b"version https://git-lfs.github.com/spec/"


def reject_lfs_pointer(data: bytes, name: str) -> None:
    """Raise InputError if `data`, the start of the file `name`, is that of a Git LFS pointer."""
    if data.startswith(LFS_POINTER_PREFIX):
        raise InputError(
            f"{name} is a Git LFS pointer, not the file itself. Install Git LFS, and run "
            "`git lfs pull` in the repository."
        )
