"""Finds the operation at which two graphs part.

That is the first one, on the way to a wrong result, whose operands match values of the earlier
graph and whose result matches none. A match with something that the earlier graph computed before
those operands is taken for chance.
"""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy

from ..dialect.kernels import Array, Step
from ..ir import Operation, Value, blocks, walk
from ..ir.graph import ends_of
from .differences import gaps
from .listeners import Listener, Tensor, Tracer
from .tolerance import MARGIN, Side, Tolerance

_MOST_KEPT = 1 << 23  # elements of all samples together
_MOST_TIMES = 64  # that a value in a loop or a function is kept
_HEAD = 16  # elements, which rule out most candidates at once
_NOISY_RUNS = 2
_INNOCENT = -1

_Key = tuple[Value, int]  # with the number of the time that it is computed


def first_to_differ(
    tolerance: Tolerance, after: Side, inputs: Sequence[Array], result: int
) -> Operation | None:
    """None if every operation on the way to that result gives some value of the earlier graph."""
    before = tolerance.side
    if altered := _only_altered(before, after):
        return altered
    length = max(256, _MOST_KEPT // sum(1 for _ in walk(before.runner.graph.roots)))
    plain = _Samples(length)
    for argument, array in zip(ends_of(before.function)[0], inputs, strict=True):
        plain.samples[argument, 1] = plain.of(array)
    before.run(inputs, plain)
    moves = {key: tolerance.slack(sample) / MARGIN for key, (*_, sample) in plain.samples.items()}
    for noise in islice(tolerance.noises(inputs), 0, 2 * _NOISY_RUNS, 2):
        noisy = _Samples(length)
        before.run(inputs, noisy, tracer=noise)
        for key, (size, _, sample) in noisy.samples.items():
            if key in moves and size == plain.samples[key][0]:
                moves[key] = numpy.maximum(moves[key], gaps(sample, plain.samples[key][2]))
    tracer = _BlameTracer(plain, moves)
    results = after.run(inputs, tracer=tracer).results
    blamed = _suspects_among([*tracer.conditions, *(results or ())[result : result + 1]])
    return tracer.suspects[min(blamed)] if blamed else None


def _only_altered(before: Side, after: Side) -> Operation | None:
    """Where one computation alone has changed, no noise need hide it."""
    old, new = (list(walk(each.runner.graph.roots)) for each in (before, after))
    if len(old) != len(new):
        return None
    twins: dict[Value, Value] = {}
    altered = []
    for was, now in zip(old, new, strict=True):
        twins.update(zip(_values_made_by(was), _values_made_by(now), strict=False))
        is_rewired = list(map(twins.get, was.operands)) != list(now.operands)
        if is_rewired or _contents(was) != _contents(now):
            altered.append(now)
        if len(altered) > 1:
            return None
    return next((each for each in altered if each.operands and each.results), None)


def _values_made_by(operation: Operation) -> list[Value]:
    return [*operation.results, *(each for block in blocks(operation) for each in block.arguments)]


def _contents(operation: Operation) -> object:
    form = operation.form
    return form.name, form.result_types, form.data.tobytes() if form.data else dict(form.attributes)


def _suspects_among(tensors: Sequence[Tensor]) -> list[int]:
    marks = (each.marks for each in tensors if each.marks is not None)
    return [int(suspect) for _, suspect in marks if suspect != _INNOCENT]


class _Samples(Listener):
    """Each value's size, a digest of it, and at most `length` of its elements."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.samples: dict[_Key, tuple[int, int, Array]] = {}
        self._times: Counter[Value] = Counter()

    def finished(self, operation: Operation, operands: list[Tensor], results: list[Tensor]) -> None:
        for value, (array, _) in zip(operation.results, results, strict=False):
            self._times[value] += 1
            if self._times[value] <= _MOST_TIMES:
                self.samples[value, self._times[value]] = self.of(array)

    def of(self, array: Array) -> tuple[int, int, Array]:
        flat = array.ravel()
        stride = 1 if flat.size <= self.length else flat.size // self.length | 1
        return flat.size, zlib.crc32(flat.tobytes()), flat[::stride].copy()


class _BlameTracer(Tracer):
    """A tensor has two marks: the latest value of the earlier run that it stems from, and the
    place in `suspects` of the operation where its difference began.
    """

    def __init__(self, earlier: _Samples, moves: dict[_Key, Array]) -> None:
        super().__init__()
        self.suspects: list[Operation] = []
        self.conditions: list[Tensor] = []
        self._earlier = earlier
        self._moves = moves
        self._times = {key: time for time, key in enumerate(earlier.samples)}
        self._by_digest: dict[tuple[int, int], list[_Key]] = {}
        self._by_size: dict[int, list[_Key]] = {}
        for key, (size, digest, _) in earlier.samples.items():
            self._by_digest.setdefault((size, digest), []).append(key)
            self._by_size.setdefault(size, []).append(key)
        self._allowances: dict[_Key, Array] = {}
        self._heads: dict[int, tuple[Array, Array]] = {}

    def computed(
        self, operation: Operation, step: Step, operands: list[Tensor], results: list[Tensor]
    ) -> list[Tensor]:
        latest = max((each.marks[0] for each in operands if each.marks is not None), default=0)
        blamed = _suspects_among(operands)
        times = [self._time_of(each.array, latest, bool(blamed)) for each in results]
        if None not in times:
            return [Tensor(each.array, numpy.array([times[0], _INNOCENT])) for each in results]
        if not blamed:
            blamed = [len(self.suspects)]
            self.suspects.append(operation)
        return [Tensor(each.array, numpy.array([latest, min(blamed)])) for each in results]

    def finished(self, operation: Operation, operands: list[Tensor], results: list[Tensor]) -> None:
        if operation.name == "tosa.cond_if":
            self.conditions.append(operands[0])

    def _time_of(self, array: Array, latest: int, is_suspect: bool) -> int | None:
        """When the earlier run computed this. What is suspect must be news to be cleared."""
        is_uniform = bool((array == array.flat[0]).all())
        earliest = latest + 1 if is_suspect else latest if is_uniform else 0
        times = (self._times[key] for key in self._matches(array))
        return next((max(time, latest) for time in times if time >= earliest), None)

    def _matches(self, array: Array) -> Iterator[_Key]:
        size, digest, sample = self._earlier.of(array)
        yield from self._by_digest.get((size, digest), ())
        if size not in self._by_size:
            return
        heads, allowances = self._heads_of(size)
        is_near = gaps(numpy.broadcast_to(sample[:_HEAD], heads.shape), heads) <= allowances
        for candidate in numpy.flatnonzero(is_near.all(1)):
            key = self._by_size[size][candidate]
            theirs = self._earlier.samples[key][2]
            gap = gaps(sample, theirs)
            # The same sample of another whole shows a difference among the other elements.
            is_elsewhere = sample.size < size and sample.dtype == theirs.dtype and not gap.any()
            if (gap <= self._allowance(key)).all() and not is_elsewhere:
                yield key

    def _heads_of(self, size: int) -> tuple[Array, Array]:
        if size not in self._heads:
            keys = self._by_size[size]
            heads = [self._earlier.samples[key][2][:_HEAD].astype(float) for key in keys]
            allowances = [self._allowance(key)[:_HEAD] for key in keys]
            self._heads[size] = numpy.stack(heads), numpy.stack(allowances)
        return self._heads[size]

    def _allowance(self, key: _Key) -> Array:
        """In so few runs an element may move little by chance, so the usual move counts too."""
        if key not in self._allowances:
            moves = numpy.broadcast_to(self._moves[key], self._earlier.samples[key][2].shape)
            usual = numpy.median(moves[moves > 0]) if moves.any() else 0
            self._allowances[key] = MARGIN * (moves + usual)
        return self._allowances[key]
