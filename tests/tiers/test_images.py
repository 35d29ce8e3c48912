"""`cloche image`. What it writes is read back with erofs-utils."""

import gzip
import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from support.archives import (
    Layout,
    configuration,
    docker_save,
    file,
    folder,
    hard_link,
    member,
    oci,
    sha256,
    symlink,
    tar,
)
from support.cli import CLOCHE, cloche
from support.jail import processes_with
from support.leaks import children, eventually
from support.walls import is_confined

HELLO = tar(file("hello", b"hi"))


class Images:
    """A cache of its own, and the commands on it."""

    def __init__(self, root):
        self.root = root
        self.cache = root / "cache" / "images"
        self.env = {**os.environ, "CLOCHE_CACHE_DIR": str(root / "cache")}

    def run(self, *arguments, stdin=b""):
        return cloche("image", *arguments, stdin=stdin, env=self.env)

    def json(self, *arguments, stdin=b""):
        process = self.run(*arguments, "--json", stdin=stdin)
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    def error(self, *arguments, stdin=b""):
        process = self.run(*arguments, stdin=stdin)
        assert process.returncode == 125, process
        return process.stderr.decode()

    def build(self, archive, *flags, name="app"):
        path = self.root / "archive.tar"
        path.write_bytes(archive)
        return self.json("build", name, "--from", path, *flags)

    def refusal(self, archive, *flags):
        message = self.error("build", "app", "--from", "-", *flags, stdin=archive)
        assert self.files() == []
        return message

    def unpack(self, image):
        target = Path(tempfile.mkdtemp(dir=self.root)) / "root"
        command = ["fsck.erofs", f"--extract={target}", "--preserve-perms", image["path"]]
        subprocess.run(command, check=True)
        return target

    def files(self):
        return sorted(path.name for path in self.cache.glob("*") if path.suffix != ".lock")


@pytest.fixture
def images(tmp_path):
    return Images(tmp_path)


def names_in(path):
    return sorted(os.listdir(path))


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT])
def test_files_keep_their_content_mode_and_time(images, format):
    long = "deep/" + "d" * 90 + "/" + "é" * 40
    sizes = [0, 1, 4095, 4096, 4097, (1 << 20) + 3]
    contents = {f"sized/{size}": os.urandom(size) for size in sizes}
    many = [f"{start}{number}" for start in "!-a" for number in range(400)]
    layer = tar(
        *(file(name, data) for name, data in contents.items()),
        *(file(f"many/{name}", name.encode()) for name in many),
        file(long, b"far", mode=0o750, mtime=1_700_000_000),
        symlink("link", "sized/1"),
        hard_link("same", "sized/4097"),
        member("dev/sda", tarfile.BLKTYPE),
        format=format,
    )
    image = images.build(oci(layer))
    root = images.unpack(image)
    assert image["id"] == sha256(Path(image["path"]).read_bytes())
    assert {name: (root / name).read_bytes() for name in contents} == contents
    assert [(root / "many" / name).read_text() for name in names_in(root / "many")] == sorted(many)
    status = (root / long).stat()
    assert (status.st_mode, status.st_mtime) == (0o100750, 1_700_000_000)
    assert os.readlink(root / "link") == "sized/1"
    assert (root / "same").read_bytes() == contents["sized/4097"]
    assert names_in(root / "dev") == names_in(root / "work") == []
    assert (root / "tmp").stat().st_mode == 0o41777


def test_later_layers_replace_and_hide(images):
    first = tar(
        *(file(name, b"a secret") for name in ["gone", "tree/x", "dark/old", "dark/sub/old"]),
        file("kept", b"1"),
        file("replaced", b"1"),
        file("was-folder/x"),
        folder("usr/bin"),
        symlink("bin", "usr/bin"),
    )
    second = tar(
        file(".wh.gone"),
        file(".wh.tree"),
        file(".wh.never-there"),
        file("dark/sub/new"),
        file("dark/.wh..wh..opq"),
        file("own"),
        file(".wh.own"),
        file("replaced", b"2"),
        file("was-folder", b"2"),
        file("bin/tool", b"2"),
    )
    image = images.build(oci(first, second))
    root = images.unpack(image)
    found = {str(path.relative_to(root)): path for path in root.rglob("*") if path.is_file()}
    assert {name: path.read_text() for name, path in found.items()} == {
        "dark/sub/new": "",
        "kept": "1",
        "own": "",
        "replaced": "2",
        "usr/bin/tool": "2",
        "was-folder": "2",
    }
    assert b"a secret" not in Path(image["path"]).read_bytes()


def test_every_form_of_archive_gives_the_same_image(images):
    layers = [HELLO, tar(file("other")), HELLO]
    layout = Layout()
    inner = [
        {"digest": "sha256:" + "0" * 64, "platform": {"os": "linux", "architecture": "s390x"}},
        layout.add_image([], platform={"os": "unknown", "architecture": "unknown"}),
        layout.add_image(layers, platform={"os": "linux", "architecture": "amd64"}),
    ]
    forms = [
        oci(*layers),
        oci(*layers, compress=zstd),
        oci(*layers, compress=bytes),
        layout.archive(layout.add(json.dumps({"manifests": inner}).encode())),
        docker_save(*layers),
        gzip.compress(docker_save(*layers)),
    ]
    ids = {images.build(form)["id"] for form in forms}
    assert ids == {images.json("build", "app", "--from", "-", stdin=forms[-1])["id"]}


def test_what_docker_saves_beside_an_image_is_passed_over(images):
    layout = Layout()
    amd64 = {"os": "linux", "architecture": "amd64"}
    image = layout.add_image([HELLO], platform=amd64)
    absent = {"digest": "sha256:" + "0" * 64}

    def artifact(config_type, layer_type, **fields):
        config = layout.add(configuration([b"statement"]), mediaType=config_type)
        layers = [layout.add(b"statement", mediaType=layer_type)]
        return layout.add(json.dumps({"config": config, "layers": layers}).encode(), **fields)

    def not_pulled(**fields):
        manifest = {"config": layout.add(configuration([tar()])), "layers": [absent]}
        return layout.add(json.dumps(manifest).encode(), **fields)

    besides = [
        artifact("application/vnd.oci.image.config.v1+json", "application/vnd.in-toto+json"),
        artifact("application/vnd.oci.empty.v1+json", "application/vnd.oci.image.layer.v1.tar"),
        layout.add_image([], annotations={"vnd.docker.reference.type": "attestation-manifest"}),
        layout.add_image([], config=configuration([], architecture="unknown")),
        {**absent, "annotations": {"io.containerd.manifest.subject": image["digest"]}},
        {**absent, "platform": {**amd64, "variant": "v2"}},
        absent,
        not_pulled(platform=amd64),
        layout.add_image([tar(file("faster"))], platform={**amd64, "variant": "v3"}),
        layout.add_image([HELLO], compress=zstd),
    ]
    expected = images.build(oci(HELLO))["id"]
    for other in besides:
        assert images.build(layout.archive(other, image))["id"] == expected, other
    index = layout.add(json.dumps({"manifests": [image, *besides]}).encode())
    assert images.build(layout.archive(index))["id"] == expected


@pytest.mark.parametrize("manifests", [None, [], [{"digest": "sha256:" + "0" * 64}]])
def test_dockers_own_list_serves_if_the_index_has_no_image(images, manifests):
    index = file("index.json", json.dumps({"manifests": manifests}).encode())
    archive = docker_save(HELLO, beside=[index])
    assert images.build(archive)["id"] == images.build(oci(HELLO))["id"]


def test_links_lead_nowhere_on_the_host(images, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("mine")
    layer = tar(
        symlink("absolute", str(outside)),
        symlink("relative", "../" * 30 + str(outside)),
        file("absolute/one"),
        file("relative/two"),
        file(f"{outside}/three"),
        file("absolute/.wh.kept"),
        symlink("work", str(outside)),
    )
    root = images.unpack(images.build(oci(layer)))
    assert names_in(outside) == ["kept"]
    assert names_in(root / outside.relative_to("/")) == ["one", "three", "two"]
    assert not (root / "work").is_symlink()


def with_wrong_blob():
    layout = Layout()
    manifest = layout.add_image([HELLO], compress=bytes)
    layout.blobs[sha256(HELLO)] = tar(file("hello", b"ho"))
    return layout.archive(manifest)


def with_two_images():
    layout = Layout()
    return layout.archive(layout.add_image([HELLO]), layout.add_image([]))


BAD_ARCHIVES = {
    "not a tar archive": lambda: b"hello" * 200,
    "neither index.json nor manifest.json": lambda: HELLO,
    "cut short": lambda: oci(tar(file("big", os.urandom(50_000))))[:30_000],
    "does not have its hash": with_wrong_blob,
    "the hash that the configuration gives": lambda: oci(tar(), config=configuration([HELLO])),
    "list different layers": lambda: oci(HELLO, config=configuration([])),
    "gzip found it damaged": lambda: oci(HELLO, compress=lambda data: gzip.compress(data)[:-9]),
    "zstd found it damaged": lambda: oci(HELLO, compress=lambda data: zstd(data)[:-5]),
    "2 images": with_two_images,
    "'linux/s390x'": lambda: oci(config=configuration([], architecture="s390x")),
    "not NAME=value": lambda: oci(config=configuration([], env=["bare"])),
    "not a SHA-256": lambda: Layout().archive({"digest": "md5:00"}),
    "has no file": lambda: Layout().archive({"digest": "sha256:" + "0" * 64}),
    "256 layers": lambda: oci(*[HELLO] * 257),
    "may not hold '..'": lambda: oci(tar(file("a/../../up"))),
    "no file of the image": lambda: oci(tar(hard_link("stolen", "/etc/passwd"))),
    "a loop of links": lambda: oci(tar(symlink("a", "a"), file("a/b"))),
    "128 folders": lambda: oci(tar(file("d/" * 200 + "f"))),
    "is too long": lambda: oci(tar(file("n" * 256))),
    "sparse file": lambda: oci(tar(file("s", pax_headers={"GNU.sparse.major": "1"}))),
}


@pytest.mark.parametrize("message", BAD_ARCHIVES)
def test_a_bad_archive_is_refused(images, message):
    assert message in images.refusal(BAD_ARCHIVES[message]())


def test_the_size_limit_counts_all_layers_decompressed(images):
    layers = [tar(file(name, bytes(600_000))) for name in "ab"]
    assert "more than 1 MiB" in images.refusal(oci(*layers), "--max-size", "1M")
    assert images.build(oci(*layers), "--max-size", "2M")["size"] > 1_200_000


def test_an_archives_variables_and_interpreters_are_found(images):
    def survey(version, *more):
        layer = tar(
            file(f"opt/py/bin/python{version}", mode=0o755),
            symlink("opt/py/bin/python3", f"python{version}"),
            *(file(name, mode=0o755) for name in more),
        )
        env = ["PATH=/opt/py/bin:/bin", "GREETING=a=b c"]
        return images.build(oci(layer, config=configuration([layer], env)))

    ipython = "opt/py/lib/python{}/site-packages/IPython/__init__.py"
    image = survey("3.12", ipython.format("3.12"), "bin/node")
    assert (image["python"], image["node"]) == ("/opt/py/bin/python3", "/bin/node")
    assert (image["environment"]["GREETING"], image["environment"]["HOME"]) == ("a=b c", "/root")
    assert survey("3.10", ipython.format("3.10"))["python"] is None
    assert survey("3.12")["python"] is None
    assert b"cannot run Python" in images.run("build", "app", "--from", "-", stdin=oci()).stdout


def test_list_replace_and_remove(images):
    assert images.json("list") == []
    old = images.build(oci(HELLO))
    other = images.build(oci(HELLO), name="app.2")
    new = images.build(oci())
    assert images.json("list") == [new, other]
    assert not Path(old["path"]).exists()
    assert f"app    {new['id'][:12]}" in images.run("list").stdout.decode()
    assert images.run("remove", "app").returncode == 0
    assert images.json("list") == [other]
    assert "there is no image 'app'" in images.error("remove", "app")
    assert images.run("remove", "app.2").returncode == 0
    assert images.files() == []


def change_a_byte(path):
    times = path.stat()
    path.chmod(0o644)
    with path.open("r+b") as image:
        image.seek(-1, os.SEEK_END)
        image.write(b"x")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


@pytest.mark.parametrize(
    "damage",
    [change_a_byte, Path.unlink, lambda path: path.with_name("app.json").write_text("{")],
    ids=["byte", "file", "record"],
)
def test_a_corrupt_image_is_reported_and_can_be_built_again(images, damage):
    image = images.build(oci(HELLO))
    damage(Path(image["path"]))
    assert "the image 'app' is corrupt" in images.json("list")[0]["error"]
    images.build(oci(HELLO))
    assert images.json("list")[0]["id"] == image["id"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build", "../up"], "cannot name an image"),
        (["remove", "a/b"], "cannot name an image"),
        (["remove"], "give the image's NAME"),
        (["build", "--from", "-"], "give the new image's NAME"),
        (["build", "app", "--from", "missing.tar"], "No such file"),
        (["build", "app", "--from", "-", "-p", "jq"], "leave out --package"),
        (["build", "-p", "jq; true"], "not the name of a Debian package"),
        (["build", "--suite", "a b"], "not the name of a Debian suite"),
        (["build", "--mirror", "/srv/mirror"], "not an http or https URL"),
    ],
)
def test_bad_arguments(images, arguments, message):
    assert message in images.error(*arguments)


def test_a_missing_program_is_named_with_its_package(images):
    images.env["PATH"] = str(images.root)
    assert "apt install mmdebstrap" in images.error("build")


def test_an_archive_needs_no_program_of_the_host(images):
    def in_two_parts(compress):
        return lambda data: compress(data[:700]) + compress(data[700:])

    layer = tar(file("big", bytes(3 << 20)))
    archives = [oci(layer, compress=in_two_parts(each)) for each in (zstd, gzip.compress)]
    images.env["PATH"] = str(images.root)
    for archive in archives:
        assert (images.unpack(images.build(archive)) / "big").read_bytes() == bytes(3 << 20)


def test_an_archive_is_read_by_a_confined_process(images):
    command = [CLOCHE, "image", "build", "app", "--from", "-"]
    with subprocess.Popen(command, env=images.env, stdin=subprocess.PIPE) as build:
        [reader] = eventually(lambda: children(build.pid))
        eventually(lambda: is_confined(reader))
        build.communicate(oci(HELLO))
    assert build.returncode == 0


# It runs the hooks as the real one does, in a root with no packages, and archives that.
STAND_IN = """
import os, signal, subprocess, sys, time
from pathlib import Path
here = Path(sys.argv[0]).parent
def clean_up(*_):
    print("I: cleaning up", file=sys.stderr, flush=True)
    (here / "cleaned").touch()
    os._exit(1)
signal.signal(signal.SIGTERM, clean_up)
with (here / "calls").open("a") as calls:
    print(sys.argv[1:], file=calls)
while (here / "wait").exists():
    time.sleep(0.02)
options = dict(argument.split("=", 1) for argument in sys.argv if "=" in argument)
if "no-such" in options["--include"]:
    sys.exit("E: Unable to locate package no-such")
root = here / "root"
(root / "etc/apt/apt.conf.d").mkdir(parents=True, exist_ok=True)
subprocess.run(["sh", "-c", options["--setup-hook"], "hook", root], check=True)
(here / "seen").write_text("".join(p.read_text() for p in root.rglob("*") if p.is_file()))
finish = "chroot() { :; }" + options["--customize-hook"]
subprocess.run(["sh", "-c", finish, "hook", root], check=True)
subprocess.run(["tar", "-c", "-C", root, "."], check=True)
"""


@pytest.fixture
def stand_in(images):
    """The folder of a stand-in for mmdebstrap, where it leaves word of what happened."""
    programs = images.root / "programs"
    programs.mkdir()
    for name in ("mmdebstrap", "newuidmap"):
        (programs / name).write_text(f"#!{sys.executable}{STAND_IN}")
        (programs / name).chmod(0o755)
    images.env["PATH"] = f"{programs}:{os.environ['PATH']}"
    (programs / "calls").touch()
    return programs


def calls_of(stand_in):
    return (stand_in / "calls").read_text().splitlines()


def test_a_build_is_done_again_only_when_it_would_differ(images, stand_in):
    for flags, builds in [
        (["-p", "jq", "-p", "bc"], 1),
        (["-p", "bc", "-p", "jq"], 1),
        (["-p", "bc", "-p", "jq", "--force"], 2),
        (["-p", "jq"], 3),
    ]:
        image = images.json("build", "tools", *flags)
        assert len(calls_of(stand_in)) == builds
    assert image["source"] == "Debian with jq"
    assert ",jq'" in calls_of(stand_in)[-1]
    assert "Unable to locate package no-such" in images.error("build", "tools", "-p", "no-such")
    assert images.json("list") == [image]
    change_a_byte(Path(image["path"]))
    images.json("build", "tools", "-p", "jq")
    assert "error" not in images.json("list")[0]


def test_the_hosts_mirror_is_used_and_its_credentials_stay_out(images, stand_in, tmp_path):
    (tmp_path / "sources.list").write_text(
        "deb http://127.0.0.1:1/other stable main\n"
        "deb http://me:hunter2@127.0.0.1:1/debian bookworm main\n"
    )
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc::sourcelist "{tmp_path}/sources.list"; Dir::Etc::sourceparts "/dev/null";'
        'Acquire::http::Proxy "http://me:swordfish@127.0.0.1:2";\n'
    )
    images.env["APT_CONFIG"] = str(tmp_path / "apt.conf")
    image = images.json("build", "--suite", "trixie")
    sources = (images.unpack(image) / "etc/apt/sources.list").read_text()
    assert sources.endswith("] http://127.0.0.1:1/debian/ trixie main\n")
    for secret in ("hunter2", "swordfish"):
        assert secret in (stand_in / "seen").read_text()
        assert secret not in calls_of(stand_in)[0]
        assert not any(secret.encode() in path.read_bytes() for path in images.cache.iterdir())


def start_build(images):
    return subprocess.Popen(
        [CLOCHE, "image", "build"], env=images.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def test_two_builds_at_once_do_the_work_once(images, stand_in):
    (stand_in / "wait").touch()
    with start_build(images) as first:
        eventually(lambda: calls_of(stand_in), 60)
        with start_build(images) as second:
            said = second.stderr.readline()
            (stand_in / "wait").unlink()
            assert b"waiting for another build" in said
            assert (first.wait(60), second.wait(60)) == (0, 0)
    assert len(calls_of(stand_in)) == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_leaves_nothing(images, stand_in, ending):
    (stand_in / "wait").touch()
    with start_build(images) as build:
        eventually(lambda: calls_of(stand_in), 60)
        build.send_signal(ending)
    eventually(lambda: not processes_with(str(stand_in / "mmdebstrap")), 60)
    assert (stand_in / "cleaned").exists()
    assert images.files() == []
    (stand_in / "wait").unlink()
    assert images.json("build")["name"] == "default"
