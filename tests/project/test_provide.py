"""tools/provide.py: the second addresses of the pinned files, and what it shows as it builds."""

import functools
import hashlib
import json
import os
import sys
import tomllib
from http.server import SimpleHTTPRequestHandler

import pytest
from support.jail import provide
from support.loopback import serving

CONTENT = b"a source"
PIN = {"name": "a.tar", "pool": "pool", "sha256": hashlib.sha256(CONTENT).hexdigest()}


def test_each_file_from_debian_has_a_second_address():
    """PyPI, npm and crates.io keep their files."""
    folders = [path.parent.name for path in provide.THIRD_PARTY.glob("*/pins.toml")]
    pins = [pin for name in folders for pin in provide.read_pins(name).get("file", [])]
    expiring = {pin["name"] for pin in pins if not pin.keys() & {"pypi", "crate"}}
    addresses = tomllib.loads(provide.ADDRESSES.read_text())
    assert expiring and not {name for name in expiring if not addresses.get(name)}
    for name, urls in addresses.items():
        if (path := provide.cache_root() / "downloads" / name).exists():
            with path.open("rb") as file:
                assert urls[-1].endswith(f"/file/{hashlib.file_digest(file, 'sha1').hexdigest()}")


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Fetches PIN, with these files of a loopback server as its mirror and its second addresses."""
    (served := tmp_path / "served").mkdir()
    (downloads := tmp_path / "downloads").mkdir()
    (served / "right").write_bytes(CONTENT)
    (served / "wrong").write_bytes(b"another")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("CLOCHE_SOURCES", raising=False)
    (config := tmp_path / "apt.conf").write_text('Acquire::http::Proxy::127.0.0.1 "DIRECT";')
    monkeypatch.setenv("APT_CONFIG", str(config))
    monkeypatch.setattr(provide, "ADDRESSES", tmp_path / "addresses.toml")
    with serving(functools.partial(SimpleHTTPRequestHandler, directory=served)) as server:
        monkeypatch.setattr(provide, "apt_mirror", lambda _: server.url)

        def run(*names):
            urls = [f"{server.url}/{name}" for name in names]
            provide.ADDRESSES.write_text(f'"a.tar" = {json.dumps(urls)}')
            provide.fetch(PIN, downloads)
            return (downloads / "a.tar").read_bytes()

        yield run


def test_the_mirror_comes_first(fetch, tmp_path, capfd):
    (tmp_path / "served/pool").mkdir()
    (tmp_path / "served/pool/a.tar").write_bytes(CONTENT)
    assert fetch("right") == CONTENT
    assert "/right" not in capfd.readouterr().err


def test_a_dropped_file_comes_from_the_first_address_that_has_its_hash(fetch, tmp_path):
    causes = r"(?s)its registry.*absent: HTTP Error 404.*wrong: it has SHA-256.*CLOCHE_SOURCES"
    with pytest.raises(provide.ProvideError, match=causes):
        fetch("absent", "wrong")
    assert not [*(tmp_path / "downloads").iterdir()]
    assert fetch("absent", "wrong", "right") == CONTENT


def test_recipes_run_side_by_side_and_show_their_progress(tmp_path, monkeypatch, capfd):
    """Each ends only once the progress of both has been shown."""
    wait = f'cd "{tmp_path}"; until [ -e a.shown -a -e b.shown ]; do sleep 0.01; done'
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "pins.toml").touch()
        script = f"echo step of {name}; timeout 100 sh -c '{wait}'"
        (tmp_path / name / "build.sh").write_text(script)

    def say(line):
        if "step of" in line:
            (tmp_path / f"{line[-1]}.shown").touch()

    monkeypatch.setenv("CLOCHE_BUILD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(provide, "THIRD_PARTY", tmp_path)
    monkeypatch.setattr(provide, "SECONDS_BETWEEN_REPORTS", 0.01)
    monkeypatch.setattr(provide, "say", say)
    monkeypatch.setattr(sys, "argv", ["provide.py", "--together", "a", "b"])
    assert provide.main() == 0
    assert capfd.readouterr().out.split() == [str(provide.mark_of(name).parent) for name in "ab"]
