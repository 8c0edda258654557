"""The ways in which a target can do a cast that it has no row for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...ir import elements
from .target import Target


class CastStep(NamedTuple):
    """A cast, a comparison with zero, or a select between one and zero."""

    operator: Literal["cast", "equal", "select"]
    result: str


def cast_route(source: str, result: str, target: Target) -> list[CastStep] | None:
    """Steps that the target has, and that keep the cast's result."""
    if source == result:
        return []
    for route in _routes(source, result):
        sources = [source, *(step.result for step in route)]
        if all(_has(target, *pair) for pair in zip(sources, route, strict=False)):
            return route
    return None


def _routes(source: str, result: str) -> Iterator[list[CastStep]]:
    starts = [[], *([CastStep("cast", each)] for each in _stops(source, result))]
    for start in starts:
        yield [*start, CastStep("cast", result)]
    if result == "i1":
        for start in starts:
            yield [*start, CastStep("equal", result)]
    if source == "i1":
        yield [CastStep("select", result)]


def _stops(source: str, result: str) -> Iterator[str]:
    """The types that a cast can pass through."""
    source_bits, result_bits = elements.integer_bits(source), elements.integer_bits(result)
    if source_bits and (source_bits <= 32 or 1 < (result_bits or 0) <= 32):
        yield "i32"  # as it truncates, the low bits are all that matter
    if source == "f64" or (result_bits or 0) > 32:
        return
    is_exact_in_f32 = elements.bit_width(source) <= (16 if source_bits else 32)
    truncates = source_bits and result_bits and result != "i1" and not 1 < source_bits < result_bits
    if not result_bits or (is_exact_in_f32 and not truncates):
        yield "f32"


def _has(target: Target, source: str, step: CastStep) -> bool:
    if step.operator == "equal":
        return target.supports("equal", in_t=source)
    if step.operator == "select":
        return target.supports("select", in_out_t=step.result)
    return target.supports("cast", in_t=source, out_t=step.result)
