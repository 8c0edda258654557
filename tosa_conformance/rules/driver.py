"""Walks a graph once and gathers what every rule finds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from ..graph import FUNCTIONS, Constant, Finding, Form, Graph, Operation, TargetEnv, Value, children
from ..graph.nesting import Nested, run_nested
from ..options import Target, TosaValidationOptions
from . import control_flow, modules
from .call import Fact
from .levels import over_limit
from .operation import Outcome, check_operation, constant_fact, merged
from .signatures import operands_read
from .variables import Variables

_VARIABLE_OPERATIONS = ("tosa.variable", "tosa.variable_read", "tosa.variable_write")
_KEEP_VALUES = ("tosa.identity", "tosa.reshape")
_NEED_CONTEXT = frozenset({*_VARIABLE_OPERATIONS, *_KEEP_VALUES, "tosa.yield"})
_NOTHING = Outcome(())


class Verdict:
    """What the rules found. `options` are those of the first module that needed any."""

    def __init__(self) -> None:
        self.findings: list[tuple[Operation, Finding]] = []
        self.op_counts: Counter[str] = Counter()
        self.skipped = 0
        self.options: TosaValidationOptions | None = None


def check(graph: Graph, options: TosaValidationOptions) -> Verdict:
    verdict = Verdict()
    for root in graph.roots:
        walk = _Walk(options, verdict)
        walk.check_root(root, graph.surroundings)
    if not any(name.startswith("tosa.") for name in verdict.op_counts):
        verdict.findings = modules.without_tosa(graph.roots[0], verdict.findings)
        verdict.options = verdict.options or walk.modules[-1].resolved
    return verdict


class _Plan:
    """What is known about one form: its outcomes so far, by the facts about its operands."""

    __slots__ = ("count", "needs_context", "outcomes", "reads")

    def __init__(self, form: Form) -> None:
        self.count = 0
        has_tosa_operands = form.operand_types and form.name.startswith("tosa.")
        self.reads = operands_read(form) if has_tosa_operands else ()
        self.needs_context = form.region_count > 0 or form.name in _NEED_CONTEXT
        self.outcomes: dict[tuple[Fact | None, ...], Outcome] = {}


class _Module:
    """A module's target and variables, and the outcomes that hold on that target."""

    def __init__(self, options: TosaValidationOptions, env: TargetEnv | None) -> None:
        self.options = options
        self.env = env
        self.variables = Variables()
        self.plans: dict[Form, _Plan] = {}
        self.constants: dict[tuple[object, ...], Outcome] = {}

    @cached_property
    def resolved(self) -> TosaValidationOptions:
        """Worked out late, as the options may fit only the target of an inner module."""
        return self.options.resolve(self.env)

    @cached_property
    def target(self) -> Target:
        return self.resolved.target()


class _Walk:
    def __init__(self, options: TosaValidationOptions, verdict: Verdict) -> None:
        self.options = options
        self.verdict = verdict
        self.modules = [_Module(options, None)]
        self.facts: dict[Value, Fact] = {}
        self.captures: dict[Operation, set[Value]] = {}

    def check_root(self, root: Operation, surroundings: Sequence[Operation]) -> None:
        module = self._consult(surroundings)
        run_nested(self._operations([root], None, module, depth=0))
        for each in self.modules:
            for form, plan in each.plans.items():
                self.verdict.op_counts[form.name] += plan.count

    def _consult(self, surroundings: Sequence[Operation]) -> _Module:
        """Take in what lies around a root that is part of a module, and report none of it."""
        module = self.modules[0]
        for operation in surroundings:
            form = operation.form
            if form.name == "builtin.module":
                module = self._enter(operation, module)
            elif form.name == "tosa.variable":
                module.variables.note(operation)
            elif operation.results and (fact := self._outcome(form, {}, module).fact):
                self.facts[operation.results[0]] = fact
        return module

    def _operations(
        self, operations: list[Operation], parent: Operation | None, module: _Module, depth: int
    ) -> Nested[None]:
        """The hot loop. `depth` counts the control flow operators around these operations."""
        plans, facts, verdict = module.plans, self.facts, self.verdict
        for operation in operations:
            form = operation.form
            plan = plans.get(form)
            if plan is None:
                plan = plans[form] = _Plan(form)
            plan.count += 1
            operands, reads = operation.operands, plan.reads
            known = tuple([facts.get(operands[index]) for index in reads]) if reads else ()
            outcome = plan.outcomes.get(known)
            if outcome is None:
                by_position = dict(zip(plan.reads, known, strict=True))
                outcome = plan.outcomes[known] = self._outcome(form, by_position, module)

            if outcome is not _NOTHING:
                for finding in outcome.findings:
                    verdict.findings.append((operation, finding))
                verdict.skipped += outcome.skipped
                if outcome.fact and operation.results:
                    facts[operation.results[0]] = outcome.fact
            if operation.defects:
                self._report(operation, modules.defect_findings(operation))
            if not plan.needs_context:
                continue
            if form.name in _KEEP_VALUES:
                self._pass_values_on(operation)
            elif form.name in _VARIABLE_OPERATIONS:
                self._report(operation, module.variables.check(operation))
            elif form.name == "tosa.yield" and parent is not None:
                ends_block = operation is operations[-1]
                self._report(operation, control_flow.check_yield(parent, ends_block=ends_block))
            if operation.regions:
                yield self._regions(operation, module, depth)

    def _regions(self, operation: Operation, module: _Module, depth: int) -> Nested[None]:
        name = operation.form.name
        if name == "builtin.module":
            module = self._enter(operation, module)
        elif name in FUNCTIONS:
            self._report(operation, control_flow.check_returns(operation))
            if self.options.validate_function_signature:
                self._report(operation, control_flow.check_signature(operation, module.target))
        elif name in control_flow.CONTROL_FLOW:
            depth += 1
            self._report(operation, control_flow.check_regions(operation))
            if depth > module.target.limits["MAX_NESTING"]:
                what, fix = "the depth of this control flow", "Flatten it, as with tosa.select"
                too_deep = over_limit("MAX_NESTING", what, depth, module.target, fix)
                self._report(operation, [too_deep])

        for region in operation.regions:
            for block in region:
                yield self._operations(block.operations, operation, module, depth)

        if name == "builtin.module":
            self.verdict.findings += module.variables.unwritten_reads()
        if depth:
            captured = control_flow.captured_values(operation.regions, self.captures)
            self.captures[operation] = captured
            if captured and name in control_flow.CONTROL_FLOW:
                self._report(operation, [control_flow.capture_finding(captured)])

    def _enter(self, operation: Operation, outer: _Module) -> _Module:
        env, findings = modules.target_env(operation, self.options)
        self._report(operation, findings)
        module = _Module(self.options, env or outer.env)
        self.modules.append(module)
        for child in children(operation):
            if child.form.name == "tosa.variable":
                module.variables.note(child)
        return module

    def _outcome(self, form: Form, known: dict[int, Fact | None], module: _Module) -> Outcome:
        if not form.name.startswith("tosa."):
            fact = constant_fact(form) if form.name == "arith.constant" else None
            return Outcome(modules.foreign_findings(form), fact)
        self.verdict.options = self.verdict.options or module.resolved

        data = form.attributes.get("values")
        if form.name != "tosa.const" or not isinstance(data, Constant) or "i4" in data.type.element:
            outcome = check_operation(form, known, module.target)
            return _NOTHING if outcome == _NOTHING else outcome
        # Each weight has its own form, though only its type matters.
        key = (
            data.type,
            form.operand_types,
            form.result_types,
            form.region_count,
            *form.attributes,
        )
        if key not in module.constants:
            module.constants[key] = check_operation(form, known, module.target)
        return Outcome(module.constants[key].findings, constant_fact(form))

    def _pass_values_on(self, operation: Operation) -> None:
        """A constant keeps its values through a copy, though it stops being a constant operand."""
        if operation.operands and operation.results:
            source, result = operation.operands[0], operation.results[0]
            fact = self.facts.get(source)
            data = fact and fact.constant
            keeps_element = source.type.element == result.type.element
            if data and keeps_element and data.type.size == result.type.size:
                self.facts[result] = Fact(data, compile_time=False)

    def _report(self, operation: Operation, findings: Iterable[Finding]) -> None:
        self.verdict.findings += [(operation, finding) for finding in merged(findings)]
