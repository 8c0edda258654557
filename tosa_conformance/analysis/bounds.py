"""Intervals that hold every element of a value, NaNs aside.

They come from constants, from integer types narrower than 32 bits, and from operators. An input
of 32 bits or more has none.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..graph import Constant, Operation, Scalar, Value, elements
from ..graph.attributes import plain
from ..spec import families

_MOST_SCANNED = 1 << 22  # elements of a constant
_MOST_FLOATS_SCANNED = 1 << 12  # more are weights, which only NumPy would scan quickly
_HUGE = 1 << 256  # stands for any larger integer, so that products stay cheap
# The relative error of one rounding, doubled; and the least normal number.
_EPSILON = {"f8E4M3FN": 2**-3, "f8E5M2": 2**-2, "bf16": 2**-7, "f16": 2**-10, "f32": 2**-23}
_TINY = {"f8E4M3FN": 2**-6, "f8E5M2": 2**-14, "f16": 2**-14, "f64": 2**-1022}


class Bounds(NamedTuple):
    lowest: Scalar = -math.inf
    highest: Scalar = math.inf

    def within(self, lowest: Scalar, highest: Scalar) -> bool:
        return lowest <= self.lowest and self.highest <= highest

    @property
    def magnitude(self) -> Scalar:
        return max(-self.lowest, self.highest)


UNBOUNDED = Bounds()
_NOT_NEGATIVE = Bounds(0, math.inf)
_UNIT = Bounds(-1, 1)


def of_type(element: str) -> Bounds:
    is_narrow = element.startswith("i") and (elements.integer_bits(element) or 32) < 32
    return Bounds(*elements.integer_range(element)) if is_narrow else UNBOUNDED


def of_constant(constant: Constant | None, element: str) -> tuple[Bounds, bool]:
    """With whether it is known to hold no NaN."""
    most = _MOST_SCANNED if elements.integer_bits(element) else _MOST_FLOATS_SCANNED
    is_usable = constant and constant.type.element == element and not element.startswith("u")
    if constant and is_usable and ((constant.type.size or 0) <= most or constant.is_splat):
        return extremes(constant) or (of_type(element), False)
    return of_type(element), False


def extremes(constant: Constant) -> tuple[Bounds, bool] | None:
    """As `of_constant`, at any size. None if the data is missing or holds no number."""
    if (constant.type.size or 0) <= _MOST_FLOATS_SCANNED or constant.is_splat:
        every = constant.values() or ()
        numbers = [each for each in every if each == each] if math.isnan(sum(every)) else every
        return (Bounds(min(numbers), max(numbers)), len(numbers) == len(every)) if numbers else None
    if (flat := constant.flat()) is None or not (kept := flat[flat == flat]).size:
        return None
    ends = elements.to_scalars(kept[[kept.argmin(), kept.argmax()]])
    return Bounds(*ends), kept.size == flat.size


def operands_followed(operation: Operation) -> Sequence[Value]:
    """Those whose bounds `reach` takes."""
    name, operands = operation.name.removeprefix("tosa."), operation.operands
    if name not in _REACH or not operation.name.startswith("tosa."):
        return ()
    positions = families.data_positions(name, len(operands))
    positions = (0, 1, 2) if name in ("mul", "negate") else positions
    return (
        [operands[each] for each in positions] if max(positions, default=0) < len(operands) else ()
    )


def reach(operation: Operation, operands: Sequence[Bounds]) -> Bounds:
    """The bounds of the exact result, before it is rounded or wrapped to its type."""
    name = operation.name.removeprefix("tosa.")
    if name in _FIXED:
        return _FIXED[name]
    if name in families.SEARCHES and (length := _axis_length(operation)):
        return Bounds(0, length - 1)
    return _REACH[name](operation, *operands) if operands else UNBOUNDED


def makes_no_nan(operation: Operation) -> bool:
    """From finite operands."""
    return operation.name.removeprefix("tosa.") in _WITHOUT_NAN


def stored_as(exact: Bounds, operation: Operation) -> Bounds:
    """The bounds of the result as its type holds it."""
    name, element = operation.name.removeprefix("tosa."), operation.results[0].type.element
    if element in elements.LARGEST_FLOAT:
        is_exact = name in (*families.MOVING, *_FIXED, *_EXACT)
        roundings = (_axis_length(operation) or math.inf) if name == "reduce_sum" else 1
        return exact if is_exact else _rounded(exact, element, 16 if name == "exp" else roundings)
    if not elements.integer_bits(element) or element.startswith("u"):
        return UNBOUNDED
    lowest, highest = elements.integer_range(element)
    if exact.within(lowest, highest):
        return exact
    # Where these overflow, the result is unpredictable. Others wrap round.
    cannot_wrap = name in ("add", "sub", "abs", "negate", "reduce_sum", *families.MOVING, *_EXACT)
    if of_type(element) is UNBOUNDED and (cannot_wrap or _keeps_integers(operation)):
        return Bounds(
            exact.lowest if lowest <= exact.lowest <= highest else -math.inf,
            exact.highest if lowest <= exact.highest <= highest else math.inf,
        )
    return of_type(element)


def _keeps_integers(operation: Operation) -> bool:
    """Whether this is a cast that saturates or widens."""
    if operation.name != "tosa.cast" or not operation.operands:
        return False
    source, result = operation.operands[0].type.element, operation.results[0].type.element
    return (elements.integer_bits(source) or 0) <= elements.bit_width(result)


def _rounded(exact: Bounds, element: str, roundings: float) -> Bounds:
    """Each end moves outwards by the rounding error, and keeps its sign."""
    error = _EPSILON.get(element, 2**-52) * roundings
    largest, tiny = elements.LARGEST_FLOAT[element], _TINY.get(element, 2**-126)

    def above(end: Scalar) -> Scalar:
        if end == 0 or (end < 0 and (error >= 1 or end > -tiny)):
            return 0
        if end < 0:
            return max(end * (1 - error), -largest)
        moved = max(end * (1 + error), tiny)
        return moved if moved <= largest and error < 1 else math.inf

    return Bounds(-above(-exact.lowest), above(exact.highest))


def hull(values: Iterable[Scalar]) -> Bounds:
    ends = list(values)
    for end in ends:
        if end != end:  # as from inf - inf
            return UNBOUNDED
    return Bounds(_capped(min(ends)), _capped(max(ends)))


def _capped(end: Scalar) -> Scalar:
    return max(-_HUGE, min(end, _HUGE)) if isinstance(end, int) else end


def _axis_length(operation: Operation) -> int | None:
    axis = plain(operation.form.attributes.get("axis"))
    shape = (operation.operands[0].type.shape or ()) if operation.operands else ()
    return shape[axis] if isinstance(axis, int) and 0 <= axis < len(shape) else None


def _times(first: Bounds, second: Bounds) -> Bounds:
    return hull([a * b if a and b else 0 for a in first for b in second])


def _union(_: Operation, *operands: Bounds) -> Bounds:
    return hull(end for each in operands for end in each)


def _absolute(_: Operation, operand: Bounds) -> Bounds:
    return Bounds(max(0, operand.lowest, -operand.highest), operand.magnitude)


def _product(operation: Operation, first: Bounds, second: Bounds, shift: Bounds) -> Bounds:
    if operation.operands[0] is operation.operands[1]:
        first = second = _absolute(operation, first)
    product = _times(first, second)
    return product if shift == (0, 0) else hull([*product, 0, 1])


def _negation(_: Operation, operand: Bounds, *zero_points: Bounds) -> Bounds:
    has_zero_points = zero_points != ((0, 0), (0, 0))
    return UNBOUNDED if has_zero_points else Bounds(-operand.highest, -operand.lowest)


def _extreme(choose: Callable[[Scalar, Scalar], Scalar]) -> Callable[..., Bounds]:
    def reach_of(operation: Operation, first: Bounds, second: Bounds) -> Bounds:
        if plain(operation.form.attributes.get("nan_mode")) == "IGNORE":  # either may be a NaN
            return _union(operation, first, second)
        return Bounds(*map(choose, first, second))

    return reach_of


def _clamp(operation: Operation, operand: Bounds) -> Bounds:
    attributes = operation.form.attributes
    lowest, highest = (plain(attributes.get(name)) for name in ("min_val", "max_val"))
    if not (isinstance(lowest, int | float) and isinstance(highest, int | float)):
        return UNBOUNDED
    ends = [min(max(end, lowest), highest) for end in operand]
    return hull([*ends, lowest] if plain(attributes.get("nan_mode")) == "IGNORE" else ends)


def _cast(operation: Operation, operand: Bounds) -> Bounds:
    result = operation.results[0].type.element
    if operation.form.attributes.get("input_unsigned") is True and operand.lowest < 0:
        return UNBOUNDED
    if result == "i1":
        return Bounds(0, 1)
    if elements.integer_bits(result):
        return Bounds(_whole(math.floor, operand.lowest), _whole(math.ceil, operand.highest))
    return operand


def _whole(direction: Callable[[Scalar], int], end: Scalar) -> Scalar:
    return direction(end) if abs(end) < _HUGE else end


def _exponential(_: Operation, operand: Bounds) -> Bounds:
    return Bounds(0, math.exp(operand.highest) if operand.highest < 709 else math.inf)


def _sum(operation: Operation, operand: Bounds) -> Bounds:
    length = _axis_length(operation)
    return _times(operand, Bounds(length or 1, length or math.inf))


def _left_shift(_: Operation, operand: Bounds, amount: Bounds) -> Bounds:
    if not amount.within(0, 64):
        return UNBOUNDED
    return _times(operand, Bounds(1 << int(amount.lowest), 1 << int(amount.highest)))


def _right_shift(operation: Operation, operand: Bounds, amount: Bounds) -> Bounds:
    if operation.name == "tosa.logical_right_shift" and operand.lowest < 0:
        return UNBOUNDED
    least = int(amount.lowest) if amount.within(0, 64) else 0
    scaled = [int(end) >> least if math.isfinite(end) else end for end in operand]
    return hull([scaled[0], scaled[1] + 1, 0])  # rounding may add one


def _quotient(_: Operation, dividend: Bounds, divisor: Bounds) -> Bounds:
    if divisor.lowest < 0:
        return Bounds(-dividend.magnitude, dividend.magnitude)
    least = int(max(1, divisor.lowest)) if math.isfinite(divisor.lowest) else 1
    return hull([0, *(int(end) // least if math.isfinite(end) else end for end in dividend)])


def _masked(_: Operation, first: Bounds, second: Bounds) -> Bounds:
    ceilings = [each.highest for each in (first, second) if each.lowest >= 0]
    return Bounds(0, min(ceilings)) if ceilings else UNBOUNDED


def _merged_bits(_: Operation, first: Bounds, second: Bounds) -> Bounds:
    if max(first.magnitude, second.magnitude) == math.inf:
        return UNBOUNDED
    ceiling = (
        1
        << int(
            max(first.highest, second.highest, -1 - first.lowest, -1 - second.lowest)
        ).bit_length()
    )
    return Bounds(0 if min(first.lowest, second.lowest) >= 0 else -ceiling, ceiling - 1)


def _keeps_sign(_: Operation, operand: Bounds) -> Bounds:
    return _NOT_NEGATIVE if operand.lowest >= 0 else UNBOUNDED


def _reciprocal(_: Operation, operand: Bounds) -> Bounds:
    """A lower bound of 0 is not enough: the reciprocal of -0 is -inf."""
    return _NOT_NEGATIVE if operand.lowest > 0 else UNBOUNDED


def _squashed(_: Operation, operand: Bounds) -> Bounds:
    return Bounds(0, 1) if operand.lowest >= 0 else _UNIT


_FIXED = {
    **dict.fromkeys(["sin", "cos"], _UNIT),
    **dict.fromkeys(["rsqrt", "pow"], _NOT_NEGATIVE),
    "sigmoid": Bounds(0, 1),
    "clz": Bounds(0, 64),
}
_CHOOSING = ("reduce_max", "reduce_min", "max_pool2d", "max_pool2d_adaptive")
_EXACT = (*_CHOOSING, "abs", "clamp", "maximum", "minimum", "floor", "ceil", "tanh", "erf")
_WITHOUT_NAN = frozenset({*families.MOVING, *_EXACT, "add", "sub", "mul", "cast", "negate"})
_REACH: dict[str, Callable[..., Bounds]] = {
    **dict.fromkeys([*families.MOVING, *_CHOOSING], _union),
    **dict.fromkeys(["tanh", "erf"], _squashed),
    **dict.fromkeys(["arithmetic_right_shift", "logical_right_shift"], _right_shift),
    **dict.fromkeys(["bitwise_or", "bitwise_xor"], _merged_bits),
    "abs": _absolute,
    "add": lambda _, a, b: hull([a.lowest + b.lowest, a.highest + b.highest]),
    "bitwise_and": _masked,
    "cast": _cast,
    "ceil": lambda _, a: hull(_whole(math.ceil, end) for end in a),
    "clamp": _clamp,
    "exp": _exponential,
    "floor": lambda _, a: hull(_whole(math.floor, end) for end in a),
    "intdiv": _quotient,
    "logical_left_shift": _left_shift,
    "maximum": _extreme(max),
    "minimum": _extreme(min),
    "mul": _product,
    "negate": _negation,
    "reciprocal": _reciprocal,
    "reduce_product": _keeps_sign,
    "reduce_sum": _sum,
    "sub": lambda _, a, b: hull([a.lowest - b.highest, a.highest - b.lowest]),
}
