"""The guide's server behind the guide's proxy. tests/hosts/ has the guide's other steps."""

import json
import shlex
import socket
import ssl
import subprocess
import urllib.request

import cloche
import pytest
from support.certificates import make_certificate
from support.debian_programs import unpacked
from support.guide import examples_under
from support.leaks import eventually
from support.serve import serving


@pytest.fixture
def server():
    (example,) = examples_under("Choose the server's flags")
    words = shlex.split(example.replace("\\\n", ""))
    with serving(*words[words.index("serve") + 1 :]) as running:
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
