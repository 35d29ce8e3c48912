"""Each package for x86-64, installed by an ordinary user in a root with no compiler."""

import pytest
from support import roots
from support.roots import DIST, System

pytestmark = pytest.mark.timeout(1800)

EVERYWHERE = "surroundings readme_programs readme_commands languages limits mounts jail https"
EVERYWHERE += " compiler line_editing pure_wheel"
RED_HAT = "/etc/pki/tls/certs/ca-bundle.crt"
#: Each system, what pip is asked for, and the checks that only it runs.
CASES = {
    "oldest": (System("x86_64", "2.28", "3.11", RED_HAT, node="20"), "cloche", "npm"),
    "oldest-abi3": (
        System("x86_64", "2.28", "3.12", "/etc/ssl/ca-bundle.pem"),
        "cloche[data]",
        "data_libraries",
    ),
    "newest": (
        System("x86_64", "unstable", "3.15", "/etc/ssl/certs/ca-certificates.crt", node="26"),
        *(
            ("cloche[science]", "npm science_libraries")
            if any(DIST.glob("cloche_science-*.whl"))
            else ("cloche", "npm")
        ),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_in_a_minimal_root(bundles, case):
    system, requirement, own = CASES[case]
    roots.give(system.lay_out(bundles / case), system)
    checks = f"{EVERYWHERE} {own}".split()
    roots.assert_passed(roots.check_in_container(bundles / case, system, requirement, checks))
