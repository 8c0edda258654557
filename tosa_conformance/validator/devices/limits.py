"""The rules that read a device's table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import prod

from ...ir import Finding
from ...ir.findings import DYNAMIC, Excess, rank_trait
from ...ir.messages import listed
from ..call import Call, Findings
from ..options.device import Device, Limit
from ..rules import EVERY_INPUT, Condition, rule
from .neighbours import (
    users_of,
)

# The rule for a bound, by the beginning of the name that it is put on.
_RULE_BY_NAME = {
    "device-stride": ("stride_",),
    "device-kernel": ("kernel_", "KH", "KW", "KD", "dilation_", "pad", "out_pad_"),
    "device-axis": ("axis", "axes_", "size_before_axis", "size_after_axis"),
    "device-resize": ("scale_", "offset_", "border_"),
    "device-rank": ("rank",),
}


def device_of(call: Call) -> Device:
    assert call.target.device is not None
    return call.target.device


def tolerated(finding: Finding, why: str) -> Finding:
    """The warning that takes the place of a fault which the device lets pass."""
    return Finding("device-tolerated", f"{finding.message}; {why}", finding.hint, fix=finding.fix)


def _with_limits(field: str) -> Condition:
    return lambda call: any(getattr(each, field) for each in _limits(call))


def _limits(call: Call) -> list[Limit]:
    limits, elements = device_of(call).limits_of(call.name), set(map(call.element, call.types))
    return [limit for limit in limits if not limit.for_types or limit.for_types & elements]


def limits_in_force(call: Call) -> Iterator[tuple[Limit, str]]:
    """The limits that hold for an operation, each with the words for its condition."""
    for limit in _limits(call):
        values = {name: value_of(call, name) for name in limit.when}
        if all(value is not None and limit.when[n].admits(value) for n, value in values.items()):
            facts = [f"{name} is {value}" for name, value in values.items()]
            yield limit, f" when {listed(facts)}" if facts else ""


def _breach(call: Call, limit: Limit, rule_id: str, message: str, hint: str) -> Finding:
    if limit.enforced:
        return Finding(rule_id, message, limit.hint or hint)
    compiler = device_of(call).table.measured_against or "its compiler"
    message += f", by its documents; {compiler} does not enforce that"
    return Finding("device-documented-limit", message, limit.hint or "Test it on the device.")


@rule(shapes=False)
def operators_and_types(call: Call) -> Findings:
    device = device_of(call)
    if call.name in device.table.missing_operators:
        hint = "Leave it to the CPU, or build it from operators that the device has."
        yield Finding("device-operator", f"{device} does not have this operator", hint)
        return
    without_device = call.target._replace(device=None)
    for element in dict.fromkeys(filter(None, map(call.element, call.types))):
        # What the TOSA target lacks too has a finding already.
        if element in device.table.missing_types and without_device.has(element):
            yield Finding(
                "device-type",
                f"it has {element} tensors, which {device} does not have",
                f"Compute in a type that {device} has, or leave this part of the graph to the CPU.",
                cause=f"{device} has no {element} tensors",
                traits=frozenset({element}),
                elements=(element,),
            )


@rule()
def ranks_and_static_shapes(call: Call) -> Findings:
    """The device's limits on shapes. Those of the level have findings of their own."""
    device, target = device_of(call), call.target
    highest = device.table.max_rank or target.limits["MAX_RANK"]
    level_is_static = (target.version, target.level) == ("1.0", "8k")
    for name, type in call.types.items():
        rank = len(type.shape or ()) if type.kind == "tensor" else 0
        if highest < rank <= target.limits["MAX_RANK"]:
            yield Finding(
                "device-rank",
                f"{name} has rank {rank}, but {device} takes at most {highest}",
                "Merge neighbouring dimensions, or drop those of 1.",
                cause=f"{device} takes no rank above {highest}",
                traits=frozenset({rank_trait(rank)}),
            )
        is_static = not (type.is_dynamic or type.is_unranked)
        if device.table.static_shapes and not is_static and not level_is_static:
            yield Finding(
                "device-shape",
                f"{name} is {type}, but {device} takes only static shapes",
                "Export the model with fixed input shapes.",
                cause=f"{device} takes no dynamic shapes",
                traits=frozenset({DYNAMIC}),
            )


@rule(when=_with_limits("missing_types"))
def operator_types(call: Call) -> Findings:
    for limit, condition in limits_in_force(call):
        for name in call.types:
            if (element := call.element(name)) in limit.missing_types:
                missing = listed(sorted(limit.missing_types), "or")
                message = (
                    f"{name} is {element}, but {device_of(call)} has no {call.name} on"
                    f" {missing}{condition}"
                )
                hint = "Compute it in another type, or leave it to the CPU."
                finding = _breach(call, limit, "device-type", message, hint)
                yield finding._replace(elements=(element,))
                break


@rule(when=_with_limits("bounds"))
def bounds(call: Call) -> Findings:
    for limit, condition in limits_in_force(call):
        for name, allowed in limit.bounds.items():
            value = value_of(call, name)
            if value is None or allowed.admits(value):
                continue
            rule_ids = (id for id, starts in _RULE_BY_NAME.items() if name.startswith(starts))
            message = f"{name} is {value}, but {device_of(call)} takes {allowed}{condition}"
            hint = f"Make {name} {allowed}, or leave the operation to the CPU."
            finding = _breach(call, limit, next(rule_ids, "device-dimension"), message, hint)
            below = allowed.largest_below(value)
            yield finding._replace(excess=None if below is None else Excess(name, value, below))


@rule(when=_with_limits("constant"), values=[EVERY_INPUT])
def constant_inputs(call: Call) -> Findings:
    for limit, condition in limits_in_force(call):
        for name in (entry for input in limit.constant for entry in call.entries(input)):
            if not call.is_constant(name):
                message = (
                    f"{name} is computed at run time, but {device_of(call)} needs a"
                    f" constant{condition}"
                )
                hint = f"Make {name} a tosa.const, or leave the operation to the CPU."
                yield _breach(call, limit, "device-constant", message, hint)


@rule(when=_with_limits("followed_by"), neighbours=True)
def followers(call: Call) -> Findings:
    for limit, condition in limits_in_force(call):
        results = (key for output in call.operator.outputs for key in call.entries(output.name))
        users = {user.name for result in results for user in users_of(call, result)}
        others = sorted(users - {f"tosa.{limit.followed_by}"})
        if limit.followed_by and others:
            message = (
                f"its result goes to {listed(others)}, but {device_of(call)} needs it to go"
                f" straight into a {limit.followed_by}{condition}"
            )
            hint = f"Put a {limit.followed_by} right after it."
            yield _breach(call, limit, "device-follower", message, hint)


def value_of(call: Call, expression: str) -> int | None:
    """The value of a name such as KH, or a product such as KH*dilation_y; None if unknown."""
    return _product(_quantity(call, name) for name in expression.split("*"))


def _quantity(call: Call, name: str) -> int | None:
    if name in call.symbols:
        return call.symbols[name]
    if name == "padding":
        return max(call.attributes.get("pad", ()), default=None)
    shape = call.shape_of(next(iter(call.types), ""))
    if shape is None:
        return None
    if name in ("rank", "size", "last_size"):
        return len(shape) if name == "rank" else _product(shape if name == "size" else shape[-1:])
    axis = call.attributes.get("axis", -1)
    if not 0 <= axis < len(shape):
        return None
    return {
        "axis": axis,
        "axis_size": shape[axis],
        "axes_after": len(shape) - axis - 1,
        "size_before_axis": _product(shape[:axis]),
        "size_after_axis": _product(shape[axis + 1 :]),
    }.get(name)


def _product(factors: Iterable[int | None]) -> int | None:
    given = list(factors)
    known = [factor for factor in given if factor is not None]
    return prod(known) if len(known) == len(given) else None
