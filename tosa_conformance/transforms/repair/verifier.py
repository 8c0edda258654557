"""Runs what a pass changed, and says which operations are to blame if results differ."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...dialect.bounds import Bounds
from ...interpreter.execution import run_graph
from ...interpreter.steps import StoppedError
from ...interpreter.trials import merged
from ...ir import FUNCTIONS, Finding, Graph, Located, Operation, Shape, Value
from ...ir.messages import counted, listed
from ...validator import fatal_findings
from ...validator.engine import Verdict
from ...validator.options import Safety
from .. import Fix
from ..fix_pass import FixPass, PassRecord, within_both
from ..fixes import FIXES
from ..rewriter import Rewriter
from .parts import PassDiff
from .precision import PrecisionCheck
from .reference_run import DifferenceError, ReferenceRun
from .seeded import SeededCheck, Tally

NO_MEANING = "their source has no meaning in TOSA 1.0"

_Differences = list[tuple[Sequence[Operation], str]]


class Verification(NamedTuple):
    """What was run to check a repair.

    `largest_difference` is between the results on the user's inputs. Without those, it is that of
    the parts on ordinary data, as a share of each one's largest value.
    """

    has_changes: bool
    is_approximate: bool
    on_inputs: bool
    largest_difference: float
    parts_run: int
    parts_skipped: Mapping[str, int]  # by the reason
    without_inputs: str | None  # why the inputs that were given were not run
    broken_rules: tuple[str, ...]  # on those inputs, as they were by the source
    taken_back: tuple[str, ...]  # fixes that changed results somewhere
    proved: int = 0  # i64 values that fit i32
    unproved: int = 0  # those that end only as indices
    ranges: str = ""  # that the user has stated, in words

    def __str__(self) -> str:
        if self.taken_back and not self.has_changes:
            return (
                f"nothing was changed, as a run showed other results for {listed(self.taken_back)}"
            )
        if not self.has_changes:
            return "nothing was run, as nothing was changed"
        largest = _roughly(self.largest_difference)
        clauses = []
        if self.proved:
            clauses.append(f"{counted(self.proved, 'value')} proved to fit i32")
        if self.unproved:
            clauses.append(f"{counted(self.unproved, 'value')} not proved, ending only as an index")
        if self.parts_run:
            parts = counted(self.parts_run, "changed part")
            relative = f", and a relative difference of {largest} on ordinary data"
            clauses.append(
                f"no mismatch on hostile data in {parts}{'' if self.on_inputs else relative}"
            )
        if clauses and self.ranges:
            clauses[0] = f"while {self.ranges}: {clauses[0]}"
        for reason, count in self.parts_skipped.items():
            clauses.append(f"{counted(count, 'part')} not run, as {reason}")
        if self.on_inputs:
            return "; ".join([*clauses, self._about_inputs(largest)])
        if self.is_approximate:
            clauses.append("what is approximate was not run, for lack of inputs")
        if self.without_inputs:
            clauses.append(f"your inputs were not run: {self.without_inputs}")
        if not self.parts_run:
            return f"nothing was run: {'; '.join(clauses) or 'no value is computed anew'}"
        return "; ".join(clauses)

    def _about_inputs(self, largest: str) -> str:
        results = "approximate results" if self.is_approximate else "same results"
        since = ", from where the graph could be run" if NO_MEANING in self.parts_skipped else ""
        sentence = f"{results} on your inputs{since}, largest difference {largest}"
        if self.largest_difference and not self.is_approximate:
            sentence += ", which rounding explains"
        if self.broken_rules:
            sentence += f"; but they set off {listed(self.broken_rules)}"
        return sentence


def _roughly(number: float) -> str:
    return f"{number:,.0f}" if 1 <= number < 1e9 else f"{number:.1g}".replace("e-0", "e-")


class Verifier:
    """Each `verdict` is of the graph as it is now."""

    def __init__(self, rewriter: Rewriter, safety: Safety) -> None:
        self.tally = Tally()  # of the passes that were kept
        self.runs_inputs_after_each_pass = True
        self.suggested_ranges: dict[Value, Bounds] = {}  # that would mend what was refused
        self._rewriter = rewriter
        self._safety = safety
        self._seeded = SeededCheck()
        self._taken_back: dict[str, None] = {}
        self._reference: ReferenceRun | None = None
        self._without_inputs: str | None = None  # why the user's inputs were not run

    @property
    def has_inputs(self) -> bool:
        return self._reference is not None

    def record_results(
        self,
        inputs: Any,
        shapes: Mapping[Value, Shape],
        ranges: Mapping[Value, Bounds],
        verdict: Verdict,
    ) -> None:
        """From now on, the graph must give the results that it gives now."""
        if fault := _fault_of_meaning(verdict):
            self._without_inputs = f"the graph has a {fault.rule} error"
            return
        try:
            self._reference = ReferenceRun(self._rewriter, inputs, shapes, ranges)
        except StoppedError as stop:
            self._without_inputs = f"{stop.located[0].name}: {stop}"

    def difference_on_inputs(
        self, verdict: Verdict, *, locates: bool = False
    ) -> DifferenceError | None:
        assert self._reference is not None
        if fault := _fault_of_meaning(verdict):
            return DifferenceError(fault.message)
        try:
            self._reference.require_same(locates=locates)
        except DifferenceError as error:
            return error
        return None

    def blamed(
        self, fix: Fix, fix_pass: FixPass, diff: PassDiff, verdict: Verdict
    ) -> dict[Operation, str]:
        """The operations whose rewrite changes results, with the reason to give."""
        tally, differences = Tally(), _Differences()
        if diff.leaves_values_undefined():
            reason = f"the fix {fix.id} was taken back, as it leaves a value undefined"
            return dict.fromkeys(self._rewriter.graph.roots, reason)
        if FIXES[fix.id].takes_invalid:
            tally.skipped[NO_MEANING] = len(fix_pass.record.rewritten)
        elif fix.safety is Safety.APPROXIMATE or fix_pass.record.changes_results:
            self._accept_new_results()
        elif fix_pass.record.islands and (refused := self._imprecise(fix_pass, diff, tally)):
            return refused
        elif not fix_pass.record.changes_results:
            differences = self._differences(
                diff, verdict, tally, by_parts=not fix_pass.record.islands
            )
        if differences and fix.safety is Safety.ASSUMING and self._safety is Safety.APPROXIMATE:
            fix_pass.change_results(differences[0][1])
            self._accept_new_results()
            differences = []
        if differences:
            self._taken_back[fix.id] = None
        else:
            self.tally = self.tally.plus(tally)
        return {
            operation: f"the fix {fix.id} was taken back, as it changes results: {text}"
            for operations, text in reversed(differences)
            for operation in operations or self._rewriter.graph.roots
        }

    def verification(self, records: Mapping[str, PassRecord], ranges: str) -> Verification:
        has_comparable_changes = any(not FIXES[id].takes_invalid for id in records)
        tally, reference = self.tally, self._reference if has_comparable_changes else None
        is_approximate = any(
            each.changes_results or FIXES[id].safety is Safety.APPROXIMATE
            for id, each in records.items()
        )
        return Verification(
            has_changes=bool(records),
            is_approximate=is_approximate,
            on_inputs=reference is not None,
            largest_difference=reference.largest_difference if reference else tally.largest,
            parts_run=tally.run,
            parts_skipped=dict(tally.skipped),
            without_inputs=self._without_inputs,
            broken_rules=reference.broken_rules if reference else (),
            taken_back=tuple(self._taken_back),
            proved=sum(each.proved for each in records.values()),
            unproved=sum(each.unproved for each in records.values()),
            ranges=ranges,
        )

    def testify(self, graph: Graph, verdict: Verdict) -> list[Located]:
        """With the faults that the user's inputs set off in the graph as it was written."""
        if self._reference is None or not self._reference.broken_rules:
            return verdict.findings
        execution = run_graph(graph, self._reference.inputs, reshaping=True)
        return merged(verdict.findings, execution.findings)

    def _imprecise(self, fix_pass: FixPass, diff: PassDiff, tally: Tally) -> dict[Operation, str]:
        """The operations of the islands for which f32 is not the same, unless it is forced."""
        check = PrecisionCheck(fix_pass, diff, tally)
        refusals = list(check.refusals())
        fix_pass.record.limit_inputs(fix_pass.input_ranges)
        if refusals and self._safety is Safety.APPROXIMATE:
            fix_pass.change_results(refusals[0][1])
            self._accept_new_results()
            return {}
        refused = {each for operations, _ in refusals for each in operations}
        if fix_pass.fix.startswith("widen") and not refused <= fix_pass.keeping_rounding:
            fix_pass.keeping_rounding |= refused
            fix_pass.is_to_be_repeated = True
        elif refusals:
            known = within_both(fix_pass.input_ranges, self.suggested_ranges)
            fix_pass.suggested_ranges = check.suggested_ranges(known)
            self._taken_back[fix_pass.fix] = None
        forced = '; the safety "approximate" forces it'
        return {each: reason + forced for operations, reason in refusals for each in operations}

    def _differences(
        self, diff: PassDiff, verdict: Verdict, tally: Tally, *, by_parts: bool
    ) -> _Differences:
        seeded = self._seeded.differences(diff, verdict.analysis, tally) if by_parts else ()
        found: _Differences = [(part.old_operations, text) for part, text in seeded]
        if found or self._reference is None or not self.runs_inputs_after_each_pass:
            return found
        if (error := self.difference_on_inputs(verdict, locates=True)) is None:
            return []
        original = self._rewriter.edits.original
        for part in filter(None, diff.parts()):
            for culprit in (each for each in error.culprits if each in part.new.operations):
                source = original(culprit)
                place = self._rewriter.graph.locate(source)
                return [
                    (part.old_operations, f"{error}; it starts at the {source.name} at {place}")
                ]
        return [(list(map(original, error.culprits)), str(error))]

    def _accept_new_results(self) -> None:
        if self._reference is None or not self.runs_inputs_after_each_pass:
            return
        try:
            self._reference.accept()
        except DifferenceError as error:
            self._reference, self._without_inputs = None, str(error)


def _fault_of_meaning(verdict: Verdict) -> Finding | None:
    for operation, finding in fatal_findings(verdict):
        is_unused_argument = operation.name in FUNCTIONS and finding.rule == "zero-dimension"
        if not is_unused_argument:
            return finding
    return None
