"""A target with nothing left out, in the plain form that rules consult."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from ...dialect import spec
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

    def meets(self, needs: spec.Needs) -> bool:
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

    def allows(self, row: spec.Row) -> bool:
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
