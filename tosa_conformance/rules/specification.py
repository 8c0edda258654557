"""The set of rules that stands for the specification."""

from __future__ import annotations

from ..graph import Graph
from ..options import TosaValidationOptions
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
from .engine.rules import RuleSet
from .engine.walk import Engine, Verdict, Walk
from .stages import attributes, binding, constant_operands, data_types, dimensions, levels, tensors
from .structure import control_flow, functions, modules, variables

SPECIFICATION = RuleSet.of(
    # Each stage fills in what those after it read.
    *(attributes, dimensions, tensors, data_types, constant_operands, levels),
    *(tensor_operators, elementwise, overflow, reduction, data_layout, scatter_gather, image),
    *(type_conversion, data_nodes, shape_operators, control_flow, variables, functions, modules),
    block_scaling,  # last, when dynamic sizes have been worked out
)


def engine_for(rules: RuleSet = SPECIFICATION, *, caching: bool = True) -> Engine:
    return Engine(rules, binding.unbound_findings, modules.foreign_findings, caching)


def check(graph: Graph, options: TosaValidationOptions, engine: Engine) -> Verdict:
    verdict = Walk(engine, graph, options).run()
    if not any(name.startswith("tosa.") for name in verdict.op_counts):
        verdict.findings = modules.without_tosa(graph, verdict.findings)
        verdict.options = verdict.options or verdict.modules[graph.roots[-1]].resolved
    return verdict
