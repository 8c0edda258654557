"""From the rules' findings to a report, which keeps nothing of the graph alive."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from ...ir import Finding, Graph, Located, Operation
from ..options import Severity, TosaValidationOptions
from .diagnostics import Cause, Diagnostic
from .identity import Fingerprints, Position, accepting, former_kind, positions_of
from .origins import OriginFinder
from .validation_report import ValidationReport

_NEIGHBOURS_SHOWN = 8
_MOST_MERGED = 4


class _Member(NamedTuple):
    operation: Operation
    finding: Finding
    diagnostic: Diagnostic


def assemble(
    graph: Graph,
    findings: Sequence[Located],
    options: TosaValidationOptions,
    op_counts: Mapping[str, int],
    skipped_checks: int,
    baseline: Mapping[str, int],
    *,
    with_context: bool,
) -> ValidationReport:
    """`baseline` says how many findings of each kind are accepted."""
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
        if baseline:
            kinds = (kind, former_kind(rule, operation.form, position.function))
            if key := next(filter(unused.__getitem__, (accepting(kind, severity), *kinds)), None):
                unused[key] -= 1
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
    device_note = options.device.table.note if options.device else None
    return ValidationReport(
        diagnostics=tuple(diagnostics),
        causes=tuple(causes),
        options=options,
        op_counts=dict(op_counts),
        skipped_checks=skipped_checks,
        ignored=dict(ignored),
        accepted=sum(baseline.values()) - unused.total(),
        gone=unused.total(),
        notes=[device_note, *graph.notes] if device_note else list(graph.notes),
    )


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
