"""Gives each fix its turn until none has more to do, then validates what was written."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..common.saving import Draft
from ..formats import Document
from ..formats.outputs import editable, write
from ..graph import FUNCTIONS, Finding, Graph, Location, Operation, walk
from ..options import Severity, TosaValidationOptions
from ..options.catalog import RULES
from ..options.fixes import FIXES, Safety
from ..rules import Verdict
from ..validation import Witness, judge, report_on
from .mender import Ledger, Mender
from .result import Change, RepairResult
from .rewriter import Rewriter
from .rewrites import REWRITES
from .rewrites.shapes import InputShapes, fix_input_shapes, shapes_by_argument

_MOST_SWEEPS = 8  # one fix may make work for an earlier one, but not for long

# With one of these anywhere, the graph has no meaning that a rewrite could keep.
_BROKEN_WIRING = frozenset(
    {"undefined-value", "value-type", "function-definition", "function-return", "function-call"}
)
# An operation with another fault that is always an error is not sound enough to be rewritten.
_SAFE_BESIDE = frozenset(
    {rule for fix in FIXES.values() for rule in fix.rules}
    | {
        rule
        for rule in RULES
        if rule.startswith(("level-", "device-")) or RULES[rule].refused != "always"
    }
    | {"accumulator-type", "attribute-version"}
)


def repair_document(
    document: Document,
    options: TosaValidationOptions,
    input_shapes: InputShapes | None,
    safety: Safety,
    name: str | None = None,
    draft: Draft | None = None,
    witness: Witness | None = None,
) -> RepairResult:
    """`name` is what the report calls the result. If anything changes, `draft` gets the result."""
    document = editable(document)
    graph = document.graph()
    run = _Run(graph, options.with_stated(graph.stated_targets.get(graph.roots[0])), safety)
    run.mend(input_shapes)
    changes = tuple(run.changes())
    output = write(document, run.rewriter.edits, draft)
    with output.reopened(name) as written:
        graph = written.graph()
        graph.stated_targets = {}  # the result's name does not choose its target
        verdict = judge(graph, run.options)
        verdict.findings = run.with_reasons(graph, verdict)
        if witness:
            verdict.findings = witness.add_findings(graph, verdict.findings)
        return RepairResult(output, report_on(graph, verdict, run.options), changes)


class _Run:
    def __init__(self, graph: Graph, options: TosaValidationOptions, safety: Safety) -> None:
        self.graph = graph
        self.options = options
        self.safety = safety
        self.rewriter = Rewriter(graph)
        self.ledger = Ledger()
        self.verdict = judge(graph, options)
        self._broken = next((f for _, f in self.verdict.findings if f.rule in _BROKEN_WIRING), None)

    def mend(self, input_shapes: InputShapes | None) -> None:
        if self._broken:
            return
        shapes = shapes_by_argument(self.graph, input_shapes)
        if shapes and self.safety.includes(FIXES["input-shapes"].safety):
            fix_input_shapes(self._mender("input-shapes"), shapes)
            self._check_again()
        for _ in range(_MOST_SWEEPS):
            steps_before = self.rewriter.steps
            for fix, rewrite in REWRITES.items():
                steps = self.rewriter.steps
                if operations := self._wanting(fix):
                    rewrite(self._mender(fix), operations)
                if self.rewriter.steps != steps:
                    self._check_again()
            if self.rewriter.steps == steps_before:
                return

    def changes(self) -> Iterator[Change]:
        mended = self.ledger.mended
        for function, before in self.rewriter.edits.changed.items():
            old, new = before.form.function_type, function.form.function_type
            if function.name in FUNCTIONS and old and new and old != new:
                is_reshaped = all(
                    (was.element, was.size or now.size) == (now.element, now.size)
                    for was, now in zip(
                        old.inputs + old.results, new.inputs + new.results, strict=True
                    )
                )
                is_equivalent = is_reshaped and "input-shapes" not in mended
                safety = Safety.EQUIVALENT if is_equivalent else Safety.ASSUMING
                description = f"@{function.form.symbol} is now {new}; it was {old}"
                yield Change("signature", safety, description, None, 1, self.graph.locate(function))
        for fix, operations in mended.items():
            safety, description, _, assumption = FIXES[fix]
            assumptions = filter(None, [assumption, *self.ledger.remarks.get(fix, ())])
            location = self._best_location(list(operations))
            yield Change(
                fix, safety, description, "; ".join(assumptions) or None, len(operations), location
            )

    def with_reasons(self, written: Graph, verdict: Verdict) -> list[tuple[Operation, Finding]]:
        """The written graph's operations are the edited graph's, one for one."""
        twins = dict(zip(walk(written.roots), walk(self.graph.roots), strict=False))
        findings = []
        for operation, finding in verdict.findings:
            if self._is_wanted(finding) or self._is_error(finding):
                reason = self._reason(twins.get(operation), finding)
                finding = finding._replace(hint=f"Not mended: {reason}. {finding.hint}", fix=None)
            findings.append((operation, finding))
        return findings

    def _mender(self, fix: str) -> Mender:
        return Mender(fix, self.rewriter, self.verdict, self.ledger)

    def _check_again(self) -> None:
        """A graph that is being mended to conform gets a conforming signature too."""
        self.rewriter.commit()
        if self.options.strict_op_spec_alignment:
            self.options = replace(self.options, validate_function_signature=True)
        self.verdict = judge(self.graph, self.options)

    def _wanting(self, fix: str) -> list[Operation]:
        if not self.safety.includes(FIXES[fix].safety):
            return []
        findings = self.verdict.findings
        wanting = dict.fromkeys(
            op for op, each in findings if each.fix == fix and self._is_wanted(each)
        )
        for operation, finding in findings if wanting else ():
            if finding.rule not in _SAFE_BESIDE and operation in wanting:
                del wanting[operation]
                self.ledger.reasons[operation, fix] = f"its {finding.rule} error must go first"
        return [
            operation
            for operation in wanting
            if operation in self.rewriter.blocks or operation.regions
        ]

    def _is_error(self, finding: Finding) -> bool:
        return self.options.severity_of(finding.rule) is Severity.ERROR

    def _is_wanted(self, finding: Finding) -> bool:
        if finding.fix is None or finding.rule in self.options.ignore:
            return False
        return FIXES[finding.fix].safety is Safety.EQUIVALENT or self._is_error(finding)

    def _reason(self, operation: Operation | None, finding: Finding) -> str:
        if finding.fix is None:
            return "there is no fix for it"
        if self._broken:
            return f"the graph's {self._broken.rule} error must go first"
        if not self.safety.includes(needed := FIXES[finding.fix].safety):
            return f"the fix {finding.fix} needs the safety {str(needed)!r}"
        known = self.ledger.reasons.get((operation, finding.fix)) if operation else None
        return known or "it serves an operation that could not be mended"

    def _best_location(self, operations: list[Operation]) -> Location:
        """The first with a line of the user's, among the first few."""
        locations = [self.graph.locate(operation) for operation in operations[:32]]
        return next((each for each in locations if each.frames), locations[0])
