"""Diagnostics and their causes, and the place and fingerprint that tell one from another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple

from ...ir import (
    FUNCTIONS,
    Attribute,
    Enum,
    Form,
    Graph,
    Integers,
    Location,
    Number,
    Operation,
    children,
    walk,
)
from ...ir.attributes import plain
from ...ir.messages import printable
from ...ir.types import storage_element
from ..options import Severity

DEFAULT_NAN_MODE: tuple[str, Attribute] = ("nan_mode", Enum("nan_mode", "PROPAGATE"))


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One fault of one operation."""

    rule: str
    severity: Severity
    op_name: str
    message: str
    hint: str
    location: Location
    fingerprint: str = ""  # it outlives renumbered values, moved lines and new weights
    function: str | None = None
    op_index: int | None = None  # among the function's operations, in the order of the text

    def __str__(self) -> str:
        text = f"{self.severity}: {self.op_name}: {self.message} [{self.rule}]"
        return f"{self.location}: {printable(text)}"


OriginKind = Literal["input", "constant", "operation"]


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a fault enters the graph. `count` entries are alike; `location` is the first one's."""

    kind: OriginKind
    description: str
    location: Location
    count: int

    def __str__(self) -> str:
        return f"{self.location}: {printable(self.description)}"


@dataclass(frozen=True, slots=True)
class Cause:
    """One thing that must change, and the diagnostics that go away when it does."""

    title: str
    rule: str
    severity: Severity
    hint: str
    origins: tuple[Origin, ...]
    diagnostics: tuple[Diagnostic, ...] = field(repr=False)
    fix: str | None = None  # the id of the fix that `repair` has for all of them
    # Around the first operation, where the context was asked for.
    producers: tuple[Location, ...] = field(default=(), repr=False)
    users: tuple[Location, ...] = field(default=(), repr=False)

    @property
    def count(self) -> int:
        return len(self.diagnostics)

    @property
    def op_counts(self) -> dict[str, int]:
        """The operators affected, the most frequent first."""
        return dict(Counter(each.op_name for each in self.diagnostics).most_common())

    @property
    def location(self) -> Location:
        """The best place to start: the user's line where the fault enters, if one is known."""
        places = [origin.location for origin in self.origins] + [self.diagnostics[0].location]
        return next((place for place in places if place.frames), places[0])

    def __str__(self) -> str:
        return f"{self.location}: {self.severity}: {printable(self.title)} [{self.rule}]"


class Position(NamedTuple):
    function: str | None = None
    op_index: int | None = None


def positions_of(graph: Graph, wanted: Collection[Operation]) -> dict[Operation, Position]:
    """A function's operations count from 0, in the order of the text."""
    positions: dict[Operation, Position] = {}
    pending = list(graph.roots) if wanted else []
    while pending:
        owner = pending.pop()
        if owner.name not in FUNCTIONS:
            pending += children(owner)
            continue
        name = owner.form.symbol
        positions[owner] = Position(name)
        for index, operation in enumerate(walk(children(owner))):
            if operation in wanted:
                positions[operation] = Position(name, index)
    return positions


class Fingerprints:
    """Baselines store these, so each hash that a release has written must go on matching.

    It is a hash of the rule, the function, and the operation's name, types and attributes, then a
    count of the findings so far with that hash. Names of values, lines and data play no part, nor
    does a nan_mode that is the default.
    """

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()
        self._descriptions: dict[Hashable, str] = {}
        self._kind = cache(kind_of)

    def next(self, rule: str, form: Form, function: str | None) -> tuple[str, int]:
        if (description := self._descriptions.get(key := form.kind)) is None:
            description = self._descriptions[key] = description_of(form)
        kind = self._kind(rule, function, description)
        number = self._seen[kind] = self._seen.get(kind, 0) + 1
        return kind, number


def description_of(form: Form, attributes: Mapping[str, Attribute] | None = None) -> str:
    """The part of a fingerprint that an operation gives. By default, of its own attributes."""
    # The scale of a quantized type changes with the weights.
    types = [
        [(type.shape, storage_element(type.element)) for type in side]
        for side in (form.operand_types, form.result_types)
    ]
    if attributes is None:
        attributes = dict(each for each in form.attributes.items() if each != DEFAULT_NAN_MODE)
    counted = [
        (name, plain(value))
        for name, value in sorted(attributes.items())
        if isinstance(value, Integers | Enum) or (isinstance(value, Number) and name == "axis")
    ]
    return f"{form.name!a}, {types!a}, {counted!a}"


def kind_of(rule: str, function: str | None, description: str) -> str:
    from hashlib import sha256  # slow to import, and a sound graph has no need of it

    return sha256(f"[{rule!a}, {function!a}, {description}]".encode()).hexdigest()[:16]


def accepting(kind: str, severity: str | None) -> str:
    """A baseline's key. What was accepted as a warning is not accepted once it is an error."""
    return f"{kind}:warning" if severity == "warning" else kind
