"""A device as a value: its limits, and the faults that its compiler tolerates."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ...ir.messages import listed


class Range(NamedTuple):
    min: int | None = None
    max: int | None = None
    one_of: tuple[int, ...] = ()

    def admits(self, value: int) -> bool:
        return (
            (self.min is None or value >= self.min)
            and (self.max is None or value <= self.max)
            and (not self.one_of or value in self.one_of)
        )

    def largest_below(self, value: int) -> int | None:
        candidates = self.one_of or filter(None, [self.max])
        return max((n for n in candidates if n < value and self.admits(n)), default=None)

    def __str__(self) -> str:
        if self.one_of:
            return listed([each for each in self.one_of if self.admits(each)], "or")
        if self.min is None or self.max is None:
            return f"at most {self.max}" if self.min is None else f"at least {self.min}"
        return f"{self.min} to {self.max}"


class Limit(NamedTuple):
    """A device's limit on the operations that have one of `for_types` and are within `when`."""

    operators: frozenset[str]
    for_types: frozenset[str]
    when: Mapping[str, Range]
    missing_types: frozenset[str]
    bounds: Mapping[str, Range]
    constant: tuple[str, ...]
    followed_by: str | None
    hint: str | None
    enforced: bool


class Tolerance(NamedTuple):
    """A fault by the specification that the device's compiler takes all the same."""

    operators: frozenset[str]
    rules: frozenset[str]
    for_types: frozenset[str]
    same_types: bool


class DeviceTable(NamedTuple):
    name: str
    family: str | None = None  # the built-in device whose functions apply
    target: str | None = None
    severities: Mapping[str, str] = {}
    measured_against: str | None = None
    note: str | None = None  # what is not checked
    max_rank: int | None = None
    static_shapes: bool = False
    missing_operators: frozenset[str] = frozenset()
    missing_types: frozenset[str] = frozenset()
    limits: tuple[Limit, ...] = ()
    tolerances: tuple[Tolerance, ...] = ()


class Device:
    """Like a profile or a level, it prints as its name and is equal to it."""

    def __init__(self, table: DeviceTable, stored: str | Mapping[str, Any]) -> None:
        self.table = table
        self.name = table.name
        self.stored = stored  # a built-in's name or a file's contents, for a stored report

    def is_a(self, family: str) -> bool:
        """Whether it is, or extends, that built-in device. "ethos-u" takes in both of those."""
        return (self.table.family or "").startswith(family)

    def limits_of(self, operator: str) -> list[Limit]:
        return [limit for limit in self.table.limits if operator in limit.operators]

    def lacks(self, operator: str, elements: Collection[str]) -> bool:
        missing = [
            limit.missing_types
            for limit in self.limits_of(operator)
            if limit.enforced and not limit.when and not limit.for_types
        ]
        types = self.table.missing_types.union(*missing)
        return operator in self.table.missing_operators or not types.isdisjoint(elements)

    def largest(self, operator: str, names: Collection[str], otherwise: int) -> int:
        """The highest value that all these names may always have."""
        limits = (limit for limit in self.limits_of(operator) if limit.enforced and not limit.when)
        ranges = [limit.bounds[name] for limit in limits for name in names if name in limit.bounds]
        highest = (each.max or max(each.one_of, default=otherwise) for each in ranges)
        return min([otherwise, *highest])

    def __eq__(self, other: object) -> bool:
        return self.table == other.table if isinstance(other, Device) else self.name == other

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return repr(self.name)
