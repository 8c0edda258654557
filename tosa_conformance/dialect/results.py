"""The shape of each operator's results, for an operation that the rules accept."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from ..ir import Dimension, Shape, Value
from ..ir.types import merge_shapes, shapes_agree
from . import shapes
from .spec import families
from .view import Op


def result_shapes(op: Op) -> list[Shape | None]:
    """As far as the operands tell. None is a shape of unknown rank."""
    if op.name == "cast_to_block_scaled":
        data = _first(op)
        return [data, data and (*data[:-1], data[-1] and data[-1] // 32)]
    function = _SHAPES.get(op.name)
    return [function(op) if function else None] * len(op.operation.results)


def _first(op: Op) -> Shape | None:
    return op.operation.operands[0].type.shape


def _ranked(value: Value, rank: int) -> Shape:
    return value.type.shape or (None,) * rank


def _broadcast(op: Op) -> Shape | None:
    operands = op.broadcast_operands
    ranks = [len(each.type.shape) for each in operands if each.type.shape is not None]
    return shapes.broadcast(_ranked(each, ranks[0]) for each in operands) if ranks else None


def _reduction(op: Op) -> Shape | None:
    shape = _first(op)
    return shape and shapes.with_size(shape, op.axis, 1)


def _search(op: Op) -> Shape | None:
    shape = _first(op)
    return shape and shapes.without_axis(shape, op.axis)


def _concat(op: Op) -> Shape | None:
    parts = [each.type.shape for each in op.data]
    ranked = [shape for shape in parts if shape]
    if not ranked:
        return None
    length = shapes.total(*(shape[op.axis] if shape else None for shape in parts))
    return shapes.with_size(reduce(merge_shapes, ranked), op.axis, length)


def _pad(op: Op) -> Shape:
    padding = op.sizes("padding") or ()
    return shapes.padded(_ranked(op.input("input1"), len(padding) // 2), padding)


def _reshape(op: Op) -> Shape:
    new, declared = shapes.without_inferred(op.sizes("shape") or ()), op.result.type.shape
    if declared and shapes_agree(new, declared):
        new = merge_shapes(new, declared)
    return shapes.with_rest(new, _first(op))


def _slice(op: Op) -> Shape:
    sizes, starts = op.sizes("size") or (), shapes.without_inferred(op.sizes("start") or ())
    lengths = _ranked(op.input("input1"), len(sizes))
    return tuple(
        shapes.total(length, start and -start) if size == shapes.INFERRED else size
        for length, start, size in zip(lengths, starts, sizes, strict=True)
    )


def _tile(op: Op) -> Shape:
    multiples = shapes.without_inferred(op.sizes("multiples") or ())
    return tuple(map(shapes.product, _ranked(op.input("input1"), len(multiples)), multiples))


def _transpose(op: Op) -> Shape:
    perms = op.attribute("perms")
    shape = _ranked(op.input("input1"), len(perms))
    return tuple(shape[axis] for axis in perms)


def _gather(op: Op) -> Shape:
    batches, _, channels = _ranked(op.input("values"), 3)
    index_batches, width = _ranked(op.input("indices"), 2)
    (rows,) = (op.sizes("row_count") or (None,)) if op.has_input("row_count") else (1,)
    return batches or index_batches, shapes.product(width, rows), channels


def _matmul(op: Op) -> Shape:
    is_scaled = op.name == "matmul_t_block_scaled"
    sides = [op.input(name) for name in (("A_data", "B_data") if is_scaled else ("A", "B"))]
    rank = max(len(each.type.shape or ()) for each in (*sides, op.result)) or 3
    a, b = (shapes.with_rank(_ranked(side, rank), rank) for side in sides)
    return (*shapes.broadcast([a[:-2], b[:-2]]), a[-2], b[-1] if op.name == "matmul" else b[-2])


def _image(op: Op) -> Shape:
    """Convolutions, pools and resize."""
    windows = op.windows()
    image = _ranked(op.operation.operands[0], len(windows) + 2)
    is_transposed = op.name == "transpose_conv2d"
    sides = [each and (each.length if is_transposed else each.steps) for each in windows]
    return (image[0], *sides, _channels(op, image[-1]))


def _channels(op: Op, input_channels: Dimension) -> Dimension:
    if not op.has_input("bias"):
        return input_channels
    weight = _ranked(op.input("weight" if op.has_input("weight") else "weight_data"), 4)
    if op.name == "depthwise_conv2d":
        return shapes.product(input_channels or weight[2], weight[3])
    return weight[0]


def _fourier(op: Op) -> Shape:
    batches, height, width = reduce(
        merge_shapes, (_ranked(each, 3) for each in op.operation.operands)
    )
    return batches, height, width and (width // 2 + 1 if op.name == "rfft2d" else width)


_SHAPES: dict[str, Callable[[Op], Shape | None]] = {
    **dict.fromkeys([*families.UNARY, "reverse", "scatter", "cast_from_block_scaled"], _first),
    **dict.fromkeys(families.BROADCASTING, _broadcast),
    **dict.fromkeys(families.REDUCTIONS, _reduction),
    **dict.fromkeys(families.SEARCHES, _search),
    **dict.fromkeys([*families.MATMULS, "matmul_t_block_scaled"], _matmul),
    **dict.fromkeys([*families.CONVOLUTIONS, *families.POOLS], _image),
    **dict.fromkeys(["conv2d_block_scaled", "resize"], _image),
    **dict.fromkeys(["gather", "row_gather"], _gather),
    **dict.fromkeys(["fft2d", "rfft2d"], _fourier),
    "concat": _concat,
    "pad": _pad,
    "reshape": _reshape,
    "slice": _slice,
    "tile": _tile,
    "transpose": _transpose,
}
