"""Constants."""

from __future__ import annotations

from ..graph import Constant, Finding
from ..graph.types import storage_element
from .call import Call, Findings, checks

_OUTSIDE_INT4 = -8


@checks("const", "const_shape")
def constant_type(call: Call) -> Findings:
    data: Constant | None = call.attributes.get("values")
    result = call.types["output"]
    if data is None or result.kind != ("tensor" if call.name == "const" else "shape"):
        return
    message = f"values is {data.type}, but output is {result}"
    hint = "Give values and output the same shape and element type."
    if data.type.shape != result.shape and (data.type.size, result.size) != (0, 0):
        yield Finding("output-shape", message, hint)
    elif not _can_hold(result.element, data.type.element):
        yield Finding("type-mismatch", message, hint)


@checks("const")
def int4_range(call: Call) -> Findings:
    """The one rule that has to read weights."""
    data: Constant | None = call.attributes.get("values")
    if data and call.element("output") == "i4" and _OUTSIDE_INT4 in (call.read(data) or ()):
        message = "values holds -8, but TOSA's i4 is -7 to 7"
        yield Finding("int4-range", message, "Quantize to the symmetric range -7 to 7.")


def _can_hold(result: str, data: str) -> bool:
    """A quantized constant writes its data in the storage type."""
    is_quantized = result.startswith("!quant")
    return storage_element(result) == storage_element(data) if is_quantized else result == data
