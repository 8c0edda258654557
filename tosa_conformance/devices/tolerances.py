"""Faults by the specification that a device's compiler takes: they become warnings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..graph import Finding, Operation
from ..options.device import Device, Tolerance

Located = tuple[Operation, Finding]


def with_tolerances(findings: Sequence[Located], device: Device) -> Iterator[Located]:
    for operation, finding in findings:
        if any(_covers(each, operation, finding) for each in device.table.tolerances):
            message = f"{finding.message}; {device} takes this, but the specification forbids it"
            finding = Finding("device-tolerated", message, finding.hint, fix=finding.fix)
        yield operation, finding


def _covers(tolerance: Tolerance, operation: Operation, finding: Finding) -> bool:
    form = operation.form
    if finding.rule not in tolerance.rules or form.name[len("tosa.") :] not in tolerance.operators:
        return False
    elements = {type.element for type in form.operand_types + form.result_types}
    has_the_types = not tolerance.for_types or elements <= tolerance.for_types
    return has_the_types and (len(elements) == 1 or not tolerance.same_types)
