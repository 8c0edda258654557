"""Computes an operation on constants: its kernel, with splats kept small, within a budget."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy

from ...ir import Constant
from ..kernels import Array, Fault, Step, compute
from ..kernels.arrays import dtype_of, meeting_extremes, stored
from ..spec import families

_PRODUCTS_PER_ELEMENT = 16  # a product that is never stored counts for less of the budget
_OVERFLOWING_PAIRS = ("add", "sub", "mul", "intdiv")
_KEEPING_SPLATS = ("reshape", "reverse", "slice", "tile", "transpose", *families.EXTREME_REDUCTIONS)


class Folded(NamedTuple):
    """`constant` is None for missing data, too small a budget, or an unpredictable result."""

    constant: Constant | None = None
    faults: Sequence[Fault] = ()
    cost: int = 0


def fold(step: Step, constants: Sequence[Constant], which: int, budget: int) -> Folded:
    """`which` is the result's position. The budget counts elements; a compact splat is one."""
    cost = max(1 if each.is_splat else each.type.size or 0 for each in constants)
    operands = _compact_operands(step, constants) if cost <= budget else None
    if operands is None:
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
