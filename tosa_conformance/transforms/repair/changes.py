"""What a repair changed, for the user to read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

from ...dialect.bounds import Bounds
from ...ir import FUNCTIONS, FunctionType, Graph, Location, Operation, Value
from ...ir.graph import ends_of, is_public, only_entry
from ...ir.messages import counted
from ...validator.options import Safety
from ...validator.report import text
from ..fix_pass import PassRecord
from ..fixes import FIXES

if TYPE_CHECKING:
    from .passes import Passes

InputLimits = tuple[tuple[float, float] | None, ...]


_MANY_TIMES = 10


@dataclass(frozen=True)
class Change:
    """What one fix did, to `count` operations. `location` is in the input.

    Where it replaced them, they `became` so many, constants aside, with about `work_ratio` times
    the work.
    """

    fix: str
    safety: Safety
    description: str
    assumption: str | None
    count: int
    location: Location
    became: int | None = None
    work_ratio: float | None = None


def changes_of(passes: Passes) -> tuple[Change, ...]:
    return (*_signature_changes(passes), *_fix_changes(passes))


def input_limits_of(passes: Passes) -> InputLimits:
    record = reduce(PassRecord.plus, passes.records.values(), PassRecord())
    return by_position(passes.graph, record.input_limits)


def by_position(graph: Graph, ranges: Mapping[Value, Bounds]) -> InputLimits:
    entry = only_entry(graph)
    limits = map(ranges.get, ends_of(entry)[0] if entry else ())
    return tuple(each and (each.lowest, each.highest) for each in limits)


def in_words(limits: InputLimits) -> str:
    def shown(number: float) -> str:
        return f"{number:,}".removesuffix(".0")

    stated = ((index, " to ".join(map(shown, ends))) for index, ends in enumerate(limits) if ends)
    return " and ".join(f"input {index} is {words}" for index, words in stated)


def _signature_changes(passes: Passes) -> Iterator[Change]:
    for function, before in passes.rewriter.edits.changed.items():
        old, new = before.form.function_type, function.form.function_type
        if function.name in FUNCTIONS and old and new and old != new:
            is_equivalent = _takes_the_same(old, new, is_public(function))
            safety = Safety.EQUIVALENT if is_equivalent else Safety.ASSUMING
            description = f"@{function.form.symbol} is now {new}; it was {old}"
            yield Change("signature", safety, description, None, 1, passes.graph.locate(function))


def _takes_the_same(old: FunctionType, new: FunctionType, has_other_callers: bool) -> bool:
    """Whether only the shapes have changed, and no caller is left out by that."""
    pairs = zip(old.inputs + old.results, new.inputs + new.results, strict=True)
    inputs = zip(old.inputs, new.inputs, strict=True)
    is_specialised = any(was.size is None and was.shape != now.shape for was, now in inputs)
    has_same_types = all(was.element == now.element for was, now in pairs)
    return has_same_types and not (is_specialised and has_other_callers)


def _fix_changes(passes: Passes) -> Iterator[Change]:
    for id, record in passes.records.items():
        fix, limits = FIXES[id], by_position(passes.graph, record.input_limits)
        ranges = None if record.changes_results else in_words(limits)
        safety = Safety.ASSUMING if record.is_assuming else fix.safety
        is_replacement = bool(record.old_cost.work)
        yield Change(
            id,
            Safety.APPROXIMATE if record.changes_results else safety,
            fix.description,
            "; ".join(filter(None, [fix.assumption, ranges, *record.remarks])) or None,
            len(record.rewritten),
            _best_location(passes.graph, list(record.rewritten)),
            became=record.new_cost.operations if is_replacement else None,
            work_ratio=record.new_cost.work / record.old_cost.work if is_replacement else None,
        )


def _best_location(graph: Graph, operations: list[Operation]) -> Location:
    """The first with a line of the user's, among the first few."""
    locations = [graph.locate(operation) for operation in operations[:32]]
    return next((each for each in locations if each.frames), locations[0])


def render_changes(changes: tuple[Change, ...]) -> Iterator[text.Line]:
    for change in changes:
        place = text.lead(change.location)
        yield [
            (f"{place}: " if place else "", "bold"),
            ("fixed: ", "bold green"),
            (change.description, "bold"),
            (f" [{change.fix}]", "dim"),
        ]
        if change.fix != "signature":
            became = "" if change.became in (None, change.count) else f", now {change.became}"
            affected = f"{counted(change.count, 'operation')}{became} ({change.safety})"
            yield text.labelled("affects", affected)
        if (change.work_ratio or 0) >= _MANY_TIMES:
            yield text.labelled("warning", f"this is about {change.work_ratio:.0f} times the work")
        if change.assumption:
            yield text.labelled("assumes", change.assumption)
        yield []
