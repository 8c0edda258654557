"""One fix's pass over its worklist. It tries patterns against the target, and keeps the record."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from .. import spec
from ..analysis import Bounds
from ..graph import DATA_ATTRIBUTES, Attribute, Finding, Operation, Value, frozen
from ..operators.view import Op
from ..options import Safety, Target
from ..options.catalog import RULES
from ..rules import Engine, Verdict
from ..rules.engine.outcomes import Checker
from ..rules.specification import analysis_of
from . import CannotRewriteError
from .builder import Builder
from .rewriter import Rewriter

Pattern = Callable[[Builder, Op], Value]


@dataclass
class Outcome:
    """What a pass did, which counts only if the pass is kept."""

    rewritten: dict[Operation, None] = field(default_factory=dict)  # as they are in the input
    remarks: dict[str, None] = field(default_factory=dict)  # more of the fix's assumption
    changes_results: bool = False
    input_limits: dict[Value, Bounds] = field(default_factory=dict)
    # Values that now hold something else on purpose, on their way to results that do not.
    inexact: set[Value] = field(default_factory=set)

    def add(self, later: Outcome) -> None:
        self.rewritten |= later.rewritten
        self.remarks |= later.remarks
        self.changes_results |= later.changes_results
        for input, (lowest, highest) in later.input_limits.items():
            known = self.input_limits.get(input, Bounds())
            self.input_limits[input] = Bounds(
                max(known.lowest, lowest), min(known.highest, highest)
            )


class FixPass:
    """On a graph that has just been checked.

    `reasons` says why operations were left. Those in `taken_back` must not be rewritten.
    """

    def __init__(
        self,
        fix: str,
        safety: Safety,
        rewriter: Rewriter,
        verdict: Verdict,
        engine: Engine,
        taken_back: Mapping[Operation, str],
    ) -> None:
        self.fix = fix
        self.safety = safety
        self.rewriter = rewriter
        self.graph = rewriter.graph
        self.analysis = analysis_of(rewriter.producers)
        self.outcome = Outcome()
        self.reasons: dict[Operation, str] = {}
        self.taken_back = taken_back
        self._verdict = verdict
        self._engine = engine
        self._findings: dict[Operation, list[Finding]] = {}
        for operation, finding in verdict.findings:
            self._findings.setdefault(operation, []).append(finding)
        self._checkers: dict[Target, Checker] = {}
        self._constants: dict[int, dict[Hashable, Value]] = {}

    def target_of(self, operation: Operation) -> Target:
        return self._verdict.target_of(self.graph, operation)

    def findings_of(self, operation: Operation) -> Sequence[Finding]:
        return self._findings.get(operation, ())

    def note(self, operation: Operation) -> None:
        self.outcome.rewritten[self.rewriter.edits.original(operation)] = None

    def remark(self, assumption: str) -> None:
        self.outcome.remarks[assumption] = None

    def change_results(self, reason: object) -> None:
        self.outcome.changes_results = True
        self.remark(f"results may change, as {reason}")

    def leave(self, operation: Operation, reason: object) -> None:
        self.reasons[operation] = str(reason)

    def replace(
        self, operation: Operation, *patterns: Pattern, tolerating: Iterable[str] = ()
    ) -> bool:
        """Replace an operation by the first pattern that emits only what the target has.

        The new operations may keep the faults that the old has for other fixes to mend.
        """
        kept = {each.rule for each in self.findings_of(operation) if each.fix != self.fix}
        kept.update(tolerating)
        reason = self.taken_back.get(operation, "no rewrite is known for it")
        for pattern in () if operation in self.taken_back else patterns:
            builder, constants = self._builder(operation)
            try:
                result = pattern(builder, self.analysis.op(operation))
                self._require_sound(operation, builder.operations, result, kept)
            except CannotRewriteError as obstacle:
                reason = str(obstacle) or reason
                continue
            self.substitute(operation, builder.operations, result)
            fresh = constants.maps[0].items()
            constants.maps[1].update((key, each) for key, each in fresh if each is not result)
            return True
        self.leave(operation, reason)
        return False

    def substitute(self, old: Operation, operations: list[Operation], result: Value) -> None:
        """Where it can, the last new operation takes over the old value, and no user changes."""
        rewriter, (value,) = self.rewriter, old.results
        takes_over = bool(operations) and operations[-1].results[0] is result
        if takes_over:
            last = operations[-1]
            attributes = frozen({**last.form.attributes, **_own_attributes(old)})
            last.results = (value,)
            last.form = last.form._replace(attributes=attributes, result_types=(value.type,))
            self.analysis.sources.pop(value, None)
        rewriter.insert(operations, old)
        if not takes_over:
            rewriter.replace_uses(value, result)
        elif not rewriter.users_of(value):
            rewriter.keep(value)
        rewriter.erase(old)
        self.note(old)

    def build_before(
        self, operation: Operation, build: Callable[[Builder], Value], *, shares: bool = True
    ) -> Value:
        """Insert operations that need no trial, and give their result.

        Out of the block's order, they must not share constants with other rewrites.
        """
        builder, constants = self._builder(operation)
        if not shares:
            constants.maps[1] = {}
        result = build(builder)
        self.rewriter.insert(builder.operations, operation)
        constants.maps[1].update(constants.maps[0])
        return result

    def _builder(self, operation: Operation) -> tuple[Builder, ChainMap[Hashable, Value]]:
        """Fixes go through a block in order, so an earlier rewrite's constants can serve again."""
        shared = self._constants.setdefault(id(self.rewriter.blocks[operation]), {})
        constants = ChainMap({}, shared)
        target, producers = self.target_of(operation), self.rewriter.producers
        return Builder(target, self.analysis, producers, constants), constants

    def _require_sound(
        self, old: Operation, operations: list[Operation], result: Value, kept: set[str]
    ) -> None:
        wanted = old.results[0].type
        is_new = bool(operations) and operations[-1].results[0] is result
        if not (result.type.could_be(wanted) if is_new else result.type.matches(wanted)):
            raise CannotRewriteError(f"its operands give {result.type}, not {wanted}")
        target = self.target_of(old)
        if target not in self._checkers:
            self._checkers[target] = self._engine.checker(target, self.graph, self.analysis)
        for operation in operations:
            for finding in self._checkers[target].findings(operation):
                if finding.rule not in kept and RULES[finding.rule].refused != "never":
                    raise CannotRewriteError(
                        f"the rewrite needs a {operation.name} that fails here: {finding.message}"
                    )


def _own_attributes(operation: Operation) -> dict[str, Attribute]:
    """Those that a user or a tool has added."""
    operator = operation.operator
    standard = spec.attribute_names(operator) if operator else DATA_ATTRIBUTES.values()
    return {name: each for name, each in operation.form.attributes.items() if name not in standard}
