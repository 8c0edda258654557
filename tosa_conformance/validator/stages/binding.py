"""What can be said of an operation that cannot be matched to an operator's arguments."""

from __future__ import annotations

from ...dialect import spec
from ...dialect.signatures import MOST_ARGUMENTS, bind
from ...ir import Finding, Form
from ...ir.wording import counted, listed, nearest
from ..engine.call import Findings
from ..options import Target
from .data_types import check_availability
from .levels import over_limit
from .pre_release import pre_release_form
from .tensors import check_tensors


def unbound_findings(form: Form, target: Target, has_signature: bool) -> Findings | None:
    """None if the operator's rules can take the operation."""
    old_form = pre_release_form(form, has_1_0_operands=has_signature)
    return None if has_signature and not old_form else _check_unbound(form, old_form, target)


def _check_unbound(form: Form, old_form: Finding | None, target: Target) -> Findings:
    name = form.operator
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
        closest = nearest(form.operator, spec.operator_names(), likeness=0.7)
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
