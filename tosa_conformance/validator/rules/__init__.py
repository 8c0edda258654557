"""How rules are declared, and the scope that a structure rule sees.

`arguments`, `dimensions`, `tensors`, `data_types` and `levels` apply the specification's tables.
The other modules follow its chapters, or check the functions and modules around them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from ...ir import Finding, Operation, TargetEnv, Value, children, walk
from ...ir.graph import captured_values
from ...ir.messages import UsageError
from ..call import Call
from ..options import Target, TosaValidationOptions

if TYPE_CHECKING:
    from typing_extensions import Self

Check = Callable[[Call], Iterable[Finding]]
Condition = Callable[[Call], object]  # it is asked once, of a call without shapes or values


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
        """The variables by name. One that is declared at the top level is known throughout."""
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


StructureCheck = Callable[[Operation, Scope], Iterable[Finding]]

EVERY_INPUT = "*"  # among the names of the values that a rule reads


class Reads(NamedTuple):
    """What a rule looks at besides the target, the attributes and the element types.

    A rule's outcome is reused for operations that agree in all of this, and the `Call` that it
    gets shows nothing else.
    """

    shapes: bool = True  # and with them the operands that must be compile-time constants
    values: tuple[str, ...] = ()  # the other operands and results whose contents it reads
    bounds: tuple[str, ...] = ()
    neighbours: bool = False  # producers and users; such a rule runs for each operation

    @property
    def only_form(self) -> bool:
        return not (self.values or self.bounds or self.neighbours)


class OperatorRule(NamedTuple):
    check: Check
    operators: frozenset[str]  # empty for all of them
    when: Condition | None
    reads: Reads

    def applies_to(self, call: Call) -> bool:
        return self.when is None or bool(self.when(call))


class StructureRule(NamedTuple):
    """A rule that sees the operation itself and its scope, and so is never cached."""

    check: StructureCheck
    operations: frozenset[str]  # full names, such as func.call


def rule(
    *operators: str,
    when: Condition | None = None,
    shapes: bool = True,
    values: Iterable[str] = (),
    bounds: Iterable[str] = (),
    neighbours: bool = False,
) -> Callable[[Check], OperatorRule]:
    reads = Reads(shapes, tuple(values), tuple(bounds), neighbours)
    return lambda check: OperatorRule(check, frozenset(operators), when, reads)


def on(*elements: str) -> Condition:
    """The condition that an operation's first tensor has one of these element types."""
    return lambda call: call.element(next(iter(call.types), "")) in elements


def structure_rule(*operations: str) -> Callable[[StructureCheck], StructureRule]:
    return lambda check: StructureRule(check, frozenset(operations))


class RuleSet:
    """Rules run, and report, in their order here."""

    def __init__(self, rules: Iterable[OperatorRule | StructureRule] = ()) -> None:
        self.rules = tuple(rules)
        self.operator_rules = [each for each in self.rules if isinstance(each, OperatorRule)]
        self.structure_checks: dict[str, list[StructureCheck]] = {}
        for each in self.rules:
            if isinstance(each, StructureRule):
                for name in each.operations:
                    self.structure_checks.setdefault(name, []).append(each.check)

    def for_operator(self, name: str) -> list[OperatorRule]:
        return [
            rule for rule in self.operator_rules if name in rule.operators or not rule.operators
        ]

    @classmethod
    def of(cls, *modules: ModuleType) -> Self:
        """The rules that these modules define."""
        members = (member for module in modules for member in vars(module).values())
        return cls(each for each in members if isinstance(each, OperatorRule | StructureRule))

    def __or__(self, other: RuleSet) -> RuleSet:
        return RuleSet(self.rules + other.rules)
