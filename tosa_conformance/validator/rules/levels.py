"""What the target asks of an operator's arguments: compile-time constants, and level limits."""

from __future__ import annotations

from ...dialect import spec
from ...dialect.results import SHAPE_OPERATORS
from ...ir import Finding
from ...ir.findings import Excess
from ..call import Call, Findings
from ..options import Target
from . import rule

_RULES = {
    "MAX_KERNEL": "level-kernel",
    "MAX_NESTING": "level-nesting",
    "MAX_RANK": "level-rank",
    "MAX_SCALE": "level-scale",
    "MAX_SHAPE_LEN": "level-shape-length",
    "MAX_STRIDE": "level-stride",
    "MAX_TENSOR_LIST_SIZE": "level-list-size",
}
_ADVICE = {
    "MAX_KERNEL": "Split the operation into steps with smaller windows",
    "MAX_STRIDE": "Use a smaller stride",
    "MAX_SCALE": "Resize in several steps",
}


@rule(when=lambda call: call.signature.constants)
def constant_operands(call: Call) -> Findings:
    for name in call.signature.constants:
        argument = call.arguments[name]
        if call.is_compile_time(name) or call.types[name].kind == "unknown":
            continue
        if call.target.features.isdisjoint(argument.lifted_by):
            source = "tosa.const_shape" if call.types[name].kind == "shape" else "tosa.const"
            lift = ", or enable the extension dynamic" if argument.lifted_by else ""
            yield Finding(
                "constant-operand",
                f"{name} must be a compile-time constant, but does not come from {source}",
                f"Feed such operands straight from a constant{lift}.",
                enable=frozenset(argument.lifted_by),
                input=name,
            )


@rule(when=lambda call: call.signature.limited)
def argument_limits(call: Call) -> Findings:
    """All but the limit on rank, which `tensors` puts on every tensor."""
    limits = call.target.limits
    for argument in call.signature.limited:
        for expression, limit in argument.limits:
            value: int | None = None
            if limit in _ADVICE:
                value, advice = call.evaluate(expression), _ADVICE[limit]
            elif limit == "MAX_TENSOR_LIST_SIZE":
                expression = f"the length of {argument.name}"
                value, advice = (
                    len(call.entries(argument.name)),
                    "Split the list over several steps",
                )
            elif limit == "MAX_SHAPE_LEN" and (length := call.shape_of(argument.name)):
                value, advice = length[0], "Work on shorter shapes"
            if value is not None and value > limits[limit]:
                yield over_limit(limit, expression, value, call.target, advice)


@rule("const_shape", *(set(SHAPE_OPERATORS) - {"exp2_shape"}), values=["output"])
def shape_values(call: Call) -> Findings:
    """The domain of exp2_shape keeps its result in range."""
    target = call.target
    bits = target.limits["MAX_LOG2_SIZE"]
    for size in call.computed_sizes("output") or ():
        if size is not None and not -(1 << bits) <= size < 1 << bits:
            yield Finding(
                "level-shape-value",
                f"the shape holds {size}, but level {target.level} allows -2^{bits} to"
                f" 2^{bits} - 1 (MAX_LOG2_SIZE)",
                or_level_none("Use smaller sizes", target, helps=abs(size) >> 63 == 0),
            )
            return


def over_limit(limit: str, what: str, value: int, target: Target, advice: str) -> Finding:
    allowed = target.limits[limit]
    loosest = spec.level_limits("none")[limit]
    return Finding(
        _RULES[limit],
        f"{what} is {value}, but level {target.level} allows at most {allowed} ({limit})",
        or_level_none(advice, target, f", which allows {loosest}", helps=value <= loosest),
        excess=Excess(what, value, allowed),
    )


def or_level_none(advice: str, target: Target, detail: str = "", *, helps: bool) -> str:
    """A device's level is not the user's to choose."""
    is_open = helps and target.device is None
    return f"{advice}, or target level none{detail}." if is_open else f"{advice}."
