"""For each fix that keeps results, small graphs that need it."""

from harness.device_samples import DEVICE_SAMPLES
from harness.graphs import chain, lists, op
from tosa_conformance import TosaValidationOptions

PLAIN = TosaValidationOptions.parse("TOSA-1.0+INT+FP+cf+8k")
SMALL_POOLS = TosaValidationOptions(
    device={
        "target": "TOSA-1.0+INT+FP+8k",
        "missing-types": ["f16"],
        "limits": [{"operators": ["avg_pool2d", "max_pool2d"], "bounds": {"kernel_x": {"max": 2}}}],
    }
)
U55 = TosaValidationOptions(device="ethos-u55")
SHORT_SUMS = TosaValidationOptions(
    device={
        "target": "TOSA-1.0+INT+8k",
        "limits": [{"operators": ["reduce_sum"], "bounds": {"axis_size": {"max": 4}}}],
    }
)

_WINDOW = lists(kernel=[2, 4], stride=[1, 1], pad=[0, 0, 1, 1])
_HIGH = "2x1x1x1x1x2x3xi32"
_CAPTURING = """
func.func @main(%c: tensor<i1>, %a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %one = "tosa.const"() <{values = dense<1> : tensor<4xi32>}> : () -> tensor<4xi32>
  %y = "tosa.cond_if"(%c) ({
    %d = tosa.sub %a, %b : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
    tosa.yield %d : tensor<4xi32>
  }, {
    tosa.yield %one : tensor<4xi32>
  }) : (tensor<i1>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}"""


def _difference(element: str, constant: str) -> str:
    type = f"4x{element}"
    return chain([type, type], ("sub", [0, 1], type), ("sub", [-1, f"{type}={constant}"], type))


def _arith(graph: str) -> str:
    return graph.replace('"tosa.const"() <{values', '"arith.constant"() <{value')


_QUANTIZED = "4x!quant.uniform<i32:f32,0.5>"
_UNCHANGEABLE = ("copy-result", "reverse-inner-axis")  # no mutant of theirs passes validation

_RESOURCE = (
    op("sub", ["2xbf16", "2xbf16=r"], "2xbf16").replace("dense<r>", "dense_resource<r>")
    + '\n{-# dialect_resources: { builtin: { r: "0x02000000803F0040" } } #-}'
)

SAMPLES = [
    *((id, graph, U55) for id, graph in DEVICE_SAMPLES if id not in _UNCHANGEABLE),
    ("split-long-axis", op("reduce_sum", ["6xi32"], "1xi32", "axis = 0 : i32"), SHORT_SUMS),
    ("storage-type", op("sub", [_QUANTIZED, _QUANTIZED], _QUANTIZED), PLAIN),
    ("inline-constant", _RESOURCE, TosaValidationOptions.parse("iree")),
    ("tosa-const", _arith(_difference("i32", "3")), PLAIN),
    (
        "fold-operand",
        chain(["4xi32"], ("cast", ["1xi32=2"], "1xi8"), ("mul", [0, 0, -1], "4xi32")),
        PLAIN,
    ),
    (
        "downgrade",
        op("matmul_t", ["1x2x3xi8", "1x4x3xi8", "1xi8=3", "1xi8=-2"], "1x2x4xi32"),
        PLAIN,
    ),
    ("downgrade", op("argmin", ["2x5xi8"], "2xi32", "axis = 1 : i32"), PLAIN),
    ("downgrade", op("row_gather", ["1x6x2xi8", "1x2xi32=[[3, 0]]", "1xi32=2"], "1x4x2xi8"), PLAIN),
    ("downgrade", op("cast", ["4xi8"], "4xf32", "input_unsigned = true"), PLAIN),
    ("isolate-region", _CAPTURING, PLAIN),
    ("pow-as-mul", op("pow", ["3xf32", "3xf32=[2.0, -3.0, 0.0]"], "3xf32"), PLAIN),
    ("narrow-i64", _difference("i64", "3"), PLAIN),
    ("narrow-f64", _difference("f64", "3.0"), PLAIN),
    ("widen-bf16", _difference("bf16", "3.0"), PLAIN),
    ("widen-f16", _difference("f16", "3.0"), SMALL_POOLS),
    ("cast-route", op("cast", ["4xi1"], "4xf32"), TosaValidationOptions.parse("TOSA-1.0+FP+8k")),
    ("cast-route", chain(["4xf32"], ("floor", [0], "4xf32"), ("cast", [-1], "4xi1")), PLAIN),
    ("other-operators", _difference("i8", "3"), PLAIN),
    ("other-operators", op("greater", ["4xi1", "4xi1"], "4xi1"), PLAIN),
    (
        "other-operators",
        op("clamp", ["4xi32"], "4xi32", "min_val = -5 : i32, max_val = 6 : i32"),
        PLAIN,
    ),
    ("other-operators", op("reduce_product", ["2x3xi32"], "2x1xi32", "axis = 1 : i32"), PLAIN),
    (
        "trim-remainder",
        op(
            "max_pool2d",
            ["1x5x4x1xi8"],
            "1x2x2x1xi8",
            lists(kernel=[2, 2], stride=[2, 2], pad=[0] * 4),
        ),
        PLAIN,
    ),
    ("split-pool", op("max_pool2d", ["1x3x5x1xi8"], "1x2x4x1xi8", _WINDOW), SMALL_POOLS),
    (
        "split-pool",
        op(
            "avg_pool2d",
            ["1x3x5x1xi8", "1xi8=3", "1xi8=-2"],
            "1x2x4x1xi8",
            f"{_WINDOW}, acc_type = i32",
        ),
        SMALL_POOLS,
    ),
    ("lower-rank", op("sub", [_HIGH, _HIGH], _HIGH), PLAIN),
    (
        "lower-rank",
        op("slice", [_HIGH, [0] * 7, [1, 1, 1, 1, 1, 2, 2]], "1x1x1x1x1x2x2xi32"),
        PLAIN,
    ),
]
