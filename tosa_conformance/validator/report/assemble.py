"""From the rules' findings to a report, which keeps nothing of the graph alive."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, TypeVar

from ...ir import (
    CONTROL_FLOW,
    DATA_ATTRIBUTES,
    FUNCTIONS,
    Finding,
    Graph,
    Located,
    Location,
    Operation,
    Value,
)
from ...ir.findings import carries
from ..options import Severity
from . import Report
from .diagnostics import (
    Cause,
    Diagnostic,
    Fingerprints,
    Origin,
    OriginKind,
    Position,
    accepting,
    positions_of,
)

AnyReport = TypeVar("AnyReport", bound=Report)

_NEIGHBOURS_SHOWN = 8
_MOST_MERGED = 4

_ORDER = {"input": 0, "operation": 1, "constant": 2}


class _Member(NamedTuple):
    operation: Operation
    finding: Finding
    diagnostic: Diagnostic


def with_findings(
    report: AnyReport,
    graph: Graph,
    findings: Sequence[Located],
    baseline: Mapping[str, int],
    *,
    with_context: bool,
) -> AnyReport:
    """`baseline` says how many findings of each kind are accepted."""
    options = report.options
    positions, fingerprints = positions_of(graph, dict(findings)), Fingerprints()
    unused = Counter(baseline)
    locate, severity_of = graph.locate, cache(options.severity_of)
    diagnostics = []
    ignored: Counter[str] = Counter()
    groups: dict[tuple[str, ...], list[_Member]] = {}
    for operation, finding in _merged(findings):
        rule, name = finding.rule, operation.form.name
        position = positions.get(operation) or Position()
        if rule in options.ignore:
            ignored[rule] += 1
            continue
        kind, number = fingerprints.next(rule, operation.form, position.function)
        severity = severity_of(rule, finding.is_observed)
        if baseline and _accept(unused, kind, severity, rule, operation, position):
            continue
        diagnostic = Diagnostic(
            rule,
            severity,
            name,
            finding.message,
            _hint(finding),
            locate(operation),
            f"{kind}:{number}",
            *position,
        )
        diagnostics.append(diagnostic)
        cause = (severity, finding.cause) if finding.cause else (rule, name)
        groups.setdefault(cause, []).append(_Member(operation, finding, diagnostic))

    del positions  # a tenth of the peak memory
    finder = OriginFinder(graph, locate)
    causes = [_cause(members, finder) for members in groups.values()]
    if with_context:
        firsts = (members[0].operation for members in groups.values())
        causes = [_in_context(*pair, graph) for pair in zip(causes, firsts, strict=True)]
    causes.sort(key=lambda cause: (cause.severity is not Severity.ERROR, -cause.count))
    return replace(
        report,
        diagnostics=tuple(diagnostics),
        causes=tuple(causes),
        ignored=dict(ignored),
        accepted=sum(baseline.values()) - unused.total(),
        gone=unused.total(),
    )


def _accept(
    unused: Counter[str],
    kind: str,
    severity: Severity,
    rule: str,
    operation: Operation,
    position: Position,
) -> bool:
    """Whether a baseline has an entry left for a finding, which then uses it up."""
    from .migrations import fingerprint_in_0_2

    former = fingerprint_in_0_2(rule, operation.form, position.function)
    for key in (accepting(kind, severity), kind, former):
        if unused[key]:
            unused[key] -= 1
            return True
    return False


def _hint(finding: Finding) -> str:
    """A rewrite for a device is easy to get wrong by hand."""
    if finding.fix and finding.rule.startswith("device-") and finding.rule != "device-shape":
        return f"Run tosa-conformance fix, or repair(), with this target. By hand: {finding.hint}"
    return finding.hint


def _merged(findings: Sequence[Located]) -> Iterator[Located]:
    """One finding for each cause, so that an operation never repeats itself."""
    for operation, group in groupby(findings, itemgetter(0)):
        located = list(group)
        if len(located) == 1:  # as most are
            yield located[0]
            continue
        by_cause: dict[str, list[Finding]] = {}
        for _, finding in located:
            by_cause.setdefault(finding.cause or finding.rule, []).append(finding)
        for alike in by_cause.values():
            yield operation, alike[0] if len(alike) == 1 else _as_one(alike)


def _as_one(alike: list[Finding]) -> Finding:
    return alike[0]._replace(
        message="; ".join(list(dict.fromkeys(each.message for each in alike))[:_MOST_MERGED]),
        hint=" ".join(list(dict.fromkeys(each.hint for each in alike))[:_MOST_MERGED]),
        enable=frozenset().union(*(each.enable for each in alike)),
        fix=next(filter(None, (each.fix for each in alike)), None),
    )


def _cause(members: list[_Member], finder: OriginFinder) -> Cause:
    _, finding, first = members[0]
    traits = frozenset().union(*{member.finding.traits for member in members})
    hint = first.hint
    if finding.cause:
        # If some are beyond any target, only their hint clears the whole cause.
        hardest = [each for each in members if not each.finding.enable]
        hint = _commonest(each.diagnostic.hint for each in hardest or members)
    return Cause(
        title=finding.cause or f"{first.op_name}: {first.message}",
        rule=_commonest(member.finding.rule for member in members),
        severity=first.severity,
        hint=hint,
        origins=finder.origins(
            {each.operation: each.diagnostic.location for each in members}, traits
        ),
        diagnostics=tuple(member.diagnostic for member in members),
        fix=_fix(members),
    )


def _in_context(cause: Cause, first: Operation, graph: Graph) -> Cause:
    producers = filter(None, map(graph.producers.get, first.operands))
    users = (user for result in first.results for user in graph.users.get(result, ()))
    before, after = (list(dict.fromkeys(each))[:_NEIGHBOURS_SHOWN] for each in (producers, users))
    return replace(
        cause, producers=tuple(map(graph.locate, before)), users=tuple(map(graph.locate, after))
    )


def _fix(members: list[_Member]) -> str | None:
    fixes = [member.finding.fix for member in members]
    return None if None in fixes else _commonest(filter(None, fixes))


def _commonest(names: Iterable[str]) -> str:
    counts = Counter(names)
    return max(counts, key=counts.__getitem__)


class _Entry(NamedTuple):
    kind: OriginKind
    description: str
    location: Location


class OriginFinder:
    def __init__(self, graph: Graph, locate: Callable[[Operation], Location]) -> None:
        self.graph = graph
        self._locate = locate
        self._located: Mapping[Operation, Location] = {}

    def locate(self, operation: Operation) -> Location:
        return self._located.get(operation) or self._locate(operation)

    def origins(
        self, operations: Mapping[Operation, Location], traits: frozenset[str]
    ) -> tuple[Origin, ...]:
        """Where a fault enters. One without traits to follow starts at its own operations."""
        self._located = operations
        if traits:
            entries: Iterable[_Entry] = self._trace(list(operations), traits)
        else:
            entries = (_Entry("operation", op.name, place) for op, place in operations.items())

        firsts: dict[Hashable, _Entry] = {}
        counts: Counter[Hashable] = Counter()
        lines: dict[Hashable, Hashable] = {}  # a few frames serve many operations
        for entry in entries:
            place = entry.location
            if (stack := (place.frames, place.name)) not in lines:
                lines[stack] = place.source, place.library_frame
            alike = entry.kind, entry.description, lines[stack]
            firsts.setdefault(alike, entry)
            counts[alike] += 1
        origins = [Origin(*first, count=counts[alike]) for alike, first in firsts.items()]
        origins.sort(key=lambda each: (_ORDER[each.kind], -each.count, each.location.line or 0))
        return tuple(origins)

    def _trace(self, operations: list[Operation], traits: frozenset[str]) -> Iterator[_Entry]:
        pending: list[Operation | Value] = list(reversed(operations))
        seen = set()
        while pending:
            item = pending.pop()
            if item in seen:
                continue
            seen.add(item)
            if isinstance(item, Operation):
                carriers = [value for value in _inputs(item) if carries(value.type, traits)]
                pending += carriers
                if not carriers:
                    yield self._made_by(item)
            elif item in self.graph.producers:
                pending.append(self.graph.producers[item])
            elif (passed := self._passed_in(item)) is not None:
                pending.append(passed)
            else:
                yield self._given_as(item)

    def _made_by(self, operation: Operation) -> _Entry:
        form, location = operation.form, self.locate(operation)
        if form.name in DATA_ATTRIBUTES:
            results = operation.results
            return _Entry("constant", form.name, self._with_frames(location, results))
        description = form.name
        if form.name == "tosa.cast" and form.operand_types and form.result_types:
            description += (
                f" from {form.operand_types[0].element} to {form.result_types[0].element}"
            )
        return _Entry("operation", description, location)

    def _passed_in(self, argument: Value) -> Value | None:
        """The operand that control flow hands to a region's argument."""
        owner, index = self.graph.parameters.get(argument, (None, 0))
        if owner is None or owner.form.name not in CONTROL_FLOW:
            return None
        index += owner.form.name == "tosa.cond_if"  # past the condition
        return owner.operands[index] if index < len(owner.operands) else None

    def _given_as(self, value: Value) -> _Entry:
        if value not in self.graph.parameters:  # it comes from outside what was passed
            return _Entry(
                "input", f"an input, {value.type}", self._with_frames(Location(), [value])
            )
        owner, index = self.graph.parameters[value]
        name = owner.form.attributes.get("sym_name")
        of = f"@{name}" if isinstance(name, str) else owner.form.name
        location = self._with_frames(replace(self.locate(owner), frames=()), [value])
        return _Entry("input", f"input {index} of {of}, {value.type}", location)

    def _with_frames(self, location: Location, values: Iterable[Value]) -> Location:
        """Frontends give no source line to inputs and many constants, so borrow the first use's."""
        for value in () if location.frames else values:
            for user in self.graph.users.get(value, ()):
                frames = self.locate(user).frames
                return replace(location, frames=frames) if frames else location
        return location


def _inputs(operation: Operation) -> Sequence[Value]:
    """A function's signature is at fault because of its arguments."""
    if operation.form.name in FUNCTIONS and operation.regions and operation.regions[0]:
        return operation.regions[0][0].arguments
    return operation.operands
