"""Makes `figures` the default backend of matplotlib, without importing either before it is used."""

import os
import sys


class BackendChooser:
    """An import hook that finds nothing. $MPLBACKEND would also reach children, which lack ours."""

    def find_spec(self, name: str, *_where: object) -> None:
        if name == "matplotlib.pyplot" and "MPLBACKEND" not in os.environ:
            settings = sys.modules["matplotlib"].rcParams
            chosen = dict.get(settings, "backend")
            # Programs choose Agg so as to need no screen, and then still expect `show` to work.
            if not isinstance(chosen, str) or chosen.lower() == "agg":
                settings["backend"] = f"module://{__package__}.figures"
