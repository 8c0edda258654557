"""Hints for shapes that disagree in the way that a common mistake makes them."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import Shape
from ...ir.types import shapes_agree
from ...ir.wording import show


def grouped_convolution(input_channels: int, weight_channels: int) -> str | None:
    groups, rest = divmod(input_channels, weight_channels)
    if rest or groups < 2:
        return None
    if weight_channels == 1:
        return (
            f"This weight is that of a convolution with {groups} groups, one for each channel."
            " TOSA has no groups: use tosa.depthwise_conv2d, with the weight as [KH,KW,C,M]."
        )
    return (
        f"This weight is that of a convolution with {groups} groups. TOSA has no groups: slice"
        f" input, weight and bias into {groups} parts, convolve each, and concat the results."
    )


def inverse_permutation(perms: Sequence[int], input: Shape, output: Shape | None) -> str | None:
    inverse = [perms.index(axis) for axis in range(len(perms))]
    if not shapes_agree(tuple(input[axis] for axis in inverse), output):
        return None
    return (
        f"Set perms to its inverse, {show(inverse)}, which gives this output: entry i names the"
        " dimension of the input that becomes dimension i."
    )
