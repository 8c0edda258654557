"""From a graph to a verdict: the specification's rules, and the engine that runs them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache

from ..dialect.analysis import Analysis
from ..dialect.families import MATMULS
from ..dialect.view import signature_of
from ..ir import Finding, Graph, Located, Operation, Value
from ..ir.types import sizes_agree
from .engine import Checker, Engine, Verdict, Walk
from .options import Target, TosaValidationOptions
from .options.catalog import RULES
from .options.target import PROFILES
from .rules import (
    RuleSet,
    arguments,
    conditions,
    control_flow,
    data_layout,
    data_types,
    dimensions,
    elementwise,
    levels,
    shape_operators,
    structure,
    tensor_operators,
    tensors,
    type_conversion,
)
from .rules.non_finite import MAKING_NON_FINITE, non_finite_constants

SPECIFICATION = RuleSet.of(
    # Each of these applies the tables, and fills in what those after it read.
    *(arguments, dimensions, tensors, data_types, levels),
    *(tensor_operators, elementwise, data_layout, type_conversion, shape_operators),
    *(control_flow, structure),
    conditions,  # last, when dynamic sizes have been worked out
)

_ON_TARGETS = RuleSet.of(data_types, levels).rules
_ON_FORM = RuleSet(
    rule
    for rule in SPECIFICATION.operator_rules
    if rule.reads.only_form and rule not in _ON_TARGETS
)

# Gives a verdict's findings, each with the id of the fix that answers it.
FixFinder = Callable[[Graph, Verdict], list[Located]]


def engine_for(rules: RuleSet = SPECIFICATION, *, caching: bool = True) -> Engine:
    @cache
    def rules_for(family: str | None, has_device: bool) -> RuleSet:
        if not has_device:
            return rules
        from .devices import device_rules

        return rules | device_rules(family)

    return Engine(
        lambda device: rules_for(device.table.family if device else None, device is not None),
        arguments.unbound_findings,
        structure.foreign_findings,
        _is_sound,
        caching,
    )


def check(
    graph: Graph,
    options: TosaValidationOptions,
    engine: Engine | None = None,
    find_fixes: FixFinder | None = None,
) -> Verdict:
    verdict = Walk(engine or ENGINE, graph, options).run()
    if any(name.startswith("tosa.") for name in verdict.op_counts):
        verdict.findings = structure.beside_tosa(graph, verdict.findings)
        if not MAKING_NON_FINITE.isdisjoint(verdict.op_counts):
            verdict.findings += non_finite_constants(graph, verdict.analysis)
    else:
        verdict.findings = structure.without_tosa(graph, verdict.findings)
        verdict.options = verdict.options or verdict.modules[graph.roots[-1]].resolved
    if verdict.findings and find_fixes:
        verdict.findings = find_fixes(graph, verdict)
    resolved = verdict.options or options
    if resolved.device:
        from .devices import as_the_device_sees

        verdict.findings = as_the_device_sees(graph, verdict.findings, resolved.device, resolved)
    return verdict


def analysis_of(producers: Mapping[Value, Operation]) -> Analysis:
    return Analysis(producers, _is_sound)


def faults_of_form(analysis: Analysis, operation: Operation) -> list[Finding]:
    """The faults in an operation's shapes and attributes that make it ill-formed."""
    # Only a matmul means more in the draft, whose tables take longer to load.
    target = Target("1.1" if operation.operator in MATMULS else "1.0", "none", PROFILES)
    checker = Checker(_ON_FORM, arguments.unbound_findings, target, None, analysis)
    findings = checker.findings(operation)
    return [each for each in findings if _leaves_no_meaning(analysis, operation, each)]


def fatal_findings(verdict: Verdict) -> list[Located]:
    """Those that leave their operation without a defined result."""
    return [each for each in verdict.findings if _leaves_no_meaning(verdict.analysis, *each)]


def _leaves_no_meaning(analysis: Analysis, operation: Operation, finding: Finding) -> bool:
    """Whether a finding leaves an operation without a defined result, on any target."""
    if finding.rule == "stride-remainder":  # frontends round the number of steps down
        op = analysis.op(operation)
        sizes = op.result.type.shape or (None,) * 5
        steps = [window and window.steps for window in op.windows()]
        return not all(map(sizes_agree, steps, sizes[1:]))
    return not RULES[finding.rule].keeps_meaning


def _is_sound(analysis: Analysis, operation: Operation) -> bool:
    return signature_of(operation.form) is not None and not faults_of_form(analysis, operation)


ENGINE = engine_for()
