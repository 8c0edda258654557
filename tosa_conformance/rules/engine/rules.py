"""Rules and sets of rules, as values."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from types import ModuleType
from typing import NamedTuple

from typing_extensions import Self

from ...graph import Finding, Operation
from .call import Call
from .scope import Scope

Check = Callable[[Call], Iterable[Finding]]
StructureCheck = Callable[[Operation, Scope], Iterable[Finding]]


class Reads(NamedTuple):
    """What a rule looks at besides the target, the attributes and the element types.

    A rule's outcome is reused for operations that agree in all of this, and the `Call` that it
    gets shows nothing else.
    """

    shapes: bool = True  # and with them the operands that must be compile-time constants
    values: tuple[str, ...] = ()  # the other operands and results whose contents it reads
    bounds: tuple[str, ...] = ()
    neighbours: bool = False  # producers and users; such a rule runs for each operation


class OperatorRule(NamedTuple):
    check: Check
    operators: frozenset[str]  # empty for all of them
    elements: Collection[str] | None  # it applies only where the first tensor has one of these
    reads: Reads

    def applies_to(self, operator: str, element: str | None) -> bool:
        has_element = self.elements is None or element in self.elements
        return has_element and (not self.operators or operator in self.operators)


class StructureRule(NamedTuple):
    """It sees the operation itself and its scope, so it is never cached."""

    check: StructureCheck
    operations: frozenset[str]  # full names, such as func.call


def rule(
    *operators: str,
    elements: Collection[str] | None = None,
    shapes: bool = True,
    values: Iterable[str] = (),
    bounds: Iterable[str] = (),
    neighbours: bool = False,
) -> Callable[[Check], OperatorRule]:
    reads = Reads(shapes, tuple(values), tuple(bounds), neighbours)
    return lambda check: OperatorRule(check, frozenset(operators), elements, reads)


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

    @classmethod
    def of(cls, *modules: ModuleType) -> Self:
        """The rules that these modules define."""
        members = (member for module in modules for member in vars(module).values())
        return cls(each for each in members if isinstance(each, OperatorRule | StructureRule))

    def __or__(self, other: RuleSet) -> RuleSet:
        return RuleSet(self.rules + other.rules)
