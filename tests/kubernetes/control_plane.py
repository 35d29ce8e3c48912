"""etcd, the API server and its controllers, all on loopback. There is no node, so no pod runs."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.jail import provide
from support.replicas import eventually, reserved_port

PACKAGES = [
    "etcd=3.4.16",
    "kubernetes-client=1.34.3",
    "kubernetes-helm=4.2.0",
    "kubernetes-server=1.34.3",
]


def programs() -> Path:
    """The folder of conda-forge's builds, which are installed on first use."""
    prefix = Path(provide.cache_root(), "-".join(["test", *PACKAGES]).replace("=", "-"))
    if not (prefix / ".installed").exists():
        micromamba = shutil.which("micromamba")
        assert micromamba, "`make test-kubernetes` needs micromamba on the PATH"
        where = ["--prefix", prefix, "--override-channels", "--channel", "conda-forge"]
        subprocess.run([micromamba, "create", "--yes", "--quiet", *where, *PACKAGES], check=True)
        (prefix / ".installed").touch()
    return prefix / "bin"


@dataclass
class ControlPlane:
    #: Nothing is inherited, so no client can find another cluster.
    env: dict[str, str]

    def attempt(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, env=self.env, capture_output=True, text=True, check=False)

    def run(self, *command: str | Path) -> str:
        done = self.attempt(*command)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, namespace: str, *what: str) -> Any:
        return json.loads(self.run("kubectl", "-n", namespace, "get", *what, "-o", "json"))


@contextlib.contextmanager
def control_plane(folder: Path) -> Iterator[ControlPlane]:
    config, token = folder / "config", secrets.token_hex()
    path = f"{programs()}:{os.defpath}"
    plane = ControlPlane({"PATH": path, "HOME": str(folder), "KUBECONFIG": str(config)})
    with contextlib.ExitStack() as stack:

        def start(*command: str) -> None:
            log = stack.enter_context((folder / f"{command[0]}.log").open("w"))
            process = subprocess.Popen(command, env=plane.env, cwd=folder, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)

        store, peer, port = (stack.enter_context(reserved_port()) for _ in range(3))
        store_url, peer_url = f"http://127.0.0.1:{store}", f"http://127.0.0.1:{peer}"
        start(
            "etcd",
            f"--listen-client-urls={store_url}",
            f"--advertise-client-urls={store_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
        )
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        plane.run("openssl", "genrsa", "-out", folder / "accounts.key", "2048")
        start(
            "kube-apiserver",
            f"--etcd-servers={store_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            "--cert-dir=certificates",
            "--token-auth-file=tokens",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.0.0.0/24",
        )
        cluster = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority": str(folder / "certificates/apiserver.crt"),
        }
        config.touch(0o600)
        config.write_text(
            json.dumps(
                {
                    "apiVersion": "v1",
                    "kind": "Config",
                    "clusters": [{"name": "own", "cluster": cluster}],
                    "users": [{"name": "own", "user": {"token": token}}],
                    "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
                    "current-context": "own",
                }
            )
        )
        eventually(lambda: plane.attempt("kubectl", "get", "--raw=/readyz").stdout == "ok", 1)
        start(
            "kube-controller-manager",
            f"--kubeconfig={config}",
            "--secure-port=0",
            "--leader-elect=false",
            "--controllers=statefulset,serviceaccount,disruption",
        )
        yield plane
