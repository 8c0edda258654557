"""Runs what a pass changed, and says which operations are to blame if results differ."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...interpreter.steps import StoppedError
from ...ir import FUNCTIONS, Finding, Operation, Shape, Value
from ...validator import Verdict
from ...validator.options import Safety
from ...validator.specification import leaves_no_meaning
from ..fixes import FIXES, Fix, fix_named
from ..rewriting.fix_pass import FixPass, PassRecord
from ..rewriting.rewriter import Rewriter
from .parts import PassDiff
from .reference_run import DifferenceError, ReferenceRun
from .result import NO_MEANING, Verification
from .seeded import SeededCheck, Tally

_Differences = list[tuple[Sequence[Operation], str]]


class Verifier:
    """Each `verdict` is of the graph as it is now."""

    def __init__(self, rewriter: Rewriter, safety: Safety) -> None:
        self.tally = Tally()  # of the passes that were kept
        self.runs_inputs_after_each_pass = True
        self._rewriter = rewriter
        self._safety = safety
        self._seeded = SeededCheck()
        self._taken_back: dict[str, None] = {}
        self._reference: ReferenceRun | None = None
        self._without_inputs: str | None = None  # why the user's inputs were not run

    @property
    def has_inputs(self) -> bool:
        return self._reference is not None

    def record_results(self, inputs: Any, shapes: Mapping[Value, Shape], verdict: Verdict) -> None:
        """From now on, the graph must give the results that it gives now."""
        if fault := _fault_of_meaning(verdict):
            self._without_inputs = f"the graph has a {fault.rule} error"
            return
        try:
            self._reference = ReferenceRun(self._rewriter, inputs, shapes)
        except StoppedError as stop:
            self._without_inputs = f"{stop.located[0].name}: {stop}"

    def difference_on_inputs(self, verdict: Verdict) -> DifferenceError | None:
        assert self._reference is not None
        if fault := _fault_of_meaning(verdict):
            return DifferenceError(fault.message)
        try:
            self._reference.require_same()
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
        if FIXES[fix.id].gives_meaning:
            tally.skipped[NO_MEANING] = len(fix_pass.record.rewritten)
        elif fix.safety is Safety.APPROXIMATE or fix_pass.record.changes_results:
            self._accept_new_results()
        else:
            differences = self._differences(diff, verdict, tally)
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

    def verification(self, records: Mapping[str, PassRecord]) -> Verification:
        has_comparable_changes = any(not FIXES[id].gives_meaning for id in records)
        tally, reference = self.tally, self._reference if has_comparable_changes else None
        is_approximate = any(
            each.changes_results or fix_named(id).safety is Safety.APPROXIMATE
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
        )

    def _differences(self, diff: PassDiff, verdict: Verdict, tally: Tally) -> _Differences:
        seeded = self._seeded.differences(diff, verdict.analysis, tally)
        found: _Differences = [(part.old_operations, text) for part, text in seeded]
        if found or self._reference is None or not self.runs_inputs_after_each_pass:
            return found
        if (error := self.difference_on_inputs(verdict)) is None:
            return []
        first = self._reference.first_difference(diff) if error.has_results else None
        if first is None:
            return [(error.culprits, str(error))]
        part, text = first
        operation = (part.old.operations or part.old_operations)[-1]
        place = self._rewriter.graph.locate(self._rewriter.edits.original(operation))
        return [(part.old_operations, f"{error}; first, the {operation.name} at {place} {text}")]

    def _accept_new_results(self) -> None:
        if self._reference is None or not self.runs_inputs_after_each_pass:
            return
        try:
            self._reference.accept()
        except DifferenceError as error:
            self._reference, self._without_inputs = None, str(error)


def _fault_of_meaning(verdict: Verdict) -> Finding | None:
    for operation, finding in verdict.findings:
        is_unused_argument = operation.name in FUNCTIONS and finding.rule == "zero-dimension"
        if not is_unused_argument and leaves_no_meaning(verdict.analysis, operation, finding):
            return finding
    return None
