"""What Vela can rewrite for an Ethos-U55 or U65, where that is more than a table can say."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import gcd, prod

from ..common.wording import show
from ..graph import Finding
from ..rules.engine.call import Call, Findings
from ..rules.engine.rules import on, rule
from ..spec.families import CONVOLUTIONS
from .limits import device_of

_LARGEST_STRIDE = 3
_LARGEST_DILATION = 2
_LONGEST_AXIS = 65536
_UPSCALES = (2, 4, 8)
_WIDE_ACCUMULATORS = [f"tosa.{name}" for name in (*CONVOLUTIONS, "matmul")]


def _is_u55(call: Call) -> bool:
    return call.target.device is not None and call.target.device.table.family == "ethos-u55"


def _static_shape(call: Call, name: str) -> list[int] | None:
    shape = call.shape(name)
    sizes = [size for size in shape or () if size is not None]
    return sizes if shape is not None and len(sizes) == len(shape) else None


@rule("conv2d", "depthwise_conv2d", "avg_pool2d", "max_pool2d", "conv3d", when=_is_u55)
def long_strides(call: Call) -> Findings:
    """Vela unrolls a longer stride, but only for a plain window."""
    symbols = call.symbols
    name = max(("stride_y", "stride_x"), key=lambda each: _effective_stride(symbols, each[-1]))
    if _effective_stride(symbols, name[-1]) <= _LARGEST_STRIDE:
        return
    is_padded = any(call.attributes.get("pad", ()))
    is_dilated = max(_dilation(symbols, "y"), _dilation(symbols, "x")) > 1
    becomes_conv2d = symbols.get("C") == 1 and symbols.get("M", 1) > 1
    hint = "Use stride 2 twice, or stride 1 and then a 1x1 max_pool2d with this stride."
    if call.name == "depthwise_conv2d" and not becomes_conv2d:
        condition = ""
    elif is_padded or is_dilated:
        condition = " with padding" if is_padded else " with dilation"
        hint = "Move the padding into a tosa.pad ahead of it." if is_padded else hint
    else:
        return
    allowed = f"{device_of(call)} takes 1 to {_LARGEST_STRIDE}{condition}"
    yield Finding("device-stride", f"{name} is {symbols[name]}, but {allowed}", hint)


def _effective_stride(symbols: Mapping[str, int], axis: str) -> int:
    """A single step has no stride, and a wide dilation takes its common factor with it."""
    if symbols.get("OH" if axis == "y" else "OW") == 1:
        return 1
    stride = symbols.get(f"stride_{axis}", 1)
    is_wide = max(_dilation(symbols, "y"), _dilation(symbols, "x")) > _LARGEST_DILATION
    return stride // gcd(stride, _dilation(symbols, axis)) if is_wide and stride else stride


def _dilation(symbols: Mapping[str, int], axis: str) -> int:
    is_one_wide = symbols.get("KH" if axis == "y" else "KW") == 1
    return 1 if is_one_wide else symbols.get(f"dilation_{axis}", 1)


@rule("transpose_conv2d", when=_is_u55)
def transposed_strides(call: Call) -> Findings:
    if known := call.known("stride_y", "stride_x", "IH", "KH", "IW", "KW"):
        y, x, *sizes = known
        is_one_row, is_one_column = sizes[:2] == [1, 1], sizes[2:] == [1, 1]
        y, x = (1 if call.symbols.get(size) == 1 else n for size, n in (("OH", y), ("OW", x)))
        if (y, x) not in [(1, 1), (2, 2), *[(1, 2)] * is_one_row, *[(2, 1)] * is_one_column]:
            yield Finding(
                "device-stride",
                f"stride is {show([y, x])}, but {device_of(call)} takes [1, 1], [2, 2], or 2 along"
                " a single row or column",
                "Use stride 2 twice, or a resize and then a conv2d.",
            )


@rule("argmax", when=_is_u55)
def argmax_batch(call: Call) -> Findings:
    shape = _static_shape(call, "input") or []
    if prod(shape[:-3]) > 1:
        yield Finding(
            "device-dimension",
            f"input {show(shape)} has a batch of {prod(shape[:-3])}, but {device_of(call)} takes 1",
            "Reshape the input to three dimensions.",
        )


@rule("reverse", when=_is_u55)
def reversed_axis(call: Call) -> Findings:
    shape, axis = _static_shape(call, "input1"), call.attributes.get("axis")
    if shape is None or axis is None or not 0 <= axis < len(shape):
        return
    # Vela reshapes these to three dimensions, with the axis in the middle.
    if len(shape) > 4 or (len(shape) == 4 and (shape[0] > 1 or axis == 0)):
        return
    if axis == len(shape) - 1:
        yield Finding(
            "device-axis",
            f"axis is {axis}, the last, but {device_of(call)} reverses only the others",
            "Reshape the input so that a dimension of 1 comes last.",
        )


@rule("transpose", when=_is_u55)
def transposed_sizes(call: Call) -> Findings:
    shape, perms = _static_shape(call, "input1"), call.attributes.get("perms")
    if shape is None or sorted(perms or ()) != list(range(len(shape))) or not perms:
        return
    longest = max(_swapped_sizes(shape, perms), default=0)
    # With the last axis in place, an i32 is copied as four i8.
    is_copied = longest and call.element("input1") == "i32" and perms[-1] == len(shape) - 1
    if is_copied and 4 * shape[-1] > _LONGEST_AXIS:
        yield Finding(
            "device-dimension",
            f"the last axis has {shape[-1]} i32, but {device_of(call)} takes {_LONGEST_AXIS // 4}",
            "Slice the last axis, transpose each part, and concat them.",
        )
    elif longest > _LONGEST_AXIS:
        yield Finding(
            "device-dimension",
            f"it moves {longest} elements as one axis, but {device_of(call)} takes at most"
            f" {_LONGEST_AXIS}",
            "Slice the input, transpose each part, and concat them.",
        )


def _swapped_sizes(shape: Sequence[int], perms: Sequence[int]) -> list[int]:
    """Above three dimensions, a transpose is done in swaps that merge the other dimensions."""
    order = [axis for axis in perms if shape[axis] > 1]
    if order == sorted(order):
        return []
    if len(order) <= 3:
        return list(shape)
    return [*shape, prod(shape[axis] for axis in sorted(order)[1:-1])]


@rule(
    "rescale", when=lambda call: _is_u55(call) and call.element("input") == "i48", neighbours=True
)
def wide_rescale(call: Call) -> Findings:
    producer = call.producer("input")
    if producer is None or producer.name not in _WIDE_ACCUMULATORS:
        yield Finding(
            "device-type",
            f"input is i48, which {device_of(call)} rescales only as part of a convolution",
            "Put the rescale right after the convolution that gives the i48.",
        )


@rule("reduce_min", when=lambda call: _is_u55(call) and on("i8", "i16")(call), neighbours=True)
def widened_minimum(call: Call) -> Findings:
    """Vela fuses the rescale in, and then has no such operator."""
    users = call.users("output")
    results = [result.type.element for user in users for result in user.results]
    if results == ["i32"] and users[0].name == "tosa.rescale":
        yield Finding(
            "device-follower",
            f"it goes into a rescale to i32, but {device_of(call)} takes one to i8 or i16",
            "Cast the result to i32 ahead of the rescale.",
        )


@rule("resize", when=_is_u55)
def resize_factors(call: Call) -> Findings:
    names = ("scale_y_n", "scale_y_d", "scale_x_n", "scale_x_d", "offset_y", "offset_x")
    known = call.known(*names, "border_y", "border_x", "IH", "IW", "OH", "OW")
    if known is None:
        return
    scale, offset, border, sizes = known[:4], known[4:6], known[6:8], known[8:]
    keeps_size = scale[0] == scale[1] and scale[2] == scale[3] and not any([*offset, *border])
    if call.attributes.get("mode") == "BILINEAR":
        if not keeps_size or max(scale) > 1:  # whatever rescale follows, despite its documents
            yield Finding(
                "device-resize",
                f"mode is BILINEAR, but {device_of(call)} takes only NEAREST_NEIGHBOR from TOSA",
                "Resize with NEAREST_NEIGHBOR and smooth with an avg_pool2d, or leave the"
                " operation to the CPU.",
            )
    elif keeps_size or sizes[:2] == [1, 1]:
        return
    elif (batch := call.symbols.get("N", 1)) > 1:
        message = f"N is {batch}, but {device_of(call)} takes 1"
        yield Finding("device-dimension", message, "Resize each image alone, and concat them.")
    elif not _is_upscale(scale, offset, sizes):
        yield Finding(
            "device-resize",
            f"scale is {show(scale)} with offset {show(offset)}, but {device_of(call)} enlarges"
            " both axes by 2, 4 or 8, with aligned corners or half-pixel centres",
            "Resize in steps of 2, 4 or 8, or leave the operation to the CPU.",
        )


def _is_upscale(scale: Sequence[int], offset: Sequence[int], sizes: Sequence[int]) -> bool:
    height, width, new_height, new_width = sizes
    axes = list(zip(scale[::2], scale[1::2], offset, strict=True))
    is_half_pixel = all(d == 2 and n % 2 == 0 and at == 1 - n // 2 for n, d, at in axes)
    factor_y, factor_x = (n // 2 if is_half_pixel else n for n, _, _ in axes)
    upscale = max(factor_y, factor_x)
    skips_an_axis = (factor_y == 1 and height > 1) or (factor_x == 1 and width > 1)
    stretch = max((new_height - 1) / max(height - 1, 1), (new_width - 1) / max(width - 1, 1))
    return upscale in _UPSCALES and not skips_an_axis and (is_half_pixel or stretch == upscale)
