"""A target with nothing left out: its TOSA features, its device, and the casts that it can do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from ...dialect import Needs, Row, spec
from ...ir import elements

if TYPE_CHECKING:
    from .device import Device

PROFILES = frozenset({"pro_int", "pro_fp"})


class Target(NamedTuple):
    version: str  # "1.0" or "1.1"
    level: str
    features: frozenset[str]  # profiles and extensions
    waives_type_combinations: bool = False
    device: Device | None = None

    @property
    def limits(self) -> Mapping[str, int]:
        return spec.level_limits(self.level)

    def meets(self, needs: Needs) -> bool:
        return not needs or any(names <= self.features for names in needs)

    def is_a(self, family: str) -> bool:
        return self.device is not None and self.device.is_a(family)

    @property
    def largest_rank(self) -> int:
        highest = self.limits["MAX_RANK"]
        return min(highest, self.device.table.max_rank or highest) if self.device else highest

    def largest_pool(self, operator: str) -> tuple[int, int]:
        """The kernel and the stride."""
        kernel, stride = self.limits["MAX_KERNEL"], self.limits["MAX_STRIDE"]
        if self.device:
            kernel = self.device.largest(operator, ("kernel_y", "kernel_x"), kernel)
            stride = self.device.largest(operator, ("stride_y", "stride_x"), stride)
        return kernel, stride

    def has(self, element: str) -> bool:
        return self.supports("const", out_t=element)

    def supports(self, operator: str, **types: str) -> bool:
        """Whether it allows a row of the operator with these types, by their variables."""
        return _supports(self, operator, tuple(types.items()))

    def allows(self, row: Row) -> bool:
        return row.since <= self.version and self.meets(row.needs)


@lru_cache(maxsize=1024)
def _supports(target: Target, operator: str, types: tuple[tuple[str, str], ...]) -> bool:
    if target.device and target.device.lacks(operator, dict(types).values()):
        return False
    rows = spec.operator_at(operator, target.version).rows
    return any(dict(types).items() <= row.types.items() and target.allows(row) for row in rows)


def extension_conflict(
    extension: str, profiles: frozenset[str] | None, version: str | None
) -> str | None:
    """Why an extension cannot go with these profiles or this version; None for a part left out."""
    definition = spec.extensions()[extension]
    if profiles is not None and profiles.isdisjoint(definition.profiles):
        return f"extension '{extension}' needs the profile {' or '.join(definition.profiles)}"
    if version is not None and version < definition.since:
        return f"extension '{extension}' needs specification version 1.1.draft"
    return None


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
