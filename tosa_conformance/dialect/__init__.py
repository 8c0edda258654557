"""What TOSA's operators are and do. This module has the specification's terms and element types."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

NEWEST_VERSION = "1.1"

# Sets of profiles and extensions. Any one set, enabled in full, is enough.
Needs = tuple[frozenset[str], ...]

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


class Extension(NamedTuple):
    profiles: Sequence[str]  # it goes with any one of them
    since: str


class Row(NamedTuple):
    """One supported combination of element types."""

    types: Mapping[str, str]  # by type variable; "-" where the argument must be absent
    needs: Needs
    since: str
    mode: str | None = None  # RESIZE has rows for one mode only


class Argument(NamedTuple):
    name: str
    category: str  # input, attribute or output
    kind: str  # tensor_t, shape_t, a list of either, or the type of an attribute
    since: str
    shape: str | None = None  # letters such as [N,H,W], or a name for the whole shape
    letters: tuple[str, ...] = ()  # those letters, one by one
    element: str | None = None  # a type variable, or a fixed element type
    scale: str | None = None  # the type variable of the second tensor in a block-scaled pair
    min_rank: int = 0
    max_rank: int | None = None  # None leaves it to the level
    limits: Sequence[Sequence[str]] = ()  # an expression and the level limit that bounds it
    optional: bool = False
    constant: bool = False
    lifted_by: Sequence[str] = ()  # extensions that let a constant operand vary
    is_list: bool = False


class Operator(NamedTuple):
    name: str  # without "tosa."
    since: str
    inputs: tuple[Argument, ...]
    attributes: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    graphs: tuple[str, ...]  # attributes in the specification, regions in MLIR
    variables: tuple[str, ...]
    rows: tuple[Row, ...]
