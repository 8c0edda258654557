"""Where a device's compiler weighs a fault by the specification differently from the options."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..graph import Finding, Operation
from ..options import Severity, TosaValidationOptions
from ..options.device import Device, Tolerance

Located = tuple[Operation, Finding]

_NOT_ENABLED = ("profile-required", "extension-required", "version-required")


def adjusted(
    findings: Sequence[Located], device: Device, options: TosaValidationOptions
) -> Iterator[Located]:
    """What it takes becomes a warning, and a type that it lacks is an error in any mode."""
    relaxed = {rule for rule in _NOT_ENABLED if options.severity_of(rule) is not Severity.ERROR}
    for operation, finding in findings:
        if any(_covers(each, operation, finding) for each in device.table.tolerances):
            message = f"{finding.message}; {device} takes this, but the specification forbids it"
            finding = Finding("device-tolerated", message, finding.hint, fix=finding.fix)
        elif finding.rule in relaxed and _elements(operation) & device.table.missing_types:
            finding = finding._replace(rule="device-type")
        yield operation, finding


def _covers(tolerance: Tolerance, operation: Operation, finding: Finding) -> bool:
    operator = operation.operator
    if finding.rule not in tolerance.rules or operator not in tolerance.operators:
        return False
    elements = _elements(operation)
    has_the_types = not tolerance.for_types or elements <= tolerance.for_types
    return has_the_types and (len(elements) == 1 or not tolerance.same_types)


def _elements(operation: Operation) -> set[str]:
    return {type.element for type in operation.form.operand_types + operation.form.result_types}
