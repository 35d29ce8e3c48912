"""These tests change the whole machine, so they run only on the one that emulated_host.py boots."""

from pathlib import Path

import pytest
from hosts.operating import follow


def pytest_runtest_setup():
    if "systemd.run=/job/run" not in Path("/proc/cmdline").read_text():
        pytest.exit("tests/hosts is for `make test-systemd` and `make test-docker` alone", 2)


def pytest_runtest_logreport(report):
    # The summary may be many minutes away.
    if report.failed:
        print(f"\n{report.longreprtext}", flush=True)


@pytest.fixture(autouse=True)
def no_leaks():
    """Replaces the suite's check, since systemd and Docker mount things as they please."""


@pytest.fixture(scope="session")
def installed():
    follow("Install it")
