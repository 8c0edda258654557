"""The roundings to bf16 or f16 that a graph plainly relies on, and that widening must keep."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...dialect import families
from ...dialect.analysis import Analysis
from ...ir import Graph, Operation, Value, elements


def rounds_to(operation: Operation, element: str) -> bool:
    is_computed = len(operation.results) == 1 and operation.operands and not operation.regions
    is_small = is_computed and operation.results[0].type.element == element
    return bool(is_small and operation.operator and operation.operator not in families.NOT_ROUNDING)


def is_relied_on(operation: Operation, graph: Graph, analysis: Analysis) -> bool:
    """Whether a threshold meets the rounded value as it is, or a cast is there to round."""
    (result,), source = operation.results, operation.operands[0]
    if operation.operator == "cast" and source.type.element in (result.type.element, "i1", "i8"):
        return False
    users = list(_first_to_compute_with(result, graph))
    if any(_is_a_threshold(user, analysis) for user in users):
        return True
    if operation.operator != "cast":
        return False
    # The unrounded value may meet the rounded one, as where a number is split in two.
    is_shared = any(
        user.operator != "cast" or user.results[0].type.element != result.type.element
        for user in graph.users[source]
    )
    # No later rounding hides this one if it is cast back, or leaves its block.
    return is_shared or any(
        user.operator in ("", "cast", "yield") or user.regions for user in users
    )


def _first_to_compute_with(value: Value, graph: Graph) -> Iterator[Operation]:
    """Its users, and those behind the operators that round nothing."""
    pending, seen = [value], {value}
    while pending:
        for user in graph.users.get(pending.pop(), ()):
            yield user
            if user.operator in families.NOT_ROUNDING and seen.isdisjoint(user.results):
                pending += user.results
                seen.update(user.results)


def _is_a_threshold(operation: Operation, analysis: Analysis) -> bool:
    """Rounding takes no value across zero, and one that overflows may now be finite."""
    if operation.operator in families.COMPARISONS:
        ends = map(analysis.bounds, operation.operands)
        return not any(low == high and abs(low) in (0, math.inf) for low, high in ends)
    if operation.operator == "cast":
        return (elements.integer_bits(operation.results[0].type.element) or 0) > 1
    return operation.operator in ("floor", "ceil")
