"""Debian's Chromium, driven by the few commands of WebDriver that the tests need."""

import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import tempfile
import time

import pytest

PATIENCE = 90
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
TAB, ENTER, CONTROL, ESCAPE = "\ue004", "\ue007", "\ue009", "\ue00c"
#: It can reach no host but the loopback address.
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP console.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
SHOWN = """
const [selector, text] = arguments;
return [...document.querySelectorAll(selector)]
  .find((each) => each.checkVisibility() && each.textContent.includes(text));
"""


class Browser:
    def __init__(self, port):
        self.port = port
        self.root = "/session"

    def command(self, path, body=None, method="POST"):
        link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=2 * PATIENCE)
        with contextlib.closing(link):
            data = json.dumps(body or {}) if method == "POST" else None
            link.request(method, self.root + path, data)
            response = link.getresponse()
            value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def visit(self, url):
        self.command("/url", {"url": url})

    def script(self, code, *arguments):
        return self.command("/execute/sync", {"script": code, "args": arguments})

    def until(self, code, *arguments):
        """What the script returns, once that is true."""
        deadline = time.monotonic() + PATIENCE
        while not (value := self.script(code, *arguments)):
            assert time.monotonic() < deadline, (code, arguments, self.text())
            time.sleep(0.05)
        return value

    def find(self, selector, text=""):
        """Waits for an element that is shown, and that has this in its text."""
        return self.until(SHOWN, selector, text)

    def text(self):
        return self.script("return document.body.innerText")

    def click(self, selector, text=""):
        self.command(f"/element/{self.find(selector, text)[ELEMENT]}/click")

    def press(self, keys, holding=""):
        """Types into whatever has the focus."""
        steps = [("keyDown", key) for key in holding]
        steps += [(kind, key) for key in keys for kind in ("keyDown", "keyUp")]
        steps += [("keyUp", key) for key in holding]
        actions = [{"type": kind, "value": key} for kind, key in steps]
        self.command("/actions", {"actions": [{"type": "key", "id": "keys", "actions": actions}]})

    def tab_to(self, name):
        """Presses Tab until the control with this accessible name has the focus."""
        seen = []
        while len(seen) < 60:
            self.press(TAB)
            focused = self.command("/element/active", method="GET")[ELEMENT]
            seen.append(self.command(f"/element/{focused}/computedlabel", method="GET"))
            if seen[-1].startswith(name):
                return
        pytest.fail(f"Tab never reaches {name}, but only {seen}")

    @contextlib.contextmanager
    def within(self, frame):
        self.command("/frame", {"id": frame})
        try:
            yield
        finally:
            self.command("/frame", {"id": None})

    def devtools(self, name, **params):
        return self.command("/goog/cdp/execute", {"cmd": name, "params": params})

    def resize(self, width, height, mobile=False):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": mobile}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)

    def complaints(self):
        """What the browser has logged since the last time, such as a breach of a policy."""
        return [line["message"] for line in self.command("/se/log", {"type": "browser"})]

    def screenshot(self):
        return base64.b64decode(self.command("/screenshot", method="GET"))


@contextlib.contextmanager
def browsing():
    driver, chromium = shutil.which("chromedriver"), shutil.which("chromium")
    if not (driver and chromium):
        pytest.skip("needs chromium and chromium-driver: run `make setup-checks`")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        subprocess.Popen(
            [driver, "--port=0"],
            stdout=subprocess.PIPE,
            text=True,
            env={"PATH": os.environ["PATH"], "HOME": home},
        ) as process,
    ):
        try:
            ports = (re.search(r"successfully on port (\d+)", line) for line in process.stdout)
            browser = Browser(int(next(filter(None, ports))[1]))
            # Chromium refuses to run as root within its own sandbox.
            flags = [*FLAGS, f"--user-data-dir={home}", *["--no-sandbox"] * (os.geteuid() == 0)]
            wanted = {
                "goog:chromeOptions": {"binary": chromium, "args": flags},
                "goog:loggingPrefs": {"browser": "WARNING"},
            }
            opened = browser.command("", {"capabilities": {"alwaysMatch": wanted}})
            browser.root += f"/{opened['sessionId']}"
            try:
                yield browser
            finally:
                browser.command("", method="DELETE")
        finally:
            process.terminate()
