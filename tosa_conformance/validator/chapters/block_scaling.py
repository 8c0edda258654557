"""What holds for block-scaled tensors, whatever their operator."""

from __future__ import annotations

from ...ir import Finding
from ...ir.types import block_size
from ..engine.call import Call, Findings
from ..engine.rules import rule
from .conditions import whole_blocks


@rule(when=lambda call: any(block_size(type.element) for type in call.types.values()))
def block_scaled_tensors(call: Call) -> Findings:
    for name, type in call.types.items():
        if not (block := block_size(type.element)):
            continue
        if type.scales is not None:
            message = f"the type of {name} lists scales, but only that of a constant's data may"
            yield Finding("block-size", message, f"Leave the scales out of the type of {name}.")
            return
        shape, what = call.shapes.get(name, (None,)), f"the innermost dimension of {name}"
        if faults := list(whole_blocks(what, shape[-1] if shape else 1, block)):
            yield from faults
            return
