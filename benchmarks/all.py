"""Runs the timing scripts that docs/performance.md names, and writes their tables into it."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
# A heading that ends in a script's name, the method's prose, and the tables that follow it.
SECTION = re.compile(
    r"^(?P<prose>## .*\(`(?P<script>\w+)`\)\n(?:[^|#\n].*\n|\n)*)(?:\|.*\n|\n)*", re.MULTILINE
)


def with_tables(page: str, script: str, tables: str) -> str:
    def replaced(section: re.Match[str]) -> str:
        if section["script"] != script:
            return section[0]
        return f"{section['prose']}{tables.strip()}\n\n"

    return SECTION.sub(replaced, page)


def main() -> None:
    known = [section["script"] for section in SECTION.finditer(PAGE.read_text("utf-8"))]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="*", default=known, help=f"some of: {', '.join(known)}")
    parser.add_argument("--quick", action="store_true", help="small inputs; the page is left alone")
    arguments = parser.parse_args()
    if unknown := set(arguments.scripts) - set(known):
        parser.error(f"no such script: {', '.join(unknown)}. Choose from {', '.join(known)}.")

    failed = []
    for number, script in enumerate(arguments.scripts, 1):
        print(f"## {script} ({number} of {len(arguments.scripts)})\n", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{script}", *["--quick"] * arguments.quick]
        run = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=False)
        print(run.stdout, flush=True)
        if run.returncode:
            failed.append(script)
        if not arguments.quick:
            # No old figure may pass for a new one.
            tables = run.stdout or "| The script failed |\n|---|"
            PAGE.write_text(with_tables(PAGE.read_text("utf-8"), script, tables), "utf-8")
    sys.exit(f"These scripts failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
