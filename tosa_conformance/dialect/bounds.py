"""Intervals that hold every element of a value, NaNs aside.

They come from constants, from integer types narrower than 32 bits, and from operators. An input
of 32 bits or more has none.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..ir import DATA_ATTRIBUTES, Constant, Form, Operation, Scalar, Value, elements
from ..ir.operations import Nested, run_nested
from . import families
from .view import Op, signature_of

_MOST_SCANNED = 1 << 22  # elements of a constant
_MOST_FLOATS_SCANNED = 1 << 12  # more are weights, which only NumPy would scan quickly
_FEWEST_BY_TOP_BYTES = 64
_HUGE = 1 << 256  # stands for any larger integer, so that products stay cheap
_ERROR_OF_FUNCTIONS = 16  # in roundings


class Bounds(NamedTuple):
    lowest: Scalar = -math.inf
    highest: Scalar = math.inf

    def within(self, lowest: Scalar, highest: Scalar) -> bool:
        return lowest <= self.lowest and self.highest <= highest

    def intersection(self, other: Bounds) -> Bounds:
        return Bounds(max(self.lowest, other.lowest), min(self.highest, other.highest))

    @property
    def magnitude(self) -> Scalar:
        return max(-self.lowest, self.highest)


UNBOUNDED = Bounds()
_NOT_NEGATIVE = Bounds(0, math.inf)
_UNIT = Bounds(-1, 1)


@lru_cache(maxsize=256)
def of_type(element: str) -> Bounds:
    is_narrow = element.startswith("i") and (elements.integer_bits(element) or 32) < 32
    return Bounds(*elements.integer_range(element)) if is_narrow else UNBOUNDED


def of_constant(constant: Constant | None, element: str) -> tuple[Bounds, bool]:
    """The bounds of a constant, and whether it is known to hold no NaN."""
    most = _MOST_SCANNED if elements.integer_bits(element) else _MOST_FLOATS_SCANNED
    is_usable = constant and constant.type.element == element and not element.startswith("u")
    if constant and is_usable and ((constant.type.size or 0) <= most or constant.is_splat):
        return _of_positive_floats(constant) or extremes(constant) or (of_type(element), False)
    return of_type(element), False


def _of_positive_floats(constant: Constant) -> tuple[Bounds, bool] | None:
    """An f32's top byte has its sign and most of its exponent, which is enough for a variance."""
    is_long = constant.type.element == "f32" and (constant.type.size or 0) >= _FEWEST_BY_TOP_BYTES
    tops = set((constant.tobytes() or b"")[3::4]) if is_long and not constant.is_splat else ()
    if not tops or min(tops) == 0 or max(tops) >= 0x7F:
        return None
    return Bounds(2.0 ** (2 * min(tops) - 127), 2.0 ** (2 * max(tops) - 125)), True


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


def positions_followed(op: Op) -> Sequence[int]:
    """The positions of the operands whose bounds `reach` takes."""
    count = len(op.operation.operands)
    if op.name in families.MATMULS and not _gives_integers(op):
        return ()
    if op.name in ("mul", "negate", *families.MATMULS):
        return range(count)  # with the shift, or the zero points
    return families.data_positions(op.name, count) if op.name in _REACH else ()


def reach(op: Op, operands: Sequence[Bounds]) -> Bounds:
    """The bounds of the exact result, before it is rounded or wrapped to its type."""
    if op.name in _FIXED:
        return _FIXED[op.name]
    if op.name in families.SEARCHES and (length := op.axis_length):
        return Bounds(0, length - 1)
    return _REACH[op.name](op, *operands) if operands else UNBOUNDED


def makes_no_nan(op: Op, operands: Sequence[Bounds]) -> bool:
    """From finite operands within these bounds."""
    if op.name in _ON_POSITIVES:
        return operands[0].lowest > 0
    return op.name in _WITHOUT_NAN


def stored_as(exact: Bounds, op: Op) -> Bounds:
    """The bounds of the result as its type holds it."""
    name, element = op.name, op.result.type.element
    if elements.is_float(element):
        return exact if name in (*_FIXED, *_EXACT) else _rounded(exact, element, _roundings(op))
    if not elements.integer_bits(element) or element.startswith("u"):
        return UNBOUNDED
    lowest, highest = elements.integer_range(element)
    if exact.within(lowest, highest):
        return exact
    # Where these overflow, the result is unpredictable. Others wrap round.
    cannot_wrap = name in ("add", "sub", "abs", "negate", "reduce_sum", *_EXACT)
    if of_type(element) is UNBOUNDED and (cannot_wrap or _keeps_integers(op)):
        return Bounds(
            exact.lowest if lowest <= exact.lowest <= highest else -math.inf,
            exact.highest if lowest <= exact.highest <= highest else math.inf,
        )
    return of_type(element)


def _keeps_integers(op: Op) -> bool:
    """Whether this is a cast that saturates or widens."""
    if op.name != "cast":
        return False
    source, result = op.input("input").type.element, op.result.type.element
    return (elements.integer_bits(source) or 0) <= elements.bit_width(result)


def _roundings(op: Op) -> float:
    if op.name in ("reduce_sum", "reduce_product"):
        return op.axis_length or math.inf
    return _ERROR_OF_FUNCTIONS if op.name in families.FLOAT_ONLY else 1


def _rounded(exact: Bounds, element: str, roundings: float) -> Bounds:
    """Each end moves outwards by the rounding error, and keeps its sign."""
    # The relative error of one rounding, doubled.
    error = 2.0 ** (1 - elements.SIGNIFICANT_BITS[element]) * roundings
    largest, tiny = elements.LARGEST_FLOAT[element], elements.SMALLEST_NORMAL[element]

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


def _times(first: Bounds, second: Bounds) -> Bounds:
    return hull([a * b if a and b else 0 for a in first for b in second])


def _union(_: Op, *operands: Bounds) -> Bounds:
    return hull(end for each in operands for end in each)


def _absolute(_: Op, operand: Bounds) -> Bounds:
    return Bounds(max(0, operand.lowest, -operand.highest), operand.magnitude)


def _product(op: Op, first: Bounds, second: Bounds, shift: Bounds) -> Bounds:
    if op.input("input1") is op.input("input2"):
        first = second = _absolute(op, first)
    product = _times(first, second)
    return product if shift == (0, 0) else hull([*product, 0, 1])


def _negation(_: Op, operand: Bounds, *zero_points: Bounds) -> Bounds:
    has_zero_points = zero_points != ((0, 0), (0, 0))
    return UNBOUNDED if has_zero_points else Bounds(-operand.highest, -operand.lowest)


def _extreme(choose: Callable[[Scalar, Scalar], Scalar]) -> Callable[..., Bounds]:
    def reach_of(op: Op, first: Bounds, second: Bounds) -> Bounds:
        if op.ignores_nan:  # either may be a NaN
            return _union(op, first, second)
        return Bounds(*map(choose, first, second))

    return reach_of


def _clamp(op: Op, operand: Bounds) -> Bounds:
    lowest, highest = op.attribute("min_val"), op.attribute("max_val")
    if not (isinstance(lowest, int | float) and isinstance(highest, int | float)):
        return UNBOUNDED
    ends = [min(max(end, lowest), highest) for end in operand]
    return hull([*ends, lowest] if op.ignores_nan else ends)


def _cast(op: Op, operand: Bounds) -> Bounds:
    result = op.result.type.element
    if op.attribute("input_unsigned") is True and operand.lowest < 0:
        return UNBOUNDED
    if result == "i1":
        return Bounds(0, 1)
    if elements.integer_bits(result):
        return Bounds(_whole(math.floor, operand.lowest), _whole(math.ceil, operand.highest))
    return operand


def _whole(direction: Callable[[Scalar], int], end: Scalar) -> Scalar:
    return direction(end) if abs(end) < _HUGE else end


def _exponential(_: Op, operand: Bounds) -> Bounds:
    highest = math.exp(operand.highest) if operand.highest < 709 else math.inf
    return Bounds(math.exp(min(operand.lowest, 709)), highest)


def _sum(op: Op, operand: Bounds) -> Bounds:
    length = op.axis_length
    return _times(operand, Bounds(length or 1, length or math.inf))


def _left_shift(_: Op, operand: Bounds, amount: Bounds) -> Bounds:
    if not amount.within(0, 64):
        return UNBOUNDED
    return _times(operand, Bounds(1 << int(amount.lowest), 1 << int(amount.highest)))


def _right_shift(op: Op, operand: Bounds, amount: Bounds) -> Bounds:
    if op.name == "logical_right_shift" and operand.lowest < 0:
        return UNBOUNDED
    least = int(amount.lowest) if amount.within(0, 64) else 0
    scaled = [int(end) >> least if math.isfinite(end) else end for end in operand]
    return hull([scaled[0], scaled[1] + bool(op.attribute("round")), 0])


def _quotient(_: Op, dividend: Bounds, divisor: Bounds) -> Bounds:
    if divisor.lowest < 0:
        return Bounds(-dividend.magnitude, dividend.magnitude)
    least = int(max(1, divisor.lowest)) if math.isfinite(divisor.lowest) else 1
    return hull([0, *(int(end) // least if math.isfinite(end) else end for end in dividend)])


def _masked(op: Op, first: Bounds, second: Bounds) -> Bounds:
    ceilings = [each.highest for each in (first, second) if each.lowest >= 0]
    return Bounds(0, min(ceilings)) if ceilings else _merged_bits(op, first, second)


def _merged_bits(_: Op, first: Bounds, second: Bounds) -> Bounds:
    if max(first.magnitude, second.magnitude) == math.inf:
        return UNBOUNDED
    ceiling = (
        1
        << int(
            max(first.highest, second.highest, -1 - first.lowest, -1 - second.lowest)
        ).bit_length()
    )
    return Bounds(0 if min(first.lowest, second.lowest) >= 0 else -ceiling, ceiling - 1)


def _repeated_product(op: Op, operand: Bounds) -> Bounds:
    largest: Scalar = math.inf
    if op.axis_length and isinstance(operand.magnitude, int) and _gives_integers(op):
        largest = operand.magnitude ** min(op.axis_length, _HUGE.bit_length())
    elif (
        op.axis_length
        and op.axis_length * math.log2(max(operand.magnitude, 1)) < _HUGE.bit_length()
    ):
        largest = float(max(operand.magnitude, 1)) ** op.axis_length  # what is on the way fits too
    return hull([0 if operand.lowest >= 0 else -largest, largest])


def _dot_product(op: Op, a: Bounds, b: Bounds, *zero_points: Bounds) -> Bounds:
    length = (op.input("A").type.shape or (None,))[-1]
    if length is None or zero_points != ((0, 0), (0, 0)):
        return UNBOUNDED
    return _times(_times(a, b), Bounds(length, length))


def _gives_integers(op: Op) -> bool:
    return elements.integer_bits(op.result.type.element) is not None


def _reciprocal(_: Op, operand: Bounds) -> Bounds:
    """A lower bound of 0 is not enough: the reciprocal of -0 is -inf."""
    return hull(1 / end for end in operand) if operand.lowest > 0 else UNBOUNDED


def _logarithm(_: Op, operand: Bounds) -> Bounds:
    return Bounds(*(math.log(end) if end > 0 else -math.inf for end in operand))


def _power(op: Op, base: Bounds, exponent: Bounds) -> Bounds:
    if base.lowest <= 0:  # a frontend's odd power keeps the sign
        if op.name == "rsqrt":  # that of -0 is -inf
            return UNBOUNDED
        is_odd = exponent.lowest != exponent.highest or exponent.lowest % 2 == 1
        return UNBOUNDED if is_odd and base.lowest < 0 else _NOT_NEGATIVE
    return _exponential(op, _times(_logarithm(op, base), exponent))


def _squashed(_: Op, operand: Bounds) -> Bounds:
    return Bounds(0, 1) if operand.lowest >= 0 else _UNIT


_FIXED = {
    **dict.fromkeys(["sin", "cos"], _UNIT),
    "sigmoid": Bounds(0, 1),
    "clz": Bounds(0, 64),
}
_EXACT = (*families.CHOOSING, "abs", "floor", "ceil", "tanh", "erf")
_WITHOUT_NAN = frozenset({*_EXACT, "add", "sub", "mul", "cast", "negate", "exp"})
_ON_POSITIVES = ("log", "pow", "reciprocal", "rsqrt")
_REACH: dict[str, Callable[..., Bounds]] = {
    **dict.fromkeys(families.CHOOSING, _union),
    **dict.fromkeys(families.MATMULS, _dot_product),
    **dict.fromkeys(["tanh", "erf"], _squashed),
    **dict.fromkeys(["arithmetic_right_shift", "logical_right_shift"], _right_shift),
    **dict.fromkeys(["bitwise_or", "bitwise_xor"], _merged_bits),
    "abs": _absolute,
    "add": lambda _, a, b: hull([a.lowest + b.lowest, a.highest + b.highest]),
    "bitwise_and": _masked,
    "bitwise_not": lambda _, a: Bounds(-1 - a.highest, -1 - a.lowest),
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
    "log": _logarithm,
    "pow": _power,
    "reciprocal": _reciprocal,
    "reduce_product": _repeated_product,
    "rsqrt": lambda op, a: _power(op, a, Bounds(-0.5, -0.5)),
    "reduce_sum": _sum,
    "sub": lambda _, a, b: hull([a.lowest - b.highest, a.highest - b.lowest]),
}


class Propagation:
    def __init__(self, producers: Mapping[Value, Operation], op: Callable[[Operation], Op]) -> None:
        self.producers = producers
        self.op = op
        self._bounds: dict[Value, Bounds] = {}
        self._reaches: dict[Hashable, tuple[Bounds, bool]] = {}
        self._followed: dict[Form, Sequence[int] | None] = {}
        self._finite: set[Value] = set()

    def bounds(self, value: Value) -> Bounds:
        return self._bounds.get(value) or run_nested(self._compute_bounds(value))

    def is_finite(self, value: Value) -> bool:
        """Whether a value is known to hold neither an infinity nor a NaN."""
        self.bounds(value)
        return value in self._finite

    def _compute_bounds(self, value: Value) -> Nested[Bounds]:
        found = self._bounds[value] = of_type(value.type.element)
        producer, has_no_nan = self.producers.get(value), False
        if passed := self._passed_to(value):
            operands = yield from self._bounds_of_each(passed)
            found = hull(end for each in operands for end in each)
        elif producer and producer.form.name in DATA_ATTRIBUTES:
            found, has_no_nan = self._of_constant(value)
        elif producer and (positions := self._positions_followed(producer)) is not None:
            followed = [producer.operands[position] for position in positions]
            operands = yield from self._bounds_of_each(followed)
            found, makes_no_nan = self._reach(producer, operands)
            has_no_nan = makes_no_nan and self._finite.issuperset(followed)
        if has_no_nan and found.magnitude < math.inf:
            self._finite.add(value)
        found = self._bounds[value] = self._supposed(value, found)
        return found

    def _positions_followed(self, operation: Operation) -> Sequence[int] | None:
        """None if it is no operator with one result."""
        if (form := operation.form) not in self._followed:
            is_operator = len(operation.results) == 1 and signature_of(form)
            positions = positions_followed(self.op(operation)) if is_operator else None
            self._followed[form] = positions
        return self._followed[form]

    def _reach(self, operation: Operation, operands: list[Bounds]) -> tuple[Bounds, bool]:
        """Layers that are alike mostly have the same bounds too."""
        is_square = len(set(operation.operands[:2])) == 1
        key: Hashable = (operation.form, is_square, *operands)
        if (known := self._reaches.get(key)) is None:
            op = self.op(operation)
            stored = stored_as(reach(op, operands), op)
            known = self._reaches[key] = stored, makes_no_nan(op, operands)
        return known

    def _bounds_of_each(self, values: Sequence[Value]) -> Nested[list[Bounds]]:
        found = []
        for value in values:
            found.append(self._bounds.get(value) or (yield self._compute_bounds(value)))
        return found

    # A scenario has its own answers to these three.

    def _of_constant(self, value: Value) -> tuple[Bounds, bool]:
        return of_constant(written_data(self.producers[value], value), value.type.element)

    def _passed_to(self, value: Value) -> Sequence[Value]:
        return ()

    def _supposed(self, value: Value, found: Bounds) -> Bounds:
        return found


def written_data(operation: Operation, result: Value) -> Constant | None:
    """A constant's data, if it is of the result's shape. A rule reports it if it is not."""
    data = operation.form.data
    if data is None or data.type.shape == result.type.shape:
        return data
    return data if data.type.size == result.type.size == 0 else None
