"""Looks for inputs on which two functions differ."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle, islice

import numpy

from ..dialect.view import products_of
from ..ir import Operation, walk
from .domains import Domain
from .listeners import Progress
from .pairs import Difference, NoResultError, Pair, element_at
from .runner import MOST_ITERATIONS
from .sampling import HALVINGS, KINDS, Draw, Sampler, Sizes, constants_of

_SIZINGS: tuple[Sizes, ...] = ((2, 3), (2,), (3, 2), (1,), (3,))  # for dynamic dimensions
_LARGER_SIZES = (4, 8, 16, 32, 64, 224)  # for a graph that takes none of those
_FEWEST_ITERATIONS = 1000  # that a loop gets on hostile data

# Work is counted in elements, and each operation costs some besides.
_OVERHEAD = 1 << 12
_PRODUCTS_PER_ELEMENT = 64  # as BLAS makes them
_SMALL_WORK = 1 << 22
_ROUNDS_IF_SMALL = 3
_MOST_EXTRA_TURNS = 40


def work_of(operations: Sequence[Operation]) -> int:
    """Of one run."""
    forms = [each.form for each in walk(operations)]
    sizes = (type.size or 1 for form in forms for type in form.result_types)
    return (
        sum(sizes) + sum(map(products_of, forms)) // _PRODUCTS_PER_ELEMENT + _OVERHEAD * len(forms)
    )


class Search:
    """A small function gets several rounds of every kind of data, and a large one gets one."""

    def __init__(self, pair: Pair, domains: Sequence[Domain], kinds: Sequence[str] = KINDS) -> None:
        graphs = pair.before.runner.graph, pair.after.runner.graph
        self._pair = pair
        self._kinds = kinds
        self._sampler = Sampler(domains, constants_of(*graphs))
        self._is_small = work_of(graphs[0].roots) <= _SMALL_WORK

    def run(
        self, most_draws: int | None = None, progress: Progress | None = None
    ) -> Difference | None:
        """Inputs on which the earlier function fails no REQUIRE are preferred.

        Raises TosaInputError if the functions cannot be run.
        """
        turns = (_ROUNDS_IF_SMALL, _MOST_EXTRA_TURNS) if self._is_small else (1, 0)
        plan = [each for each in self._sampler.plan(*turns) if each[0] in self._kinds][:most_draws]
        sizings, difference = self._probe()
        for done, ((kind, turn), sizes) in enumerate(zip(plan[1:], cycle(sizings)), 1):
            if difference and (difference.is_clean or not self._is_small):
                break
            if progress:
                progress(done / len(plan))
            found = self._on(self._sampler.draw(kind, turn, sizes))
            difference = found if found and (found.is_clean or not difference) else difference
        return difference

    def _probe(self) -> tuple[list[Sizes], Difference | None]:
        """Runs ordinary data, to learn which sizes and indices the earlier function takes."""
        is_dynamic = any(None in each.shape for each in self._sampler.domains)
        taken: list[Sizes] = []
        refusals = []
        for sizes in [*_SIZINGS, *self._larger_sizings()] if is_dynamic else [(1,)]:
            if taken and sizes not in _SIZINGS:
                break
            try:
                if difference := self._on_ordinary_data(sizes):
                    return [sizes], difference
            except NoResultError as refusal:
                if self._pair.broken_rules[-1] == "run-limit":  # other data may end a loop
                    self._limit_loops(0)
                    return [*taken, sizes], None
                refusals.append(refusal)
            else:
                taken.append(sizes)
        if not taken:
            raise refusals[0]
        self._limit_loops(max(self._pair.before.runner.repeats.values(), default=0))
        return taken, None

    def _on_ordinary_data(self, sizes: Sizes) -> Difference | None:
        sampler = self._sampler
        has_indices = any(each.usable and each.usable.is_index for each in sampler.domains)
        for sampler.halvings in HALVINGS if has_indices else [0]:
            difference = self._pair.on(sampler.draw("ordinary", 0, sizes))
            if difference or "index-range" not in self._pair.broken_rules:
                return difference
        sampler.halvings = 0
        return None

    def _larger_sizings(self) -> list[Sizes]:
        types = (each.type for op in walk([self._pair.before.function]) for each in op.operands)
        static = dict.fromkeys(size for each in types for size in each.shape or () if size)
        sizes = dict.fromkeys([*islice(static, 8), *_LARGER_SIZES])
        return [sizing for size in sizes if size > 3 for sizing in ((size,), (1, size, size, size))]

    def _limit_loops(self, usual: int) -> None:
        """A count of two thousand million would take the run to its limit each time."""
        most = min(MOST_ITERATIONS, max(_FEWEST_ITERATIONS, 4 * usual))
        self._pair.before.runner.most_repeats = most
        self._pair.after.runner.most_repeats = min(MOST_ITERATIONS, 20 * most)

    def _on(self, draw: Draw) -> Difference | None:
        try:
            difference = self._pair.on(draw)
        except NoResultError:
            return None
        return difference and (difference if difference.is_clean else self._cleaned(difference))

    def _cleaned(self, difference: Difference) -> Difference:
        """If it can, the same difference on inputs that hold only the elements at its place."""
        draw, at = difference.draw, difference.mismatch and difference.mismatch.at
        arrays = [
            each
            if (element := element_at(each, at or ())) is None
            else numpy.full_like(each, element)
            for each in draw.arrays
        ]
        try:
            found = self._pair.on(draw._replace(arrays=arrays)) if at else None
        except NoResultError:
            return difference
        return found if found and found.is_clean else difference
