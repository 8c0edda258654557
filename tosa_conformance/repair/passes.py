"""Gives each fix a pass until none has more to do, and takes back what changes results."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ..fixes import FIXES, Fix, fix_named, has_later_fix
from ..fixes.shapes import INPUT_SHAPES, InputShapes, give_shapes, shapes_by_argument
from ..graph import FUNCTIONS, Finding, Graph, Operation
from ..graph.functions import root_of
from ..options import Safety, Severity, TosaValidationOptions
from ..rewriting.fix_pass import FixPass, Outcome
from ..rewriting.rewriter import Rewriter
from ..rewriting.snapshot import Snapshot
from ..rules.specification import leaves_no_meaning
from ..running.steps import StoppedError
from ..validation import engine_of, judge
from .baseline import Baseline, DifferenceError
from .parts import Changes
from .result import NO_MEANING, Verification
from .seeded import SeededCheck, Tally

_MOST_SWEEPS = 8  # one fix may make work for an earlier one, but not for long
_MOST_ATTEMPTS = 4  # at one pass, each without what the one before took back

# With one of these anywhere, the graph has no meaning that a rewrite could keep.
_BROKEN_WIRING = frozenset(
    {"undefined-value", "value-type", "function-definition", "function-return", "function-call"}
)


class Passes:
    def __init__(self, graph: Graph, options: TosaValidationOptions, safety: Safety) -> None:
        self.graph = graph
        self.options = options
        self.safety = safety
        self.rewriter = Rewriter(graph)
        self.verdict = judge(graph, options)
        self.broken = next((f for _, f in self.verdict.findings if f.rule in _BROKEN_WIRING), None)
        self.outcomes: dict[str, Outcome] = {}
        self._reasons: dict[tuple[Operation, str], str] = {}
        self._taken_back: dict[str, dict[Operation, str]] = {}
        self._snapshot: Snapshot | None = None
        self._seeded, self._tally = SeededCheck(), Tally()
        self._baseline: Baseline | None = None
        self._without_baseline: str | None = None  # why the user's inputs were not run
        self._runs_each_pass = True

    def run(self, input_shapes: InputShapes | None, inputs: Any) -> None:
        """On the user's inputs, each pass is run only if the results of them all differ."""
        if self.broken:
            return
        shapes = shapes_by_argument(self.graph, input_shapes)
        for id in (id for id, entry in FIXES.items() if entry.gives_meaning):
            if worklist := self._worklist(id):
                self._apply(fix_named(id), worklist)
        shapes = {} if self._old_roots() else shapes
        first = INPUT_SHAPES._replace(rewrite=partial(give_shapes, shapes)) if shapes else None
        if inputs is not None and (first or any(map(self._worklist, FIXES))):
            self._baseline = self._baseline_for(inputs)
        if self._baseline is None or self.safety is Safety.APPROXIMATE:
            self._sweep(first)
            return
        start, options = self._current(), self.options
        earlier = deepcopy(self._tally), {id: copy(each) for id, each in self.outcomes.items()}
        self._runs_each_pass = False
        self._sweep(first)
        try:
            self._require_same_results(self._baseline)
        except DifferenceError:
            start.restore()
            self.options, self.verdict = options, judge(self.graph, options)
            (self._tally, self.outcomes), self._snapshot = earlier, start
            self._baseline.largest_difference, self._runs_each_pass = 0, True
            self._sweep(first)

    def verification(self) -> Verification:
        tally, baseline = self._tally, self._baseline if self.outcomes else None
        is_approximate = any(
            each.changes_results or fix_named(id).safety is Safety.APPROXIMATE
            for id, each in self.outcomes.items()
        )
        return Verification(
            has_changes=bool(self.outcomes),
            is_approximate=is_approximate,
            on_inputs=baseline is not None,
            largest_difference=baseline.largest_difference if baseline else tally.largest,
            parts_run=tally.run,
            parts_skipped=dict(tally.skipped),
            without_inputs=self._without_baseline,
        )

    @cached_property
    def _left_old(self) -> set[Operation]:
        return self._old_roots()

    def is_error(self, finding: Finding) -> bool:
        return self.options.severity_of(finding.rule) is Severity.ERROR

    def is_wanted(self, finding: Finding) -> bool:
        if finding.fix is None or finding.rule in self.options.ignore:
            return False
        return fix_named(finding.fix).safety is Safety.EQUIVALENT or self.is_error(finding)

    def reason_for(self, operation: Operation | None, finding: Finding) -> str:
        if finding.fix is None:
            return "there is no fix for it"
        if not self.safety.includes(needed := fix_named(finding.fix).safety):
            return f"the fix {finding.fix} needs the safety {str(needed)!r}"
        if (
            finding.fix != "upgrade"
            and operation
            and root_of(self.graph, operation) in self._left_old
        ):
            return "the module must be upgraded to TOSA 1.0 first"
        known = self._reasons.get((operation, finding.fix)) if operation else None
        return known or "it serves an operation that could not be mended"

    def _baseline_for(self, inputs: Any) -> Baseline | None:
        if fault := self._fault_of_meaning():
            self._without_baseline = f"the graph has a {fault.rule} error"
            return None
        try:
            return Baseline(self.rewriter, inputs)
        except StoppedError as stop:
            self._without_baseline = f"{stop.located[0].name}: {stop}"
            return None

    def _fault_of_meaning(self) -> Finding | None:
        """An empty argument that nothing uses does not stop a run."""
        findings = (
            (operation, finding)
            for operation, finding in self.verdict.findings
            if not (operation.name in FUNCTIONS and finding.rule == "zero-dimension")
        )
        analysis = self.verdict.analysis
        return next((each[1] for each in findings if leaves_no_meaning(analysis, *each)), None)

    def _require_same_results(self, baseline: Baseline) -> None:
        if fault := self._fault_of_meaning():
            raise DifferenceError(fault.message)
        baseline.require_same()

    def _sweep(self, first: Fix | None) -> None:
        if first and self.safety.includes(first.safety):
            self._apply(first, [])
        for _ in range(_MOST_SWEEPS):
            has_changed = False
            for id in FIXES:
                if worklist := self._worklist(id):
                    has_changed |= self._apply(fix_named(id), worklist)
            if not has_changed:
                return

    def _worklist(self, id: str) -> list[Operation]:
        findings = (each for each in self.verdict.findings if each[1].fix == id)
        wanting = dict.fromkeys(each for each, finding in findings if self.is_wanted(finding))
        if wanting and not self.safety.includes(fix_named(id).safety):
            return []
        if wanting and id != "upgrade" and (old := self._old_roots()):
            wanting = {each: None for each in wanting if root_of(self.graph, each) not in old}
        return [each for each in wanting if each in self.rewriter.blocks or each.regions]

    def _old_roots(self) -> set[Operation]:
        """No other fix may write operations of 1.0 into a module from before it."""
        old = (each for each, found in self.verdict.findings if found.rule == "pre-1-0-operator")
        return {root_of(self.graph, each) for each in old}

    def _apply(self, fix: Fix, worklist: Sequence[Operation]) -> bool:
        """Whether the graph has changed."""
        taken_back = self._taken_back.setdefault(fix.id, {})
        for attempt in range(1, _MOST_ATTEMPTS + 1):
            remaining = [each for each in worklist if each not in taken_back]
            if worklist and not remaining:
                break
            before, options = self._current(), self.options
            fix_pass = self._rewrite(fix, remaining, taken_back)
            if self._snapshot is before:
                break
            tally = Tally()
            blamed = self._blamed(fix, fix_pass, before, tally)
            if not blamed:
                self._tally.add(tally)
                self.outcomes.setdefault(fix.id, Outcome()).add(fix_pass.outcome)
                return True
            before.restore()
            self._snapshot, self.options, self.verdict = before, options, judge(self.graph, options)
            is_last = attempt == _MOST_ATTEMPTS or blamed.keys().isdisjoint(remaining)
            everything = dict.fromkeys(remaining if is_last else (), next(iter(blamed.values())))
            taken_back |= everything | blamed
            if not worklist:
                break
        self._reasons.update(((each, fix.id), why) for each, why in taken_back.items())
        return False

    def _rewrite(
        self, fix: Fix, worklist: Sequence[Operation], taken_back: dict[Operation, str]
    ) -> FixPass:
        """A graph that is being mended to conform gets a conforming signature too."""
        engine = engine_of(self.options)
        later = partial(has_later_fix, fix.id)
        fix_pass = FixPass(
            fix.id, self.safety, self.rewriter, self.verdict, engine, taken_back, later
        )
        steps = self.rewriter.steps
        fix.rewrite(fix_pass, worklist)
        self._reasons.update(((each, fix.id), why) for each, why in fix_pass.reasons.items())
        if self.rewriter.steps != steps:
            self.rewriter.commit()
            self._snapshot = None
            if self.options.strict_op_spec_alignment:
                self.options = replace(self.options, validate_function_signature=True)
            self.verdict = judge(self.graph, self.options)
        return fix_pass

    def _blamed(
        self, fix: Fix, fix_pass: FixPass, before: Snapshot, tally: Tally
    ) -> dict[Operation, str]:
        """The operations whose rewrite changes results, with the reason to give."""
        if FIXES[fix.id].gives_meaning:
            tally.skipped[NO_MEANING] += len(fix_pass.outcome.rewritten)
            return {}
        baseline = self._baseline if self._runs_each_pass else None
        may_differ = fix.safety is Safety.APPROXIMATE or fix_pass.outcome.changes_results
        changes = Changes(before, self._current(), self.graph, fix_pass.outcome.inexact)
        differences = [] if may_differ else self._differences(changes, tally, baseline)
        if differences and fix.safety is Safety.ASSUMING and self.safety is Safety.APPROXIMATE:
            fix_pass.change_results(differences[0][1])
            differences, may_differ = [], True
        if baseline and may_differ:
            self._accept(baseline)
        return {
            operation: f"the fix {fix.id} was taken back, as it changes results: {text}"
            for operations, text in reversed(differences)
            for operation in operations or self.graph.roots
        }

    def _differences(
        self, changes: Changes, tally: Tally, baseline: Baseline | None
    ) -> list[tuple[Sequence[Operation], str]]:
        seeded = self._seeded.differences(changes, self.verdict.analysis, tally)
        found: list[tuple[Sequence[Operation], str]] = [
            (part.old_operations, text) for part, text in seeded
        ]
        if found or baseline is None:
            return found
        largest = baseline.largest_difference
        try:
            self._require_same_results(baseline)
        except DifferenceError as error:
            baseline.largest_difference = largest
            first = baseline.first_difference(changes) if error.has_results else None
            if first is None:
                return [(error.culprits, str(error))]
            part, text = first
            operation = part.old_operations[-1]
            place = self.graph.locate(self.rewriter.edits.original(operation))
            return [
                (part.old_operations, f"{error}; first, the {operation.name} at {place} {text}")
            ]
        return []

    def _accept(self, baseline: Baseline) -> None:
        try:
            baseline.accept()
        except DifferenceError as error:
            self._baseline, self._without_baseline = None, str(error)

    def _current(self) -> Snapshot:
        self._snapshot = self._snapshot or Snapshot(self.rewriter)
        return self._snapshot
