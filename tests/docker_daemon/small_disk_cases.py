"""Cases that fill the daemon's disk. Only test_latest_daemon.py runs them, on a 64 MiB tmpfs."""

import secrets

import pytest

from proactiveval.errors import PlatformFault
from proactiveval.images.engine_cache import EngineCache
from proactiveval.images.loading import loaded_image
from tests.support.images import TinyImage, lone_team, stored_image

MB = 10**6
# The message is longer than the part that is shown, and imitates an error of the image.
LONG_PATH = "/".join(["a: not a directory" * 10] * 10)


@pytest.fixture
def load_image(site, docker_engine, monkeypatch):
    monkeypatch.setenv("PROACTIVEVAL_ENGINE_RESERVE", "1MB")
    team = lone_team(site)

    def load(size):
        image = TinyImage([{LONG_PATH: secrets.token_bytes(size)}], compression="none")
        with loaded_image(site, stored_image(site, team, image)) as name:
            return name

    return load


def test_loaded_image_measures_disk_of_image_store(load_image):
    with pytest.raises(PlatformFault, match="Free some space"):
        load_image(40 * MB)


def test_loaded_image_evicts_when_disk_of_image_store_is_short(load_image, docker_engine):
    first, second = load_image(25 * MB), load_image(25 * MB)

    assert not docker_engine.api.images(first)
    assert docker_engine.api.images(second)


@pytest.mark.parametrize("size", [40 * MB, 80 * MB], ids=["unpacking", "receiving"])
def test_loaded_image_raises_platform_fault_when_disk_fills(load_image, monkeypatch, size):
    monkeypatch.setattr(EngineCache, "make_room", lambda self, layers: 0)

    with pytest.raises(PlatformFault, match=r"no space left on device|Broken pipe|reset by peer"):
        load_image(size)
