"""Element types that the target lacks.

    add(x: i64, const(1): i64)   ->  add(x: i32, const(1): i32)
    cast(tanh(cast(x) -> f64))   ->  tanh(x)

Results stay the same for as long as the values fit, which `ranges` tries to disprove.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ....ir import Operation
from ....validator.options import Safety
from .. import Fix, Site, fix_named

if TYPE_CHECKING:
    from ...rewriting.fix_pass import FixPass


def _retyping(id: str, old: str, new: str, assumption: str) -> Fix:
    def matches(site: Site) -> bool:
        if old not in site.finding.elements or not site.target.has(new):
            return False
        return not site.target.has(old) or (old == "i64" and _has_no_other_fix(site))

    def rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
        from .retyping import retype  # it needs NumPy, which is slow to import

        retype(fix_pass, worklist, old, new)

    description = f"compute in {new} instead of {old}"
    return Fix(id, Safety.ASSUMING, description, matches, rewrite, assumption)


def _has_no_other_fix(site: Site) -> bool:
    """For an operator that has no row with i64, on a target that has the type."""
    is_mended = any(fix_named(id).matches(site) for id in ("cast-route", "other-operators"))
    return not is_mended and site.target.supports("add", in_out_t="i32")


NARROW_I64 = _retyping(
    "narrow-i64", "i64", "i32", "every i64 value, inputs and partial sums included, fits i32"
)
NARROW_F64 = _retyping(
    "narrow-f64",
    "f64",
    "f32",
    "every f64 value, inputs included, is within the range of f32, whose precision is enough",
)._replace(within_limits="and its integers are exact")
WIDEN_BF16, WIDEN_F16 = (
    _retyping(
        f"widen-{old}", old, "f32", f"nothing relies on the rounding or the overflow of {old}"
    )
    for old in ("bf16", "f16")
)
