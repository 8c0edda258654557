"""Everything that one TOSA operation's form and constants decide, in the order of its stages."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .. import spec
from ..graph import Constant, Finding, Form
from ..options import Target
from ..options.names import nearest
from ..wording import counted, listed
from . import (  # noqa: F401  (each chapter registers its checks when it is imported)
    control_flow,
    data_layout,
    data_nodes,
    elementwise,
    image,
    overflow,
    reduction,
    scatter_gather,
    tensor_operators,
    type_conversion,
)
from .attributes import decode_attributes
from .call import Call, Fact, Findings, checks_of
from .data_types import check_availability, check_data_types
from .dimensions import check_dimensions
from .levels import check_limits, check_shape_values, over_limit
from .pre_release import pre_release_form
from .shape_operators import fold
from .shared import block_scaled_tensors
from .signatures import MOST_ARGUMENTS, bind, signature_of
from .tensors import check_tensors
from .variables import declare_as_tensor


class Outcome(NamedTuple):
    findings: tuple[Finding, ...]
    fact: Fact | None = None  # about the first result
    skipped: bool = False


def check_operation(form: Form, facts: Mapping[int, Fact | None], target: Target) -> Outcome:
    """`facts` are those of the operands that `operands_read` names, by position."""
    signature = signature_of(form, target.version)
    old_form = pre_release_form(form, has_1_0_operands=signature is not None)
    if signature is None or old_form:
        # Its own fault is reported here, so a constant still counts as one for its users.
        fact = _result_fact(form, None)
        return Outcome(merged(_check_unbound(form, old_form, target)), fact)

    call = Call(form, signature, facts, target)
    findings = list(_check_call(call))
    fact = _result_fact(form, call)
    if fact and fact.sizes:
        findings += check_shape_values(fact.sizes, target)
    return Outcome(merged(findings), fact, call.skipped)


def constant_fact(form: Form) -> Fact:
    """The fact about the result of tosa.const or arith.constant."""
    data = form.attributes.get("values", form.attributes.get("value"))
    results = form.result_types
    fits = isinstance(data, Constant) and len(results) == 1 and data.type.shape == results[0].shape
    return Fact(data if isinstance(data, Constant) and fits else None)


def merged(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """One finding for each cause, so that an operation never repeats itself."""
    if len(findings := tuple(findings)) < 2:
        return findings
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.cause or finding.rule, []).append(finding)
    return tuple(
        group[0]._replace(
            message="; ".join(list(dict.fromkeys(each.message for each in group))[:4]),
            hint=" ".join(list(dict.fromkeys(each.hint for each in group))[:4]),
            enable=frozenset().union(*(each.enable for each in group)),
        )
        for group in groups.values()
    )


def _check_call(call: Call) -> Findings:
    yield from _region_count(call)
    yield from decode_attributes(call)
    if call.name == "variable":
        declare_as_tensor(call)
    yield from check_dimensions(call)
    for finding in check_tensors(call.types, call.name, call.target):
        # A rank that the operator itself refuses has been reported already.
        ranked = (name for name, type in call.types.items() if type.shape)
        if finding.rule != "level-rank" or all(name in call.shapes for name in ranked):
            yield finding
    yield from check_data_types(call)
    yield from _constant_operands(call)
    yield from check_limits(call)
    for check in checks_of(call.name):
        yield from check(call)
    yield from block_scaled_tensors(call)  # last, when dynamic sizes have been worked out


def _check_unbound(form: Form, old_form: Finding | None, target: Target) -> Findings:
    """What can be said of an operation whose operands cannot be matched to arguments."""
    name = form.name.removeprefix("tosa.")
    operator = spec.operator(name) if name in spec.operator_names() else None
    if old_form:
        yield old_form
    else:
        yield from (
            _wrong_counts(form, operator, target) if operator else _outside_specification(form)
        )
    types = {f"operand {index}": type for index, type in enumerate(form.operand_types)}
    types |= {f"result {index}": type for index, type in enumerate(form.result_types)}
    yield from check_tensors(types, name, target)
    if operator:
        yield from check_availability(operator, operator.rows, {}, None, target)


def _outside_specification(form: Form) -> Findings:
    if form.name == "tosa.apply_scale":
        yield Finding(
            "dialect-only-operator",
            "apply_scale is a step of MLIR's own lowering, and no operator of the specification",
            "Validate before TOSA is lowered, or use tosa.rescale.",
        )
    elif form.name != "tosa.yield":
        closest = nearest(form.name.removeprefix("tosa."), spec.operator_names(), likeness=0.7)
        yield Finding(
            "unknown-operator",
            "this is no operator that we know, in TOSA 1.0 or in the 1.1 draft",
            (f"The nearest is tosa.{closest}. " if closest else "")
            + "An operator of your own goes in tosa.custom; one from a newer draft needs a newer"
            " tosa-conformance.",
        )


def _wrong_counts(form: Form, operator: spec.Operator, target: Target) -> Findings:
    sides = [
        ("operand", len(form.operand_types), operator.inputs),
        ("result", len(form.result_types), operator.outputs),
    ]
    for noun, found, arguments in sides:
        if bind(arguments, found) is None:
            names = listed([argument.name for argument in arguments] or ["none"])
            yield Finding(
                "operand-count",
                f"it has {counted(found, noun)}, but must have {len(arguments)} ({names})",
                f"Give it exactly these {noun}s: {names}.",
            )
        elif found > MOST_ARGUMENTS:
            what, fix = f"the number of {noun}s", "Split the list over several steps"
            yield over_limit("MAX_TENSOR_LIST_SIZE", what, found, target, fix)


def _region_count(call: Call) -> Findings:
    found, graphs = call.form.region_count, call.operator.graphs
    if found != len(graphs):
        names = listed(graphs or ["none"])
        message = f"it has {counted(found, 'region')}, but must have {len(graphs)} ({names})"
        yield Finding("operand-count", message, f"Give it exactly these regions: {names}.")


def _constant_operands(call: Call) -> Findings:
    for name, fact in call.facts.items():
        argument = call.arguments[name]
        is_constant = fact is not None and fact.compile_time
        is_lifted = not call.target.features.isdisjoint(argument.lifted_by)
        if not argument.constant or is_constant or is_lifted or call.types[name].kind == "unknown":
            continue
        source = "tosa.const_shape" if call.types[name].kind == "shape" else "tosa.const"
        lift = ", or enable the extension dynamic" if argument.lifted_by else ""
        yield Finding(
            "constant-operand",
            f"{name} must be a compile-time constant, but does not come from {source}",
            f"Feed such operands straight from a constant (canonicalize may fold them){lift}.",
            enable=frozenset(argument.lifted_by),
        )


def _result_fact(form: Form, call: Call | None) -> Fact | None:
    if form.name == "tosa.const":
        return constant_fact(form)
    if form.name == "tosa.dim" or form.name.endswith("_shape"):
        return fold(call) if call else Fact()
    return None
