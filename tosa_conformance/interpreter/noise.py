"""Listeners that move each rounded result by a few units in its last place.

How far an element of a graph's result then moves is how far rounding alone can take it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy

from ..dialect import families
from ..dialect.kernels import Array, Step, compute
from ..dialect.kernels.step import stored, widened
from ..ir import Operation, elements
from .listeners import Tensor, Tracer, inherited_marks, marked

# By an operation and the number of the time that it runs: where it stands, and what it gave.
Decisions = dict[tuple[Operation, int], tuple[Array, Array]]

_ON_BLOCKS = [f"{name}_block_scaled" for name in ("cast_from", "cast_to", "reshape", "row_gather")]
_EXACT = frozenset({*families.NOT_ROUNDING, *_ON_BLOCKS})
_DECIDING = frozenset({*families.COMPARISONS, *families.SEARCHES, "floor", "ceil", "cast"})
_PRODUCTS = (
    *families.CONVOLUTIONS,
    *families.MATMULS,
    "conv2d_block_scaled",
    "matmul_t_block_scaled",
)
_SUMS = frozenset({*_PRODUCTS, *families.AVERAGE_POOLS, "reduce_sum", "resize"})
# Near 0, the specification bounds the error of these by an absolute amount.
_WITH_ABSOLUTE_ERROR = ("tanh", "erf", "log", "sin", "cos")
_SHARE_OF_TERMS = 0.25  # the errors of many terms partly cancel
_MOST_DRAWN = 16381  # moves, which then repeat; a prime, so never in step with a dimension
_SHORT_BITS = 12  # a sum with no more significant bits than these was not rounded


def rounds(step: Step) -> bool:
    """Whether an operation's result may differ between two implementations."""
    is_nearest = step.name == "resize" and step.attribute("mode") != "BILINEAR"
    return step.gives_floats and step.name not in _EXACT and step.name != "cast" and not is_nearest


def unit_of(element: str) -> float:
    """The share of itself that a result is moved by.

    Floats under 32 bits are computed in f32 and rounded once, so one unit is enough for them.
    """
    bits = elements.SIGNIFICANT_BITS[element]
    return 2.0 ** (1 - bits) * (8 if elements.bit_width(element) >= 32 else 1)


class Noise(Tracer):
    """One run's noise. With the same `seed` and the other `sign`, each move goes the other way.

    A tensor's marks are the size of the terms that cancelled, where a sum is exactly zero.
    """

    def __init__(
        self, seed: int, sign: int, decisions: Decisions, *, moves_casts: bool = False
    ) -> None:
        super().__init__()
        self._random = numpy.random.default_rng(seed)
        self._sign = sign
        self._decisions = decisions
        self._moves_casts = moves_casts
        self._times: Counter[Operation] = Counter()

    def computed(
        self, operation: Operation, step: Step, operands: list[Tensor], results: list[Tensor]
    ) -> list[Tensor]:
        if step.name in _DECIDING:
            results = [Tensor(self._decided(operation, results[0].array))]
        is_rounding_cast = (
            step.name == "cast" and elements.is_float(step.element) and self._moves_casts
        )
        if not (rounds(step) or is_rounding_cast):
            return results
        with numpy.errstate(all="ignore"):
            return [self._with_noise(step, operands, each.array) for each in results]

    def moved(self, array: Array, element: str, scale: Array) -> Array:
        """Each element goes up or down by most of a unit of its scale, unless that is 0."""
        # In place, and in the array's own layout: this is most of a comparison's time.
        values = widened(array)
        shares, moves = numpy.empty_like(values), numpy.empty_like(values)
        drawn = self._random.random(min(values.size, _MOST_DRAWN), numpy.float32) - 0.5
        drawn = drawn * 0.8 + numpy.copysign(numpy.float32(0.6), drawn)
        shares.ravel("K")[:] = numpy.resize(drawn, values.size)
        numpy.clip(scale, elements.SMALLEST_NORMAL[element], elements.LARGEST_FLOAT[element], moves)
        numpy.copyto(moves, 0, where=~(scale > 0))
        shares *= self._sign * unit_of(element)
        moves *= shares
        moves += values
        return stored(moves, element)

    def _decided(self, operation: Operation, result: Array) -> Array:
        """What is decided on exact values comes out the same in every implementation."""
        self._times[operation] += 1
        stands, before = self._decisions.get((operation, self._times[operation]), (None, result))
        if stands is None or before.shape != result.shape:
            return result
        return numpy.where(stands, before, result)

    def _with_noise(self, step: Step, operands: list[Tensor], result: Array) -> Tensor:
        arrays = [widened(each.array) for each in operands]
        if step.name not in ("add", "sub"):
            return Tensor(self.moved(result, step.element, _scale(step, arrays, widened(result))))
        terms = abs(arrays[0]) + abs(arrays[1])
        for cancelled in (each.marks for each in operands if each.marks is not None):
            terms = terms + cancelled
        # x - x stays 0, or a mask's fill would enlarge the noise beyond all else.
        is_zero = result == 0
        carried = numpy.where(is_zero, terms, 0) if is_zero.any() else None
        return Tensor(self.moved(result, step.element, numpy.where(is_zero, 0, terms)), carried)


def _scale(step: Step, operands: Sequence[Array], result: Array) -> Array:
    """What an operation's error is a share of, after the specification's accuracy requirements."""
    size, x = abs(result), operands[0]
    scale: Array = size
    if step.name in _SUMS:
        return _scale_of_sums(step, operands, size)
    if step.name in ("exp", "sigmoid"):
        scale = size * (1 + numpy.minimum(abs(x), 100) / 4)
    elif step.name in _WITH_ABSOLUTE_ERROR:
        reach = 0.5 + abs(x) / 4 if step.name in ("sin", "cos") else 0.5
        scale = numpy.where(size > 0, numpy.maximum(size, reach), 0)
    elif step.name == "pow":
        scale = size * (1 + (abs(operands[1]) + abs(numpy.log(size))) / 4)
    elif step.name == "reduce_product":
        scale = size * numpy.sqrt(step.axis_length or 1)
    elif step.name == "mul":  # a product that underflows to 0 might not have
        least = elements.SMALLEST_NORMAL[step.element]
        scale = numpy.where((x != 0) & (operands[1] != 0), numpy.maximum(size, least), 0)
    elif step.name in ("fft2d", "rfft2d"):
        terms = sum(abs(each).sum((1, 2), keepdims=True) for each in operands)
        scale = size + _SHARE_OF_TERMS * terms
    return scale


def _scale_of_sums(step: Step, operands: Sequence[Array], size: Array) -> Array:
    """A sum in another order may be off by a share of its terms' absolute values."""
    absolute = list(map(abs, operands))
    terms = widened(compute(step, absolute)[0])
    count = step.axis_length or step.terms_per_result()
    # Narrow floats are summed in f32 unless the accumulator says otherwise.
    summed_in = step.attribute("acc_type")
    is_wide = step.name != "reduce_sum" and elements.bit_width(step.element) < 32
    if is_wide and (summed_in is None or summed_in.text == "f32") and step.name in _PRODUCTS:
        bias = absolute[2] if step.name in families.CONVOLUTIONS else 0
        return numpy.asarray(size + bias + terms * (unit_of("f32") / unit_of(step.element)))
    if elements.bit_width(step.element) < 32:
        return numpy.asarray(size + terms / numpy.sqrt(count))
    return numpy.asarray(size * (1 + numpy.sqrt(count) / 16) + _SHARE_OF_TERMS * terms)


class ExactnessTracer(Tracer):
    """Marks what has been rounded, to find the decisions that are made on exact values.

    With `fixes_all`, every decision counts as such.
    """

    def __init__(self, *, fixes_all: bool = False) -> None:
        super().__init__()
        self.decisions: Decisions = {}
        self._fixes_all = fixes_all
        self._times: Counter[Operation] = Counter()

    def computed(
        self, operation: Operation, step: Step, operands: list[Tensor], results: list[Tensor]
    ) -> list[Tensor]:
        marks, result = inherited_marks(step, operands), results[0].array
        if step.name in _DECIDING:
            self._times[operation] += 1
            is_fixed = self._fixes_all and not (step.name == "cast" and step.gives_floats)
            stands = Tensor(result, None if is_fixed else marks).is_unmarked
            if is_decision(operation) and stands.any():
                self.decisions[operation, self._times[operation]] = stands, result
        elif rounds(step):
            with numpy.errstate(all="ignore"):
                is_rounded = ~_is_exact(step, [each.array for each in operands], result)
            marks = is_rounded if marks is None else is_rounded | (marks != 0)
        return [marked(each.array, marks) for each in results]


def is_decision(operation: Operation) -> bool:
    """Whether an operation turns floats into something with steps, where a small move shows."""
    if operation.operator not in _DECIDING:
        return False
    source, result = operation.operands[0].type.element, operation.results[0].type.element
    bits = elements.SIGNIFICANT_BITS
    widens = operation.operator == "cast" and bits.get(result, 0) >= bits.get(source, 0)
    return elements.is_float(source) and not widens


def has_a_threshold(operation: Operation) -> bool:
    """Whether it is a decision, and not just a cast that rounds."""
    is_cast = operation.operator == "cast"
    return is_decision(operation) and not (
        is_cast and elements.is_float(operation.results[0].type.element)
    )


def _is_exact(step: Step, operands: Sequence[Array], result: Array) -> Array:
    found = result.astype(float)
    if step.name in _SUMS and elements.bit_width(step.element) >= 32:
        spare_bits = elements.SIGNIFICANT_BITS[step.element] - _SHORT_BITS
        return numpy.asarray(numpy.ldexp(numpy.frexp(found)[0], spare_bits) % 1 == 0)
    if step.name not in ("add", "sub", "mul"):
        return numpy.zeros(result.shape, bool)
    a, b = (each.astype(float) for each in operands[:2])
    if step.name == "mul":  # f64 holds the product of two f32
        return numpy.asarray((a.astype("f") == a) & (b.astype("f") == b) & (a * b == found))
    b = -b if step.name == "sub" else b
    return numpy.asarray((found - a == b) & (found - b == a))
