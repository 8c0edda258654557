"""Reduction operators."""

from __future__ import annotations

from ...dialect.shapes import with_size
from ...dialect.spec.families import REDUCTIONS
from ..engine.call import Call, Findings
from ..engine.rules import rule
from ..stages.dimensions import expect_shape
from .conditions import valid_axis


@rule(*REDUCTIONS)
def reduced_shape(call: Call) -> Findings:
    ranked = "input" if "input" in call.shapes else "output"
    axis = yield from valid_axis(call, ranked)
    if axis is not None:
        reduced = with_size(call.shapes[ranked], axis, 1)
        yield from expect_shape(call, "output", reduced, f"reducing axis {axis} gives")
