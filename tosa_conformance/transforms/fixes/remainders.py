"""Strides that do not divide the distance that their window travels.

    conv2d(x, pad=[1, 1], stride=2)  ->  conv2d(x, pad=[1, 0], stride=2)
    max_pool2d(x, stride=2)          ->  max_pool2d(slice(x), stride=2)

Frontends round the number of steps down, so the window never reaches what is trimmed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...dialect.shapes import Window
from ...dialect.view import Op
from ...ir import Value
from ...validator.options import Safety
from .. import Fix, Site, ints_of, replacing, windows_of

if TYPE_CHECKING:
    from ..builder import Builder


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
