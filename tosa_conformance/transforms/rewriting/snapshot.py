"""A graph as it is now, so that edits can be looked at afterwards, and taken back."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ...ir import Form, Operation, Value, blocks, walk
from .rewriter import Rewriter


class State(NamedTuple):
    form: Form
    operands: Sequence[Value]
    results: Sequence[Value]


class Snapshot:
    """Take it after a commit. `states` is in the order of the text."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        self._edits = rewriter.edits.copy()
        operations = list(walk(rewriter.graph.roots))
        self.states = {each: State(each.form, each.operands, each.results) for each in operations}
        self._blocks = [
            (block, list(block.arguments), list(block.operations))
            for each in operations
            if each.regions
            for block in blocks(each)
        ]
        self.types = {value: value.type for each in operations for value in each.results}
        self.types.update((each, each.type) for _, values, _ in self._blocks for each in values)

    @cached_property
    def producers(self) -> dict[Value, Operation]:
        return {value: each for each, state in self.states.items() for value in state.results}

    @cached_property
    def outside_values(self) -> set[Value]:
        """Those that are used, and not defined here."""
        used = {each for state in self.states.values() for each in state.operands}
        return used - self.types.keys()

    def restore(self) -> None:
        for operation, state in self.states.items():
            operation.form, operation.operands, operation.results = state
        for value, type in self.types.items():
            value.type = type
        for block, arguments, operations in self._blocks:
            block.arguments[:], block.operations[:] = arguments, operations
        self._rewriter.start_from(self._edits.copy())
