"""Turns a judge's response into a verdict, and defines the request that tests a judge's setup."""

from proactiveval.judges.encoding import parse_verdict
from proactiveval.judges.judge import CallFailed, Cause, Reply
from proactiveval.judges.request import Coverage, JudgeRequest, V

TRIAL_REQUEST = JudgeRequest(
    "Give coverage 2 if the answer says what the reference says, 1 if part of it, and else 0.",
    {"reference": "A ball rolls.", "answer": "A ball rolls."},
    Coverage,
)
"""It contains no text from a dataset or a team, so only the judge's setup can make it fail."""
TRIAL_COVERAGE = 2


def validate_reply(schema: type[V], reply: Reply) -> V:
    """Return the verdict in `reply`. Raise CallFailed if it has none that fits `schema`."""
    if reply.flaw:
        raise CallFailed(Cause.BAD_REPLY, reply.flaw, may_be_setup_error=reply.is_truncated)
    if not reply.text.strip():
        raise CallFailed(Cause.BAD_REPLY, "its reply was empty")
    try:
        return parse_verdict(schema, reply.text)
    except ValueError as error:
        raise CallFailed(
            Cause.BAD_REPLY,
            "its reply was malformed",
            detail=str(error),
            hint=reply.schema_hint,
            may_be_setup_error=True,
        ) from None
