"""What passes IREE's validation of TOSA, and then fails on its way to llvm-cpu."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from ...dialect.families import CONVOLUTIONS
from ...ir import FUNCTIONS, Finding, Graph, Located, Operation, blocks, walk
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
_FP8 = {"f8E4M3FN", "f8E5M2"}
_FIXED_SHAPES = "Export the model with fixed input shapes."
_MOST_INLINED_BYTES = 256  # IREE copies a constant of up to this size into the code that uses it


@rule(*CONVOLUTIONS, "avg_pool2d", "resize", "scatter")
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
    if call.name == "transpose_conv2d":
        yield "input", 0 if _is_decomposed(call) else 1
    if call.name == "depthwise_conv2d" and _is_decomposed(call):
        batch, *_ = call.shape_of("input") or (1,)
        if batch is None:
            yield "input", 0


def _is_decomposed(call: Call) -> bool:
    """IREE rewrites these two with reshapes, which need every size and take fewer types."""
    is_strided = max(call.attributes.get("stride", (1,))) > 1
    if call.name == "depthwise_conv2d":
        return call.known("KH", "KW") == [1, 1] and not is_strided
    return call.name == "transpose_conv2d" and is_strided


@rule("scatter")
def scatter_width(call: Call) -> Findings:
    """IREE lowers repeated indices, but its verifier refuses shapes that force them."""
    width, rows = call.known("W", "K") or (0, 0)
    if width > rows:
        message = f"W is {width}, but iree takes at most K = {rows}"
        yield Finding("device-dimension", message, "Scatter at most K rows at a time.")


@rule("cast", "matmul", "avg_pool2d", *CONVOLUTIONS, shapes=False)
def fp8_with_f16(call: Call) -> Findings:
    elements = {*map(call.element, call.types), call.attributes.get("acc_type")}
    if "f16" in elements and (fp8 := sorted(_FP8 & elements)):
        message = f"it converts between {fp8[0]} and f16, which iree cannot do"
        yield Finding("device-type", message, "Cast to f32, compute in that, and cast the result.")


@rule("avg_pool2d", *CONVOLUTIONS, shapes=False)
def integer_accumulators(call: Call) -> Findings:
    """The specification has no row, and so no accumulator, for the types that IREE adds."""
    element, accumulator = call.element("input") or "", call.attributes.get("acc_type", "i32")
    if element.startswith("i") and element == call.element("output") and accumulator != "i32":
        message = f"acc_type is {accumulator}, but iree sums {element} in i32"
        yield Finding("device-type", message, "Use acc_type = i32.")


@rule("conv2d", "depthwise_conv2d", "transpose_conv2d", values=["weight_zp"])
def sums_in_i48(call: Call) -> Findings:
    if call.element("output") != "i48":
        return
    if call.integer("weight_zp"):
        message = "weight_zp is not 0, but iree needs that where it sums in i48"
        yield Finding("device-type", message, "Quantize the weights symmetrically.")
    if _is_decomposed(call):
        message = "iree rewrites it with operators that do not take i48"
        yield Finding("device-type", message, "Write it as a conv2d, or use i8 activations.")


@rule(*CONVOLUTIONS, values=["weight"])
def weights_in_i4(call: Call) -> Findings:
    if call.element("weight") != "i4":
        return
    hint, weight = "Store the weights as i8.", call.constant("weight")
    size = weight.type.size if weight and not weight.is_splat else None
    if call.name == "transpose_conv2d" or _is_decomposed(call):
        yield Finding("device-type", "iree rewrites it with operators that do not take i4", hint)
    elif size and (size % 2 or size <= 2 * _MOST_INLINED_BYTES):
        taken = f"only in an even number above {2 * _MOST_INLINED_BYTES}"
        yield Finding("device-type", f"it has {size} i4 weights, but iree takes them {taken}", hint)


@structure_rule("tosa.cond_if", "tosa.while_loop")
def scalar_conditions(operation: Operation, scope: Scope) -> Findings:
    ends = [end for block in islice(blocks(operation), 1) for end in block.operations[-1:]]
    holders = [operation] if operation.operator == "cond_if" else ends
    for condition in (value for each in holders for value in each.operands[:1]):
        if condition.type.shape:
            message = f"its condition is {condition.type}, but iree takes only rank 0"
            yield Finding("device-rank", message, "Reshape the condition to tensor<i1>.")


@structure_rule("util.func")
def tosa_in_util_func(function: Operation, scope: Scope) -> Findings:
    if any(each.operator for each in walk([function])):
        message = "iree lowers TOSA only inside a func.func"
        yield Finding("device-operator", message, "Write it with func.func and func.return.")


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
