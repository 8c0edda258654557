"""Strides that a device does not take.

    rescale(conv2d(x, stride=[4, 5]))  ->  max_pool2d(rescale(conv2d(x, stride=[2, 1])),
                                                      kernel=[1, 1], stride=[2, 5])

A stride that divides the old one visits every place that the old one did.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

from ...dialect.spec import families
from ...dialect.view import Op
from ...ir import Operation, Value
from ...validator.options import Safety
from ..rewriting import whole_windows_of
from ..rewriting.accumulators import Rescaling, replace_with_rescale
from ..rewriting.picking import every_nth
from . import Fix, Site

if TYPE_CHECKING:
    from ..rewriting.builder import Builder
    from ..rewriting.fix_pass import FixPass

_STRIDED = ("conv2d", "depthwise_conv2d", "avg_pool2d", "max_pool2d")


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
    "smaller-stride",
    Safety.EQUIVALENT,
    "use a stride that the device takes, and keep every so many results",
    _is_too_long,
    _rewrite,
)
