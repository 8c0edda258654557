"""Everything that one TOSA operation's form and constants decide, in the order of its stages."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .. import spec
from ..graph import Constant, Finding, Form, Type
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
from .call import Call, Fact, Findings, bind, checks_of, is_read
from .data_types import check_availability, check_data_types
from .dimensions import check_dimensions
from .levels import check_limits, check_shape_values
from .pre_release import pre_release_form
from .shape_operators import fold
from .tensors import check_tensors
from .variables import declare_as_tensor


class Outcome(NamedTuple):
    findings: tuple[Finding, ...]
    fact: Fact | None = None  # about the first result
    skipped: bool = False


def operands_read(form: Form) -> tuple[int, ...]:
    """The positions of the operands whose facts the outcome depends on."""
    name = form.name.removeprefix("tosa.")
    if name not in spec.operator_names():
        return ()
    inputs = bind(spec.operator(name).inputs, len(form.operand_types)) or {}
    return tuple(index for index, each in enumerate(inputs.values()) if is_read(name, each))


def check_operation(form: Form, facts: Sequence[Fact | None], target: Target) -> Outcome:
    """`facts` are those of the operands that `operands_read` names."""
    name = form.name.removeprefix("tosa.")
    if name not in spec.operator_names():
        return Outcome(merged([*_outside_specification(form), *_unnamed_tensors(form, target)]))

    call = Call(form, spec.operator_at(name, target.version), target)
    findings = list(_check_call(call, facts))
    fact = _result_fact(call)
    if fact and fact.sizes:
        findings += check_shape_values(fact.sizes, target)
    return Outcome(merged(findings), fact, call.skipped)


def constant_fact(form: Form) -> Fact:
    """The fact about the result of tosa.const or arith.constant."""
    data = form.attributes.get("values", form.attributes.get("value"))
    fits = isinstance(data, Constant) and [data.type.shape] == [t.shape for t in form.result_types]
    return Fact(data if isinstance(data, Constant) and fits else None)


def merged(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """One finding for each cause, so that an operation never repeats itself."""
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


def _check_call(call: Call, facts: Sequence[Fact | None]) -> Findings:
    form, operator = call.form, call.operator
    inputs = bind(operator.inputs, len(form.operand_types))
    outputs = bind(operator.outputs, len(form.result_types))
    old_form = pre_release_form(form)
    if old_form or inputs is None or outputs is None:
        yield from [old_form] if old_form else _wrong_counts(call, inputs is None, outputs is None)
        yield from _unnamed_tensors(form, call.target)
        yield from check_availability(call, operator.rows, {})
        return

    call.arguments = {**inputs, **outputs}
    call.types = dict(zip(call.arguments, form.operand_types + form.result_types, strict=True))
    read = (name for name, argument in inputs.items() if is_read(call.name, argument))
    call.facts = dict(zip(read, facts, strict=True))

    yield from _region_count(call)
    yield from decode_attributes(call)
    if call.name == "variable":
        declare_as_tensor(call)
    yield from check_dimensions(call)
    wrong_rank = {n for n, type in call.types.items() if type.shape and n not in call.shapes}
    for finding in check_tensors(call.types, call.name, call.target):
        if not (wrong_rank and finding.rule == "level-rank"):
            yield finding
    yield from check_data_types(call)
    yield from _constant_operands(call)
    yield from check_limits(call)
    for check in checks_of(call.name):
        yield from check(call)


def _outside_specification(form: Form) -> Findings:
    if old_form := pre_release_form(form):
        yield old_form
    elif form.name == "tosa.apply_scale":
        yield Finding(
            "dialect-only-operator",
            "apply_scale is a step of MLIR's own lowering, and no operator of the specification",
            "Validate before TOSA is lowered, or use tosa.rescale.",
        )
    elif form.name != "tosa.yield":
        closest = nearest(form.name.removeprefix("tosa."), sorted(spec.operator_names()))
        yield Finding(
            "unknown-operator",
            "this is no operator that we know, in TOSA 1.0 or in the 1.1 draft",
            f"The nearest is tosa.{closest}. An operator of your own goes in tosa.custom; one from"
            " a newer draft needs a newer tosa-conformance.",
        )


def _unnamed_tensors(form: Form, target: Target) -> Findings:
    types: dict[str, Type] = {f"operand {i}": type for i, type in enumerate(form.operand_types)}
    types |= {f"result {i}": type for i, type in enumerate(form.result_types)}
    return check_tensors(types, form.name.removeprefix("tosa."), target)


def _wrong_counts(call: Call, of_operands: bool, of_results: bool) -> Findings:
    form, operator = call.form, call.operator
    sides = [
        (of_operands, "operand", len(form.operand_types), operator.inputs),
        (of_results, "result", len(form.result_types), operator.outputs),
    ]
    for is_wrong, noun, found, arguments in sides:
        if is_wrong:
            names = listed([argument.name for argument in arguments] or ["none"])
            yield Finding(
                "operand-count",
                f"it has {counted(found, noun)}, but {call.name} has {len(arguments)} ({names})",
                f"Give it exactly these {noun}s: {names}.",
            )


def _region_count(call: Call) -> Findings:
    found, graphs = call.form.region_count, call.operator.graphs
    if found != len(graphs):
        names = listed(graphs or ["none"])
        message = f"it has {counted(found, 'region')}, but {call.name} has {len(graphs)} ({names})"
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


def _result_fact(call: Call) -> Fact | None:
    if call.name == "const":
        return constant_fact(call.form)
    if call.name == "dim" or call.name.endswith("_shape"):
        return fold(call) if call.arguments else Fact()
    return None
