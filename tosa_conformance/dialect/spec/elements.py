"""The element types of TOSA, in MLIR's spelling."""

from __future__ import annotations

_RELEASED = {
    "bool": "i1",
    "i4": "i4",
    "i8": "i8",
    "i16": "i16",
    "i32": "i32",
    "i48": "i48",
    "fp8e4m3": "f8E4M3FN",
    "fp8e5m2": "f8E5M2",
    "fp16": "f16",
    "bf16": "bf16",
    "fp32": "f32",
}
_DRAFT = {
    "i64": "i64",
    "fp4e2m1": "f4E2M1FN",
    "fp6e2m3": "f6E2M3FN",
    "fp6e3m2": "f6E3M2FN",
    "fp8ue8m0": "f8E8M0FNU",
    "mxint8": "!tosa.mxint8",
}
_BLOCK_SCALED = {
    f"bs32_fp8ue8m0_{value}": (
        f"!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:{(_RELEASED | _DRAFT)[value]}>"
    )
    for value in ("fp8e4m3", "fp8e5m2", "fp6e3m2", "fp6e2m3", "fp4e2m1", "mxint8")
}

# By the specification's name without its "_t".
MLIR_SPELLING = _RELEASED | _DRAFT | _BLOCK_SCALED

# The version that added each element type.
ELEMENT_SINCE = {
    spelling: "1.0" if name in _RELEASED else "1.1" for name, spelling in MLIR_SPELLING.items()
}
