"""What was done to a graph, for a format to do to its input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .operations import Form, Operation, Value


class Before(NamedTuple):
    """An operation as it was read."""

    form: Form
    operands: Sequence[Value]


class Edits:
    """The graph itself holds the outcome; this says how it differs from what was read.

    An operation counts as changed if its form, its operands or the arguments of its blocks are.
    """

    def __init__(self) -> None:
        self.inserted: dict[Operation, Operation] = {}  # with the one whose location each takes
        self._origins: dict[Operation, Operation] = {}  # likewise, and outliving an erasure
        self.changed: dict[Operation, Before] = {}
        self.erased: dict[Operation, Before] = {}

    def __bool__(self) -> bool:
        return bool(self.inserted or self.changed or self.erased)

    def copy(self) -> Edits:
        twin = Edits()
        vars(twin).update((name, dict(table)) for name, table in vars(self).items())
        return twin

    def original(self, operation: Operation) -> Operation:
        """The operation of the input that this one is, or stands in for."""
        return self._origins.get(operation, operation)

    def note_insertion(self, operation: Operation, beside: Operation) -> None:
        self.inserted[operation] = self._origins[operation] = self.original(beside)

    def note_change(self, operation: Operation) -> None:
        """Call this before the change is made."""
        if operation not in self.inserted:
            self.changed.setdefault(operation, Before(operation.form, operation.operands))

    def note_erasure(self, operation: Operation) -> None:
        if self.inserted.pop(operation, None) is None:
            now = Before(operation.form, operation.operands)
            self.erased[operation] = self.changed.pop(operation, now)
