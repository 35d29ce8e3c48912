"""Makes a module count its basic blocks and the targets of its indirect calls; reads the counts.

The counters lie in pages added after the module's own, which its allocator knows nothing of. The
first is a clock. Then each function has one for its entry, and room for each instruction that needs
any, in order.
"""

import struct
from dataclasses import dataclass, field

from . import module as wasm
from .module import Function, Module, constant, op

PAGE = 65536
#: An indirect call has a hash table of this many pairs: a count, and the last pointer counted.
BUCKETS = 61
_PAIRS = struct.Struct(f"<{2 * BUCKETS}I")
_WORD = struct.Struct("<I")


@dataclass
class Profile:
    """One function's counts. The keys are positions in its code."""

    entries: int
    #: How often the block after that instruction ran.
    blocks: dict[int, int] = field(default_factory=dict)
    #: Pairs of a count and a pointer, the most frequent first.
    targets: dict[int, list[tuple[int, int]]] = field(default_factory=dict)


def _lay_out(function: Function, start: int) -> tuple[dict[int, int], int]:
    """The address for each position that has counters, and the end of them all."""
    addresses, end = {}, start + _WORD.size
    for at, instruction in enumerate(function.code[:-1]):
        if instruction[0] in wasm.STARTS_BLOCK or instruction[0] == wasm.CALL_INDIRECT:
            addresses[at] = end
            end += _PAIRS.size if instruction[0] == wasm.CALL_INDIRECT else _WORD.size
    return addresses, end


def _increment(base: bytes, offset: int) -> bytes:
    plus_one = op(wasm.I32_LOAD, 2, offset) + constant(1) + op(wasm.I32_ADD)
    return base + base + plus_one + op(wasm.I32_STORE, 2, offset)


def _count_target(scratch: int, table: int) -> bytes:
    """Leaves the pointer on the stack."""
    pointer = op(wasm.LOCAL_GET, scratch)
    bucket = pointer + constant(BUCKETS) + op(wasm.I32_REM_U) + constant(8) + op(wasm.I32_MUL)
    note_pointer = bucket + pointer + op(wasm.I32_STORE, 2, table + 4)
    return op(wasm.LOCAL_TEE, scratch) + _increment(bucket, table) + note_pointer


def _stand_ins(module: Module) -> dict[int, bytes]:
    """Code in place of the imports that differ between runs, so that the counts do not."""
    ticks, drop = module.pages * PAGE, op(wasm.DROP)
    reading = constant(0) + op(wasm.I32_LOAD, 2, ticks) + op(wasm.I64_EXTEND_I32_U)
    code = {"clock": drop + _increment(constant(0), ticks) + reading, "entropy": drop + drop}
    return {index: code[name] for index, name in enumerate(module.imports) if name in code}


def instrument(module: Module) -> bytes:
    bodies, start, zero = {}, module.pages * PAGE + _WORD.size, constant(0)
    stand_ins = _stand_ins(module)
    for function in module.functions.values():
        addresses, end = _lay_out(function, start)
        scratch = len(function.parameters + function.locals)
        code = [
            stand_ins.get(wasm.operand(each), each) if each[0] == wasm.CALL else each
            for each in function.code
        ]
        for at, address in addresses.items():
            if code[at][0] == wasm.CALL_INDIRECT:
                code[at] = _count_target(scratch, address) + code[at]
            else:
                code[at] += _increment(zero, address)
        declared = wasm.declare(function.locals + bytes([wasm.I32]))
        bodies[function.index] = b"".join([declared, _increment(zero, start), *code])
        start = end
    return module.encode(bodies, pages=start // PAGE + 1)


def read_profiles(module: Module, memory: bytes) -> dict[int, Profile]:
    """For each function that ran. `memory` is that of the instrumented module, afterwards."""
    profiles, start = {}, module.pages * PAGE + _WORD.size
    for index, function in module.functions.items():
        addresses, end = _lay_out(function, start)
        if entries := _WORD.unpack_from(memory, start)[0]:
            profile = profiles[index] = Profile(entries)
            for at, address in addresses.items():
                if function.code[at][0] == wasm.CALL_INDIRECT:
                    words = _PAIRS.unpack_from(memory, address)
                    pairs = zip(words[::2], words[1::2], strict=True)
                    profile.targets[at] = sorted((pair for pair in pairs if pair[0]), reverse=True)
                else:
                    profile.blocks[at] = _WORD.unpack_from(memory, address)[0]
        start = end
    return profiles
