"""Gives a hot function with many parameters a twin, which takes the last ones as 64 bits.

Cranelift stores a 32-bit argument on the stack as 32 bits, but loads it as 64. The processor cannot
forward that store, and stalls. The twin gets the code, and the function calls it.
"""

from collections.abc import Iterator, Sequence

from . import module as wasm
from .counters import Profile
from .module import Function, Module, op

INTEGERS_IN_REGISTERS = 4
LEAST_ENTRIES = 1000


def _widened(parameters: bytes) -> bytes:
    integers = [at for at, kind in enumerate(parameters) if kind in (wasm.I32, wasm.I64)]
    on_stack = integers[INTEGERS_IN_REGISTERS:]
    return bytes(wasm.I64 if at in on_stack else kind for at, kind in enumerate(parameters))


def add_twins(module: Module, profiles: dict[int, Profile]) -> dict[int, Function]:
    """By the index of the function that each stands for."""
    hot = [module.functions[at] for at, each in profiles.items() if each.entries >= LEAST_ENTRIES]
    return {
        function.index: module.add_function(wide, function.results)
        for function in hot
        if (wide := _widened(function.parameters)) != function.parameters
    }


def call_twin(function: Function, twin: Function, arguments: Sequence[int]) -> Iterator[bytes]:
    """The arguments are in these locals."""
    for local, narrow, wide in zip(arguments, function.parameters, twin.parameters, strict=True):
        yield op(wasm.LOCAL_GET, local)
        if narrow != wide:
            yield op(wasm.I64_EXTEND_I32_U)
    yield op(wasm.CALL, twin.index)


def forwarder(function: Function, twin: Function) -> bytes:
    code = call_twin(function, twin, range(len(function.parameters)))
    return b"".join([wasm.declare(b""), *code, op(wasm.END)])
