"""One suite for both blob stores."""

import random
from datetime import timedelta

import pytest

from proactiveval.errors import InputError, PlatformFault
from proactiveval.settings import Settings
from proactiveval.storage.blobs import (
    MissingBlob,
    NoSuchPartial,
    WrongOffset,
    digest_of,
    open_blob_store,
)
from proactiveval.storage.columns import now

MIB = 1 << 20
ABSENT = digest_of(b"absent")


@pytest.fixture(params=["disk", "s3", "r2_proxy", pytest.param("minio", marks=pytest.mark.long)])
def settings(request):
    if request.param == "s3":
        return Settings(blob_url=request.getfixturevalue("s3_url"))
    if request.param != "disk":
        request.getfixturevalue(request.param)
    return Settings()


@pytest.fixture
def store(settings):
    return open_blob_store(settings, "images")


@pytest.mark.parametrize("size", [0, 5, 17 * MIB])
def test_a_blob_comes_back_as_it_was_put(store, tmp_path, size):
    data = random.Random(size).randbytes(size)
    (tmp_path / "in").write_bytes(data)

    digests = {store.put_file(tmp_path / "in"), store.put_bytes(data), store.put_chunks([data])}
    store.fetch(digest_of(data), tmp_path / "new" / "out")

    assert digests == set(store.digests()) == {digest_of(data)}
    assert store.read(digest_of(data)) == (tmp_path / "new" / "out").read_bytes() == data
    assert store.size(digest_of(data)) == size
    assert store.partials() == {}


def test_reading_can_start_anywhere(store):
    with store.open(store.put_bytes(b"0123456789"), 7) as stream:
        assert stream.read(100) == b"789"


def test_an_absent_blob_is_a_fault_of_ours(store, tmp_path):
    for ask in (store.read, store.size, lambda digest: store.fetch(digest, tmp_path / "to" / "x")):
        with pytest.raises(MissingBlob):
            ask(ABSENT)

    assert list((tmp_path / "to").iterdir()) == []


def test_deleting_twice_is_harmless(store):
    digest = store.put_bytes(b"x")
    assert store.exists(digest)

    store.delete(digest)
    store.delete(digest)

    assert not store.exists(digest)


def test_areas_are_apart(store, settings):
    digest = open_blob_store(settings, "datasets").put_bytes(b"hidden")

    assert not store.exists(digest)
    assert list(store.digests()) == []


def test_a_name_cannot_leave_the_store(store):
    with pytest.raises(ValueError, match="Not a digest"):
        store.read("sha256:../../x")
    with pytest.raises(ValueError, match="Not a name"):
        store.partial("../x")


def test_a_source_that_fails_leaves_nothing(store):
    def failing():
        yield b"half"
        raise FileNotFoundError

    with pytest.raises(FileNotFoundError):
        store.put_chunks(failing())

    assert (list(store.digests()), store.partials()) == ([], {})


def test_another_process_can_finish_a_partial_blob(store, settings):
    pieces = [random.Random(size).randbytes(size) for size in (3, 6 * MIB, 27 * MIB, 10, 999)]
    whole, name = b"".join(pieces), store.start_partial()

    for piece in pieces:
        partial = open_blob_store(settings, "images").partial(name)
        partial.append(partial.size(), [piece])
    assert b"".join(partial.chunks(MIB)) == whole[MIB:]
    assert abs(store.partials()[name] - now()) < timedelta(minutes=10)
    partial.commit(digest_of(whole), len(whole))

    assert store.read(digest_of(whole)) == whole
    assert store.partials() == {}


def test_of_two_writers_at_one_offset_only_the_first_is_kept(store):
    partial = store.partial(store.start_partial())

    def overtaken():
        partial.append(0, [b"first"])
        yield b"second"

    with pytest.raises(WrongOffset):
        partial.append(0, overtaken())

    assert b"".join(partial.chunks()) == b"first"


def test_a_late_writer_cannot_change_a_finished_blob(store):
    partial = store.partial(store.start_partial())
    partial.append(0, [b"layer"])

    def late():
        partial.commit(digest_of(b"layer"), 5)
        yield b" and more"

    with pytest.raises(NoSuchPartial):
        partial.append(5, late())
        partial.commit(digest_of(b"layer"), 9)

    assert store.read(digest_of(b"layer")) == b"layer"


def test_a_partial_blob_that_grew_after_it_was_hashed_is_not_committed(store):
    partial = store.partial(store.start_partial())
    partial.append(0, [b"layer and more"])

    with pytest.raises(WrongOffset):
        partial.commit(digest_of(b"layer"), 5)

    assert list(store.digests()) == []


def test_a_wrong_address_names_the_setting(s3_url):
    with pytest.raises(InputError, match="s3://BUCKET/PREFIX"):
        open_blob_store(Settings(blob_url="https://bucket"), "images")


def test_wrong_credentials_are_a_fault_of_ours(s3_url, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")

    with pytest.raises(PlatformFault, match="AWS credentials"):
        open_blob_store(Settings(blob_url=s3_url), "images").put_bytes(b"x")
