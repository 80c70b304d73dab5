"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from proactiveval.errors import InputError

JUDGING = "Judging"
DATASET_HELP = "A dataset's directory, its zip, or hf://datasets/OWNER/NAME[@REVISION]"

Benchmark = Annotated[
    str, Option(help="proactiveval, p3ibench, ipibench, svibench or an installed one.")
]
Judge = Annotated[
    str | None,
    Option(
        help="gemini, gemini:MODEL, openai:MODEL or local. "
        "The default is gemini if GEMINI_API_KEY is set, else local.",
        rich_help_panel=JUDGING,
    ),
]
Subsets = Annotated[list[str] | None, Option("--subset", help="Only this subset; repeatable.")]
Scoring = Annotated[
    list[str] | None,
    Option(
        "--option",
        metavar="NAME=VALUE",
        help="A scoring option, such as omega=0, dropped=ID or coverage_prompt=@FILE; repeatable.",
        rich_help_panel=JUDGING,
    ),
]
Budget = Annotated[
    list[str] | None,
    Option(
        "--budget",
        metavar="NAME=VALUE",
        help="The most that the judge may use: calls=N or tokens=N.",
        rich_help_panel=JUDGING,
    ),
]
Concurrency = Annotated[
    int | None,
    Option(min=1, help="The most judge requests at once.", rich_help_panel=JUDGING),
]
FailedShare = Annotated[
    float, Option(min=0, max=1, help="With a greater share of failed episodes there is no score.")
]
LocalSite = Annotated[
    bool, Option("--local", help="Use this machine's own site, even after `login`.")
]
ActingAs = Annotated[
    str | None, Option("--as", metavar="EMAIL", help="Act on this machine's site as this account.")
]


def named_values(pairs: list[str] | None) -> dict[str, Any]:
    """NAME=VALUE pairs. A value that starts with @ is read from that file."""
    from proactiveval.benchmarks.files import read_text

    values: dict[str, str] = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{pair!r} has no value. Write NAME=VALUE.")
        if value.startswith("@"):
            value = "\n".join(read_text(Path(value[1:]), value[1:]).splitlines())
        name = name.strip().replace("-", "_")
        # `dropped` takes a name a line, and may be given again to add one.
        earlier = values.get(name, "") if name == "dropped" else ""
        values[name] = f"{earlier}\n{value.strip()}".strip()
    return values
