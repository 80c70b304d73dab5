"""Images of any size, for the timing scripts."""

import json
import subprocess
import tarfile
from itertools import cycle
from uuid import uuid4

import numpy as np

from proactiveval.images.settings import ImageSettings
from proactiveval.sandbox_runner.local_image import build_system_image
from proactiveval.storage.blobs import digest_of_file
from tests.support.images import as_json, sha, tar_of

BLOCK = 16 << 20
SYSTEM = """
import time
from proactiveval_sdk import run
run(lambda step: print("frame at", time.time(), flush=True))
"""


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, **options)


def write_weights(path, size):
    """A layer of bfloat16 numbers, which compress as little as a model's do."""
    numbers = np.random.default_rng().normal(0, 0.02, 2 * BLOCK).astype(np.float32)
    data = (numbers.view(np.uint32) >> 16).astype(np.uint16).tobytes()
    blocks = cycle(data[at : at + BLOCK] for at in range(0, len(data), BLOCK))
    entry = tarfile.TarInfo("model.safetensors")
    entry.size = size
    with path.open("wb") as file:
        file.write(entry.tobuf())
        file.writelines(next(blocks)[: size - at] for at in range(0, size, BLOCK))
        file.write(bytes(-size % 512 + 1024))


class Builder:
    """Versions of an image: Python (70 MB), then weights, then code."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        (folder / "system").mkdir()
        (folder / "system" / "system.py").write_text(SYSTEM)
        base = build_system_image(folder / "system", ["python3", "system.py"], "proactiveval/push")
        run("docker", "save", base, "-o", folder / "base.tar")
        with tarfile.open(folder / "base.tar") as saved:
            [listed] = json.load(saved.extractfile("manifest.json"))
            self.base = [saved.extractfile(name).read() for name in listed["Layers"]]
            self.process = json.load(saved.extractfile(listed["Config"]))["config"]

    def weigh(self, size):
        write_weights(self.folder / "weights.tar", size)
        self.weights = digest_of_file(self.folder / "weights.tar")

    def archive(self, name, with_python=True):
        base = self.base if with_python else []
        code = tar_of({"app/system.py": f"{SYSTEM}# {name}".encode()})
        config = {
            "os": "linux",
            "architecture": ImageSettings().image_architecture,
            "config": self.process,
            "rootfs": {"type": "layers", "diff_ids": [*map(sha, base), self.weights, sha(code)]},
        }
        files = {f"{at}.tar": layer for at, layer in enumerate(base)}
        listed = {"Config": "config", "RepoTags": [name], "Layers": [*files, "weights", "code"]}
        files |= {"code": code, "config": as_json(config), "manifest.json": as_json([listed])}
        with tarfile.open(self.folder / "image.tar", "w", copybufsize=BLOCK) as archive:
            archive.add(self.folder / "weights.tar", "weights")
            for path, data in files.items():
                (self.folder / "part").write_bytes(data)
                archive.add(self.folder / "part", path)
        return self.folder / "image.tar"

    def in_docker(self):
        """The name of the image, once the engine has it."""
        name = self._new_name()
        run("docker", "load", "-i", self.archive(name))
        self.stack.callback(run, "docker", "rmi", name)
        return name

    def changed(self, earlier):
        """The name of a version that `docker build` makes with other code."""
        name, context = self._new_name(), self.folder / "system"
        (context / "system.py").write_text(f"{SYSTEM}# {name}")
        (context / "Dockerfile").write_text(f"FROM {earlier}\nCOPY system.py /app/\n")
        run("docker", "build", "--network=none", "-q", "-t", name, context)
        self.stack.callback(run, "docker", "rmi", name)
        return name

    def _new_name(self):
        return f"push-benchmark-{uuid4().hex[:12]}:1"
