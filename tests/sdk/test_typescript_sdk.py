"""The TypeScript SDK: its own node:test files, and the packed package as a user gets it."""

import json
import os
import re
import shutil
import subprocess
import tarfile

import pytest
from support.cli import CLOCHE, ROOT
from support.remote import serving_wasm

SDK = ROOT / "sdk" / "typescript"

TYPED_PROGRAM = """
import { Session, tool, type Result } from "cloche";
import { z } from "zod";

const shout = tool({
  name: "shout",
  schema: z.object({ text: z.string() }),
  handler: ({ text }) => text.toUpperCase(),
});
// @ts-expect-error The schema says that `text` is a string.
tool({ name: "wrong", schema: z.object({ text: z.string() }), handler: ({ text }) => text * 2 });

let escaped: Session;
{
  await using session = await Session.open({ language: "typescript", tools: [shout] });
  const result: Result = await session.run("const word: string = 'hi'; shout({ text: word })");
  console.log(result.value);
  escaped = session;
}
await escaped.run("1").catch((error: Error) => console.log(error.message));
"""


def output_of(*command, cwd, **variables):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("CLOCHE_")}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | variables, capture_output=True, text=True, timeout=280
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


SUITES = {path.name.removesuffix(".test.js") for path in SDK.glob("test/*.test.js")}


def run_suite(name, **variables):
    ours = {key: value for key, value in os.environ.items() if key.startswith("CLOCHE_")}
    command = ["node", "--test-reporter=tap", f"test/{name}.test.js"]
    report = output_of(*command, cwd=SDK, **ours | variables)
    assert re.search(r"^# pass [1-9]", report, re.M), report


@pytest.mark.parametrize("name", sorted(SUITES - {"remote"}))
def test_node_suite(name):
    run_suite(name, CLOCHE_PROGRAM=str(CLOCHE))


@pytest.mark.parametrize("name", sorted(SUITES - {"process"}))
def test_node_suite_on_a_server(name):
    native = ["--allow-tier", "jail"] if name in ("computer", "ai") else []
    with serving_wasm("--max-request", "32M", *native) as server:
        # With no program to start, nothing can run here by mistake.
        programs = {"CLOCHE_PROGRAM": "/absent", "TEST_MCP_PROGRAM": str(CLOCHE)}
        run_suite(name, TEST_URL=server.url, CLOCHE_API_KEY=server.key, **programs)


def install(folder, *tarballs):
    (folder / "package.json").write_text('{"type": "module"}')
    output_of("npm", "install", "--offline", "--no-audit", "--no-fund", *tarballs, cwd=folder)
    return folder / "node_modules"


def pack(folder, *prefix):
    return output_of(SDK / "pack.sh", folder, *prefix, cwd=folder).strip()


CLIENT = """
import { run } from "cloche";
console.log((await run("6 * 7", { url: process.argv[2] })).value);
await run("1").catch((error) => console.log(error.message));
Object.defineProperty(process, "platform", { value: "darwin" });
console.log((await import("./node_modules/cloche/dist/program.js?again")).cureForNoProgram());
"""


def test_without_a_runtime_the_package_is_a_client(tmp_path):
    modules, node = install(tmp_path, pack(tmp_path)), shutil.which("node")
    manifest = json.loads((modules / "cloche/package.json").read_text())
    assert not manifest.keys() & {"os", "cpu"}
    runtimes = ["cloche-linux-x64", "cloche-linux-arm64"]
    assert manifest["optionalDependencies"] == dict.fromkeys(runtimes, manifest["version"])
    (tmp_path / "client.js").write_text(CLIENT)
    with serving_wasm() as server:
        variables = {"CLOCHE_API_KEY": server.key, "PATH": str(tmp_path)}
        printed = output_of(node, "client.js", server.url, cwd=tmp_path, **variables)
    assert re.match(r"42\n.*install the package cloche-linux-.*\non darwin .* pass `url`", printed)
    done = subprocess.run([node, modules / ".bin/cloche"], capture_output=True, text=True, env={})
    assert done.returncode == 125 and "install the package" in done.stderr


def test_a_runtime_is_packed_for_its_programs_processor(tmp_path):
    for folder in "bin", "libexec":
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/cloche").write_bytes(b"\x7fELF".ljust(18, b"\0") + b"\xb7\0")
    with tarfile.open(pack(tmp_path, tmp_path)) as tarball:
        manifest = json.load(tarball.extractfile("package/package.json"))
    assert (manifest["name"], manifest["cpu"]) == ("cloche-linux-arm64", ["arm64"])


@pytest.mark.slow
def test_packed_package_works_outside_the_checkout(tmp_path):
    staging = ["--component", "runtime", "--strip", "--prefix", tmp_path / "prefix"]
    output_of("cmake", "--install", ROOT / "build", *staging, cwd=tmp_path)
    modules = install(tmp_path, pack(tmp_path), pack(tmp_path, "prefix"))
    assert len([*modules.glob("[!.]*")]) == 2

    example = re.search(r"```js\n(.*?)```", (modules / "cloche/README.md").read_text(), re.S)[1]
    (tmp_path / "example.js").write_text(example)
    promised = re.findall(r"; // (.*)", example)
    assert output_of("node", "example.js", cwd=tmp_path).splitlines() == promised
    assert output_of(modules / ".bin/cloche", "run", "-c", "print(1)", cwd=tmp_path) == "1\n"

    (modules / "zod").symlink_to(SDK / "node_modules/zod")
    (modules / "@types").symlink_to(SDK / "node_modules/@types")
    (tmp_path / "typed.ts").write_text(TYPED_PROGRAM)
    options = ["--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext"]
    output_of(SDK / "node_modules/.bin/tsc", *options, "typed.ts", cwd=tmp_path)
    assert output_of("node", "typed.js", cwd=tmp_path) == "HI\nthe session is closed\n"
