"""Every fix: its stable id, how safe it is, and what it does."""

from __future__ import annotations

from typing import NamedTuple

from .names import Name


class Safety(Name):
    """Each includes those before it."""

    EQUIVALENT = "equivalent"
    ASSUMING = "assuming"
    APPROXIMATE = "approximate"

    def includes(self, other: Safety) -> bool:
        return list(Safety).index(other) <= list(Safety).index(self)


class Fix(NamedTuple):
    safety: Safety
    description: str
    rules: tuple[str, ...]  # whose findings it can mend
    assumption: str | None = None


_TYPE_RULES = (
    *("type-combination", "extension-required", "profile-required", "version-required"),
    "device-type",
)
_SHAPE_RULES = ("dynamic-dimension", "unranked-tensor", "device-shape")


def _widening(element: str) -> Fix:
    assumption = f"nothing relies on the rounding or the overflow of {element}"
    return Fix(Safety.ASSUMING, f"compute in f32 instead of {element}", _TYPE_RULES, assumption)


FIXES = {
    "tosa-const": Fix(
        Safety.EQUIVALENT, "make arith.constant a tosa.const", ("foreign-operation",)
    ),
    "input-shapes": Fix(
        Safety.ASSUMING,
        "give the inputs the shapes that you name, and infer the rest",
        _SHAPE_RULES,
        "the inputs always have these shapes",
    ),
    "infer-shapes": Fix(
        Safety.EQUIVALENT,
        "write real sizes in place of -1 and of dynamic dimensions",
        ("inferred-dimension", *_SHAPE_RULES),
    ),
    "fold-operand": Fix(
        Safety.EQUIVALENT,
        "compute an operand or a shape from its constants",
        ("constant-operand", "extension-required"),
    ),
    "isolate-region": Fix(
        Safety.EQUIVALENT,
        "pass captured values into a region, and copy its constants there",
        ("region-capture",),
    ),
    "pow-as-mul": Fix(
        Safety.EQUIVALENT, "multiply instead of pow", ("pow-domain-risk", "pow-domain")
    ),
    "narrow-i64": Fix(
        Safety.ASSUMING,
        "compute in i32 instead of i64",
        _TYPE_RULES,
        "every i64 value, inputs included, fits i32",
    ),
    "narrow-f64": Fix(
        Safety.ASSUMING,
        "compute in f32 instead of f64",
        ("element-type",),
        "every f64 value, inputs included, is within the range of f32, whose precision is enough",
    ),
    "widen-bf16": _widening("bf16"),
    "widen-f16": _widening("f16"),
    "cast-route": Fix(
        Safety.EQUIVALENT,
        "cast in steps that the target has, compare with zero for bool, or drop a needless cast",
        _TYPE_RULES,
    ),
    "other-operators": Fix(
        Safety.EQUIVALENT,
        "compute with logical operators, in a wider type, or from operators that the target has",
        _TYPE_RULES,
    ),
    "trim-remainder": Fix(
        Safety.EQUIVALENT,
        "trim the padding or the input that the window never reaches",
        ("stride-remainder",),
    ),
    "split-pool": Fix(
        Safety.EQUIVALENT,
        "pool in smaller steps, or with a reduction",
        ("level-kernel", "level-stride", "device-kernel", "device-stride"),
    ),
    "lower-rank": Fix(
        Safety.EQUIVALENT,
        "drop dimensions of 1, merge neighbours, or split the operation",
        ("level-rank", "device-rank"),
    ),
    "single-round": Fix(
        Safety.APPROXIMATE,
        "rescale with SINGLE_ROUND instead of DOUBLE_ROUND",
        ("enum-extension",),
        "each rescaled value may be off by 1, and later operations may enlarge that",
    ),
}

# Each element type that a fix does away with, with that fix and the type that takes its place.
RETYPINGS = {
    "i64": ("narrow-i64", "i32"),
    "f64": ("narrow-f64", "f32"),
    "bf16": ("widen-bf16", "f32"),
    "f16": ("widen-f16", "f32"),
}
