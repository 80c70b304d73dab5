"""The requirement on the operating system of the features that cannot run on Windows."""

import os

from proactiveval.errors import InputError


def require_posix(feature: str) -> None:
    """Raise `InputError` on Windows. Call it before importing the modules that `feature` needs."""
    if not hasattr(os, "fork"):
        raise InputError(
            f"{feature} needs Linux. On Windows, install proactiveval in WSL (`wsl --install`) "
            "and run it there. `init`, `score`, `login` and `submit` work without WSL."
        )
