"""Gives each fix a pass until none has more to do, and takes back what changes results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

from ...dialect.bounds import Bounds
from ...interpreter.domains import InputRanges, bounds_by_argument
from ...ir import FUNCTIONS, Finding, Graph, Located, Operation, Value, walk
from ...ir.graph import only_entry, root_of
from ...ir.messages import UsageError
from ...validator import ENGINE, check, fatal_findings
from ...validator.engine import Verdict
from ...validator.options import Safety, Severity, TosaValidationOptions
from .. import Fix
from ..fix_pass import FixPass, PassRecord, within_both
from ..fixes import FIXES, fixes_for, has_later_fix, with_fixes
from ..fixes.shapes import InputShapes, giving, shapes_by_argument
from ..rewriter import Rewriter, Snapshot
from .changes import InputLimits, by_position
from .parts import PassDiff
from .seeded import Tally
from .verifier import Verifier

_MOST_SWEEPS = 8  # one fix may make work for an earlier one, but not for long
_MOST_ATTEMPTS = 4  # at one pass, each without what the one before took back

# With one of these anywhere, the graph has no meaning that a rewrite could keep.
_BROKEN_WIRING = frozenset(
    {"undefined-value", "value-type", "function-definition", "function-return", "function-call"}
)


class _Checkpoint(NamedTuple):
    snapshot: Snapshot
    options: TosaValidationOptions
    records: dict[str, PassRecord]
    tally: Tally


class Passes:
    def __init__(self, graph: Graph, options: TosaValidationOptions, safety: Safety) -> None:
        self.graph = graph
        self.options = options
        self.safety = safety
        self.rewriter = Rewriter(graph)
        self.verdict = self._check()
        self._checks_signatures = options.validate_function_signature  # as the user asked
        self.broken = next((f for _, f in self.verdict.findings if f.rule in _BROKEN_WIRING), None)
        self.records: dict[str, PassRecord] = {}  # by the fix
        self.verifier = Verifier(self.rewriter, safety)
        self.progress: Callable[[float], None] | None = None  # gets the share that is mended
        self.input_ranges: dict[Value, Bounds] = {}
        self._suggestions: dict[str, dict[Value, Bounds]] = {}  # by the fix that was refused
        self._keeping_rounding: set[Operation] = set()
        self._reasons: dict[tuple[Operation, str], str] = {}
        self._taken_back: dict[str, dict[Operation, str]] = {}
        self._snapshot: Snapshot | None = None

    def run(
        self, input_shapes: InputShapes | None, input_ranges: InputRanges | None, inputs: Any
    ) -> None:
        """The user's inputs are run once at the end, and after each pass only if that differs."""
        if self.broken:
            return
        shapes = shapes_by_argument(self.graph, input_shapes)
        if input_ranges is not None:
            self.input_ranges = _ranges_by_argument(self.graph, input_ranges)
        for id in (id for id, entry in FIXES.items() if entry.takes_invalid):
            if worklist := self._worklist(id):
                self._apply(FIXES[id], worklist)
        first = giving(shapes) if shapes and not self._old_roots() else None
        if inputs is not None and (first or any(map(self._worklist, FIXES))):
            self.verifier.record_results(inputs, shapes, self.input_ranges, self.verdict)
        if self.verifier.has_inputs and self.safety is not Safety.APPROXIMATE:
            start = self._checkpoint()
            self.verifier.runs_inputs_after_each_pass = False
            self._sweep(first)
            if self.verifier.difference_on_inputs(self.verdict) is None:
                return
            self._restore(start)
            self.verifier.runs_inputs_after_each_pass = True
        self._sweep(first)

    @cached_property
    def _left_old(self) -> set[Operation]:
        return self._old_roots()

    def suggested_ranges(self) -> InputLimits | None:
        """Those within which the narrowings that were refused would be made."""
        is_left = any(finding.fix in self._suggestions for _, finding in self.verdict.findings)
        ranges = self.verifier.suggested_ranges
        is_empty = any(lowest > highest for lowest, highest in ranges.values())
        return by_position(self.graph, ranges) if is_left and not is_empty else None

    def is_error(self, finding: Finding) -> bool:
        return self.options.severity_of(finding.rule) is Severity.ERROR

    def is_wanted(self, finding: Finding) -> bool:
        if finding.fix is None or finding.rule in self.options.ignore:
            return False
        return FIXES[finding.fix].safety is Safety.EQUIVALENT or self.is_error(finding)

    def reason_for(self, operation: Operation | None, finding: Finding) -> str:
        if finding.fix is None:
            tried = (
                self._reasons.get((operation, each.id))
                for each in fixes_for(finding.rule)
                if operation
            )
            is_new = finding.rule == "version-required" and self.options.device is None
            otherwise = (
                "we know no way to state it in TOSA 1.0" if is_new else "there is no fix for it"
            )
            return next(filter(None, tried), otherwise)
        if not self.is_wanted(finding):
            return "its fix is not equivalent, so it is made only for an error, as in strict mode"
        if not self.safety.includes(needed := FIXES[finding.fix].safety):
            return f"the fix {finding.fix} needs the safety {str(needed)!r}"
        if (
            finding.fix != "upgrade"
            and operation
            and root_of(self.graph, operation) in self._left_old
        ):
            return "the module must be upgraded to TOSA 1.0 first"
        known = self._reasons.get((operation, finding.fix)) if operation else None
        if known and finding.fix in self._suggestions and (ranges := self.suggested_ranges()):
            known += f", and input_ranges={list(ranges)} makes it safe"
        return known or "it serves an operation that could not be mended"

    def testify(self, graph: Graph, verdict: Verdict) -> list[Located]:
        """The findings on the graph as it was written, each error with the reason that it is left.

        That graph's operations are the edited graph's, one for one.
        """
        twins = dict(zip(walk(graph.roots), walk(self.graph.roots), strict=False))
        fatal = dict(fatal_findings(verdict))
        findings = []
        for operation, finding in verdict.findings:
            if not self._checks_signatures and _is_declared_type(operation, finding):
                continue
            if finding.fix or self.is_error(finding):
                first = self.broken if finding.fix else fatal.get(operation)
                if first and fixes_for(finding.rule) and first.rule != finding.rule:
                    whose = "the graph's" if finding.fix else "its"
                    reason = f"{whose} {first.rule} error must go first"
                else:
                    reason = self.reason_for(twins.get(operation), finding)
                finding = finding._replace(hint=f"Not mended: {reason}. {finding.hint}", fix=None)
            findings.append((operation, finding))
        return findings

    def _check(self) -> Verdict:
        return check(self.graph, self.options, find_fixes=with_fixes)

    def _sweep(self, first: Fix | None) -> None:
        at_first = len(self.verdict.findings) or 1
        if first and self.safety.includes(first.safety):
            self._apply(first, [])
        for _ in range(_MOST_SWEEPS):
            has_changed = False
            for id in FIXES:
                if worklist := self._worklist(id):
                    has_changed |= self._apply(FIXES[id], worklist)
                    if self.progress:
                        self.progress(max(0, 1 - len(self.verdict.findings) / at_first))
            if not has_changed:
                return

    def _worklist(self, id: str) -> list[Operation]:
        findings = (each for each in self.verdict.findings if each[1].fix == id)
        wanting = dict.fromkeys(each for each, finding in findings if self.is_wanted(finding))
        if wanting and not self.safety.includes(FIXES[id].safety):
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
            before = self._checkpoint()
            fix_pass = self._rewrite(fix, remaining, taken_back)
            self._note_suggestion(fix_pass)
            if self._snapshot is before.snapshot:
                break
            diff = PassDiff(before.snapshot, self._current(), self.graph, fix_pass.record.inexact)
            blamed = self.verifier.blamed(fix, fix_pass, diff, self.verdict)
            self._note_suggestion(fix_pass)
            if not blamed:
                self.records[fix.id] = self.records.get(fix.id, PassRecord()).plus(fix_pass.record)
                return True
            self._restore(before)
            if fix_pass.is_to_be_repeated and attempt < _MOST_ATTEMPTS:
                continue
            is_last = attempt == _MOST_ATTEMPTS or blamed.keys().isdisjoint(remaining)
            everything = dict.fromkeys(remaining if is_last else (), next(iter(blamed.values())))
            taken_back |= everything | blamed
            if not worklist:
                break
        self._reasons.update(((each, fix.id), why) for each, why in taken_back.items())
        return False

    def _note_suggestion(self, fix_pass: FixPass) -> None:
        if fix_pass.suggested_ranges:
            self._suggestions[fix_pass.fix] = fix_pass.suggested_ranges
            self.verifier.suggested_ranges = reduce(within_both, self._suggestions.values())

    def _rewrite(
        self, fix: Fix, worklist: Sequence[Operation], taken_back: dict[Operation, str]
    ) -> FixPass:
        """A graph that is being mended to conform gets a conforming signature too."""
        later = partial(has_later_fix, fix)
        fix_pass = FixPass(
            fix.id,
            self.safety,
            self.rewriter,
            self.verdict,
            ENGINE,
            taken_back,
            later,
            self.input_ranges,
            self._keeping_rounding,
        )
        steps = self.rewriter.steps
        fix.rewrite(fix_pass, worklist)
        self._reasons.update(((each, fix.id), why) for each, why in fix_pass.reasons.items())
        if self.rewriter.steps != steps and not fix_pass.record.rewritten:
            self._current().restore()  # the pass has undone what it tried
        elif self.rewriter.steps != steps:
            self.rewriter.commit()
            self._snapshot = None
            if self.options.strict_op_spec_alignment:
                self.options = replace(self.options, validate_function_signature=True)
            self.verdict = self._check()
        return fix_pass

    def _checkpoint(self) -> _Checkpoint:
        return _Checkpoint(self._current(), self.options, self.records.copy(), self.verifier.tally)

    def _restore(self, checkpoint: _Checkpoint) -> None:
        checkpoint.snapshot.restore()
        self._snapshot, self.options, self.records, self.verifier.tally = checkpoint
        self.verdict = self._check()

    def _current(self) -> Snapshot:
        self._snapshot = self._snapshot or Snapshot(self.rewriter)
        return self._snapshot


def _ranges_by_argument(graph: Graph, ranges: InputRanges) -> dict[Value, Bounds]:
    if (entry := only_entry(graph)) is None:
        raise UsageError("ranges need one entry function: @main, or the only public one")
    return bounds_by_argument(entry, ranges)


def _is_declared_type(operation: Operation, finding: Finding) -> bool:
    """Whether a finding is about the signature of a function that is defined elsewhere."""
    is_declaration = operation.name in FUNCTIONS and not any(operation.regions)
    return is_declaration and finding.rule not in ("function-definition", "symbol-duplicate")
