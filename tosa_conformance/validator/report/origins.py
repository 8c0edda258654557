"""Follows a fault back along the data flow to where it enters the graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...ir import CONTROL_FLOW, DATA_ATTRIBUTES, FUNCTIONS, Graph, Location, Operation, Value
from ...ir.findings import carries
from .diagnostics import Origin, OriginKind

_ORDER = {"input": 0, "operation": 1, "constant": 2}


class _Entry(NamedTuple):
    kind: OriginKind
    description: str
    location: Location


class OriginFinder:
    def __init__(self, graph: Graph, locate: Callable[[Operation], Location]) -> None:
        self.graph = graph
        self._locate = locate
        self._located: Mapping[Operation, Location] = {}

    def locate(self, operation: Operation) -> Location:
        return self._located.get(operation) or self._locate(operation)

    def origins(
        self, operations: Mapping[Operation, Location], traits: frozenset[str]
    ) -> tuple[Origin, ...]:
        """Without traits to follow, a fault starts at the operations that have it."""
        self._located = operations
        if traits:
            entries: Iterable[_Entry] = self._trace(list(operations), traits)
        else:
            entries = (_Entry("operation", op.name, place) for op, place in operations.items())

        firsts: dict[Hashable, _Entry] = {}
        counts: Counter[Hashable] = Counter()
        lines: dict[Hashable, Hashable] = {}  # a few frames serve many operations
        for entry in entries:
            place = entry.location
            if (stack := (place.frames, place.name)) not in lines:
                lines[stack] = place.source, place.library_frame
            alike = entry.kind, entry.description, lines[stack]
            firsts.setdefault(alike, entry)
            counts[alike] += 1
        origins = [Origin(*first, count=counts[alike]) for alike, first in firsts.items()]
        origins.sort(key=lambda each: (_ORDER[each.kind], -each.count, each.location.line or 0))
        return tuple(origins)

    def _trace(self, operations: list[Operation], traits: frozenset[str]) -> Iterator[_Entry]:
        pending: list[Operation | Value] = list(reversed(operations))
        seen = set()
        while pending:
            item = pending.pop()
            if item in seen:
                continue
            seen.add(item)
            if isinstance(item, Operation):
                carriers = [value for value in _inputs(item) if carries(value.type, traits)]
                pending += carriers
                if not carriers:
                    yield self._made_by(item)
            elif item in self.graph.producers:
                pending.append(self.graph.producers[item])
            elif (passed := self._passed_in(item)) is not None:
                pending.append(passed)
            else:
                yield self._given_as(item)

    def _made_by(self, operation: Operation) -> _Entry:
        form, location = operation.form, self.locate(operation)
        if form.name in DATA_ATTRIBUTES:
            results = operation.results
            return _Entry("constant", form.name, self._with_frames(location, results))
        description = form.name
        if form.name == "tosa.cast" and form.operand_types and form.result_types:
            description += (
                f" from {form.operand_types[0].element} to {form.result_types[0].element}"
            )
        return _Entry("operation", description, location)

    def _passed_in(self, argument: Value) -> Value | None:
        """The operand that control flow hands to a region's argument."""
        owner, index = self.graph.parameters.get(argument, (None, 0))
        if owner is None or owner.form.name not in CONTROL_FLOW:
            return None
        index += owner.form.name == "tosa.cond_if"  # past the condition
        return owner.operands[index] if index < len(owner.operands) else None

    def _given_as(self, value: Value) -> _Entry:
        if value not in self.graph.parameters:  # it comes from outside what was passed
            return _Entry(
                "input", f"an input, {value.type}", self._with_frames(Location(), [value])
            )
        owner, index = self.graph.parameters[value]
        name = owner.form.attributes.get("sym_name")
        of = f"@{name}" if isinstance(name, str) else owner.form.name
        location = self._with_frames(replace(self.locate(owner), frames=()), [value])
        return _Entry("input", f"input {index} of {of}, {value.type}", location)

    def _with_frames(self, location: Location, values: Iterable[Value]) -> Location:
        """Frontends give no source line to inputs and many constants, so borrow the first use's."""
        for value in () if location.frames else values:
            for user in self.graph.users.get(value, ()):
                frames = self.locate(user).frames
                return replace(location, frames=frames) if frames else location
        return location


def _inputs(operation: Operation) -> Sequence[Value]:
    """A function's signature is at fault because of its arguments."""
    if operation.form.name in FUNCTIONS and operation.regions and operation.regions[0]:
        return operation.regions[0][0].arguments
    return operation.operands
