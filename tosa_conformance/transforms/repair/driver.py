"""From a document to its repaired result, which is validated as it was written."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import Any

from ...api.validation import Witness, judge, report_on
from ...formats import Document
from ...formats.outputs import editable, write
from ...ir import FUNCTIONS, Finding, FunctionType, Graph, Located, Location, Operation, walk
from ...ir.functions import ends_of, is_public, only_entry
from ...ir.saving import Draft
from ...validator import Verdict
from ...validator.options import Safety, TosaValidationOptions
from ...validator.specification import leaves_no_meaning
from ..fixes import FIXABLE, fix_named
from ..fixes.shapes import InputShapes
from ..rewriting.fix_pass import PassRecord
from .passes import Passes
from .result import Change, InputLimits, RepairResult


def repair_document(
    document: Document,
    options: TosaValidationOptions,
    input_shapes: InputShapes | None = None,
    safety: Safety = Safety.ASSUMING,
    inputs: Any = None,
    *,
    name: str | None = None,
    draft: Draft | None = None,
    witness: Witness | None = None,
) -> RepairResult:
    """`name` is what the report calls the result. If anything changes, `draft` gets the result."""
    document = editable(document)
    graph = document.graph()
    options = options.with_stated(graph.stated_targets.get(graph.roots[0]))
    passes = Passes(graph, options, safety)
    passes.run(input_shapes, inputs)
    limits = _input_limits(passes)
    changes = (*_signature_changes(passes), *_fix_changes(passes, limits))
    output = write(document, passes.rewriter.edits, draft)
    with output.reopened(name) as written:
        graph = written.graph()
        graph.stated_targets = {}  # the result's name does not choose its target
        verdict = judge(graph, passes.options)
        if not options.validate_function_signature:
            verdict.findings = [each for each in verdict.findings if not _is_declared_type(*each)]
        verdict.findings = list(_with_reasons(passes, graph, verdict))
        if witness:
            verdict.findings = witness.add_findings(graph, verdict.findings)
        report = report_on(graph, verdict, passes.options)
    verification = passes.verifier.verification(passes.records)
    return RepairResult(output, report, changes, verification, limits)


def _is_declared_type(operation: Operation, finding: Finding) -> bool:
    """Whether a finding is about the signature of a function that is defined elsewhere."""
    is_declaration = operation.name in FUNCTIONS and not any(operation.regions)
    return is_declaration and finding.rule not in ("function-definition", "symbol-duplicate")


def _input_limits(passes: Passes) -> InputLimits:
    if (entry := only_entry(passes.graph)) is None:
        return ()
    found = reduce(PassRecord.plus, passes.records.values(), PassRecord()).input_limits
    limits = map(found.get, ends_of(entry)[0])
    return tuple(each and (each.lowest, each.highest) for each in limits)


def _signature_changes(passes: Passes) -> Iterator[Change]:
    for function, before in passes.rewriter.edits.changed.items():
        old, new = before.form.function_type, function.form.function_type
        if function.name in FUNCTIONS and old and new and old != new:
            is_equivalent = _takes_the_same(old, new, is_public(function))
            safety = Safety.EQUIVALENT if is_equivalent else Safety.ASSUMING
            description = f"@{function.form.symbol} is now {new}; it was {old}"
            yield Change("signature", safety, description, None, 1, passes.graph.locate(function))


def _takes_the_same(old: FunctionType, new: FunctionType, has_other_callers: bool) -> bool:
    """Whether only the shapes have changed, and no caller is left out by that."""
    pairs = zip(old.inputs + old.results, new.inputs + new.results, strict=True)
    inputs = zip(old.inputs, new.inputs, strict=True)
    is_specialised = any(was.size is None and was.shape != now.shape for was, now in inputs)
    has_same_types = all(was.element == now.element for was, now in pairs)
    return has_same_types and not (is_specialised and has_other_callers)


def _fix_changes(passes: Passes, limits: InputLimits) -> Iterator[Change]:
    ranges = [f"input {i} is {each[0]:,} to {each[1]:,}" for i, each in enumerate(limits) if each]
    for id, record in passes.records.items():
        fix, assumption = fix_named(id), fix_named(id).assumption
        if record.input_limits and ranges:
            assumption = f"{assumption}, {fix.within_limits} while {' and '.join(ranges)}"
        safety = Safety.ASSUMING if record.is_assuming else fix.safety
        change = Change(
            id,
            Safety.APPROXIMATE if record.changes_results else safety,
            fix.description,
            "; ".join(filter(None, [assumption, *record.remarks])) or None,
            len(record.rewritten),
            _best_location(passes.graph, list(record.rewritten)),
        )
        if record.old_cost.work:
            change.became = record.new_cost.operations
            change.work_ratio = record.new_cost.work / record.old_cost.work
        yield change


def _best_location(graph: Graph, operations: list[Operation]) -> Location:
    """The first with a line of the user's, among the first few."""
    locations = [graph.locate(operation) for operation in operations[:32]]
    return next((each for each in locations if each.frames), locations[0])


def _with_reasons(passes: Passes, written: Graph, verdict: Verdict) -> Iterator[Located]:
    """The written graph's operations are the edited graph's, one for one."""
    twins = dict(zip(walk(written.roots), walk(passes.graph.roots), strict=False))
    fatal = {
        each[0]: each[1] for each in verdict.findings if leaves_no_meaning(verdict.analysis, *each)
    }
    for operation, finding in verdict.findings:
        if finding.fix or passes.is_error(finding):
            first = passes.broken if finding.fix else fatal.get(operation)
            if first and finding.rule in FIXABLE and first.rule != finding.rule:
                whose = "the graph's" if finding.fix else "its"
                reason = f"{whose} {first.rule} error must go first"
            else:
                reason = passes.reason_for(twins.get(operation), finding)
            finding = finding._replace(hint=f"Not mended: {reason}. {finding.hint}", fix=None)
        yield operation, finding
