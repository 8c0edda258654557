"""The shape rule of each operator, and the values that shape operators give.

The rules check declared results against these, and repair and the interpreter infer with them.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from ..ir import Dimension, Form, Shape
from ..ir.attributes import plain
from ..ir.types import merge_shapes, shapes_agree
from . import families, shapes
from .view import Op, View

BINARY_ON_SHAPES: dict[str, Callable[[int, int], int]] = {
    "add_shape": operator.add,
    "sub_shape": operator.sub,
    "mul_shape": operator.mul,
    "max_shape": max,
    "min_shape": min,
    "mod_shape": operator.mod,
    "div_floor_shape": operator.floordiv,
    "div_ceil_shape": lambda dividend, divisor: -(-dividend // divisor),
}
UNARY_ON_SHAPES: dict[str, Callable[[int], int]] = {
    "exp2_shape": lambda exponent: 1 << exponent,
    "log2_floor_shape": lambda value: value.bit_length() - 1,
    "log2_ceil_shape": lambda value: (value - 1).bit_length(),
}
SHAPE_DIVISIONS = ("mod_shape", "div_floor_shape", "div_ceil_shape")
SHAPE_OPERATORS = (*BINARY_ON_SHAPES, *UNARY_ON_SHAPES, "concat_shape", "dim", "slice_shape")
SHAPE_OPERATIONS = frozenset(f"tosa.{name}" for name in SHAPE_OPERATORS)

_WIDEST = 1 << 63  # a value beyond this has been reported, and is not computed with again


def result_shapes(op: Op) -> list[Shape | None]:
    """The shape of each result of an operation that the rules accept."""
    if op.name == "cast_to_block_scaled":
        data = op.first_shape
        return [data, data and (*data[:-1], data[-1] and data[-1] // 32)]
    return [result_shape(op)] * len(op.operation.results)


def result_shape(op: View) -> Shape | None:
    """The shape that operands give which are known to agree. None is one of unknown rank."""
    rule = _SHAPES.get(op.name)
    return rule(op) if rule else None


def _ranked(op: View, name: str, rank: int) -> Shape:
    return op.shape_of(name) or (None,) * rank


def _unchanged(op: View) -> Shape | None:
    return op.first_shape


def _broadcast(op: View) -> Shape | None:
    operands = [op.shape_of(name) for name in ("input1", "input2", "input3") if op.has_input(name)]
    ranks = [len(shape) for shape in operands if shape is not None]
    return shapes.broadcast(shape or (None,) * ranks[0] for shape in operands) if ranks else None


def _reduction(op: View) -> Shape | None:
    shape = op.shape_of("input") or op.shape_of("output")
    return shape and shapes.with_size(shape, op.axis, 1)


def _search(op: View) -> Shape | None:
    shape = op.shape_of("input")
    return shape and shapes.without_axis(shape, op.axis)


def _concat(op: View) -> Shape | None:
    parts = list(map(op.shape_of, op.entries("input1")))
    ranked = [shape for shape in parts if shape]
    if not ranked:
        return None
    length = shapes.total(*(shape[op.axis] if shape else None for shape in parts))
    return shapes.with_size(reduce(merge_shapes, ranked), op.axis, length)


def _pad(op: View) -> Shape:
    padding = op.sizes("padding") or (None, None) * len(op.shape_of("input1") or ())
    return shapes.padded(_ranked(op, "input1", len(padding) // 2), padding)


def _reshape(op: View) -> Shape:
    new, declared = shapes.without_inferred(op.sizes("shape") or ()), op.shape_of("output")
    if declared and shapes_agree(new, declared):
        new = merge_shapes(new, declared)
    return shapes.with_rest(new, op.shape_of("input1"))


def _slice(op: View) -> Shape:
    sizes, starts = op.sizes("size") or (), shapes.without_inferred(op.sizes("start") or ())
    return tuple(
        shapes.total(length, start and -start) if size == shapes.INFERRED else size
        for length, start, size in zip(
            _ranked(op, "input1", len(sizes)), starts, sizes, strict=True
        )
    )


def _tile(op: View) -> Shape:
    written = op.sizes("multiples") or (None,) * len(op.shape_of("input1") or ())
    multiples = shapes.without_inferred(written)
    return tuple(map(shapes.product, _ranked(op, "input1", len(multiples)), multiples))


def _transpose(op: View) -> Shape:
    perms = op.attribute("perms")
    shape = _ranked(op, "input1", len(perms))
    return tuple(shape[axis] for axis in perms)


def _gather(op: View) -> Shape:
    batches, _, channels = _ranked(op, "values", 3)
    index_batches, width = _ranked(op, "indices", 2)
    (rows,) = (op.sizes("row_count") or (None,)) if op.has_input("row_count") else (1,)
    return batches or index_batches, shapes.product(width, rows), channels


def _matmul(op: View) -> Shape:
    is_scaled = op.name == "matmul_t_block_scaled"
    sides = list(map(op.shape_of, ("A_data", "B_data") if is_scaled else ("A", "B")))
    result = op.shape_of("output_data" if is_scaled else "output")
    # An unranked side may bring any batch, which only the result can tell.
    rank = max(len(side or result or ()) for side in sides) or 3
    a, b = (shapes.with_rank(side or (None,) * rank, rank) for side in sides)
    return (*shapes.broadcast([a[:-2], b[:-2]]), a[-2], b[-1] if op.name == "matmul" else b[-2])


def _image(op: View) -> Shape:
    """Convolutions, pools and resize."""
    windows = op.windows()
    image = op.first_shape or (None,) * (len(windows) + 2)
    is_transposed = op.name == "transpose_conv2d"
    sides = [each and (each.length if is_transposed else each.steps) for each in windows]
    return (image[0], *sides, _channels(op, image[-1]))


def _channels(op: View, input_channels: Dimension) -> Dimension:
    if not op.has_input("bias"):
        return input_channels
    weight = _ranked(op, "weight" if op.has_input("weight") else "weight_data", 4)
    if op.name == "depthwise_conv2d":
        return shapes.product(input_channels or weight[2], weight[3])
    return weight[0]


def _fourier(op: View) -> Shape:
    parts = (_ranked(op, name, 3) for name in ("input_real", "input_imag") if op.has_input(name))
    batches, height, width = reduce(merge_shapes, parts)
    return batches, height, width and (width // 2 + 1 if op.name == "rfft2d" else width)


_SHAPES: dict[str, Callable[[View], Shape | None]] = {
    **dict.fromkeys([*families.UNARY, "reverse", "scatter", "cast_from_block_scaled"], _unchanged),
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


def shape_domain(name: str, position: int) -> tuple[int, int]:
    """The values that an operator is defined on, at level none."""
    if name in SHAPE_DIVISIONS:
        return position, _WIDEST  # a dividend may be 0, and a divisor may not
    if name == "exp2_shape":
        return 0, 62
    return (1 if name in UNARY_ON_SHAPES else -_WIDEST), _WIDEST


def shape_value(form: Form, operands: Sequence[Shape]) -> Shape | None:
    """What a shape operator gives, with None for each unknown entry, or for an unknown length."""
    name = form.operator
    usable = [
        _within(sizes, *shape_domain(name, position)) for position, sizes in enumerate(operands)
    ]
    if name in BINARY_ON_SHAPES and len(usable) == 2 and len(usable[0]) == len(usable[1]):
        pairs = zip(*usable, strict=True)
        return tuple(
            None if a is None or b is None else BINARY_ON_SHAPES[name](a, b) for a, b in pairs
        )
    if name in UNARY_ON_SHAPES and len(usable) == 1:
        return tuple(None if size is None else UNARY_ON_SHAPES[name](size) for size in usable[0])
    if name == "concat_shape" and usable:
        return tuple(size for sizes in usable for size in sizes)
    if name == "dim" and form.operand_types:
        shape, axis = form.operand_types[0].shape or (), plain(form.attributes.get("axis"))
        size = shape[axis] if isinstance(axis, int) and 0 <= axis < len(shape) else None
        return (size if size and size > 0 else None,)
    if name == "slice_shape" and len(usable) == 3 and usable[1] and usable[2]:
        sizes, start, size = usable[0], usable[1][0], usable[2][0]
        if start is not None and size is not None and start >= 0 and 0 < size <= len(sizes) - start:
            return sizes[start : start + size]
    return None


def _within(sizes: Shape, lowest: int, highest: int) -> Shape:
    return tuple(size if size is not None and lowest <= size <= highest else None for size in sizes)
