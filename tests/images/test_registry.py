"""The distribution API, request by request."""

import io
import random
import re
from datetime import timedelta

import pytest
from sqlmodel import update

from proactiveval.competition.site import Site
from proactiveval.errors import Forbidden, InputError, NotFound
from proactiveval.images import uploads
from proactiveval.images.importing import import_archive
from proactiveval.images.uploads import BlobUpload
from proactiveval.platform.app import create_app
from proactiveval.storage.blobs import WrongOffset
from proactiveval.storage.columns import now
from proactiveval.storage.tables.images import Upload
from tests.support.images import (
    Registry,
    TinyImage,
    attestation,
    index_of,
    lone_team,
    member_of,
    packed,
    refusal,
    resolved,
    rival_of,
    sha,
    site_architecture,
    storage_used,
    stored_image,
    tar_of,
)
from tests.support.platform import api_client, page_client

MB = 10**6
WEIGHTS = tar_of({"weights": random.Random(0).randbytes(100_000)})


@pytest.fixture
def team(site):
    return lone_team(site, image_size=2 * MB, team_storage=3 * MB)


@pytest.fixture
def registry(app, site, team):
    return Registry(app, member_of(site, team))


@pytest.fixture
def rival(site, team):
    return rival_of(site, team)


@pytest.fixture
def rivals(app, site, rival):
    return Registry(app, member_of(site, rival), "track/foxes")


def test_a_client_is_asked_for_a_password_and_a_cookie_will_not_do(app, site, team):
    answer = page_client(app, member_of(site, team)).get("/v2/")

    assert answer.headers["WWW-Authenticate"].startswith("Basic ")
    assert refusal(answer).startswith("401 UNAUTHORIZED Run `docker login`")


@pytest.mark.parametrize("compression", ["none", "gzip", "zstd"])
def test_what_is_pushed_can_be_pulled_and_submitted(site, team, registry, compression):
    image = TinyImage(compression=compression)

    digest = registry.push(image).headers["Docker-Content-Digest"]

    assert digest == sha(image.manifest()) == resolved(site, team, "v1")
    assert registry.call("GET", "manifests/v1").data == image.manifest()
    assert registry.call("GET", f"blobs/{sha(image.blobs[1])}").data == image.blobs[1]


def test_an_image_can_be_named_as_docker_shows_it(site, team):
    digest = stored_image(site, team, tag="v1")

    for name in ("v1", " v1\n", "track/owls:v1", "host:80/track/owls:v1"):
        assert resolved(site, team, name) == digest
    for name in (digest, f"host/track/owls:x@{digest}"):
        assert resolved(site, team, name) == digest


def test_another_name_never_picks_an_image_by_chance(site, team):
    stored_image(site, team, tag="v1")

    for name in ("v2", "local-name:v1", "host/track/foxes:v1", sha(b""), ""):
        with pytest.raises(NotFound, match="Its tags are: v1"):
            resolved(site, team, name)


def test_a_digest_outlives_the_move_of_its_tag(site, team, registry):
    first, second = TinyImage(), TinyImage([WEIGHTS])
    registry.push(first)
    registry.push(second)

    assert resolved(site, team, "v1") == sha(second.manifest())
    assert resolved(site, team, sha(first.manifest())) == sha(first.manifest())


def test_tags_come_in_pages(registry):
    for tag in "cab":
        registry.push(TinyImage(), tag)

    first = registry.call("GET", "tags/list?n=2")
    rest = registry.call("GET", first.headers["Link"][1:].split(">")[0])

    assert (first.json["tags"], rest.json["tags"]) == (["a", "b"], ["c"])


def test_a_pull_can_resume(registry):
    registry.push_blob(b"0123456789")

    rest = registry.call("GET", f"blobs/{sha(b'0123456789')}", Range="bytes=7-")

    assert (rest.status_code, rest.data) == (206, b"789")


def test_an_index_runs_its_image_for_this_platform(site, team, registry):
    ours, other = TinyImage(), TinyImage([WEIGHTS], architecture="s390x")
    for image in (other, ours, attestation()):
        assert registry.push(image, tag=None).status_code == 201

    registry.call("PUT", "manifests/v1", index_of(other, ours, attestation()))

    assert resolved(site, team, "v1") == sha(ours.manifest())
    with pytest.raises(InputError, match="is for linux/s390x"):
        resolved(site, team, sha(other.manifest()))


def push_index(registry, *images):
    for image in images:
        assert registry.push(image, tag=None).status_code == 201
    return registry.call("PUT", "manifests/v1", index_of(*images))


def test_index_resolves_by_config_when_label_names_another_platform(site, team, registry):
    image = TinyImage(index_architecture="s390x")

    response = push_index(registry, attestation(), image)

    assert response.status_code == 201
    assert resolved(site, team, "v1") == sha(image.manifest())


def test_index_prefers_matching_label_when_several_configs_match(site, team, registry):
    mislabelled, expected = TinyImage([WEIGHTS], index_architecture="s390x"), TinyImage()

    push_index(registry, mislabelled, expected, attestation())

    assert resolved(site, team, "v1") == sha(expected.manifest())


@pytest.mark.parametrize(
    ("images", "expected"),
    [
        (
            [TinyImage(architecture="s390x", index_architecture=site_architecture())],
            "is for linux/s390x, and",
        ),
        ([TinyImage(changes={"config": {}}, index_architecture="s390x")], "no entry point"),
        (
            [TinyImage(architecture="s390x"), TinyImage(architecture="riscv64")],
            "is for linux/riscv64, linux/s390x, and",
        ),
        ([], "is for no known platform"),
    ],
    ids=["only the label matches", "mislabelled without command", "multi-platform", "no image"],
)
def test_index_is_rejected_with_cause_when_no_config_is_runnable(registry, images, expected):
    assert expected in refusal(push_index(registry, attestation(), *images))


def test_an_index_without_this_platform_is_refused(registry):
    answer = registry.call("PUT", "manifests/v1", index_of(TinyImage(architecture="s390x")))

    assert "docker build --platform linux/" in refusal(answer)


def test_an_image_that_cannot_run_gets_no_tag(registry):
    for image, cause in [
        (TinyImage(architecture="s390x"), "is for linux/s390x"),
        (TinyImage(changes={"config": {}}), "no entry point"),
        (TinyImage([b"not a tar file" * 100]), "Layer 1 .* not tar data"),
        (TinyImage([packed(WEIGHTS, "gzip")]), "compressed twice"),
        (TinyImage([WEIGHTS[:5000]]), "cut short"),
        (TinyImage([{"a/../../etc/passwd": b""}]), "leaves the image"),
        (TinyImage([{"zeros": bytes(MB)}] * 3), "larger than this track's limit of 2 MB"),
        (TinyImage([bytes(1024)] * 126), "at most 125"),
    ]:
        assert re.search(f"400 MANIFEST_INVALID .*{cause}", refusal(registry.push(image))), cause
    assert registry.call("GET", "tags/list").json["tags"] == []


def test_a_layer_may_not_point_outside(registry):
    image = TinyImage()

    answer = registry.push(image, manifest=image.manifest(urls=["https://example.invalid/layer"]))

    assert "outside URL" in refusal(answer)


def test_something_else_is_no_manifest(registry):
    for data in (b"", b"[]", b"{}", b'{"schemaVersion": 1, "fsLayers": []}', b"[" * 100_000):
        assert refusal(registry.call("PUT", "manifests/v1", data)).startswith("400 MANIFEST_INV")


def test_a_wrong_digest_is_refused_and_nothing_is_kept(site, team, registry):
    answer = registry.call("PUT", f"{registry.start()}?digest={sha(b'other')}", WEIGHTS)

    assert refusal(answer).startswith("400 DIGEST_INVALID")
    assert (storage_used(site, team), list(site.blobs("images").digests())) == (0, [])


@pytest.mark.parametrize("compression", ["none", "gzip", "zstd"])
def test_a_layer_past_the_limit_is_refused_as_it_arrives(site, team, registry, compression):
    layer = packed(tar_of({"zeros": bytes(20 * MB)}), compression)

    assert "413 DENIED The image is larger" in refusal(
        registry.call("PATCH", registry.start(), layer)
    )
    assert (storage_used(site, team), site.blobs("images").partials()) == (0, {})


def test_a_full_team_is_told_how_to_make_room_and_can_then_go_on(app, site, team, registry):
    first, second = (random.Random(seed).randbytes(1_800_000) for seed in (1, 2))
    registry.push(TinyImage([{"weights": first}]))
    location = registry.start()

    assert "proactiveval images --prune" in refusal(registry.call("PATCH", location, second))
    api_client(app, member_of(site, team)).delete("/api/v1/tracks/track/images/v1")

    assert registry.call("PUT", f"{location}?digest={sha(second)}", second).status_code == 201


def test_unfinished_uploads_count_against_the_quota(registry):
    answers = [registry.call("PATCH", registry.start(), bytes(1_200_000)) for _ in range(3)]

    assert [answer.status_code for answer in answers] == [202, 202, 413]


def test_a_stream_of_unknown_length_stops_at_the_quota(site, team, registry):
    registry.push_blob(bytes(2 * MB))
    upload = BlobUpload.start(site, team)

    with pytest.raises(InputError, match="does not fit"):
        upload.append(b"x" * 100_000 for _ in range(15))

    assert storage_used(site, team) == 3 * MB


def test_the_oldest_uploads_make_way_for_new_ones(registry, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_UPLOADS", 2)

    locations = [registry.start() for _ in range(3)]

    assert [registry.call("GET", each).status_code for each in locations] == [404, 204, 204]


def test_one_team_cannot_take_every_thread(site, team, registry, rivals, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_AT_ONCE", 1)
    answers = []

    def slow():
        answers.extend(each.push_blob(b"x").status_code for each in (registry, rivals))
        yield b"y"

    BlobUpload.start(site, team).append(slow())

    assert [*answers, registry.push_blob(b"x").status_code] == [429, 201, 201]


@pytest.mark.parametrize("store", ["disk", "s3"])
def test_an_upload_goes_on_through_other_servers(request, site, team, tmp_path, store):
    def server(number):
        # With S3 they share nothing but the bucket and the database.
        changes = {}
        if store == "s3":
            changes = {
                "blob_url": request.getfixturevalue("s3_url"),
                "home": tmp_path / str(number),
            }
        uploads._scans._scans.clear()
        other = Site(site.settings.model_copy(update=changes), site.database)
        return Registry(create_app(other), member_of(site, team))

    image = TinyImage([WEIGHTS])
    layer, location = image.blobs[1], server(1).start()
    server(2).call("PATCH", location, layer[:30_000], Content_Range="0-29999")
    last = server(3)

    assert last.call("GET", location).headers["Range"] == "0-29999"
    assert last.call("PATCH", location, layer, Content_Range="0-99999").status_code == 416
    assert last.call("PUT", f"{location}?digest={sha(layer)}", layer[30_000:]).status_code == 201
    last.push_blob(image.config)
    assert last.call("PUT", "manifests/v1", image.manifest()).status_code == 201
    assert last.call("GET", f"blobs/{sha(layer)}").data == layer


def test_another_process_finishes_an_upload_without_reading_it_again(site, team, monkeypatch):
    upload = BlobUpload.start(site, team)
    upload.append([WEIGHTS[:1000]])
    upload.append([WEIGHTS[1000:]])
    uploads._scans._scans.clear()
    monkeypatch.delattr(uploads, "Scan")

    blob = BlobUpload(site, team, upload.name).scanned()

    assert (blob.digest, blob.diff_id, blob.problem) == (sha(WEIGHTS), sha(WEIGHTS), "")


def test_what_arrived_before_a_connection_broke_is_kept(site, team):
    def breaking():
        yield WEIGHTS[:1000]
        raise ConnectionResetError

    upload = BlobUpload.start(site, team)
    with pytest.raises(ConnectionResetError):
        upload.append(breaking())
    upload.append([WEIGHTS[1000:]], offset=1000)
    upload.finish(sha(WEIGHTS))

    assert site.blobs("images").read(sha(WEIGHTS)) == WEIGHTS


def test_a_client_that_fell_silent_is_told_to_try_again(registry):
    class Silent(io.BytesIO):
        def read(self, size):
            raise BlockingIOError

        readinto = read

    answer = registry.client.patch(
        registry.start(),
        auth=registry.auth,
        input_stream=Silent(b"never arrives"),
        environ_overrides={"wsgi.input_terminated": True},
    )

    assert answer.status_code == 408


def test_a_push_to_a_name_of_another_shape_is_told_the_right_one(registry):
    for name in ("owls", "track/owls/my-system"):
        for method, path in (("POST", "blobs/uploads/"), ("PUT", "manifests/v1")):
            assert "HOST/TRACK/TEAM:TAG" in refusal(registry.call(method, f"/v2/{name}/{path}"))
    assert registry.call("GET", f"referrers/{sha(b'')}").status_code == 404


def test_the_remains_of_broken_pushes_give_way_when_storage_is_short(site, team, registry):
    broken = [registry.start() for _ in range(2)]
    for location in broken:
        registry.call("PATCH", location, bytes(1_500_000))
    with site.database.write() as session:
        session.exec(update(Upload).values(used_at=now() - timedelta(hours=1)))

    assert registry.push_blob(bytes(1_400_000)).status_code == 201
    assert storage_used(site, team) == 2_900_000


def test_a_stalled_request_that_wakes_up_cannot_spoil_its_retry(site, team):
    upload = BlobUpload.start(site, team)

    def stalled():
        yield WEIGHTS[:1000]
        upload.append([WEIGHTS[1000:]], offset=1000)
        yield b"other bytes"

    with pytest.raises(WrongOffset):
        upload.append(stalled())
    upload.finish(sha(WEIGHTS))

    assert site.blobs("images").read(sha(WEIGHTS)) == WEIGHTS


def test_no_answer_tells_whether_another_team_holds_a_layer(app, site, registry, rival, rivals):
    def probe(image):
        layer, diff_id = sha(image.blobs[1]), sha(image.layers[0])
        api = api_client(app, member_of(site, rival))
        before = storage_used(site, rival)
        rivals.push_blob(image.config)
        answers = [
            rivals.call("HEAD", f"blobs/{layer}"),
            rivals.call("GET", f"blobs/{layer}"),
            rivals.call("GET", f"/v2/track/owls/blobs/{layer}"),
            rivals.call("GET", f"manifests/{sha(image.manifest())}"),
            rivals.call("POST", f"blobs/uploads/?mount={layer}&from=track/owls"),
            rivals.call("PUT", "manifests/copy", image.manifest()),
            rivals.call("PUT", "manifests/copy", index_of(image)),
            api.post("/api/v1/tracks/track/layers", json={"diff_ids": [diff_id]}),
            rivals.push_blob(image.blobs[1]),
        ]
        seen = [(answer.status_code, len(answer.data)) for answer in answers]
        return seen, storage_used(site, rival) - before

    held, unknown = (TinyImage([{"weights": x}], compression="none") for x in (b"1", b"2"))
    registry.push(held)

    seen, charged = probe(held)

    assert (seen, charged) == probe(unknown)
    assert [status for status, _ in seen] == [404, 404, 403, 404, 202, 400, 400, 200, 201]


def test_a_config_cannot_claim_a_layer_whose_bytes_it_did_not_bring(registry, rivals):
    registry.push(TinyImage([WEIGHTS]))
    claim = {"rootfs": {"type": "layers", "diff_ids": [sha(WEIGHTS)]}}

    assert f"not the config's {sha(WEIGHTS)}" in refusal(rivals.push(TinyImage(changes=claim)))


def test_an_upload_belongs_to_its_team(registry, rivals):
    name = registry.start().rpartition("/")[2]

    assert refusal(rivals.call("PATCH", f"blobs/uploads/{name}", b"x")).startswith(
        "404 BLOB_UPLOAD"
    )


def test_a_team_that_is_not_admitted_cannot_store_anything(site, team, registry):
    with site.database.write() as session:
        team.approved = False
        session.merge(team)

    assert "once the organizers have admitted it" in refusal(registry.push_blob(b"x"))
    with pytest.raises(Forbidden):
        import_archive(site, team, io.BytesIO(TinyImage().archive()))
