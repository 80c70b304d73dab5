"""The competition platform for proactive video assistants."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from proactiveval.api import evaluate, score

__version__ = "0.2.0"
__all__ = ["evaluate", "score"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that the command line starts quickly.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from proactiveval import api

    return getattr(api, name)
