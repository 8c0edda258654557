"""A NaN or an infinity that constants alone make, and that reaches a result whatever the inputs."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ..analysis import Analysis
from ..graph import Finding, Graph, Operation, Value, elements
from ..graph.attributes import plain
from ..spec import families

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
    for operation in _folding_to_any_float(graph, analysis):
        result = operation.results[0]
        made = _non_finite(analysis, result)
        if not made or any(_non_finite(analysis, each) for each in operation.operands):
            continue
        has_nan = any(map(math.isnan, made))
        if _reaches_a_result(graph, analysis, result, has_nan):
            what = "nan" if has_nan else made[0]
            yield (
                operation,
                non_finite_finding(f"it makes {what} from constants, which reaches a result"),
            )


def _folding_to_any_float(graph: Graph, analysis: Analysis) -> Iterator[Operation]:
    """Those on small constants whose bounds do not show that they are finite.

    This goes through every operation, so most must leave it at the first test.
    """
    small: set[Value] = set()
    for value, operation in graph.producers.items():
        if small.issuperset(operation.operands) and _is_small(graph, value):
            may_make = operation.operands and operation.form.name in MAKING_NON_FINITE
            if may_make and elements.is_float(value.type.element) and not analysis.is_finite(value):
                if analysis.constant(value) is None:
                    continue  # nor can what follows from it be folded
                yield operation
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
    pending, seen = [start], {start}
    while pending:
        for user in graph.users.get(pending.pop(), ()):
            if user.name == "func.return":
                return True
            for result in set(user.results) - seen:
                if analysis.sources[result] and _is_small(graph, result):
                    is_kept = bool(_non_finite(analysis, result))
                else:
                    is_kept = _keeps(user, is_nan)
                if is_kept:
                    pending.append(result)
                    seen.add(result)
    return False


def _keeps(user: Operation, is_nan: bool) -> bool:
    ignores_nan = plain(user.form.attributes.get("nan_mode")) == "IGNORE"
    gives_floats = elements.is_float(user.results[0].type.element)
    keeping = _KEEPING_NAN if is_nan and not ignores_nan else _KEEPING_INFINITY
    return gives_floats and user.operator in keeping
