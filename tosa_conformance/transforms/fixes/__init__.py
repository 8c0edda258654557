"""Every fix, in the order of the passes, and the one that answers a finding."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cache

from ...dialect.analysis import Analysis
from ...dialect.families import MATMULS
from ...ir import Finding, Graph, Located, Operation
from ...ir.graph import is_retypable
from ...validator import fatal_findings
from ...validator.engine import Verdict
from ...validator.options import Safety, Target
from .. import Fix, Site
from . import (
    axes,
    conversions,
    convolutions,
    element_types,
    masks,
    operators,
    ranks,
    resizes,
    shapes,
    versions,
    windows,
    wiring,
)

_IN_ORDER = [
    versions.UPGRADE,
    conversions.WIDEN_BIAS,
    shapes.ALIGN_RANKS,
    wiring.TOSA_CONST,
    wiring.INLINE_CONSTANT,
    shapes.INPUT_SHAPES,
    shapes.INFER_SHAPES,
    wiring.FOLD_OPERAND,
    wiring.ISOLATE_REGION,
    operators.POW_AS_MUL,  # ahead of the narrowing, which can then see how the products grow
    element_types.NARROW_I64,
    element_types.NARROW_F64,
    element_types.WIDEN_BF16,
    element_types.WIDEN_F16,
    conversions.STORAGE_TYPE,
    versions.DOWNGRADE,
    axes.EXPAND_ARGMAX,
    convolutions.AS_CONV2D,
    conversions.CAST_ROUTE,
    operators.OTHER_OPERATORS,
    windows.TRIM_REMAINDER,
    windows.SPLIT_POOL,
    convolutions.AVERAGE_AS_CONV,
    resizes.EXPAND_RESIZE,
    convolutions.SMALLER_STRIDE,
    masks.BITWISE_AS_ARITHMETIC,
    masks.BOOL_AS_MASK,
    axes.REDUCE_IN_STEPS,
    axes.GATHER_AS_SLICES,
    axes.REVERSE_INNER_AXIS,
    ranks.LOWER_RANK,
    axes.SPLIT_LONG_AXIS,
    wiring.SEPARATE_RESCALE,
    wiring.COPY_RESULT,
    conversions.SINGLE_ROUND,
]
FIXES = {fix.id: fix for fix in _IN_ORDER}


@cache
def fixes_for(rule: str) -> Sequence[Fix]:
    return [fix for fix in _IN_ORDER if rule in fix.rules]


def matching_fix(site: Site, *, is_valid: bool = True) -> Fix | None:
    """The first that matches. An operation that is ill-formed gets only a fix that takes such."""
    fixes = [fix for fix in fixes_for(site.finding.rule) if is_valid or fix.takes_invalid]
    if any(type.has_scales_by_axis for type in site.types):
        fixes = [fix for fix in fixes if fix.keeps_axes]
    return next((fix for fix in fixes if fix.matches(site)), None)


def has_later_fix(
    fix: Fix, operation: Operation, finding: Finding, target: Target, analysis: Analysis
) -> bool:
    """Whether an equivalent fix that runs after this one answers a finding on a new operation.

    Earlier fixes do not count, or two of them could hand work back and forth.
    """
    if not (fixes_for(finding.rule) and analysis.is_sound(operation)):
        return False
    other = matching_fix(Site(operation, finding, target, analysis))
    if other is None or other.safety is not Safety.EQUIVALENT:
        return False
    return list(FIXES).index(other.id) > list(FIXES).index(fix.id)


def with_fixes(graph: Graph, verdict: Verdict) -> list[Located]:
    """The findings, each with the id of its fix.

    Operations that are alike share their findings, so each of those is matched once.
    """
    analysis = verdict.analysis
    invalid = {operation for operation, _ in fatal_findings(verdict)}
    # One that broadcasts has the draft's meaning.
    invalid -= {each for each in invalid if each.operator in MATMULS and analysis.is_sound(each)}
    matched: dict[Hashable, Finding] = {}
    reading_values: set[Hashable] = set()
    findings = []
    for operation, finding in verdict.findings:
        if fixes_for(finding.rule):
            is_valid = operation not in invalid
            by_form: Hashable = (operation.form.kind, id(finding), is_valid)
            key = by_form
            if by_form in reading_values:
                key = _with_sources(by_form, operation, analysis)
            if key not in matched:
                site = Site(operation, finding, verdict.target_of(graph, operation), analysis)
                fix = matching_fix(site, is_valid=is_valid)
                if site.has_read_values:
                    reading_values.add(by_form)
                    key = _with_sources(by_form, operation, analysis)
                matched[key] = finding._replace(fix=fix.id if fix else None)
            finding = matched[key]
        findings.append((operation, finding))
    return findings


def offered_fixes(graph: Graph, verdict: Verdict) -> list[Located]:
    """As `with_fixes`, but without a change of type that the graph alone rules out."""
    findings = with_fixes(graph, verdict)
    if all(map(is_retypable, verdict.op_counts)):
        return findings
    for id in {
        finding.fix for _, finding in findings if finding.fix and FIXES[finding.fix].is_tentative
    }:
        pinned = element_types.pinned(
            graph, id, [each for each, found in findings if found.fix == id]
        )
        findings = [
            (each, found._replace(fix=None) if found.fix == id and each in pinned else found)
            for each, found in findings
        ]
    return findings


def _with_sources(key: Hashable, operation: Operation, analysis: Analysis) -> Hashable:
    return key, operation.form, *[analysis.sources[each] for each in operation.operands]
