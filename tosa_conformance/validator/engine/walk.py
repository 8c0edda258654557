"""Walks a graph once and gathers what every rule finds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from ...dialect.analysis import Analysis, Soundness
from ...ir import CONTROL_FLOW, FUNCTIONS, Finding, Form, Graph, Operation, blocks, children
from ...ir.errors import UsageError
from ...ir.nesting import Nested, run_nested
from ..options import Target, TosaValidationOptions
from .outcomes import NOTHING, Binding, Checker, Entry, Outcome
from .rules import RuleSet
from .scope import Module, Scope, own_target

_NAME = attrgetter("form.name")
_DEFECT_HINTS = {
    "undefined-value": "Define each value once, ahead of the operations that use it.",
    "value-type": "Write the same type at the definition and at each use.",
}


class Engine(NamedTuple):
    """The rules, and what is said of the operations that no operator rule can take."""

    rules: RuleSet
    binding: Binding
    foreign: Callable[[Form], Iterable[Finding]]
    is_sound: Soundness
    caching: bool = True

    def checker(self, target: Target, graph: Graph, analysis: Analysis) -> Checker:
        return Checker(self.rules, self.binding, target, graph, analysis, caching=self.caching)


class Verdict:
    """What the rules found. `options` are those of the first module that needed any."""

    def __init__(self, analysis: Analysis) -> None:
        self.findings: list[tuple[Operation, Finding]] = []
        self.op_counts: Counter[str] = Counter()
        self.skipped = 0
        self.options: TosaValidationOptions | None = None
        self.modules: dict[Operation, Module] = {}
        self.analysis = analysis

    def target_of(self, graph: Graph, operation: Operation) -> Target:
        if len(self.modules) == 1:  # as is usual, and then no table of parents is needed
            (operation,) = self.modules
        while operation not in self.modules:
            operation = graph.parents[operation]
        return self.modules[operation].target


class Walk:
    def __init__(self, engine: Engine, graph: Graph, options: TosaValidationOptions) -> None:
        self.engine = engine
        self.graph = graph
        self.options = options
        self.analysis = Analysis(graph.producers, engine.is_sound)
        self.verdict = Verdict(self.analysis)
        self._entries: dict[Module, dict[Form, Entry]] = {}
        self._checkers: dict[Target, Checker] = {}

    def run(self) -> Verdict:
        for root in self.graph.roots:
            options = self.options.with_stated(self.graph.stated_targets.get(root))
            module = Module(options, None, [root], is_whole=False)
            for outer in self.graph.surroundings:
                if outer.name == "builtin.module":
                    module = self._enter(outer, module, [*children(outer), root], is_whole=False)
            self.verdict.modules[root] = module
            run_nested(self._operations(Scope(module, siblings=[root])))
        return self.verdict

    def _operations(self, scope: Scope) -> Nested[None]:
        """The hot loop."""
        entries, verdict = self._entries.setdefault(scope.module, {}), self.verdict
        structure_checks, caching = self.engine.rules.structure_checks, self.engine.caching
        checker = None
        verdict.op_counts.update(map(_NAME, scope.siblings))
        for operation in scope.siblings:
            form = operation.form
            entry = entries.get(form)
            if entry is None or not caching:
                if form.name.startswith("tosa."):
                    checker = checker or self._checker(scope.module)
                    entry = entries[form] = checker.entry(form)
                else:
                    entry = entries[form] = Entry(None, Outcome(tuple(self.engine.foreign(form))))

            outcome = entry.fixed
            if outcome is None:
                checker = checker or self._checker(scope.module)
                outcome = checker.outcome(operation, entry)
            if outcome is not NOTHING:
                for finding in outcome.findings:
                    verdict.findings.append((operation, finding))
                verdict.skipped += outcome.skipped
            if operation.defects:
                defects = operation.defects
                self._report(
                    operation, (Finding(*each, _DEFECT_HINTS[each.kind]) for each in defects)
                )
            if form.name in structure_checks:
                checks = structure_checks[form.name]
                self._report(
                    operation, (each for check in checks for each in check(operation, scope))
                )
            if operation.regions:
                yield self._regions(operation, scope)

    def _regions(self, operation: Operation, scope: Scope) -> Nested[None]:
        module, holder, depth = scope.module, scope.holder, scope.depth
        if operation.name == "builtin.module":
            module = self._enter(operation, module, list(children(operation)), is_whole=True)
            self.verdict.modules[operation], holder = module, operation
        elif operation.name in FUNCTIONS:
            holder = scope.parent
        depth += operation.name in CONTROL_FLOW
        for block in blocks(operation):
            yield self._operations(Scope(module, operation, block.operations, holder, depth))

    def _enter(
        self, operation: Operation, outer: Module, body: Sequence[Operation], *, is_whole: bool
    ) -> Module:
        env = None
        with suppress(UsageError):  # a rule reports it
            env = own_target(operation, outer.options)
        return Module(outer.options, env or outer.env, body, is_whole=is_whole)

    def _checker(self, module: Module) -> Checker:
        self.verdict.options = self.verdict.options or module.resolved
        if module.target not in self._checkers:
            checker = self.engine.checker(module.target, self.graph, self.analysis)
            self._checkers[module.target] = checker
        return self._checkers[module.target]

    def _report(self, operation: Operation, findings: Iterable[Finding]) -> None:
        self.verdict.findings += [(operation, finding) for finding in findings]
