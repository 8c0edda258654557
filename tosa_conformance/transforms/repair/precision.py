"""Runs each island of retyped floats whole, as it was and as it is, on hostile data."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from ...dialect.bounds import Bounds
from ...dialect.kernels.step import Step, dtype_of
from ...interpreter.domains import Domain, shared_domains
from ...interpreter.listeners import FaultTracer
from ...interpreter.noise import has_a_threshold, rounds
from ...interpreter.pairs import Difference, Pair, RangeTracer, inputs_in_words
from ...interpreter.runner import Runner
from ...interpreter.sampling import KINDS, Draw
from ...interpreter.search import Search
from ...interpreter.tolerance import CoarseTolerance, NarrowingTolerance, Side, WideningTolerance
from ...ir import CALLS, Operation, Value, elements, walk
from ...ir.graph import callers_of, ends_of, functions_by_name, is_public, only_entry
from ...ir.messages import TosaInputError, listed
from ..fix_pass import FixPass, within_both
from ..islands import Member
from ..narrowing import LARGEST_ROUNDED
from ..narrowing.scenarios import Facts, Limits, Scenario, of_type
from ..rewriter import Snapshot
from .parts import Part, PassDiff, contents_of, excerpt
from .seeded import Tally

_ROOM = 1 << 27  # bytes of an island's weights that stay decoded
_MAGNITUDES = (1 << 24, 1 << 20, 1 << 16, 10_000, 1000, 100, 10, 1)  # of suggested ranges
_MODERATE = 1024  # up to here, rounding an input to f32 keeps four decimals
_F32 = Bounds(-elements.LARGEST_FLOAT["f32"], elements.LARGEST_FLOAT["f32"])


class _Island(NamedTuple):
    """As it was and as it is. `inputs` are the graph's values that enter it."""

    old: Side
    new: Side
    inputs: list[Value]
    operations: list[Operation]  # that stand or fall with it
    outline: Hashable


class PrecisionCheck:
    """Of one pass. The graph is as the pass has left it."""

    def __init__(self, fix_pass: FixPass, diff: PassDiff, tally: Tally) -> None:
        self._fix_pass, self._diff, self._tally = fix_pass, diff, tally
        self._facts = Facts(fix_pass.graph, fix_pass.analysis)
        self._unstated = Scenario(self._facts, {})
        self._known: dict[Hashable, str | None] = {}
        self._refused: list[_Island] = []

    def refusals(self) -> Iterator[tuple[list[Operation], str]]:
        scenario = Scenario(self._facts, self._fix_pass.input_ranges)
        for island in self._islands():
            if reason := self._reason_against(island, scenario):
                self._refused.append(island)
                yield island.operations, reason
            else:
                self._tally.run += 1

    def suggested_ranges(self, known: Limits) -> dict[Value, Bounds] | None:
        """The widest of a few, inside those that are `known`, on which no island differs."""
        entry = only_entry(self._fix_pass.graph)
        inputs = [
            each for each in (ends_of(entry)[0] if entry else ()) if each.type.element != "i1"
        ]
        candidates = (
            Bounds(low, size) for size in _MAGNITUDES for low in (-size, 0, 1) if low < size
        )
        for ends in candidates if inputs else ():
            ranges = within_both(known, {each: ends.intersection(of_type(each)) for each in inputs})
            is_a_point = any(
                low == high
                for each, (low, high) in ranges.items()
                if known.get(each) != (low, high)
            )
            if not is_a_point and self._agree_within(ranges):
                for input in (each for each in inputs if each not in known):
                    without = {each: ends for each, ends in ranges.items() if each is not input}
                    ranges = without if self._agree_within(without) else ranges
                return ranges
        return None

    def _agree_within(self, ranges: Limits) -> bool:
        if any(lowest > highest for lowest, highest in ranges.values()):
            return False
        scenario = Scenario(self._facts, ranges)
        return not any(self._reason_against(each, scenario) for each in self._refused)

    def _islands(self) -> Iterator[_Island]:
        """One that reaches into a region or a call is run with all that is around it."""
        spanning: list[Operation] = []
        for operations in _joined(self._fix_pass.record.islands, self._diff.before):
            if any(each.regions or each.name in (*CALLS, "tosa.yield") for each in operations):
                spanning += operations
            elif (part := _as_part(operations, self._diff)).old.outputs:
                old, new = (Side(Runner(graph, _ROOM), each) for graph, each in part.as_functions())
                outline = part.old.outline(part.inputs), part.new.outline(part.inputs)
                yield _Island(old, new, part.inputs, operations, outline)
        if spanning:
            earlier, graph = self._diff.before.copy_of_graph(), self._fix_pass.graph
            runners = Runner(earlier, _ROOM), Runner(graph, _ROOM)
            for copy in functions_by_name(earlier).values():
                if is_public(copy) or not callers_of(earlier, copy):
                    old, new = Side(runners[0], copy), Side(runners[1], copy.place)
                    yield _Island(old, new, ends_of(copy.place)[0], spanning, copy)

    def _reason_against(self, island: _Island, scenario: Scenario) -> str | None:
        analysis = self._fix_pass.analysis
        constants = [
            analysis.constant(each) if analysis.sources[each] else None for each in island.inputs
        ]
        known = [(scenario.bounds(each), self._unstated.bounds(each)) for each in island.inputs]
        key = (island.outline, *known, *map(contents_of, constants))
        if key not in self._known:
            try:
                self._known[key] = self._search(island, self._domains(island, scenario))
            except TosaInputError as error:
                self._known[key] = f"it cannot be run to see what changes: {error.cause}"
        return self._known[key]

    def _domains(self, island: _Island, scenario: Scenario) -> list[Domain]:
        analysis, graph = self._fix_pass.analysis, island.old.runner.graph
        domains = shared_domains(graph, island.old.function, island.new.function)
        decides = any(map(has_a_threshold, walk(graph.roots)))
        for index, (value, argument) in enumerate(
            zip(island.inputs, ends_of(island.old.function)[0], strict=True)
        ):
            constant = analysis.constant(value) if analysis.sources[value] else None
            array = constant.numpy() if constant else None
            ends = scenario.bounds(value)
            is_stated = ends != self._unstated.bounds(value)
            # Through many layers, intervals grow far beyond what the values do.
            is_stated &= value not in analysis.producers or ends.magnitude < math.sqrt(_F32.highest)
            domain = domains[index]._replace(
                bounds=domains[index].bounds.intersection(ends),
                is_finite=is_stated and ends.magnitude < math.inf,
                constant=None if array is None else array.astype(dtype_of(value.type.element)),
                is_stated=is_stated,
            )
            # An input has digits that the new signature drops, and at a threshold they all count.
            if argument.type.element == "f64" and not (decides and _is_moderate(ends)):
                if not ends.within(*_F32) and is_stated and ends.magnitude < math.inf:
                    raise TosaInputError(f"an input can hold {ends.magnitude:g}, which f32 cannot")
                domain = domain._replace(element="f64", bounds=ends.intersection(_F32))
            domains[index] = domain
        return domains

    def _search(self, island: _Island, domains: list[Domain]) -> str | None:
        for pair, kinds in _comparisons(island, domains):
            if reason := self._search_each_region(pair, domains, kinds):
                return reason
            if not pair.draws:
                raise TosaInputError("it has no predictable result on any data tried")
            self._tally.largest = max(self._tally.largest, pair.largest_share)
        return None

    def _search_each_region(
        self, pair: Pair, domains: list[Domain], kinds: Sequence[str]
    ) -> str | None:
        """A region that no data reaches is entered by force, as the user's data may reach it."""
        pending: list[dict[Operation, int]] = [{}]
        tried: set[tuple[Operation, int]] = set()
        for forced in pending:
            with _entering(pair, forced):
                if difference := Search(pair, domains, kinds).run():
                    owners = listed(map(self._fix_pass.name_of, forced)) if forced else ""
                    suffix = f", if {owners} goes the other way" if forced else ""
                    return self._in_words(pair, difference) + suffix
            regions = [each for each in self._unreached(pair) if each not in tried]
            pending += [forced | {owner: position} for owner, position in regions]
            tried.update(regions)
        for owner, _ in self._unreached(pair):
            raise TosaInputError(f"no data gets through {self._fix_pass.name_of(owner)}")
        return None

    def _unreached(self, pair: Pair) -> list[tuple[Operation, int]]:
        """Without the branches that constants rule out."""
        sources = self._fix_pass.analysis.sources
        return [
            (owner, position)
            for side, owner, position in pair.unreached()
            if side is pair.after
            and not (owner.operator == "cond_if" and sources[owner.operands[0]])
        ]

    def _in_words(self, pair: Pair, difference: Difference) -> str:
        operation = pair.located(difference).operation
        copied = operation.place if isinstance(operation.place, Operation) else operation
        where = self._fix_pass.name_of(copied) if copied in self._diff.after.states else "a cast"
        message = difference.message.split(" ", 2)[2] if difference.mismatch else difference.message
        what = f"a value {message}" if difference.mismatch else message
        what += inputs_in_words(pair.before.function, difference)
        return f"f32 changes results, from {where} on: {what}"


def _comparisons(island: _Island, domains: list[Domain]) -> Iterator[tuple[Pair, Sequence[str]]]:
    """Each with the kinds of data that it gets."""
    old, new = island.old, island.new
    if (old.elements - new.elements).keys().isdisjoint(("bf16", "f16")):
        has_ranges = any(each.is_stated for each in domains)
        yield Pair(old, new, NarrowingTolerance(old, has_ranges=has_ranges)), KINDS
    else:
        yield _WidenedPair(old, new, CoarseTolerance(old)), ("ordinary", "equal")
        yield _WidenedPair(old, new, WideningTolerance(old, moves_casts=True)), KINDS


@contextmanager
def _entering(pair: Pair, regions: dict[Operation, int]) -> Iterator[None]:
    """The owners are the later graph's. The earlier one is a copy, whose places are those."""
    earlier, later = pair.before.runner, pair.after.runner
    copies = (each for each in walk(earlier.graph.roots) if each.regions and each.place in regions)
    earlier.forced, later.forced = {each: regions[each.place] for each in copies}, regions
    try:
        yield
    finally:
        earlier.forced, later.forced = {}, {}


class _WidenedPair(Pair):
    """What overflowed or underflowed in the small type need not do so again."""

    def _tracer(self, side: Side, draw: Draw) -> FaultTracer:
        if side is self.after:
            return super()._tracer(side, draw)
        return RangeTracer(_may_round, LARGEST_ROUNDED)


def _may_round(step: Step) -> bool:
    return rounds(step) or (step.name == "cast" and elements.is_float(step.element))


def _is_moderate(ends: Bounds) -> bool:
    return ends.magnitude <= _MODERATE and ends.highest - ends.lowest >= ends.magnitude / 100


def _joined(islands: Sequence[Sequence[Member]], before: Snapshot) -> list[list[Operation]]:
    """Their operations. Islands that touch are one, as the casts between them are gone."""
    operations = [[each for each in island if isinstance(each, Operation)] for island in islands]
    groups = {each: group for group in operations for each in group}
    for operation in groups:
        for producer in map(before.producers.get, before.states[operation].operands):
            if producer in groups and groups[producer] is not groups[operation]:
                smaller, larger = sorted((groups[producer], groups[operation]), key=len)
                larger += smaller
                groups.update(dict.fromkeys(smaller, larger))
    return list({id(each): each for each in groups.values()}.values())


def _as_part(operations: list[Operation], diff: PassDiff) -> Part:
    """From what enters these operations to what others take from them."""
    before, after, members = diff.before, diff.after, set(operations)
    made = {value for each in operations for value in before.states[each].results}
    exits: dict[Value, Value] = {}
    for value in (value for each in operations for value in before.states[each].results):
        for user in diff.users_before.get(value, ()):
            if user not in members and user in after.states:
                position = list(before.states[user].operands).index(value)
                exits.setdefault(value, after.states[user].operands[position])
        if before.producers[value].operator in ("floor", "ceil") and value in after.types:
            exits.setdefault(value, value)  # no later step may blur what is off by one

    def is_inside(snapshot: Snapshot, value: Value) -> bool:
        producer = snapshot.producers.get(value)
        data = snapshot.states[producer].form.data if producer else None
        if data and not data.is_missing:
            return True
        return producer is not None and not data and (value in made or value not in before.types)

    inputs: dict[Value, None] = {}
    old = excerpt(before, list(exits), inputs, partial(is_inside, before))
    new = excerpt(after, list(exits.values()), inputs, partial(is_inside, after))
    return Part(old, new, list(inputs), None)
