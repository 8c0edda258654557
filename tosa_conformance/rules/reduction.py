"""Reduction operators."""

from __future__ import annotations

from .call import Call, Findings, checks
from .dimensions import expect_shape
from .shared import valid_axis


@checks("reduce_all", "reduce_any", "reduce_max", "reduce_min", "reduce_product", "reduce_sum")
def reduced_shape(call: Call) -> Findings:
    ranked = "input" if "input" in call.shapes else "output"
    axis = yield from valid_axis(call, ranked)
    if axis is not None:
        shape = call.shapes[ranked]
        reduced = (*shape[:axis], 1, *shape[axis + 1 :])
        yield from expect_shape(call, "output", reduced, f"reducing axis {axis} gives")
