"""Integers that a graph holds in f64, and whose last digits count. f32 has those only to 2^24."""

from __future__ import annotations

from collections.abc import Sequence

import numpy

from ...dialect import families
from ...dialect.analysis import Analysis
from ...dialect.bounds import Bounds
from ...dialect.kernels import Array
from ...ir import Operation, Value, elements
from .. import CannotRewriteError

_MOST_IN_F32 = 1 << elements.SIGNIFICANT_BITS["f32"]
_EXACT_IN_F64 = 1 << elements.SIGNIFICANT_BITS["f64"]  # what is larger is a fill, and no count

EXACT_IN_F32 = Bounds(-_MOST_IN_F32, _MOST_IN_F32)

_KEEPING_WHOLE = (*families.CHOOSING, *("add", "sub", "mul", "abs", "negate", "reduce_sum"))
_CANCELLING = (*families.COMPARISONS, "sub")


def whole_numbers(analysis: Analysis, island: Sequence[Operation]) -> list[Value]:
    """What is computed exactly from integers, if something in the island decides or cancels."""
    if not any(map(_needs_last_digits, island)):
        return []
    found: dict[Value, None] = {}
    for operation in island:
        floats = [each for each in operation.operands if each.type.element == "f64"]
        others = [each for each in floats if each not in found]
        is_kept = operation.operator in _KEEPING_WHOLE and len(others) < len(floats)
        if _casts_an_integer(operation) or (
            is_kept and all(_is_whole(analysis, each) for each in others)
        ):
            found.update(dict.fromkeys(operation.results))
    return list(found)


def require_exact_constants(analysis: Analysis, island: Sequence[Operation]) -> None:
    """A date or an id that integers are compared with shows how large those are."""
    whole = set(whole_numbers(analysis, island))
    for operation in island:
        if operation.operator in _CANCELLING and not whole.isdisjoint(operation.operands):
            for operand in operation.operands:
                if lost := _first_lost(analysis, operand):
                    raise CannotRewriteError(
                        f"a {operation.name} sets integers against {lost:.0f}, which f32 cannot"
                        " tell from its neighbours"
                    )


def _first_lost(analysis: Analysis, value: Value) -> float | None:
    """Of a constant's large elements, one that f32 would round."""
    if (flat := _elements_of(analysis, value)) is None:
        return None
    large = flat[(abs(flat) > _MOST_IN_F32) & (abs(flat) < _EXACT_IN_F64)]
    return next(iter(large[large.astype(numpy.float32) != large]), None)


def _needs_last_digits(operation: Operation) -> bool:
    decides = operation.operator in (*_CANCELLING, *families.SEARCHES, "floor", "ceil")
    return decides or (operation.operator == "cast" and any(map(_is_integer, operation.results)))


def _casts_an_integer(operation: Operation) -> bool:
    return operation.operator == "cast" and any(map(_is_integer, operation.operands))


def _is_integer(value: Value) -> bool:
    return (elements.integer_bits(value.type.element) or 0) > 1


def _is_whole(analysis: Analysis, value: Value) -> bool:
    flat = _elements_of(analysis, value)
    return flat is not None and bool(((flat == flat.round()) & (abs(flat) < _EXACT_IN_F64)).all())


def _elements_of(analysis: Analysis, value: Value) -> Array | None:
    constant = analysis.constant(value)
    return constant.flat() if constant else None
