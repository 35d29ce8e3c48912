"""The packages for aarch64 under emulation, and snapshots that go there and back."""

import pytest
from support import arm_machine, roots
from support.roots import System

pytestmark = pytest.mark.timeout(3600)

DEBIAN = "/etc/ssl/certs/ca-certificates.crt"
X86 = System("x86_64", "2.28", "3.11", DEBIAN)
OF_X86 = ("x86_64", "x64")
EVERYWHERE = ["surroundings", "readme_programs", "languages", "limits", "mounts", "jail", "https"]
IMAGE_CHECKS = [*EVERYWHERE, "data_libraries", "restore_snapshots", "save_snapshots", "npm"]
OLDEST_CHECKS = [*EVERYWHERE, "pages_of_16_kib", "machines_are_refused", "line_editing", "compiler"]


def on_x86(bundle, check, snapshots=None):
    given = roots.give(X86.lay_out(bundle), X86)
    if snapshots:
        roots.copy(snapshots, given / "snapshots")
    results = roots.check_in_container(bundle, X86, "cloche[data]", [check])
    roots.assert_passed(results)
    return results


@pytest.fixture(scope="module")
def in_the_image(bundles):
    """The OCI image's system, on a processor of ARMv8.0."""
    system, bundle = System("aarch64", "image", "3.11", DEBIAN), bundles / "image"
    given = roots.give(system.lay_out(bundle), system, [*OF_X86, "science", "abi3", ".tgz"])
    roots.copy(on_x86(bundles / "before", "save_snapshots"), given / "snapshots")
    # The image has Node, but no npm.
    tarballs = [*roots.packaged("cloche-[0-9]*.tgz"), *roots.packaged("*-arm64-*.tgz")]
    roots.run("npm", "install", "--offline", "--force", f"--prefix={given}", *tarballs)
    linux = arm_machine.kernel("", "cloud-arm64")
    return arm_machine.check_in_machine(
        bundle, system, "cloche[data]", IMAGE_CHECKS, cpu="cortex-a72", linux=linux
    )


def test_on_the_oldest_glibc(bundles):
    """With abi3, and a kernel whose pages are not 4 KiB."""
    system = System("aarch64", "2.28", "3.14", "/etc/pki/tls/certs/ca-bundle.crt")
    bundle = bundles / "oldest"
    roots.give(system.lay_out(bundle), system, [*OF_X86, "cloche_", "cp311", ".tgz"])
    linux = arm_machine.kernel("trixie", "arm64-16k")
    results = arm_machine.check_in_machine(
        bundle, system, "cloche", OLDEST_CHECKS, cpu="neoverse-n1", linux=linux
    )
    roots.assert_passed(results)


def test_in_the_image(in_the_image):
    roots.assert_passed(in_the_image)


def test_snapshots_from_arm_go_on_under_x86(bundles, in_the_image):
    on_x86(bundles / "after", "restore_snapshots", in_the_image)
