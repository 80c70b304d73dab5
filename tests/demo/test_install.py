"""The wheel holds the whole product, and asks for exactly the libraries that it uses."""

import ast
import re
import subprocess
import sys
import tomllib
import venv
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.demo import get_scores, run_demo
from tests.support.kit import ROOT

PACKAGE = ROOT / "src" / "proactiveval"
LOADED_BY_OTHERS = {"psycopg", "tzdata"}
"""By SQLAlchemy, from a database's URL, and by zoneinfo."""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    from hatchling.builders.wheel import WheelBuilder

    folder = str(tmp_path_factory.mktemp("wheel"))
    [built] = WheelBuilder(str(ROOT)).build(directory=folder, versions=["standard"])
    return built


def test_the_wheel_holds_every_file_of_the_package(wheel):
    files = {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }

    with zipfile.ZipFile(wheel) as archive:
        shipped = {name.removeprefix("proactiveval/") for name in archive.namelist()}

    assert files <= shipped
    for folder in (
        "platform/templates/",
        "platform/static/",
        "storage/migrations/versions/",
        "evaluation/labels/",
        "bundled/watcher/",
        "kit/templates/every/.dockerignore",
    ):
        assert any(name.startswith(folder) for name in shipped), folder


def imported_modules():
    for file in PACKAGE.rglob("*.py"):
        if not {"templates", "bundled"} & set(file.relative_to(PACKAGE).parts):
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    yield node.module.partition(".")[0]


def test_dependency_lower_bounds_equal_locked_versions():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = re.findall(r"^([\w-]+)==(\S+)", (ROOT / "requirements.lock").read_text(), re.MULTILINE)

    for requirement in map(Requirement, dependencies):
        oldest = min(Version(version) for name, version in pins if name == requirement.name)
        assert f">={oldest}" in map(str, requirement.specifier), requirement


def test_the_declared_libraries_are_the_imported_ones():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    declared = {canonicalize_name(Requirement(line).name) for line in listed}
    providers = packages_distributions()
    outside = set(imported_modules()) - sys.stdlib_module_names - {"proactiveval"}

    used = {name: declared & set(map(canonicalize_name, providers[name])) for name in outside}

    assert [name for name, libraries in used.items() if not libraries] == []
    assert declared.difference(*used.values()) == LOADED_BY_OTHERS


@pytest.mark.long
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_ranks_baselines_when_installed_in_new_environment(
    source, wheel, tmp_path, monkeypatch
):
    venv.create(tmp_path / "venv", with_pip=True)
    executables = tmp_path / "venv" / "bin"
    requirement = {"wheel": wheel, "git": f"git+{ROOT.as_uri()}"}[source]
    subprocess.run([executables / "pip", "install", "--quiet", requirement], check=True)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")

    with run_demo(tmp_path, [executables / "proactiveval"]) as (_, client):
        scores = get_scores(client)
        page = client.get("/tracks/demo/phases/dev").text
        stylesheet = client.get(re.search(r'href="([^"]+\.css[^"]*)"', page)[1])

    assert list(scores) == ["watcher", "silent", "talker"]
    assert "watcher" in page and stylesheet.status_code == 200
