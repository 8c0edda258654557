"""Recognises the operators of TOSA 0.80 and earlier, so that the error names the real cause."""

from __future__ import annotations

from ...ir import Finding, Form, Opaque, Type
from ...ir.wording import counted

RENAMED = {
    "div": "intdiv",
    "int_div": "intdiv",
    "reduce_prod": "reduce_product",
    "reluN": "clamp",
    "if": "cond_if",
    "while": "while_loop",
    "variable.read": "variable_read",
    "variable.write": "variable_write",
}
_REPLACED = RENAMED | {"fully_connected": "conv2d or matmul"}
LISTS = ("kernel", "stride", "pad", "dilation", "out_pad")  # until 2023, these were in [...]

# An attribute that only the old form has, and what 1.0 has in its place.
_OLD_ATTRIBUTES = {
    "clamp": ("min_int", "min_val and max_val"),
    "const": ("value", "values"),
    "const_shape": ("value", "values"),
    "custom": ("identifier", "operator_name and domain_name"),
    "mul": ("shift", "an operand"),
    "rescale": ("double_round", "rounding_mode, and operands for the scales and zero points"),
    "reshape": ("new_shape", "a shape operand"),
    "resize": ("scale", "shape operands"),
    "slice": ("start", "shape operands"),
    "tile": ("multiples", "a shape operand"),
    "transpose_conv2d": ("out_shape", "zero-point operands and acc_type"),
}

# Where the operands stayed as they were, this attribute shows the new form.
_NEW_ATTRIBUTES = {
    "clamp": "min_val",
    "const": "values",
    "const_shape": "values",
    "custom": "operator_name",
}

# The old form's number of operands, and what 1.0 has instead.
_ZERO_POINTS = "two zero-point operands more"
_OLD_OPERAND_COUNTS = {
    "avg_pool2d": (1, _ZERO_POINTS),
    "conv2d": (3, f"{_ZERO_POINTS}, and acc_type"),
    "conv3d": (3, f"{_ZERO_POINTS}, and acc_type"),
    "depthwise_conv2d": (3, f"{_ZERO_POINTS}, and acc_type"),
    "matmul": (2, _ZERO_POINTS),
    "mul": (2, "a third operand, shift"),
    "negate": (1, _ZERO_POINTS),
    "pad": (2, "a !tosa.shape for padding and a third operand, pad_const"),
    "transpose": (2, "perms as an attribute"),
    "transpose_conv2d": (3, f"{_ZERO_POINTS}, and acc_type"),
}


def pre_release_form(form: Form, *, has_1_0_operands: bool) -> Finding | None:
    """An old attribute left on an operation that has all that 1.0 asks for does no harm."""
    difference = _difference(form.operator, form, has_1_0_operands)
    if difference is None:
        return None
    return Finding(
        "pre-1-0-operator",
        f"this is a pre-1.0 operation: {difference}",
        "Upgrade it with tosa-conformance fix, or export it with a frontend that emits TOSA 1.0.",
        cause="the graph is pre-1.0 TOSA",
    )


def _difference(name: str, form: Form, has_1_0_operands: bool) -> str | None:
    if name in _REPLACED:
        return f"1.0 has {_REPLACED[name]} in its place"
    attribute, replacement = _OLD_ATTRIBUTES.get(name, ("", ""))
    is_updated = has_1_0_operands and _NEW_ATTRIBUTES.get(name, attribute) in form.attributes
    if attribute in form.attributes and not is_updated:
        return f"it has the attribute {attribute}, where 1.0 has {replacement}"
    operands = form.operand_types
    count, replacement = _OLD_OPERAND_COUNTS.get(name, (-1, ""))
    if len(operands) == count and "perms" not in form.attributes:
        return f"it has {counted(count, 'operand')}, where 1.0 has {replacement}"
    for listed in LISTS:
        if isinstance(written := form.attributes.get(listed), Opaque) and written.text[:1] == "[":
            return f"its {listed} is a list in brackets, where 1.0 has array<i64: ...>"
    if name == "rescale" and len(operands) == 3:
        return f"it has 3 operands, where 1.0 has {_ZERO_POINTS}"
    if name == "resize" and "output_size" in form.attributes:
        return "it has the attribute output_size, where 1.0 has shape operands"
    declared = form.attributes.get("type") if name == "variable" else None
    if isinstance(declared, Type) and declared.kind == "tensor":
        return "its type is a whole tensor's, where 1.0 has var_shape and an element type"
    if name == "pad" and len(operands) == 3 and operands[1].kind == "tensor":
        return "its padding is a tensor, where 1.0 has a !tosa.shape"
    return None
