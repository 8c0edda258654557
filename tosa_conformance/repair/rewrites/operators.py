"""Operations whose element types are in no row of the target."""

from __future__ import annotations

from functools import partial

from ...graph import Number, Operation, Value, elements, tensor_type
from ...graph.attributes import plain, typed
from ...spec import families
from ..builder import Builder, CannotMendError, sizes_of
from ..mender import Mender

# Arithmetic on i1 means what it does in PyTorch and NumPy.
_LOGICAL = {
    **dict.fromkeys(["add", "maximum", "bitwise_or"], "logical_or"),
    **dict.fromkeys(["mul", "minimum", "bitwise_and"], "logical_and"),
    **dict.fromkeys(["reduce_max", "reduce_sum"], "reduce_any"),
    **dict.fromkeys(["reduce_min", "reduce_product"], "reduce_all"),
    "bitwise_xor": "logical_xor",
    "bitwise_not": "logical_not",
}
_CHOOSING = (*families.MOVING, *families.COMPARISONS, *families.SEARCHES, "max_pool2d")


def route_casts(mender: Mender, operations: list[Operation]) -> None:
    mender.replace_each(operations, _routed)


def use_other_operators(mender: Mender, operations: list[Operation]) -> None:
    for operation in operations:
        name, element = _operator(operation), _data(operation)[0].type.element
        if elements.integer_bits(element) is None:
            mender.replace(operation, partial(_widened, "f32"))
            continue
        ways = [_logical] if element == "i1" else []
        ways += [_BUILT[name]] if name in _BUILT else []
        carriers = ["i8", "i16"] * (name in _CHOOSING) + ["i32"] + ["f32"] * (name in _CHOOSING)
        wider = [each for each in carriers if _holds(each, element)]
        mender.replace(operation, *ways, *(partial(_widened, each) for each in wider))


def round_once(mender: Mender, operations: list[Operation]) -> None:
    for operation in operations:
        mode = typed("rounding_mode", "SINGLE_ROUND")
        mender.rewriter.set_attributes(operation, {"rounding_mode": mode})
        mender.note(operation)


def _operator(operation: Operation) -> str:
    return operation.operator


def _data(operation: Operation) -> list[Value]:
    positions = families.data_positions(_operator(operation), len(operation.operands))
    return [operation.operands[position] for position in positions]


def _holds(carrier: str, element: str) -> bool:
    return elements.bit_width(element) < (24 if carrier == "f32" else elements.bit_width(carrier))


def _routed(builder: Builder, operation: Operation) -> Value:
    if operation.form.attributes.get("input_unsigned"):
        raise CannotMendError("no other route reads its input as unsigned")
    return builder.cast(operation.operands[0], operation.results[0].type.element)


def _logical(builder: Builder, operation: Operation) -> Value:
    name, operands = _operator(operation), _data(operation)
    if operation.results[0].type.element != "i1":
        raise CannotMendError
    if name in families.REDUCTIONS:
        return builder.reduce(_LOGICAL[name], operands[0], _axis(operation))
    if name in _LOGICAL:
        return builder.elementwise(_LOGICAL[name], *operands)
    if name == "equal":
        return builder.elementwise("logical_not", builder.elementwise("logical_xor", *operands))
    if name in ("greater", "greater_equal"):
        joined = "logical_and" if name == "greater" else "logical_or"
        return builder.elementwise(
            joined, operands[0], builder.elementwise("logical_not", operands[1])
        )
    raise CannotMendError


def _widened(carrier: str, builder: Builder, operation: Operation) -> Value:
    """The cast back truncates an integer, so it wraps as it does in PyTorch and NumPy."""
    name, (result,) = _operator(operation), operation.results
    element = _data(operation)[0].type.element
    _require_exact_in(carrier, builder, operation)
    positions = families.data_positions(name, len(operation.operands))
    operands = list(operation.operands)
    for position, operand in enumerate(operands):
        if name == "pad" and position == 2:
            operands[2] = _recast_constant(builder, operand, carrier)
        elif position in positions:
            operands[position] = builder.cast(operand, carrier)
        elif name in ("negate", "matmul"):
            operands[position] = _recast_constant(builder, operand, carrier)
    bounds = {
        key: Number(float(bound.value) if carrier == "f32" else bound.value, carrier)
        for key, bound in operation.form.attributes.items()
        if name == "clamp" and isinstance(bound, Number) and bound.type == element
    }
    keeps_type = name in (*families.COMPARISONS, *families.SEARCHES)
    type = result.type if keeps_type else tensor_type(result.type.shape, carrier)
    return builder.cast(builder.like(operation, operands, type, **bounds), result.type.element)


def _require_exact_in(carrier: str, builder: Builder, operation: Operation) -> None:
    name, source = _operator(operation), _data(operation)[0]
    if name == "mul" and builder.integers(operation.operands[2], "shift") != (0,):
        raise CannotMendError("it shifts a product that only i32 may shift")
    if name == "reduce_sum" and carrier == "i32":
        _require_short_sum(sizes_of(source)[_axis(operation)], source.type.element)
    if source.type.element == "i1" and name in ("sub", "negate", "bitwise_not", *families.SHIFTS):
        raise CannotMendError(f"{name} has no agreed meaning on i1")


def _require_short_sum(length: int, element: str) -> None:
    if length >> (32 - elements.bit_width(element)):
        raise CannotMendError(f"a sum of {length} values of {element} could overflow i32")


def _recast_constant(builder: Builder, value: Value, element: str) -> Value:
    """An operand that must stay a constant."""
    constant = builder.analysis.constant(value)
    array = constant.numpy() if constant else None
    return builder.cast(value, element) if array is None else builder.constant(array, element)


def _axis(operation: Operation) -> int:
    axis = plain(operation.form.attributes["axis"])
    assert isinstance(axis, int)
    return axis


def _in_32_bits(builder: Builder, value: Value) -> Value:
    return value if value.type.element == "i64" else builder.cast(value, "i32")


def _clamp(builder: Builder, operation: Operation) -> Value:
    value = _in_32_bits(builder, operation.operands[0])
    for name, key in (("maximum", "min_val"), ("minimum", "max_val")):
        bound = plain(operation.form.attributes[key])
        assert isinstance(bound, int)
        value = builder.elementwise(name, value, builder.scalar(bound, value))
    return builder.cast(value, operation.results[0].type.element)


def _search(builder: Builder, operation: Operation) -> Value:
    """The first place that holds the extreme."""
    value, axis = _in_32_bits(builder, operation.operands[0]), _axis(operation)
    extreme = builder.reduce(f"reduce_{_operator(operation).removeprefix('arg')}", value, axis)
    marks = builder.cast(builder.elementwise("equal", value, extreme), "i8")
    result = operation.results[0].type
    found = builder.emit("argmax", [marks], tensor_type(result.shape, "i32"), axis=axis)
    return builder.cast(found, result.element)


def _product(builder: Builder, operation: Operation) -> Value:
    """Each step multiplies one half by the other."""
    value, axis = _in_32_bits(builder, operation.operands[0]), _axis(operation)
    while (length := sizes_of(value)[axis]) > 1:
        half = (length + 1) // 2
        first, second = (
            builder.slice(value, axis, 0, half),
            builder.slice(value, axis, half, length - half),
        )
        second = builder.pad(second, axis, 0, length % 2, builder.constant([1], value.type.element))
        value = builder.elementwise("mul", first, second)
    return builder.cast(value, operation.results[0].type.element)


def _matmul(builder: Builder, operation: Operation) -> Value:
    a, b, *zero_points = operation.operands
    result = operation.results[0].type
    if elements.integer_bits(result.element) is None or result.element == "i48":
        raise CannotMendError(f"no integer operators give {result.element}")
    if a.type.element == b.type.element == "i8" and result.element != "i32":
        sums = builder.like(operation, operation.operands, tensor_type(result.shape, "i32"))
        return builder.cast(sums, result.element)
    if any(any(builder.integers(each, "the zero points")) for each in zero_points):
        raise CannotMendError("it has zero points")

    carrier = "i64" if result.element == "i64" else "i32"
    rank = max(len(sizes_of(a)), len(sizes_of(b)))
    rows, columns = ((1,) * (rank - len(sizes_of(each))) + sizes_of(each) for each in (a, b))
    products = builder.elementwise(
        "mul",
        builder.reshape(builder.cast(a, carrier), (*rows, 1)),
        builder.reshape(builder.cast(b, carrier), (*columns[:-2], 1, *columns[-2:])),
    )
    if result.element != carrier:  # wrapped early, the products cannot overflow their sum
        _require_short_sum(rows[-1], result.element)
        products = builder.cast(builder.cast(products, result.element), carrier)
    sums = builder.reduce("reduce_sum", products, rank - 1)
    return builder.cast(builder.reshape(sums, sizes_of(operation.results[0])), result.element)


_BUILT = {
    **dict.fromkeys(families.SEARCHES, _search),
    "clamp": _clamp,
    "matmul": _matmul,
    "reduce_product": _product,
}
