"""The level limits that the tables put on an operator's arguments."""

from __future__ import annotations

from ...dialect import spec
from ...dialect.analysis import shapes
from ...ir import Finding
from ...ir.findings import Excess
from ..engine.call import Call, Findings
from ..engine.rules import rule
from ..options import Target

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
            elif limit == "MAX_SHAPE_LEN" and (length := call.shape(argument.name)):
                value, advice = length[0], "Work on shorter shapes"
            if value is not None and value > limits[limit]:
                yield over_limit(limit, expression, value, call.target, advice)


@rule("const_shape", *(set(shapes.COMPUTED) - {"exp2_shape"}), values=["output"])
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
