"""What holds for every tensor, whatever its operator: its element type, size and rank."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ...dialect import ELEMENT_SINCE
from ...ir import Finding, Type, elements
from ...ir.findings import DYNAMIC, EMPTY, UNRANKED, rank_trait
from ...ir.types import is_unsigned
from ..call import Call, Findings
from ..options import Target
from . import data_types as advice
from . import rule
from .levels import or_level_none, over_limit

_EMPTY_CAUSE = "tensors have a dimension under 1"
_DYNAMIC = ("dynamic-dimension", "dimensions are dynamic")
_RANKED = "Give the graph's inputs ranked types, and infer the rest"
_RESCALE_UNSIGNED = ("ui8", "ui16", "ui32")


@rule()
def tensors(call: Call) -> Findings:
    limits = call.target.limits
    for type in call.types.values():
        if type.kind == "tensor" and not _is_plain(type, limits):
            break
    else:
        return
    for finding in check_tensors(call.types, call.name, call.target):
        # A rank that the operator itself refuses has been reported already.
        ranked = (name for name, type in call.types.items() if type.shape)
        if finding.rule != "level-rank" or all(name in call.shapes for name in ranked):
            yield finding


def check_tensors(
    types: Mapping[str, Type], operator: str, target: Target, *, at_boundary: bool = False
) -> Findings:
    """Report each fault for the first of an operation's tensors that has it."""
    findings: dict[tuple[str, str | None], Finding] = {}
    limits = target.limits
    for name, type in types.items():
        if type.kind == "tensor" and not _is_plain(type, limits):
            for finding in _check_tensor(name, type, operator, target, at_boundary):
                findings.setdefault((finding.rule, finding.cause), finding)
    if ("zero-dimension", _EMPTY_CAUSE) in findings and (dynamic := findings.pop(_DYNAMIC, None)):
        empty = findings["zero-dimension", _EMPTY_CAUSE]
        findings["zero-dimension", _EMPTY_CAUSE] = empty._replace(
            message=f"{empty.message}; {dynamic.message}",
            hint="A converter that meets a dynamic dimension may write 0 for it, which TOSA never"
            " reads as 'keep this size'. Export with static input shapes.",
        )
    return iter(findings.values())


def _is_plain(type: Type, limits: Mapping[str, int]) -> bool:
    """A quick test that most types pass, and that no type with a fault does."""
    shape = type.shape
    if shape is None or None in shape or "-" in type.text or type.element not in ELEMENT_SINCE:
        return False
    size = 8 * math.prod(shape)  # type: ignore[arg-type]
    return len(shape) <= limits["MAX_RANK"] and 0 < size < 1 << limits["MAX_LOG2_SIZE"]


def _towards_static(target: Target, at_boundary: bool) -> str:
    if target.device:
        return "Export with static input shapes."
    looser = "version 1.1.draft" if at_boundary else "version 1.1.draft or level none"
    return f"Export with static input shapes, or target {looser}."


def _check_tensor(
    name: str, type: Type, operator: str, target: Target, at_boundary: bool
) -> Findings:
    if type.element not in ELEMENT_SINCE:
        yield _foreign_element(name, type.element, operator, target)

    # Level none bounds nothing that an unknown size could exceed. A graph's boundary is fixed.
    needs_known_sizes = target.level == "8k" or at_boundary
    if type.shape is None:
        if needs_known_sizes:
            yield Finding(
                "unranked-tensor",
                f"{name} is unranked ({type}), but its rank must be known",
                or_level_none(_RANKED, target, helps=not at_boundary),
                cause="tensors are unranked",
                traits=frozenset({UNRANKED}),
            )
        return

    known = [size for size in type.shape if size is not None]
    if len(known) < len(type.shape) and needs_known_sizes and target.version == "1.0":
        yield Finding(
            "dynamic-dimension",
            f"{name} has a dynamic dimension ({type}), but TOSA 1.0 needs static sizes here",
            _towards_static(target, at_boundary),
            cause="dimensions are dynamic",
            traits=frozenset({DYNAMIC}),
        )
    if min(known, default=1) < 1:
        yield Finding(
            "zero-dimension",
            f"{name} has a dimension of {min(known)} ({type}), but each must be at least 1",
            "TOSA has no empty tensors: remove this one and the operations that only pass it on.",
            cause=_EMPTY_CAUSE,
            traits=frozenset({EMPTY}),
        )
        return

    limits = target.limits
    if len(type.shape) > limits["MAX_RANK"]:
        rank, how = len(type.shape), "Merge neighbouring dimensions with a reshape"
        yield over_limit("MAX_RANK", f"the rank of {name}", rank, target, how)._replace(
            cause=f"tensors have a rank above level {target.level}'s {limits['MAX_RANK']}",
            traits=frozenset({rank_trait(rank)}),
        )
    size = math.prod(known) * elements.byte_width(type.element)
    if size >> limits["MAX_LOG2_SIZE"]:
        taken = f"{size:,}" if size >> 128 == 0 else f"over 2^{size.bit_length() - 1}"
        yield Finding(
            "level-tensor-size",
            f"{name} takes {taken} bytes, but level {target.level} allows at most"
            f" 2^{limits['MAX_LOG2_SIZE']} - 1 (MAX_LOG2_SIZE)",
            or_level_none("Split the tensor", target, helps=not size >> 63),
            cause=f"tensors are too large for level {target.level}",
        )


def _keeping_unsigned(element: str) -> str:
    """Dropping the sign from the type alone would turn the upper half of the values negative."""
    if (bits := elements.bit_width(element)) >= 32:
        return "Use i32, if the values stay below 2^31."
    mask = (1 << bits) - 1
    return f"Take the bits as i{bits}, cast them to i32, and use bitwise_and with {mask:,}."


def _foreign_element(name: str, element: str, operator: str, target: Target) -> Finding:
    """The operator is "" at a function's edge, where a rescale may be what takes the value."""
    traits = frozenset({element})
    if operator in ("rescale", "") and element in _RESCALE_UNSIGNED:
        return Finding(
            "unsigned-type",
            f"{name} is {element}, but the specification's integers are signless",
            f"Use {element[1:]}, which only a rescale reads or writes as unsigned, with"
            " input_unsigned or output_unsigned.",
            cause="unsigned types stand in for a rescale's flags",
            traits=traits,
        )
    if element.startswith("!quant"):
        cause = "quantized types are not TOSA element types"
        hint = "Use the storage type, with scales and zero points as operands of the operators."
    elif is_unsigned(element):
        cause = f"{element} is not a TOSA element type"
        hint = _keeping_unsigned(element)
    else:
        cause = f"{element} is not a TOSA element type"
        hint = advice.replace_element(element, target)
    message = f"{name} has the element type {element}, which no TOSA profile or extension has"
    return Finding("element-type", message, hint, cause, traits, elements=(element,))
