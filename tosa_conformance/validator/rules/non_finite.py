"""A NaN or an infinity that constants alone make, and that reaches a result whatever the inputs."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...dialect import families
from ...dialect.analysis import Analysis
from ...ir import CALLS, RETURNS, Finding, Graph, Operation, Value, elements
from ...ir.attributes import plain
from ...ir.graph import callers_of, is_public, passed_on

_LARGEST_READ = 1 << 12  # elements; more are weights, which a check does not read

MAKING_NON_FINITE = frozenset(
    f"tosa.{name}"
    for name in (*families.FLOAT_ONLY, "add", "sub", "mul", "cast", "reduce_sum", "reduce_product")
)
_KEEPING_INFINITY = frozenset(
    {
        *(*families.CONVOLUTIONS, *families.MATMULS, *families.AVERAGE_POOLS, *families.LAYOUT),
        *("abs", "add", "cast", "ceil", "cos", "floor", "identity", "log", "mul", "negate"),
        *("reduce_product", "reduce_sum", "sin", "sub"),
    }
    - {"slice"}
)
_KEEPING_NAN = _KEEPING_INFINITY.union(
    families.FLOAT_ONLY, set(families.CHOOSING) - set(families.MOVING)
)


def non_finite_finding(message: str) -> Finding:
    hint = "Keep its operands in range: add an epsilon, clamp them, or compute in a wider type."
    return Finding("non-finite-value", message, hint)


def non_finite_constants(graph: Graph, analysis: Analysis) -> Iterator[tuple[Operation, Finding]]:
    for result in _folding_to_any_float(graph, analysis):
        operation, made = graph.producers[result], _non_finite(analysis, result)
        if not made or any(_non_finite(analysis, each) for each in operation.operands):
            continue
        has_nan = any(map(math.isnan, made))
        if _reaches_a_result(graph, analysis, result, has_nan):
            what = "nan" if has_nan else made[0]
            yield (
                operation,
                non_finite_finding(f"it makes {what} from constants, which reaches a result"),
            )


def _folding_to_any_float(graph: Graph, analysis: Analysis) -> Iterator[Value]:
    """The values computed from small constants whose bounds do not show them to be finite.

    This goes through every operation, so most must leave it at the first test.
    """
    small: set[Value] = set()
    for value, operation in graph.producers.items():
        if small.issuperset(operation.operands) and _is_small(graph, value):
            may_make = operation.operands and operation.form.name in MAKING_NON_FINITE
            if may_make and elements.is_float(value.type.element) and not analysis.is_finite(value):
                if analysis.constant(value) is None:
                    continue  # nor can what follows from it be folded
                yield value
            small.add(value)


def _is_small(graph: Graph, value: Value) -> bool:
    if (value.type.size or 0) <= _LARGEST_READ:
        return True
    data = graph.producers[value].form.data
    return data is not None and data.is_splat


def _non_finite(analysis: Analysis, value: Value) -> list[float]:
    is_float = elements.is_float(value.type.element)
    constant = analysis.constant(value) if is_float else None
    return [each for each in (constant and constant.values()) or () if not math.isfinite(each)]


def _reaches_a_result(graph: Graph, analysis: Analysis, start: Value, is_nan: bool) -> bool:
    """Whether a non-finite value gets to a result. From a call it returns to that call alone."""
    pending: list[tuple[Value, Operation | None]] = [(start, None)]  # with the call that it is in
    entered_from: dict[Operation, Operation | None] = {}
    seen = set()
    while pending:
        if (step := pending.pop()) in seen:
            continue
        seen.add(step)
        value, call = step
        for user in graph.users.get(value, ()):
            if user.name in CALLS:
                entered_from.setdefault(user, call)
                pending += [(argument, user) for argument in passed_on(graph, user, value)]
            elif user.name in RETURNS:
                function = graph.parents.get(user)
                callers = callers_of(graph, function) if function else []
                if call is None and (function is None or is_public(function) or not callers):
                    return True
                for caller in [call] if call else callers:
                    pairs = zip(user.operands, caller.results, strict=False)
                    outer = entered_from.get(caller)
                    pending += [(result, outer) for returned, result in pairs if returned is value]
            else:
                kept = (each for each in user.results if _is_kept(graph, analysis, each, is_nan))
                pending += [(result, call) for result in kept]
    return False


def _is_kept(graph: Graph, analysis: Analysis, result: Value, is_nan: bool) -> bool:
    """Whether a result is not finite, given that an operand of its operation is not."""
    if analysis.sources[result] and _is_small(graph, result):
        return bool(_non_finite(analysis, result))
    return _keeps(graph.producers[result], is_nan)


def _keeps(user: Operation, is_nan: bool) -> bool:
    ignores_nan = plain(user.form.attributes.get("nan_mode")) == "IGNORE"
    gives_floats = elements.is_float(user.results[0].type.element)
    keeping = _KEEPING_NAN if is_nan and not ignores_nan else _KEEPING_INFINITY
    return gives_floats and user.operator in keeping
