"""The pure wheel as a user gets it, and its stand-in for the native module against that module."""

import ast
import datetime
import decimal
import enum
import importlib.metadata
import importlib.util
import json
import os
import random
import struct
import subprocess
import sys
from pathlib import Path

import cloche
import pytest
from cloche import _native as native
from cloche._platform import guest_signal
from packaging.requirements import Requirement
from support import pure
from support.cli import ROOT
from support.serve import serving

# It takes away what Windows or macOS lacks, once the standard library has seen that it is there.
CLIENT = """
import asyncio, concurrent.futures.thread, os, pathlib, signal, socket, subprocess, sys, uuid
import websockets.sync.client
for module, names in [
    (os, "fork register_at_fork getuid geteuid fchmod mkfifo pread pwrite O_NOFOLLOW O_DIRECTORY"),
    (signal, "SIGKILL SIGHUP SIGCHLD pthread_sigmask"),
    (socket, "TCP_KEEPIDLE"),
]:
    for name in names.split():
        delattr(module, name)
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "pwd", "grp"]))

import cloche
assert cloche._native.__file__.endswith(".py")

def error_of(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except cloche.Error as error:
        return str(error)
    raise AssertionError("it did not fail")

for local in cloche.Session, cloche.prepare, lambda: cloche.run("1"):
    assert "pass url=" in error_of(local)
assert "pass url=" in error_of(cloche.Session.restore, b"")

url = sys.argv[1]
assert "expected a list" in error_of(cloche.Session, url=url, preload="json")
assert "'memroy'" in error_of(cloche.Session, url=url, memroy="1G")
assert "memory" in error_of(cloche.Session, url=url, memory="lots")

async def double(number: int) -> int:
    return 2 * number

with cloche.Session(url=url, tier="wasm", tools=[double]) as session:
    assert session.run("{n: (await double(n), b'x')}", inputs={"n": 4}).value == {4: (8, b"x")}
    assert "'shell'" in error_of(session.run, "1", shell=True)
    pathlib.Path("in/sub").mkdir(parents=True)
    pathlib.Path("in/sub/a").write_text("text")
    session.files.upload("in", "tree")
    session.files.download("tree", "out")
    assert pathlib.Path("out/sub/a").read_text() == "text"

async def main():
    async with cloche.AsyncSession(url=url, tier="jail") as session:
        process = await session.spawn("sleep 1000")
        await process.kill()
        assert (await process.wait()).exit_code == 137

asyncio.run(main())
print(cloche.__version__)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return pure.install(tmp_path_factory.mktemp("pure"))


@pytest.fixture(scope="module")
def stand_in():
    """Beside the native module, in this process."""
    path = ROOT / "sdk/python/pure/_native/__init__.py"
    spec = importlib.util.spec_from_file_location("stand_in", path)
    module = sys.modules["stand_in"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_it_is_a_client_with_nothing_of_posix(site, tmp_path):
    with serving("--allow-tier", "wasm", "--timeout", "5m") as server:
        env = {"PYTHONPATH": str(site), "CLOCHE_API_KEY": server.key}
        command = [sys.executable, "-c", CLIENT, server.url]
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == f"{cloche.__version__}\n", done.stderr


@pytest.mark.parametrize(
    ("system", "extra", "expected"),
    [
        ("linux", "", {"websockets"}),
        ("darwin", "data", {"websockets"}),
        ("win32", "pydantic-ai", {"websockets", "tzdata", "pydantic-ai-slim"}),
    ],
)
def test_what_comes_with_it(site, system, extra, expected):
    (installed,) = importlib.metadata.distributions(path=[str(site)])
    there = {"sys_platform": system, "extra": extra}
    required = map(Requirement, installed.requires)
    assert {r.name for r in required if not r.marker or r.marker.evaluate(there)} == expected
    assert installed.entry_points["cloche"].group == "inspect_ai"
    assert "Tag: py3-none-any" in installed.read_text("WHEEL")


def test_the_stand_in_has_each_function_and_class(stand_in):
    stubs = ast.parse((ROOT / "sdk/python/cloche/_native.pyi").read_text())
    names = {node.name for node in stubs.body if hasattr(node, "name")}
    assert names - vars(stand_in).keys() == {"TreeStream"}  # Only the stubs name it.


def test_a_signal_goes_by_its_name():
    of_macos = enum.IntEnum("Signals", {"SIGUSR1": 30, "SIGSTOP": 17})
    assert [*map(guest_signal, [*of_macos, 30])] == [10, 19, 30]


LEAVES = [None, True, 0, -(2**53), 2**53 - 1, 2**70, -0.0, 1e300, 3.0, float("-inf"), "", "é\0😀"]
LEAVES += ["\ud800", "$tag", "$bytes", b"\xff", 1j, decimal.Decimal("1.10"), Path("a/b")]
LEAVES += [datetime.date(2024, 2, 29), datetime.timedelta(1, 2), cloche.Opaque("a", "b")]


def any_value(chance, depth=3):
    if depth == 0 or chance.random() < 0.2:
        return chance.choice(LEAVES)
    keys = chance.sample(LEAVES, chance.randrange(4))
    items = [any_value(chance, depth - 1) for _ in keys]
    return chance.choice([items, tuple(items), set(keys), dict(zip(keys, items, strict=True))])


def test_messages_are_those_of_the_native_module(stand_in):
    chance = random.Random(20)
    for _ in range(1000):
        message = {"params": any_value(chance)}
        text = native.encode_message(message)
        expected = repr(native.decode_message(text))
        assert repr(native.decode_message(stand_in.encode_message(message))) == expected
        assert repr(stand_in.decode_message(text)) == expected


def big(number):
    return {"$tag": ["bigint", f"{number:x}"]}


@pytest.mark.parametrize(
    "value",
    [
        '{"$bytes": "AA==", "$bytes": "AQ=="}',
        '{"$pairs": [[[1], 2]]}',
        '{"$tag": ["tuple", 1]}',
        '{"$tag": ["set", [{"$tag": ["decimal", "sNaN"]}]]}',
        json.dumps({"$tag": ["set", [big(n * (2**61 - 1)) for n in range(1000)]]}),
        json.dumps({"$pairs": [[{"$tag": ["tuple", [big(1 << 20000)]]}, 1]]}),
        '{"$pairs": [[1, ' * 256 + "1" + "]]}" * 256,
    ],
    ids=range(7),
)
def test_a_guests_awkward_values_read_the_same(stand_in, value):
    text = f'{{"result": {value}}}'.encode()
    assert stand_in.decode_message(text) == native.decode_message(text)


def test_the_same_depth_is_too_deep(stand_in):
    value = 1
    for _ in range(254):
        value = [value]
    assert stand_in.encode_message({"a": value}) == native.encode_message({"a": value})
    (circle := []).append(circle)
    for module in stand_in, native:
        for deep in [value], circle:
            with pytest.raises(cloche.Error, match="deep"):
                module.encode_message({"a": deep})


def stream_of(module, path):
    tree = module.read_tree(bytes(path))
    try:
        return b"".join(iter(tree.read, b""))
    finally:
        tree.close()


def unpack(module, stream, path, source=b"folder/single"):
    tree = module.write_tree(os.fsencode(path), source)
    try:
        for start in range(0, len(stream), 99_999):
            tree.write(stream[start : start + 99_999])
        tree.finish()
    finally:
        tree.close()


def listing(top):
    return {
        str(path.relative_to(top)): (
            path.lstat().st_mode,
            path.readlink() if path.is_symlink() else path.lstat().st_mtime_ns,
            path.is_file() and not path.is_symlink() and path.read_bytes(),
        )
        for path in top.rglob("*")
    }


@pytest.fixture
def tree(tmp_path):
    (top := tmp_path / "tree" / "sub").mkdir(parents=True, mode=0o750)
    (top / "holes").write_bytes(bytes(600_000) + b"data" + bytes(600_000))
    (top / os.fsdecode(b"\xff \xc3\xa9")).touch(0o500)
    (top / "link").symlink_to("../nowhere")
    os.mkfifo(top / "pipe", 0o600)
    return top.parent


def without_pipes_time(found):
    return found | {"sub/pipe": found["sub/pipe"][0]}


def test_trees_pass_both_ways_between_the_two(stand_in, tree, tmp_path):
    for reader, writer in (stand_in, native), (native, stand_in):
        out = tmp_path / writer.__name__ / "made"
        for _ in "new", "over the old":
            unpack(writer, stream_of(reader, tree), out)
            assert without_pipes_time(listing(out)) == without_pipes_time(listing(tree))
        unpack(writer, stream_of(reader, tree / "sub/holes"), out)
        assert (out / "single").read_bytes() == (tree / "sub/holes").read_bytes()
    with pytest.raises(FileNotFoundError, match="absent"):
        stream_of(stand_in, tmp_path / "absent")


def entry(kind, name=b"", target=b"", size=0):
    payload = struct.pack("<I12xqqQ", 0o4755, 0, 0, size) + name + target
    return struct.pack("<III", len(payload), kind, len(name)) + payload


CLOSE = struct.pack("<III", 0, 17, 0)


def test_a_download_stays_in_its_folder(stand_in, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    file = entry(2, b"file") + CLOSE
    links = entry(3, b"sub", bytes(outside)) + entry(3, b"file", bytes(outside / "file"))
    unpack(stand_in, entry(1) + links + file + entry(1, b"sub") + file + CLOSE * 2, tmp_path / "a")
    assert (tmp_path / "a/sub/file").stat().st_mode & 0o7777 == 0o755
    for name in b"..", b"../outside/file", b"", b"a\0":
        with pytest.raises(cloche.FileError, match="no plain name"):
            unpack(stand_in, entry(1) + entry(2, name) + CLOSE * 2, tmp_path / "b")
    (tmp_path / "link").symlink_to(outside)
    with pytest.raises(cloche.FileError, match="is a link"):
        unpack(stand_in, entry(1) + file + CLOSE, tmp_path / "link")
    assert not [*outside.iterdir()]

    for name in "..\\a", "C:a", "a:stream", "nul", "Com1.txt", "a.", ".. ":
        assert stand_in.trees.is_plain_name(name) and not stand_in.trees.is_plain_name(name, True)
    assert stand_in.trees.is_plain_name("console.log", True)


def test_a_damaged_stream_is_an_error_that_leaves_no_part_of_a_file(stand_in, tmp_path):
    data = struct.pack("<IIIQ", 11, 16, 0, 0) + b"abc"
    whole = entry(1) + entry(1, b"d") + entry(2, b"f", size=3) + data + CLOSE * 3
    for end in range(0, len(whole), 5):
        with pytest.raises(cloche.FileError, match="cut short"):
            unpack(stand_in, whole[:end], tmp_path / f"cut{end}")
    chance, refused = random.Random(20), 0
    for number in range(300):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice([0, 1, 2, 3, 17, 47, 255])
        try:
            unpack(stand_in, bytes(damaged), tmp_path / f"damaged{number}")
        except cloche.FileError:
            refused += 1
    assert refused and not [*tmp_path.rglob(".cloche-*")]
    subprocess.check_call(["chmod", "-R", "u+rwx", tmp_path])
