"""Makes the OCI image of `cloche serve`. It needs no container engine, no root and no emulator.

Debian's packages are only unpacked, so `finish` does the little of their set-up that is needed.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from wheel_files import PROJECT, VERSION

from .supplies import ARCHITECTURES, unpack_debian

#: A jail shows its code the programs of its host, which is this image.
PACKAGES = (
    "base-files bash ca-certificates coreutils curl dash debianutils diffutils findutils grep gzip "
    "libc-bin mawk netbase nodejs procps python3 python3-pip python3-venv sed tar tzdata unzip"
)
USER = 10001
HOME = "/var/lib/cloche"
SETTINGS = [
    f"--config.user={USER}:{USER}",
    f"--config.workingdir={HOME}",
    f"--config.volume={HOME}",
    f"--config.env=HOME={HOME}",
    "--config.env=PATH=/usr/local/bin:/usr/bin",
    "--config.env=LANG=C.UTF-8",
    "--config.exposedports=3000/tcp",
    "--config.entrypoint=cloche",
    *(f"--config.cmd={word}" for word in ("serve", "--listen", "0.0.0.0:3000")),
    "--config.label=org.opencontainers.image.title=cloche",
    f"--config.label=org.opencontainers.image.version={VERSION}",
    f"--config.label=org.opencontainers.image.description={PROJECT['description']}",
]


def finish(root: Path) -> None:
    (root / "etc/passwd").write_text(
        f"root:x:0:0::/root:/bin/bash\ncloche:x:{USER}:{USER}::{HOME}:/bin/bash\n"
    )
    (root / "etc/group").write_text(f"root:x:0:\ncloche:x:{USER}:\n")
    shutil.copy(root / "usr/share/libc-bin/nsswitch.conf", root / "etc")
    authorities = sorted((root / "usr/share/ca-certificates").rglob("*.crt"))
    bundle = "".join(f"{each.read_text().strip()}\n" for each in authorities)
    (root / "etc/ssl/certs/ca-certificates.crt").write_text(bundle)
    for name, target in ("awk", "mawk"), ("which", "which.debianutils"):
        (root / "usr/bin" / name).symlink_to(target)
    for unread in "info", "locale", "man":
        shutil.rmtree(root / "usr/share" / unread, ignore_errors=True)
    # Bytecode is the same on both processors. Without it, each jail would compile what it imports.
    library = root / f"usr/lib/python3.{sys.version_info.minor}"
    if library.exists():
        options = ["-qq", "--invalidation-mode=unchecked-hash", "-s", str(root), "-p", "/"]
        subprocess.check_call([sys.executable, "-m", "compileall", *options, str(library)])


def add_home(layer: Path) -> None:
    """Writes a layer by hand, since only root could give a real folder to another user."""
    with tarfile.open(layer, "w") as archive:
        home = tarfile.TarInfo(HOME.lstrip("/"))
        home.type, home.mode, home.uid, home.gid = tarfile.DIRTYPE, 0o700, USER, USER
        archive.addfile(home)


def name_for_docker(layout: Path) -> None:
    """Adds what `docker save` adds to an OCI layout, which `docker load` may need."""

    def path_of(descriptor: dict[str, Any]) -> str:
        return f"blobs/{descriptor['digest'].replace(':', '/')}"

    index = json.loads((layout / "index.json").read_text())
    (image,) = index["manifests"]
    image["annotations"]["io.containerd.image.name"] = f"docker.io/library/cloche:{VERSION}"
    (layout / "index.json").write_text(json.dumps(index))
    manifest = json.loads((layout / path_of(image)).read_text())
    entry = {
        "Config": path_of(manifest["config"]),
        "RepoTags": [f"cloche:{VERSION}"],
        "Layers": [path_of(layer) for layer in manifest["layers"]],
    }
    (layout / "manifest.json").write_text(json.dumps([entry]))


def write_image(processor: str, prefix: Path, folder: Path) -> Path:
    """`prefix` becomes the image's /usr/local."""
    architecture = ARCHITECTURES[processor]
    path = folder / f"cloche-{VERSION}-linux-{architecture}.oci.tar"
    with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
        root, layout, home = (Path(scratch, name) for name in ("root", "layout", "home.tar"))
        unpack_debian(processor, root, PACKAGES, dependencies=True)
        finish(root)
        add_home(home)
        image = f"--image={layout}:{VERSION}"
        for step in (
            ["init", f"--layout={layout}"],
            ["new", image],
            ["insert", "--rootless", image, str(root), "/"],
            ["raw", "add-layer", image, str(home)],
            ["insert", "--rootless", image, str(prefix), "/usr/local"],
            ["config", image, "--os=linux", f"--architecture={architecture}", *SETTINGS],
            ["gc", f"--layout={layout}"],
        ):
            subprocess.check_call(["umoci", *step])
        name_for_docker(layout)
        names = sorted(each.name for each in layout.iterdir())
        owner = ["--owner=0", "--group=0", "--mode=a+rX"]
        subprocess.check_call(["tar", "-cf", path, "-C", layout, *owner, *names])
    return path
