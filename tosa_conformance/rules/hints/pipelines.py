"""Hints for a module that is at another stage of its pipeline than TOSA."""

from __future__ import annotations

from collections.abc import Collection

from ...graph import Graph, walk

_ONNX = (
    "This is ONNX that has not been lowered. In torch-mlir, run"
    " torch-onnx-to-torch-backend-pipeline and then torch-backend-to-tosa-backend-pipeline."
)
_BY_DIALECT = {
    "onnx": "This is ONNX that has not been lowered: import the model with torch-mlir.",
    "torch": 'Lower it to TOSA first: in torch-mlir, pass output_type="tosa".',
    "tfl": "Convert the TFLite model to TOSA first, with tosa-converter-for-tflite.",
    "stablehlo": "Legalize it to TOSA first, with stablehlo-legalize-to-tosa.",
    "linalg": "This is past TOSA, or went round it: validate before the lowering to linalg.",
}


def towards_tosa(graph: Graph, dialects: Collection[str]) -> str:
    if "torch" in dialects and _came_from_onnx(graph):
        return _ONNX
    known = (hint for dialect, hint in _BY_DIALECT.items() if dialect in dialects)
    return next(known, "Validate right after the lowering to TOSA.")


def _came_from_onnx(graph: Graph) -> bool:
    for operation in walk(graph.roots):
        if any(name.startswith("torch.onnx_meta") for name in operation.form.attributes):
            return True
        if operation.name == "torch.operator":
            return '"onnx.' in graph.locate(operation).ir
    return False
