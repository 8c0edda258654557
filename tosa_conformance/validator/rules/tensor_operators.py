"""Tensor operators, reductions and resize: all that works along axes or in windows."""

from __future__ import annotations

from typing import NamedTuple

from ...dialect.families import AVERAGE_POOLS, POOLS, REDUCTIONS
from ...dialect.shapes import Window, with_rank
from ...ir import Finding, elements
from ...ir.types import sizes_agree
from ..call import Call, Findings
from . import rule
from .conditions import broadcast, real_blocks, valid_axis, whole_blocks, zero_point
from .dimensions import expect_output, expect_size

_CONVOLUTIONS = ("conv2d", "conv3d", "depthwise_conv2d", "conv2d_block_scaled")

_LARGEST_SIDE = 16383
_LARGEST_NUMERATOR = 1 << 11
_MOST_SHRINKING = 16


class _Direction(NamedTuple):
    """How the specification names things along one spatial dimension."""

    letter: str  # as in IH, KH and OH
    suffix: str  # as in stride_y
    before: str
    after: str


_PLANE = (
    _Direction("H", "y", "pad_top", "pad_bottom"),
    _Direction("W", "x", "pad_left", "pad_right"),
)
_VOLUME = (_Direction("D", "d", "pad_d0", "pad_d1"), *_PLANE)


@rule("argmax", "argmin")
def index_of_extreme(call: Call) -> Findings:
    axis = yield from valid_axis(call, "input")
    shape = call.shape_of("input")
    if axis is None or shape is None:
        return
    yield from expect_output(call, "dropping axis gives")
    element = call.element("output")
    bits = elements.integer_bits(element) if element in ("i32", "i64") else None
    if bits and (shape[axis] or 0) > 1 << (bits - 1):
        message = f"axis has {shape[axis]} positions, but an {element} index cannot reach them all"
        yield Finding("index-range", message, "Search a shorter axis.")


@rule("conv2d", "conv3d", "depthwise_conv2d", "transpose_conv2d")
def convolution_zero_points(call: Call) -> Findings:
    yield from zero_point(call, "input_zp", "input")
    yield from zero_point(call, "weight_zp", "weight")


@rule(*AVERAGE_POOLS)
def pool_zero_points(call: Call) -> Findings:
    yield from zero_point(call, "input_zp", "input")
    yield from zero_point(call, "output_zp", "output")


@rule("matmul", "matmul_t")
def matmul_zero_points(call: Call) -> Findings:
    # 1.0.2 lost the negation in this condition; its comment and the draft have it right.
    yield from zero_point(call, "A_zp", "A")
    yield from zero_point(call, "B_zp", "B")


@rule(*_CONVOLUTIONS, "transpose_conv2d")
def bias_size(call: Call) -> Findings:
    channels_are = "C*M" if call.name == "depthwise_conv2d" else "OC"
    size, channels = call.symbols.get("BC"), call.evaluate(channels_are)
    if channels_are == "C*M" and channels is None and (output := call.shape_of("output")):
        channels = output[-1]
    if size is not None and channels is not None and size not in (1, channels):
        message = f"bias has BC = {size} values, but must have 1 or {channels_are} = {channels}"
        yield Finding("bias-size", message, f"Give bias the shape [{channels}] or [1].")


@rule(*_CONVOLUTIONS)
def convolution_window(call: Call) -> Findings:
    for direction in _VOLUME if call.name == "conv3d" else _PLANE:
        dilation, kernel = f"dilation_{direction.suffix}", f"K{direction.letter}"
        faults = list(_window_faults(call, direction, dilation))
        yield from faults
        if not faults and (known := call.known(kernel, dilation)):
            yield from _output_size(call, direction, *known)


@rule(*POOLS)
def pool_window(call: Call) -> Findings:
    for direction in _PLANE:
        name = f"kernel_{direction.suffix}"
        kernel = call.symbols.get(name)
        faults = list(_window_faults(call, direction, name))
        for pad in (direction.before, direction.after):
            if kernel is not None and 1 <= kernel <= call.symbols.get(pad, 0):
                message = f"{pad} is {call.symbols[pad]}, but must be less than {name} = {kernel}"
                hint = "Move the padding beyond that into a tosa.pad before the pool."
                faults.append(Finding("padding", message, hint))
        yield from faults
        if not faults and kernel is not None:
            yield from _output_size(call, direction, kernel)


@rule("transpose_conv2d")
def transposed_window(call: Call) -> Findings:
    for letter, suffix, before, after in _PLANE:
        stride, pads = f"stride_{suffix}", (f"out_{before}", f"out_{after}")
        faults = list(_at_least_one(call, stride))
        kernel = call.symbols.get(f"K{letter}")
        for pad in pads:
            if kernel is not None and call.symbols.get(pad, 0) <= -kernel:
                message = f"{pad} is {call.symbols[pad]}, but must be above -K{letter} = {-kernel}"
                faults.append(Finding("padding", message, "Crop the rest with a tosa.slice."))
        yield from faults
        if not faults and (known := call.known(f"I{letter}", f"K{letter}", stride, *pads)):
            yield from expect_size(call, f"O{letter}", Window.of_transposed(*known).length)


@rule("conv2d_block_scaled", "matmul_t_block_scaled")
def scaled_channels(call: Call) -> Findings:
    letter = "IC" if "IC" in call.symbols else "C"
    yield from whole_blocks(letter, call.symbols.get(letter), call.symbols.get("block_size"))
    yield from real_blocks(call)


@rule("matmul_t", "matmul_t_block_scaled")
def shared_batch(call: Call) -> Findings:
    if (known := call.known("D", "N")) and known[0] not in (1, known[1]):
        message = f"B has D = {known[0]} batches, but must have 1 or N = {known[1]}"
        yield Finding("dimension-mismatch", message, "Give B one batch, or as many as A.")


@rule("matmul", "matmul_t")
def batched_matrices(call: Call) -> Findings:
    """At 1.1 the tables' letters give way to the broadcast batches that hosts accept."""
    a, b = call.shape_of("A"), call.shape_of("B")
    if call.target.version == "1.0":
        return
    if a is None or b is None:  # an unranked side may bring any batch
        unknown = (None,) * max(len(call.shape_of("output") or a or b or ()), 2)
        a, b = a or unknown, b or unknown
    inner = b[-2] if call.name == "matmul" else b[-1]
    if not sizes_agree(a[-1], inner):
        message = f"C is {a[-1]} in A but {inner} in B"
        yield Finding("dimension-mismatch", message, "Make the contracted dimension C the same.")
    rank = max(len(a), len(b))
    batches = {
        f"the batch of {name}": with_rank(shape, rank)[:-2] for name, shape in (("A", a), ("B", b))
    }
    if (yield from broadcast(batches)):
        yield from expect_output(call, "A and B give")


@rule("fft2d", "rfft2d")
def fourier_sizes(call: Call) -> Findings:
    for letter in "HW":
        size = call.symbols.get(letter, 1)
        if size.bit_count() != 1:
            hint = f"Pad {letter} to {1 << size.bit_length()}."
            yield Finding("fft-size", f"{letter} is {size}, but must be a power of two", hint)


def _window_faults(call: Call, direction: _Direction, size: str) -> Findings:
    yield from _at_least_one(call, size)
    yield from _at_least_one(call, f"stride_{direction.suffix}")
    for pad in (direction.before, direction.after):
        if call.symbols.get(pad, 0) < 0:
            message = f"{pad} is {call.symbols[pad]}, but must not be negative"
            yield Finding("padding", message, "Crop the input with a tosa.slice instead.")


def _at_least_one(call: Call, symbol: str) -> Findings:
    if call.symbols.get(symbol, 1) < 1:
        message = f"{symbol} is {call.symbols[symbol]}, but must be at least 1"
        yield Finding("window-size", message, f"Set {symbol} to 1 or more.")


def _output_size(call: Call, direction: _Direction, kernel: int, dilation: int = 1) -> Findings:
    letter, suffix, before, after = direction
    known = call.known(f"I{letter}", before, after, f"stride_{suffix}")
    if known is None:
        return
    size, pad_before, pad_after, stride = known
    window = Window(size, kernel, stride, pad_before, pad_after, dilation)
    extent, travel, remainder = window.extent, window.travel, window.remainder
    if travel < 0:
        message = f"the window spans {extent}, but I{letter} with padding is only {travel + extent}"
        yield Finding("output-shape", message, "Use a smaller window, or pad the input.")
    elif remainder:
        call.symbols.setdefault(f"O{letter}", window.steps)
        if remainder <= pad_after:
            fix = f"Set {after} to {pad_after - remainder}"
        else:
            unpad = f" and set {after} to 0" if pad_after else ""
            fix = f"Slice the input to I{letter} = {size + pad_after - remainder}{unpad}"
        if size + pad_after - remainder < 1:  # the window only ever sees padding
            hint = (
                f"Set {after} to {pad_after + stride - remainder}, and slice the extra result off."
            )
        else:
            hint = f"{fix}: the window never reaches what that removes."
        yield Finding(
            "stride-remainder",
            f"the window travels {travel} along {letter} (I{letter} {size} + padding"
            f" {pad_before + pad_after} - window {extent}), which stride_{suffix} = {stride} does"
            " not divide",
            hint,
        )
    else:
        yield from expect_size(call, f"O{letter}", window.steps)


@rule(*REDUCTIONS)
def reduced_shape(call: Call) -> Findings:
    ranked = "input" if "input" in call.shapes else "output"
    axis = yield from valid_axis(call, ranked)
    if axis is not None:
        yield from expect_output(call, f"reducing axis {axis} gives")


@rule("resize")
def resizing(call: Call) -> Findings:
    for letter, suffix in (("H", "y"), ("W", "x")):
        faults = list(_parameter_faults(call, suffix))
        yield from faults
        if not faults:
            yield from _resized_size(call, letter, suffix)
    for side in ("IH", "IW", "OH", "OW"):
        if call.symbols.get(side, 0) > _LARGEST_SIDE:
            yield from _within(call, side, 1, _LARGEST_SIDE, "Resize the image in tiles.")


def _parameter_faults(call: Call, suffix: str) -> Findings:
    name = f"scale_{suffix}_n"
    yield from _within(call, name, 1, _LARGEST_NUMERATOR, "Reduce the fraction, or approximate it.")
    numerator = call.symbols.get(name, 0)
    if numerator < 1:  # the other bounds are multiples of it; these hold whatever it is
        numerator = _LARGEST_NUMERATOR
    reach = _MOST_SHRINKING * numerator
    shrink = f"Shrink by less than {_MOST_SHRINKING} times in each step."
    yield from _within(call, f"scale_{suffix}_d", 1, reach - 1, shrink)
    crop = "Crop with a tosa.slice instead."
    yield from _within(call, f"offset_{suffix}", -numerator, reach - 1, crop)
    yield from _within(call, f"border_{suffix}", -reach, numerator - 1, crop)


def _within(call: Call, symbol: str, lowest: int, highest: int, hint: str) -> Findings:
    value = call.symbols.get(symbol)
    if value is not None and not lowest <= value <= highest:
        message = f"{symbol} is {value}, but must be {lowest} to {highest}"
        yield Finding("resize-parameters", message, hint)


def _resized_size(call: Call, letter: str, suffix: str) -> Findings:
    scale, border_name = f"scale_{suffix}", f"border_{suffix}"
    known = call.known(f"I{letter}", f"{scale}_n", f"{scale}_d", f"offset_{suffix}", border_name)
    if known is None:
        return
    _, numerator, denominator, _, border = known
    window = Window.of_resize(*known)
    travel, remainder = window.travel, window.remainder
    if not remainder:
        yield from expect_size(call, f"O{letter}", window.steps)
        return
    call.symbols.setdefault(f"O{letter}", window.steps)
    can_shorten = travel > remainder - 1 and border - remainder >= -_MOST_SHRINKING * numerator
    nearest = border - remainder if can_shorten else border + denominator - remainder
    yield Finding(
        "stride-remainder",
        f"(I{letter} - 1) * {scale}_n - offset_{suffix} + {border_name} is {travel}, which"
        f" {scale}_d = {denominator} does not divide",
        f"Set {border_name} to {nearest}." if nearest < numerator else f"Change offset_{suffix}.",
    )
