"""cloche.integrations, with each framework at its pinned version and with its conformance suite."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support.cli import ROOT
from support.environments import FRAMEWORKS, OLDER_FRAMEWORKS, python_with
from support.suites import run_suite

HERE = Path(__file__).parent
ADAPTERS = sorted(path.stem for path in ROOT.glob("sdk/python/cloche/integrations/[!_]*.py"))

pytestmark = pytest.mark.timeout(1200)


def outcomes(name, requirements=FRAMEWORKS):
    ours = {key: value for key, value in os.environ.items() if key.startswith(("CLOCHE_", "XDG_"))}
    env = ours | {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.pathsep.join([str(ROOT / "build/python"), str(HERE)]),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    # LangChain's suite is written for pytest-asyncio, and the others for anyio.
    mode = "auto" if name == "deepagents" else "strict"
    return run_suite(python_with(requirements), HERE / f"with_{name}.py", env, asyncio_mode=mode)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [*ADAPTERS, pytest.param("inspect_ai_in_gvisor", marks=pytest.mark.long)]
)
def test_adapter(name):
    assert set(outcomes(name)) == ({"passed", "xfailed"} if name == "deepagents" else {"passed"})


@pytest.mark.slow
@pytest.mark.long
def test_langchains_suite_passes_in_full_with_the_deepagents_that_it_was_written_for():
    assert set(outcomes("deepagents", OLDER_FRAMEWORKS)) == {"passed"}


@pytest.mark.parametrize("name", ADAPTERS)
def test_without_its_framework_the_error_names_the_extra(name):
    code = f"import cloche.integrations.{name}"
    env = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    done = subprocess.run([sys.executable, "-Sc", code], env=env, capture_output=True, text=True)
    assert f"needs the extra cloche[{name}]" in done.stderr
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"][name]
