import re

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from proactiveval import __version__
from proactiveval.cli import build_app


def help_of(*words):
    return CliRunner().invoke(build_app(), [*words, "--help"]).stdout


def test_every_command_is_listed_under_those_who_use_it():
    text = help_of()

    listed = re.findall(r"^│ ([a-z-]+) ", text.partition("To try it")[2], re.MULTILINE)

    assert sorted(listed) == sorted(get_command(build_app()).commands)
    order = ("demo", "For participants", "init", "For organizers", "track", "For operators")
    assert re.search(".*".join(order), text, re.DOTALL)


@pytest.mark.parametrize("words", [(), ("submit",), ("manage", "retry")])
def test_no_option_is_shown_with_a_python_type(words):
    assert not re.search("<bool>|<list", help_of(*words))


def test_version_option_prints_package_version():
    result = CliRunner().invoke(build_app(), ["--version"])

    assert (result.exit_code, result.stdout) == (0, f"proactiveval {__version__}\n")
