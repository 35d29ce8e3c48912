"""Every example in the docs runs, in a folder that has the files which it names.

A block that cannot run on its own has `<!-- tested in FILE -->` on the line before it, which names
the test that does the same.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support.cli import CLOCHE, ROOT
from support.jail import CACHE
from support.wheels import make_wheel

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^(?:<!-- tested in (\S+) -->\n)?```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
TABLE_HEADING = re.compile(r"^ *\|(.*)\|\n *\|[-:| ]+\|$", re.MULTILINE)
FILES = {
    "script.py": "print(1)",
    "job.py": "print(1)",
    "report.py": "print(1)",
    "report.js": "console.log(process.argv)",
    "app.ts": "const one: number = 1",
    "types.ts": "const one: number = 1",
    "app/main.js": "console.log(1)",
    "out/.keep": "",
    "../headers/.keep": "",
    "Makefile": "test:\n\ttrue",
    "build/build.ninja": "",
    "package.json": '{"type": "module"}',
    ".npmrc": "audit=false\noffline=true",
    "servers.json": '{"mcpServers": {}}',
}


def name_of(page):
    return str(page.relative_to(ROOT).with_suffix("")).removeprefix("docs/")


def blocks(*languages):
    return [
        pytest.param(code, id=f"{name_of(page)}-{number}")
        for page in PAGES
        for number, (tested_in, language, code) in enumerate(BLOCK.findall(page.read_text()))
        if language in languages and not tested_in
    ]


@pytest.fixture
def run(tmp_path):
    folder = tmp_path / "project"
    shutil.copytree(ROOT / "examples/data", folder / "data")
    for name, content in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)
    for name in ("dist", "build/bin"):
        (folder / name).mkdir()
    make_wheel(folder / "dist", "mine")
    (folder / "build/bin/cloche").symlink_to(CLOCHE)
    (folder / "node_modules").mkdir()
    (folder / "node_modules/cloche").symlink_to(ROOT / "sdk/typescript")
    for name in ("zod", "ai", "@types"):
        (folder / "node_modules" / name).symlink_to(ROOT / "sdk/typescript/node_modules" / name)
    env = {
        **os.environ,
        "PATH": f"{CLOCHE.parent}:{os.environ['PATH']}",
        "CLOCHE_PROGRAM": str(CLOCHE),
        # So that the packages which the examples install are kept.
        "XDG_STATE_HOME": str(CACHE / "docs"),
    }

    def run_there(*command):
        done = subprocess.run(
            command, cwd=folder, env=env, input="", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    run_there.folder = folder
    return run_there


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("code", blocks("python"))
def test_python(run, code):
    run(sys.executable, "-c", code)


@pytest.mark.parametrize("code", blocks("ts"))
def test_typescript(run, code):
    (run.folder / "example.ts").write_text(code)
    options = ["--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext"]
    run(ROOT / "sdk/typescript/node_modules/.bin/tsc", *options, "example.ts")
    run("node", "example.js")


@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    "code", [block for block in blocks("sh") if re.search(r"cloche [a-z]", block.values[0])]
)
def test_commands(run, code):
    run("bash", "-e", "-o", "pipefail", "-c", code)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_what_a_page_points_to_is_there(page):
    text = page.read_text()
    for tested_in, _, _ in BLOCK.findall(text):
        assert (ROOT / tested_in).exists()
    for path in re.findall(r"`((?:src|include|guest|tests)/[a-z_/.]+)`", text):
        assert (ROOT / path).exists(), path
    targets = re.findall(r"^make ([\w-]+)|`make ([\w-]+)", text, re.MULTILINE)
    for target in map("".join, targets):
        rule = rf"^([\w-]+ )*{target}( [\w-]+)*:"
        assert re.search(rule, (ROOT / "Makefile").read_text(), re.MULTILINE), target
    for name, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([\w./#-]+)\)", text)):
        linked = page.parent / name if name else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_column_has_a_heading(page):
    for row in TABLE_HEADING.findall(page.read_text()):
        assert all(cell.strip() for cell in row.split("|")), row
