"""Each module in tests/support is a plugin that holds one topic's fixtures and builders."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")
pytest_plugins = [
    f"tests.support.{module.stem}" for module in sorted(Path(__file__).parent.glob("support/*.py"))
]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

OUTSIDE_SETTINGS = ("PROACTIVEVAL_", "GEMINI_", "GOOGLE_", "OPENAI_")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow tests, as CI does")
    parser.addoption("--long", action="store_true", help="also those, and the long suites")
    parser.addoption("--no-skips", action="store_true", help="fail a test that skips")


def pytest_configure(config):
    config.addinivalue_line("markers", "docker: set on each test that uses a Docker daemon")
    for name in [name for name in os.environ if name.startswith(OUTSIDE_SETTINGS)]:
        del os.environ[name]


def pytest_itemcollected(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    # The conformance tests request their sandbox fixture by parameter.
    is_conformance_case = any(isinstance(value, str) and value == "docker" for value in parameters)
    if "docker_engine" in item.fixturenames or is_conformance_case:
        item.add_marker("docker")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--long"):
        return
    markers = ["long"] if config.getoption("--slow") else ["long", "slow"]
    left_out = [item for item in items if any(map(item.get_closest_marker, markers))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"This test may not skip here: {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a PROACTIVEVAL_HOME of its own."""
    monkeypatch.setenv("PROACTIVEVAL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def shared_data():
    """Real clips and the authors' scorer's results, which are kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder
