"""`make images`: builds each image with buildah, and runs them through a whole job. Needs root.

BASE_IMAGE=NAME builds on that image. Otherwise the base is Debian with its python3, made here, so
that no registry is needed. The build gets this machine's package mirrors and certificates.
"""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.deploy.stack import ROOT, SERVICES, carry_jobs, containers, running_stack
from tests.servers import programs

TARGETS = (*SERVICES, "cli")
USER = 10001
_MIRRORS = ("PIP_INDEX_URL", "HF_ENDPOINT")

# Runs where the parser does, and shows what a file's reader could do if the file took it over.
_CONFINED = """
import os, socket
from sluicegate_sandbox.confinement import confine

def attempts():
    for attempt in (lambda: open("/run/sluicegate/service.env").read(), socket.socket):
        try:
            yield bool(attempt())
        except PermissionError:
            yield False

status = dict(line.split(":", 1) for line in open("/proc/self/status"))
held = int(status["CapPrm"], 16) | int(status["CapEff"], 16) | int(status["CapAmb"], 16)
# buildah leaves CAP_SETUID in the bounding set, having needed it to change the user.
bounding = int(status["CapBnd"], 16) & ~(1 << 7)
print(os.getuid(), held, bounding, int(status["NoNewPrivs"]), int(status["Seccomp"]))
print(*attempts(), confine(60, 2**31), *attempts())
"""
_ENCODES = """
import asyncio
from sluicegate_models.builtin import minilm
print(len(asyncio.run(minilm.shared_encoder()).vector("refund")))
"""


class Images:
    def __init__(self, folder):
        self.folder = folder
        self.command = ["buildah", f"--root={folder}/images", f"--runroot={folder}/run"]
        self.containers = {}

    def buildah(self, *arguments):
        result = subprocess.run([*self.command, *arguments], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr
        return result.stdout.strip()

    def debian(self):
        archive, packages = self.folder / "base.tar", "python3,python3-venv,ca-certificates"
        options = ["--quiet", "--variant=minbase", f"--include={packages}"]
        subprocess.run(["mmdebstrap", *options, "bookworm", archive], check=True)
        container = self.buildah("from", "scratch")
        self.buildah("add", container, archive, "/")
        self.buildah("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", container)
        self.buildah("commit", "--rm", container, "base")
        return "localhost/base"

    def build(self):
        options = [f"--build-arg=BASE={os.environ.get('BASE_IMAGE') or self.debian()}"]
        options += [f"--build-arg={n}={os.environ[n]}" for n in _MIRRORS if os.environ.get(n)]
        if trusted := os.environ.get("SSL_CERT_FILE"):
            options += [f"--volume={trusted}:/etc/ssl/certs/ca-certificates.crt:ro"]
        options += ["--layers", "--isolation=chroot", f"--file={ROOT}/infra/deploy/Dockerfile"]
        for target in TARGETS:
            self.buildah("build", *options, f"--target={target}", f"--tag={target}", ROOT)
            self.containers[target] = self.buildah("from", "--pull=never", target)

    def root(self, target):
        return Path(self.buildah("mount", self.containers[target]))

    def run(self, target, *options):
        """As compose runs it: no capability, no new privilege, and the default seccomp profile."""
        confined = ["--isolation=chroot", "--cap-drop=ALL", *options, self.containers[target]]
        return ["setpriv", "--no-new-privs", *self.command, "run", *confined, "--"]

    def runner(self, name, command, environment, mounts, scratch):
        (scratch / "tmp").mkdir(parents=True, exist_ok=True)
        (scratch / "tmp").chmod(0o1777)
        options = [f"--volume={scratch}/tmp:/tmp"]
        options += [f"--volume={s}:{t}:{'rw' if writable else 'ro'}" for s, t, writable in mounts]
        options += [f"--env={key}={value}" for key, value in environment.items()]
        if user := containers()[name].get("user"):
            options.append(f"--user={user}")
        return [*self.run(containers()[name]["build"]["target"], *options), *command], os.environ


@pytest.fixture(scope="module")
def images():
    assert os.geteuid() == 0, "buildah's chroot isolation needs root"
    programs.image_builders()
    with tempfile.TemporaryDirectory(prefix="sluicegate-images-") as folder:
        images = Images(Path(folder))
        try:
            images.build()
            yield images
        finally:
            images.buildah("rm", "--all")


def installed(root):
    found = root.glob("opt/sluicegate/lib/*/site-packages/*.dist-info")
    return {tuple(each.stem.lower().replace("_", "-").rsplit("-", 1)) for each in found}


@pytest.mark.parametrize("target", TARGETS)
def test_an_image_has_its_own_code_and_libraries_at_the_pinned_versions(images, target):
    root = images.root(target)
    size = subprocess.check_output(["du", "-sb", root, f"{root}/opt", "--count-links"], text=True)
    whole, ours = (int(line.split()[0]) // 10**6 for line in size.splitlines()[:2])
    print(f"\n{target}: {whole} MB, of which {ours} MB in /opt; {len(installed(root))} libraries")

    config = json.loads(images.buildah("inspect", "--type=image", target))["OCIv1"]["config"]
    assert config["User"] == f"{USER}:{USER}"
    assert not [each for each in config["Env"] if each.startswith((*_MIRRORS, "SSL_", "UV_"))]
    pins = re.findall(r"(?m)^([\w-]+)==(\S+)", (ROOT / "requirements.txt").read_text())
    assert installed(root) <= set(pins)
    if target == "cli":
        return
    assert config["Entrypoint"] + config["Cmd"] == ["sluicegate", "run", target]
    reads = target in ("extractor", "drafter")
    own = {p.name.removeprefix("sluicegate_") for p in root.glob("opt/packages/sluicegate_*")}
    shared = {"models"} if reads else set() if target == "executor" else {"sandbox"}
    assert own == {"contracts", "notation", "infra", target} | shared
    telling = {"asyncpg": target == "broker", "pypdfium2": target == "parser", "pip": False}
    telling |= {"onnxruntime": reads, "aiosmtplib": target == "executor"}
    assert {name: name in dict(installed(root)) for name in telling} == telling


@pytest.mark.parametrize("target", ["extractor", "drafter"])
def test_the_default_model_loads_with_no_network(images, target):
    command = ["unshare", "--net", *images.run(target), "python", "-c", _ENCODES]
    assert subprocess.check_output(command, text=True) == "384\n"


async def test_the_images_send_a_reply_and_a_payout(images, kafka, postgres, tmp_path):
    async with running_stack(kafka, postgres, tmp_path, images.runner) as stack:
        await carry_jobs(stack)
        assert (await stack.run("parser", "python", "-c", _CONFINED)).splitlines() == [
            f"{USER} 0 0 1 2",
            "True True [] False False",
        ]
        for name in SERVICES:
            assert not re.search("WARNING|ERROR", stack.log(name)), stack.log(name)
        for name in SERVICES:
            settings = ("--env-file", "/run/sluicegate/service.env")
            print(await stack.run(name, "sluicegate", "doctor", name, *settings))
    # buildah has no read-only root. This shows that none of them would have minded one.
    for target in TARGETS:
        find = ["find", images.root(target), "-xdev", "-uid", str(USER)]
        assert subprocess.check_output(find, text=True) == ""
