"""Runs the changed parts of a graph, as they were and as they are, on seeded and boundary data."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy

from ..analysis import Analysis, Bounds
from ..graph import Constant, Type, Value, elements
from ..graph.types import storage_element
from ..operators.kernels import HIGHEST_RANK, Array
from ..operators.kernels.arrays import dtype_of, holds_floats, is_float, range_of, stored
from ..operators.signatures import signature_of
from ..rules.specification import analysis_of
from ..running.comparison import TOLERANCES, Difference, compare, with_sign_of
from ..running.interpreter import Interpreter
from ..running.steps import StoppedError
from ..running.tracing import FaultTracer, Tensor
from .parts import Changes, Part, Side, contents_of

# Work is counted in elements, and each operation costs some besides.
_BUDGET = 1 << 27
_PART_BUDGET = 1 << 24
_OVERHEAD = 1 << 13

_KINDS = ("usual", "edges", "wide", "small", "non-finite")
_ENOUGH_ELEMENTS = 24  # a smaller result gets each kind of data several times
_DYNAMIC_SIZE = 2

_TOO_LARGE = "they are beyond the budget"
_UNRUNNABLE = "their data is elided, or their shapes or types are unknown"


class Verdict(NamedTuple):
    """Of one part: why it was not run, or how its sides differ, or else how close they are."""

    skipped: str | None = None
    difference: str | None = None
    largest: float = 0


class Tally:
    """Of the parts that passes have changed."""

    def __init__(self) -> None:
        self.run = 0
        self.skipped: Counter[str] = Counter()
        self.largest = 0.0

    def add(self, other: Tally) -> None:
        self.run += other.run
        self.skipped += other.skipped
        self.largest = max(self.largest, other.largest)


class SeededCheck:
    def __init__(self) -> None:
        self._budget = _BUDGET
        self._known: dict[Hashable, Verdict] = {}

    def differences(
        self, changes: Changes, analysis: Analysis, tally: Tally
    ) -> Iterator[tuple[Part, str]]:
        """`analysis` is of the graph as it is now."""
        for part in changes.parts():
            verdict = self._verdict(part, analysis) if part else Verdict(_TOO_LARGE)
            if verdict.skipped:
                tally.skipped[verdict.skipped] += 1
            elif part and verdict.difference:
                yield part, verdict.difference
            else:
                tally.run += 1
                tally.largest = max(tally.largest, verdict.largest)

    def _verdict(self, part: Part, analysis: Analysis) -> Verdict:
        work = _work(part.old, part.inputs) + _work(part.new, part.inputs)
        if work > _PART_BUDGET:
            return Verdict(_TOO_LARGE)
        sources = [_Source.of(each, part, analysis) for each in part.inputs]
        outlines = (side.outline(part.inputs) for side in (part.old, part.new))
        key = (*outlines, *[(each.bounds, contents_of(each.constant)) for each in sources])
        if key not in self._known:
            size = part.new.snapshot.types[part.new.output].size or 1
            kinds = _KINDS * math.ceil(_ENOUGH_ELEMENTS / max(size, _ENOUGH_ELEMENTS // 3))
            is_constant = all(each.constant for each in sources)
            kinds = kinds[: 1 if is_constant else max(2, _PART_BUDGET // work)]
            if work * len(kinds) > self._budget:
                return Verdict(_TOO_LARGE)
            self._budget -= work * len(kinds)
            self._known[key] = _Comparison(part, sources).verdict(kinds)
        return self._known[key]


def _work(side: Side, inputs: list[Value]) -> int:
    types = side.snapshot.types
    work = sum(types[each].size or 1 for each in inputs)
    for operation in side.operations:
        _, operands, results = side.snapshot.states[operation]
        size = sum(types[each].size or 1 for each in results)
        is_product = "conv" in operation.name or "matmul" in operation.name
        weights = (types[operands[1]].size or 1) if is_product else 0
        channels = (types[results[0]].shape or (1,))[-1] or 1 if results else 1
        work += _OVERHEAD + size + size * weights // channels // 64
    return work + _OVERHEAD


class _Source(NamedTuple):
    """An input of a part. Its data is drawn in the narrower of its two types."""

    types: tuple[Type, Type]
    bounds: Bounds
    is_finite: bool
    constant: Constant | None
    is_constant: bool

    @classmethod
    def of(cls, value: Value, part: Part, analysis: Analysis) -> _Source:
        types = part.old.snapshot.types[value], part.new.snapshot.types[value]
        if analysis.sources[value] and (constant := analysis.constant(value)):
            return cls(types, Bounds(), False, constant, True)
        is_constant = analysis.is_compile_time(value)
        return cls(types, analysis.bounds(value), analysis.is_finite(value), None, is_constant)

    def draw(self, random: numpy.random.Generator, kind: str, avoids_limits: bool) -> Array | None:
        old, new = self.types
        element = min(
            old.element, new.element, key=lambda each: elements.bit_width(storage_element(each))
        )
        known = new.shape if old.size is None else old.shape
        if not elements.is_decodable(storage_element(element)) or len(known or ()) > HIGHEST_RANK:
            return None
        if self.is_constant:
            array = self.constant.numpy() if self.constant else None
            return None if array is None else array.astype(dtype_of(new.element), copy=False)
        if known is None:
            return None
        shape = tuple(_DYNAMIC_SIZE if size is None else size for size in known)
        if is_float(element):
            floats = _floats(
                random, "edges" if kind == "non-finite" and self.is_finite else kind, shape
            )
            return stored(
                floats.clip(float(self.bounds.lowest), float(self.bounds.highest)), element
            )
        lowest, highest = range_of(element)
        margin = avoids_limits and element == "i32"  # a fill value may have become the limit
        lowest = int(max(lowest + margin, self.bounds.lowest))
        highest = int(max(lowest, min(highest - margin, self.bounds.highest)))
        return stored(_integers(random, kind, shape, lowest, highest), element)


def _floats(random: numpy.random.Generator, kind: str, shape: tuple[int, ...]) -> Array:
    if kind == "small":
        return numpy.asarray(random.uniform(0.9, 1.1, shape))
    if kind in ("usual", "wide"):
        return numpy.asarray(random.standard_normal(shape) * (1 if kind == "usual" else 50))
    edges = [0.0, -0.0, 0.5, -0.5, 1, -1, 2.5, -2.5]
    if kind == "non-finite":
        edges += [math.inf, -math.inf, math.nan]
    return numpy.asarray(random.choice(edges, shape))


def _integers(
    random: numpy.random.Generator, kind: str, shape: tuple[int, ...], lowest: int, highest: int
) -> Array:
    if kind in ("edges", "non-finite"):
        edges = [lowest, lowest + 1, -1, 0, 1, highest - 1, highest]
        return numpy.asarray(random.choice([n for n in edges if lowest <= n <= highest], shape))
    start, end = {"usual": (-100, 100), "small": (0, 7), "wide": (lowest, highest)}[kind]
    start, end = (min(max(each, lowest), highest) for each in (start, end))
    return numpy.asarray(random.integers(start, end, shape, endpoint=True))


class _Runner:
    def __init__(self, side: Side, inputs: list[Value]) -> None:
        graph, self._function = side.as_function(inputs)
        self._interpreter = Interpreter(graph)
        analysis = analysis_of(graph.producers)
        operations = (each for each in graph.producers.values() if signature_of(each.form))
        self.is_sound = all(each.form.data or analysis.is_sound(each) for each in operations)

    def run(self, arrays: list[Array]) -> tuple[Tensor, list[str]]:
        """With the message of each failed requirement."""
        inputs = []
        for array, argument in zip(arrays, self._function.regions[0][0].arguments, strict=True):
            array, shape = stored(array, argument.type.element), argument.type.static_shape
            inputs.append(array if shape is None else array.reshape(shape))
        self._interpreter.tracer = tracer = FaultTracer()
        (result,) = self._interpreter.call(self._function, inputs)
        return result, [finding.message for _, finding in tracer.findings.values()]


class _Comparison:
    def __init__(self, part: Part, sources: list[_Source]) -> None:
        self._part = part
        self._sources = sources
        old, new = (_elements_of(side, part.inputs) for side in (part.old, part.new))
        self._narrows = any(each in old - new for each in ("i64", "f64"))
        self._element = max(
            (old | new) & TOLERANCES.keys(), key=TOLERANCES.__getitem__, default="f64"
        )

    def verdict(self, kinds: tuple[str, ...]) -> Verdict:
        old, new = (_Runner(side, self._part.inputs) for side in (self._part.old, self._part.new))
        random, largest, has_compared = numpy.random.default_rng(0), 0.0, False
        has_fills = self._narrows and len(self._part.old.operations) > 1
        for kind in kinds if old.is_sound else ():
            with numpy.errstate(all="ignore"):
                drawn = [each.draw(random, kind, has_fills) for each in self._sources]
                arrays = [each for each in drawn if each is not None]
                try:
                    expected, old_faults = (
                        old.run(arrays) if len(arrays) == len(drawn) else (None, [])
                    )
                except StoppedError:
                    continue
                if expected is None:
                    break
                if not new.is_sound:
                    return Verdict(difference="the new operations do not fit together")
                try:
                    found, faults = new.run(arrays)
                except StoppedError as stop:
                    return Verdict(difference=str(stop))
                if faults and not old_faults and not self._narrows:
                    return Verdict(difference=f"on seeded data, {faults[0]}")
                difference, scale = self._difference(found, expected, arrays)
            if difference.count:
                return Verdict(difference=f"on seeded data, a value {difference.text}")
            largest, has_compared = max(largest, difference.largest / scale), True
        return Verdict(largest=largest) if has_compared else Verdict(_UNRUNNABLE)

    def _difference(
        self, found: Tensor, expected: Tensor, inputs: list[Array]
    ) -> tuple[Difference, float]:
        """With the largest magnitude that was compared."""
        wanted = expected.array
        if found.array.size != wanted.size:
            return compare(found.array, wanted), 1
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
            with_sign_of(found.array, wanted.dtype).reshape(wanted.shape),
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
        has_any = not all(numpy.isfinite(each.astype(float)).all() for each in inputs)
        has_overflowed = numpy.isfinite(found) & (abs(found.astype(float)) >= largest / 2)
        is_given = ~numpy.isfinite(magnitudes) & ~has_overflowed.reshape(wanted.shape) & has_any
        return numpy.asarray((magnitudes < largest / 2) | is_given)


def _elements_of(side: Side, inputs: list[Value]) -> set[str]:
    results = (
        each for operation in side.operations for each in side.snapshot.states[operation].results
    )
    return {side.snapshot.types[each].element for each in (*inputs, *results)}


def _largest_finite(array: Array) -> float:
    magnitudes = abs(array.astype(float))
    return float(numpy.max(magnitudes, initial=0, where=numpy.isfinite(magnitudes)))
