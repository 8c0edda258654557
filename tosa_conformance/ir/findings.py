"""What a rule says about an operation, before it has a severity and a location."""

from __future__ import annotations

from typing import NamedTuple

from .operations import Operation
from .types import Type

# Traits that a type can carry besides its element type.
DYNAMIC = "dynamic"
UNRANKED = "unranked"
EMPTY = "empty"


def rank_trait(rank: int) -> str:
    return f"rank {rank}"


class Excess(NamedTuple):
    """A number beyond what is allowed, by its name in the specification or in a device's file."""

    quantity: str
    found: int
    allowed: int


class Finding(NamedTuple):
    """`cause` titles the change that fixes this and others like it; by default each rule on each
    operator is a cause. `traits` says which values carry the fault through the graph. `enable`
    lists the profiles and extensions of which some would lift it. A fault that `is_observed` in
    a run is an error in any mode.

    `elements`, `input` and `excess` say what is at fault, for fixes to match. `fix` is the id of
    the one that does.
    """

    rule: str
    message: str
    hint: str
    cause: str | None = None
    traits: frozenset[str] = frozenset()
    enable: frozenset[str] = frozenset()
    elements: tuple[str, ...] = ()
    input: str | None = None
    excess: Excess | None = None
    fix: str | None = None
    is_observed: bool = False


Located = tuple[Operation, Finding]


def carries(type: Type, traits: frozenset[str]) -> bool:
    return (
        type.element in traits
        or (DYNAMIC in traits and type.is_dynamic)
        or (UNRANKED in traits and type.is_unranked)
        or (EMPTY in traits and 0 in (type.shape or ()))
        or (type.kind == "tensor" and rank_trait(len(type.shape or ())) in traits)
    )
