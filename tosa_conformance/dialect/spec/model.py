"""What the specification says about an operator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

NEWEST_VERSION = "1.1"

# Sets of profiles and extensions. Any one set, enabled in full, is enough.
Needs = tuple[frozenset[str], ...]


class Extension(NamedTuple):
    profiles: Sequence[str]  # it goes with any one of them
    since: str


class Row(NamedTuple):
    """One supported combination of element types."""

    types: Mapping[str, str]  # by type variable; "-" where the argument must be absent
    needs: Needs
    since: str
    mode: str | None = None  # RESIZE has rows for one mode only


class Argument(NamedTuple):
    name: str
    category: str  # input, attribute or output
    kind: str  # tensor_t, shape_t, a list of either, or the type of an attribute
    since: str
    shape: str | None = None  # letters such as [N,H,W], or a name for the whole shape
    letters: tuple[str, ...] = ()  # those letters, one by one
    element: str | None = None  # a type variable, or a fixed element type
    scale: str | None = None  # the type variable of the second tensor in a block-scaled pair
    min_rank: int = 0
    max_rank: int | None = None  # None leaves it to the level
    limits: Sequence[Sequence[str]] = ()  # an expression and the level limit that bounds it
    optional: bool = False
    constant: bool = False
    lifted_by: Sequence[str] = ()  # extensions that let a constant operand vary
    is_list: bool = False


class Operator(NamedTuple):
    name: str  # without "tosa."
    since: str
    inputs: tuple[Argument, ...]
    attributes: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    graphs: tuple[str, ...]  # attributes in the specification, regions in MLIR
    variables: tuple[str, ...]
    rows: tuple[Row, ...]
