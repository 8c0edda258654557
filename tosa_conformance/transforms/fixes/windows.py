"""Windows whose stride leaves a remainder, and pools whose kernel or stride is too large.

    conv2d(x, pad=[1, 1], stride=2)  ->  conv2d(x, pad=[1, 0], stride=2)
    max_pool2d(x, stride=2)          ->  max_pool2d(slice(x), stride=2)
    max_pool2d(x, kernel=[1, 9000])  ->  reduce_max(x, axis=2)
    avg_pool2d(x, kernel=[9000, 2])  ->  rescale(reduce_sum(reduce_sum(rescale(x))))

Frontends round the number of steps down, so the window never reaches what is trimmed.
A pool is separable, so each of its two axes is done by itself.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ...dialect import families
from ...dialect.shapes import Window, around, with_size
from ...dialect.view import Op
from ...ir import Operation, Value, elements
from ...validator.options import Safety
from .. import (
    MOST_PARTS,
    CannotRewriteError,
    Fix,
    Site,
    ints_of,
    replacing,
    sizes_of,
    whole_windows_of,
    windows_of,
)
from .patterns import every_nth

if TYPE_CHECKING:
    from ..builder import Builder
    from ..fix_pass import FixPass

_MOST_COUNTS = 1 << 16  # positions of a padded average that have a divisor of their own


def _is_too_large(site: Site) -> bool:
    if site.operator not in families.POOLS:
        return False
    op, (kernel, stride) = site.op, site.target.largest_pool(site.operator)
    has_plain_type = elements.is_decodable(op.result.type.element)
    windows = filter(None, op.windows())
    return has_plain_type and any(each.kernel > kernel or each.stride > stride for each in windows)


def _rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    for operation in worklist:
        if operation.operator in families.MAX_POOLS:
            fix_pass.replace(operation, _maximum, partial(_maximum, by_reduction=False))
        else:
            fix_pass.replace(operation, _average)


def _windows(op: Op) -> dict[int, Window]:
    """The pool's windows, by their axis."""
    windows = whole_windows_of(op)
    # A window that does not move may have any stride.
    return dict(enumerate((w._replace(stride=1) if w.steps == 1 else w for w in windows), 1))


def _max_pool(
    builder: Builder, image: Value, axis: int, window: Window, **attributes: Any
) -> Value:
    """Along one axis."""
    if (window.kernel, window.stride) == (1, 1):
        return image
    kernel, stride = (with_size((1, 1), axis - 1, each) for each in (window.kernel, window.stride))
    pad = (window.before, window.after, 0, 0) if axis == 1 else (0, 0, window.before, window.after)
    return builder.emit("max_pool2d", [image], kernel=kernel, stride=stride, pad=pad, **attributes)


def _in_rows(builder: Builder, image: Value, axis: int, window: Window, fill: Value) -> Value:
    """Windows that do not overlap, as [before, steps, kernel, after]."""
    sizes, steps, pitch = sizes_of(image), window.steps, max(window.stride, window.kernel)
    padded = builder.pad(image, axis, 0, steps * pitch - sizes[axis], fill)
    outer, _, inner = around(sizes, axis)
    return builder.slice(builder.reshape(padded, (outer, steps, pitch, inner)), 2, 0, window.kernel)


def _reduced(
    builder: Builder, name: str, image: Value, axis: int, window: Window, fill: Value, **mode: Any
) -> Value:
    """`fill` stands in for the padding, and must not count."""
    result = with_size(sizes_of(image), axis, window.steps)
    image = builder.pad(image, axis, window.before, window.after, fill)
    if window.steps > 1 and window.stride >= window.kernel:
        rows = _in_rows(builder, image, axis, window, fill)
        return builder.reshape(builder.emit(name, [rows], axis=2, **mode), result)
    if window.steps > MOST_PARTS:
        join = partial(builder.elementwise, "add" if name == "reduce_sum" else "maximum", **mode)
        spans = _doubled(builder, join, image, axis, window.kernel)
        return every_nth(builder, spans, axis, window.stride)
    starts = range(0, window.steps * window.stride, window.stride)
    parts = (builder.slice(image, axis, start, window.kernel) for start in starts)
    return builder.concat([builder.emit(name, [part], axis=axis, **mode) for part in parts], axis)


def _doubled(builder: Builder, join: Any, image: Value, axis: int, kernel: int) -> Value:
    """A window at every position: two neighbours of one size make one of twice the size."""
    element, positions = image.type.element, sizes_of(image)[axis] - kernel + 1
    spans = builder.cast(image, "i32") if elements.integer_bits(element) else image
    total, covered = None, 0
    for size in (1 << bit for bit in range(kernel.bit_length())):
        if size > 1:
            length = sizes_of(spans)[axis] - size // 2
            spans = join(*(builder.slice(spans, axis, start, length) for start in (0, size // 2)))
        if kernel & size:
            part = builder.slice(spans, axis, covered, positions)
            total, covered = join(total, part) if total else part, covered + size
    assert total is not None
    return builder.cast(total, element)


def _maximum(builder: Builder, op: Op, by_reduction: bool = True) -> Value:
    image, element = op.input("input"), op.result.type.element
    nan_mode = op.attribute("nan_mode") or "PROPAGATE"
    if elements.integer_bits(element):
        nothing: float = elements.integer_range(element)[0]
    else:
        nothing = math.nan if op.ignores_nan else -math.inf
    fill = builder.constant([nothing], element)
    largest_kernel, largest_stride = builder.target.largest_pool("max_pool2d")
    for axis, window in _windows(op).items():
        if window.kernel <= largest_kernel and window.stride <= largest_stride:
            image = _max_pool(builder, image, axis, window, nan_mode=nan_mode)
        elif by_reduction:
            image = _reduced(builder, "reduce_max", image, axis, window, fill, nan_mode=nan_mode)
        else:
            image = _in_stages(builder, image, axis, window, fill, nan_mode)
    return image


def _in_stages(
    builder: Builder, image: Value, axis: int, window: Window, fill: Value, nan_mode: str
) -> Value:
    """Pools of stride 1 add up their kernels, and then every so many results are taken."""
    image = builder.pad(image, axis, window.before, window.after, fill)
    largest, _ = builder.target.largest_pool("max_pool2d")
    if largest < 2 or window.kernel > largest * MOST_PARTS:
        raise CannotRewriteError("it would take too many smaller pools")
    remaining = window.kernel - 1
    while remaining:
        growth = min(remaining, largest - 1)
        stage = Window(sizes_of(image)[axis], growth + 1, 1)
        image = _max_pool(builder, image, axis, stage, nan_mode=nan_mode)
        remaining -= growth
    return every_nth(builder, image, axis, window.stride)


def _average(builder: Builder, op: Op) -> Value:
    """Sums along both axes, then one division, as the specification has it."""
    image, element, windows = op.input("input"), op.result.type.element, _windows(op)
    if is_integer := elements.integer_bits(element) is not None:
        as_i32 = [(1 << 30, 30)], op.input("input_zp"), builder.constant([0], "i32")
        total = builder.rescale(image, *as_i32)
    else:
        total = builder.cast(image, "f32")
    zero = builder.constant([0], total.type.element)
    for axis, window in windows.items():
        if (window.kernel, window.stride) != (1, 1):
            total = _reduced(builder, "reduce_sum", total, axis, window, zero)
    if is_integer:
        return divided(builder, total, list(windows.values()), op.input("output_zp"))
    for axis, counts in enumerate(_counts(list(windows.values())), 1):
        if counts.max() > 1:
            factors = (1 / counts).reshape(with_size([1] * 4, axis, -1))
            total = builder.elementwise("mul", total, builder.constant(factors, "f32"))
    return builder.cast(total, element)


def _counts(windows: list[Window]) -> list[Any]:
    from ...dialect.kernels.image import element_counts  # it needs NumPy

    _require_few_counts(max(each.steps if each.before or each.after else 1 for each in windows))
    return list(map(element_counts, windows))


def _require_few_counts(number: int) -> None:
    if number > _MOST_COUNTS:
        raise CannotRewriteError(
            f"it would take {number:,} scales, and the limit is {_MOST_COUNTS:,}"
        )


def divided(builder: Builder, total: Value, windows: list[Window], zero_point: Value) -> Value:
    """Integer sums, divided by their counts as a pool divides."""
    from ...dialect.kernels.conversion import reciprocal_scale  # it needs NumPy

    rows, columns = _counts(windows)
    _require_few_counts(len(rows) * len(columns))
    scales = [reciprocal_scale(row * column) for row in rows for column in columns]
    zero = builder.constant([0], "i32")
    if len(scales) == 1:
        return builder.rescale(total, scales, zero, zero_point)
    # The positions that have scales of their own become the channels.
    batches, height, *_ = sizes = sizes_of(total)
    outer = batches if len(rows) > 1 else batches * height
    by_position = builder.reshape(
        total, (outer, len(scales), math.prod(sizes) // outer // len(scales))
    )
    scaled = builder.rescale(builder.transpose(by_position, (0, 2, 1)), scales, zero, zero_point)
    return builder.reshape(builder.transpose(scaled, (0, 2, 1)), sizes)


SPLIT_POOL = Fix(
    id="split-pool",
    safety=Safety.EQUIVALENT,
    description="pool in smaller steps, or with a reduction",
    rules=("level-kernel", "level-stride", "device-kernel", "device-stride"),
    matches=_is_too_large,
    rewrite=_rewrite,
)


def _reaches_the_input(site: Site) -> bool:
    """A block-scaled input has scales that would have to be sliced with it."""
    if site.operator in ("resize", "conv2d_block_scaled"):
        return site.operator == "resize"
    return all(not each or _unreached(each) < each.length for each in site.op.windows())


def _unreached(window: Window) -> int:
    """How much of the input the window never reaches; less than 0 if it ends in the padding."""
    return window.remainder - window.after


def _trimmed(builder: Builder, op: Op) -> Value:
    image, windows = op.input("input"), windows_of(op)
    if op.name == "resize":  # its border sets only the size of its result
        return builder.like(op, [], border=[-_unreached(each) for each in windows])
    pad = list(ints_of(op, "pad"))
    for index, window in enumerate(windows):
        unreached = _unreached(window)
        pad[2 * index + 1] = max(-unreached, 0)
        if unreached > 0:
            image = builder.slice(image, index + 1, 0, window.length - unreached)
    return builder.like(op, [image], pad=tuple(pad))


TRIM_REMAINDER = Fix(
    id="trim-remainder",
    safety=Safety.EQUIVALENT,
    description="trim the padding or the input that the window never reaches",
    rules=("stride-remainder",),
    matches=_reaches_the_input,
    rewrite=replacing(_trimmed),
)
