"""The `proactiveval` command. Each module in `commands` adds its own, and imports lazily."""

import importlib
import io
import pkgutil
import sys
from typing import Annotated

import typer

from proactiveval import __version__
from proactiveval.cli import commands
from proactiveval.cli.menu import Menu
from proactiveval.errors import ProactivEvalError


def print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"proactiveval {__version__}")
        raise typer.Exit


def declare_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version and exit.", callback=print_version),
    ] = False,
) -> None:
    """Declare the options that precede a command. Their callbacks do the work."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=Menu,
        callback=declare_global_options,
        help="Run, score and rank proactive video assistants.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        app.add_typer(importlib.import_module(module.name).app)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(prog_name="proactiveval")
    except (ProactivEvalError, OSError) as error:
        sys.exit(f"Error: {error}")
