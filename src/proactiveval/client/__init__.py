"""The participant's side of the API. It imports neither the database nor the web framework."""

import sys

# httpx would load its own command line, with Click and Rich, which is half of its import time.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
