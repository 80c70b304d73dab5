"""Multipart uploads under Cloudflare R2's restrictions, and `doctor`'s check of them."""

import random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from proactiveval.client.blob_upload import _batches
from proactiveval.operations.doctor import examine
from proactiveval.settings import Settings
from proactiveval.storage.blobs import NoSuchPartial, digest_of, open_blob_store
from proactiveval.storage.multipart import MAX_PART_COUNT, PART_BYTES, plan_parts
from tests.support.s3 import create_s3_client

MIB = 1 << 20


@pytest.fixture
def store(r2_proxy):
    return open_blob_store(Settings(), "images")


def put_pieces(proxy, partial_name, pieces):
    """Write `pieces` directly, in the layout of a partial blob."""
    prefix = f"{Settings().blob_url.removeprefix('s3://tests/')}/images/partial/{partial_name}"
    client, offset = create_s3_client(proxy.endpoint), 0
    for piece in pieces:
        client.put_object(Bucket="tests", Key=f"{prefix}/{offset:016}", Body=piece)
        offset += len(piece)


@given(st.lists(st.integers(1, 40 * MIB), min_size=1, max_size=40))
@example([PART_BYTES] * 1280)
@example([PART_BYTES] * MAX_PART_COUNT)
@example([PART_BYTES] * MAX_PART_COUNT + [1])
@example([PART_BYTES + 1] * 30_000)
def test_plan_parts_covers_every_byte_with_equal_parts(piece_sizes):
    parts = plan_parts(piece_sizes)

    sizes = [sum(len(span) for _, span in part) for part in parts]
    assert len(sizes) <= MAX_PART_COUNT
    assert all(size == sizes[0] >= PART_BYTES for size in sizes[:-1])
    assert 0 < sizes[-1] <= sizes[0]
    position = (0, 0)
    for index, span in (piece_slice for part in parts for piece_slice in part):
        assert (index, span.start) == position
        position = (index + 1, 0) if span.stop == piece_sizes[index] else (index, span.stop)
    assert position == (len(piece_sizes), 0)


def test_commit_copies_whole_parts_on_server_when_chunks_are_unaligned(store, r2_proxy):
    data = random.Random(0).randbytes(3 * PART_BYTES + 7)
    chunks = [data[start : start + 3 * MIB + 1] for start in range(0, len(data), 3 * MIB + 1)]

    assert store.read(store.put_chunks(chunks)) == data
    assert r2_proxy.operation_counts == {"copied": 4}


def test_submit_ends_each_request_on_a_part_boundary():
    chunks = [(bytes([index]) * (7 * MIB + 1), index) for index in range(10)]

    bodies = [b"".join(data for data, _ in batch) for batch in _batches(chunks)]

    assert [len(body) % PART_BYTES for body in bodies] == [0, 0, 6 * MIB + 10]
    assert digest_of(b"".join(bodies)) == digest_of(b"".join(data for data, _ in chunks))


def test_commit_succeeds_when_version_0_1_began_the_upload(store, r2_proxy):
    # That version ended a piece at the first chunk boundary past 16 MiB.
    pieces = [random.Random(size).randbytes(size) for size in (PART_BYTES + 999, 17 * MIB, 100)]
    name = store.start_partial()
    put_pieces(r2_proxy, name, pieces)
    data = b"".join(pieces) + bytes(PART_BYTES)

    partial = store.partial(name)
    partial.append(partial.size(), [bytes(PART_BYTES)])
    partial.commit(digest_of(data), len(data))

    assert digest_of(store.read(digest_of(data))) == digest_of(data)


def test_commit_stores_nothing_when_piece_is_replaced_during_copy(store, r2_proxy):
    data, name = bytes(6 * MIB), store.start_partial()
    partial = store.partial(name)
    partial.append(0, [data])

    def replace_piece():
        partial.discard()
        put_pieces(r2_proxy, name, [b"x" * len(data)])

    r2_proxy.before_copy = replace_piece

    with pytest.raises(NoSuchPartial):
        partial.commit(digest_of(data), len(data))
    assert list(store.digests()) == []


def test_doctor_uploads_and_copies_parts_and_leaves_no_blob(r2_proxy):
    (finding,) = examine(Settings(), ["blobs"])

    store = open_blob_store(Settings(), "files")
    assert finding.status == "ok", finding.message
    assert r2_proxy.operation_counts == {"uploaded": 1, "copied": 2}
    assert (list(store.digests()), store.partials()) == ([], {})


def test_doctor_fails_when_server_rejects_multipart_uploads(r2_proxy):
    r2_proxy.rejected_query_parameter = "partNumber"

    (finding,) = examine(Settings(), ["blobs"])

    assert finding.status == "failed"
    assert "UploadPart" in finding.message
    assert open_blob_store(Settings(), "files").partials() == {}


@pytest.mark.long
def test_doctor_passes_on_minio(minio):
    assert [finding.status for finding in examine(Settings(), ["blobs"])] == ["ok"]


@pytest.mark.long
def test_doctor_fails_when_server_ignores_conditional_writes(garage):
    (finding,) = examine(Settings(), ["blobs"])

    assert finding.status == "failed"
    assert "ignores If-None-Match" in finding.message
