"""Cloche under a filter made from deploy/seccomp.json. tests/hosts/ has it under Docker itself."""

import errno
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import seccomp_profile
from support.cli import CLOCHE, ROOT
from support.loopback import Replier, serving

PROFILE = ROOT / "deploy/seccomp.json"
FOR_JAILS = "unshare setns sethostname mount umount2 open_tree mount_setattr pivot_root"


def under(profile, *command):
    command = [sys.executable, seccomp_profile.__file__, profile, *command]
    return subprocess.run(command, input="", capture_output=True, text=True, timeout=600)


def allowed_calls():
    return {name for rule in json.loads(PROFILE.read_text())["syscalls"] for name in rule["names"]}


class Hello(Replier):
    def do_GET(self):
        self.reply(b"hello")


@pytest.mark.parametrize("tier", ["wasm", "jail", "gvisor"])
def test_a_session_has_its_files_and_its_network(tier, tmp_path):
    with serving(Hello) as server:
        code = f"import urllib.request as u; open('/out/got', 'wb').write(u.urlopen('{server.url}')"
        grants = [f"--allow-host={server.host}", f"--mount={tmp_path}:/out:rw"]
        done = under(PROFILE, CLOCHE, "run", f"--tier={tier}", *grants, "-c", code + ".read())")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "got").read_text() == "hello"


def test_it_allows_whatever_a_jail_allows_its_guest():
    source = (ROOT / "src/confine/jail_syscalls.cc").read_text()
    assert set(re.findall(r'"([a-z0-9_]+)"', source)) - allowed_calls() - {"loopback"} == set()


def test_it_refuses_what_cloche_does_not_need():
    assert not allowed_calls() & {"bpf", "io_uring_setup", "keyctl", "perf_event_open", "reboot"}
    done = under(PROFILE, sys.executable, "-c", "import socket; socket.socket(socket.AF_PACKET)")
    assert "Function not implemented" in done.stderr


@pytest.mark.parametrize("missing", FOR_JAILS.split())
def test_under_a_narrower_filter_the_doctor_names_the_profile(missing, tmp_path):
    profile = {**json.loads(PROFILE.read_text()), "defaultErrnoRet": errno.EPERM}
    for rule in profile["syscalls"]:
        rule["names"] = [name for name in rule["names"] if name != missing]
    (narrower := tmp_path / "narrower.json").write_text(json.dumps(profile))
    done = under(narrower, CLOCHE, "doctor", "--tier=jail", "--json")
    assert done.returncode == 2, done
    (report,) = json.loads(done.stdout)["tiers"]
    named = re.search(r"--security-opt seccomp=(\S+json)", report["problem"])
    assert named, report["problem"]
    assert Path(named[1]).read_text() == PROFILE.read_text()
