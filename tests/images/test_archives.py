"""Archives in every accepted form, and those that are refused."""

import io
import json
import lzma
import random
import tarfile
import tracemalloc
from dataclasses import replace

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from proactiveval.errors import InputError, TooLarge
from proactiveval.images.archive import check_beginning, read_archive
from proactiveval.images.importing import import_archive, import_upload, start_archive
from proactiveval.images.scan import Scan
from proactiveval.images.tar import Entry, TarReader
from tests.support.images import (
    TinyImage,
    as_json,
    attestation,
    blob_path,
    lone_team,
    oci_files,
    packed,
    resolved,
    sha,
    storage_used,
    tar_of,
)

MB = 10**6
LAYERS = [tar_of({"weights": random.Random(0).randbytes(50_000)}), tar_of({"{code}": b"pass"})]
IMAGE = TinyImage(LAYERS)
PLAIN = TinyImage(LAYERS, compression="none")
OTHER = TinyImage([{"other": b"1"}])
FOREIGN = TinyImage([{"other": b"2"}], architecture="s390x")
CLASSIC = IMAGE.classic_files()
FIRST_LAYER = next(iter(CLASSIC))


def listing(*changes):
    [listed] = json.loads(CLASSIC["manifest.json"])
    return {"manifest.json": as_json([listed | change for change in changes])}


def without(files, name):
    return {key: value for key, value in files.items() if key != name}


def with_outside_layer():
    manifest = IMAGE.manifest(urls=["https://example.invalid/layer"])
    index = as_json({"manifests": [{"digest": sha(manifest), "size": len(manifest)}]})
    return oci_files(IMAGE) | {blob_path(manifest): manifest, "index.json": index}


def with_both_lists(files, *images):
    """Docker 25 and later write a manifest.json beside the index."""
    listed = [
        {"Config": blob_path(image.config), "Layers": [blob_path(x) for x in image.blobs[1:]]}
        for image in images
    ]
    return tar_of(files | {"manifest.json": as_json(listed)})


def with_faulty_manifest(change):
    """The first releases of Docker 25 got only manifest.json right."""
    manifest = json.loads(PLAIN.manifest())
    manifest = as_json(manifest | {"layers": change(manifest["layers"])})
    index = as_json({"manifests": [{"digest": sha(manifest), "size": len(manifest)}]})
    files = oci_files(PLAIN) | {blob_path(manifest): manifest, "index.json": index}
    return with_both_lists(files, PLAIN)


ACCEPTED = {
    "Docker 25": with_both_lists(oci_files(PLAIN), PLAIN),
    "Docker 25.0, saved by id": with_both_lists(
        oci_files(PLAIN) | {"index.json": b'{"schemaVersion":2,"manifests":null}'}, PLAIN
    ),
    "Docker 25.0, layers out of order": with_faulty_manifest(lambda layers: layers[::-1]),
    "Docker 25.0, digests of pulled layers": with_faulty_manifest(
        lambda _: json.loads(IMAGE.manifest())["layers"]
    ),
    "a Mac lists its own platform": with_both_lists(oci_files(FOREIGN, IMAGE), FOREIGN),
    "nothing is listed": with_both_lists(oci_files(IMAGE)),
    "classic": IMAGE.archive(),
    "gzip": packed(IMAGE.archive(), "gzip"),
    "zstd": packed(IMAGE.archive(), "zstd"),
    "gzip in two members": b"".join(
        packed(half, "gzip") for half in (IMAGE.archive()[:9000], IMAGE.archive()[9000:])
    ),
    "one image with two tags": tar_of(CLASSIC | listing({}, {"RepoTags": ["b:1"]})),
    "a layer behind a link": tar_of(CLASSIC | {"x.tar": LAYERS[0], FIRST_LAYER: "../x.tar"}),
    "packed again on a Mac": tar_of(
        {"./._manifest.json": b"\0\5\x16\7"} | {f"./{name}": CLASSIC[name] for name in CLASSIC},
        tarfile.GNU_FORMAT,
    ),
    "OCI": tar_of(oci_files(IMAGE)),
    "OCI with plain layers": tar_of(oci_files(PLAIN)),
    "OCI with zstd layers": tar_of(oci_files(TinyImage(LAYERS, compression="zstd"))),
    "attestations": tar_of(oci_files(attestation(), IMAGE, nested=True)),
    "several platforms": tar_of(oci_files(FOREIGN, IMAGE, nested=True)),
    "labelled with the builder's platform": tar_of(
        oci_files(replace(IMAGE, index_architecture="s390x"), attestation(), nested=True)
    ),
    "two labels for one platform": tar_of(
        oci_files(replace(OTHER, index_architecture="s390x"), IMAGE, nested=True)
    ),
    "other platforms left out": tar_of(oci_files(IMAGE, nested=True, absent=[FOREIGN])),
    "only their layers left out": tar_of(
        without(oci_files(FOREIGN, IMAGE), blob_path(FOREIGN.blobs[1]))
    ),
}

REFUSED = {
    "another processor": (FOREIGN.archive(), "for linux/s390x.*--platform linux/"),
    "OCI for another": (tar_of(oci_files(FOREIGN, attestation())), "for linux/s390x, and"),
    "only the label matches": (
        tar_of(oci_files(replace(FOREIGN, index_architecture=IMAGE.architecture))),
        "for linux/s390x",
    ),
    "ours left out": (tar_of(oci_files(FOREIGN, absent=[IMAGE])), "for linux/s390x"),
    "Windows": (TinyImage(changes={"os": "windows"}).archive(), "for windows/"),
    "export": (tar_of({".dockerenv": b"", "app/x": b"x"}), "`docker export`.*`docker save"),
    "some files": (tar_of({"app/x": b"x"}), "holds no image"),
    "two images": (tar_of(CLASSIC | listing({}, {"Config": "b.json"})), "holds 2 images"),
    "two OCI images": (tar_of(oci_files(IMAGE, OTHER)), "holds 2 images.*IMAGE:TAG"),
    "two, of which one is in the index": (
        with_both_lists(oci_files(OTHER) | oci_files(IMAGE), IMAGE, OTHER),
        "holds 2 images",
    ),
    "cut in a layer": (IMAGE.archive()[:20_000], "cut short after 20 kB"),
    "cut gzip": (packed(IMAGE.archive(), "gzip")[:-4], "cut short"),
    "cut zstd": (packed(IMAGE.archive(), "zstd")[:20_000], "cut short|is empty"),
    "a missing layer": (tar_of(without(CLASSIC, FIRST_LAYER)), "lacks 0+/layer.tar"),
    "a wrong diff id": (tar_of(CLASSIC | {FIRST_LAYER: OTHER.layers[0]}), "not the config's"),
    "a wrong digest": (tar_of(oci_files(IMAGE) | {blob_path(IMAGE.config): b"{}"}), "damaged"),
    "no entry point": (TinyImage(changes={"config": None}).archive(), "no entry point.*CMD"),
    "a base image": (TinyImage(changes={"config": {"Cmd": ["/bin/bash"]}}).archive(), "no entry"),
    "an outside layer": (tar_of(with_outside_layer()), "outside URL"),
    "a classic outside layer": (
        tar_of(
            CLASSIC
            | listing({"LayerSources": {"x": {"digest": sha(b""), "size": 1, "urls": ["u"]}}})
        ),
        "outside URL",
    ),
    "a name outside": (tar_of({"../x": b"x"} | CLASSIC), "leaves the archive"),
    "a link outside": (tar_of(CLASSIC | {FIRST_LAYER: "/etc/passwd"}), "leaves the archive"),
    "a listed path outside": (tar_of(CLASSIC | listing({"Config": "../c"})), "leaves the archive"),
    "too large": (TinyImage([{"zeros": bytes(3 * MB)}]).archive(), "limit of 2 MB"),
    "too large unpacked": (tar_of(oci_files(TinyImage([{"0": bytes(3 * MB)}]))), "limit of 2 MB"),
    "too many files": (tar_of({f"{n}/json": b"" for n in range(2001)}), "more than 2000 files"),
    "xz": (lzma.compress(IMAGE.archive()), "compressed with xz"),
    "redirected in PowerShell": (
        IMAGE.archive().decode("latin-1").encode("utf-16"),
        "-o image.tar",
    ),
    "text": (b'{"question_id": 1}\n', "not an image archive"),
    "nothing": (b"", "is empty"),
}


@pytest.fixture
def team(site):
    return lone_team(site, image_size=2 * MB)


@pytest.mark.parametrize("form", ACCEPTED)
def test_every_form_gives_the_same_image(site, team, form):
    digest = import_archive(site, team, io.BytesIO(ACCEPTED[form]))

    store = site.blobs("images")
    assert json.loads(store.read(digest))["config"]["digest"] == sha(IMAGE.config)
    assert resolved(site, team, digest) == digest
    assert (len(list(store.digests())), store.partials()) == (4, {})


def test_an_image_that_comes_again_in_another_form_takes_no_more_room(site, team):
    first = import_archive(site, team, io.BytesIO(ACCEPTED["OCI"]))
    used = storage_used(site, team)

    assert import_archive(site, team, io.BytesIO(ACCEPTED["classic"])) == first
    assert storage_used(site, team) == used


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_cause_and_leaves_nothing(site, team, case):
    archive, cause = REFUSED[case]

    with pytest.raises(InputError, match=cause):
        import_archive(site, team, io.BytesIO(archive))

    store = site.blobs("images")
    assert (storage_used(site, team), list(store.digests()), store.partials()) == (0, [], {})


def test_an_export_is_refused_at_its_first_file(site, team):
    stream = io.BytesIO(tar_of({"bin/sh": bytes(10 * MB)}))

    with pytest.raises(InputError, match="docker export"):
        import_archive(site, team, stream)

    assert stream.tell() < 2 * MB


@pytest.mark.parametrize("form", ["classic", "gzip", "zstd", "Docker 25"])
@pytest.mark.parametrize("length", [3, 700, MB])
def test_the_beginning_of_a_good_archive_passes(form, length):
    check_beginning(ACCEPTED[form][:length], IMAGE.architecture, 2 * MB)


def test_an_archive_in_pieces_is_refused_before_its_first_if_that_is_enough(site, team):
    with pytest.raises(InputError, match="docker export"):
        start_archive(site, team, MB, tar_of({"bin/sh": bytes(MB)})[:1000])
    with pytest.raises(TooLarge, match="limit of 2 MB"):
        start_archive(site, team, 3 * MB, b"")


def test_a_refused_archive_in_pieces_leaves_nothing(site, team):
    upload = start_archive(site, team, MB, b"")
    upload.append([FOREIGN.archive()])

    with pytest.raises(InputError, match="--platform linux/"):
        import_upload(site, team, upload.name)

    assert (storage_used(site, team), site.blobs("images").partials()) == (0, {})


def scanned(chunks, limit=10 * MB):
    scan = Scan(limit)
    for chunk in chunks:
        scan.feed(chunk)
    return scan.result()


def split(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_a_bomb_is_stopped_in_little_memory(compression):
    bomb = packed(bytes(10 * MB), compression) * 15
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge):
            scanned([bomb], limit=140 * MB)
        assert tracemalloc.get_traced_memory()[1] < 20 * MB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("lost", [1, 8, 20])
def test_a_layer_without_the_end_of_its_gzip_data_is_not_left_for_a_worker_to_find(lost):
    assert "cut short" in scanned([packed(LAYERS[1], "gzip")[:-lost]]).problem


@pytest.mark.parametrize("size", [1, 7, MB])
def test_a_zstd_layer_is_whole_only_where_a_frame_ends(size):
    layer = tar_of({"zeros": bytes(300_000), "code": b"pass"})
    skippable = b"\x50\x2a\x4d\x18\3\0\0\0abc"
    frame = zstandard.ZstdCompressor(write_checksum=True).compress(layer)

    assert scanned(split(skippable + frame + skippable, size)).diff_id == sha(layer)
    for cut in (frame[:-1], frame[:-4], frame[:-5], frame + frame[:5], frame + skippable[:-1]):
        assert "cut short" in scanned(split(cut, size)).problem


def test_a_sparse_file_cannot_hide_its_size():
    entry = tarfile.TarInfo("holes")
    entry.pax_headers = {"GNU.sparse.realsize": str(10**13), "GNU.sparse.major": "1"}

    assert "sparse file" in scanned([entry.tobuf(), bytes(1024)]).problem


def test_an_entry_that_readers_would_measure_differently_is_refused():
    entry = tarfile.TarInfo("folder-or-file/")
    entry.type, entry.size = tarfile.AREGTYPE, 512

    assert "damaged" in scanned([entry.tobuf(), bytes(2048)]).problem


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_a_file_of_over_8_gb_has_its_real_size(format):
    entry = tarfile.TarInfo("model.safetensors")
    entry.size = 20 * 10**9

    [read] = TarReader(with_data=False).feed(entry.tobuf(format))

    assert read.size == 20 * 10**9


names = st.lists(st.text("abé", min_size=1, max_size=60), min_size=1, max_size=4).map("/".join)
layers = st.dictionaries(names, st.binary(max_size=1500), max_size=5)


@given(layers, st.sampled_from([tarfile.PAX_FORMAT, tarfile.GNU_FORMAT]), st.integers(1, 3000))
def test_tar_data_reads_the_same_however_it_is_cut(files, format, size):
    data, reader = tar_of(files, format), TarReader(with_data=True)
    by_pieces, by_offset = {}, {}

    for event in (event for chunk in split(data, size) for event in reader.feed(chunk)):
        if isinstance(event, Entry):
            by_pieces[name := event.name] = b""
            by_offset[name] = data[event.offset : event.offset + event.size]
        else:
            by_pieces[name] += event

    assert by_pieces == by_offset == files


@given(layers, st.sampled_from(["none", "gzip", "zstd"]), st.integers(1, 3000), st.integers(1, 3))
def test_a_scan_finds_the_diff_id_however_the_layer_is_packed_and_cut(files, kind, size, members):
    layer = tar_of(files)
    blob = b"".join(packed(part, kind) for part in split(layer, len(layer) // members))

    found = scanned(split(blob, size))

    assert (found.digest, found.diff_id, found.unpacked_size) == (sha(blob), sha(layer), len(layer))


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
@pytest.mark.parametrize("size", [2 << 20, (4 << 20) + 512])
def test_a_chunk_that_unpacks_to_many_pieces_is_read_to_its_end(compression, size):
    layer = tar_of({}).ljust(size, b"\0")

    assert scanned([packed(layer, compression)]).diff_id == sha(layer)


@given(st.sampled_from(sorted(ACCEPTED)), st.randoms(use_true_random=False))
def test_a_damaged_archive_is_refused_or_still_holds_the_same_layers(form, rng):
    data = bytearray(ACCEPTED[form])
    for _ in range(rng.randint(1, 3)):
        data[-rng.randint(1, 15_000)] = rng.randrange(256)

    try:
        image = read_archive([bytes(data)], lambda _, x: scanned(x), IMAGE.architecture, 2 * MB)
    except InputError:
        return
    assert [layer.diff_id for layer in image.layers] == [sha(layer) for layer in LAYERS]
