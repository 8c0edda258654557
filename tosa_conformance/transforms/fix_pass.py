"""One fix's pass over its worklist. It tries patterns against the target, and keeps the record."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from ..dialect import spec
from ..dialect.analysis import Analysis
from ..dialect.bounds import Bounds
from ..dialect.view import Op, products_of
from ..ir import DATA_ATTRIBUTES, Attribute, Finding, Form, Operation, Type, Value, frozen
from ..validator import analysis_of
from ..validator.engine import Checker, Engine, Verdict
from ..validator.options import Safety, Target
from ..validator.options.catalog import RULES
from . import CannotRewriteError
from .builder import Builder
from .rewriter import Rewriter

_PRODUCTS_PER_ELEMENT = 32  # an NPU makes about so many products in the time that it moves one

Pattern = Callable[[Builder, Op], Value]
Constants = dict[Hashable, Value]  # by their type and contents
HasLaterFix = Callable[[Operation, Finding, Target, Analysis], bool]


class Cost(NamedTuple):
    """Constants are not counted."""

    operations: int = 0
    work: int = 0

    def plus(self, other: Cost) -> Cost:
        return Cost(self.operations + other.operations, self.work + other.work)


def cost_of(forms: Iterable[Form]) -> Cost:
    computing = [form for form in forms if form.name not in DATA_ATTRIBUTES and form.result_types]
    return Cost(len(computing), sum(map(_work, computing)))


def _work(form: Form) -> int:
    size, operands = form.result_types[0].size or 1, form.operand_types
    if form.operator == "reshape":
        return 0
    if products := products_of(form):
        return size + products // _PRODUCTS_PER_ELEMENT
    reads_all = operands and form.operator not in ("slice", "gather")
    return max(size, operands[0].size or 1) if reads_all else size


def within_both(
    first: Mapping[Value, Bounds], second: Mapping[Value, Bounds]
) -> dict[Value, Bounds]:
    return {
        **first,
        **{each: ends.intersection(first.get(each, ends)) for each, ends in second.items()},
    }


@dataclass
class PassRecord:
    """What a pass did, which counts only if the pass is kept."""

    rewritten: dict[Operation, None] = field(default_factory=dict)  # as they are in the input
    remarks: dict[str, None] = field(default_factory=dict)  # more of the fix's assumption
    is_assuming: bool = False
    changes_results: bool = False
    old_cost: Cost = field(default_factory=Cost)  # of the operations that were replaced
    new_cost: Cost = field(default_factory=Cost)
    input_limits: dict[Value, Bounds] = field(default_factory=dict)
    proved: int = 0  # i64 values that bounds show to fit i32
    unproved: int = 0  # and those that end only as indices
    islands: list[list[Value | Operation]] = field(default_factory=list)  # of retyped floats
    # Values that now hold something else on purpose, or that a rewrite has looked through.
    inexact: set[Value] = field(default_factory=set)

    def count_costs(self, old: Cost, new: Cost) -> None:
        self.old_cost, self.new_cost = self.old_cost.plus(old), self.new_cost.plus(new)

    def limit_inputs(self, limits: Mapping[Value, Bounds]) -> None:
        self.input_limits = within_both(self.input_limits, limits)

    def plus(self, later: PassRecord) -> PassRecord:
        return PassRecord(
            self.rewritten | later.rewritten,
            self.remarks | later.remarks,
            self.is_assuming or later.is_assuming,
            self.changes_results or later.changes_results,
            self.old_cost.plus(later.old_cost),
            self.new_cost.plus(later.new_cost),
            within_both(self.input_limits, later.input_limits),
            self.proved + later.proved,
            self.unproved + later.unproved,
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
        is_for_later: HasLaterFix,
        input_ranges: dict[Value, Bounds],
        keeping_rounding: set[Operation],
    ) -> None:
        self.keeping_rounding = keeping_rounding  # whose results widening alone would change
        self.is_to_be_repeated = False
        self.input_ranges = input_ranges
        self.suggested_ranges: dict[Value, Bounds] | None = None  # that would mend what is left
        self._is_for_later = is_for_later
        self.fix = fix
        self.safety = safety
        self.rewriter = rewriter
        self.graph = rewriter.graph
        self.analysis = analysis_of(rewriter.producers)
        self.record = PassRecord()
        self.reasons: dict[Operation, str] = {}
        self.taken_back = taken_back
        self._verdict = verdict
        self._engine = engine
        self._findings: dict[Operation, list[Finding]] = {}
        for operation, finding in verdict.findings:
            self._findings.setdefault(operation, []).append(finding)
        self._checkers: dict[Target, Checker] = {}
        self._constants: dict[int, Constants] = {}

    def start_over(self) -> None:
        """Call this when the graph has been restored to what it was before the pass."""
        self.analysis, self.record = analysis_of(self.rewriter.producers), PassRecord()
        self._checkers.clear()
        self._constants.clear()

    def target_of(self, operation: Operation) -> Target:
        return self._verdict.target_of(self.graph, operation)

    def findings_of(self, operation: Operation) -> Sequence[Finding]:
        return self._findings.get(operation, ())

    def name_of(self, operation: Operation) -> str:
        """As the input has it."""
        original = self.rewriter.edits.original(operation)
        return f"the {original.name} at {self.graph.locate(original)}"

    def note(self, operation: Operation) -> None:
        self.record.rewritten[self.rewriter.edits.original(operation)] = None

    def remark(self, assumption: str) -> None:
        self.record.remarks[assumption] = None

    def change_results(self, reason: object) -> None:
        self.record.changes_results = True
        self.remark(f"results may change, as {reason}")

    def leave(self, operation: Operation, reason: object) -> None:
        self.reasons[operation] = str(reason)

    def assume(self, assumption: str) -> None:
        """Records an assumption that an otherwise equivalent fix needs in this graph."""
        self.record.is_assuming = True
        self.remark(assumption)

    def require_not_taken_back(self, operations: Iterable[Operation]) -> None:
        for operation in operations:
            if operation in self.taken_back:
                raise CannotRewriteError(self.taken_back[operation])

    def replace(
        self,
        operation: Operation,
        *patterns: Pattern,
        tolerating: Iterable[str] = (),
        through: Operation | None = None,
    ) -> bool:
        """Replace an operation by the first pattern that emits only what the target has, or else
        by the first whose faults later fixes mend. With `through`, they give that user's result.
        """
        last = through or operation
        kept = self._kept_rules(operation) | self._kept_rules(last) | set(tolerating)
        reason = self.taken_back.get(operation, "no rewrite is known for it")
        rounds = (False, True) if self.target_of(operation).device else (False,)
        for may_defer, pattern in product(rounds, () if operation in self.taken_back else patterns):
            shared, fresh = self._shared_constants(operation), Constants()
            builder = self.builder_at(operation, ChainMap(fresh, shared))
            try:
                result = pattern(builder, self.analysis.op(operation))
                _require_type(builder.operations, result, last.results[0].type)
                self._require_sound(operation, builder.operations, kept, may_defer)
            except CannotRewriteError as obstacle:
                reason = str(obstacle) or reason
                continue
            self.substitute(last, builder.operations, result, operation)
            if through is None:  # or they would stand behind operations that are still to come
                shared.update((key, each) for key, each in fresh.items() if each is not result)
            return True
        self.leave(operation, reason)
        return False

    def build(self, operation: Operation, pattern: Pattern) -> tuple[list[Operation], Value]:
        """Builds one of several replacements that go together. `substitute` then applies it."""
        self.require_not_taken_back([operation])
        builder = self.builder_at(operation)
        result = pattern(builder, self.analysis.op(operation))
        self._require_sound(operation, builder.operations, self._kept_rules(operation), True)
        return builder.operations, result

    def substitute(
        self,
        old: Operation,
        operations: list[Operation],
        result: Value,
        origin: Operation | None = None,
    ) -> None:
        """Where it can, the last new operation takes over the old value, and no user changes.

        `origin` is the operation at fault, if that is the producer of the one that is replaced.
        """
        rewriter, (value,), origin = self.rewriter, old.results, origin or old
        before, after = (
            cost_of(each.form for each in {origin, old}),
            cost_of(each.form for each in operations),
        )
        self.record.count_costs(before, after)
        is_last = bool(operations) and operations[-1].results[0] is result
        takes_over = is_last and result.type.element == value.type.element
        if takes_over:
            last = operations[-1]
            attributes = frozen({**last.form.attributes, **_own_attributes(old)})
            last.results = (value,)
            rewriter.producers.pop(result, None)
            last.form = last.form._replace(attributes=attributes, result_types=(value.type,))
            self.analysis.sources.pop(value, None)
        rewriter.insert(operations, old, origin)
        if not takes_over:
            rewriter.replace_uses(value, result)
        elif not rewriter.users_of(value):
            rewriter.keep(value)
        rewriter.erase(old)
        self.note(origin)

    def build_before(
        self, operation: Operation, build: Callable[[Builder], Value], *, shares: bool = True
    ) -> Value:
        """Insert operations that need no trial, and give their result.

        Out of the block's order, they must not share constants with other rewrites.
        """
        shared, fresh = self._shared_constants(operation) if shares else Constants(), Constants()
        builder = self.builder_at(operation, ChainMap(fresh, shared))
        result = build(builder)
        self.rewriter.insert(builder.operations, operation)
        shared.update(fresh)
        return result

    def fold_before(self, operation: Operation, value: Value) -> Value:
        """Insert a constant that holds what a value does."""
        return self.build_before(operation, lambda builder: builder.folded(value))

    def builder_at(
        self, operation: Operation, constants: ChainMap[Hashable, Value] | None = None
    ) -> Builder:
        """A builder for an operation's target. By default it reuses no earlier constant."""
        known = ChainMap() if constants is None else constants
        return Builder(self.target_of(operation), self.analysis, self.rewriter.producers, known)

    def _shared_constants(self, operation: Operation) -> Constants:
        """Fixes go through a block in order, so an earlier rewrite's constants can serve again."""
        return self._constants.setdefault(id(self.rewriter.blocks[operation]), {})

    def _kept_rules(self, operation: Operation) -> set[str]:
        """New operations may keep the faults that the old has for other fixes to mend."""
        return {each.rule for each in self.findings_of(operation) if each.fix != self.fix}

    def _require_sound(
        self, old: Operation, operations: list[Operation], kept: set[str], may_defer: bool
    ) -> None:
        target = self.target_of(old)
        if target not in self._checkers:
            self._checkers[target] = self._engine.checker(target, self.graph, self.analysis)
        for operation in operations:
            for finding in self._checkers[target].findings(operation):
                if finding.rule in kept or RULES[finding.rule].refused == "never":
                    continue
                if not (
                    may_defer and self._is_for_later(operation, finding, target, self.analysis)
                ):
                    raise CannotRewriteError(
                        f"the rewrite needs a {operation.name} that fails here: {finding.message}"
                    )


def _require_type(operations: list[Operation], result: Value, wanted: Type) -> None:
    is_new = bool(operations) and operations[-1].results[0] is result
    if not (result.type.could_be(wanted) if is_new else result.type.matches(wanted)):
        raise CannotRewriteError(f"its operands give {result.type}, not {wanted}")


def _own_attributes(operation: Operation) -> dict[str, Attribute]:
    """The attributes that a user or a tool has added to an operation."""
    operator = operation.operator
    standard = spec.attribute_names(operator) if operator else DATA_ATTRIBUTES.values()
    return {name: each for name, each in operation.form.attributes.items() if name not in standard}
