"""The examples of the guide to deployment, for the tests that follow it word for word."""

import re

from support.cli import ROOT


def examples_under(heading):
    text = (ROOT / "docs/guides/deployment.md").read_text()
    section = re.search(rf"^##+ {re.escape(heading)}\n(.*?)(?=^##|\Z)", text, re.DOTALL | re.M)[1]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
