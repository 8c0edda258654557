"""What Vela can rewrite for an Ethos-U55 or U65, where that is more than a table can say."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import gcd, prod

from ...dialect.families import CONVOLUTIONS
from ...dialect.view import Op
from ...ir import Finding, elements
from ...ir.findings import Excess
from ...ir.messages import show
from ..call import Call, Findings
from ..rules import on, rule
from .limits import device_of
from .neighbours import (
    number_in,
    producer_of,
    sole_producers_of,
    sound_producer_of,
    users_of,
)
from .vela import is_reshape, only_reshapes, transpose_excess

_LARGEST_STRIDE = 3
_LARGEST_DILATION = 2
_UPSCALES = (2, 4, 8)
_RESCALE = ("rescale", 5, 1)  # with its numbers of operands and results
_JOINING = ("concat", "pad", "tile")
_WIDE_ACCUMULATORS = [f"tosa.{name}" for name in (*CONVOLUTIONS, "matmul")]


def _static_shape(call: Call, name: str) -> list[int] | None:
    shape = call.shape_of(name)
    sizes = [size for size in shape or () if size is not None]
    return sizes if shape is not None and len(sizes) == len(shape) else None


@rule(
    "conv2d",
    "depthwise_conv2d",
    "avg_pool2d",
    "max_pool2d",
    "conv3d",
    values=["input_zp"],
    neighbours=True,
)
def long_strides(call: Call) -> Findings:
    """Vela unrolls a longer stride, but only for a plain window."""
    symbols = call.symbols
    name = max(("stride_y", "stride_x"), key=lambda each: _effective_stride(symbols, each[-1]))
    if _effective_stride(symbols, name[-1]) <= _LARGEST_STRIDE:
        return
    is_padded = any(call.attributes.get("pad", ())) or _absorbs_a_pad(call)
    is_dilated = max(_dilation(symbols, "y"), _dilation(symbols, "x")) > 1
    becomes_conv2d = symbols.get("C") == 1 and symbols.get("M", 1) > 1
    if call.name == "depthwise_conv2d" and not becomes_conv2d:
        condition = ""
    elif is_padded or is_dilated:
        condition = " with padding" if is_padded else " with dilation"
    else:
        return
    allowed = f"{device_of(call)} takes 1 to {_LARGEST_STRIDE}{condition}"
    yield Finding(
        "device-stride",
        f"{name} is {symbols[name]}, but {allowed}",
        "Use stride 1, and after any rescale a 1x1 max_pool2d with this stride.",
        excess=Excess(name, symbols[name], _LARGEST_STRIDE),
    )


def _absorbs_a_pad(call: Call) -> bool:
    """Vela makes a pad of zeros the convolution's own padding, if the kernel is larger."""
    pad = sound_producer_of(call, "input") if call.name in ("conv2d", "depthwise_conv2d") else None
    sizes = call.known("KH", "dilation_y", "KW", "dilation_x")
    if pad is None or pad.name != "pad" or sizes is None or call.integer("input_zp") != 0:
        return False
    amounts = pad.ints("padding") or ()
    if (
        not any(amounts)
        or any(amounts[:2] + amounts[6:])
        or number_in(call, pad.input("pad_const"))
    ):
        return False
    height, width = ((size - 1) * spacing + 1 for size, spacing in (sizes[:2], sizes[2:]))
    return max(amounts[2:4]) < height and max(amounts[4:6]) < width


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


@rule("transpose_conv2d")
def transposed_strides(call: Call) -> Findings:
    if known := call.known("stride_y", "stride_x", "IH", "KH", "IW", "KW"):
        y, x, *sizes = known
        is_one_row, is_one_column = sizes[:2] == [1, 1], sizes[2:] == [1, 1]
        y, x = (1 if call.symbols.get(size) == 1 else n for size, n in (("OH", y), ("OW", x)))
        allowed = {(1, 1): True, (2, 2): True, (1, 2): is_one_row, (2, 1): is_one_column}
        if not allowed.get((y, x)):
            yield Finding(
                "device-stride",
                f"stride is {show([y, x])}, but {device_of(call)} takes [1, 1], [2, 2], or 2 along"
                " a single row or column",
                "Use a conv2d with output channels for each phase, and interleave those.",
            )


@rule("argmax")
def argmax_batch(call: Call) -> Findings:
    shape = _static_shape(call, "input") or []
    if prod(shape[:-3]) > 1:
        yield Finding(
            "device-dimension",
            f"input {show(shape)} has a batch of {prod(shape[:-3])}, but {device_of(call)} takes 1",
            "Reshape the input to three dimensions.",
        )


@rule("reverse")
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


@rule("transpose", neighbours=True)
def transposed_sizes(call: Call) -> Findings:
    shape, perms = _static_shape(call, "input1"), call.attributes.get("perms")
    if (
        shape
        and sorted(perms or ()) == list(range(len(shape)))
        and not is_reshape(shape, perms or ())
    ):
        excess = transpose_excess(
            *_as_vela_sees(call, shape, perms or ()), call.element("input1") or ""
        )
        yield from _too_long(
            call, excess, "it", "Slice the input, transpose each part, and concat."
        )


def _as_vela_sees(
    call: Call, shape: Sequence[int], perms: Sequence[int]
) -> tuple[Sequence[int], Sequence[int]]:
    """A transpose as Vela does it: ahead of a reshape that only adds or drops sizes of 1."""
    reshape = sound_producer_of(call, "input1")
    is_alone = reshape and reshape.name == "reshape" and len(users_of(call, "input1")) <= 1
    earlier = reshape.input("input1").type.static_shape if reshape and is_alone else None
    if earlier is None or [n for n in earlier if n > 1] != [n for n in shape if n > 1]:
        return shape, perms
    old, new = ([axis for axis, size in enumerate(each) if size > 1] for each in (earlier, shape))
    moved = dict(zip(old, (old[new.index(axis)] for axis in perms if axis in new), strict=True))
    return earlier, [moved.get(axis, axis) for axis in range(len(earlier))]


@rule("matmul")
def transposed_factor(call: Call) -> Findings:
    if shape := _static_shape(call, "B"):
        excess = transpose_excess(shape, (0, 2, 1), "i8")
        yield from _too_long(call, excess, "Vela's transpose of B", "Multiply by slices of B.")


@rule("depthwise_conv2d", neighbours=True)
def transposed_multiplier(call: Call) -> Findings:
    """Vela convolves once for each step of the multiplier, and then interleaves the results."""
    sizes = call.known("M", "OH", "OW", "C")
    if sizes and sizes[0] > 1 and sizes[3] > 1:
        users = users_of(call, "output")
        is_fused = [user.name for user in users] == ["tosa.rescale"]
        result = users[0].form.result_types[0].element if is_fused else call.element("output")
        excess = transpose_excess(sizes, (1, 2, 3, 0), result or "")
        hint = "Repeat each channel of the input, and use a multiplier of 1."
        yield from _too_long(call, excess, "Vela's transpose for the multiplier", hint)


def _too_long(call: Call, excess: Excess | None, subject: str, hint: str) -> Findings:
    if excess:
        message = (
            f"{subject} moves {excess.quantity} of {excess.found}, but {device_of(call)} takes at"
            f" most {excess.allowed}"
        )
        yield Finding("device-dimension", message, hint, excess=excess)


@rule(*CONVOLUTIONS, when=on("i16"), neighbours=True)
def shared_accumulator(call: Call) -> Findings:
    users = users_of(call, "output")
    if len(users) > 1 and all(user.name == "tosa.rescale" for user in users):
        yield Finding(
            "device-follower",
            f"its i48 result goes into {len(users)} rescales, but {device_of(call)} takes one",
            "Repeat the convolution for each rescale.",
            input="output",
        )


@rule("rescale", when=lambda call: call.element("input") == "i48", neighbours=True)
def wide_rescale(call: Call) -> Findings:
    producer = producer_of(call, "input")
    # A resize that changes the size has a finding of its own, whose fix takes the rescale in.
    is_resized = (
        producer
        and producer.operator == "resize"
        and producer.form.operand_types[0].shape != call.shape_of("input")
    )
    if producer is None or not (is_resized or producer.name in _WIDE_ACCUMULATORS):
        yield Finding(
            "device-type",
            f"input is i48, which {device_of(call)} rescales only as part of a convolution",
            "Put the rescale right after the convolution that gives the i48.",
        )


@rule("reduce_min", when=on("i8", "i16"), neighbours=True)
def widened_minimum(call: Call) -> Findings:
    """Vela fuses the rescale in, and then has no such operator."""
    users = users_of(call, "output")
    results = [result.type.element for user in users for result in user.results]
    if results == ["i32"] and [user.name for user in users] == ["tosa.rescale"]:
        yield Finding(
            "device-follower",
            f"it goes into a rescale to i32, but {device_of(call)} takes one to i8 or i16",
            "Cast the result to i32 ahead of the rescale.",
            input="output",
        )


@rule("rescale", values=["shift"], neighbours=True)
def joined_channels(call: Call) -> Findings:
    """Vela splits a rescale of i32 by its shifts, and crashes where several copies write those."""
    has_i32 = "i32" in map(call.element, ("input", "output"))
    shifts = (call.values("shift") or ()) if has_i32 else ()
    if len(set(shifts)) < 2:
        return
    for op in sole_producers_of(call, "input"):
        if op.name in _JOINING and _channels_per_copy(op) < len(shifts):
            yield Finding(
                "device-follower",
                f"its shifts differ and its channels come from a {op.name}, which crashes Vela",
                "Put an operator that computes between the two, such as a sub of the zero point.",
                input="input",
            )
        if not only_reshapes(op):
            return


def _channels_per_copy(op: Op) -> int:
    """The channels that each copy writes, or 1 if they are what grows."""
    before, after = (each.type.static_shape or () for each in (op.data[0], op.result))
    return after[-1] if after and before[-1:] == after[-1:] else 1


@rule("resize", neighbours=True)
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
                "Interpolate each axis with a convolution, or leave the operation to the CPU.",
            )
    elif keeps_size:
        return
    elif sizes[:2] == [1, 1]:
        is_one_i16 = call.element("output") == "i16" and call.types["output"].size == 1
        if is_one_i16 or _is_only_widened(call):
            yield Finding(
                "device-resize",
                "Vela makes an add of a single pixel's resize, and fails on this one",
                "Repeat the pixel with a tile.",
            )
    elif (batch := call.symbols.get("N", 1)) > 1:
        message = f"N is {batch}, but {device_of(call)} takes 1"
        yield Finding("device-dimension", message, "Resize each image alone, and concat them.")
    elif not _is_upscale(scale, offset, sizes):
        yield Finding(
            "device-resize",
            f"scale is {show(scale)} with offset {show(offset)}, but {device_of(call)} enlarges"
            " both axes by 2, 4 or 8, with aligned corners or half-pixel centres",
            "Pick the rows and columns with slices, or leave the operation to the CPU.",
        )
    elif not _is_upscale(scale, offset, [*sizes[:2], *_written_sizes(call, sizes[2:])]):
        yield Finding(
            "device-resize",
            "its result goes into a larger tensor, and Vela then no longer sees that its corners"
            " are aligned",
            "Pick the rows and columns with slices, or leave the operation to the CPU.",
        )


def _is_only_widened(call: Call) -> bool:
    """Whether the result's one user is a rescale that changes nothing but the width."""
    users = users_of(call, "output")
    if [(user.operator, len(user.operands), len(user.results)) for user in users] != [_RESCALE]:
        return False
    (rescale,), element = users, call.element("output") or "i8"
    is_wider = elements.bit_width(rescale.results[0].type.element) > elements.bit_width(element)
    multiplier, shift, zero_point = (number_in(call, each) for each in rescale.operands[1:4])
    return is_wider and zero_point == 0 and shift in range(32) and multiplier == 2 ** (shift or 0)


def _written_sizes(call: Call, own: Sequence[int]) -> Sequence[int]:
    """Vela has an operator write straight into the pad or the concat that alone uses it."""
    users = users_of(call, "output")
    if len(users) != 1 or users[0].operator not in ("pad", "concat"):
        return own
    is_used_once = sum(each is users[0].operands[0] for each in users[0].operands) == 1
    shape = users[0].form.result_types[0].static_shape or ()
    return shape[1:3] if is_used_once and len(shape) == 4 else own


def _is_upscale(scale: Sequence[int], offset: Sequence[int], sizes: Sequence[int]) -> bool:
    height, width, new_height, new_width = sizes
    axes = list(zip(scale[::2], scale[1::2], offset, strict=True))
    is_half_pixel = all(d == 2 and n % 2 == 0 and at == 1 - n // 2 for n, d, at in axes)
    factor_y, factor_x = (n // 2 if is_half_pixel else n for n, _, _ in axes)
    upscale = max(factor_y, factor_x)
    skips_an_axis = (factor_y == 1 and height > 1) or (factor_x == 1 and width > 1)
    stretch = max((new_height - 1) / max(height - 1, 1), (new_width - 1) / max(width - 1, 1))
    return upscale in _UPSCALES and not skips_an_axis and (is_half_pixel or stretch == upscale)
