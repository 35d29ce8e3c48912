"""The OCI image, read by skopeo, unpacked by umoci and run by runc."""

import json
import os
import subprocess
import zipfile

import pytest
from support import roots
from support.roots import DIST, System, run, runc

NAME = f"cloche-server-{os.getpid()}"


@pytest.mark.parametrize("archive", sorted(DIST.glob("*.oci.tar")), ids=lambda path: path.name)
@pytest.mark.parametrize("transport", ["oci-archive", "docker-archive"])
def test_both_kinds_of_tool_read_it(archive, transport):
    image = json.loads(run("skopeo", "inspect", "--config", f"{transport}:{archive}"))
    assert archive.name.endswith(f"-{image['os']}-{image['architecture']}.oci.tar")
    assert image["config"]["User"] == "10001:10001"


def test_its_own_command_serves_both_tiers_and_ends_on_sigterm(bundles):
    bundle = bundles / "image"
    root = roots.unpack_image("x86_64", bundle)
    given = roots.give(root, System("x86_64", "image", "3.11", "/given/unused.pem"))
    with zipfile.ZipFile(roots.packaged("cloche-*-py3-none-any.whl")[0]) as wheel:
        wheel.extractall(given / "libraries")
    process = json.loads((bundle / "config.json").read_text())["process"]
    assert process["user"]["uid"] == roots.USER
    more = [f"CLOCHE_API_KEY={'k' * 32}", "PYTHONPATH=/given/libraries", *roots.OFFLINE]
    roots.configure_container(bundle, env=process["env"] + more)

    def inside(*command):
        return run(*runc(bundle, "exec", NAME, *command))

    with subprocess.Popen(runc(bundle, "run", NAME), cwd=bundle, stderr=subprocess.PIPE) as server:
        try:
            assert server.stderr.readline().startswith(b"cloche")
            assert inside("python3", "/given/inside/client.py", "jail") == "42\n"
            assert inside("cloche", "run", "-c", "print(6 * 7)") == "42\n"
            assert inside("cloche", "run", "--tier=jail", "-ljs", "-c", "console.log(42)") == "42\n"
            assert inside("cloche", "exec", "--", "awk", "BEGIN { print 42 }") == "42\n"
            run(*runc(bundle, "kill", NAME, "TERM"))
            assert server.wait(60) == 0
        finally:
            subprocess.run(runc(bundle, "delete", "--force", NAME), capture_output=True)
