"""Runs pip in a virtual environment that may have none, with whichever the system has."""

import glob
import importlib.util
import runpy
import sys
import sysconfig

if importlib.util.find_spec("pip") is None:
    library = sysconfig.get_path("stdlib")
    found = [
        *glob.glob(f"{library}/ensurepip/_bundled/pip-*.whl"),
        *glob.glob("/usr/share/python*-wheels/pip-*.whl"),
        *(path.removesuffix("/pip") for path in glob.glob("/usr/lib/python3*/*-packages/pip")),
    ]
    if not found:
        sys.exit("this Python has no pip: install its venv or pip package, such as python3-venv")
    sys.path.append(found[0])
runpy.run_module("pip", run_name="__main__", alter_sys=True)
