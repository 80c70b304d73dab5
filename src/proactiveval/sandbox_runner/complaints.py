"""Recognizes the container runtime's errors that the host causes, not the image."""

import re

# An error quotes paths from the image, which a team chooses. Go appends the root cause last, so
# only the end of a message is evidence. gRPC adds its status, and Docker 20.10 a parenthesis.
_HOST_CAUSE = re.compile(
    r"(no space left on device|disk quota exceeded|input/output error|read-only file system"
    r"|cannot allocate memory|out of memory|too many open files( in system)?|signal: \w+"
    r"|unexpected EOF|context canceled|deadline exceeded|not connected|connection reset by peer"
    r"|content digest sha256:[0-9a-f]+:? not found)"
    r"(: unknown|: unavailable)?[\s):]*\Z",
    re.IGNORECASE,
)


def has_host_cause(error_message: str) -> bool:
    """Return whether the complete, untruncated `error_message` ends with a failure of the host."""
    return bool(_HOST_CAUSE.search(error_message))
