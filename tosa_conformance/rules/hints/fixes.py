"""Which fix mends a fault of element types. The repair itself may still find an obstacle."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...analysis import shapes
from ...graph import elements
from ...options import Target
from ...options.fixes import RETYPINGS
from ...spec import families

# What means the same on wider elements, once the result is cast back.
WIDENABLE = frozenset(
    {
        *(families.BROADCASTING + families.UNARY + families.REDUCTIONS + families.SEARCHES),
        *(*families.MOVING, "max_pool2d", "matmul"),
    }
    - {"cast", "clz", "rescale", "table", "logical_right_shift"}
)
_BUILT_FROM_OTHERS = ("clamp", "matmul", "reduce_product", *families.SEARCHES)
_SMALL_INTEGERS = ("i1", "i8", "i16")


def fix_for_types(operator: str, types: Sequence[str], target: Target) -> str | None:
    """`types` are those of the operator's tensors, inputs first."""
    if operator in shapes.COMPUTED:
        return "fold-operand"
    if retyping := retyping_for(types, target):
        return retyping
    if (
        operator == "cast"
        and len(types) == 2
        and cast_route(types[0], types[1], target) is not None
    ):
        return "cast-route"
    if operator in WIDENABLE and types and _has_other_way(operator, types[0], target):
        return "other-operators"
    return "narrow-i64" if "i64" in types and target.supports("add", in_out_t="i32") else None


def retyping_for(types: Collection[str], target: Target) -> str | None:
    """The fix for an element type that the target lacks altogether."""
    for element, (fix, replacement) in RETYPINGS.items():
        if element in types and not target.has(element) and target.has(replacement):
            return fix
    return None


def cast_route(source: str, result: str, target: Target) -> list[str] | None:
    """The types that a cast can pass through and keep its result, ending with that of the result.

    "==" stands for a comparison with zero, and "?" for a select between one and zero.
    """
    if source == result:
        return []
    for route in _candidates(source, result):
        steps = zip([source, *route], route, strict=False)
        if all(_has_step(before, after, result, target) for before, after in steps):
            return route
    return None


def _candidates(source: str, result: str) -> list[list[str]]:
    source_bits, result_bits = elements.integer_bits(source), elements.integer_bits(result)
    carriers = []
    if source_bits and (source_bits <= 32 or 1 < (result_bits or 0) <= 32):
        carriers.append("i32")  # as it truncates, the low bits are all that matter
    widens = source_bits and result_bits and 1 < source_bits < result_bits
    fits_f32 = elements.bit_width(source) <= (16 if source_bits else 32)
    if (fits_f32 and (widens or not source_bits or result == "i1")) or not result_bits:
        carriers += ["f32"] * ((result_bits or 0) <= 32 and source != "f64")
    routes = [[result], *([carrier, result] for carrier in carriers)]
    if result == "i1":
        routes += [["=="], *([carrier, "=="] for carrier in carriers)]
    return [*routes, ["?"]] if source == "i1" else routes


def _has_step(before: str, after: str, result: str, target: Target) -> bool:
    if after == "==":
        return target.supports("equal", in_t=before)
    if after == "?":
        return target.supports("select", in_out_t=result)
    return target.supports("cast", in_t=before, out_t=after)


def _has_other_way(operator: str, element: str, target: Target) -> bool:
    if element == "i1":
        return operator not in families.MEANINGLESS_ON_BOOL and operator not in families.FLOAT_ONLY
    if elements.integer_bits(element) is None:
        return element != "f32" and target.has(element) and target.has("f32")
    is_float_only = operator in families.UNARY and operator not in ("abs", "clamp")
    has_integers = target.supports("maximum", in_out_t="i32") and not is_float_only
    is_known = element in _SMALL_INTEGERS or operator in _BUILT_FROM_OTHERS
    return has_integers and is_known and operator != "pow"
