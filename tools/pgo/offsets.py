"""Moves a small constant from the address of a load into its offset, where it costs nothing.

LLVM may not, since the addition can wrap around and an offset traps instead. But it could only wrap
into the first kilobyte, the far end of the stack, which nothing uses but to overflow it.
"""

from . import module as wasm
from .calls import Step
from .module import Reader, op

UNUSED_BYTES = 1024
_LOADS = range(wasm.I32_LOAD, wasm.I32_STORE)
_ADDITIONS = {(wasm.constant(n), op(wasm.I32_ADD)): n for n in range(1, UNUSED_BYTES)}


def fold_offsets(steps: list[Step]) -> list[Step]:
    folded = steps[:2]
    for instruction, count in steps[2:]:
        if instruction[0] in _LOADS and (added := _ADDITIONS.get((folded[-2][0], folded[-1][0]))):
            reader = Reader(instruction, 1)
            alignment, offset = reader.number(), reader.number() + added
            if offset < UNUSED_BYTES:
                del folded[-2:]
                instruction = op(instruction[0], alignment, offset)
        folded.append((instruction, count))
    return folded
