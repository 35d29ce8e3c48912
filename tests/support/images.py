"""An image that is quick to build."""

import subprocess
from pathlib import Path

from support.archives import configuration, file, folder, oci, tar
from support.cli import cloche


def build_image_of_bash(name, *files, env=()):
    """It holds the host's bash with its libraries, and `files`."""
    listed = subprocess.check_output(["ldd", "/bin/bash"], text=True)
    paths = ["/bin/bash", *(word for word in listed.split() if word.startswith("/"))]
    programs = (file(path, Path(path).read_bytes(), mode=0o755) for path in paths)
    layer = tar(folder("etc"), *programs, *files)
    archive = oci(layer, config=configuration([layer], env))
    built = cloche("image", "build", name, "--from", "-", stdin=archive, timeout=300)
    assert built.returncode == 0, built.stderr
