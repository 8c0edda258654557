"""Where a device's compiler weighs a fault by the specification differently from the options."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, partial

from ...ir import Finding, Graph, Located, Operation
from ...ir.variables import declared_type
from ..options import Severity, TosaValidationOptions
from ..options.device import Device, Tolerance
from . import iree, vela

_NOT_ENABLED = ("profile-required", "extension-required", "version-required")
_WHEN_COMPILED = (
    *("device-axis", "device-constant", "device-dimension", "device-follower", "device-kernel"),
    *("device-operator", "device-resize", "device-stride", "device-type"),
)


def adjusted(
    graph: Graph, findings: Sequence[Located], device: Device, options: TosaValidationOptions
) -> Iterator[Located]:
    """What it takes becomes a warning, and a type that it lacks is an error in any mode."""
    relaxed = {rule for rule in _NOT_ENABLED if options.severity_of(rule) is not Severity.ERROR}
    unused_in = cache(partial(vela.unused_operations, graph))
    sound_ends = vela.ends_with_constants(graph)
    for operation, finding in findings:
        if finding.rule == "device-result" and operation in sound_ends:
            continue
        if any(_covers(each, operation, finding) for each in device.table.tolerances):
            finding = _tolerated(finding, f"{device} takes this, but the specification forbids it")
        elif finding.rule in relaxed and _elements(operation) & device.table.missing_types:
            finding = finding._replace(rule="device-type")
        elif finding.rule == "foreign-operation" and device.is_a("iree"):
            finding = _by_dialect(operation, finding)
        elif finding.rule in _WHEN_COMPILED and device.is_a("ethos-u"):
            owner = graph.parents.get(operation)
            if owner and operation in unused_in(owner):
                finding = _tolerated(finding, "nothing uses its result, so Vela drops it")
        yield operation, finding
    if device.is_a("ethos-u"):
        yield from vela.file_findings(graph)
        yield from vela.uncompiled_functions(graph)


def _tolerated(finding: Finding, why: str) -> Finding:
    return Finding("device-tolerated", f"{finding.message}; {why}", finding.hint, fix=finding.fix)


def _by_dialect(operation: Operation, finding: Finding) -> Finding:
    dialect = operation.name.partition(".")[0]
    if dialect in iree.DIALECTS:
        return finding
    message = f"iree does not have the dialect {dialect}"
    return Finding("device-operator", message, "Lower it to TOSA first.", message)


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
    return {type.element for type in (*form.operand_types, *form.result_types, *declared)}
