"""Constants."""

from __future__ import annotations

from ...ir import Constant, Finding, Type
from ...ir.types import block_size, storage_element
from ...ir.wording import counted
from ..engine.call import Call, Findings
from ..engine.rules import on, rule

# -8 in the low four bits of a byte, whatever the others hold.
_OUTSIDE_INT4 = bytes(byte & 15 == 8 for byte in range(256))


@rule("const", "const_shape")
def constant_type(call: Call) -> Findings:
    result = call.types["output"]
    if "values" not in call.attributes or result.kind != (
        "tensor" if call.name == "const" else "shape"
    ):
        return
    data: Type = call.written["values"].type
    if data.shape != result.shape and (data.size, result.size) != (0, 0):
        yield _mismatch("output-shape", data, result)
    elif not _can_hold(result.element, data.element):
        yield _mismatch("type-mismatch", data, result)
    elif block := block_size(data.element):
        blocks, rest = divmod(data.size or 0, block)
        if not rest and data.scales != blocks:
            scales = counted(data.scales or 0, "scale")
            message = f"values has {scales}, but {counted(blocks, 'block')}"
            yield Finding("block-size", message, f"List one scale for each {block} values.")


@rule("const", when=on("i4"), values=["output"])
def int4_range(call: Call) -> Findings:
    """The one rule that has to read weights."""
    if 1 in (call.read("output", Constant.tobytes) or b"").translate(_OUTSIDE_INT4):
        message = "values holds -8, but TOSA's i4 is -7 to 7"
        yield Finding("int4-range", message, "Quantize to the symmetric range -7 to 7.")


def _mismatch(rule_id: str, data: Type, result: Type) -> Finding:
    hint = "Give values and output the same shape and element type."
    return Finding(rule_id, f"values is {data}, but output is {result}", hint)


def _can_hold(result: str, data: str) -> bool:
    """A quantized constant writes its data in the storage type."""
    is_quantized = result.startswith("!quant")
    return storage_element(result) == storage_element(data) if is_quantized else result == data
