"""Stored images reach a real engine."""

import io
import secrets
import shutil
import tarfile
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from proactiveval.errors import Failure, InputError, PlatformFault, Stopped, SystemFault
from proactiveval.images import image_store, loading
from proactiveval.images.engine_cache import EngineCache
from proactiveval.images.image_store import find_image_directory
from proactiveval.images.importing import import_archive
from proactiveval.images.loading import loaded_image
from proactiveval.sandbox_runner.complaints import has_host_cause
from proactiveval.sandbox_runner.engine import has_containerd_store
from tests.support.images import TinyImage, lone_team, resolved, sha, stored_image, tar_of

MB = 10**6


@pytest.fixture
def team(site, docker_engine):
    return lone_team(site)


def layer(size=10):
    return tar_of({secrets.token_hex(8): secrets.token_bytes(size)})


def load(site, digest):
    """The megabytes that were sent to the engine."""
    sent = [0]
    with loaded_image(site, digest, lambda stage, done, total: sent.append(done)):
        return sent[-1]


def cached(site, engine):
    return {image.digest for image in EngineCache(site.settings, engine).images()}


def test_the_engine_gets_our_name_and_never_the_archives(site, team, docker_engine):
    their_tag = f"theirs-{secrets.token_hex(6)}:latest"
    image = TinyImage([layer()])
    digest = import_archive(site, team, io.BytesIO(image.archive(their_tag)))

    with loaded_image(site, digest) as name:
        loaded = docker_engine.api.inspect_image(name)

    assert loaded["RepoTags"] == [name]
    assert loaded["RootFS"]["Layers"] == [sha(image.layers[0])]
    assert loaded["Config"]["Cmd"] == ["python3", "/app/system.py"]
    assert not docker_engine.api.images(their_tag)


def test_the_engine_sees_only_the_fields_that_were_checked(site, team, docker_engine):
    weights = layer()
    load(site, stored_image(site, team, TinyImage([weights])))
    changes = {
        "RootFS": {"type": "layers", "diff_ids": [sha(weights)]},
        "config": {
            "Cmd": ["run"],
            "Labels": {"theirs": "1"},
            "Healthcheck": {"Test": ["CMD", "x"]},
        },
    }
    image = TinyImage([layer()], changes)

    with loaded_image(site, stored_image(site, team, image)) as name:
        loaded = docker_engine.api.inspect_image(name)

    assert loaded["RootFS"]["Layers"] == [sha(image.layers[0])]
    assert "theirs" not in loaded["Config"]["Labels"]
    assert not loaded["Config"].get("Healthcheck")


def test_only_the_layers_that_the_engine_lacks_are_sent(site, team):
    weights = layer(5 * MB)
    first = stored_image(site, team, TinyImage([weights, layer(MB)]))
    second = stored_image(site, team, TinyImage([weights, layer(2 * MB)]))

    assert [load(site, first), load(site, second), load(site, first)] == [6, 2, 0]


def test_every_layer_is_sent_if_the_base_has_vanished(site, team, monkeypatch):
    digest = stored_image(site, team, TinyImage([layer(MB), layer(MB)]))
    monkeypatch.setattr(EngineCache, "make_room", lambda self, layers: 1)

    assert load(site, digest) == 2


def test_the_least_recently_used_image_goes_first(site, team, docker_engine, monkeypatch):
    has_two_copies = has_containerd_store(docker_engine.info())
    monkeypatch.setenv("PROACTIVEVAL_IMAGE_CACHE_SIZE", "5MB" if has_two_copies else "2.5MB")
    old, used, new = (stored_image(site, team, TinyImage([layer(MB)])) for _ in range(3))

    for digest in (used, old, used, new):
        load(site, digest)

    assert cached(site, docker_engine) == {used, new}


def test_eviction_spares_images_in_use_and_those_of_other_installations(
    site, team, docker_engine, monkeypatch, tmp_path
):
    monkeypatch.setenv("PROACTIVEVAL_IMAGE_CACHE_SIZE", "1")
    running, idle, new = (stored_image(site, team, TinyImage([layer()])) for _ in range(3))
    other = SimpleNamespace(
        settings=site.settings.model_copy(update={"home": tmp_path / "other"}),
        database=site.database,
        blobs=site.blobs,
    )
    load(other, idle)

    with loaded_image(site, running):
        load(site, idle)
        load(site, new)

    assert cached(site, docker_engine) == {running, new}
    assert cached(other, docker_engine) == {idle}
    assert EngineCache(other.settings, docker_engine).evict(idle)


def test_a_full_disk_is_found_before_anything_is_sent(site, team, monkeypatch, tmp_path):
    monkeypatch.setenv("PROACTIVEVAL_ENGINE_FOLDER", str(tmp_path))
    monkeypatch.setenv("PROACTIVEVAL_ENGINE_RESERVE", str(shutil.disk_usage(tmp_path).total))

    with pytest.raises(PlatformFault, match="Free some space"):
        load(site, stored_image(site, team))


def build_layer_with_entry(name, **attributes):
    entry, buffer = tarfile.TarInfo(name), io.BytesIO()
    for attribute, value in attributes.items():
        setattr(entry, attribute, value)
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(entry)
    return buffer.getvalue()


FULL_DISK = "x: no space left on device"
INVALID_LAYERS = {
    "file under a file": tar_of({"a": b"", "a/b": b""}),
    "path imitates a full disk": tar_of({FULL_DISK: b"", f"{FULL_DISK}/{FULL_DISK}": b""}),
    "link imitates a full disk": build_layer_with_entry(
        FULL_DISK, type=tarfile.LNKTYPE, linkname=f"absent {FULL_DISK}"
    ),
    "unknown entry type": build_layer_with_entry("a", type=b"Z"),
    "overlong name": build_layer_with_entry("a" * 2000),
}


@pytest.mark.parametrize("defect", INVALID_LAYERS)
def test_loaded_image_raises_system_fault_when_layer_cannot_be_unpacked(
    site, team, docker_engine, defect
):
    digest = stored_image(site, team, TinyImage([INVALID_LAYERS[defect]]))

    with pytest.raises(SystemFault, match="cannot unpack") as raised:
        load(site, digest)

    assert raised.value.category == Failure.START_FAILED
    assert len(str(raised.value)) < 1200
    cache = EngineCache(site.settings, docker_engine)
    assert not docker_engine.api.images(cache.name(digest).partition(":")[0])


def test_loaded_image_raises_platform_fault_when_control_image_also_fails(site, team, monkeypatch):
    monkeypatch.setattr(loading, "_send", lambda *_: "mkdir /var/lib/docker: not a directory")

    with pytest.raises(PlatformFault, match="not a directory"):
        load(site, stored_image(site, team))


def test_loaded_image_reloads_when_previous_load_was_interrupted(site, team, docker_engine):
    digest = stored_image(site, team, TinyImage([layer(MB)]))
    cache = EngineCache(site.settings, docker_engine)
    load(site, digest)
    with pytest.raises(KeyboardInterrupt), cache.mark_incomplete(digest):
        raise KeyboardInterrupt

    assert [load(site, digest), load(site, digest)] == [1, 0]


def test_import_rejects_extended_attributes_that_ext4_reports_as_full_disk(site):
    oversized = build_layer_with_entry("a", pax_headers={"SCHILY.xattr.user.a": "a" * 5000})

    with pytest.raises(InputError, match="bytes of extended attributes"):
        stored_image(site, lone_team(site), TinyImage([oversized]))


def test_import_accepts_macos_extended_attributes_of_any_size(site):
    """Docker decides whether they load: with overlay2, version 28 rejects the image."""
    team = lone_team(site)
    headers = {"SCHILY.xattr.com.apple.ResourceFork": "a" * 5000}
    image = TinyImage([build_layer_with_entry(secrets.token_hex(8), pax_headers=headers)])

    digest = stored_image(site, team, image, tag="v1")

    assert resolved(site, team, "v1") == digest


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Error processing tar file(exit status 1): write /x: no space left on device", True),
        ("Error processing tar file(signal: killed): ", True),
        ("Error unpacking image x: write /x: disk quota exceeded: unknown\n", True),
        ("Error unpacking image x: content digest sha256:8d11: not found", True),
        ("write /a: not a directory: no space left on device", True),
        ("openat a: no space left on device/b: not a directory", False),
        ('invalid hardlink "a" -> "../: no space left on device"', False),
        ("openat a: input/output error\n/b: not a directory", False),
    ],
)
def test_has_host_cause_reads_only_end_of_message(message, expected):
    assert has_host_cause(message) == expected


CONTAINERD_STORE = {"DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]]}
MANAGED_CONTAINERD = {"Containerd": {"Address": "/var/run/docker/containerd/containerd.sock"}}


@pytest.mark.parametrize(
    ("daemon_info", "containerd_config", "expected"),
    [
        ({"DriverStatus": None}, 'root = "/large"', "/data-root"),
        (CONTAINERD_STORE, 'root = "/large"', "/large"),
        (CONTAINERD_STORE, '#root = "/large"', "/var/lib/containerd"),
        (CONTAINERD_STORE, None, "/var/lib/containerd"),
        (CONTAINERD_STORE | MANAGED_CONTAINERD, 'root = "/large"', "/data-root"),
    ],
)
def test_find_image_directory_follows_image_store(
    daemon_info, containerd_config, expected, tmp_path, monkeypatch
):
    monkeypatch.setattr(image_store, "CONTAINERD_CONFIG", tmp_path / "config.toml")
    if containerd_config:
        (tmp_path / "config.toml").write_text(containerd_config)

    assert find_image_directory(daemon_info | {"DockerRootDir": "/data-root"}) == Path(expected)


def test_a_layer_that_rotted_on_disk_is_our_fault_and_is_not_loaded(
    site, team, docker_engine, home
):
    image = TinyImage([layer(1000)])
    digest = stored_image(site, team, image)
    stored = next(home.glob(f"blobs/images/*/{sha(image.layers[0])[7:]}"))
    stored.write_bytes(layer(1000))

    with pytest.raises(PlatformFault, match="damaged"):
        load(site, digest)

    assert cached(site, docker_engine) == set()


def test_a_load_can_be_stopped(site, team, docker_engine):
    digest = stored_image(site, team, TinyImage([layer(3 * MB)]))
    stop = threading.Event()

    with pytest.raises(Stopped), loaded_image(site, digest, lambda *_: stop.set(), stop):
        pass

    assert cached(site, docker_engine) == set()
