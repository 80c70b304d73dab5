"""How `--help` lists the commands."""

from typing import Any

from typer.core import TyperGroup, TyperOption

AUDIENCES = {
    "To try it": ("demo",),
    "For participants": (
        *("init", "evaluate", "score", "check"),
        *("login", "submit", "status", "images", "name-image"),
    ),
    "For organizers": ("track", "manage", "leaderboard", "audit", "judge"),
    "For operators": ("serve", "worker", "admin", "doctor", "backup", "restore"),
}


class Menu(TyperGroup):
    """Lists commands by who uses them, and in the order in which they are needed."""

    def list_commands(self, ctx: Any) -> list[str]:
        order = [name for names in AUDIENCES.values() for name in names]
        return sorted(self.commands, key=order.index)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for audience, names in AUDIENCES.items():
            for name in names:
                vars(self.commands[name])["rich_help_panel"] = audience
        _name_values(self, ctx)
        return super().parse_args(ctx, args)


def _name_values(command: Any, ctx: Any) -> None:
    """Typer would write `--json <bool>` and `--link <list[str]>`, as if those were to be typed."""
    for option in command.get_params(ctx):
        if isinstance(option, TyperOption) and option.metavar is None:
            option.metavar = "" if option.is_flag else "<str>" if option.multiple else None
    for inner in getattr(command, "commands", {}).values():
        _name_values(inner, ctx)
