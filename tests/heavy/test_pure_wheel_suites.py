"""The suites of the SDK and of its adapters, from the pure wheel, against `cloche serve`."""

import os
import subprocess
import sys

import pytest
from support import pure
from support.cli import CLOCHE, ROOT
from support.environments import FRAMEWORKS, python_with
from support.serve import serving
from support.suites import run_suite

SUITES = ROOT / "tests/integrations/adapters"
ADAPTERS = sorted(path.stem for path in ROOT.glob("sdk/python/cloche/integrations/[!_]*.py"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return pure.install(tmp_path_factory.mktemp("pure"))


@pytest.fixture(scope="module")
def server(private_state_folder):
    with serving("--timeout", "5m") as running:
        yield running


@pytest.mark.parametrize("name", ADAPTERS)
def test_adapter(name, site, server):
    env = {
        "PYTHONPATH": os.pathsep.join([str(site), str(SUITES)]),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "TEST_URL": server.url,
        "CLOCHE_API_KEY": server.key,
    }
    mode = "auto" if name == "deepagents" else "strict"
    file, python = SUITES / f"with_{name}.py", python_with(FRAMEWORKS)
    # That one names a state folder, which is the server's to choose.
    flags = ["-p", "on_a_server", "-k", "not test_a_named_workspace_outlasts_its_session"]
    assert run_suite(python, file, env, *flags, asyncio_mode=mode)["passed"]


def test_the_sdk(site):
    names = [
        "session",
        "values",
        "tools",
        "async",
        "answers",
        "tables",
        "promises",
        "computer",
        "type_check",
    ]
    files = [ROOT / f"tests/sdk/test_sdk_{name}.py" for name in names]
    flags = ["-o", f"pythonpath={site} tests", "-p", "no:cacheprovider", "-k", "server"]
    env = os.environ | {"PYTHONPATH": str(site), "CLOCHE_PROGRAM": str(CLOCHE)}
    command = [sys.executable, "-m", "pytest", *flags, *files]
    done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-30_000:] + done.stderr
