"""A kernel for each operator, from arrays to arrays, written from the specification's pseudocode.

A kernel takes a `Step` and the operands. It may rely on all that the rules check.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy

from ...ir import Constant, elements
from ...ir.elements import is_float
from ...ir.types import block_size
from .. import families
from ..view import Op
from . import block_scaled, conversion, elementwise, image, layout, products
from .step import (
    Array,
    Fault,
    Kernel,
    Step,
    dtype_of,
    held_as,
    meeting_extremes,
    stored,
    widened,
    with_quiet_nans,
)

__all__ = ["HIGHEST_RANK", "Array", "Fault", "Step", "compute", "move", "obstacle"]

_KERNELS: dict[str, Kernel] = {
    name: kernel
    for chapter in (block_scaled, conversion, elementwise, image, layout, products)
    for name, kernel in chapter.KERNELS.items()
}
HIGHEST_RANK = 32  # NumPy's, and that of level none
_INTEGER_VARIABLES = ("index_t", "mul_t")

_PRODUCTS_PER_ELEMENT = 16  # a product that is never stored counts for less of the budget
_OVERFLOWING_PAIRS = ("add", "sub", "mul", "intdiv")
_KEEPING_SPLATS = ("reshape", "reverse", "slice", "tile", "transpose", *families.EXTREME_REDUCTIONS)


def compute(step: Step, operands: Sequence[Array]) -> list[Array]:
    """The results, in their types. What the specification requires in vain is in `step.faults`."""
    if step.name not in families.MOVING:
        operands = list(map(widened, operands))
    with numpy.errstate(all="ignore"):
        if step.ignores_nan:
            operands = list(map(with_quiet_nans, operands))
        results = _KERNELS[step.name](step, *operands)
        every = results if isinstance(results, tuple) else [results]
        return [
            stored(each, result.type.element)
            for each, result in zip(every, step.operation.results, strict=True)
        ]


def move(step: Step, operands: Sequence[Array]) -> Array:
    """What an operator that only moves elements does to data of any other type."""
    moved: Array = _KERNELS[step.name](Step(step.operation, lambda _: None), *operands)
    return moved


def obstacle(op: Op) -> str | None:
    """Why there is no kernel for an operation with sound shapes and attributes."""
    if op.name not in _KERNELS:
        return "TOSA does not say what it computes"
    form = op.operation.form
    by_variable: dict[str, str] = {}
    types = form.operand_types + form.result_types
    for (name, argument), type in zip(op.signature.arguments.items(), types, strict=True):
        if type.kind == "shape":
            continue
        element, variable = held_as(type.element), argument.element or ""
        if type.kind != "tensor" or not elements.is_decodable(element):
            return f"{name} is {type}, a type that we do not compute in"
        if len(type.shape or ()) > HIGHEST_RANK:
            return f"{name} has a rank above {HIGHEST_RANK}"
        if op.name.endswith("block_scaled") and argument.is_list:
            continue  # values and scales
        if variable in _INTEGER_VARIABLES:
            is_right = not is_float(element) and element != "i1"
        elif variable in op.signature.operator.variables:
            is_right = by_variable.setdefault(variable, element) == element
        else:
            is_right = element == variable
        if not is_right:
            return f"{name} is {element}, which does not go with the other types"
    is_scaled = op.name.endswith("block_scaled")
    return None if is_scaled else _meaningless_types(op.name, list(by_variable.values()))


def _meaningless_types(operator: str, types: list[str]) -> str | None:
    """Beyond the specification's rows, an operator means what it does in PyTorch and NumPy."""
    source = types[0]
    changes_kind = len(set(map(is_float, types))) > 1
    is_meaningless = (
        (operator in families.FLOAT_ONLY and not is_float(source))
        or (operator in families.INTEGER_ONLY and is_float(source))
        or (operator in families.MEANINGLESS_ON_BOOL and "i1" in types)
        or (operator == "table" and source not in ("i8", "i16"))
        or (operator == "rescale" and max(map(elements.bit_width, types)) > 48)
        or (changes_kind and operator not in ("cast", *families.COMPARISONS, *families.SEARCHES))
    )
    described = " and ".join(dict.fromkeys(types))
    return f"{operator} has no agreed meaning on {described}" if is_meaningless else None


class Folded(NamedTuple):
    """`constant` is None for missing data, too small a budget, or an unpredictable result."""

    constant: Constant | None = None
    faults: Sequence[Fault] = ()
    cost: int = 0


def fold(step: Step, constants: Sequence[Constant], which: int, budget: int) -> Folded:
    """`which` is the result's position. The budget counts elements; a compact splat is one."""
    cost = max(1 if each.is_splat else each.type.size or 0 for each in constants)
    operands = _compact_operands(step, constants) if cost <= budget else None
    if operands is None or block_size(step.element) or step.name.endswith("block_scaled"):
        return Folded()

    if constants[0].is_splat and step.name in _KEEPING_SPLATS:
        result = operands[0]
    elif constants[0].is_splat and step.name == "reduce_sum":
        result = _sum_of_splat(step, operands[0])
    else:
        is_elementwise = step.name in families.ELEMENTWISE
        spread = len(step.data) + (step.name == "select") if is_elementwise else 0
        for position in range(spread, len(operands)):
            shape = constants[position].type.static_shape or ()
            operands[position] = numpy.broadcast_to(operands[position], shape)
        cost = max(cost, _work(step, operands))
        if cost > budget:
            return _overflow_at_extremes(step, operands)
        result = compute(step, operands)[which]

    # With INEXACT_ROUND, each implementation may round in its own way.
    if step.faults or step.attribute("rounding_mode") == "INEXACT_ROUND":
        return Folded(None, step.faults, cost)
    if result.size > 1:
        result = numpy.broadcast_to(result, step.shape)
    return Folded(Constant.from_array(step.result.type, result), (), cost)


def _compact_operands(step: Step, constants: Sequence[Constant]) -> list[Array] | None:
    """A splat has only dimensions of 1."""
    arrays = []
    for constant, operand in zip(constants, step.operation.operands, strict=True):
        if (flat := constant.flat()) is None:
            return None
        shape = constant.type.static_shape or ()
        compact = flat.reshape((1,) * len(shape) if flat.size == 1 else shape)
        arrays.append(compact.astype(dtype_of(operand.type.element), copy=False))
    return arrays


def _sum_of_splat(step: Step, splat: Array) -> Array:
    total = splat.astype(float if step.gives_floats else object) * (step.axis_length or 1)
    if not step.gives_floats:
        step.require_fit(total, step.element, "the sum")
    with numpy.errstate(over="ignore"):
        return stored(total, step.element)


def _work(step: Step, operands: Sequence[Array]) -> int:
    largest = max(each.size for each in operands)
    if step.name in families.ELEMENTWISE and (largest == 1 or step.name == "table"):
        return largest
    terms = step.terms_per_result()
    return max(largest, math.prod(step.shape) * (1 + terms // _PRODUCTS_PER_ELEMENT))


def _overflow_at_extremes(step: Step, operands: Sequence[Array]) -> Folded:
    """A result that is too large to make can still be known to overflow."""
    if step.name in _OVERFLOWING_PAIRS and not step.gives_floats:
        first, second, *shift = operands
        if step.name == "intdiv":  # only -1 can make a quotient too large
            second = numpy.where(second == -1, second, numpy.ones_like(second))
        for pair in meeting_extremes(first, second):
            compute(step, [*pair, *shift])
    return Folded(None, step.faults)
