"""Operators that a device lacks, as the convolutions that it has.

    transpose_conv2d(x, stride=3)  ->  a conv2d with 3 * 3 times the channels, then interleaved
    conv3d(x)                      ->  a conv2d, with the depth's taps as channels
    matmul(a, constant)            ->  a 1x1 conv2d for each batch
    avg_pool2d(x, pad)             ->  a depthwise_conv2d of ones, divided as the pool divides

Each sum has the same terms as before, and otherwise only zeros.

Strides that a device does not take.

    rescale(conv2d(x, stride=[4, 5]))  ->  max_pool2d(rescale(conv2d(x, stride=[2, 1])),
                                                      kernel=[1, 1], stride=[2, 5])

A stride that divides the old one visits every place that the old one did.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

from ...dialect import families
from ...dialect.shapes import Window
from ...dialect.view import Op
from ...ir import Operation, Value, elements
from ...validator.options import Safety
from .. import (
    MOST_PARTS,
    ON_OPERATORS,
    CannotRewriteError,
    Fix,
    Site,
    ints_of,
    replacing,
    sizes_of,
    whole_windows_of,
    windows_of,
)
from .patterns import (
    Period,
    Rescaling,
    convolve,
    every_nth,
    pick,
    repeated,
    replace_with_rescale,
    replacing_with_rescale,
    rescaled_to,
)
from .windows import divided

if TYPE_CHECKING:
    from ..builder import Builder
    from ..fix_pass import FixPass

_FLOATS = ("f16", "bf16", "f32")

_STRIDED = ("conv2d", "depthwise_conv2d", "avg_pool2d", "max_pool2d")


def _has_constant_weights(site: Site) -> bool:
    if site.operator not in _AS_CONV2D or not site.is_static:
        return False
    op = site.op
    names = ("B", "B_zp") if op.name == "matmul" else ("weight", "bias", "weight_zp")
    is_constant = all(site.analysis.sources[op.input(name)] for name in names)
    # Zeros that are added to floats could meet an infinity.
    is_exact = op.name == "conv3d" or op.result.type.element in ("i32", "i48")
    return is_constant and is_exact and op.data[0].type.element in ("i8", "i16", *_FLOATS)


def _as_conv2d(builder: Builder, op: Op, rescaling: Rescaling) -> Value:
    return _AS_CONV2D[op.name](builder, op, rescaling)


def _transposed(builder: Builder, op: Op, rescaling: Rescaling) -> Value:
    """The result at `group * stride + phase` takes the weights at `phase`, `phase + stride`, ..."""
    rescaling.require_room(builder, op)
    rows, columns = windows = windows_of(op)
    phases = rows.stride * columns.stride
    weight, bias = op.input("weight"), op.input("bias")
    by_phase = _by_phase(builder.data_of(weight), windows, *ints_of(op, "weight_zp"))
    sums = convolve(
        builder,
        op.input("input"),
        builder.constant(by_phase, weight.type.element),
        bias=repeated(builder, bias, 1 if sizes_of(bias) == (1,) else phases),
        input_zp=op.input("input_zp"),
        weight_zp=op.input("weight_zp"),
        pad=(*_padding_for_groups(rows), *_padding_for_groups(columns)),
    )
    batches, height, width, _ = sizes_of(sums)
    channels = sizes_of(op.result)[3]
    image = rescaling.apply(builder, sums, phases)
    image = builder.reshape(
        image, (batches * height, width, rows.stride, columns.stride * channels)
    )
    image = builder.transpose(image, (0, 2, 1, 3)) if rows.stride > 1 else image
    image = builder.reshape(
        image, (batches, height * rows.stride, width * columns.stride, channels)
    )
    starts = (0, *(window.before % window.stride for window in windows), 0)
    return builder.crop(image, starts, sizes_of(op.result))


def _taps(window: Window) -> int:
    return -(-window.kernel // window.stride)


def _by_phase(weight: Any, windows: list[Window], zero: int) -> Any:
    import numpy

    rows, columns = windows
    missing = [(0, _taps(each) * each.stride - each.kernel) for each in windows]
    padded = numpy.pad(weight, [(0, 0), *missing, (0, 0)], constant_values=zero)
    outputs, *_, inputs = weight.shape
    split = padded.reshape(
        outputs, _taps(rows), rows.stride, _taps(columns), columns.stride, inputs
    )
    flipped = split[:, ::-1, :, ::-1]
    return flipped.transpose(2, 4, 0, 1, 3, 5).reshape(-1, _taps(rows), _taps(columns), inputs)


def _padding_for_groups(window: Window) -> tuple[int, int]:
    """The padding that gives every place of the result a group of phases."""
    first = window.before // window.stride
    last = (window.before + window.length - 1) // window.stride
    return _taps(window) - 1 - first, last - (window.steps - 1)


def _volume(builder: Builder, op: Op, rescaling: Rescaling) -> Value:
    """Each step in depth becomes an image of the batch. Only partial sums are new."""
    Rescaling().require_room(builder, op)
    depth, *_ = windows_of(op)
    weight, zero = op.input("weight"), op.input("input_zp")
    volume = builder.pad(op.input("input"), 1, depth.before, depth.after, zero)
    taps = []
    for start in range(0, depth.extent, depth.dilation):
        places = range(start, start + depth.steps * depth.stride, depth.stride)
        taps.append(pick(builder, volume, 1, places, Period(1, depth.stride)))
    stacked = builder.concat(taps, 4)
    batches, steps, *image = sizes_of(stacked)
    outputs, _, height, width, _ = sizes_of(weight)
    kernel = builder.data_of(weight).transpose(0, 2, 3, 1, 4).reshape(outputs, height, width, -1)
    sums = builder.emit(
        "conv2d",
        [
            builder.reshape(stacked, (batches * steps, *image)),
            builder.constant(kernel, weight.type.element),
            *op.operation.operands[2:],
        ],
        op.result.type.element,
        acc_type=op.attribute("acc_type"),
        pad=op.attribute("pad")[2:],
        stride=op.attribute("stride")[1:],
        dilation=op.attribute("dilation")[1:],
    )
    return builder.reshape(rescaling.apply(builder, sums), sizes_of(op.result))


def _product(builder: Builder, op: Op, rescaling: Rescaling) -> Value:
    a, factors = op.input("A"), builder.data_of(op.input("B"))
    if len(sizes_of(a)) != 3 or factors.shape[:-2] != sizes_of(a)[:1]:
        raise CannotRewriteError("its batches broadcast")
    batches, height, depth = sizes_of(a)
    lowest, highest = elements.integer_range("i8")
    if factors.min() < lowest or factors.max() > highest:
        raise CannotRewriteError("B does not fit i8, as the weights of a convolution must")
    if batches > MOST_PARTS:
        raise CannotRewriteError(f"it has {batches} batches, and the limit is {MOST_PARTS}")
    zero_points: dict[str, Any] = {
        "input_zp": op.input("A_zp"),
        "weight_zp": builder.constant(ints_of(op, "B_zp"), "i8"),
    }
    results = []
    for batch, matrix in enumerate(factors):
        image = builder.reshape(builder.slice(a, 0, batch, 1), (1, 1, height, depth))
        weight = builder.constant(matrix.T[:, None, None], "i8")
        results.append(rescaling.apply(builder, convolve(builder, image, weight, **zero_points)))
    return builder.reshape(builder.concat(results, 1), sizes_of(op.result))


def _is_integer_average(site: Site) -> bool:
    is_average = site.operator == "avg_pool2d" and site.types[0].element in ("i8", "i16")
    return is_average and site.is_static


def _average(builder: Builder, op: Op) -> Value:
    image, windows = op.input("input"), windows_of(op)
    ones = builder.constant(1, "i8", (*op.attribute("kernel"), sizes_of(image)[3], 1))
    window = {name: op.attribute(name) for name in ("pad", "stride")}
    sums = convolve(
        builder, image, ones, "depthwise_conv2d", input_zp=op.input("input_zp"), **window
    )
    total = rescaled_to(builder, sums, "i32")
    return divided(builder, total, windows, op.input("output_zp"))


_AS_CONV2D = {"transpose_conv2d": _transposed, "conv3d": _volume, "matmul": _product}

AS_CONV2D = Fix(
    id="as-conv2d",
    safety=Safety.EQUIVALENT,
    description="compute it with a conv2d",
    rules=(*ON_OPERATORS, "device-stride", "device-kernel"),
    matches=_has_constant_weights,
    rewrite=replacing_with_rescale(_as_conv2d),
)
AVERAGE_AS_CONV = Fix(
    id="average-as-conv",
    safety=Safety.EQUIVALENT,
    description="sum with a depthwise convolution, and divide by each window's count",
    rules=("device-kernel", "device-operator"),
    matches=_is_integer_average,
    rewrite=replacing(_average),
)


def _is_too_long(site: Site) -> bool:
    return site.operator in _STRIDED and site.finding.excess is not None and site.is_static


def _rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    for operation in worklist:
        excesses = [each.excess for each in fix_pass.findings_of(operation) if each.excess]
        allowed = {each.quantity: each.allowed for each in excesses}
        stride_y, stride_x = Op(operation).attribute("stride")
        along_y = _divisors(stride_y, allowed.get("stride_y", stride_y))
        along_x = _divisors(stride_x, allowed.get("stride_x", stride_x))
        # The longest strides waste the least.
        strides = sorted(product(along_y, along_x), key=lambda each: -each[0] * each[1])
        patterns = [partial(_with_stride, each) for each in strides]
        if operation.operator in families.POOLS:
            fix_pass.replace(
                operation, *[partial(each, rescaling=Rescaling()) for each in patterns]
            )
        else:
            replace_with_rescale(fix_pass, operation, patterns)


def _divisors(stride: int, highest: int) -> list[int]:
    return [each for each in range(1, min(stride, highest) + 1) if stride % each == 0]


def _with_stride(stride: tuple[int, int], builder: Builder, op: Op, rescaling: Rescaling) -> Value:
    windows = whole_windows_of(op)
    if op.name in families.CONVOLUTIONS:
        rescaling.require_room(builder, op)
    dense = rescaling.apply(builder, builder.like(op, [], stride=stride))
    skips = [
        each.stride // new if each.steps > 1 else 1
        for each, new in zip(windows, stride, strict=True)
    ]
    return _subsampled(builder, dense, skips)


def _subsampled(builder: Builder, image: Value, strides: Sequence[int]) -> Value:
    _, longest = builder.target.largest_pool("max_pool2d")
    element = image.type.element
    can_pool = element in ("i8", "i16") and builder.target.supports("max_pool2d", in_out_t=element)
    if can_pool and 1 < max(strides) <= longest:
        return builder.emit(
            "max_pool2d", [image], kernel=(1, 1), stride=tuple(strides), pad=(0,) * 4
        )
    for axis, stride in enumerate(strides, 1):
        image = every_nth(builder, image, axis, stride)
    return image


SMALLER_STRIDE = Fix(
    id="smaller-stride",
    safety=Safety.EQUIVALENT,
    description="use a stride that the device takes, and keep every so many results",
    rules=("device-stride",),
    matches=_is_too_long,
    rewrite=_rewrite,
)
