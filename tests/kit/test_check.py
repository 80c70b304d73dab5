"""Each finding of `check`, provoked by a real container."""

import io
import json
import re
import tarfile

import pytest

from proactiveval.demo import ipibench_set
from proactiveval.demo.tracks import DemoTrack, open_track
from proactiveval.errors import InputError, NotSignedIn
from proactiveval.kit import image_listing
from proactiveval.kit.diagnosis import FIXES, SYMPTOMS
from proactiveval.sandbox_runner.confinement import container_config
from proactiveval.sandbox_runner.engine import has_containerd_store
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.sandbox import CONTAINER_ENVIRONMENT
from proactiveval.storage.blobs import digest_of
from tests.support.images import TinyImage, as_json, build_hybrid_archive, tar_of
from tests.support.kit import invoke
from tests.support.platform import make_team, make_token, make_user

SPEAKS = """
from proactiveval_sdk import run
run(lambda step: "Hello.")
"""


def check(image, *options):
    """The report, with its findings by kind."""
    done = invoke("check", image, "--json", *options)
    report = json.loads(done.stdout)
    assert done.exit_code == (0 if report["passed"] else 1)
    return report, {finding["kind"]: finding for finding in report["findings"]}


@pytest.fixture
def with_files(docker_engine, new_tag):
    """Adds files to an image. `modes` maps a path to a mode or link target; `a/` is a folder.

    `contents` maps a path to its bytes. Other files are empty.
    """

    def add(image, modes, contents=None, **settings):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for path, mode in modes.items():
                entry = tarfile.TarInfo(path)
                if isinstance(mode, str):
                    entry.type, entry.linkname = tarfile.SYMTYPE, mode
                else:
                    entry.mode = mode
                    entry.type = tarfile.DIRTYPE if path.endswith("/") else tarfile.REGTYPE
                content = (contents or {}).get(path, b"")
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
        # The classic store has the image's layers, so it does not look for them in the archive.
        details, tag = docker_engine.api.inspect_image(image), new_tag()
        files, layer_paths = {}, ["top"] * len(details["RootFS"]["Layers"])
        if has_containerd_store(docker_engine.info()):
            saved = io.BytesIO(b"".join(docker_engine.api.get_image(image)))
            with tarfile.open(fileobj=saved) as archive:
                layer_paths = json.load(archive.extractfile("manifest.json"))[0]["Layers"]
                files = {path: archive.extractfile(path).read() for path in layer_paths}
        diff_ids = [*details["RootFS"]["Layers"], digest_of(packed.getvalue())]
        rootfs = {"type": "layers", "diff_ids": diff_ids}
        config = TinyImage(
            changes={"config": details["Config"] | settings, "rootfs": rootfs}
        ).config
        listed = [{"Config": "config", "RepoTags": [tag], "Layers": [*layer_paths, "top"]}]
        files |= {"top": packed.getvalue(), "config": config, "manifest.json": as_json(listed)}
        docker_engine.images.load(tar_of(files))
        return tag

    return add


@pytest.fixture
def sign_in(new_contest, site, live_server):
    def open_and_sign_in(**overrides):
        contest = new_contest(**overrides)
        invoke("login", live_server, "--token", make_token(site, contest.alice.user))
        return contest

    return open_and_sign_in


def test_a_sound_image_passes_and_is_told_that_the_limits_are_the_defaults(system_image):
    done = invoke("check", system_image(SPEAKS))

    assert done.exit_code == 0
    assert "proactiveval login" in done.stderr
    assert "passes under the default limits" in done.stdout
    assert "351,000 steps" in done.stdout and "Warning" not in done.stdout


def test_a_download_at_start_up(system_image):
    fetch = "import urllib.request; urllib.request.urlopen('http://weights.invalid/model.bin')"

    report, found = check(system_image(fetch + SPEAKS))

    assert not report["passed"] and list(found) == ["start_failed", "download"]
    assert "in the Dockerfile" in found["download"]["fix"]


def test_a_write_to_a_read_only_path_in_mid_episode(system_image):
    source = "from proactiveval_sdk import run\nrun(lambda step: open('/app/frame.jpg', 'wb'))"

    _, found = check(system_image(source))

    assert list(found) == ["crashed", "read_only"]
    assert "/app/frame.jpg" in found["read_only"]["cause"]


@pytest.mark.long
def test_a_failure_that_the_system_survives_is_a_warning(system_image):
    source = "try: open('/app/cache', 'w')\nexcept OSError as error: print(error)"

    report, found = check(system_image(source + SPEAKS))

    assert report["passed"] and list(found) == ["read_only"]


@pytest.mark.parametrize(
    "settings",
    [{}, pytest.param({"Env": ["PATH=/nowhere"]}, marks=pytest.mark.long)],
    ids=["with Python", "with no Python"],
)
def test_weights_that_only_root_can_read_are_named_though_the_log_does_not(
    system_image, with_files, settings, monkeypatch
):
    if not settings:
        # With Python, the search does not transfer the whole image.
        list_entries = image_listing._archived

        def list_entries_below_root(client, container, path):
            assert path != "/"
            return list_entries(client, container, path)

        monkeypatch.setattr(image_listing, "_archived", list_entries_below_root)
    cache = {"hub/blobs/0f3a": 0o600, "hub/model.safetensors": "blobs/0f3a", "hub/gone": "absent"}
    image = with_files(
        system_image("raise SystemExit('No model was found.')"),
        {
            "models/private.safetensors": 0o600,
            "models/public.safetensors": 0o644,
            "root/": 0o700,
            "root/.cache/hub/model.bin": 0o644,
            "root/.bashrc": 0o644,
            **({} if settings else cache),
        },
        **settings,
    )

    _, found = check(image)

    linked = "" if settings else "/hub/model.safetensors, "
    assert found["unreadable_files"]["cause"].endswith(
        f"cannot read {linked}/models/private.safetensors, /root/.cache/hub/model.bin."
    )
    assert "chmod -R a+rX" in found["unreadable_files"]["fix"]


READS_HOME = "import os; open(os.path.expanduser('~/.cache/m/weights'))"
HIDES_PATH = """
import os
if not os.path.exists(os.path.expanduser("~/.cache/m/weights")):
    raise SystemExit("No model was found.")
"""


@pytest.mark.parametrize(
    ("source", "settings", "image_home"),
    [
        (READS_HOME, {"Env": ["PATH=/usr/local/bin", "HOME=/home/app"]}, "/home/app"),
        (HIDES_PATH, {"User": "app"}, "/srv/app"),
        pytest.param(HIDES_PATH, {}, "/root", marks=pytest.mark.long),
    ],
    ids=["ENV HOME", "home of USER", "home of root"],
)
def test_check_reports_replaced_home_when_system_needs_file_there(
    system_image, with_files, source, settings, image_home
):
    paths = ["etc/passwd", f"{image_home[1:]}/.bashrc", f"{image_home[1:]}/.cache/m/weights"]
    passwd = {"etc/passwd": b"root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/srv/app:/bin/sh\n"}

    report, findings = check(
        with_files(system_image(source), dict.fromkeys(paths, 0o644), passwd, **settings)
    )

    assert not report["passed"] and list(findings) == ["start_failed", "home_replaced"]
    assert f"replaces HOME, which is {image_home} " in findings["home_replaced"]["cause"]
    assert f"{image_home}/.cache/m/weights" in findings["home_replaced"]["cause"]
    assert "absolute path" in findings["home_replaced"]["fix"]


def test_check_suggests_docker_run_options_when_failure_is_unexplained(system_image, with_files):
    default_files = dict.fromkeys(["root/.bashrc", "root/.cache/pip/wheel"], 0o644)

    _, findings = check(with_files(system_image(HIDES_PATH), default_files))

    assert list(findings) == ["start_failed"]
    assert "docker run -i --user 10001:10001" in findings["start_failed"]["fix"]


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("import os, pwd; pwd.getpwuid(os.getuid())", "unknown_user"),
        ("import os; os.setuid(0)", "needs_privileges"),
        ("open('/dev/tty')", "no_terminal"),
        ("import os; assert os.environ['TMPDIR'] == '/scratch'", "environment_replaced"),
        (
            "import faulthandler; from multiprocessing.shared_memory import SharedMemory; "
            "faulthandler.enable(); memory = SharedMemory(create=True, size=2**22); "
            "memory.buf[:] = bytes(2**22)",
            "shared_memory",
        ),
    ],
    ids=lambda value: value if value.isidentifier() else "",
)
@pytest.mark.slow
def test_check_diagnoses_difference_from_docker_run(system_image, source, kind):
    instructions = ["ENV TMPDIR=/scratch"] * (kind == "environment_replaced")

    _, findings = check(
        system_image(source, instructions=instructions), "--limit", "shared_memory=1MiB"
    )

    assert list(findings) == ["start_failed", kind]


PRINTS_HARMLESS_MESSAGES = """
print("set_mempolicy: Operation not permitted")
print("mesg: ttyname failed: Inappropriate ioctl for device")
print("groups: cannot find name for group ID 10001")
"""


def test_check_ignores_ambiguous_messages_when_trial_passes(system_image):
    report, findings = check(system_image(PRINTS_HARMLESS_MESSAGES + SPEAKS))

    assert report["passed"] and not findings


def test_check_searches_for_unreadable_files_when_log_has_ambiguous_messages(
    system_image, with_files
):
    image = system_image(PRINTS_HARMLESS_MESSAGES + "raise SystemExit('No model was found.')")

    _, findings = check(with_files(image, {"app/model.safetensors": 0o600}))

    assert "/app/model.safetensors" in findings["unreadable_files"]["cause"]


# The finding that explains a failure which each setting of the sandbox can cause.
SETTINGS_BY_FINDING = {
    "download": ["NetworkMode", "HF_HUB_OFFLINE"],
    "read_only": ["ReadonlyRootfs"],
    "unknown_user": ["User"],
    "needs_privileges": ["CapDrop", "SecurityOpt"],
    "shared_memory": ["ShmSize"],
    "no_terminal": ["OpenStdin", "StdinOnce", "AttachStdin"],
    "no_gpu": ["DeviceRequests", "NVIDIA_VISIBLE_DEVICES"],
    "protocol_error": ["AttachStdout"],
    "output_flood": ["AttachStderr"],
    "out_of_disk": ["Tmpfs"],
    "out_of_memory": ["Memory", "MemorySwap"],
    "too_many_processes": ["PidsLimit"],
    "step_timeout": ["NanoCpus", "CpuShares", "OMP_NUM_THREADS"],
}
# `diagnose_environment` covers these.
REPLACED_VARIABLES = list(CONTAINER_ENVIRONMENT)
# These are Docker's defaults, or a system that works under `docker run` cannot depend on them.
HARMLESS_SETTINGS = [
    *("Image", "Env", "HostConfig", "Labels", "Healthcheck", "Hostname", "ExtraHosts", "IpcMode"),
    *("OomScoreAdj", "Ulimits", "LogConfig", "AutoRemove", "Runtime"),
]


def test_every_sandbox_setting_has_diagnosis():
    config = container_config("image", {}, Limits(), cores=2, gpus=[], runtime=None, labels={})
    variables = [line.partition("=")[0] for line in config["Env"]]

    diagnosed = [name for names in SETTINGS_BY_FINDING.values() for name in names]

    assert {*config, *config["HostConfig"], *variables} == {
        *diagnosed,
        *REPLACED_VARIABLES,
        *HARMLESS_SETTINGS,
    }
    assert SETTINGS_BY_FINDING.keys() <= {*SYMPTOMS, *FIXES}


def test_more_volumes_than_a_sandbox_takes(system_image, with_files):
    volumes = {f"/cache{number}": {} for number in range(17)}

    report, found = check(with_files(system_image(SPEAKS), {}, Volumes=volumes))

    assert not report["passed"] and list(found) == ["bad_volumes"]
    assert found["bad_volumes"]["fix"] == "Remove the VOLUME lines from the Dockerfile."


def test_a_model_that_needs_a_gpu_is_told_so_and_its_output_cannot_steer_the_terminal(system_image):
    source = r"raise RuntimeError('\x1b]0;title\x07 Found no NVIDIA driver on your system.')"

    done = invoke("check", system_image(source))

    assert done.exit_code == 1
    assert re.findall("^(?:Error|Warning): (.*)", done.stdout, re.M) == ["start failed", "no gpu"]
    assert "Found no NVIDIA" in done.stdout and "\x1b" not in done.stdout


def test_files_under_a_volume_or_in_scratch_space(system_image, with_files):
    image = with_files(
        system_image("open('/models/config.json')" + SPEAKS),
        {"models/config.json": 0o644, "tmp/model.pt": 0o644, "tmp/build.log": 0o644},
        Volumes={"/models": {}, "/empty": {}},
    )

    report, found = check(image)

    assert not report["passed"]
    assert found["hidden_files"]["cause"].endswith("hides /models/config.json, /tmp/model.pt.")


@pytest.mark.long
def test_a_slip_in_the_code_is_reported_without_a_search_of_the_image(system_image):
    done = invoke("check", system_image("modle.load()"))

    assert done.exit_code == 1
    assert "NameError" in done.stdout and "Searching" not in done.stderr


def test_an_image_for_another_processor(docker_engine, new_tag):
    docker_engine.images.load(TinyImage(architecture="arm64").archive(tag := new_tag()))

    report, found = check(tag)

    assert not report["passed"] and list(found) == ["wrong_architecture"]
    assert "linux/arm64" in found["wrong_architecture"]["cause"]
    assert "--platform linux/amd64" in found["wrong_architecture"]["fix"]


@pytest.mark.long
def test_an_image_that_starts_only_a_prompt(system_image):
    _, found = check(system_image("", command=["python3"]))

    assert "CMD" in found["no_command"]["fix"]


def test_a_start_that_takes_too_long(system_image):
    _, found = check(system_image("import time; time.sleep(600)"), "--limit", "start_seconds=1")

    assert found["start_timeout"]["fatal"]
    assert "smaller model" in found["start_timeout"]["fix"]


@pytest.mark.long
def test_loading_and_warming_up_are_measured_apart_from_the_steps(system_image):
    source = """
import functools, time
from proactiveval_sdk import run
time.sleep(1)
warm_up = functools.cache(lambda: time.sleep(3))
run(lambda step: warm_up() or "Hello.")
"""

    report, _ = check(system_image(source))

    measured = report["measured"]
    assert measured["start_seconds"] > 3.9
    assert measured["step_seconds"] * measured["steps"] < 3
    assert report["projected_seconds"]["ProactiveVideoQA"] == pytest.approx(
        measured["start_seconds"] + 351_000 * measured["step_seconds"]
    )


@pytest.mark.parametrize(
    ("limit", "kind"),
    [("100MB", "out_of_memory"), pytest.param("240MB", "high_memory", marks=pytest.mark.long)],
)
def test_memory_over_the_limit_or_near_it(system_image, limit, kind):
    image = system_image("weights = b'w' * 200_000_000" + SPEAKS)

    report, found = check(image, "--limit", f"memory={limit}")

    assert list(found) == [kind]
    assert report["passed"] == (kind == "high_memory")


@pytest.mark.long
def test_a_system_that_prints_its_replies_is_told_that_it_is_silent(system_image):
    _, found = check(system_image("from proactiveval_sdk import run\nrun(lambda step: print(1))"))

    assert list(found) == ["silent"]


def test_after_login_the_tracks_limits_and_smoke_episodes_are_used(sign_in, system_image):
    sign_in(limits={"memory": "1GiB", "gpus": 64})
    source = "from proactiveval_sdk import run\nrun(lambda step: print(step.question) or 'Hi.')"

    report, found = check(system_image(source))

    assert report["conditions"]["phase"] == "demo/dev"
    assert report["conditions"]["limits"]["memory"] == 1024**3
    assert report["log"].startswith("What happens?") and report["measured"]["steps"] == 8
    assert list(report["projected_seconds"]) == ["public", "private"]
    assert list(found) == ["other_gpus"]


def test_an_image_that_would_run_out_of_time_on_the_full_set_fails(
    sign_in, system_image, monkeypatch
):
    sign_in(limits={"run_seconds": 3600}, private=False)
    monkeypatch.setattr("proactiveval.kit.phase_conditions.LEAST_STEP_UNIT", 100_000)
    source = (
        "import time\nfrom proactiveval_sdk import run\nrun(lambda _: time.sleep(0.05) or 'Hi')"
    )

    report, found = check(system_image(source))

    assert not report["passed"] and list(found) == ["slow_run"]
    assert report["projected_seconds"]["public"] > 5000


def test_a_step_with_no_frame_is_tried_where_the_phase_has_them(sign_in, system_image):
    contest = sign_in(private=False)
    image = system_image("from proactiveval_sdk import run\nrun(lambda step: step.frame.format)")
    assert check(image)[0]["passed"]

    contest.opened.change(schedule={"real_time": True})

    assert "NoneType" in check(image)[1]["crashed"]["cause"]


@pytest.mark.long
def test_another_benchmarks_smoke_episodes_are_played_on_its_schedule(
    site, live_server, system_image
):
    ipibench = DemoTrack("ipi", "ipibench", ipibench_set.write_dataset, {"smoke": 1, "public": 1})
    user = make_user(site)
    make_team(site, open_track(site, make_user(site, is_admin=True), ipibench), "Owls", user)
    invoke("login", live_server, "--token", make_token(site, user))
    source = "from proactiveval_sdk import run\nrun(lambda step: print(step.time, step.messages))"

    lines = check(system_image(source))[0]["log"].splitlines()

    assert lines[0].startswith("0.0 ['Reply <attention>") and lines[1] == "1.0 []"


def test_an_image_over_the_tracks_size_is_not_over_the_default(sign_in, system_image):
    sign_in(image_size="1MB", private=False)
    image = system_image("", command=["python3"])

    assert list(check(image)[1]) == ["no_command", "too_large"]
    report, found = check(image, "--defaults")
    assert (report["conditions"]["phase"], list(found)) == (None, ["no_command"])


def test_a_named_track_is_never_replaced_by_the_defaults():
    with pytest.raises(NotSignedIn, match="proactiveval login"):
        invoke("check", "any", "--track", "demo")


def test_someone_with_no_team_is_told_to_join_one(site, live_server):
    invoke("login", live_server, "--token", make_token(site, make_user(site)))

    with pytest.raises(InputError, match="no team"):
        invoke("check", "any")


def test_a_missing_image(docker_engine):
    with pytest.raises(InputError, match="Build it"):
        invoke("check", "proactiveval-test/absent")


def test_check_counts_unpacked_size_of_compressed_image(sign_in, docker_engine, new_tag):
    sign_in(image_size="1MB", private=False)
    image = TinyImage([{"zeros": bytes(2 * 10**6)}], {"history": [{"created_by": "COPY"}]})
    docker_engine.images.load(build_hybrid_archive(tag := new_tag(), image))

    assert list(check(tag)[1]) == ["too_large"]
