"""Hints for a module that is at another stage of its pipeline than TOSA."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...ir import Graph, Operation, walk
from ...ir.wording import listed

SIZES_FROM_FRONTEND = "The inputs have shapes, and sizes get lost at what is not TOSA:"

_MOST_LISTED = 12
# These hold a constant, pack values or change a type's spelling.
_GLUE = (
    *("torch.constant.", "torch.prim.List", "torch.prim.Tuple", "torch.vtensor.literal"),
    *("torch.bind_symbolic_shape", "torch.symbolic_int", "torch_c.", "arith.constant"),
    *("tfl.no_value", "tfl.pseudo_", "tf.Const", "onnx.Constant", "onnx.NoValue"),
    *("stablehlo.constant", "builtin.unrealized_conversion_cast"),
)

_ONNX = (
    "This is ONNX that has not been lowered. In torch-mlir, run"
    " torch-onnx-to-torch-backend-pipeline and then torch-backend-to-tosa-backend-pipeline."
)
_TORCH = (
    'If torch-mlir was asked for output_type="tosa", it cannot lower one of these, and its error'
    " names the first: write that with other operators. If it was not, ask for that."
)
_BY_DIALECT = {
    "onnx": "This is ONNX that has not been lowered: import the model with torch-mlir.",
    "torch": _TORCH,
    "tfl": "Convert the TFLite model to TOSA first, with tosa-converter-for-tflite.",
    "stablehlo": "Legalize it to TOSA first, with stablehlo-legalize-to-tosa.",
    "linalg": "This is past TOSA, or went round it: validate before the lowering to linalg.",
}


def towards_tosa(graph: Graph, dialects: Collection[str]) -> str:
    if "torch" in dialects and _came_from_onnx(graph):
        return _ONNX
    known = (hint for dialect, hint in _BY_DIALECT.items() if dialect in dialects)
    return next(known, "Validate right after the lowering to TOSA.")


def computes(operation: Operation) -> bool:
    return not operation.name.startswith(_GLUE)


def with_lines(graph: Graph, operations: Sequence[Operation]) -> str:
    """Each kind of operation once, with the user's line or else its place in the input."""
    firsts = {operation.name: operation for operation in reversed(operations)}
    names = list(dict.fromkeys(operation.name for operation in operations))
    described = []
    for name in names[:_MOST_LISTED]:
        location = graph.locate(firsts[name])
        place = location.source or (f"line {location.line}" if location.line else "")
        described.append(f"{name} ({place})" if place else name)
    more = len(names) - _MOST_LISTED
    return listed([*described, f"{more} more"] if more > 0 else described)


def _came_from_onnx(graph: Graph) -> bool:
    for operation in walk(graph.roots):
        if any(name.startswith("torch.onnx_meta") for name in operation.form.attributes):
            return True
        if operation.name == "torch.operator":
            return '"onnx.' in graph.locate(operation).ir
    return False
