"""What tells a finding from the others: its place in its function, and its fingerprint."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable
from functools import cache
from typing import NamedTuple

from ..graph import FUNCTIONS, Enum, Form, Graph, Integers, Number, Operation, children, walk
from ..graph.attributes import plain
from ..graph.types import storage_element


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
    """Baselines store these, so what goes into one must never change.

    It is a hash of the rule, the function, and the operation's name, types and attributes, then a
    count of the findings so far with that hash. Names of values, lines and data play no part.
    """

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()
        self._descriptions: dict[Hashable, str] = {}
        self._kind = cache(_kind)

    def next(self, rule: str, form: Form, function: str | None) -> tuple[str, int]:
        key = form.result_types if form.name == "tosa.const" else form  # each has its own form
        description = self._descriptions.get(key) or self._descriptions.setdefault(
            key, _description(form)
        )
        kind = self._kind(rule, function, description)
        number = self._seen[kind] = self._seen.get(kind, 0) + 1
        return kind, number


def _description(form: Form) -> str:
    # The scale of a quantized type changes with the weights.
    types = [
        [(type.shape, storage_element(type.element)) for type in side]
        for side in (form.operand_types, form.result_types)
    ]
    attributes = [
        (name, plain(value))
        for name, value in sorted(form.attributes.items())
        if isinstance(value, Integers | Enum) or (isinstance(value, Number) and name == "axis")
    ]
    return f"{form.name!a}, {types!a}, {attributes!a}"


def _kind(rule: str, function: str | None, description: str) -> str:
    from hashlib import sha256  # slow to import, and a sound graph has no need of it

    return sha256(f"[{rule!a}, {function!a}, {description}]".encode()).hexdigest()[:16]
