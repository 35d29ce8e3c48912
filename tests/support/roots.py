"""Minimal root file systems, in which tests/packages installs what `make dist` has made."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import websockets

from support.cli import ROOT
from support.jail import provide

# isort: split
from dist import supplies
from dist.image import HOME as VOLUME
from dist.image import USER

DIST = ROOT / "dist"
HOME = "/home/user"
#: A jail installs IPython when it is first used. These roots have no network.
OFFLINE = ["PIP_NO_INDEX=1", "PIP_FIND_LINKS=/given/kernel"]
CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def packaged(pattern):
    found = sorted(DIST.glob(pattern))
    assert found, f"dist/ has no {pattern}: run `make dist`"
    return found


def copy(source, target):
    """Into the folder `target`. Files are linked where they can be, so never write to one."""
    target.mkdir(parents=True, exist_ok=True)
    link = ["--link"] if source.stat().st_dev == target.stat().st_dev else []
    run(
        "cp",
        "-a",
        *link,
        "--remove-destination",
        f"{source}/." if source.is_dir() else source,
        target,
    )


def unpack_image(processor, bundle):
    """Makes the runtime bundle that a container engine would, and returns its root."""
    (archive,) = packaged(f"*-linux-{supplies.ARCHITECTURES[processor]}.oci.tar")
    layout = bundle.with_name(f"{bundle.name}-layout")
    run("skopeo", "--insecure-policy", "copy", f"oci-archive:{archive}", f"oci:{layout}:copy")
    run("umoci", "unpack", f"--image={layout}:copy", bundle)
    shutil.rmtree(layout)
    return bundle / "rootfs"


@dataclass(frozen=True)
class System:
    processor: str
    #: "2.28", a suite of Debian, or "image" for the whole of Cloche's own OCI image.
    glibc: str
    python: str
    #: Where the distribution keeps the authorities that it trusts.
    authorities: str
    node: str = ""

    def lay_out(self, bundle):
        if self.glibc == "image":
            root = unpack_image(self.processor, bundle)
            shutil.rmtree(root / "usr/local/libexec")
            (root / "usr/local/bin/cloche").unlink()
            supplies.unpack_debian(self.processor, bundle / "shell", "busybox-static")
            copy(bundle / "shell/usr/bin/busybox", root / "usr/bin")
        else:
            root = self._minimal(bundle / "rootfs")
        (root / "etc/hosts").write_text("127.0.0.1 localhost site.test\n")
        (root / "etc/nsswitch.conf").write_text("hosts: files\n")
        for name in "dev", "proc", "sys", "tmp", HOME[1:]:
            (root / name).mkdir(parents=True, exist_ok=True)
        (root / "tmp").chmod(0o1777)
        os.chown(root / HOME[1:], USER, USER)
        return root

    def _minimal(self, root):
        """glibc, a shell and conda-forge's Python, whose own libraries the loader does not find."""
        is_old = self.glibc == "2.28"
        packages = "bash-static busybox-static ncurses-base" + ("" if is_old else " libc6")
        supplies.unpack_debian(self.processor, root, packages, suite="" if is_old else self.glibc)
        if is_old:
            copy(supplies.oldest_glibc(self.processor) / "lib64", root / "usr/lib64")
            for loader in root.glob("usr/lib64/ld-linux-aarch64*"):
                (root / "usr/lib" / loader.name).symlink_to(f"../lib64/{loader.name}")
        (root / "usr/bin/bash").symlink_to("bash-static")
        for name in "cat", "env", "ls", "sh", "sleep", "true":
            (root / "usr/bin" / name).symlink_to("busybox")
        specs = [f"python={self.python}", "pip", *([f"nodejs={self.node}"] if self.node else [])]
        options = (f"--platform={CONDA_PLATFORMS[self.processor]}",)
        copy(supplies.conda(*specs, options=options), root / "usr/local")
        (root / "etc/passwd").write_text(f"user:x:{USER}:{USER}::{HOME}:/bin/sh\n")
        (root / "etc/group").write_text(f"user:x:{USER}:\n")
        return root

    def environment(self):
        glibc = r"2\.28" if self.glibc == "2.28" else r"2\.(3[6-9]|[4-9]\d)"
        expected = rf"glibc {glibc}, Python {self.python}\."
        return [f"HOME={HOME}", "PATH=/usr/local/bin:/usr/bin", f"EXPECTED={expected}", *OFFLINE]


def kernel_wheels(system):
    pins = ROOT / "guest/agent/python/requirements.txt"
    name = f"kernel-wheels-{system.processor}-{system.python}-{provide.file_hash(pins)[:16]}"
    if not (folder := provide.cache_root() / name).exists():
        flags = [f"--platform=manylinux{tag}_{system.processor}" for tag in ("_2_28", "2014")]
        flags += [f"--python-version={system.python}", "--only-binary=:all:", "--no-deps"]
        run(sys.executable, "-m", "pip", "download", *flags, "-r", pins, f"--dest={folder}-new")
        os.rename(f"{folder}-new", folder)
    return folder


def give(root, system, unwanted=()):
    """Fills /given. Packages with a word of `unwanted` in their names are left out."""
    given = root / "given"
    for path in packaged("*.whl") + packaged("*.tgz"):
        if not any(word in path.name for word in ("-linux_", *unwanted)):
            copy(path, given / "dist")
    copy(kernel_wheels(system), given / "kernel")
    shutil.copytree(ROOT / "tests/packages/inside", given / "inside")
    shutil.copytree(Path(websockets.__file__).parent, given / "libraries/websockets")
    shutil.copy(ROOT / "README.md", given)
    shutil.copy(ROOT / "sdk/typescript/README.md", given / "npm-README.md")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout -"
    request += " -subj /CN=site.test -addext subjectAltName=DNS:site.test"
    for name in "trusted", "unknown":
        (given / f"{name}.pem").write_text(run(*request.split()))
    (authorities := root / system.authorities[1:]).parent.mkdir(parents=True, exist_ok=True)
    authorities.write_text(run("openssl", "x509", "-in", given / "trusted.pem"))
    return given


def runc(bundle, command, *arguments):
    """The words of a command of that runtime, for the bundle's one container."""
    return ["runc", f"--root={bundle}/state", command, *arguments]


def configure_container(bundle, **process):
    """An ordinary user with no capability and no network, who may make namespaces."""
    if not (bundle / "config.json").exists():
        run("runc", "spec", cwd=bundle)
    config = json.loads((bundle / "config.json").read_text())
    config["process"] |= {"terminal": False, "capabilities": {}, "rlimits": [], **process}
    config["root"]["readonly"] = False
    # An engine gives a new volume the owner that the image has for it. umoci's is root's.
    unwanted = "/sys/fs/cgroup", VOLUME
    config["mounts"] = [each for each in config["mounts"] if each["destination"] not in unwanted]
    namespaces = [{"type": kind} for kind in ("pid", "network", "ipc", "uts", "mount")]
    config["linux"] = {"namespaces": namespaces}
    (bundle / "config.json").write_text(json.dumps(config))


def check_in_container(bundle, system, requirement, checks):
    """Returns the folder in which inside/main.py has left its results."""
    arguments = ["python3", "/given/inside/main.py", requirement, *checks]
    user = {"uid": USER, "gid": USER}
    configure_container(bundle, args=arguments, env=system.environment(), user=user, cwd=HOME)
    print(run(*runc(bundle, "run", f"cloche-checks-{os.getpid()}"), cwd=bundle))
    return Path(f"{bundle}/rootfs{HOME}/out")


def assert_passed(results):
    outcomes = json.loads((results / "outcomes.json").read_text())
    failures = [f"---- {name}: {failure}" for name, failure in outcomes.items() if failure]
    assert not failures, "\n".join(failures)
