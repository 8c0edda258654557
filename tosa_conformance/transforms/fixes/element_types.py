"""Element types that the target lacks.

    add(x: i64, const(1): i64)   ->  add(x: i32, const(1): i32)
    cast(tanh(cast(x) -> f64))   ->  tanh(x)

Results stay the same for as long as the values fit, which `narrowing` proves or a run searches.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...ir import Graph, Operation
from ...validator.options import Safety
from .. import ON_TYPES, CannotRewriteError, Fix, Site
from .conversions import CAST_ROUTE
from .operators import OTHER_OPERATORS

if TYPE_CHECKING:
    from ..fix_pass import FixPass

_NOT_IN_TOSA = ("accumulator-type", "element-type")


def _retyping(id: str, old: str, new: str, assumption: str | None = None) -> Fix:
    def matches(site: Site) -> bool:
        if old not in site.finding.elements or not site.target.has(new):
            return False
        return not site.target.has(old) or (old == "i64" and _has_no_other_fix(site))

    def rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
        from ..narrowing import retype  # it needs NumPy, which is slow to import

        retype(fix_pass, worklist, old, new)

    description = f"compute in {new} instead of {old}"
    rules = _NOT_IN_TOSA if old == "f64" else (*ON_TYPES, *_NOT_IN_TOSA)
    return Fix(
        id, Safety.ASSUMING, description, rules, matches, rewrite, assumption, is_tentative=True
    )


def pinned(graph: Graph, fix: str, operations: Sequence[Operation]) -> set[Operation]:
    """Those whose values reach something that keeps its types, such as a variable."""
    from ..islands import Islands  # few graphs have such

    islands, found = Islands(graph, fix.partition("-")[2]), set()
    for island in islands.around(operations):
        try:
            islands.require_free(island)
        except CannotRewriteError:
            found.update(islands.operations_of(island))
    return found


def _has_no_other_fix(site: Site) -> bool:
    """Whether narrowing is the last resort for an operator without i64, where the target has it."""
    is_mended = CAST_ROUTE.matches(site) or OTHER_OPERATORS.matches(site)
    return not is_mended and site.target.supports("add", in_out_t="i32")


_AS_SEARCHED = "the search has missed no data on which f32 gives other results"

NARROW_I64 = _retyping("narrow-i64", "i64", "i32")
NARROW_F64 = _retyping("narrow-f64", "f64", "f32", _AS_SEARCHED)
WIDEN_BF16, WIDEN_F16 = (
    _retyping(f"widen-{old}", old, "f32", _AS_SEARCHED) for old in ("bf16", "f16")
)
