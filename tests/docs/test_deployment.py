"""The guide's server behind the guide's proxy. tests/hosts/ has the guide's other steps."""

import json
import os
import shlex
import socket
import ssl
import subprocess
import sys
import urllib.request

import cloche
import pytest
from support import cli
from support.browser import ENTER, TAB, browsing
from support.certificates import make_certificate
from support.debian_programs import unpacked
from support.guide import examples_under
from support.leaks import eventually
from support.serve import serving


@pytest.fixture
def server(tmp_path):
    (example,) = examples_under("Choose the server's flags")
    words = shlex.split(example.replace("\\\n", ""))
    with serving(*words[words.index("serve") + 1 :], "--state-dir", tmp_path / "state") as running:
        yield running


@pytest.fixture
def proxy(server, tmp_path, monkeypatch):
    """The URL of an nginx on the loopback address, with the guide's settings."""
    certificate, key = make_certificate(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    (site,) = examples_under("Put a proxy with TLS in front")
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        for theirs, ours in {
            "listen 443": f"listen {address}",
            "/etc/ssl/cloche.pem": certificate,
            "/etc/ssl/private/cloche.key": key,
            "http://127.0.0.1:3000": server.url,
        }.items():
            assert theirs in site
            site = site.replace(theirs, str(ours))
        (tmp_path / "nginx.conf").write_text(
            f"daemon off; pid pid; events {{}}\nhttp {{ access_log off; {scratch} {site} }}"
        )
        command = [unpacked("nginx") / "usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf"]
        # This is how nginx inherits a socket, so no other test can take the port meanwhile.
        env, kept = {"NGINX": f"{listener.fileno()};"}, [listener.fileno()]
        with subprocess.Popen([*command, "-e", "stderr"], env=env, pass_fds=kept) as nginx:
            try:
                eventually((tmp_path / "pid").exists)
                yield f"https://{address}"
            finally:
                nginx.terminate()


def test_clients_reach_the_server_through_the_proxy(server, proxy):
    with cloche.Session(url=proxy, api_key=server.key, tier="wasm") as session:
        assert session.run("len(data)", inputs={"data": bytes(2 << 20)}).value == 2 << 20
    for refused in {"tier": "jail"}, {"tier": "wasm", "memory": "2G"}:
        with pytest.raises(cloche.Error, match="server"):
            cloche.Session(url=proxy, api_key=server.key, **refused)

    tls = urllib.request.HTTPSHandler(context=ssl.create_default_context())
    web = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
    with web.open(f"{proxy}/health") as answer:
        assert json.load(answer)["status"] == "ok"
    metrics = urllib.request.Request(f"{proxy}/metrics", headers={"X-API-Key": server.key})
    with web.open(metrics) as answer:
        assert b"cloche_" in answer.read()


@pytest.fixture(scope="module")
def browser():
    with browsing() as chromium:
        yield chromium


class TestInTheBrowser:
    @pytest.fixture
    def no_leaks(self):
        """Chromium starts and ends processes as it likes."""

    def test_two_tenants_and_an_approval(self, server, browser, tmp_path):
        (commands,) = examples_under("Add two tenants")
        billing, research = (
            cli.cloche(*shlex.split(line)[1:], check=True).stdout.decode().strip()
            for line in commands.replace("/var/lib/cloche", f"{tmp_path}/state").splitlines()
        )
        (program,) = examples_under("Answer an approval in the browser")
        command = [sys.executable, "-c", program.replace("http://127.0.0.1:3000", server.url)]
        env = {**os.environ, "CLOCHE_API_KEY": billing}

        def sign_in(key):
            browser.find("input[name=key]")
            browser.press(f"{key}{TAB}Ada{ENTER}")
            browser.find("h1", "Sandboxes")

        def waiting(key):
            reply = server.request("GET", "/console/api/approvals", None, {"X-API-Key": key})
            return reply.json["count"]

        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as agent:
            try:
                eventually(lambda: waiting(billing), 120)
                assert waiting(research) == 0
                browser.visit(f"{server.url}/console")
                sign_in(billing)
                browser.click("nav a", "Approvals")
                browser.find("dd", "120")
                browser.click("button", "Approve")
                assert agent.communicate(timeout=120)[0] == "paid 120\n"
            finally:
                agent.kill()
        with cloche.Session.connect("invoices", url=server.url, api_key=billing) as session:
            (answer,) = (each for each in session.history() if each["kind"] == "approval")
            assert (answer["approved"], answer["by"][:3]) == (True, "Ada")
