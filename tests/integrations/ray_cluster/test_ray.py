"""cloche.ray on a local cluster of two nodes, one of which is killed."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.cli import ROOT
from support.environments import python_with

HERE = Path(__file__).parent
# Ray can reach nothing but its own loopback, and none of its processes outlives the first.
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "--pid",
    "--mount-proc",
    "--fork",
    "--kill-child",
]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def seen(private_state_folder):
    python = python_with(HERE / "requirements.txt")
    env = os.environ | {
        "PYTHONPATH": str(ROOT / "build" / "python"),
        # Each of Ray's many processes would compile it anew.
        "PYTHONDONTWRITEBYTECODE": "",
        "RAY_USAGE_STATS_ENABLED": "0",
        # What else runs on this machine must not make Ray give up.
        "RAY_memory_monitor_refresh_ms": "0",
        "RAY_raylet_start_wait_time_s": "120",
        "RAY_agent_register_timeout_ms": "300000",
        "RAY_worker_register_timeout_seconds": "300",
    }
    # Ray's sockets need a shorter path than pytest gives.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        env |= {"RAY_TMPDIR": folder, "HOME": folder}
        command = [*ISOLATED, python, HERE / "scenarios.py", folder]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=800)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(Path(folder, "seen.json").read_text())


def test_each_program_has_one_right_result_though_a_node_is_killed(seen):
    assert 5_000 <= seen["map"]["killed_at"] < 10_000
    assert seen["map"]["values"] == [n * n + 1 for n in range(10_000)]


def test_a_session_on_that_node_goes_on_from_its_last_snapshot(seen):
    assert seen["before"] == [seen["doomed"]] * 2
    assert seen["saved"] == [[1, "kept"], seen["head"]]


def test_work_that_no_snapshot_holds_is_not_lost_silently(seen):
    failure, value = seen["manual"]
    assert failure.startswith("NodeLost") and "last snapshot" in failure
    assert value == "saved"


def test_a_session_that_has_moved_has_its_tools_and_methods(seen):
    session = seen["session"]
    assert (session["fork"], session["refused"]) == (["pay", 4], "ToolError")
    assert session["interrupted"] == "interrupted"
    assert session["missing_file"].startswith("MissingFileError")
    assert session["closed"] == "Error: the session is closed"


def test_what_a_guest_does_is_a_result_and_misuse_is_an_error(seen):
    assert seen["statuses"] == ["error", "timeout", "out_of_memory", "ok"]
    for failure, cause in zip(seen["misuse"], ["memory", "program", "bash", "name"], strict=True):
        assert failure.startswith("Error: ") and cause in failure


def test_only_a_task_that_still_runs_is_cancelled(seen):
    assert seen["cancellations"] == [0, 1]


def test_without_ray_the_error_names_the_extra():
    code = "import sys; sys.modules['ray'] = None; import cloche.ray"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "install cloche[ray]" in done.stderr
