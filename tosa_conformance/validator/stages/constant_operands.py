"""Operands that must be known at compile time."""

from __future__ import annotations

from ...ir import Finding
from ..engine.call import Call, Findings
from ..engine.rules import rule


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
