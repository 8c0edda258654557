"""The one generator of inputs: seeded, and either ordinary or as hostile as it can be."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy

from ..dialect.bounds import UNBOUNDED, Bounds
from ..dialect.kernels import Array
from ..dialect.kernels.step import dtype_of, range_of, stored, widened
from ..ir import Graph, Number, Operation, Scalar, Shape, Value, elements, walk
from ..ir.elements import is_float
from ..ir.graph import ends_of
from .domains import USUAL, Domain, as_drawn, require_drawable, usable_range
from .inputs import bind_inputs, label

Sizes = tuple[int, ...]

# In the order of a round. The simplest come first, as a counterexample of theirs is read best.
KINDS = (
    *("ordinary", "positive", "constants", "ties", "equal", "scaled", "close", "wide", "round"),
    *("mixed", "limits", "non-finite"),
)
_MIXED = ("ordinary", "constants", "ties", "scaled", "wide")
HALVINGS = (0, 1, 3, 6, 64)  # of the range of drawn indices, until they are in range

_MOST_CONSTANTS = 32
_MOST_COMBINED = 6  # constants whose differences and quotients are tried too
_LONGEST_CONSTANT = 16  # elements; more are weights
_SCALES = (30, 1e-3, -3, 300, 1e-6, -40, 1e4, 1e-12)  # a negative one makes every value negative
_CENTRES = (1e3, 1.7e9, -1e6, 1.7e12, 1, 5e4)  # such as coordinates, ids and timestamps
_MOST_CENTRES = 3  # constants that are centres too
_MULTIPLES = 16
_CLOSENESS = (1e-6, 1e-8, 1e-4)  # as a share of the centre
_TIES = (-1, 0, 1, 2, -2.5, -0.5, 0.5, 1.5, 2.5)
_BITS = (7, 8, 11, 15, 16, 24, 31, 32, 53)  # at which some type ends, or is no longer exact


class Draw(NamedTuple):
    """An array for each input."""

    kind: str
    arrays: list[Array]
    is_extreme: bool = False  # arithmetic on floats so large or small may overflow in any order


def draw_inputs(
    graph: Graph,
    function: Operation,
    halvings: int = 0,
    shapes: Mapping[Value, Shape] = {},
    ranges: Mapping[Value, Bounds] = {},
) -> list[Array]:
    """Ordinary data. A dynamic size is 1, unless `shapes` has it."""
    domains = []
    for index, argument in enumerate(ends_of(function)[0]):
        type = argument.type.with_shape(shapes[argument]) if argument in shapes else argument.type
        type = as_drawn(type)
        require_drawable(type, label("input", index, argument))
        domains.append(
            Domain(
                type.shape or (),
                type.element,
                ranges.get(argument, UNBOUNDED),
                usable_range(graph, argument),
            )
        )
    return bind_inputs(function, Sampler(domains, halvings=halvings).draw("ordinary").arrays)


def constants_of(first: Graph, second: Graph) -> list[Scalar]:
    """The numbers at which either graph may change its behaviour. Those of just one come first."""
    ours, theirs = (dict.fromkeys(_numbers_in(walk(each.roots))) for each in (first, second))
    numbers = sorted(ours | theirs, key=lambda each: each in ours and each in theirs)
    if len(numbers) <= _MOST_COMBINED:  # as where x * a + b meets c
        for a, b in combinations(list(filter(None, numbers)), 2):
            numbers += [a - b, a / b, b / a]
    return list(dict.fromkeys(filter(math.isfinite, numbers)))[:_MOST_CONSTANTS]


def _numbers_in(operations: Iterable[Operation]) -> Iterator[Scalar]:
    for form in dict.fromkeys(each.form for each in operations):
        data = form.data
        if data and data.type.element != "index" and data.is_flat:
            if data.is_splat or (data.type.size or 0) <= _LONGEST_CONSTANT:
                yield from filter(math.isfinite, data.values() or ())
        elif form.operator == "clamp":
            bounds = (each for each in form.attributes.values() if isinstance(each, Number))
            yield from filter(math.isfinite, (each.value for each in bounds))


class Sampler:
    """Each of `halvings` narrows drawn indices, which arithmetic may enlarge on their way."""

    def __init__(
        self, domains: Sequence[Domain], constants: Sequence[Scalar] = (), halvings: int = 0
    ) -> None:
        self.domains = domains
        self.halvings = halvings
        self._constants = constants
        largest = sorted(filter(None, constants), key=abs, reverse=True)[:_MOST_CENTRES]
        self._centres = [*_CENTRES, *(sign * each for each in largest for sign in (1, -1))]
        self._random = numpy.random.default_rng(0)
        self._pools: dict[tuple[str, int], Array] = {}

    def plan(self, rounds: int, most_extra: int = 0) -> list[tuple[str, int]]:
        """Each draw's kind and turn. Small inputs get extra turns, to meet every special value."""
        varying = [each for each in self.domains if each.constant is None]
        if not varying:
            return [("ordinary", 0)]
        has_non_finite = any(is_float(each.element) and not each.is_finite for each in varying)
        kinds = KINDS if has_non_finite else KINDS[:-1]
        plan = [(kind, turn) for turn in range(rounds) for kind in kinds]
        for kind in ("constants", "round", "limits", *kinds[len(KINDS) - 1 :]):
            needed = max(
                math.ceil(
                    self._pool(kind, index).size / math.prod(size or 1 for size in each.shape)
                )
                for index, each in enumerate(self.domains)
                if each.constant is None
            )
            plan += [(kind, turn) for turn in range(rounds, min(2 * needed, rounds + most_extra))]
        for kind, turns in (
            ("scaled", len(_SCALES)),
            ("close", len(self._centres)),
            ("mixed", len(_SCALES)),
        ):
            plan += [(kind, turn) for turn in range(rounds, turns if most_extra else 0)]
        return plan

    def draw(self, kind: str, turn: int = 0, sizes: Sizes = (1,)) -> Draw:
        """`sizes` stand for an input's dynamic dimensions, by their axis."""
        arrays: list[Array] = []
        with numpy.errstate(all="ignore"):
            for index, domain in enumerate(self.domains):
                dimensions = enumerate(domain.shape)
                shape = tuple(size or sizes[axis % len(sizes)] for axis, size in dimensions)
                like = next((each for each in arrays if each.shape == shape), None)
                if domain.constant is not None:
                    arrays.append(domain.constant)
                else:
                    values = like if kind == "equal" and like is not None else None
                    arrays.append(self._array(kind, turn, index, shape, values))
            is_extreme = any(map(partial(_is_extreme, kind), arrays, self.domains))
        return Draw(kind, arrays, is_extreme)

    def _array(self, kind: str, turn: int, index: int, shape: Sizes, values: Array | None) -> Array:
        domain = self.domains[index]
        if kind == "mixed" and not domain.usable:  # as where a tie meets what has saturated
            kinds = (*_MIXED, "limits") if domain.is_stated else _MIXED
            parts = [self._array(each, 2 * turn, index, shape, None) for each in kinds]
            chosen = self._random.integers(len(parts), size=(1, *shape))
            return numpy.take_along_axis(numpy.stack(parts), chosen, 0)[0, ...]
        # A graph may keep an index in range itself, so every other turn leaves that to it.
        is_free = turn % 2 and kind in ("constants", "ties", "wide", "limits")
        usable = None if is_free else domain.usable
        if is_float(domain.element) and usable is None:
            values = self._floats(kind, turn, index, shape) if values is None else values
            return _within(self._random, values.astype(float), domain)
        lowest, highest = _integer_range(domain)
        if usable and usable.lowest <= highest and lowest <= usable.highest:
            lowest, highest = max(lowest, usable.lowest), min(highest, usable.highest)
            highest = max(lowest, highest >> self.halvings if usable.is_index else highest)
            if usable.is_distinct:
                distinct = lowest + self._random.permutation(highest - lowest + 1)
                return stored(numpy.resize(distinct, shape), domain.element)
            if kind == "ordinary":
                values = self._uniform(lowest, highest, shape)
        if values is None or values.dtype.kind not in "biu":
            values = self._integers(kind, turn, index, shape)
        if (outside := (values < lowest) | (values > highest)).any():
            values = numpy.where(outside, self._uniform(lowest, highest, shape), values)
        if usable and not usable.has_zero:
            values = numpy.where(values == 0, highest or lowest, values)
        return stored(values, domain.element)

    def _floats(self, kind: str, turn: int, index: int, shape: Sizes) -> Array:
        random, domain = self._random, self.domains[index]
        # Products of a few such values stay within the type.
        largest = elements.LARGEST_FLOAT[domain.element]
        reach = min(1e12, largest ** (1 / 3))
        if kind in ("constants", "round", "limits", "ties"):
            return self._from_pool(kind, turn, index, shape)
        if kind == "positive":
            return numpy.asarray(random.uniform(0.1, 2, shape) * 4**turn)
        normal = numpy.asarray(random.standard_normal(shape))
        if kind == "scaled":
            scale = _SCALES[turn % len(_SCALES)]
            size = min(max(abs(scale), reach**-1), reach)
            return normal * size if scale > 0 else -abs(normal) * size
        if kind == "close":
            centre = min(max(self._centres[turn % len(self._centres)], -reach * 10), reach * 10)
            centre = _nearest_within(centre, domain)
            return centre * (1 + normal * _CLOSENESS[turn % len(_CLOSENESS)])
        if kind == "wide":
            return numpy.asarray(
                numpy.sign(normal) * min(reach, 1e6) ** random.uniform(-1, 1, shape)
            )
        if kind == "non-finite":  # one alone, too, as a sum spreads it over everything
            is_special = random.random(shape) < (0 if turn % 2 else 0.4)
            is_special = numpy.asarray(is_special)
            is_special.flat[random.integers(normal.size)] = True
            special = self._from_pool(kind, turn // 2 * 2 + 2 * (turn % 2), index, shape)
            return numpy.where(is_special, special, normal)
        return normal

    def _integers(self, kind: str, turn: int, index: int, shape: Sizes) -> Array:
        lowest, highest = _integer_range(self.domains[index])
        if kind in ("constants", "round", "limits", "ties"):
            return self._from_pool(kind, turn, index, shape)
        if kind == "positive":
            return self._uniform(0, 2 * 4**turn - 1, shape)
        if kind == "close":
            centre = int(min(max(self._centres[turn % len(self._centres)], lowest), highest))
            return self._uniform(max(centre - USUAL, lowest), min(centre + USUAL, highest), shape)
        if kind in ("wide", "scaled"):  # of any number of bits: for each element, or for all
            bits = max(highest, -lowest - 1).bit_length() + 1
            dropped = self._random.integers(0, bits, shape if kind == "wide" else ())
            return numpy.asarray(self._uniform(lowest, highest, shape) >> dropped)
        is_wide = (highest - lowest) >> 16 and lowest < USUAL and highest > -USUAL
        ends = (max(lowest, -USUAL), min(highest, USUAL)) if is_wide else (lowest, highest)
        return self._uniform(*ends, shape)

    def _uniform(self, lowest: int, highest: int, shape: Sizes) -> Array:
        return numpy.asarray(self._random.integers(lowest, highest, shape, endpoint=True))

    def _from_pool(self, kind: str, turn: int, index: int, shape: Sizes) -> Array:
        """Even turns go through the values one after another. Odd ones repeat one or two."""
        pool, size = self._pool(kind, index), math.prod(shape)
        if turn % 2:
            return numpy.asarray(
                self._random.choice(self._random.choice(pool, 1 + turn % 4 // 2), shape)
            )
        taken = numpy.tile(numpy.roll(pool, -(turn // 2 * size)), size // pool.size + 1)[:size]
        return self._random.permutation(taken).reshape(shape)

    def _pool(self, kind: str, index: int) -> Array:
        if (kind, index) not in self._pools:
            domain = self.domains[index]
            with numpy.errstate(all="ignore"):
                of_type = _float_pool if is_float(domain.element) else _integer_pool
                pool = of_type(kind, domain, self._constants)
            # Each input meets the values in an order of its own.
            self._pools[kind, index] = self._random.permutation(pool) if index else pool
        return self._pools[kind, index]


def _float_pool(kind: str, domain: Domain, constants: Sequence[Scalar]) -> Array:
    element = domain.element
    largest, smallest = elements.LARGEST_FLOAT[element], elements.SMALLEST_NORMAL[element]
    if kind == "ties":
        return numpy.array(_TIES)
    if kind == "non-finite":
        return numpy.array([math.nan, math.inf, -math.inf, -0.0, 0.0])
    if kind == "limits":
        ends = [end for end in domain.bounds if math.isfinite(end)]
        return numpy.array([*ends, largest, -largest, smallest, -smallest, largest / 2, 0, 1, -1])
    if kind == "round":
        halves = [sign * (2.0**bits - 0.5) for bits in _BITS for sign in (1, -1)]
        decimals = [tenths / 10 for tenths in (1, 3, 6, 7, 9, 11, 12, 23, 35, 57, -3, -7, -29)]
        values = numpy.array([*decimals, 0.07, 0.29, 0.57, 4.35, 3, 10, 100, 1000, 1e5, *halves])
    else:
        exact = numpy.array([*constants, 0], float)
        step = numpy.maximum(abs(exact), math.sqrt(smallest))
        step *= 2.0 ** (1 - elements.SIGNIFICANT_BITS[element]) if element != "f64" else 2.0**-30
        step[exact == 0] = math.sqrt(smallest) if smallest < 1e-30 else smallest
        near = [exact, exact + step, exact - step, -exact, exact + 1, exact - 1, exact * 2]
        values = numpy.stack(near, 1).ravel()
    return numpy.array(list(dict.fromkeys(values[abs(values) <= largest])))


def _integer_pool(kind: str, domain: Domain, constants: Sequence[Scalar]) -> Array:
    lowest, highest = _integer_range(domain)
    if kind == "limits":
        centres = [lowest, highest, 0, lowest // 2, highest // 2]
        centres += [domain.usable.highest] if domain.usable else []
    elif kind == "round":
        centres = [sign << bits for bits in _BITS for sign in (1, -1)] + [60, 1000, 86400]
    elif kind == "constants":
        centres = [sign * round(each) for each in constants for sign in (1, -1)]
        # A division is a product with the reciprocal, which steps at each multiple.
        for period in [round(1 / abs(each)) for each in constants if 1e-9 < abs(each) < 1][:2]:
            last = min(highest, 1 << 24) // period
            centres += [
                period * count for step in range(_MULTIPLES) for count in (step, last - step)
            ]
    else:
        centres = [1]
    values = (centre + step for centre in [*centres, 0] for step in (0, 1, -1))
    inside = [each for each in dict.fromkeys(values) if lowest <= each <= highest]
    return numpy.array(inside or [lowest, highest])


def _integer_range(domain: Domain) -> tuple[int, int]:
    if is_float(domain.element):  # on its way to an index
        lowest, highest = -USUAL, USUAL
    else:
        lowest, highest = range_of(domain.element)
        lowest += domain.element == "i4"  # TOSA's has no -8
    lowest = math.ceil(min(max(lowest, domain.bounds.lowest), highest))
    return lowest, math.floor(max(lowest, min(highest, domain.bounds.highest, (1 << 63) - 1)))


def _nearest_within(centre: float, domain: Domain) -> float:
    """Where bounds exclude a centre, the one of them that is farther from zero takes its place."""
    lowest, highest = domain.bounds
    ends = [end for end in domain.bounds if math.isfinite(end)]
    if lowest <= centre <= highest or not ends:
        return centre
    return abs(centre) * numpy.sign(lowest + highest) if len(ends) == 1 else max(ends, key=abs)


def _within(random: numpy.random.Generator, values: Array, domain: Domain) -> Array:
    """The values in the domain's type, with others in place of those that it does not allow."""
    largest = elements.LARGEST_FLOAT[domain.element]
    lowest, highest = max(domain.bounds.lowest, -largest), min(domain.bounds.highest, largest)
    if domain.element == elements.SCALE:
        lowest = max(lowest, elements.SMALLEST_NORMAL[elements.SCALE])
    below, above = values < lowest, values > highest
    if (lowest, highest) == (-largest, largest):
        if (below | above).any():
            values = numpy.where(numpy.isinf(values), values, values.clip(lowest, highest))
        return stored(values, domain.element)
    # A value is mirrored at the bound that it passes, which keeps values close together.
    mirrored = numpy.where(
        below, 2 * lowest - values, numpy.where(above, 2 * highest - values, values)
    )
    is_inside = (lowest <= mirrored) & (mirrored <= highest)
    share = random.random(values.shape)
    values = numpy.where(is_inside, mirrored, lowest * (1 - share) + highest * share)
    array = stored(values.clip(lowest, highest), domain.element)
    is_rounded_out = (array.astype(float) < lowest) | (array.astype(float) > highest)
    middle = numpy.asarray(lowest / 2 + highest / 2).astype(dtype_of(domain.element))
    return numpy.where(is_rounded_out, numpy.nextafter(array, middle), array)


def _is_extreme(kind: str, array: Array, domain: Domain) -> bool:
    is_stated = domain.is_stated and domain.bounds.magnitude < math.inf
    if not is_float(domain.element) or domain.constant is not None or is_stated:
        return False
    if kind == "limits":
        return True
    magnitudes = abs(widened(array))
    limit = math.sqrt(min(elements.LARGEST_FLOAT[domain.element], elements.LARGEST_FLOAT["f32"]))
    return bool(((magnitudes > limit) & (magnitudes < math.inf)).any())
