"""What a rewrite works with: it tries replacements against the target, and keeps the account."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from ..graph import Finding, Operation, Value
from ..options import Target
from ..options.catalog import RULES
from ..rules import Verdict
from ..rules.engine.outcomes import Checker
from ..rules.specification import analysis_of
from ..validation import engine_of
from .builder import Builder, CannotMendError
from .rewriter import Rewriter

Build = Callable[[Builder, Operation], Value]


class Ledger:
    """For a whole repair: what each fix changed, and why it left what it left."""

    def __init__(self) -> None:
        self.mended: dict[str, dict[Operation, None]] = {}
        self.remarks: dict[str, dict[str, None]] = {}  # more of a fix's assumption
        self.reasons: dict[tuple[Operation, str], str] = {}


class Mender:
    """One fix's turn, on a graph that has just been checked."""

    def __init__(self, fix: str, rewriter: Rewriter, verdict: Verdict, ledger: Ledger) -> None:
        self.fix = fix
        self.rewriter = rewriter
        self.graph = rewriter.graph
        self.analysis = analysis_of(rewriter.producers)
        self.ledger = ledger
        self._verdict = verdict
        self._findings: dict[Operation, list[Finding]] = {}
        for operation, finding in verdict.findings:
            self._findings.setdefault(operation, []).append(finding)
        self._checkers: dict[Target, Checker] = {}
        self._constants: dict[int, dict[Hashable, Value]] = {}

    def target_of(self, operation: Operation) -> Target:
        while operation not in self._verdict.modules:
            operation = self.rewriter.parents[operation]
        return self._verdict.modules[operation].target

    def checker_of(self, operation: Operation) -> Checker:
        target = self.target_of(operation)
        if target not in self._checkers:
            engine = engine_of(with_devices=target.device is not None)
            self._checkers[target] = engine.checker(target, self.graph, self.analysis)
        return self._checkers[target]

    def findings_of(self, operation: Operation) -> Sequence[Finding]:
        return self._findings.get(operation, ())

    def note(self, operation: Operation, fix: str | None = None) -> None:
        original = self.rewriter.edits.original(operation)
        self.ledger.mended.setdefault(fix or self.fix, {})[original] = None

    def remark(self, assumption: str) -> None:
        self.ledger.remarks.setdefault(self.fix, {})[assumption] = None

    def leave(self, operation: Operation, reason: object) -> None:
        self.ledger.reasons[operation, self.fix] = str(reason)

    def replace_each(self, operations: Iterable[Operation], *ways: Build) -> None:
        for operation in operations:
            self.replace(operation, *ways)

    def replace(self, operation: Operation, *ways: Build, tolerating: Iterable[str] = ()) -> bool:
        """Replace an operation by the first way that emits only what the target has.

        The new operations may keep the faults that the old has for other fixes to mend.
        """
        kept = {each.rule for each in self.findings_of(operation) if each.fix != self.fix}
        kept.update(tolerating)
        reason = "no rewrite is known for it"
        for way in ways:
            builder, constants = self._builder(operation)
            try:
                result = way(builder, operation)
                self._require_sound(operation, builder.operations, result, kept)
            except CannotMendError as obstacle:
                reason = str(obstacle) or reason
                continue
            self._substitute(operation, builder.operations, result, constants)
            self.note(operation)
            return True
        self.leave(operation, reason)
        return False

    def build_before(self, operation: Operation, build: Callable[[Builder], Value]) -> Value:
        """Insert operations that need no trial, and give their result."""
        builder, constants = self._builder(operation)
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
        if not result.type.matches(old.results[0].type):
            raise CannotMendError(f"its operands give {result.type}, not {old.results[0].type}")
        checker = self.checker_of(old)
        for operation in operations:
            for finding in checker.findings(operation):
                if finding.rule not in kept and RULES[finding.rule].refused != "never":
                    raise CannotMendError(
                        f"the rewrite needs a {operation.name} that fails here: {finding.message}"
                    )

    def _substitute(
        self,
        old: Operation,
        operations: list[Operation],
        result: Value,
        constants: ChainMap[Hashable, Value],
    ) -> None:
        """Where it can, the last new operation takes over the old value, and no user changes."""
        rewriter, (value,) = self.rewriter, old.results
        fresh: Mapping[Hashable, Value] = constants.maps[0]
        constants.maps[1].update((key, each) for key, each in fresh.items() if each is not result)
        takes_over = bool(operations) and operations[-1].results[0] is result
        if takes_over:
            last = operations[-1]
            last.results, last.form = (value,), last.form._replace(result_types=(value.type,))
            self.analysis.sources.pop(value, None)
        rewriter.insert(operations, old)
        if not takes_over:
            rewriter.replace_uses(value, result)
        elif not rewriter.users_of(value):
            rewriter.keep(value)
        rewriter.erase(old)
