"""python -m pgo (instrument LINKED OUTPUT | optimise LINKED MEMORY OUTPUT)

MEMORY is the linear memory of the instrumented module, after its training.
"""

import sys
from pathlib import Path

from . import hints
from .calls import Rewriter
from .counters import instrument, read_profiles
from .module import Module, declare
from .offsets import fold_offsets
from .twins import add_twins, forwarder


def optimise(module: Module, memory: bytes) -> bytes:
    """A function that never ran stays as it is."""
    profiles = read_profiles(module, memory)
    twins = add_twins(module, profiles)
    bodies, hinted = {}, {}
    for index, profile in profiles.items():
        function = module.functions[index]
        types, steps = Rewriter(module, profiles, twins).rewrite(function)
        if index in twins:
            bodies[index] = forwarder(function, twins[index])
        home = twins.get(index, function).index
        bodies[home], hinted[home] = hints.assemble(
            declare(types), fold_offsets(steps), profile.entries
        )
    return module.encode(bodies, module.pages, before_code=hints.section(hinted))


def main() -> None:
    match sys.argv[1:]:
        case "instrument", linked, output:
            result = instrument(Module(Path(linked).read_bytes()))
        case "optimise", linked, memory, output:
            result = optimise(Module(Path(linked).read_bytes()), Path(memory).read_bytes())
        case _:
            sys.exit(__doc__)
    Path(output).write_bytes(result)


if __name__ == "__main__":
    main()
