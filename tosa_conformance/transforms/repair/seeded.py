"""Runs the changed parts of a graph, as they were and as they are, on seeded and boundary data."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy

from ...dialect.analysis import Analysis
from ...dialect.kernels import Array
from ...dialect.kernels.step import holds_floats, stored
from ...dialect.view import signature_of
from ...interpreter.comparison import TOLERANCES, Difference, aligned, compare, finite_magnitudes
from ...interpreter.listeners import Tensor
from ...interpreter.runner import Run, Runner
from ...ir import Value, elements
from ...validator import analysis_of
from ..fix_pass import products_of
from .parts import Part, PassDiff, Side, contents_of
from .sources import KINDS, Source

# Work is counted in elements, and each operation costs some besides.
_BUDGET = 1 << 27
_PART_BUDGET = 1 << 24
_OVERHEAD = 1 << 13
_PRODUCTS_PER_ELEMENT = 64  # as BLAS makes them

_ENOUGH_ELEMENTS = 24  # a smaller result gets each kind of data several times

_TOO_LARGE = "they are beyond the budget"
_UNRUNNABLE = "their data is elided, or their shapes or types are unknown"


class PartResult(NamedTuple):
    """Of one part: why it was not run, or how its sides differ, or else how close they are."""

    skipped: str | None = None
    difference: str | None = None
    largest: float = 0


@dataclass
class Tally:
    """Of the parts that passes have changed."""

    run: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    largest: float = 0

    def plus(self, other: Tally) -> Tally:
        largest = max(self.largest, other.largest)
        return Tally(self.run + other.run, self.skipped + other.skipped, largest)


class SeededCheck:
    def __init__(self) -> None:
        self._budget = _BUDGET
        self._known: dict[Hashable, PartResult] = {}

    def differences(
        self, diff: PassDiff, analysis: Analysis, tally: Tally
    ) -> Iterator[tuple[Part, str]]:
        """`analysis` is of the graph as it is now."""
        for part in diff.parts():
            result = self._result(part, analysis) if part else PartResult(_TOO_LARGE)
            if result.skipped:
                tally.skipped[result.skipped] += 1
            elif part and result.difference:
                yield part, result.difference
            else:
                tally.run += 1
                tally.largest = max(tally.largest, result.largest)

    def _result(self, part: Part, analysis: Analysis) -> PartResult:
        work = _work(part.old, part.inputs) + _work(part.new, part.inputs)
        if work > _PART_BUDGET:
            return PartResult(_TOO_LARGE)
        sources = [Source.of(each, part, analysis) for each in part.inputs]
        outlines = (side.outline(part.inputs) for side in (part.old, part.new))
        key = (*outlines, *[(each.bounds, contents_of(each.constant)) for each in sources])
        if key not in self._known:
            size = part.new.snapshot.types[part.new.output].size or 1
            kinds = KINDS * math.ceil(_ENOUGH_ELEMENTS / max(size, _ENOUGH_ELEMENTS // 3))
            is_constant = all(each.constant for each in sources)
            kinds = kinds[: 1 if is_constant else max(2, _PART_BUDGET // work)]
            if work * len(kinds) > self._budget:
                return PartResult(_TOO_LARGE)
            self._budget -= work * len(kinds)
            self._known[key] = _Comparison(part, sources).result(kinds)
        return self._known[key]


def _work(side: Side, inputs: list[Value]) -> int:
    types = side.snapshot.types
    work = sum(types[each].size or 1 for each in inputs)
    for operation in side.operations:
        form, _, results = side.snapshot.states[operation]
        size = sum(types[each].size or 1 for each in results)
        work += _OVERHEAD + size + products_of(form) // _PRODUCTS_PER_ELEMENT
    return work + _OVERHEAD


class _Runner:
    def __init__(self, side: Side, inputs: list[Value]) -> None:
        graph, self._function = side.as_function(inputs)
        self._runner = Runner(graph)
        analysis = analysis_of(graph.producers)
        operations = (each for each in graph.producers.values() if signature_of(each.form))
        self.is_sound = all(each.form.data or analysis.is_sound(each) for each in operations)

    def run(self, arrays: list[Array]) -> Run:
        inputs = []
        for array, argument in zip(arrays, self._function.regions[0][0].arguments, strict=True):
            array, shape = stored(array, argument.type.element), argument.type.static_shape
            inputs.append(array if shape is None else array.reshape(shape))
        return self._runner.run(self._function, inputs)


class _Comparison:
    def __init__(self, part: Part, sources: list[Source]) -> None:
        self._part = part
        self._sources = sources
        old, new = (_elements_of(side, part.inputs) for side in (part.old, part.new))
        self._narrows = any(each in old - new for each in ("i64", "f64"))
        self._element = max(
            (old | new) & TOLERANCES.keys(), key=TOLERANCES.__getitem__, default="f64"
        )

    def result(self, kinds: tuple[str, ...]) -> PartResult:
        old, new = (_Runner(side, self._part.inputs) for side in (self._part.old, self._part.new))
        random, largest, has_compared = numpy.random.default_rng(0), 0.0, False
        has_fills = self._narrows and len(self._part.old.operations) > 1
        if not old.is_sound:
            return PartResult(_UNRUNNABLE)
        for kind in kinds:
            with numpy.errstate(all="ignore"):
                drawn = [each.draw(random, kind, has_fills) for each in self._sources]
                arrays = [each for each in drawn if each is not None]
                if len(arrays) < len(drawn):
                    break
                expected, old_faults = old.run(arrays)
                if expected is None:
                    continue
                if not new.is_sound:
                    return PartResult(difference="the new operations do not fit together")
                found, faults = new.run(arrays)
                if found is None:
                    return PartResult(difference=faults[-1][1].message)
                if faults and not old_faults and not self._narrows:
                    return PartResult(difference=f"on seeded data, {faults[0][1].message}")
                difference, scale = self._difference(found[0], expected[0], arrays)
            if difference.count:
                return PartResult(difference=f"on seeded data, a value {difference.text}")
            largest, has_compared = max(largest, difference.largest / scale), True
        return PartResult(largest=largest) if has_compared else PartResult(_UNRUNNABLE)

    def _difference(
        self, found: Tensor, expected: Tensor, inputs: list[Array]
    ) -> tuple[Difference, float]:
        """With the largest magnitude that was compared."""
        wanted = expected.array
        if found.array.size != wanted.size:
            return compare(found.array, wanted), 1
        if numpy.array_equal(found.array.ravel(), wanted.ravel()):
            return Difference(0), 1
        counts = expected.is_unmarked & self._is_in_range(wanted, found.array, inputs)
        if self._narrows:  # an overflow there breaks the fix's assumption
            counts = counts & found.is_unmarked.reshape(wanted.shape)
        drawn = (
            each
            for each, source in zip(inputs, self._sources, strict=True)
            if not source.is_constant
        )
        noise = TOLERANCES["f32"] / 100 * max(map(_largest_finite, drawn), default=0)
        difference = compare(
            aligned(found.array, wanted),
            wanted,
            self._element,
            where=counts,
            noise=noise,
        )
        return difference, _largest_finite(wanted[counts]) or 1

    def _is_in_range(self, wanted: Array, found: Array, inputs: list[Array]) -> Array:
        """What leaves the narrower of two types is outside what a fix promises."""
        if not holds_floats(wanted):
            return numpy.asarray(
                stored(wanted, "i32") == wanted if found.dtype == numpy.int32 else True
            )
        magnitudes = abs(wanted.astype(float))
        largest = elements.LARGEST_FLOAT[self._element]
        if magnitudes.max(initial=0) < largest / 2:
            return numpy.asarray(True)
        has_any = not all(numpy.isfinite(each).all() for each in inputs)
        has_overflowed = numpy.isfinite(found) & (abs(found.astype(float)) >= largest / 2)
        is_given = ~numpy.isfinite(magnitudes) & ~has_overflowed.reshape(wanted.shape) & has_any
        return numpy.asarray((magnitudes < largest / 2) | is_given)


def _elements_of(side: Side, inputs: list[Value]) -> set[str]:
    results = (
        each for operation in side.operations for each in side.snapshot.states[operation].results
    )
    return {side.snapshot.types[each].element for each in (*inputs, *results)}


def _largest_finite(array: Array) -> float:
    largest = max(-float(array.min(initial=0)), float(array.max(initial=0)))
    return largest if math.isfinite(largest) else float(finite_magnitudes(array).max())
