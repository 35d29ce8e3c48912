"""python -m extensions (combine LIBRARIES FLAGS OUTPUT | finish [TRAINED MEMORY] LINKED OUTPUT)

combine  Rewrites each relocatable object in LIBRARIES/modules into the folder OUTPUT, and writes
         table.c there, by which `dlopen` finds them, and objects.txt, which tells the linker of
         them and of the archives in LIBRARIES/blas. FLAGS is the source of the floating-point
         flags, compiled.
finish   Makes numpy's arithmetic set the floating-point flags. With TRAINED, it also optimises
         LINKED by the training of that other module, whose memory afterwards was MEMORY.
"""

import shutil
import sys
from pathlib import Path

from pgo import hints
from pgo.counters import Profile, read_profiles
from pgo.module import Module
from pgo.optimiser import optimise_functions
from pgo.transfer import transfer_profiles

from . import float_flags, fortran
from .objects import RelocatableObject
from .table import Extension, write_table


def combine(libraries: Path, flags: Path, output: Path) -> None:
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir(parents=True)
    stand_ins = float_flags.stand_ins(list(RelocatableObject(flags.read_bytes()).definitions()))
    modules, archives = libraries / "modules", sorted(libraries.glob("blas/*.a"))
    routines = [each for path in archives for each in fortran.objects_in(path.read_bytes())]
    adapters = fortran.Adapters(routines)
    extensions = []
    for path in sorted(modules.rglob("*.so")):
        extension = Extension(path.relative_to(modules))
        found = RelocatableObject(path.read_bytes())
        extension.constructors = found.take_constructors()
        found.prefix_definitions(extension.prefix)
        found.redirect(stand_ins if extension.name in float_flags.READERS else {})
        adapters.bind(found)
        (output / f"{extension.name}.o").write_bytes(found.encode())
        extensions.append(extension)
    # These come before their originals in the archives, so the linker takes them instead.
    adapted = {output / f"blas-{at}.o": r for at, r in enumerate(routines) if adapters.bind(r)}
    for path, routine in adapted.items():
        path.write_bytes(routine.encode())
    (output / "table.c").write_text(write_table(extensions) + adapters.source())
    words: list[str | Path] = [output / f"{each.name}.o" for each in extensions]
    words += ["-Wl,--start-lib", *adapted, "-Wl,--end-lib", *archives]
    (output / "objects.txt").write_text("".join(f'"{word}"\n' for word in words))


def finish(module: Module, profiles: dict[int, Profile]) -> bytes:
    bodies, hinted = optimise_functions(module, profiles)
    for index, body, marks in float_flags.instrument(module):
        bodies[index], hinted[index] = body, marks
    return module.encode(bodies, module.pages, before_code=hints.section(hinted))


def main() -> None:
    match sys.argv[1:]:
        case "combine", libraries, flags, output:
            combine(Path(libraries), Path(flags), Path(output))
        case "finish", trained, memory, linked, output:
            module, other = Module(Path(linked).read_bytes()), Module(Path(trained).read_bytes())
            counts = read_profiles(other, Path(memory).read_bytes())
            Path(output).write_bytes(finish(module, transfer_profiles(counts, other, module)))
        case "finish", linked, output:
            Path(output).write_bytes(finish(Module(Path(linked).read_bytes()), {}))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
