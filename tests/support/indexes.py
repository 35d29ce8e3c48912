"""A package index on loopback, which serves what the tests make."""

import functools
import io
import os
import tarfile
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler

from support.loopback import serving
from support.wheels import make_wheel


@contextmanager
def only_index(tmp_path, monkeypatch):
    """The server that is the host's pip's only source. It serves the folder `index.folder`."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    folder = tmp_path / "index"
    folder.mkdir()
    with serving(functools.partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", server.url.replace("//", "//me:password@"))
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
        server.folder = folder
        yield server


def publish(index, name, **options):
    (index.folder / name).mkdir()
    return make_wheel(index.folder / name, name, **options)


def make_archive(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path
