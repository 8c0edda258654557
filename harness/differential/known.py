"""The kinds of disagreement in which the specification is on our side.

Each has a row in docs/differences.md. They are kept narrow, so that a new kind shows up.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from tosa_conformance import Diagnostic

from .case import Case


class Known(NamedTuple):
    """All but the first two fields are patterns. One of `our_error` and `their_error` is set."""

    name: str
    oracle: str
    operators: str
    our_error: str | None = None  # "rule: message"; the oracle accepts
    their_error: str | None = None  # we accept


_OPT, _MODEL = "tosa-opt", "reference model"
_CONVOLUTIONS = "conv2d|conv3d|transpose_conv2d"
_GATES = "profile-required|extension-required|version-required|enum-extension"
_REQUIRES = (
    "division-by-zero|index-range|integer-overflow|pow-domain|rescale-multiplier|rescale-shift"
    "|shape-domain|shift-range"
)

KNOWN = [
    Known(
        "shared-dimensions",
        _OPT,
        ".*(conv|pool).*|resize",
        r"dimension-mismatch: (N|I?C|OC|output)",
    ),
    Known("output-shapes", _OPT, "identity|pad|tile", "output-shape"),
    Known("mixed-concat", _OPT, "concat", "type-mismatch: .*block_scaled"),
    Known("requires", _OPT, ".*", _REQUIRES),
    Known("shape-assertions", _OPT, "assert_equal_shape", "shape-assertion"),
    Known("resize-modes", _OPT, "resize", "type-combination: .* in mode"),
    Known("ungated-reshape", _OPT, "reshape_block_scaled", f"{_GATES}|type-combination"),
    Known(
        "half-a-requirement", _OPT, "argm..|dim|.*gather.*|scatter|arithmetic.*", "profile-required"
    ),
    Known("half-a-requirement", _OPT, "conv2d_block_scaled", "extension-required|enum-extension"),
    Known(
        "integer-layout",
        _OPT,
        "concat|pad|reshape|reverse|slice|tile|transpose",
        r"(profile|extension)-required: \w+ with input1 i(8|16|32) ",
    ),
    Known("integer-layout", _OPT, "concat", their_error=r"requires any of \[pro_fp\]"),
    Known(
        "newer-types-in-lists", _OPT, "custom|cond_if|while_loop", "version-required: .*a type that"
    ),
    Known("mxfp", _OPT, ".*_block_scaled|const|dim", their_error=r"requires \w+ of \[[^]]*mxfp\b"),
    Known("dim-of-blocks", _OPT, "dim", their_error=r"requires all of \[mx_common, \w+, shape\]"),
    Known("mixed-convolutions", _OPT, _CONVOLUTIONS, their_error=r"got \((?=.*bf16).*,f16\)"),
    Known("mixed-convolutions", _MODEL, _CONVOLUTIONS, their_error=r"allocate op .*-> \(FP16"),
    Known("model-shapes", _MODEL, "dim|reduce_.*|table", "output-shape"),
    Known("model-shapes", _MODEL, "assert_equal_shape", "dimension-mismatch"),
    Known("model-shapes", _MODEL, "(cast_to|reshape)_block_scaled", "block-size: .*has shape"),
    Known(
        "model-shapes",
        _MODEL,
        ".*conv.*|.*gather.*|matmul_t_block_scaled|mul|rescale|scatter|slice_shape|table",
        "dimension-mismatch|rank",
    ),
    Known("model-requires", _MODEL, "mul|rescale|(div|mod).*_shape", f"mul-shift|{_REQUIRES}"),
    Known("model-types", _MODEL, "variable.*", "type-combination"),
    Known("model-types", _MODEL, "mul", "type-mismatch: shift"),
    Known("model-limits", _MODEL, "custom", their_error="custom shared library"),
    Known("model-limits", _MODEL, "exp2_shape", their_error="MAX_LOG2_SIZE 0"),
    Known("model-limits", _MODEL, ".*", their_error="shape exceeds maximum rank"),
]


def explain(oracle: str, case: Case, errors: list[Diagnostic], refusal: str | None) -> str | None:
    """The name of the known difference; each of our errors has to be covered by one."""
    fitting = [k for k in KNOWN if k.oracle == oracle and re.fullmatch(k.operators, case.operator)]
    if refusal is not None:
        return next(
            (k.name for k in fitting if k.their_error and re.search(k.their_error, refusal)), None
        )
    names = [
        next((k.name for k in fitting if k.our_error and re.match(k.our_error, said)), None)
        for said in (f"{error.rule}: {error.message}" for error in errors)
    ]
    return None if None in names else names[0]
