"""Every released command, flag, environment variable and route still exists."""

import json

from typer.main import get_command

from proactiveval.cli import build_app
from tests.support.environment import list_environment_variables
from tests.support.release import FIXTURE_DIRECTORY

RELEASED = json.loads((FIXTURE_DIRECTORY / "interfaces.json").read_bytes())


def list_command_lines(command, prefix):
    """Yield each command with its positional arguments, then once with each of its flags."""
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    yield " ".join([prefix, *("ARG" if param.required else "[ARG]" for param in arguments)])
    for param in command.params:
        if param not in arguments:
            suffix = "" if param.is_flag else " VALUE"
            yield from (f"{prefix} {flag}{suffix}" for flag in (*param.opts, *param.secondary_opts))
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from list_command_lines(subcommand, f"{prefix} {name}")


def list_routes(app):
    return {
        f"{method} {rule.rule}"
        for rule in app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }


def test_released_commands_and_flags_exist():
    command_lines = set(list_command_lines(get_command(build_app()), "proactiveval"))

    assert set(RELEASED["commands"]) - command_lines == set()


def test_released_environment_variables_exist():
    assert set(RELEASED["environment_variables"]) - list_environment_variables() == set()


def test_released_routes_exist(app):
    assert set(RELEASED["routes"]) - list_routes(app) == set()
