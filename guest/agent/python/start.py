"""The Python kernel. Some modules of `_cloche` are the wasm guest's, so that both act alike."""

import sys
import types

from _cloche import kernel

# The user's code gets a `__main__` and an import path with nothing of ours in them.
sys.modules["__main__"] = types.ModuleType("__main__")
sys.path[0] = ""
sys.argv = [""]
kernel.serve()
