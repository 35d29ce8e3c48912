"""The Dockerfile and both profiles, under a real Docker that enforces AppArmor."""

import re

import pytest
from hosts.operating import (
    attempt,
    check_a_restart_keeps_a_sandbox,
    follow,
    key_in,
    lend_kernels,
    server_with,
    shell,
)
from support.cli import CLOCHE, ROOT

SECCOMP = "--security-opt seccomp=deploy/seccomp.json"
APPARMOR = "--security-opt apparmor=cloche-container"
WHOLE_PROC = "--security-opt systempaths=unconfined"
IN_IMAGE = "/opt/cloche/libexec/cloche/deploy"


@pytest.fixture(scope="module")
def image():
    base = re.search(r"BASE=(\S+)", (ROOT / "deploy/Dockerfile").read_text())[1]
    shell(
        f"systemctl start docker; docker import -c 'ENV PATH=/usr/sbin:/usr/bin' /base.tar {base}"
    )
    follow("Build the image")


@pytest.fixture(scope="module")
def server(image):
    shell("docker volume create cloche-cache")
    lend_kernels("/var/lib/docker/volumes/cloche-cache/_data", 10001)
    follow("Start the container")
    yield server_with(key_in("/etc/cloche-docker.env"))
    shell("docker rm --force cloche")


def test_the_wasm_tier_needs_no_profile(image):
    assert shell("docker run --rm cloche run -c 'print(6 * 7)'") == "42"


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ("", f"seccomp={IN_IMAGE}/seccomp.json"),
        (SECCOMP, f"{IN_IMAGE}/apparmor/cloche-container"),
        (f"{SECCOMP} {APPARMOR}", WHOLE_PROC),
    ],
    ids=["seccomp", "apparmor", "proc"],
)
def test_the_doctor_names_what_is_missing(image, options, cure):
    done = attempt(f"docker run --rm --cap-drop ALL {options} cloche doctor --tier jail")
    assert done.returncode == 2, done.stdout
    assert cure in done.stdout


def test_every_limit_and_wall_holds_under_the_profiles(server):
    label = shell("docker exec cloche cat /proc/1/attr/apparmor/current")
    assert label == "cloche-container (enforce)"
    report = follow("Check the container")
    assert "wasm: works" in report and "jail: works" in report
    assert "DENIED" not in shell("dmesg | grep cloche-container")


def test_a_restart_keeps_a_sandbox(server):
    check_a_restart_keeps_a_sandbox(server, "docker restart cloche")


@pytest.mark.parametrize("action", [": < /proc/timer_list", ": >> /proc/sys/kernel/domainname"])
def test_the_profile_stands_in_for_dockers_masks(image, action):
    run = f"docker run --rm --user 0 {SECCOMP} {WHOLE_PROC} --entrypoint sh"
    shell(f"{run} --security-opt apparmor=unconfined cloche -c '{action}'")
    assert "Permission denied" in attempt(f"{run} {APPARMOR} cloche -c '{action}'").stdout


def test_what_docker_saves_becomes_an_image(image):
    script = f"""
        tar c -C /etc hostname | docker import - small
        docker save small | '{CLOCHE}' image build small --from -"""
    assert "is ready" in shell(script)
