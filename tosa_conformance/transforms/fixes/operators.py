"""Operations whose element types are in no row of the target.

    add(a: i1, b: i1)        ->  logical_or(a, b)
    add(a: i8, b: i8)        ->  cast(add(cast(a) -> i32, cast(b) -> i32)) -> i8
    clamp(x: i32, 0, 6)      ->  minimum(maximum(x, 0), 6)
    matmul(a: i32, b: i32)   ->  reduce_sum(mul(reshape(a), reshape(b)))

Arithmetic on i1 and on narrow integers means what it does in PyTorch and NumPy.

Whole powers as multiplications, which are defined for a negative base too.

    pow(x, 3)        ->  mul(mul(x, x), x)
    pow(x: f16, -4)  ->  cast(mul(r, r)), where r = reciprocal(mul(y, y)) and y = cast(x) -> f32

The products of x**n are off by about n / 2 units in the last place, and the specification allows
pow 0.55 n. Narrow floats are multiplied in f32 all the same, as frontends round only once.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from ...dialect import families
from ...dialect.analysis import Analysis
from ...dialect.shapes import with_rank
from ...dialect.view import Op
from ...ir import Number, Operation, Value, elements
from ...validator.options import Safety
from .. import ON_TYPES, CannotRewriteError, Fix, Site, ints_of, replacing, sizes_of

if TYPE_CHECKING:
    from ..builder import Builder
    from ..fix_pass import FixPass, Pattern

# What means the same on wider elements, once the result is cast back.
_WIDENABLE = frozenset(
    {*families.ELEMENTWISE, *families.REDUCTIONS, *families.SEARCHES, *families.MOVING}
    | {"max_pool2d", "matmul"}
) - {"cast", "clz", "rescale", "table", "logical_right_shift"}
# These compute nothing, so any type that holds the values will do.
_IN_ANY_TYPE = (*families.CHOOSING, *families.COMPARISONS, *families.SEARCHES)
LOGICAL = {
    **dict.fromkeys(["add", "maximum", "bitwise_or"], "logical_or"),
    **dict.fromkeys(["mul", "minimum", "bitwise_and"], "logical_and"),
    **dict.fromkeys(["reduce_max", "reduce_sum"], "reduce_any"),
    **dict.fromkeys(["reduce_min", "reduce_product"], "reduce_all"),
    "bitwise_xor": "logical_xor",
    "bitwise_not": "logical_not",
}

_LARGEST_EXPONENT = 1024
_MOST_EXPONENTS = 32


def _has_patterns(site: Site) -> bool:
    if site.operator not in _WIDENABLE or not site.finding.elements:
        return False
    op, target = site.op, site.target
    element = op.data[0].type.element
    if elements.is_float(element):
        is_defined = op.name not in families.INTEGER_ONLY
        return is_defined and element != "f32" and target.has(element) and target.has("f32")
    is_beyond_integers = op.name in families.FLOAT_ONLY or op.result.type.element == "i48"
    if element != site.finding.elements[0] or is_beyond_integers:
        return False
    if element == "i1":
        return op.name not in families.MEANINGLESS_ON_BOOL and target.has(element)
    shifts_product = op.name == "mul" and op.ints("shift") != (0,)
    return target.supports("maximum", in_out_t="i32") and not shifts_product and bool(_patterns(op))


def _patterns(op: Op) -> list[Pattern]:
    element = op.data[0].type.element
    if elements.is_float(element):
        return [partial(_widened, "f32")]
    patterns: list[Pattern] = []
    if element == "i1":
        patterns.append(_logical)
    if op.name in _BUILT_FROM_OTHERS:
        patterns.append(_BUILT_FROM_OTHERS[op.name])
    for wider in ("i8", "i16", "i32", "f32") if op.name in _IN_ANY_TYPE else ("i32",):
        bits = elements.SIGNIFICANT_BITS.get(wider) or elements.bit_width(wider)
        if elements.bit_width(element) < bits:
            patterns.append(partial(_widened, wider))
    return patterns


def _rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    for operation in worklist:
        fix_pass.replace(operation, *_patterns(Op(operation)))


def _logical(builder: Builder, op: Op) -> Value:
    name, operands = op.name, op.data
    if op.result.type.element != "i1":
        raise CannotRewriteError
    if name in families.REDUCTIONS:
        return builder.emit(LOGICAL.get(name, name), operands, axis=op.axis)
    if name in LOGICAL:
        return builder.elementwise(LOGICAL[name], *operands)
    if name == "equal":
        return builder.elementwise("logical_not", builder.elementwise("logical_xor", *operands))
    if name in ("greater", "greater_equal"):
        joined = "logical_and" if name == "greater" else "logical_or"
        return builder.elementwise(
            joined, operands[0], builder.elementwise("logical_not", operands[1])
        )
    raise CannotRewriteError


def _widened(wider: str, builder: Builder, op: Op) -> Value:
    """The cast back truncates an integer, so it wraps as it does in PyTorch and NumPy."""
    element, data = op.data[0].type.element, op.data
    if op.name == "reduce_sum" and wider == "i32":
        _require_short_sum(sizes_of(data[0])[op.axis], element)
    if op.name == "bitwise_not" and element == "i1":
        raise CannotRewriteError  # it would set the other bits
    positions = families.data_positions(op.name, len(op.operation.operands))
    operands = list(op.operation.operands)
    for position, (name, operand) in enumerate(zip(op.signature.arguments, operands, strict=False)):
        if name == "pad_const" or name.endswith("_zp"):
            operands[position] = _recast_constant(builder, operand, wider)
        elif position in positions:
            operands[position] = builder.cast(operand, wider)
    bounds = {
        name: Number(float(op.attribute(name)) if wider == "f32" else op.attribute(name), wider)
        for name in (("min_val", "max_val") if op.name == "clamp" else ())
    }
    result = op.result.type.element
    keeps_type = op.name in (*families.COMPARISONS, *families.SEARCHES)
    return builder.cast(
        builder.like(op, operands, result if keeps_type else wider, **bounds), result
    )


def _require_short_sum(length: int, element: str) -> None:
    if length >> (32 - elements.bit_width(element)):
        raise CannotRewriteError(f"a sum of {length} values of {element} could overflow i32")


def _recast_constant(builder: Builder, value: Value, element: str) -> Value:
    """An operand that must stay a constant."""
    constant = builder.analysis.constant(value)
    array = constant.numpy() if constant else None
    return builder.cast(value, element) if array is None else builder.constant(array, element)


def _in_32_bits(builder: Builder, value: Value) -> Value:
    if value.type.element == "i48":
        raise CannotRewriteError("no integer operators take i48")
    return value if value.type.element == "i64" else builder.cast(value, "i32")


def _clamp(builder: Builder, op: Op) -> Value:
    value = _in_32_bits(builder, op.input("input"))
    value = builder.elementwise("maximum", value, op.attribute("min_val"))
    value = builder.elementwise("minimum", value, op.attribute("max_val"))
    return builder.cast(value, op.result.type.element)


def _search(builder: Builder, op: Op) -> Value:
    """The first place that holds the extreme."""
    value = _in_32_bits(builder, op.input("input"))
    extreme = builder.emit(op.name.replace("arg", "reduce_"), [value], axis=op.axis)
    marks = builder.cast(builder.elementwise("equal", value, extreme), "i8")
    return builder.cast(
        builder.emit("argmax", [marks], "i32", axis=op.axis), op.result.type.element
    )


def _product(builder: Builder, op: Op) -> Value:
    """Each step multiplies one half by the other."""
    value, axis = _in_32_bits(builder, op.input("input")), op.axis
    while (length := sizes_of(value)[axis]) > 1:
        half = (length + 1) // 2
        first = builder.slice(value, axis, 0, half)
        second = builder.slice(value, axis, half, length - half)
        second = builder.pad(second, axis, 0, length % 2, builder.constant([1], value.type.element))
        value = builder.elementwise("mul", first, second)
    return builder.cast(value, op.result.type.element)


def _matmul(builder: Builder, op: Op) -> Value:
    a, b, element = op.input("A"), op.input("B"), op.result.type.element
    if elements.integer_bits(element) is None or element == "i48":
        raise CannotRewriteError(f"no integer operators give {element}")
    if a.type.element == b.type.element == "i8" and element != "i32":
        return builder.cast(builder.like(op, [], "i32"), element)
    if ints_of(op, "A_zp") != (0,) or ints_of(op, "B_zp") != (0,):
        raise CannotRewriteError("it has zero points")

    wide = "i64" if element == "i64" else "i32"
    rank = max(len(sizes_of(a)), len(sizes_of(b)))
    rows, columns = with_rank(sizes_of(a), rank), with_rank(sizes_of(b), rank)
    products = builder.elementwise(
        "mul",
        builder.reshape(builder.cast(a, wide), (*rows, 1)),
        builder.reshape(builder.cast(b, wide), (*columns[:-2], 1, *columns[-2:])),
    )
    if element != wide:  # wrapped early, the products cannot overflow their sum
        _require_short_sum(rows[-1], element)
        products = builder.cast(builder.cast(products, element), wide)
    sums = builder.emit("reduce_sum", [products], axis=rank - 1)
    return builder.cast(builder.reshape(sums, sizes_of(op.result)), element)


_BUILT_FROM_OTHERS: dict[str, Pattern] = {
    **dict.fromkeys(families.SEARCHES, _search),
    "clamp": _clamp,
    "matmul": _matmul,
    "reduce_product": _product,
}

OTHER_OPERATORS = Fix(
    id="other-operators",
    safety=Safety.EQUIVALENT,
    description=(
        "compute with logical operators, in a wider type, or from operators that the target has"
    ),
    rules=ON_TYPES,
    matches=_has_patterns,
    rewrite=_rewrite,
)


def _exponents(analysis: Analysis, op: Op) -> list[float]:
    constant = analysis.constant(op.input("input2"))
    return sorted(set((constant and constant.values()) or ()))


def _has_whole_exponents(site: Site) -> bool:
    exponents = _exponents(site.analysis, site.op)
    are_whole = all(abs(each) <= _LARGEST_EXPONENT and each == int(each) for each in exponents)
    is_float = site.op.result.type.element in elements.LARGEST_FLOAT
    return is_float and are_whole and 0 < len(exponents) <= _MOST_EXPONENTS


def _products(builder: Builder, op: Op) -> Value:
    base, exponent, element = op.input("input1"), op.input("input2"), op.result.type.element
    first, *others = exponents = _exponents(builder.analysis, op)
    rounds_once = set(exponents) <= {-1, 0, 1, 2}
    if elements.bit_width(element) < 32 and not rounds_once:
        base = builder.cast(base, "f32")

    result, constant = _power(builder, base, int(first)), builder.analysis.constant(exponent)
    for each in others:
        assert constant is not None
        is_this = builder.constant(constant.numpy() == each, "i1")
        result = builder.elementwise("select", is_this, _power(builder, base, int(each)), result)
    if result.type.shape != op.result.type.shape:  # the exponent was the larger
        ones = builder.constant(1, base.type.element, sizes_of(exponent))
        result = builder.elementwise("mul", result, ones)
    return builder.cast(result, element)


def _power(builder: Builder, base: Value, exponent: int) -> Value:
    if exponent == 0:
        return builder.constant(1, base.type.element, sizes_of(base))
    if exponent == 1:
        return base
    if exponent == -1:
        return builder.elementwise("reciprocal", base)
    half = _power(builder, base, abs(exponent) // 2)
    if exponent < 0:  # of the half, which is far from overflow and underflow if the result is not
        half = builder.elementwise("reciprocal", half)
    square = builder.elementwise("mul", half, half)
    if exponent % 2 == 0:
        return square
    return builder.elementwise("mul", square, _power(builder, base, 1 if exponent > 0 else -1))


POW_AS_MUL = Fix(
    id="pow-as-mul",
    safety=Safety.EQUIVALENT,
    description="multiply instead of pow",
    rules=("pow-domain-risk", "pow-domain"),
    matches=_has_whole_exponents,
    rewrite=replacing(_products),
)
