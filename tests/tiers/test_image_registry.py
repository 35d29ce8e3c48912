"""`cloche image build --from docker://`, from Debian's real registry and from a scripted one."""

import base64
import json
import os
import re
import ssl
import subprocess
import urllib.request
from urllib.parse import parse_qs, urlsplit

import pytest
from support.archives import Layout, configuration, file, oci, sha256, tar
from support.certificates import make_certificate
from support.cli import cloche
from support.debian_programs import unpacked
from support.leaks import eventually
from support.loopback import Replier, serving

LAYERS = [tar(file("hello", b"hi")), tar(file("large", bytes(range(256)) * 1000))]
LAYERS.append(LAYERS[0])
OCI = "application/vnd.oci.image"
LOGIN = "me:pass word"
BASIC = "Basic " + base64.b64encode(LOGIN.encode()).decode()


def platform(architecture, **more):
    return {"os": "linux", "architecture": architecture, **more}


class Repository(Layout):
    """An image for several platforms, as the tag `1`."""

    def __init__(self):
        super().__init__()
        self.manifests = []
        self.image = self.add_platform(LAYERS, platform("amd64"))
        self.others = [
            self.add_platform([], platform("s390x")),
            self.add_platform([], platform("amd64", variant="v3")),
            self.add_platform([], {"os": "unknown", "architecture": "unknown"}),
        ]
        self.tags = {"1": self.add_index(*self.others, self.image)["digest"]}

    def add_manifest(self, kind, content, **fields):
        text = json.dumps({"schemaVersion": 2, "mediaType": kind, **content}).encode()
        self.manifests.append(self.add(text, mediaType=kind, **fields))
        return self.manifests[-1]

    def add_platform(self, layers, platform):
        config = configuration(layers, architecture=platform["architecture"])
        content = {
            "config": self.add(config, mediaType=f"{OCI}.config.v1+json"),
            "layers": [self.add(layer, mediaType=f"{OCI}.layer.v1.tar") for layer in layers],
        }
        return self.add_manifest(f"{OCI}.manifest.v1+json", content, platform=platform)

    def add_index(self, *entries):
        return self.add_manifest(f"{OCI}.index.v1+json", {"manifests": entries})


class Registry(Replier):
    """Serves `server.repository`, unless `server.intercept` has answered."""

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)
        return True

    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        if not self.server.intercept(self):
            version = self.path.rpartition("/")[2]
            digest = self.server.repository.tags.get(version, version)
            content = self.server.repository.blobs.get(digest.removeprefix("sha256:"))
            self.answer(404) if content is None else self.answer(200, content)

    do_POST = do_GET


@pytest.fixture
def registry():
    with serving(Registry) as server:
        server.repository, server.intercept = Repository(), lambda request: False
        yield server


@pytest.fixture
def second(registry):
    """Another host with the same content."""
    with serving(Registry) as server:
        server.repository, server.intercept = registry.repository, lambda request: False
        yield server


class Puller:
    def __init__(self, home):
        self.home = home
        self.env = {"HOME": str(home), "PATH": str(home)}

    def build(self, source, *flags, stdin=b""):
        arguments = ["image", "build", "app", "--json", "--from", source, *flags]
        return cloche(*arguments, env=self.env, stdin=stdin)

    def check_pulls(self, reference):
        """It must give the very image that an archive of the same layers does."""
        built = [self.build(f"docker://{reference}"), self.build("-", stdin=oci(*LAYERS))]
        assert built[0].returncode == 0, built[0].stderr
        pulled, expected = (json.loads(each.stdout) for each in built)
        assert (pulled["id"], pulled["source"]) == (expected["id"], expected["source"])

    def error(self, reference, *flags):
        done = self.build(f"docker://{reference}", *flags)
        assert done.returncode == 125
        assert {path.suffix for path in self.home.glob(".cache/cloche/images/*")} <= {".lock"}
        return done.stderr.decode()

    def log_in(self, **config):
        (self.home / ".docker").mkdir(exist_ok=True)
        (self.home / ".docker/config.json").write_text(json.dumps(config))


@pytest.fixture
def puller(tmp_path):
    return Puller(tmp_path)


def push(url, repository):
    def send(method, url, data=b"", kind="application/octet-stream"):
        request = urllib.request.Request(url, data, {"Content-Type": kind}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.headers["Location"]

    for name, data in repository.blobs.items():
        send("PUT", send("POST", f"{url}/blobs/uploads/") + f"&digest=sha256:{name}", data)
    for manifest in repository.manifests:
        version = "1" if manifest["digest"] == repository.tags["1"] else manifest["digest"]
        text = repository.blobs[manifest["digest"].removeprefix("sha256:")]
        send("PUT", f"{url}/manifests/{version}", text, manifest["mediaType"])


def test_a_real_registry_by_tag_and_by_digest(puller, tmp_path):
    storage = {"filesystem": {"rootdirectory": str(tmp_path / "stored")}}
    settings = {"version": "0.1", "storage": storage, "http": {"addr": "127.0.0.1:0"}}
    (tmp_path / "settings.yml").write_text(json.dumps(settings))
    program = unpacked("docker-registry") / "usr/bin/docker-registry"
    log, command = tmp_path / "log", [program, "serve", tmp_path / "settings.yml"]
    env = {"PATH": os.defpath, "OTEL_TRACES_EXPORTER": "none"}
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out, env=env) as server:
        try:
            host = eventually(lambda: re.search(r"listening on ([\d.:]+)", log.read_text()), 120)[1]
            push(f"http://{host}/v2/team/app", repository := Repository())
            assert "404, 'manifest unknown'" in puller.error(f"{host}/team/app")
            puller.check_pulls(f"{host}/team/app:1")
            puller.check_pulls(f"{host}/team/app@{repository.tags['1']}")
            puller.check_pulls(f"{host}/team/app:ignored@{repository.image['digest']}")
        finally:
            server.kill()


def test_a_token_that_expires_is_renewed_and_no_other_host_sees_it(puller, registry, second):
    tokens = []

    def intercept(request):
        if request.path.startswith("/token"):
            asked = parse_qs(urlsplit(request.path).query)
            assert asked == {"a": ["b"], "scope": ["repository:app:pull"], "service": ["a, b"]}
            tokens.append(f"token{len(seen)}")
            return request.answer(200, json.dumps({"token": tokens[-1]}).encode())
        if not tokens or request.headers["Authorization"] != f"Bearer {tokens.pop()}":
            challenge = f'Bearer realm="{registry.url}/token?a=b",service="a, b",scope="x"'
            return request.answer(401, WWW_Authenticate=challenge)
        return "/blobs/" in request.path and request.answer(307, Location=second.url + request.path)

    registry.intercept, seen = intercept, registry.seen
    puller.check_pulls(f"{registry.host}/app:1")
    # The configuration and two layers, of which one comes twice.
    assert [authorization for _, authorization in second.seen] == [None] * 3


@pytest.mark.parametrize("kept", ["in the file", "by a helper", "as a refresh token"])
def test_a_private_image_needs_what_docker_login_has_kept(puller, registry, second, kept):
    def give_token(request):
        form = request.rfile.read(int(request.headers["Content-Length"] or 0))
        if request.headers["Authorization"] == BASIC or b"&refresh_token=lasting" in form:
            return request.answer(200, b'{"access_token": "good"}')
        return request.answer(401, b'{"errors": [{"message": "who are you\\u001b"}]}')

    second.intercept = give_token
    registry.intercept = lambda request: (
        request.headers["Authorization"] != "Bearer good"
        and request.answer(401, WWW_Authenticate=f'Bearer realm="{second.url}"')
    )
    puller.log_in(auths={second.host: {"auth": BASIC[6:]}})
    error = puller.error(f"{registry.host}/app:1")
    assert "who are you" in error and "docker login" in error and "\033" not in error
    if kept == "by a helper":
        answer = json.dumps({"Username": "me", "Secret": "pass word"})
        helper = puller.home / "docker-credential-mine"
        helper.write_text(f"#!/bin/sh\nread -r h; [ $h = {registry.host} ] && echo '{answer}'")
        helper.chmod(0o755)
        puller.log_in(credsStore="absent", credHelpers={registry.host: "mine"})
    else:
        entry = {"auth": BASIC[6:]} if kept == "in the file" else {"identitytoken": "lasting"}
        puller.log_in(auths={f"https://{registry.host}/v2/": entry})
    puller.check_pulls(f"{registry.host}/app:1")


def test_a_password_over_tls(puller, tmp_path):
    certificate, key = make_certificate(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(Registry, tls) as server:
        server.repository = Repository()
        server.intercept = lambda request: (
            request.headers["Authorization"] != BASIC
            and request.answer(401, WWW_Authenticate='Basic realm="mine"')
        )
        puller.log_in(auths={server.host: {"auth": BASIC[6:]}})
        assert "certificate" in puller.error(f"{server.host}/app:1")
        assert server.seen == []
        puller.env["SSL_CERT_FILE"] = str(certificate)
        puller.check_pulls(f"{server.host}/app:1")


def test_a_passing_fault_is_tried_again(puller, registry):
    faults = [{"status": 503}, {"status": 200, "body": b"cut", "Content_Length": 1000}]
    registry.intercept = lambda request: (
        sha256(LAYERS[1]) in request.path and faults and request.answer(**faults.pop())
    )
    puller.check_pulls(f"{registry.host}/app:1")
    assert not faults


def with_layer(content):
    return lambda repository: repository.blobs.update({sha256(LAYERS[0]): content})


def with_tag(make):
    return lambda repository: repository.tags.update({"1": make(repository)["digest"]})


def with_other_manifest(repository):
    repository.blobs[repository.image["digest"].removeprefix("sha256:")] += b" "


CHART = {"config": {"mediaType": "application/vnd.cncf.helm.config.v1+json"}}
ESCAPING = {"digest": "sha256:" + "/.." * 21 + "/"}
DAMAGE = [
    ("does not have its hash", with_layer(tar(file("hello", b"ho")))),
    ("does not have its hash", with_other_manifest),
    ("the size that was promised", with_layer(LAYERS[0] + b"more")),
    ("the size that was promised", with_layer(b"less")),
    ("only for 'linux/s390x'", with_tag(lambda each: each.add_index(each.others[0]))),
    (
        "not a SHA-256",
        with_tag(lambda each: each.add_index(ESCAPING)),
    ),
    ("not a container image", with_tag(lambda each: each.add(json.dumps(CHART).encode()))),
    ("not JSON", with_tag(lambda each: each.add(b"<html>"))),
    ("larger than 4 MiB", with_tag(lambda each: each.add(b" " * (5 << 20)))),
]


@pytest.mark.parametrize(("message", "damage"), DAMAGE)
def test_a_registry_is_not_trusted(puller, registry, message, damage):
    damage(registry.repository)
    assert message in puller.error(f"{registry.host}/app:1")


def test_what_is_too_large_is_not_downloaded(puller, registry):
    assert "--max-size" in puller.error(f"{registry.host}/app:1", "--max-size=100K")
    assert not [path for path, _ in registry.seen if "/blobs/" in path]


def test_a_loop_of_redirects_ends(puller, registry):
    registry.intercept = lambda request: (
        "/app/" in request.path and request.answer(302, Location=request.path)
    )
    assert "redirects more than" in puller.error(f"{registry.host}/app:1")
