"""Constants."""

from __future__ import annotations

from ..graph import Constant, Finding
from ..graph.types import shapes_agree, storage_element
from .call import Call, Findings, checks

_OUTSIDE_INT4 = -8


@checks("const", "const_shape")
def constant_type(call: Call) -> Findings:
    data: Constant | None = call.attributes.get("values")
    result = call.types["output"]
    if data is None or "output" not in call.shapes:
        return
    message = f"values is {data.type}, but output is {result}"
    hint = "Give values and output the same shape and element type."
    if not shapes_agree(data.type.shape, result.shape) and (data.type.size or result.size):
        yield Finding("output-shape", message, hint)
    elif storage_element(data.type.element) != storage_element(result.element):
        yield Finding("type-mismatch", message, hint)


@checks("const")
def int4_range(call: Call) -> Findings:
    """The one rule that has to read weights."""
    data: Constant | None = call.attributes.get("values")
    if data and call.element("output") == "i4" and _OUTSIDE_INT4 in (call.read(data) or ()):
        message = "values holds -8, but TOSA's i4 is -7 to 7"
        yield Finding("int4-range", message, "Quantize to the symmetric range -7 to 7.")
