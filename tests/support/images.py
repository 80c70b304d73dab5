"""Small images in the forms that tools write, and a team to hold them."""

import gzip
import hashlib
import io
import json
import shutil
import tarfile
from contextlib import closing
from dataclasses import dataclass, field

import pytest

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"


def sha(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def as_json(document):
    return json.dumps(document).encode()


def tar_of(files, format=tarfile.PAX_FORMAT):
    """A file's content is bytes; a string makes a symbolic link."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=format) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def packed(data, compression):
    import zstandard

    if compression == "gzip":
        return gzip.compress(data, 1, mtime=0)
    return zstandard.compress(data) if compression == "zstd" else data


def described(data, media_type, **more):
    return {"mediaType": media_type, "digest": sha(data), "size": len(data), **more}


def blob_path(data):
    return f"blobs/{sha(data).replace(':', '/')}"


def site_architecture():
    from proactiveval.images.settings import ImageSettings

    return ImageSettings().image_architecture


@dataclass
class TinyImage:
    """`layers` are tar data, or files for `tar_of`. `changes` replace fields of the config."""

    layers: list = field(default_factory=lambda: [{"app/system.py": b"pass"}])
    changes: dict = field(default_factory=dict)
    compression: str = "gzip"
    architecture: str = field(default_factory=site_architecture)
    index_architecture: str | None = None
    """The label in an index, if it differs from the config's `architecture`."""

    def __post_init__(self):
        self.layers = [tar_of(x) if isinstance(x, dict) else x for x in self.layers]

    @property
    def config(self):
        config = {
            "os": "linux",
            "architecture": self.architecture,
            "config": {"Cmd": ["python3", "/app/system.py"]},
            "rootfs": {"type": "layers", "diff_ids": [sha(layer) for layer in self.layers]},
        }
        return as_json(config | self.changes)

    @property
    def blobs(self):
        return [self.config, *(packed(layer, self.compression) for layer in self.layers)]

    def manifest(self, **layer_fields):
        suffix = "" if self.compression == "none" else f"+{self.compression}"
        kind = f"application/vnd.oci.image.layer.v1.tar{suffix}"
        return as_json(
            {
                "schemaVersion": 2,
                "mediaType": MANIFEST,
                "config": described(self.config, "application/vnd.oci.image.config.v1+json"),
                "layers": [described(blob, kind, **layer_fields) for blob in self.blobs[1:]],
            }
        )

    def classic_files(self, tag="system:latest"):
        """What `docker save` wrote before version 25."""
        layers = {f"{at:064x}/layer.tar": layer for at, layer in enumerate(self.layers)}
        config = f"{sha(self.config)[7:]}.json"
        listed = [{"Config": config, "RepoTags": [tag], "Layers": list(layers)}]
        clutter = {f"{0:064x}/VERSION": b"1.0", f"{0:064x}/json": b"{}", "repositories": b"{}"}
        return layers | clutter | {config: self.config, "manifest.json": as_json(listed)}

    def archive(self, tag="system:latest"):
        return tar_of(self.classic_files(tag))


def attestation():
    """What buildx adds to an index: a manifest for no platform, whose layer is JSON."""
    statement = as_json({"_type": "https://in-toto.io/Statement/v0.1"})
    return TinyImage([statement], {"os": "unknown", "config": {}}, "none", "unknown")


def index_of(*images):
    def entry(image):
        platform = {key: json.loads(image.config)[key] for key in ("os", "architecture")}
        platform["architecture"] = image.index_architecture or image.architecture
        return described(image.manifest(), MANIFEST, platform=platform)

    return as_json({"schemaVersion": 2, "mediaType": INDEX, "manifests": list(map(entry, images))})


def oci_files(*images, nested=False, absent=()):
    """An OCI layout. The index also names the images in `absent`, whose blobs are left out."""
    index = index_of(*absent, *images)
    blobs = [blob for image in images for blob in (*image.blobs, image.manifest())]
    if nested:
        blobs.append(index)
        index = as_json({"schemaVersion": 2, "manifests": [described(index, INDEX)]})
    layout = {"index.json": index, "oci-layout": b'{"imageLayoutVersion":"1.0.0"}'}
    return {blob_path(blob): blob for blob in blobs} | layout


def build_hybrid_archive(tag, image, *other_images):
    """Return an archive that both image stores load: an OCI index, and `image` in manifest.json."""
    files = oci_files(image, *other_images, nested=True)
    index = json.loads(files["index.json"])
    name = f"docker.io/{tag}" if "/" in tag else f"docker.io/library/{tag}"
    index["manifests"][0]["annotations"] = {"io.containerd.image.name": name}
    config_path, *layer_paths = map(blob_path, image.blobs)
    listing = [{"Config": config_path, "RepoTags": [tag], "Layers": layer_paths}]
    return tar_of(files | {"index.json": as_json(index), "manifest.json": as_json(listing)})


def lone_team(site, **track_config):
    """The team "owls" on a track "track" that has no phases."""
    from tests.support.platform import bare_track, make_team, make_user

    return make_team(site, bare_track(site, make_user(site), **track_config), "Owls")


def rival_of(site, team):
    from proactiveval.storage.tables.tracks import Track
    from tests.support.platform import make_team

    with site.database.read() as session:
        track = session.get(Track, team.track_id)
    return make_team(site, track, "Foxes")


def member_of(site, team):
    from proactiveval.competition.access import members

    with site.database.read() as session:
        return members(session, team)[0]


def stored_image(site, team, image=None, tag=None):
    """The digest of a tiny image of the team, which needs no engine."""
    from proactiveval.images.importing import import_archive

    return import_archive(site, team, io.BytesIO((image or TinyImage()).archive()), tag)


def stored_local_image(site, team, name, tag=None):
    """The digest under which the team holds an image of the local engine."""
    from proactiveval.images.importing import import_archive
    from proactiveval.sandbox_runner.engine import connect

    with closing(connect()) as engine:
        saved = b"".join(engine.api.get_image(name))
    return import_archive(site, team, io.BytesIO(saved), tag)


class Registry:
    """A team's repository, called as a registry client would."""

    def __init__(self, app, user, repository="track/owls"):
        from tests.support.platform import make_token

        self.client = app.test_client()
        self.auth = ("anyone", make_token(app.extensions["site"], user))
        self.base = f"/v2/{repository}"

    def call(self, method, path, data=b"", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        path = path if path.startswith("/") else f"{self.base}/{path}"
        return self.client.open(path, method=method, data=data, auth=self.auth, headers=headers)

    def start(self):
        return self.call("POST", "blobs/uploads/").headers["Location"]

    def push_blob(self, data):
        return self.call("POST", f"blobs/uploads/?digest={sha(data)}", data)

    def push(self, image, tag="v1", manifest=None):
        """With no tag, by digest. Returns the answer to the manifest."""
        for blob in dict.fromkeys(image.blobs):
            assert self.push_blob(blob).status_code == 201
        manifest = manifest or image.manifest()
        return self.call("PUT", f"manifests/{tag or sha(manifest)}", manifest)


def refusal(response):
    [error] = response.json["errors"]
    return f"{response.status_code} {error['code']} {error['message']}"


def storage_used(site, team):
    from proactiveval.images.holdings import storage_of

    with site.database.read() as session:
        return storage_of(session, team).used


def resolved(site, team, reference):
    from proactiveval.images.manifests import resolve_image

    with site.database.write() as session:
        return resolve_image(session, team, reference)


def unload_images(settings):
    """Removes from the engine what this home has loaded, and nothing else."""
    from proactiveval.images.engine_cache import EngineCache
    from proactiveval.sandbox_runner.engine import connect

    with closing(connect()) as engine:
        cache = EngineCache(settings, engine)
        for image in cache.images():
            cache.evict(image.digest)


def program(name):
    if not shutil.which(name):
        pytest.skip(f"{name} is not on PATH")
    return name


@pytest.fixture(autouse=True)
def _loaded_images_are_removed(home):
    yield
    if (home / "engine-images").exists():
        from proactiveval.settings import Settings

        unload_images(Settings(home=home))
