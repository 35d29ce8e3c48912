"""The agent frameworks' own E2B integrations, unmodified, on a server that has no flags."""

import pytest
from support.e2b import HERE, environment
from support.environments import (
    FRAMEWORKS,
    INTEGRATIONS,
    OLDER_FRAMEWORKS,
    packages_alone,
    python_with,
)
from support.serve import serving
from support.suites import run_suite

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def settings():
    with serving() as server:
        yield environment(server)


def outcomes(requirements, name, settings, **options):
    return run_suite(
        python_with(requirements), HERE / "frameworks" / f"{name}.py", settings, **options
    )


def test_pydantic_ai(settings):
    found = outcomes(FRAMEWORKS, "pydantic_ai_suite", settings, asyncio_mode="strict")
    # The harness's backend has no `realpath` of its own, so the suite skips that check.
    assert found == {"passed": 47, "skipped": 1}


def test_langchain(settings):
    assert outcomes(OLDER_FRAMEWORKS, "langchain_suite", settings) == {"passed": 86}


@pytest.mark.long
def test_inspect(settings):
    provider = packages_alone(INTEGRATIONS / "inspect_provider" / "requirements.txt")
    found = outcomes(
        FRAMEWORKS,
        "inspect_suite",
        {**settings, "PYTHONPATH": str(provider)},
        asyncio_mode="strict",
    )
    assert found == {"passed": 40, "xfailed": 10}


def test_openai_agents(settings):
    assert set(outcomes(OLDER_FRAMEWORKS, "openai_agents", settings)) == {"passed"}


def test_google_adk(settings):
    assert outcomes(FRAMEWORKS, "google_adk", settings) == {"passed": 1}


def test_smolagents():
    # Its executor asks pip for these two.
    with serving("--package", "numpy", "--package", "pillow") as server:
        assert outcomes(FRAMEWORKS, "smolagents_agent", environment(server)) == {"passed": 1}
