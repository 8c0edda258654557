"""Casts that no row of the target has.

cast(x: i1) -> f32    ->  cast(cast(x) -> i32) -> f32
cast(x: f32) -> i1    ->  logical_not(equal(x, 0))
cast(x: f32) -> f32   ->  x
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...dialect.view import Op
from ...ir import Value
from ...validator.options import Safety
from ...validator.options.casts import cast_route
from . import Fix, Site, replacing

if TYPE_CHECKING:
    from ..rewriting.builder import Builder


def _has_route(site: Site) -> bool:
    if site.operator != "cast" or len(site.finding.elements) != 2:
        return False
    source, result = site.finding.elements
    is_signed = not site.op.attribute("input_unsigned")
    return is_signed and cast_route(source, result, site.target) is not None


def _routed(builder: Builder, op: Op) -> Value:
    return builder.cast(op.input("input"), op.result.type.element)


CAST_ROUTE = Fix(
    "cast-route",
    Safety.EQUIVALENT,
    "cast in steps that the target has, compare with zero for bool, or drop a needless cast",
    _has_route,
    replacing(_routed),
)
