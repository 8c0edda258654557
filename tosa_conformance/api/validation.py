"""Reader, rules and report, wired together."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Protocol

from ..dialect.analysis import Analysis
from ..formats import opened
from ..ir import Finding, Graph, Located, Operation
from ..ir.errors import UsageError
from ..transforms.fixes import FIXABLE, Site, matching_fix
from ..validator import SPECIFICATION, Engine, Verdict, check, engine_for
from ..validator.options import TosaValidationOptions
from ..validator.report import ValidationReport, assemble
from ..validator.specification import leaves_no_meaning


class Witness(Protocol):
    """What knows more than the graph shows, such as a run."""

    def add_findings(self, graph: Graph, static: Sequence[Located]) -> list[Located]: ...


def validate(
    module: Any,
    options: TosaValidationOptions | None = None,
    *,
    inputs: Any = None,
    expected: Any = None,
    tolerance: float | None = None,
) -> ValidationReport:
    """Check a graph against the TOSA specification, without changing it.

    `module` is an MLIR Module or Operation of any host, a str of MLIR text, a path object, or the
    bytes of a file. A graph that breaks rules gives a report with errors; input that cannot be
    read raises TosaInputError.

    With `inputs`, which are those of `run`, the graph is run too. `expected` is arrays or another
    graph, whose results it must then give; floats may be off by `tolerance`.
    """
    require_options(options)
    trial = trial_of(inputs, expected, tolerance)
    with opened(module) as document:
        return validate_graph(document.graph(), options or TosaValidationOptions(), witness=trial)


def trial_of(inputs: Any, expected: Any, tolerance: float | None) -> Witness | None:
    if tolerance is not None and expected is None:
        raise UsageError("a tolerance is for expected results, and none are given")
    if inputs is None and expected is None:
        return None
    from ..interpreter.trials import Trial  # it needs NumPy, which is slow to import

    return Trial(inputs, expected, tolerance)


def require_options(options: object) -> None:
    if options is not None and not isinstance(options, TosaValidationOptions):
        raise TypeError(
            f"options is a {type(options).__name__}; pass TosaValidationOptions(...), or"
            " TosaValidationOptions.parse(text)"
        )


def engine_of(options: TosaValidationOptions) -> Engine:
    if options.device is None and not options.target_from_input:
        return engine_for()
    from ..validator.devices import DEVICE_RULES

    return engine_for(SPECIFICATION | DEVICE_RULES)


def judge(graph: Graph, options: TosaValidationOptions) -> Verdict:
    verdict = check(graph, options, engine_of(options))
    if verdict.findings:
        verdict.findings = _with_fixes(graph, verdict)
    resolved = verdict.options or options
    if device := resolved.device:
        from ..validator.devices import adjusted

        verdict.findings = list(adjusted(graph, verdict.findings, device, resolved))
    return verdict


def _with_fixes(graph: Graph, verdict: Verdict) -> list[Located]:
    """Operations that are alike share their findings, so each of those is matched once."""
    analysis = verdict.analysis
    unsound = {each[0] for each in verdict.findings if leaves_no_meaning(analysis, *each)}
    matched: dict[Hashable, Finding] = {}
    reading_values: set[Hashable] = set()
    findings = []
    for operation, finding in verdict.findings:
        if finding.rule in FIXABLE:
            has_meaning = operation not in unsound
            by_form: Hashable = (operation.form.kind, id(finding), has_meaning)
            key = by_form
            if by_form in reading_values:
                key = _with_sources(by_form, operation, analysis)
            if key not in matched:
                site = Site(operation, finding, verdict.target_of(graph, operation), analysis)
                fix = matching_fix(site, has_meaning=has_meaning)
                if site.has_read_values:
                    reading_values.add(by_form)
                    key = _with_sources(by_form, operation, analysis)
                matched[key] = finding._replace(fix=fix)
            finding = matched[key]
        findings.append((operation, finding))
    return findings


def _with_sources(key: Hashable, operation: Operation, analysis: Analysis) -> Hashable:
    return key, operation.form, *[analysis.sources[each] for each in operation.operands]


def validate_graph(
    graph: Graph,
    options: TosaValidationOptions,
    baseline: Mapping[str, int] | None = None,
    *,
    with_context: bool = False,
    witness: Witness | None = None,
) -> ValidationReport:
    verdict = judge(graph, options)
    if witness:
        verdict.findings = witness.add_findings(graph, verdict.findings)
    return report_on(graph, verdict, options, baseline, with_context=with_context)


def report_on(
    graph: Graph,
    verdict: Verdict,
    options: TosaValidationOptions,
    baseline: Mapping[str, int] | None = None,
    *,
    with_context: bool = False,
) -> ValidationReport:
    resolved = verdict.options or options.resolve()
    counts = verdict.op_counts, verdict.skipped
    return assemble(
        graph, verdict.findings, resolved, *counts, baseline or {}, with_context=with_context
    )
