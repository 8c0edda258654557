"""Integers that need not fit i32, as only their low 32 bits count.

That is so for a product that is masked or cast down, as in a hash, and for what ends only as an
index, which must lie within its table however it is held.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ...dialect import families
from ...dialect.analysis import Analysis
from ...dialect.view import signature_of
from ...ir import Graph, Operation, Value, elements, walk

# The low 32 bits of their results follow from those of their data, and they may wrap round.
_WRAPPING = (
    *families.MOVING,
    "mul",
    "logical_left_shift",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "bitwise_not",
)
# The same, but TOSA gives no result where these overflow.
_ON_THE_WAY = (*families.MOVING, "add", "sub", "mul", "negate", "reduce_sum", "matmul", "cast")

_IsHarmless = Callable[[Value, Operation, set[Value]], bool]


def only_indices(graph: Graph, analysis: Analysis) -> set[Value]:
    return _with_harmless_users(graph, partial(_leads_to_an_index, graph, analysis))


def only_low_bits(graph: Graph, analysis: Analysis) -> set[Value]:
    def wraps(operation: Operation) -> bool:
        is_shifted = operation.operator == "mul" and analysis.bounds(operation.operands[-1]) != (
            0,
            0,
        )
        return operation.operator in _WRAPPING and not is_shifted

    def is_harmless(value: Value, user: Operation, found: set[Value]) -> bool:
        if user.operator == "cast":
            return 1 < (elements.integer_bits(user.results[0].type.element) or 0) <= 32
        if not wraps(user) or (user.operator in families.SHIFTS and value is user.operands[1]):
            return False
        return user.results[0] in found or _masks(user, value, analysis)

    return {
        each for each in _with_harmless_users(graph, is_harmless) if wraps(graph.producers[each])
    }


def _masks(operation: Operation, value: Value, analysis: Analysis) -> bool:
    others = (each for each in operation.operands if each is not value)
    has_mask = any(analysis.bounds(each).within(0, (1 << 31) - 1) for each in others)
    return operation.operator == "bitwise_and" and has_mask


def _with_harmless_users(graph: Graph, is_harmless: _IsHarmless) -> set[Value]:
    found: set[Value] = set()
    for operation in reversed(list(walk(graph.roots))):
        for value in operation.results:
            is_wide = (elements.integer_bits(value.type.element) or 0) >= 32
            users = graph.users.get(value, ()) if is_wide else ()
            if users and all(each.results and is_harmless(value, each, found) for each in users):
                found.add(value)
    return found


def _leads_to_an_index(
    graph: Graph, analysis: Analysis, value: Value, user: Operation, found: set[Value]
) -> bool:
    if (signature := signature_of(user.form)) is None:
        return False
    roles = {
        name
        for name, each in zip(signature.arguments, user.operands, strict=False)
        if each is value
    }
    if roles == {"indices"}:
        return True
    if user.operator in families.COMPARISONS:
        selects = graph.users.get(user.results[0], ())
        return all(
            _only_shifts(each, value, analysis) and each.results[0] in found for each in selects
        )
    return user.operator in _ON_THE_WAY and user.results[0] in found


def _only_shifts(select: Operation, index: Value, analysis: Analysis) -> bool:
    """As where a negative index counts from the end. A guard, which replaces one, does more."""

    def is_near(choice: Value) -> bool:
        producer = analysis.producers.get(choice)
        if choice is index or producer is None or producer.operator not in ("add", "sub"):
            return choice is index
        offsets = [each for each in producer.operands if each is not index]
        return len(offsets) == 1 and analysis.bounds(offsets[0]).magnitude < 1 << 30

    return select.operator == "select" and all(map(is_near, select.operands[1:]))
