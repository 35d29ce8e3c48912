"""The Helm chart against a real API server. `make test-kubernetes` runs it."""

import base64
import contextlib
import re
import subprocess

import pytest
from kubernetes.control_plane import control_plane
from support.cli import CLOCHE, ROOT
from support.replicas import eventually, present, reserved_port
from support.serve import Server

CHART = ROOT / "deploy/helm"
IMAGE = "--set=image.repository=localhost/cloche"
pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane")) as started:
        yield started


def install(plane, namespace, level, *values):
    """The pods that the controller makes, in a namespace that enforces this security level."""
    plane.run("kubectl", "create", "namespace", namespace)
    label = f"pod-security.kubernetes.io/enforce={level}"
    plane.run("kubectl", "label", "namespace", namespace, label)
    plane.run("helm", "install", "cloche", CHART, "-n", namespace, IMAGE, *values)
    eventually(lambda: len(plane.get(namespace, "pods")["items"]) == 3, 1)
    return plane.get(namespace, "pods")["items"]


@pytest.fixture(scope="module")
def pods(plane):
    return install(plane, "plain", "restricted")


def operators_key(plane):
    return base64.b64decode(plane.get("plain", "secret/cloche-operator")["data"]["key"]).decode()


def test_the_chart_is_well_formed_and_has_this_version(plane):
    plane.run("helm", "lint", "--strict", CHART, IMAGE)
    version = subprocess.check_output([CLOCHE, "--version"], text=True).split()[1]
    assert f"appVersion: {version}\n" in plane.run("helm", "show", "chart", CHART)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([], "image.repository"),
        ([IMAGE, "--set=tier=jail"], "namespaces.enabled"),
        ([IMAGE, "--set=replicas=0"], "replicas"),
        ([IMAGE, "--set=drain.totalSeconds=25"], "time to save"),
    ],
)
def test_wrong_values_are_named(plane, values, cause):
    assert cause in plane.attempt("helm", "template", CHART, *values).stderr


def test_each_pod_has_a_volume_both_services_and_the_budget(plane, pods):
    claims = {claim["metadata"]["name"] for claim in plane.get("plain", "pvc")["items"]}
    assert claims == {f"state-cloche-{number}" for number in range(3)}
    for service in plane.get("plain", "services")["items"]:
        for pod in pods:
            assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert plane.get("plain", "service/cloche-peers")["spec"]["clusterIP"] == "None"
    eventually(lambda: plane.get("plain", "pdb/cloche")["status"]["expectedPods"] == 3, 1)
    assert plane.get("plain", "pdb/cloche")["status"]["desiredHealthy"] == 2


@pytest.mark.usefixtures("pods")
def test_an_upgrade_keeps_the_key_and_adds_a_replica(plane):
    key = operators_key(plane)
    assert re.fullmatch("e2b_[0-9a-f]{40}", key)
    plane.run("helm", "upgrade", "cloche", CHART, "-n", "plain", IMAGE, "--set=replicas=4")
    eventually(lambda: len(plane.get("plain", "pods")["items"]) == 4, 1)
    assert operators_key(plane) == key


def test_pods_for_the_jail_are_admitted(plane):
    values = ["--set=tier=jail,namespaces.enabled=true,nodeSelector.pool=sandboxes"]
    values += ["--set=priorityClassName=,extraEnv[0].name=OTEL_SERVICE_NAME,extraEnv[0].value=a"]
    spec = install(plane, "jails", "privileged", *values)[0]["spec"]
    assert (spec["hostUsers"], spec["nodeSelector"]) == (False, {"pool": "sandboxes"})
    assert spec["containers"][0]["securityContext"]["procMount"] == "Unmasked"


def mount_secret(secret, folder):
    """Lays it out as the kubelet does."""
    (folder / "..2030").mkdir(parents=True)
    (folder / "..data").symlink_to("..2030")
    for name, data in secret["data"].items():
        (folder / "..2030" / name).write_bytes(base64.b64decode(data))
        (folder / name).symlink_to(f"..data/{name}")


def test_the_pods_commands_form_one_server_through_the_headless_name(plane, pods, tmp_path):
    """Each runs here, where a file of hosts gives that name three loopback addresses."""
    create = [CLOCHE, "keys", "create", "team", "--keys", tmp_path / "made"]
    key = subprocess.check_output(create, text=True).strip()
    source = f"--from-file={tmp_path / 'made'}"
    plane.run("kubectl", "-n", "plain", "create", "secret", "generic", "cloche-keys", source)
    mount_secret(plane.get("plain", "secret/cloche-keys"), tmp_path / "keys")
    name, addresses = (
        "cloche-peers.plain.svc.cluster.local.",
        ["127.0.0.1", "127.0.0.2", "127.0.0.3"],
    )
    (tmp_path / "hosts").write_text("".join(f"{address} {name}\n" for address in addresses))
    (tmp_path / "nsswitch.conf").write_text("hosts: files\n")
    (tmp_path / "host.conf").write_text("multi on\n")
    script = 'for f in hosts nsswitch.conf; do mount --bind $f /etc/$f || exit; done; exec "$@"'
    with contextlib.ExitStack() as stack:
        port, servers = stack.enter_context(reserved_port()), []
        for pod, address in zip(pods, addresses, strict=True):
            own = tmp_path / pod["metadata"]["name"]
            changes = {"0.0.0.0": address, ":3000": f":{port}", "/var/lib/cloche": str(own)}
            changes["/etc/cloche"] = str(tmp_path)
            arguments = pod["spec"]["containers"][0]["args"]
            for old, new in changes.items():
                arguments = [argument.replace(old, new) for argument in arguments]
            env = {**plane.env, "CLOCHE_API_KEY": operators_key(plane)}
            env["RESOLV_HOST_CONF"] = str(tmp_path / "host.conf")
            command = ["unshare", "-rm", "sh", "-c", script, "sh", CLOCHE, *arguments]
            process = subprocess.Popen(command, env=env, cwd=tmp_path, stdout=subprocess.PIPE)
            stack.enter_context(process)
            stack.callback(process.terminate)
            assert process.stdout.readline()
            servers.append(
                Server(process, "", f"http://{address}:{port}", env["CLOCHE_API_KEY"], own)
            )
        eventually(lambda: all(present(server) == 3 for server in servers))
        for server in servers:
            probe = pods[0]["spec"]["containers"][0]["readinessProbe"]["httpGet"]["path"]
            assert server.request("GET", probe, headers={}).status == 200
            server.key = key
        made = {server.create()["sandboxID"] for server in servers}
        assert {box["sandboxID"] for box in servers[0].request("GET", "/sandboxes").json} == made
