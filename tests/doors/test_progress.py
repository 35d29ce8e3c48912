"""A long step shows that it goes on, but only on a terminal."""

import json
import os
import queue
import subprocess
import threading

from support.cli import CLOCHE
from support.loopback import Replier, serving
from support.terminal import Terminal
from support.wheels import make_wheel


def test_installing_a_package(tmp_path):
    wheel = make_wheel(tmp_path, "slow")
    asked, may_answer = queue.Queue(), threading.Event()

    class SlowIndex(Replier):
        def do_GET(self):
            asked.put(self.path)
            may_answer.wait(120)
            link = f'<a href="/{wheel.name}">{wheel.name}</a>'.encode()
            self.reply(wheel.read_bytes() if self.path.endswith(".whl") else link)

        def end_headers(self):
            self.send_header("Content-Type", "text/html")
            super().end_headers()

    def start(name, errors):
        env = {key: value for key, value in os.environ.items() if not key.startswith("PIP_")}
        env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": index.url, "PIP_TIMEOUT": "120"}
        env |= {"XDG_STATE_HOME": str(tmp_path / name), "PIP_NO_CACHE_DIR": "1"}
        command = [CLOCHE, "run", "--json", "--package=slow", "-c", "import slow"]
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=errors)

    with serving(SlowIndex) as index, Terminal(24, 80) as terminal:
        # This one starts first, so its step lasts longer than the other's.
        piped = start("piped", subprocess.PIPE)
        asked.get(timeout=120)
        shown = start("shown", terminal.slave)
        try:
            assert terminal.expect("cloche: installing packages with pip (") == ""
        finally:
            may_answer.set()
            outputs = [piped.communicate(), shown.communicate()]
    assert [json.loads(printed)["status"] for printed, _ in outputs] == ["ok", "ok"]
    assert outputs[0][1] == b""
