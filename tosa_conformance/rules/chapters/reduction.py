"""Reduction operators."""

from __future__ import annotations

from ...spec.families import REDUCTIONS
from ..engine.call import Call, Findings
from ..engine.rules import rule
from ..stages.dimensions import expect_shape
from .conditions import valid_axis


@rule(*REDUCTIONS)
def reduced_shape(call: Call) -> Findings:
    ranked = "input" if "input" in call.shapes else "output"
    axis = yield from valid_axis(call, ranked)
    if axis is not None:
        shape = call.shapes[ranked]
        reduced = (*shape[:axis], 1, *shape[axis + 1 :])
        yield from expect_shape(call, "output", reduced, f"reducing axis {axis} gives")
