"""Resizes that a device does not take.

    resize(x, NEAREST_NEIGHBOR)  ->  slices and concats of the rows, and of the columns
    resize(x, BILINEAR)          ->  for each axis, a 1x1 conv2d with the interpolation's matrix,
                                     or else near * (n - fraction) + far * fraction

On integers, interpolating one axis after the other gives the very same sums.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from ...dialect.shapes import with_size
from ...dialect.view import Op
from ...ir import Value
from ...validator.options import Safety
from .. import CannotRewriteError, Fix, Site, ints_of, sizes_of
from .patterns import Period, Rescaling, convolve, pick, replace_with_rescale, rescaled_to

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ...ir import Operation
    from ..builder import Builder
    from ..fix_pass import FixPass

_LARGEST_WEIGHT = 127
_LARGEST_MATRIX = 1 << 18  # elements; past it, the products cost more than the other way


class _Axis(NamedTuple):
    """Each place of the result lies `fractions / whole` of the way from `near` to `far`."""

    length: int
    near: list[int]
    far: list[int]
    fractions: list[int]
    whole: int
    period: Period

    @classmethod
    def of(cls, op: Op, axis: int) -> _Axis:
        whole, step = ints_of(op, "scale")[2 * axis - 2 : 2 * axis]
        offset, length = ints_of(op, "offset")[axis - 1], sizes_of(op.input("input"))[axis]
        places = [divmod(at * step + offset, whole) for at in range(sizes_of(op.result)[axis])]
        common = math.gcd(whole, step)
        return cls(
            length,
            near=[max(index, 0) for index, _ in places],
            far=[min(index + 1, length - 1) for index, _ in places],
            fractions=[fraction for _, fraction in places],
            whole=whole,
            period=Period(whole // common, step // common),
        )

    def nearest(self) -> list[int]:
        places = zip(self.near, self.far, self.fractions, strict=True)
        return [far if 2 * fraction >= self.whole else near for near, far, fraction in places]

    def matrix(self) -> list[list[int]]:
        rows = [[0] * self.length for _ in self.fractions]
        for row, near, far, fraction in zip(rows, self.near, self.far, self.fractions, strict=True):
            row[near] += self.whole - fraction
            row[far] += fraction
        return rows


def _can_be_exact(site: Site) -> bool:
    if site.operator != "resize" or not site.is_static:
        return False
    return site.op.attribute("mode") != "BILINEAR" or site.types[0].element in ("i8", "i16")


def _rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    for operation in worklist:
        if Op(operation).attribute("mode") == "BILINEAR":
            replace_with_rescale(fix_pass, operation, [_by_matrices, _by_neighbours])
        else:
            fix_pass.replace(operation, _nearest)


def _cheapest_order(op: Op) -> tuple[int, int]:
    """Rows are the quicker to copy, so they are picked while the image is large."""
    return (2, 1) if sizes_of(op.result)[1] > sizes_of(op.input("input"))[1] else (1, 2)


def _nearest(builder: Builder, op: Op) -> Value:
    image = op.input("input")
    for axis in _cheapest_order(op):
        along = _Axis.of(op, axis)
        image = pick(builder, image, axis, along.nearest(), along.period)
    return image


def _by_matrices(builder: Builder, op: Op, rescaling: Rescaling) -> Value:
    image, rows, columns = op.input("input"), _Axis.of(op, 1), _Axis.of(op, 2)
    for along in (rows, columns):
        is_small = along.length * len(along.fractions) <= _LARGEST_MATRIX
        if image.type.element != "i8" or along.whole > _LARGEST_WEIGHT or not is_small:
            raise CannotRewriteError

    def interpolated(last_axis: Value, along: _Axis) -> Value:
        weight = builder.constant([[[row]] for row in along.matrix()], "i8")
        return convolve(builder, last_axis, weight)

    batches, _, width, channels = sizes_of(op.result)
    wide = interpolated(builder.transpose(image, (0, 1, 3, 2)), columns)
    wide = builder.reshape(
        rescaled_to(builder, wide, "i16"), (batches, rows.length, channels * width)
    )
    by_column = builder.reshape(
        builder.transpose(wide, (0, 2, 1)), (batches, channels, width, rows.length)
    )
    sums = rescaled_to(builder, interpolated(by_column, rows), "i32")
    if rescaling.is_per_channel:
        return rescaling.apply(builder, builder.transpose(sums, (0, 3, 2, 1)))
    return builder.transpose(rescaling.apply(builder, sums), (0, 3, 2, 1))


def _by_neighbours(builder: Builder, op: Op, rescaling: Rescaling) -> Value:
    image, reach = op.input("input"), builder.analysis.bounds(op.input("input")).magnitude
    for axis in _cheapest_order(op):
        along = _Axis.of(op, axis)
        if (reach := reach * along.whole) >= 1 << 31:
            raise CannotRewriteError("its sums may not fit i32")
        terms, sizes = [], with_size([1] * 4, axis, len(along.fractions))
        remainders = [along.whole - fraction for fraction in along.fractions]
        for places, weights in ((along.near, remainders), (along.far, along.fractions)):
            picked = builder.cast(pick(builder, image, axis, places, along.period), "i32")
            factors = builder.reshape(builder.constant(weights, "i32"), sizes)
            terms.append(builder.elementwise("mul", picked, factors))
        image = builder.elementwise("add", *terms)
    return rescaling.apply(builder, image)


EXPAND_RESIZE = Fix(
    id="expand-resize",
    safety=Safety.EQUIVALENT,
    description="resize with slices and concats, or interpolate with convolutions",
    rules=("device-resize", "device-dimension", "device-operator"),
    matches=_can_be_exact,
    rewrite=_rewrite,
)
