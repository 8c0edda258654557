"""Shape operators: their conditions, and their values, folded for the rules downstream."""

from __future__ import annotations

import operator
from collections.abc import Callable

from ..graph import Constant, Finding, Shape
from ..wording import counted, show
from .call import Call, Fact, Findings, checks
from .shared import valid_axis

_BINARY: dict[str, Callable[[int, int], int]] = {
    "add_shape": operator.add,
    "sub_shape": operator.sub,
    "mul_shape": operator.mul,
    "max_shape": max,
    "min_shape": min,
    "mod_shape": operator.mod,
    "div_floor_shape": operator.floordiv,
    "div_ceil_shape": lambda dividend, divisor: -(-dividend // divisor),
}
_UNARY: dict[str, Callable[[int], int]] = {
    "exp2_shape": lambda exponent: 1 << exponent,
    "log2_floor_shape": lambda value: value.bit_length() - 1,
    "log2_ceil_shape": lambda value: (value - 1).bit_length(),
}
_DIVISIONS = ("mod_shape", "div_floor_shape", "div_ceil_shape")
_WIDEST = 1 << 63  # a value beyond this has been reported, and is not computed with again


@checks(*_BINARY, "assert_equal_shape")
def equal_lengths(call: Call) -> Findings:
    first, second = call.sizes("input1"), call.sizes("input2")
    if first is not None and second is not None and len(first) != len(second):
        message = f"input1 has {counted(len(first), 'value')} but input2 has {len(second)}"
        yield Finding("dimension-mismatch", message, "Give both shapes the same length.")


@checks(*_DIVISIONS, *_UNARY)
def domain(call: Call) -> Findings:
    for name, (lowest, highest) in _domains(call).items():
        for value in call.sizes(name) or ():
            if value is not None and not lowest <= value <= highest:
                allowed = f"at least {lowest}" if value < lowest else f"at most {highest}"
                message = f"{name} holds {value}, but must be {allowed}"
                yield Finding("shape-domain", message, f"Keep {name} {allowed}.")
                break


@checks("assert_equal_shape")
def assertion(call: Call) -> Findings:
    first, second = call.sizes("input1"), call.sizes("input2")
    if first is None or second is None or len(first) != len(second):
        return
    free = (None, 1) if call.attributes.get("allow_broadcast", True) else (None,)
    if any(a != b and a not in free and b not in free for a, b in zip(first, second, strict=True)):
        message = f"input1 is {show(first)} and input2 is {show(second)}, but they must be equal"
        yield Finding("shape-assertion", message, "Correct the shapes that feed this assertion.")


@checks("concat_shape")
def concatenated_shapes(call: Call) -> Findings:
    names = call.entries("input")
    if not names:
        message = "input is empty, but must list at least one shape"
        yield Finding("operand-count", message, "Remove the operation, or give it an input.")
    for name in names:
        if call.sizes(name) == ():
            message = f"{name} is an empty shape, but each must have at least one value"
            yield Finding("dimension-mismatch", message, "Leave out the empty shapes.")


@checks("dim")
def dimension_axis(call: Call) -> Findings:
    yield from valid_axis(call, "input1")


@checks("slice_shape")
def sliced_shape(call: Call) -> Findings:
    sizes, start, size = call.sizes("input"), call.integer("start"), call.integer("size")
    hint = "Keep start and start + size inside input."
    if start is not None and start < 0:
        yield Finding("slice-bounds", f"start is {start}, but must not be negative", hint)
    elif size is not None and size < 1:
        yield Finding("slice-bounds", f"size is {size}, but must be at least 1", hint)
    elif sizes is not None and (end := (start or 0) + (size or 1)) > len(sizes):
        yield Finding("slice-bounds", f"the slice ends at {end}, but input has {len(sizes)}", hint)


@checks(*_BINARY, *_UNARY, "concat_shape", "dim", "slice_shape")
def result_length(call: Call) -> Findings:
    folded, length = _compute(call), call.shape("output")
    if folded is not None and length is not None and length != (len(folded),):
        message = f"output is {call.types['output']}, but the inputs give {len(folded)} values"
        yield Finding("output-shape", message, f"Make output a !tosa.shape<{len(folded)}>.")


def fold(call: Call) -> Fact:
    """A shape operator's result counts as constant: its own inputs are held to that."""
    if call.name != "const_shape":
        return Fact(sizes=_compute(call))
    data: Constant | None = call.attributes.get("values")
    length = call.shape("output")
    if data is None or length is None or data.type.size != length[0]:
        return Fact()
    values = data.values()
    if values is None or not all(isinstance(value, int) for value in values):
        return Fact(data)
    return Fact(sizes=tuple(map(int, values)) * (length[0] or 0 if len(values) == 1 else 1))


def _domains(call: Call) -> dict[str, tuple[int, int]]:
    """The values that each input may hold."""
    anything = _WIDEST * _WIDEST
    if call.name in _DIVISIONS:
        return {"input1": (0, anything), "input2": (1, anything)}
    if call.name == "exp2_shape":
        return {"input": (0, call.target.limits["MAX_LOG2_SIZE"] - 1)}
    return {"input": (1, anything)} if call.name in _UNARY else {}


def _usable(call: Call, name: str) -> Shape | None:
    """An input, with None for each value that the operator is not defined on."""
    lowest, highest = _domains(call).get(name, (-_WIDEST, _WIDEST))
    sizes = call.sizes(name)
    if sizes is None:
        return None
    highest = min(highest, _WIDEST)
    return tuple(size if size is not None and lowest <= size <= highest else None for size in sizes)


def _compute(call: Call) -> Shape | None:
    if call.name in _BINARY:
        first, second = _usable(call, "input1"), _usable(call, "input2")
        if first is None or second is None or len(first) != len(second):
            return None
        pairs = zip(first, second, strict=True)
        return tuple(None if a is None or b is None else _BINARY[call.name](a, b) for a, b in pairs)
    if call.name in _UNARY:
        sizes = _usable(call, "input")
        return sizes and tuple(None if size is None else _UNARY[call.name](size) for size in sizes)
    if call.name == "concat_shape":
        parts = [call.sizes(name) for name in call.entries("input")]
        joined = tuple(size for part in parts for size in part or ())
        return joined if parts and None not in parts else None
    if call.name == "dim":
        shape, axis = call.shape("input1") or (), call.attributes.get("axis", -1)
        return (shape[axis] if 0 <= axis < len(shape) else None,)
    if call.name == "slice_shape":
        sizes, start, size = call.sizes("input"), call.integer("start"), call.integer("size")
        if sizes and start is not None and size is not None:
            fits = start >= 0 and 0 < size <= len(sizes) - start
            return sizes[start : start + size] if fits else None
    return None
