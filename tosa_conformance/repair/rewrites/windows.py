"""Strides that do not divide the distance that their window travels.

Frontends round the number of steps down, so the window never reaches the last of its input.
"""

from __future__ import annotations

from ... import spec
from ...graph import Operation, Value
from ...graph.attributes import plain
from ..builder import Builder, CannotMendError, Sizes, sizes_of
from ..mender import Mender


def trim_remainders(mender: Mender, operations: list[Operation]) -> None:
    for operation in operations:
        mender.replace(operation, _trimmed_border if operation.name == "tosa.resize" else _trimmed)


def parameter(builder: Builder, operation: Operation, name: str) -> Sizes:
    """A list such as the stride, whether it is an attribute or a shape operand."""
    position = _position(operation, name)
    if position is not None:
        return builder.integers(operation.operands[position], name)
    values = plain(operation.form.attributes[name])
    assert isinstance(values, tuple)
    return values


def _position(operation: Operation, name: str) -> int | None:
    names = [each.name for each in spec.operator(operation.operator).inputs]
    return names.index(name) if name in names else None


def _with_parameter(
    builder: Builder, operation: Operation, image: Value, name: str, values: list[int]
) -> Value:
    operands, result = [image, *operation.operands[1:]], operation.results[0].type
    position = _position(operation, name)
    if position is None:
        return builder.like(operation, operands, result, **{name: tuple(values)})
    operands[position] = builder.shape(values)
    return builder.like(operation, operands, result)


def _extents(builder: Builder, operation: Operation) -> Sizes:
    """How many input positions the window spans, along each spatial dimension."""
    if "pool" in operation.name:
        return parameter(builder, operation, "kernel")
    if operation.name == "tosa.conv2d_block_scaled":
        raise CannotMendError("its input has scales that would have to be sliced with it")
    weight = sizes_of(operation.operands[1])
    kernel = weight[:2] if operation.name == "tosa.depthwise_conv2d" else weight[1:-1]
    dilation = parameter(builder, operation, "dilation")
    return tuple((size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True))


def _require_rounded_down(operation: Operation, axis: int, steps: int) -> None:
    declared = operation.results[0].type.shape
    if declared and declared[axis] not in (None, steps + 1):
        raise CannotMendError(
            f"its result has {declared[axis]} positions where rounding down gives {steps + 1}"
        )


def _length(image: Value, axis: int) -> int:
    length = image.type.shape[axis] if image.type.shape else None
    if length is None:
        raise CannotMendError("the rewrite needs the size of its input; give input shapes")
    return length


def _trimmed(builder: Builder, operation: Operation) -> Value:
    image, pad = operation.operands[0], list(parameter(builder, operation, "pad"))
    strides = parameter(builder, operation, "stride")
    for index, (extent, stride) in enumerate(
        zip(_extents(builder, operation), strides, strict=True)
    ):
        axis, after = index + 1, 2 * index + 1
        length = _length(image, axis)
        steps, remainder = divmod(pad[after - 1] + length + pad[after] - extent, stride)
        _require_rounded_down(operation, axis, steps)
        unreached = remainder - pad[after]
        pad[after] = max(-unreached, 0)
        if unreached >= length:
            raise CannotMendError("its window sees nothing but padding")
        if unreached > 0:
            image = builder.slice(image, axis, 0, length - unreached)
    return _with_parameter(builder, operation, image, "pad", pad)


def _trimmed_border(builder: Builder, operation: Operation) -> Value:
    """A resize's border sets only the size of its result."""
    image = operation.operands[0]
    scale, offset = (parameter(builder, operation, name) for name in ("scale", "offset"))
    border = list(parameter(builder, operation, "border"))
    for index in (0, 1):
        travel = (_length(image, index + 1) - 1) * scale[2 * index] - offset[index] + border[index]
        steps, remainder = divmod(travel, scale[2 * index + 1])
        _require_rounded_down(operation, index + 1, steps)
        border[index] -= remainder
    return _with_parameter(builder, operation, image, "border", border)
