"""The set of rules that stands for the specification."""

from __future__ import annotations

from collections.abc import Mapping

from ..dialect.analysis import Analysis
from ..dialect.signatures import signature_of
from ..dialect.spec.families import MATMULS
from ..ir import Finding, Graph, Operation, Value
from ..ir.types import sizes_agree
from .chapters import (
    block_scaling,
    data_layout,
    data_nodes,
    elementwise,
    image,
    overflow,
    reduction,
    scatter_gather,
    shape_operators,
    tensor_operators,
    type_conversion,
)
from .engine.outcomes import Checker
from .engine.rules import RuleSet
from .engine.walk import Engine, Verdict, Walk
from .non_finite import MAKING_NON_FINITE, non_finite_constants
from .options import Target, TosaValidationOptions
from .options.catalog import WITH_MEANING
from .options.target import PROFILES
from .stages import attributes, binding, constant_operands, data_types, dimensions, levels, tensors
from .structure import control_flow, functions, modules, variables

SPECIFICATION = RuleSet.of(
    # Each stage fills in what those after it read.
    *(attributes, dimensions, tensors, data_types, constant_operands, levels),
    *(tensor_operators, elementwise, overflow, reduction, data_layout, scatter_gather, image),
    *(type_conversion, data_nodes, shape_operators, control_flow, variables, functions, modules),
    block_scaling,  # last, when dynamic sizes have been worked out
)


_ON_TARGETS = RuleSet.of(data_types, constant_operands, levels).rules
_ON_FORM = RuleSet(
    rule
    for rule in SPECIFICATION.operator_rules
    if rule.reads.only_form and rule not in _ON_TARGETS
)


def engine_for(rules: RuleSet = SPECIFICATION, *, caching: bool = True) -> Engine:
    return Engine(rules, binding.unbound_findings, modules.foreign_findings, _is_sound, caching)


def check(graph: Graph, options: TosaValidationOptions, engine: Engine) -> Verdict:
    verdict = Walk(engine, graph, options).run()
    if any(name.startswith("tosa.") for name in verdict.op_counts):
        verdict.findings = modules.beside_tosa(graph, verdict.findings)
        if not MAKING_NON_FINITE.isdisjoint(verdict.op_counts):
            verdict.findings += non_finite_constants(graph, verdict.analysis)
    else:
        verdict.findings = modules.without_tosa(graph, verdict.findings)
        verdict.options = verdict.options or verdict.modules[graph.roots[-1]].resolved
    return verdict


def analysis_of(producers: Mapping[Value, Operation]) -> Analysis:
    return Analysis(producers, _is_sound)


def faults_of_form(analysis: Analysis, operation: Operation) -> list[Finding]:
    """Those of its shapes and attributes that leave an operation without a meaning."""
    # Only a matmul means more in the draft, whose tables take longer to load.
    target = Target("1.1" if operation.operator in MATMULS else "1.0", "none", PROFILES)
    checker = Checker(_ON_FORM, binding.unbound_findings, target, None, analysis)
    findings = checker.findings(operation)
    return [each for each in findings if leaves_no_meaning(analysis, operation, each)]


def leaves_no_meaning(analysis: Analysis, operation: Operation, finding: Finding) -> bool:
    if finding.rule == "stride-remainder":  # frontends round the number of steps down
        op = analysis.op(operation)
        sizes = op.result.type.shape or (None,) * 5
        steps = [window and window.steps for window in op.windows()]
        return not all(map(sizes_agree, steps, sizes[1:]))
    return finding.rule not in WITH_MEANING


def _is_sound(analysis: Analysis, operation: Operation) -> bool:
    return signature_of(operation.form) is not None and not faults_of_form(analysis, operation)
