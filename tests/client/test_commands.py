"""`login`, `submit`, `status` and `images`, against a live server."""

import json
import os
import random
import secrets
import subprocess
import sys

import pytest
from sqlalchemy.exc import OperationalError
from typer.testing import CliRunner
from werkzeug.wrappers import Response

from proactiveval.cli import build_app
from proactiveval.client import blob_upload, engine_image, top_layers
from proactiveval.client.connection import Connection, Refused, Unreachable
from proactiveval.client.credentials import site_address
from proactiveval.client.targets import choose_phase
from proactiveval.errors import InputError, NotFound, NotSignedIn
from proactiveval.images.views import TargetList
from proactiveval.platform.api import images as api_images
from proactiveval.sandbox_runner.engine import has_containerd_store
from proactiveval.storage.blobs import digest_of
from proactiveval.storage.tables.submissions import Submission
from tests.support.images import (
    TinyImage,
    attestation,
    build_hybrid_archive,
    oci_files,
    packed,
    storage_used,
    stored_image,
    tar_of,
)
from tests.support.platform import make_token
from tests.support.submissions import GENEROUS, SPEAKS_ONCE, prediction_file
from tests.support.tracks import zip_of

WEIGHTS = {"weights": random.Random(0).randbytes(3 * 10**6)}


def slow(*cases):
    return [pytest.param(case, marks=pytest.mark.long) for case in cases]


def invoke(*arguments, input=None):
    return CliRunner().invoke(
        build_app(), list(map(str, arguments)), input=input, catch_exceptions=False
    )


def answer(*arguments, **options):
    return json.loads(invoke(*arguments, "--json", **options).stdout)


@pytest.fixture
def contest(new_contest, site, live_server):
    options = {"accepts": ["images", "predictions"], "access": {"public": "inputs"}}
    contest = new_contest(quotas=GENEROUS, private=False, **options)
    invoke("login", live_server, input=f"{make_token(site, contest.alice.user)}\n")
    return contest


@pytest.fixture
def saved(tmp_path):
    def save(data, name="image.tar"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


def test_a_wrong_token_is_not_kept(live_server):
    with pytest.raises(Refused, match="wrong or revoked"):
        invoke("login", live_server, "--token", "pev_wrong")
    with pytest.raises(NotSignedIn, match="proactiveval login"):
        invoke("status")


def test_a_saved_token_is_private_and_goes_to_no_other_site(contest, home, monkeypatch):
    assert (home / "client" / "credentials.json").stat().st_mode & 0o777 == 0o600

    monkeypatch.setenv("PROACTIVEVAL_URL", "http://127.0.0.1:1")

    with pytest.raises(NotSignedIn):
        invoke("status")


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("eval.example.org", "https://eval.example.org"),
        (" https://eval.example.org/tracks/demo?x=1 ", "https://eval.example.org"),
        ("localhost:8000/", "http://localhost:8000"),
    ],
)
def test_an_address_may_be_typed_loosely(typed, address):
    assert site_address(typed) == address


def test_submit_scores_zipped_prediction_file(contest, saved, tmp_path):
    (tmp_path / "run").mkdir()
    saved(prediction_file(), "run/p.jsonl")
    archive = saved(zip_of(tmp_path / "run"), "p.zip")

    with contest.working():
        submission = answer("submit", archive, "--wait")

    assert (submission["kind"], submission["status"]) == ("predictions", "scored")
    assert submission["score"] > 0.325


def test_a_prediction_file_is_followed_to_its_score(contest, saved):
    file = saved(prediction_file(), "predictions.jsonl")

    with contest.working():
        made = answer(
            "submit", file, "--wait", "--method", "Mine", "--link", "https://example.org/"
        )

    assert (made["status"], made["method"]) == ("scored", "Mine")
    assert made["links"] == ["https://example.org/"]
    assert f"Scored {100 * made['score']:.2f}" in invoke("status", made["id"]).stdout
    assert "demo/dev  Mine" in invoke("status").stdout


def test_waiting_for_a_failure_tells_the_cause_and_exits_non_zero(contest):
    digest = contest.alice.image(r"raise SystemExit('no \x1b[2Jweights')")

    with contest.working():
        result = invoke("submit", digest, "--pushed", "--wait")

    assert result.exit_code == 1
    assert "weights" in result.stderr and "\x1b" not in result.stderr


@pytest.mark.parametrize("form", ["oci-plain", "piped", *slow("plain", "gzip", "zstd", "oci")])
def test_a_code_change_sends_under_a_hundredth(contest, saved, form):
    def submit(code):
        image = TinyImage([WEIGHTS, {"code": code}], compression="none" if "-" in form else "gzip")
        if form == "piped":
            return answer("submit", "-", input=image.archive())["upload"]
        data = tar_of(oci_files(image)) if "oci" in form else packed(image.archive(), form)
        return answer("submit", saved(data, "image"))["upload"]

    first, second = submit(b"1"), submit(b"2")

    assert (first["new_layers"], second["new_layers"]) == (2, 1)
    assert second["sent_bytes"] < first["sent_bytes"] / 100


@pytest.fixture
def in_docker(docker_engine):
    """Loads images that share their weights, and whose other layers no engine has yet."""
    names = []

    def load(code_layers, **options):
        names.append(f"submitted-{secrets.token_hex(6)}:1")
        code = [{f"{names[-1]}-{number}": b"pass"} for number in range(code_layers)]
        list(
            docker_engine.api.load_image(TinyImage([WEIGHTS, *code], **options).archive(names[-1]))
        )
        return names[-1]

    yield load
    for name in names:
        docker_engine.api.remove_image(name)


def test_submit_does_not_save_image_when_site_has_all_layers(contest, in_docker, monkeypatch):
    first = answer("submit", name := in_docker(1))
    monkeypatch.delattr(engine_image, "_saved")

    second = answer("submit", name)

    assert (second["source"], second["upload"]["new_layers"]) == (first["source"], 0)


def test_submit_uses_config_when_index_label_names_another_platform(contest, docker_engine):
    tag = f"mislabelled-{secrets.token_hex(6)}:1"
    image = TinyImage([{tag: b"pass"}], index_architecture="s390x")
    docker_engine.images.load(build_hybrid_archive(tag, image, attestation()))

    try:
        submission = answer("submit", tag)
    finally:
        docker_engine.api.remove_image(tag)

    assert (submission["status"], submission["upload"]["new_layers"]) == ("queued", 1)


def test_submit_sends_only_new_layers_and_needs_no_save_on_classic_store(
    contest, in_docker, docker_engine, monkeypatch
):
    answer("submit", in_docker(1))
    if not has_containerd_store(docker_engine.info()):
        monkeypatch.delattr(engine_image, "_saved")

    # More layers than the engine pushes at once.
    changed = answer("submit", name := in_docker(7))

    assert (changed["status"], changed["upload"]["new_layers"]) == ("queued", 7)
    assert docker_engine.api.inspect_image(name)["RepoTags"] == [name]


def test_a_submit_that_is_killed_while_layers_are_read_would_leave_no_tag(in_docker, docker_engine):
    if has_containerd_store(docker_engine.info()):
        pytest.skip("`submit` pushes top layers only from the classic image store.")
    details = docker_engine.api.inspect_image(name := in_docker(1))
    seen = []

    def take(chunks):
        return digest_of(b"".join(chunks))

    for _ in top_layers.pushing_top_layers(docker_engine, details, take):
        seen.append(docker_engine.api.inspect_image(name)["RepoTags"])

    assert seen[-1] == [name]


def test_an_engine_that_will_not_push_to_this_machine_saves_the_image(
    contest, in_docker, monkeypatch
):
    answer("submit", in_docker(1))
    monkeypatch.setattr(top_layers._Registry, "_answer", lambda *_: Response(status=404))

    assert answer("submit", in_docker(1))["upload"]["new_layers"] == 1


def test_an_image_that_cannot_run_is_refused_before_it_is_saved(contest, in_docker, monkeypatch):
    monkeypatch.delattr(engine_image, "_saved")

    with pytest.raises(InputError, match="no entry point"):
        invoke("submit", in_docker(1, changes={"config": {}}))


def test_reading_from_a_pipe_shows_progress(contest):
    done = invoke("submit", "-", input=TinyImage([WEIGHTS]).archive())

    assert "Reading the image (MB): 1/?" in done.stderr


def test_a_site_that_is_busy_at_the_first_request_is_waited_for(contest, monkeypatch):
    listed = api_images.targets_of

    def busy_once(*_):
        monkeypatch.setattr(api_images, "targets_of", listed)
        raise OperationalError("", None, Exception("database is locked"))

    monkeypatch.setattr(api_images, "targets_of", busy_once)

    done = invoke("status")

    assert "status 503" in done.stderr and "submitted nothing yet" in done.stdout


def test_layers_travel_compressed(contest, saved):
    image = TinyImage([{"zeros": bytes(5 * 10**6)}])

    assert answer("submit", saved(image.archive()))["upload"]["sent_bytes"] < 10**4


def test_the_wrong_architecture_is_found_before_a_byte_is_sent(contest, site, saved, docker_engine):
    name = f"foreign-{secrets.token_hex(6)}:1"
    archive = TinyImage([{name: b""}], architecture="s390x").archive(name)
    list(docker_engine.api.load_image(archive))
    try:
        for what in (name, saved(archive)):
            with pytest.raises(InputError, match="docker build --platform linux/"):
                invoke("submit", what)
    finally:
        docker_engine.api.remove_image(name)

    assert storage_used(site, contest.alice.team) == 0
    with pytest.raises(NotFound, match="neither a file nor an image"):
        invoke("submit", name)


def test_a_mistyped_file_is_not_taken_for_an_image(monkeypatch):
    monkeypatch.setenv("PROACTIVEVAL_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("PROACTIVEVAL_TOKEN", "never sent")

    with pytest.raises(InputError, match=r"no file predicitons\.jsonl"):
        invoke("submit", "predicitons.jsonl")


def test_a_huge_file_that_is_no_archive_is_not_even_read(contest, saved):
    weights = saved(b"weights", "model.safetensors")
    os.truncate(weights, 10**11)

    with pytest.raises(InputError, match=r"at most 64 MB.*docker save"):
        invoke("submit", weights)


def test_every_answer_can_be_lost_once(contest, saved, monkeypatch):
    once, lost = Connection.once, set()

    def losing(self, method, path, **options):
        response = once(self, method, path, **options)
        if method != "GET" and (method, path) not in lost:
            lost.add((method, path))
            raise Unreachable("Lost")
        return response

    monkeypatch.setattr(Connection, "once", losing)
    monkeypatch.setattr(blob_upload, "REQUEST_BYTES", 10**6)

    made = answer("submit", saved(TinyImage([WEIGHTS]).archive()))

    assert [row.id for row in contest.rows(Submission)] == [made["id"]]
    assert made["upload"]["sent_bytes"] < 1.01 * len(WEIGHTS["weights"])


def test_a_team_lists_and_frees_its_storage(contest, site):
    needed = contest.alice.submit(SPEAKS_ONCE).source
    stored_image(site, contest.alice.team, TinyImage([WEIGHTS]), "v1.0")
    stored_image(site, contest.alice.team, tag="other")

    assert "v1.0" in invoke("images").stdout
    assert answer("images", "--delete", "v1.0")["used"] < 10**5
    assert [image["digest"] for image in answer("images", "--prune")["images"]] == [needed]


def test_flags_are_needed_only_when_several_phases_fit():
    def track(name, *phases):
        listed = [{"phase": x, "open": x != "past", "accepts": ["images"]} for x in phases]
        return {"track": name, "team": "us", "image_size": 1, "phases": listed}

    tracks = [track("a", "past", "dev"), track("b", "final")]
    targets = TargetList(user="Me", architecture="amd64", tracks=tracks)

    assert choose_phase(targets, "a", None, "images")[1] == "dev"
    assert choose_phase(targets, None, "final", "images")[0].track == "b"
    with pytest.raises(InputError, match="--track b --phase final"):
        choose_phase(targets, None, None, "images")
    with pytest.raises(InputError, match="a/past is not open"):
        choose_phase(targets, "a", "past", "images")


def test_the_client_loads_none_of_the_servers_libraries():
    code = "import sys; from proactiveval.client import pushing, submitting; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"flask", "sqlalchemy", "numpy", "boto3", "docker"} & set(loaded)
