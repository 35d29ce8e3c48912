"""Turns frequent indirect calls into direct ones, and inlines frequent direct ones."""

from collections.abc import Iterator

from . import module as wasm
from .counters import Profile
from .module import Function, Module, constant, op
from .twins import call_twin

#: An instruction, and how often what follows it ran.
Step = tuple[bytes, float]

#: A call is inlined if it is this share of all calls, for each byte of its callee.
INLINE_SHARE_PER_BYTE = 1e-7
LARGEST_INLINED = 1200
DEEPEST_INLINED = 5
#: Nothing is inlined into a function this large that calls itself, such as QuickJS's interpreter.
#: Its native frame would outgrow the share of the stack that the guest's own check allows for.
LARGE_RECURSIVE = 20_000
#: An indirect call tests for its most frequent targets, if each takes this share of its calls.
DIRECT_SHARE, MOST_DIRECT, LEAST_DIRECT_CALLS = 0.05, 5, 200

_ZERO = {
    wasm.I32: b"\x41\x00",
    wasm.I64: b"\x42\x00",
    wasm.F32: b"\x43" + bytes(4),
    wasm.F64: b"\x44" + bytes(8),
}


class Rewriter:
    """Rewrites the calls of one function. `twins` is what `add_twins` returned."""

    def __init__(
        self, module: Module, profiles: dict[int, Profile], twins: dict[int, Function]
    ) -> None:
        self._module, self._profiles, self._twins = module, profiles, twins
        all_calls = sum(profile.entries for profile in profiles.values())
        self._calls_per_byte = all_calls * INLINE_SHARE_PER_BYTE
        self._free: dict[int, list[int]] = {kind: [] for kind in _ZERO}
        self._callers: list[int] = []
        self._types = bytearray()
        self._may_inline = True

    def rewrite(self, function: Function) -> tuple[bytes, list[Step]]:
        """Its new locals and its new code, or those of its twin if it has one."""
        entries, steps = self._profiles[function.index].entries, list[Step]()
        if len(function.body) >= LARGE_RECURSIVE:
            callees = (wasm.operand(each) for each in function.code if each[0] == wasm.CALL)
            self._may_inline = function.index not in callees
        given = self._twins.get(function.index, function).parameters
        slots = self._take_locals(given + function.locals)
        for at, kind in enumerate(function.parameters):
            if kind != given[at]:
                (slots[at],) = self._take_locals(bytes([kind]))
                narrow = (
                    op(wasm.LOCAL_GET, at),
                    op(wasm.I32_WRAP_I64),
                    op(wasm.LOCAL_SET, slots[at]),
                )
                steps += ((instruction, entries) for instruction in narrow)
        steps += self._body(function, slots, entries)
        return bytes(self._types[len(function.parameters) :]), steps

    def _take_locals(self, types: bytes) -> list[int]:
        taken = []
        for kind in types:
            if not self._free[kind]:
                self._free[kind].append(len(self._types))
                self._types.append(kind)
            taken.append(self._free[kind].pop())
        return taken

    def _give_back(self, taken: list[int]) -> None:
        for local in taken:
            self._free[self._types[local]].append(local)

    def _body(self, function: Function, slots: list[int], entries: float) -> Iterator[Step]:
        """Inlined, it follows a `block`, which its last `end` closes and a `return` leaves."""
        profile, inlined = self._profiles[function.index], bool(self._callers)
        scale, count, depth = entries / profile.entries, entries, 0
        self._callers.append(function.index)
        for at, instruction in enumerate(function.code[:-1]):
            code = instruction[0]
            depth += (code in (wasm.BLOCK, wasm.LOOP, wasm.IF)) - (code == wasm.END)
            if at in profile.blocks:
                count = profile.blocks[at] * scale
            if code == wasm.CALL:
                yield from self._call(wasm.operand(instruction), count)
            elif code == wasm.CALL_INDIRECT:
                yield from self._call_indirect(instruction, profile.targets[at], count)
            elif inlined and code == wasm.RETURN:
                yield op(wasm.BR, depth), count
            elif wasm.LOCAL_GET <= code <= wasm.LOCAL_TEE:
                yield op(code, slots[wasm.operand(instruction)]), count
            else:
                yield instruction, count
        self._callers.pop()
        yield op(wasm.END), entries

    def _worth_inlining(self, index: int, count: float) -> bool:
        if not self._may_inline or index not in self._profiles or index in self._callers:
            return False
        size = len(self._module.functions[index].body)
        small = size <= LARGEST_INLINED and len(self._callers) <= DEEPEST_INLINED
        return small and count >= size * self._calls_per_byte

    def _call(self, index: int, count: float) -> Iterator[Step]:
        if self._worth_inlining(index, count):
            yield from self._inline(self._module.functions[index], count)
        elif count and index in self._twins:
            callee = self._module.functions[index]
            slots = self._take_locals(callee.parameters)
            code = [op(wasm.LOCAL_SET, local) for local in reversed(slots)]
            code += call_twin(callee, self._twins[index], slots)
            yield from ((instruction, count) for instruction in code)
            self._give_back(slots)
        else:
            yield op(wasm.CALL, index), count

    def _inline(self, callee: Function, count: float) -> Iterator[Step]:
        slots = self._take_locals(callee.parameters + callee.locals)
        arguments = len(callee.parameters)
        for local in reversed(slots[:arguments]):
            yield op(wasm.LOCAL_SET, local), count
        for local in slots[arguments:]:
            yield _ZERO[self._types[local]], count
            yield op(wasm.LOCAL_SET, local), count
        (result,) = callee.results or [wasm.NO_RESULT]
        yield op(wasm.BLOCK, result), count
        yield from self._body(callee, slots, count)
        self._give_back(slots)

    def _call_indirect(
        self, call: bytes, targets: list[tuple[int, int]], count: float
    ) -> Iterator[Step]:
        total = sum(calls for calls, _ in targets)
        kind = wasm.operand(call)
        frequent = [
            (calls * count / total, pointer)
            for calls, pointer in targets[:MOST_DIRECT]
            if calls >= DIRECT_SHARE * total
            and calls * count >= LEAST_DIRECT_CALLS * total
            and self._has_type(pointer, kind)
        ]
        if not frequent:
            yield call, count
            return
        (scratch,) = self._take_locals(bytes([wasm.I32]))
        yield op(wasm.LOCAL_SET, scratch), count
        left = count
        for calls, pointer in frequent:
            for test in op(wasm.LOCAL_GET, scratch), constant(pointer), op(wasm.I32_EQ):
                yield test, left
            # A block whose type is the callee's takes the arguments from the stack.
            yield op(wasm.IF) + wasm.signed(kind), calls
            yield from self._call(self._module.table[pointer], calls)
            left -= calls
            yield op(wasm.ELSE), left
        yield op(wasm.LOCAL_GET, scratch), left
        yield call, left
        for calls, _ in reversed(frequent):
            left += calls
            yield op(wasm.END), left
        self._give_back([scratch])

    def _has_type(self, pointer: int, kind: int) -> bool:
        callee = self._module.functions.get(self._module.table.get(pointer, -1))
        return (
            callee is not None and (callee.parameters, callee.results) == self._module.types[kind]
        )
