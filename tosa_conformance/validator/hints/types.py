"""Hints about types and targets. Each looks at the target, so as not to suggest what it refuses."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...dialect import spec
from ...ir import elements
from ...ir.wording import listed
from ..options import Target
from ..options.casts import cast_route
from ..options.target import PROFILES

_ROWS_SHOWN = 3
_OCP_SIBLINGS = {  # each with its extension
    **dict.fromkeys(["f8E4M3", "f8E4M3FNUZ", "f8E4M3B11FNUZ", "f8E3M4"], ("f8E4M3FN", "fp8e4m3")),
    "f8E5M2FNUZ": ("f8E5M2", "fp8e5m2"),
}

# One cause, whether an operation lacks only the extension or has no i64 row at all.
I64_CAUSE = "i64 is not available: the target lacks the extension int64 (TOSA 1.1.draft)"


class Gap(NamedTuple):
    """What a target lacks."""

    newer_version: bool
    extensions: tuple[str, ...]
    profiles: tuple[str, ...]

    def __str__(self) -> str:
        parts = [f"the extension {name}" for name in self.extensions]
        parts += [f"the profile {name}" for name in self.profiles]
        return listed(parts + ["TOSA 1.1.draft"] * self.newer_version)

    @property
    def rule(self) -> str:
        if self.extensions:
            return "extension-required"
        return "profile-required" if self.profiles else "version-required"

    @property
    def cause(self) -> str:
        return I64_CAUSE if self.extensions == ("int64",) else f"the target lacks {self}"

    @property
    def advice(self) -> str:
        features = [*self.extensions, *self.profiles]
        if not features:
            return "Target version 1.1.draft"
        version = " at version 1.1.draft" if self.newer_version else ""
        return f"Enable {listed(features)}{version} if your device has that"


def smallest_gap(requirements: Iterable[tuple[spec.Needs, str]], target: Target) -> Gap:
    """The least to add to a target so that it meets one of the (needs, since) pairs."""
    gaps = {_gap(names, since, target) for needs, since in requirements for names in needs}
    return min(
        gaps,
        key=lambda gap: (
            gap.newer_version,
            "mxfp" in gap.extensions,  # the specification's own names come first
            len(gap.extensions),
            len(gap.profiles),
            gap.profiles != ("pro_int",),
            gap,
        ),
    )


def _gap(names: frozenset[str], since: str, target: Target) -> Gap:
    missing = names - target.features
    profiles = set(missing & PROFILES)
    for name in sorted(missing - PROFILES):
        extension = spec.extensions()[name]
        since = max(since, extension.since)
        if (target.features | profiles).isdisjoint(extension.profiles):
            profiles.add(extension.profiles[0])
    return Gap(since > target.version, tuple(sorted(missing - PROFILES)), tuple(sorted(profiles)))


def replace_element(element: str, target: Target) -> str:
    """How to be rid of an element type that TOSA lacks."""
    is_float = elements.integer_bits(element) is None
    replacement, profile = ("f32", "pro_fp") if is_float else ("i32", "pro_int")
    if sibling := _OCP_SIBLINGS.get(element):
        extension = sibling[1]
        enabled = (
            "which this target has" if extension in target.features else f"and enable {extension}"
        )
        return (
            f"Convert to {sibling[0]}, {enabled}. TOSA's fp8 types are OCP's, so the values must be"
            " encoded again, not only retyped."
        )
    if element == "f64":
        hint = "Compute in f32"
    else:
        hint = f"Use a type that TOSA has, such as {replacement}"
    return f"{hint}." if profile in target.features else f"{hint}, and enable {profile}."


def other_types(
    operator: spec.Operator, found: Mapping[str, str], mode: str | None, target: Target
) -> str | None:
    """How to do the same with types that the target has, as the rest of a sentence."""
    allowed = [row for row in operator.rows if target.allows(row) and row.mode in (None, mode)]
    if narrowing_helps(operator, found, target):
        return "compute in i32, if the values fit"
    is_cast = operator.name == "cast" and len(found) == 2
    if is_cast and (route := _cast_route(found["in_t"], found["out_t"], target)):
        return route

    allowed.sort(key=lambda row: _distance(found, row))
    nearest = dict.fromkeys(describe(operator, {n: row.types[n] for n in found}) for row in allowed)
    if not found or not nearest:
        return None
    has_floats = not all(map(elements.integer_bits, found.values()))
    verb = "quantize to" if has_floats and "pro_fp" not in target.features else "use"
    return f"{verb} types that this target has: {'; '.join(list(nearest)[:_ROWS_SHOWN])}"


def _distance(found: Mapping[str, str], row: spec.Row) -> tuple[int, int]:
    """How many types must change to reach a row, and how drastic the changes are."""
    changes = [(old, row.types[name]) for name, old in found.items() if row.types[name] != old]
    return len(changes), sum(_change_cost(old, new) for old, new in changes)


def _change_cost(old: str, new: str) -> int:
    """Widening is safest, then narrowing. Floats become integers best as i8."""
    is_float, becomes_float = (elements.integer_bits(each) is None for each in (old, new))
    if is_float != becomes_float or new == "i1":
        return 20 if new in ("i8", "f32") else 30 + 10 * (new in ("i1", "i4"))
    growth = elements.byte_width(new) - elements.byte_width(old)
    return growth if growth > 0 else 10 - growth


def narrowing_helps(operator: spec.Operator, found: Mapping[str, str], target: Target) -> bool:
    """Whether the target would take the operation with i32 in place of i64."""
    if "i64" not in found.values():
        return False
    narrowed = {name: "i32" if type == "i64" else type for name, type in found.items()}
    becomes_copy = operator.name == "cast" and set(narrowed.values()) == {"i32"}
    rows = filter(target.allows, operator.rows)
    return becomes_copy or any(narrowed.items() <= row.types.items() for row in rows)


def describe(operator: spec.Operator, types: Mapping[str, str]) -> str:
    """A row, with each type variable under the name of its first argument."""
    names = {"acc_t": "acc_type", "in_t": "type"}
    for argument in reversed([*operator.inputs, *operator.outputs]):
        names[argument.element or ""] = argument.name
        names[argument.scale or ""] = f"{argument.name} scales"
    return ", ".join(
        f"{names[variable]} {type}"
        for variable, type in types.items()
        if type != "-" and not variable.endswith("_zp_t")
    )


def _cast_route(source: str, result: str, target: Target) -> str | None:
    route = cast_route(source, result, target)
    if route is None:
        return None
    if not route:
        return "remove this cast, which changes nothing"
    if route[-1].operator == "equal":  # through an integer, 0.5 would become false
        comparison = "compare with zero: tosa.equal, then tosa.logical_not"
        return f"cast to {route[0].result} and {comparison}" if route[1:] else comparison
    if route[-1].operator == "select":
        return "choose between 1 and 0 with tosa.select"
    stop = route[0].result
    return f"cast in two steps: {source} to {stop}, then {stop} to {result}"
