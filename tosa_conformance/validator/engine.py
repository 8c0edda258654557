"""Walks a graph once, and gathers what every rule finds.

The operator rules run on one operation, or what they said of one like it is recalled. They fall
into tiers by what they declare that they read. Each tier has a cache of its own, whose key is made
of exactly that, and each tier's `Call` is made from the same parts as its key.

| Tier | Key |
|---|---|
| types | the operator, its attributes and its element types |
| shapes | those, the whole types, and the sources of the operands that must be constant |
| values | those, and the sources or bounds that the rules name |
| neighbours | none |

The first two tiers are also recalled from earlier graphs for the same target: see `memory`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from ..dialect.analysis import Analysis, Soundness
from ..dialect.view import Signature, signature_of
from ..ir import (
    CONTROL_FLOW,
    FUNCTIONS,
    Constant,
    Finding,
    Form,
    Graph,
    Operation,
    Type,
    Value,
    blocks,
    children,
)
from ..ir.messages import UsageError
from ..ir.operations import Nested, declared_type, run_nested
from .call import Call, DataType
from .memory import MOST_RECALLED, Memory, memory_for, plan_key, shapes_key
from .options import Target, TosaValidationOptions
from .rules import EVERY_INPUT, Check, Module, OperatorRule, RuleSet, Scope, own_target

if TYPE_CHECKING:
    from .options.device import Device

_DATA = ("values", "initial_value")  # attributes whose contents only a declared read shows

Ranked = list[tuple[int, Finding]]  # each with its rule's place in the set
Tier = list[tuple[int, Check]]

# The findings for a form that cannot be matched to an operator's arguments, or else None.
Binding = Callable[[Form, Target, bool], Iterable[Finding] | None]

_NAME = attrgetter("form.name")
_DEFECT_HINTS = {
    "undefined-value": "Define each value once, ahead of the operations that use it.",
    "value-type": "Write the same type at the definition and at each use.",
}


class Outcome(NamedTuple):
    findings: tuple[Finding, ...] = ()
    skipped: bool = False


NOTHING = Outcome()


class _Shaped(NamedTuple):
    """How the first two tiers came out, and the cache of the third."""

    outcome: Outcome
    ranked: Ranked
    call: Call | None
    by_values: dict[Hashable, tuple[Outcome, Ranked]] | None


class Plan:
    """What holds for all operations of one operator, attributes and element types."""

    def __init__(self, call: Call, rules: Sequence[OperatorRule], lasting_key: str | None) -> None:
        self.lasting_key = lasting_key  # in the memory
        self.signature = signature = call.signature
        types: Tier = []
        self.shapes: Tier = []
        self.values: Tier = []
        self.neighbours: Tier = []
        read: dict[str, None] = {}
        bounded: dict[str, None] = {}
        inputs = [argument.name for argument in call.operator.inputs]
        for rank, each in enumerate(rules):
            if not each.applies_to(call):
                continue
            reads = each.reads
            if reads.neighbours or reads.values or reads.bounds:
                tier = self.neighbours if reads.neighbours else self.values
            else:
                tier = self.shapes if reads.shapes else types
            tier.append((rank, each.check))
            names = inputs if EVERY_INPUT in reads.values else reads.values
            read |= dict.fromkeys(key for name in names for key in call.entries(name))
            bounded |= dict.fromkeys(key for name in reads.bounds for key in call.entries(name))

        self.constant_positions = [signature.positions[name] for name in signature.constants]
        self.read_positions = {name: signature.positions[name] for name in read}
        self.bound_positions = {name: signature.positions[name] for name in bounded}
        self.ranked = _run(types, call)
        self.attributes = call.attributes


class Entry:
    """What the engine keeps for one form."""

    __slots__ = ("by_constants", "fixed", "plan")

    def __init__(self, plan: Plan | None, fixed: Outcome | None = None) -> None:
        self.plan = plan
        self.fixed = fixed  # the outcome, once it is known to be the same for every operation
        self.by_constants: dict[Hashable, _Shaped] = {}


class Checker:
    """Applies the operator rules for one target. Without `caching`, it recalls no outcome."""

    def __init__(
        self,
        rules: RuleSet,
        binding: Binding,
        target: Target,
        graph: Graph | None,  # only rules about neighbours need it
        analysis: Analysis,
        *,
        caching: bool = True,
    ) -> None:
        self.target = target
        self._rules = rules
        self._binding = binding
        self._graph = graph
        self._analysis = analysis
        self._caching = caching
        self._plans: dict[Hashable, Plan] = {}
        self._data_entries: dict[Hashable, Entry] = {}
        self._memory = memory_for(rules, target) if caching else Memory()
        self._recalls_left = MOST_RECALLED

    def entry(self, form: Form) -> Entry:
        data = form.attributes.get("values")
        if not (self._caching and isinstance(data, Constant) and len(form.attributes) == 1):
            return self._new_entry(form)
        key = (form.name, data.type, form[2:])  # each weight has a form of its own
        return self._data_entries.get(key) or self._data_entries.setdefault(
            key, self._new_entry(form)
        )

    def outcome(self, operation: Operation, entry: Entry) -> Outcome:
        plan = entry.plan
        if plan is None:
            return entry.fixed or NOTHING
        sources, operands = self._analysis.sources, operation.operands
        key = tuple([sources[operands[position]] for position in plan.constant_positions])
        shaped = entry.by_constants.get(key)
        if shaped is None:
            shaped = entry.by_constants[key] = self._shaped(operation, plan, key)
        if shaped.call is None or shaped.by_values is None:
            entry.fixed = None if key else shaped.outcome
            return shaped.outcome

        values = (*operands, *operation.results)
        key = (
            *[sources[values[position]] for position in plan.read_positions.values()],
            *[
                self._analysis.bounds(values[position])
                for position in plan.bound_positions.values()
            ],
        )
        known = shaped.by_values.get(key)
        if known is None:
            call = _showing_values(shaped.call, plan, values)
            ranked = shaped.ranked + _run(plan.values, call)
            known = shaped.by_values[key] = (_outcome(ranked, call.skipped), ranked)
        if not plan.neighbours:
            return known[0]
        call = _showing_values(shaped.call, plan, values)
        call.site = (self._graph, operation) if self._graph else None
        return _outcome(known[1] + _run(plan.neighbours, call), call.skipped or known[0].skipped)

    def findings(self, operation: Operation) -> tuple[Finding, ...]:
        return self.outcome(operation, self.entry(operation.form)).findings

    def _new_entry(self, form: Form) -> Entry:
        written, types = _without_shapes(_written(form)) if form.attributes else {}, _types(form)
        counts = len(form.result_types), form.region_count
        key = (form.name, counts, *written.items(), *[type[1:3] for type in types])
        if self._caching and (plan := self._plans.get(key)):
            return Entry(plan)
        signature = signature_of(form, self.target.version)
        if (unbound := self._binding(form, self.target, signature is not None)) is not None:
            return Entry(None, Outcome(tuple(unbound)))
        assert signature is not None

        lasting_key = plan_key(key, written.values()) if self._caching else None
        plan = self._memory.get(lasting_key)
        if plan is None:
            call = self._call(signature, map(_element_only, types))
            call.written, call.region_count = written, form.region_count
            plan = Plan(call, self._rules.for_operator(call.name), lasting_key)
        self._plans[key] = plan
        return Entry(plan)

    def _shaped(self, operation: Operation, plan: Plan, sources: Sequence[Hashable]) -> _Shaped:
        form, has_more_tiers = operation.form, plan.values or plan.neighbours
        self._recalls_left -= 1
        is_recalled = plan.lasting_key and self._recalls_left >= 0
        lasting_key = shapes_key(plan, form, sources) if is_recalled else None
        learnt = self._memory.get(lasting_key)
        if learnt and not has_more_tiers:
            return _SOUND

        call = self._call_with_shapes(operation, plan)
        if learnt:
            call.attributes, call.shapes, call.symbols = map(dict, learnt)
            return _Shaped(NOTHING, [], call, {})
        ranked = plan.ranked + _run(plan.shapes, call)
        outcome = _outcome(ranked, call.skipped)
        if lasting_key and outcome is NOTHING:
            learnt = call.attributes.copy(), call.shapes.copy(), call.symbols.copy()
            self._memory.keep(lasting_key, learnt)
            self._memory.keep(plan.lasting_key, plan)
        if has_more_tiers:
            return _Shaped(outcome, ranked, call, {})
        return _SOUND if outcome is NOTHING else _Shaped(outcome, ranked, None, None)

    def _call_with_shapes(self, operation: Operation, plan: Plan) -> Call:
        form, signature = operation.form, plan.signature
        call = self._call(signature, _types(form))
        if form.attributes:
            call.written, call.attributes = _written(form), plan.attributes.copy()
        if plan.constant_positions:
            constants = map(operation.operands.__getitem__, plan.constant_positions)
            call.read_values = dict(zip(signature.constants, constants, strict=True))
        return call

    def _call(self, signature: Signature, types: Iterable[Type]) -> Call:
        named = dict(zip(signature.arguments, types, strict=False))
        return Call(signature, named, self.target, self._analysis)


_SOUND = _Shaped(NOTHING, [], None, None)


def _run(tier: Tier, call: Call) -> Ranked:
    return [(rank, finding) for rank, check in tier for finding in check(call)]


def _outcome(ranked: Ranked, skipped: bool) -> Outcome:
    if not ranked and not skipped:
        return NOTHING
    in_order = sorted(ranked, key=lambda each: each[0])
    return Outcome(tuple([finding for _, finding in in_order]), skipped)


def _showing_values(shaped: Call, plan: Plan, values: Sequence[Value]) -> Call:
    call = shaped.copy()
    read = {name: values[position] for name, position in plan.read_positions.items()}
    call.read_values = {**shaped.read_values, **read}
    call.bounded_values = {name: values[at] for name, at in plan.bound_positions.items()}
    return call


def _types(form: Form) -> tuple[Type, ...]:
    """The types of a signature's arguments, in order."""
    types = form.operand_types + form.result_types
    variable = declared_type(form) if form.name == "tosa.variable" else None
    return (*types, variable) if variable else types


def _written(form: Form) -> Mapping[str, Any]:
    attributes = form.attributes
    for name in _DATA:
        if isinstance(data := attributes.get(name), Constant):
            return {**attributes, name: DataType(data.type)}
    return attributes


def _without_shapes(written: Mapping[str, Any]) -> Mapping[str, Any]:
    for name in _DATA:
        if isinstance(data := written.get(name), DataType):
            return {**written, name: DataType(_element_only(data.type))}
    return written


def _element_only(type: Type) -> Type:
    return Type(type.element, type.kind, type.element)


class Engine(NamedTuple):
    """The rules, and what is said of the operations that no operator rule can take."""

    rules: Callable[[Device | None], RuleSet]
    binding: Binding
    foreign: Callable[[Form], Iterable[Finding]]
    is_sound: Soundness
    caching: bool = True

    def checker(self, target: Target, graph: Graph, analysis: Analysis) -> Checker:
        rules = self.rules(target.device)
        return Checker(rules, self.binding, target, graph, analysis, caching=self.caching)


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
        structure_checks = self.engine.rules(scope.module.options.device).structure_checks
        caching = self.engine.caching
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
