"""What passes IREE's validation of TOSA, and then fails on its way to llvm-cpu."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...dialect.families import CONVOLUTIONS
from ...ir import FUNCTIONS, Finding, Graph, Located, Operation
from ...ir.findings import DYNAMIC, UNRANKED
from ..call import Call, Findings
from ..rules import Scope, rule, structure_rule

# Those of `iree-opt --show-dialects` that a frontend may leave in a graph.
_DIALECTS = (
    *("affine", "arith", "bufferization", "builtin", "cf", "check", "chlo", "complex", "flow"),
    *("func", "hal", "iree_encoding", "iree_linalg_ext", "iree_tensor_ext", "linalg", "math"),
    *("memref", "ml_program", "quant", "scf", "shape", "stablehlo", "stream", "tensor"),
    *("tm_tensor", "torch", "torch_c", "tosa", "ub", "util", "vector", "vhlo"),
)
_FIXED_SHAPES = "Export the model with fixed input shapes."
_MOST_INLINED_BYTES = 256  # IREE copies a constant of up to this size into the code that uses it


@rule(
    *(*CONVOLUTIONS, "avg_pool2d", "resize", "scatter"),
)
def static_dimensions(call: Call) -> Findings:
    for name, first_axis in _static_from(call):
        if None in (call.shape_of(name) or ())[first_axis:]:
            where = "only in the batch" if first_axis else "in no dimension"
            yield Finding(
                "device-shape",
                f"{name} is {call.types[name]}, but iree takes a dynamic size there {where}",
                _FIXED_SHAPES,
                traits=frozenset({DYNAMIC}),
            )


def _static_from(call: Call) -> Iterator[tuple[str, int]]:
    """Inputs, each with the first axis that must be static."""
    if call.name == "scatter":
        yield "values_in", 0
    if call.name in ("avg_pool2d", "resize"):
        yield "input", 1
    if call.name in CONVOLUTIONS:
        yield from (("weight", 0), ("bias", 0))
    # IREE rewrites these two with reshapes, which need every size.
    is_strided = max(call.attributes.get("stride", (1,))) > 1
    if call.name == "transpose_conv2d":
        yield "input", 0 if is_strided else 1
    if call.name == "depthwise_conv2d" and call.known("KH", "KW") == [1, 1] and not is_strided:
        batch, *_ = call.shape_of("input") or (1,)
        if batch is None:
            yield "input", 0


@rule("scatter")
def scatter_width(call: Call) -> Findings:
    """IREE lowers repeated indices, but its verifier refuses shapes that force them."""
    width, rows = call.known("W", "K") or (0, 0)
    if width > rows:
        message = f"W is {width}, but iree takes at most K = {rows}"
        yield Finding("device-dimension", message, "Scatter at most K rows at a time.")


@structure_rule(*FUNCTIONS)
def signature_types(function: Operation, scope: Scope) -> Findings:
    if signature := function.form.function_type:
        for type in signature.inputs + signature.results:
            if type.is_unranked:
                yield Finding(
                    "device-shape",
                    f"its signature has {type}, but iree takes no unranked tensor",
                    _FIXED_SHAPES,
                    traits=frozenset({UNRANKED}),
                )
            elif type.element == "f64" and not any(function.regions):
                message = f"it is external and has {type}, but iree computes f64 in f32"
                yield Finding("device-type", message, "Declare it with f32.")


@structure_rule("tosa.const")
def resources(constant: Operation, scope: Scope) -> Findings:
    """IREE emulates bf16 in its code, and packs fp8 beside it. Neither step reads a resource."""
    data = constant.form.data
    if not (data and data.is_resource):
        return
    element, size = data.type.element, data.type.size or 0
    is_emulated = element == "bf16" and 2 * size <= _MOST_INLINED_BYTES
    is_packed = element.startswith("f8") and size > _MOST_INLINED_BYTES
    if (is_emulated or is_packed) and not data.is_missing:
        yield Finding(
            "device-constant",
            f"its data is a dense_resource, but iree compiles a {data.type} only if it is inline",
            "Write it as dense<...>.",
            cause=f"iree cannot compile these resources of {element}",
        )


def review(graph: Graph, findings: Sequence[Located]) -> Iterator[Located]:
    """An operation of another dialect is an error if IREE lacks that dialect."""
    for operation, finding in findings:
        dialect = operation.name.partition(".")[0]
        if finding.rule == "foreign-operation" and dialect not in _DIALECTS:
            message = f"iree does not have the dialect {dialect}"
            finding = Finding("device-operator", message, "Lower it to TOSA first.", message)
        yield operation, finding
