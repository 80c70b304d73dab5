"""The manual stays in step with the code."""

import re
from pathlib import Path

import pytest

from benchmarks.all import PAGE, SECTION, with_tables
from tests.support.environment import list_environment_variables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_settings_page_lists_exactly_the_environment_variables():
    names = {name.removeprefix("PROACTIVEVAL_") for name in list_environment_variables()}
    page = (ROOT / "docs/settings.md").read_text()
    table = page.partition("## Environment variables")[2].partition("## Limits")[0]
    first_cells = " ".join(re.findall(r"^\|([^|]*)\|", table, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == names


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "baselines/README.md", ROOT / "CHANGELOG.md"],
    ids=lambda page: page.name,
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_code_names_only_pages_that_exist():
    files = [path for part in ("src", "infra", "benchmarks") for path in (ROOT / part).rglob("*")]
    texts = [path.read_bytes() for path in files if path.is_file() and path.suffix != ".pyc"]
    named = {name.decode() for text in texts for name in re.findall(rb"docs/[\w-]+\.md", text)}
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_performance_page_has_a_section_for_each_timing_script():
    scripts = {s.stem for s in ROOT.glob("benchmarks/*.py") if "__main__" in s.read_text()}
    assert {found["script"] for found in SECTION.finditer(PAGE.read_text())} == scripts - {"all"}


@pytest.mark.parametrize("old", ["", "| a |\n|---|\n\n| b |\n|---|\n\n"])
def test_new_figures_replace_only_their_own_sections_tables(old):
    page = "## A (`a`)\n\nHow.\n\n{}## B (`b`)\n\n| kept |\n|---|\n"
    assert with_tables(page.format(old), "a", "| \\1 |\n") == page.format("| \\1 |\n\n")
