"""Each element's own tolerance, which the graph gives."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy

from ..dialect import families
from ..dialect.kernels.step import Array, Step, held_as, holds_floats
from ..ir import Operation, elements, walk
from ..ir.graph import ends_of
from ..ir.messages import UsageError
from .differences import describe, describe_shapes, finite_magnitudes, gaps, worst
from .inputs import bind_input
from .listeners import Listener, Tensor, Tracer
from .noise import Decisions, ExactnessTracer, Noise, has_a_threshold, is_decision
from .runner import Run, Runner

MARGIN = 4  # an element may be off by this many times the farthest that noise has moved it
_MOST_RUNS = 24  # with noise; each one makes it less likely that an element moved little by chance
_RUNS_IF_GLARING = 4
_GLARING = 100  # times its allowance, in a quarter of a result
_MANY = 64  # elements


def require_tolerance(fixed: object) -> None:
    if fixed is not None and not (isinstance(fixed, Real) and 0 <= float(fixed) < math.inf):
        raise UsageError(f"the tolerance is a number from 0 up, not {fixed!r}")


class Side(NamedTuple):
    """A function to run. What it leaves in the variables of `state` follows its results."""

    runner: Runner
    function: Operation
    state: tuple[str | None, ...] = ()

    @property
    def elements(self) -> Counter[str]:
        """How many operands in its graph have each element type."""
        operations = walk(self.runner.graph.roots)
        return Counter(each.type.element for operation in operations for each in operation.operands)

    def run(self, inputs: Sequence[Any], *listeners: Listener, tracer: Tracer | None = None) -> Run:
        """The inputs may be another graph's, and are given this one's types and shapes."""
        arguments, _ = ends_of(self.function)
        arrays = [
            bind_input(array, argument, index, reshaping=True)
            for index, (array, argument) in enumerate(zip(inputs, arguments, strict=True))
        ]
        return self.runner.run(self.function, arrays, *listeners, tracer=tracer, state=self.state)


class Mismatch(NamedTuple):
    """`text` continues "result 0 ...". `at` is the element that is farthest off."""

    result: int
    text: str
    at: tuple[int, ...] | None = None


class Tolerance:
    """That of a function's results, which is found by running it again with noise.

    `fixed` allows `fixed * (1 + |expected|)` instead. With `moves_casts`, the other results come
    from somewhere that rounds at other places, such as PyTorch.
    """

    def __init__(
        self, side: Side, fixed: float | None = None, *, moves_casts: bool = False
    ) -> None:
        self.side = side
        self.fixed = fixed
        self.moves_casts = moves_casts

    def mismatches(
        self,
        inputs: Sequence[Array],
        found: Sequence[Array],
        expected: Sequence[Tensor],
        own: Sequence[Array],
    ) -> list[Mismatch]:
        """`own` is what our function gives for the inputs. Marked elements are not compared."""
        apart: dict[int, Array] = {}
        mismatches = []
        for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
            if ours.shape != theirs.array.shape:
                mismatches.append(Mismatch(index, describe_shapes(ours, theirs.array)))
            elif not numpy.array_equal(ours, theirs.array):
                gap = numpy.where(theirs.is_unmarked, gaps(ours, theirs.array), 0)
                apart |= {index: gap} if gap.any() else {}
        allowed = {index: self._least(inputs, index, expected[index].array) for index in apart}
        if self.fixed is None:
            self._widen(allowed, apart, inputs, own)
        for index, gap in apart.items():
            if (wrong := gap > allowed[index]).any():
                at = worst(gap, wrong)
                text = describe(found[index], expected[index].array, wrong, at)
                mismatches.append(Mismatch(index, text, at))
        return sorted(mismatches)

    def slack(self, values: Array) -> Array:
        """What any value on the way may be off by, besides noise."""
        return numpy.zeros(())

    def noises(self, inputs: Sequence[Array]) -> Iterator[Noise]:
        """For one run each, in pairs that move in opposite directions."""
        decisions = self._decisions(inputs)
        for number in range(_MOST_RUNS):
            yield self._noise(number // 2, -1 if number % 2 else 1, decisions)

    def _noise(self, seed: int, sign: int, decisions: Decisions) -> Noise:
        return Noise(seed, sign, decisions, moves_casts=self.moves_casts)

    def _decisions(self, inputs: Sequence[Array], *, fixes_all: bool = False) -> Decisions:
        tracer = ExactnessTracer(fixes_all=fixes_all)
        if any(map(is_decision, self._operations)):
            self.side.run(inputs, tracer=tracer)
        return tracer.decisions

    def _least(self, inputs: Sequence[Array], index: int, expected: Array) -> Array:
        """What a result may be off by before any noise."""
        if self.fixed is None or not holds_floats(expected):
            return numpy.zeros(())
        return self.fixed * (1 + finite_magnitudes(expected))

    def _widen(
        self,
        allowed: dict[int, Array],
        apart: dict[int, Array],
        inputs: Sequence[Array],
        own: Sequence[Array],
    ) -> None:
        """Adds noise, run by run, until it explains every gap or plainly never will."""
        least, noises = dict(allowed), self.noises(inputs)
        for count in range(_MOST_RUNS if self._has_floats else 0):
            if all((gap <= allowed[index]).all() for index, gap in apart.items()):
                return
            if count == _RUNS_IF_GLARING and any(
                _is_glaring(apart[at], allowed[at]) for at in apart
            ):
                return
            results = self.side.run(inputs, tracer=next(noises)).results or ()
            for index, (moved, _) in enumerate(results):
                if index in apart and moved.size == own[index].size == apart[index].size:
                    reach = self._reach(moved.ravel(), own[index].ravel())
                    widened = least[index] + reach.reshape(apart[index].shape)
                    allowed[index] = numpy.maximum(allowed[index], widened)

    def _reach(self, moved: Array, own: Array) -> Array:
        distance = gaps(moved, own)
        if self._has_searches and not holds_floats(own):  # a near tie may go to any position
            return numpy.where(distance > 0, numpy.inf, 0)
        with numpy.errstate(over="ignore"):
            return MARGIN * distance

    @cached_property
    def _operations(self) -> list[Operation]:
        return list(walk(self.side.runner.graph.roots))

    @cached_property
    def _has_floats(self) -> bool:
        return any(map(elements.is_float, self.side.elements))

    @cached_property
    def _has_searches(self) -> bool:
        return any(each.operator in families.SEARCHES for each in self._operations)


def _is_glaring(gap: Array, allowed: Array) -> bool:
    """In a small result, noise may not have moved an element at all, by chance."""
    is_far = (gap > _GLARING * allowed) & ((allowed > 0) | (gap.size >= _MANY))
    return bool(is_far.mean() > 0.25)


class ArrayTolerance(Tolerance):
    """For results that come as arrays, which hold no more digits than their own type has."""

    def __init__(self, side: Side, fixed: float | None = None) -> None:
        super().__init__(side, fixed, moves_casts=True)

    def _least(self, inputs: Sequence[Array], index: int, expected: Array) -> Array:
        result = held_as(ends_of(self.side.function)[1].operands[index].type.element)
        if not elements.is_float(result):
            return numpy.zeros(())
        if self.fixed is not None:
            return self.fixed * (1 + finite_magnitudes(expected))
        saved = (
            name for name in elements.SIGNIFICANT_BITS if elements.dtype(name) == expected.dtype
        )
        coarsest = min([result, *saved], key=elements.SIGNIFICANT_BITS.__getitem__)
        last_place = 2.0 ** (1 - elements.SIGNIFICANT_BITS[coarsest])
        # What is smaller than a normal number may have been flushed to zero.
        return last_place * finite_magnitudes(expected) + elements.SMALLEST_NORMAL[coarsest]


class NarrowingTolerance(Tolerance):
    """For a function whose f64 has become f32: each result keeps four digits of its own spread.

    It may also be off by as much as the last digits of the function's narrower inputs move it.
    Where the inputs have ranges, the spread over those counts too, up to 1.
    """

    SHARE_OF_SPREAD = 1e-4
    SHARE_OF_SIZE = 2e-5  # a result in f32 cannot do much better, whatever its spread
    _FEWEST_ELEMENTS = 8  # that show a spread

    def __init__(self, side: Side, fixed: float | None = None, *, has_ranges: bool = False) -> None:
        super().__init__(side, fixed)
        self._has_ranges = has_ranges
        self._widest: dict[int, float] = {}  # by the result

    def slack(self, values: Array) -> Array:
        if not holds_floats(values):
            return numpy.zeros(())
        size = self.SHARE_OF_SIZE * finite_magnitudes(values) + elements.SMALLEST_NORMAL["f32"]
        return numpy.asarray(self.SHARE_OF_SPREAD * spread_of(values, values) + size)

    def _noise(self, seed: int, sign: int, decisions: Decisions) -> Noise:
        noise = _NoiseOnInputs(seed, sign, decisions)
        noise.spares_round_numbers = any(map(has_a_threshold, self._operations))
        return noise

    def _least(self, inputs: Sequence[Array], index: int, expected: Array) -> Array:
        if self.fixed is not None or not holds_floats(expected):
            return super()._least(inputs, index, expected)
        results = ends_of(self.side.function)[1].operands[index : index + 1]
        producers = filter(None, map(self.side.runner.graph.producers.get, results))
        if any(each.operator in ("floor", "ceil") for each in producers):
            return numpy.zeros(())
        seen = [expected, *self._on_resampled(inputs, index, expected.size)]
        spread = spread_of(expected, numpy.concatenate([each.ravel() for each in seen]))
        if self._has_ranges:
            self._widest[index] = min(1, max(self._widest.get(index, 0), spread.max()))
            spread = numpy.maximum(spread, self._widest[index])
        size = self.SHARE_OF_SIZE * finite_magnitudes(expected)
        return self.SHARE_OF_SPREAD * spread + size + elements.SMALLEST_NORMAL["f32"]

    def _on_resampled(self, inputs: Sequence[Array], index: int, size: int) -> Iterator[Array]:
        """More values of a small result, from inputs that are drawn among their own elements."""
        random = numpy.random.default_rng(0)
        for _ in range(self._FEWEST_ELEMENTS // size if size < self._FEWEST_ELEMENTS else 0):
            resampled = [numpy.asarray(random.choice(each.ravel(), each.shape)) for each in inputs]
            if results := self.side.run(resampled).results:
                yield results[index].array


class WideningTolerance(Tolerance):
    """For a function whose small floats have become f32. No decision may come out otherwise."""

    def _decisions(self, inputs: Sequence[Array], *, fixes_all: bool = True) -> Decisions:
        return super()._decisions(inputs, fixes_all=fixes_all)


class CoarseTolerance(Tolerance):
    """A share of each result's spread, which no rounding of a small float should change by itself.

    One that is there on purpose does, as in (x + 384) - 384, although noise would explain it.
    """

    _SHARE = 0.125

    def _least(self, inputs: Sequence[Array], index: int, expected: Array) -> Array:
        if not holds_floats(expected):
            return numpy.zeros(())
        return numpy.asarray(
            self._SHARE * (spread_of(expected, expected) + finite_magnitudes(expected))
        )

    def _widen(self, *arguments: Any) -> None:
        pass


class _NoiseOnInputs(Noise):
    """What f64 rounds is not moved, so that a floor of it must come out the same."""

    spares_round_numbers = False  # such as 1.0, which a threshold meets because it is exact

    def _with_noise(self, step: Step, operands: list[Tensor], result: Array) -> Tensor:
        return (
            Tensor(result) if step.element == "f64" else super()._with_noise(step, operands, result)
        )

    def given(self, tensor: Tensor, constant: Operation | None) -> Tensor:
        array = tensor.array
        if constant or array.dtype != numpy.float32:
            return tensor
        with numpy.errstate(all="ignore"):
            is_spared = (array.astype(numpy.float16) == array) & self.spares_round_numbers
            return Tensor(self.moved(array, "f32", numpy.where(is_spared, 0, abs(array) / MARGIN)))


def spread_of(result: Array, values: Array) -> Array:
    """For each element, how far it and the usual one of the values lie from their middle.

    A value counts once however often it stands there, so that neither zeros nor fills set it.
    """
    distinct = numpy.unique(values[numpy.isfinite(values)].astype(float))
    if not distinct.size:
        return numpy.zeros(())
    with numpy.errstate(all="ignore"):
        middle = distinct[distinct.size // 2]
        usual = numpy.median(abs(distinct - middle))
        return numpy.asarray(finite_magnitudes(result.astype(float) - middle) + usual)
