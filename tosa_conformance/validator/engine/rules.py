"""Rules and sets of rules, as values."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from ...ir import Finding, Operation
from .call import Call
from .scope import Scope

if TYPE_CHECKING:
    from typing_extensions import Self
Check = Callable[[Call], Iterable[Finding]]
Condition = Callable[[Call], object]  # it is asked once, of a call without shapes or values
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
    """It sees the operation itself and its scope, so it is never cached."""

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
