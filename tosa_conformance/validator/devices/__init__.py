"""What a device asks beyond TOSA: its table, and its compiler's own rules where no table serves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ...ir import Finding, Graph, Located, Operation
from ...ir.operations import declared_type
from ..options import Severity, TosaValidationOptions
from ..options.device import Device, Tolerance
from ..rules import RuleSet
from . import ethos_u55, iree, limits, vela

_NOT_ENABLED = ("profile-required", "extension-required", "version-required")


class Compiler(NamedTuple):
    """`review` gets a graph's findings, and gives them as the compiler weighs them."""

    rules: RuleSet = RuleSet()
    review: Callable[[Graph, Sequence[Located]], Iterable[Located]] = lambda _, findings: findings


# By the built-in device that a table is, or extends.
_COMPILERS: dict[str | None, Compiler] = {
    "ethos-u55": Compiler(RuleSet.of(vela, ethos_u55), vela.review),
    "ethos-u85": Compiler(RuleSet.of(vela), vela.review),
    "iree": Compiler(RuleSet.of(iree), iree.review),
}


def device_rules(family: str | None) -> RuleSet:
    return RuleSet.of(limits) | _COMPILERS.get(family, Compiler()).rules


def as_the_device_sees(
    graph: Graph, findings: Sequence[Located], device: Device, options: TosaValidationOptions
) -> list[Located]:
    """A fault that the device takes becomes a warning. A type that it lacks is always an error."""
    relaxed = {rule for rule in _NOT_ENABLED if options.severity_of(rule) is not Severity.ERROR}
    weighed = []
    for operation, finding in _COMPILERS.get(device.table.family, Compiler()).review(
        graph, findings
    ):
        if any(_covers(each, operation, finding) for each in device.table.tolerances):
            why = f"{device} takes this, but the specification forbids it"
            finding = limits.tolerated(finding, why)
        elif finding.rule in relaxed and _elements(operation) & device.table.missing_types:
            finding = finding._replace(rule="device-type")
        weighed.append((operation, finding))
    return weighed


def _covers(tolerance: Tolerance, operation: Operation, finding: Finding) -> bool:
    operator = operation.operator
    if finding.rule not in tolerance.rules or operator not in tolerance.operators:
        return False
    elements = _elements(operation)
    has_the_types = not tolerance.for_types or elements <= tolerance.for_types
    return has_the_types and (len(elements) == 1 or not tolerance.same_types)


def _elements(operation: Operation) -> set[str]:
    form = operation.form
    declared = filter(None, [declared_type(form)]) if form.name == "tosa.variable" else ()
    types = (*form.operand_types, *form.result_types, *declared)
    return {type.element for type in types if type.kind != "shape"}
