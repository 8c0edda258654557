"""Where an operation stands: its module with that module's target and symbols, and its parent."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ...ir import Operation, TargetEnv, Value, children, walk
from ...ir.errors import UsageError
from ...ir.uses import captured_values
from ..options import Target, TosaValidationOptions


def own_target(module: Operation, options: TosaValidationOptions) -> TargetEnv | None:
    """The parts of a module's target that the options leave to it. Raises UsageError."""
    env = module.form.attributes.get("tosa.target_env")
    if env is None:
        return None
    if not isinstance(env, TargetEnv):
        raise UsageError("it is no #tosa.target_env<...>")
    env = env._replace(**{part: None for part in env._fields if getattr(options, part) is not None})
    TosaValidationOptions(**env._asdict())
    return env


class Variable:
    def __init__(self) -> None:
        self.declaration: Operation | None = None  # the first
        self.early_accesses: set[Operation] = set()
        self.is_written = False

    def note(self, operation: Operation) -> None:
        self.is_written |= operation.name == "tosa.variable_write"
        if operation.name == "tosa.variable":
            self.declaration = self.declaration or operation
        elif self.declaration is None:
            self.early_accesses.add(operation)


class Module:
    """`body` is all that is known of it, which is not `is_whole` when a part is validated."""

    def __init__(
        self,
        options: TosaValidationOptions,
        env: TargetEnv | None,
        body: Sequence[Operation],
        *,
        is_whole: bool,
    ) -> None:
        self.options = options
        self.env = env
        self.body = body
        self.is_whole = is_whole
        self._symbols: dict[Operation | None, dict[str | None, Operation]] = {}
        self._captures: dict[Operation, list[Value]] = {}

    @cached_property
    def resolved(self) -> TosaValidationOptions:
        """Worked out late, as the options may fit only the target of an inner module."""
        return self.options.resolve(self.env)

    @cached_property
    def target(self) -> Target:
        return self.resolved.target()

    @cached_property
    def variables(self) -> dict[str | None, Variable]:
        """Those that are declared at the top level are known throughout."""
        variables: dict[str | None, Variable] = {}
        at_top = [each for each in self.body if each.name == "tosa.variable"]
        others = (
            each for each in self.body if each.name not in ("tosa.variable", "builtin.module")
        )
        for operation in [*at_top, *walk(others)]:
            name = variable_name(operation)
            if operation.name.startswith("tosa.variable") and name is not None:
                variables.setdefault(name, Variable()).note(operation)
        return variables

    def symbol(self, name: str, holder: Operation | None) -> Operation | None:
        """The first operation of this name among a holder's children, or else in the body."""
        if holder not in self._symbols:
            members = list(children(holder) if holder else self.body)
            self._symbols[holder] = {each.form.symbol: each for each in reversed(members)}
        return self._symbols[holder].get(name)

    def captures(self, operation: Operation) -> Sequence[Value]:
        return captured_values(operation, self._captures)


class Scope(NamedTuple):
    module: Module
    parent: Operation | None = None
    siblings: Sequence[Operation] = ()  # the operations of the same block
    holder: Operation | None = None  # what holds the function around here, and so its callees
    depth: int = 0  # of the control flow around here


def variable_name(operation: Operation) -> str | None:
    name = operation.form.attributes.get("sym_name", operation.form.attributes.get("name"))
    return name if isinstance(name, str) else None
