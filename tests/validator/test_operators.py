"""The boundaries of each operator's rules, beyond the one example that each rule has."""

from dataclasses import replace

import pytest

from harness.graphs import BLOCKS, DRAFT, STRICT, broken_rules, lists, nested, op
from tosa_conformance import TosaValidationOptions, validate

ZERO = "1xf32=0.0"
NO_LEVEL = replace(STRICT, level="none")
BLOCK_32 = "block_size = #tosa.block_size<BLOCK_SIZE_32>"
BLOCK_1 = "block_size = #tosa.block_size<BLOCK_SIZE_1>"


def conv(input="1x5x5x2", weight="3x3x3x2", bias="3", output="1x3x3x3", name="conv2d", **window):
    window = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1]} | window
    if name == "transpose_conv2d":
        window = {"out_pad": window["pad"], "stride": window["stride"]}
    operands = [f"{input}xf32", f"{weight}xf32", f"{bias}xf32", ZERO, ZERO]
    return op(name, operands, f"{output}xf32", f"acc_type = f32, {lists(**window)}")


def pool(input="1x4x4x2", output="1x2x2x2", **window):
    window = {"kernel": [2, 2], "stride": [2, 2], "pad": [0] * 4} | window
    return op("max_pool2d", [f"{input}xf32"], f"{output}xf32", lists(**window))


def resize(
    scale=(2, 1), offset=0, border=0, input=3, output=5, types=("f32", "f32"), mode="BILINEAR"
):
    operands = [f"1x{input}x1x1x{types[0]}", [*scale, 1, 1], [offset, 0], [border, 0]]
    return op("resize", operands, f"1x{output}x1x1x{types[1]}", f"mode = #tosa.resize_mode<{mode}>")


def rescale(
    source="i8",
    result="i8",
    zp=(0, 0),
    factors=("1xi32=1", "1xi8=20"),
    input="2x3x",
    mode="SINGLE",
    data="",
    **flags,
):
    flags = {
        "scale32": True,
        "per_channel": False,
        "input_unsigned": False,
        "output_unsigned": False,
    } | flags
    attributes = ", ".join(f"{name} = {str(value).lower()}" for name, value in flags.items())
    operands = [input + source + data, *factors, f"1x{source}={zp[0]}", f"1x{result}={zp[1]}"]
    return op(
        "rescale",
        operands,
        input + result,
        f"{attributes}, rounding_mode = #tosa.rounding_mode<{mode}_ROUND>",
    )


def axis(number):
    return f"axis = {number} : i32"


RELEASED = [
    (conv(), []),
    (conv(output="2x3x3x3"), ["dimension-mismatch"]),
    (conv(output="1x3x3x4", bias="1"), ["dimension-mismatch"]),
    (conv(input="5x5x2"), ["rank"]),
    (conv(dilation=[2, 2], output="1x1x1x3"), []),
    (conv(dilation=[3, 2], output="1x1x1x3"), ["output-shape"]),
    (conv(dilation=[0, 1]), ["window-size"]),
    (conv(pad=[0, 0, 0, -1]), ["padding"]),
    (conv(pad=[0, 0, 0]), ["attribute"]),
    (conv(pad=[8192, 0, 0, 0], output="1x8195x3x3"), []),
    (conv(pad=[8193, 0, 0, 0], output="1x8196x3x3"), ["level-kernel"]),
    (conv(stride=[2, 2], output="1x2x2x3"), []),
    (conv(stride=[3, 2], output="1x1x2x3"), ["stride-remainder"]),
    (conv(name="depthwise_conv2d", weight="3x3x2x3", bias="6", output="1x3x3x6"), []),
    (conv(name="depthwise_conv2d", weight="3x3x2x3", bias="3", output="1x3x3x6"), ["bias-size"]),
    (conv(name="depthwise_conv2d", weight="3x3x2x3", bias="1", output="1x3x3x5"), ["dimension-mismatch"]),
    (conv(name="transpose_conv2d", pad=[-2, 0, 0, 0], output="1x5x7x3"), []),
    (conv(name="transpose_conv2d", pad=[-3, 0, 0, 0], output="1x4x7x3"), ["padding"]),
    (conv(name="transpose_conv2d", stride=[2, 1], output="1x10x7x3"), ["output-shape"]),
    (conv("1x4x5x5x2", "3x2x3x3x2", "3", "1x3x3x3x3", "conv3d", pad=[0] * 6, stride=[1] * 3, dilation=[1] * 3), []),
    (conv("1x4x5x5x2", "3x2x3x3x2", "3", "1x2x3x3x3", "conv3d", pad=[0] * 6, stride=[1] * 3, dilation=[1] * 3), ["output-shape"]),
    (pool(output="1x2x2x3"), ["dimension-mismatch"]),
    (pool(input="1x2x4x2", output="1x1x2x2", stride=[2**32 + 1, 2]), ["level-stride"]),
    (pool(kernel=[0, 2]), ["window-size"]),
    (op("matmul", ["1x2x3xi8", "1x3x4xi8", "1xi8=5", "1xi8=-5"], "1x2x4xi32"), []),
    (op("matmul", ["1x2x3xi16", "1x3x4xi16", "1xi16=0", "1xi16=1"], "1x2x4xi48"), ["zero-point"]),
    (op("matmul", ["1x2x3xf32", "1x3x4xf32", "1xf32=-0.0", ZERO], "1x2x4xf32"), []),
    (op("matmul", ["1x2x3xf32", "1x3x4xf32", "1xf32=0x7FC00000", ZERO], "1x2x4xf32"), ["zero-point"]),
    (op("matmul", ["1x2x3xf32", "2x3x4xf32", ZERO, ZERO], "2x2x4xf32"), ["dimension-mismatch"]),
    (op("matmul", ["1x2x3xf32", "1x3x4xf32", "2xf32=0.0", ZERO], "1x2x4xf32"), ["dimension-mismatch"]),
    (op("rfft2d", ["1x4x8xf32"], ["1x4x5xf32", "1x4x4xf32"]), ["dimension-mismatch"]),
    (op("argmax", ["2x3xf32"], "3xi32", axis(1)), ["output-shape"]),
    (op("argmax", ["2x3xf32"], "2xi32", axis(-1)), ["axis"]),
    (op("argmax", ["2x3xf32"], "2xi32", "axis = 1 : i64"), ["attribute"]),
    (op("argmin", ["2x3xf32"], "2xi32", axis(1)), ["version-required"]),
    (op("reduce_sum", ["2x3xf32"], "3x1xf32", axis(1)), ["output-shape"]),
    (op("reduce_sum", ["1x1x1x1x1x1x2xf32"], "1x1x1x1x1x1x1xf32", axis(6)), ["level-rank"]),
    (op("clamp", ["2xf16"], "2xf16", "min_val = 1.0001 : f16, max_val = 1.0 : f16"), []),
    (op("clamp", ["2xf32"], "2xf32", "min_val = 1.0001 : f32, max_val = 1.0 : f32"), ["clamp-range"]),
    (op("clamp", ["2xf32"], "2xf32", "min_val = 0x7FC00000 : f32, max_val = 1.0 : f32"), ["clamp-range"]),
    (op("clamp", ["2xi8"], "2xi8", "min_val = 0 : i8, max_val = 255 : i8"), ["clamp-range"]),
    (op("clamp", ["2xf32"], "2xf32", "min_val = 0 : i8, max_val = 1 : i8"), ["type-mismatch"]),
    (op("add", ["1x3xf32", "2x1xf32"], "2x3xf32"), []),
    (op("add", ["1x3xf32", "1x1xf32"], "2x3xf32"), ["output-shape"]),
    (op("add", ["2xf32", "3xf32"], "3xf32"), ["broadcast"]),
    (op("add", ["2xf64", "3xf64"], "3xf64"), ["element-type", "broadcast"]),
    (op("add", ["2x!quant.uniform<i32:f32, 0.5>", "2xi32"], "2xi32"), ["element-type"]),
    (op("add", ["2x!quant.uniform<i8:f32, 0.5>", "2xi8"], "2xi8"), ["element-type", "type-combination"]),
    (op("identity", ["2xui8"], "2xui8"), ["element-type"]),
    (op("identity", ["357913941xi48"], "357913941xi48"), []),
    (op("identity", ["357913942xi48"], "357913942xi48"), ["level-tensor-size"]),
    (op("select", ["2xi8", "2xf32", "2xf32"], "2xf32"), ["type-mismatch"]),
    (op("mul", ["2xi16", "2xi16", "1xi8=1"], "2xi32"), ["mul-shift"]),
    (op("mul", ["1xi32=2147483647", "1xi32=2", "1xi8=1"], "1xi32"), []),
    (op("mul", ["1xi32=2147483647", "1xi32=3", "1xi8=1"], "1xi32"), ["integer-overflow"]),
    (op("intdiv", ["2xi32=[-2147483648, 1]", "2xi32=[1, -1]"], "2xi32"), []),
    (op("intdiv", ["2x1xi32=[[-2147483648], [1]]", "1x2xi32=[[1, -1]]"], "2x2xi32"), ["integer-overflow"]),
    (op("abs", ["1xi32=-2147483648"], "1xi32"), ["integer-overflow"]),
    (op("arithmetic_right_shift", ["2xi16", "2xi16=[0, 15]"], "2xi16", "round = true"), []),
    (op("arithmetic_right_shift", ["2xi16", "2xi16=[-1, 15]"], "2xi16", "round = true"), ["shift-range"]),
    (op("pow", ["2xf32=[0.0, 1.0]", "2xf32=[1.0, 0.0]"], "2xf32"), []),
    (op("pow", ["2xf32=[0.0, 1.0]", "2xf32=[0.0, 1.0]"], "2xf32"), ["pow-domain"]),
    (op("pow", ["2xbf16", '2xbf16="0x803F807F"'], "2xbf16"), ["pow-domain"]),
    (op("table", ["2xi16", "512xi16=0"], "2xi32"), ["table-size"]),
    (op("negate", ["2xi32", "1xi32=0", "1xi32=1"], "2xi32"), ["zero-point"]),
    (op("concat", ["2x3xf32", "2x4xf32"], "2x7xf32", axis(1)), []),
    (op("concat", ["2x3xf32", "2x4xf32"], "3x7xf32", axis(1)), ["output-shape"]),
    (op("concat", ["2x3xf32", "1x4xf32"], "2x7xf32", axis(1)), ["dimension-mismatch"]),
    (op("concat", [], "2xf32", axis(0)), ["operand-count"]),
    (op("pad", ["2xf32", [1, -1], ZERO], "2xf32"), ["padding"]),
    (op("pad", ["2xf32", [1, 1], ZERO], "5xf32"), ["output-shape"]),
    (op("pad", ["2xf32", [1, 1, 0, 0], ZERO], "4xf32"), ["dimension-mismatch"]),
    (op("reshape", ["1xf32", []], "f32"), []),
    (op("reshape", ["6xf32", [2, 3]], "3x2xf32"), ["output-shape"]),
    (op("reshape", ["6xf32", [-1, -1]], "3x2xf32"), ["reshape-size"]),
    (op("reshape", ["6xf32", "!tosa.shape<2>"], "3x2xf32"), ["constant-operand"]),
    (op("slice", ["4xf32", [0], [0]], "1xf32"), ["slice-bounds"]),
    (op("slice", ["4xf32", [1], [-1]], "3xf32"), ["inferred-dimension"]),
    (op("tile", ["2xf32", [-1]], "4xf32"), ["output-shape"]),
    (op("transpose", ["2x3xf32"], "2x3xf32", "perms = array<i32: 1, 0>"), ["output-shape"]),
    (op("gather", ["1x4x1xf32", "1x9xi32=-1"], "1x9x1xf32"), ["index-range"]),
    (op("scatter", ["2x4x1xf32", "2x2xi32=[[0, 1], [1, 0]]", "2x2x1xf32"], "2x4x1xf32"), []),
    (op("scatter", ["1x4x1xf32", "1x2xi32=0", "1x2x1xf32"], "1x4x1xf32"), ["duplicate-index"]),
    (op("scatter", ["1x2x1xf32", "1x3xi32", "1x3x1xf32"], "1x2x1xf32"), ["duplicate-index"]),
    (resize(offset=-2, border=1, output=8), []),
    (resize(offset=-3, output=8), ["resize-parameters"]),
    (resize(border=2, output=7), ["resize-parameters"]),
    (resize(scale=(2049, 1024)), ["resize-parameters"]),
    (resize(scale=(1, 1), input=16383, output=16383), []),
    (resize(scale=(1, 1), input=16384, output=16384), ["resize-parameters"]),
    (resize(scale=(2, 3), output=2), ["stride-remainder"]),
    (resize(types=("i8", "i32")), []),
    (resize(types=("i8", "i32"), mode="NEAREST_NEIGHBOR"), ["type-combination"]),
    (rescale("i16", zp=(32768, 0), input_unsigned=True), []),
    (rescale("i16", zp=(32768, 0)), ["zero-point"]),
    (rescale("i16", zp=(1, 0), input_unsigned=True), ["zero-point"]),
    (rescale("i32", output_unsigned=True), ["rescale-flags"]),
    (rescale("i48"), ["rescale-flags"]),
    (rescale(factors=("1xi16=1", "1xi8=62"), scale32=False), []),
    (rescale(factors=("1xi16=1", "1xi8=63"), scale32=False), ["rescale-shift"]),
    (rescale(factors=("1xi16=1", "1xi8=9"), scale32=False, mode="DOUBLE"), ["rescale-flags"]),
    (rescale(factors=("1xi16=1", "1xi8=9")), ["type-mismatch"]),
    (rescale(factors=("3xi32=1", "3xi8=9"), per_channel=True), []),
    (rescale(factors=("3xi32=1", "3xi8=9")), ["dimension-mismatch"]),
    (rescale(per_channel=True), ["dimension-mismatch"]),
    (rescale(factors=("1xi32=1", "1xi8=7"), data="=63"), []),
    (rescale(factors=("1xi32=1", "1xi8=7"), data="=64"), ["integer-overflow"]),
    (op("variable", [], [], 'sym_name = ""'), ["attribute"]),
    (op("clamp", ["2xi8"], "2xi8", "min_val = -1000, max_val = 300"), ["type-mismatch"]),
    (op("clamp", ["2xi8"], "2xi8", "min_val = 200 : ui8, max_val = 100 : ui8"), ["type-mismatch"]),
    (op("mul", ["2xf32", "2xf32", "1xi8=0"], "2xf32", "shift = 0 : i8"), []),
    (op("mul", ["2xi32", "2xi32", "1xf32=0x7FC00000"], "2xi32"), ["type-mismatch"]),
    (rescale(factors=("1xf32=0x7FC00000", "1xi8=9"), data="=1"), ["type-mismatch"]),
    (op("slice", ["4x4xf32", [3, 0], [2, 2]], "2x9xf32"), ["slice-bounds", "output-shape"]),
    (op("slice", ["4xf32", [0], [-1]], "9xf32"), ["inferred-dimension", "slice-bounds"]),
    (op("custom", ["2xi64"], "2xi64", 'operator_name = "f", domain_name = "d", implementation_attrs = ""'), ["version-required"]),
]  # fmt: skip

DRAFTED = [
    (op("add", ["?x3xi64", "2x?xi64"], "2x3xi64"), []),
    (op("add", ["?x3xi64", "2x?xi64"], "2x4xi64"), ["output-shape"]),
    (conv(input="?x?x5x2", output="?x?x3x3"), []),
    (conv(input="?x?x5x2", output="?x?x4x3"), ["output-shape"]),
    (op("reshape", ["?x4xf32", [3, 2]], "3x2xf32"), ["reshape-size"]),
    (op("tile", ["?xf32", [-1]], "?xf32"), ["inferred-dimension"]),
    (op("const", [], "?xf32", "values = dense<1.0> : tensor<1xf32>"), ["output-shape"]),
    (op("rfft2d", ["1x4x?xf32"], ["1x4x4xf32", "1x4x7xf32"]), ["dimension-mismatch"]),
    (op("cast", ["33xf32"], f"?x{BLOCKS}"), ["block-size"]),
    (op("cast_to_block_scaled", ["2x?xf32"], ["2x64xf4E2M1FN", "2x1xf8E8M0FNU"], BLOCK_32), ["block-size"]),
    (op("reshape", [f"64x{BLOCKS}", [4, 16]], f"?x?x{BLOCKS}"), ["block-size"]),
    (resize(input=10000, output="?"), ["resize-parameters"]),
    (op("argmin", ["2x3xf32"], "2xi64", axis(1)), []),
    (op("matmul", ["2x1x4x5xf32", "3x5x6xf32", ZERO, ZERO], "2x3x4x6xf32"), []),
    (op("matmul", ["2x4x5xf32", "3x5x6xf32", ZERO, ZERO], "3x4x6xf32"), ["broadcast"]),
    (op("matmul_t", ["4x5xf32", "5x6xf32", ZERO, ZERO], "4x5xf32"), ["dimension-mismatch"]),
    (op("matmul_t", [f"1x4x32x{BLOCKS}", f"1x6x32x{BLOCKS}", ZERO, ZERO], "1x4x6xf32"), []),
    (op("transpose", [f"32x32x{BLOCKS}"], f"32x32x{BLOCKS}", "perms = array<i32: 1, 0>"), ["block-size"]),
    (op("slice", [f"96x{BLOCKS}", [32], [32]], f"32x{BLOCKS}"), []),
    (op("slice", [f"96x{BLOCKS}", [16], [32]], f"32x{BLOCKS}"), ["block-size"]),
    (op("gather", [f"1x4x32x{BLOCKS}", "1x2xi32"], f"1x2x32x{BLOCKS}"), []),
    (op("cast_to_block_scaled", ["2x64xf32"], ["2x64xf4E2M1FN", "2x2xf8E8M0FNU"], BLOCK_32), []),
    (op("cast_to_block_scaled", ["2x64xf32"], ["2x64xf4E2M1FN", "2x1xf8E8M0FNU"], BLOCK_32), ["block-size"]),
    (op("reshape_block_scaled", ["6xf32", [2, 3]], "2x3xf32", BLOCK_1), []),
    (op("reshape_block_scaled", ["64xf32", [2, 32]], "2x32xf32", BLOCK_32), ["block-size"]),
    (op("row_gather", ["1x4x1xf32", "1x1xi32=2", "1xi32=2"], "1x2x1xf32"), []),
    (op("row_gather", ["1x4x1xf32", "1x1xi32=3", "1xi32=2"], "1x2x1xf32"), ["index-range"]),
    (op("row_gather", ["1x4x1xf32", "1x1xi32", "1xi32=2"], "1x3x1xf32"), ["dimension-mismatch"]),
    (op("max_pool2d_adaptive", ["1x4x4x1xf32", [2, 2], [2, 2], [2, 0, 0, 0]], "1x3x2x1xf32"), ["padding"]),
    (op("exp2_shape", [[30]], "!tosa.shape<1>"), []),
    (op("exp2_shape", [[31]], "!tosa.shape<1>"), ["shape-domain"]),
    (op("mul_shape", [[65536], [32768]], "!tosa.shape<1>"), ["level-shape-value"]),
    (op("concat_shape", [[1], [2, 3]], "!tosa.shape<2>"), ["output-shape"]),
    (op("slice_shape", [[1, 2], "1xi32=1", "1xi32=2"], "!tosa.shape<2>"), ["slice-bounds"]),
    (op("assert_equal_shape", [[1, 4], [3, 4]], [], "allow_broadcast = true"), []),
]  # fmt: skip


@pytest.mark.parametrize(("graph", "expected"), RELEASED, ids=range(len(RELEASED)))
def test_released_operators(graph, expected):
    assert broken_rules(graph) == expected, graph


@pytest.mark.parametrize(("graph", "expected"), DRAFTED, ids=range(len(DRAFTED)))
def test_draft_operators(graph, expected):
    assert broken_rules(graph, DRAFT) == expected, graph


@pytest.mark.parametrize(
    ("inside", "outside", "rule"),
    [
        (op("abs", ["1x" * 32 + "f32"], "1x" * 32 + "f32"), op("abs", ["1x" * 33 + "f32"], "1x" * 33 + "f32"), "level-rank"),
        (op("identity", [f"{2**63 - 1}xi8"], "?xi8"), op("identity", [f"{2**32}x{2**32}xi8"], "?x?xi8"), "level-tensor-size"),
        (pool("1x2x4x2", "1x1x2x2", stride=[2**31 - 1, 2]), pool("1x2x4x2", "1x1x2x2", stride=[2**31, 2]), "level-stride"),
        (op("concat", ["1xi8"] * 256, "256xi8", axis(0)), op("concat", ["1xi8"] * 257, "257xi8", axis(0)), "level-list-size"),
        (nested(256), nested(257), "level-nesting"),
    ],
    ids=["rank", "size", "stride", "list", "nesting"],
)  # fmt: skip
def test_level_none_has_limits_too(inside, outside, rule):
    assert broken_rules(inside, NO_LEVEL) == []
    assert broken_rules(outside, NO_LEVEL) == [rule]


@pytest.mark.parametrize(
    ("graph", "rule"),
    [
        (op("matmul", ["1x2x3xf32", "*xf32", ZERO, ZERO], "1x7x5xf32"), "output-shape"),
        (op("pad", ["*xf32", [1, 1], ZERO], "4x4xf32"), "dimension-mismatch"),
        (op("slice", ["*xf32", [0], []], "*xf32"), "dimension-mismatch"),
        (op("tile", ["*xf32", []], "2xf32"), "dimension-mismatch"),
        (op("reverse", ["*xf32"], "2xf32", axis(1)), "axis"),
    ],
)
def test_other_arguments_can_prove_a_fault_beside_an_unranked_one(graph, rule):
    assert broken_rules(graph, replace(DRAFT, level="none")) == [rule]


@pytest.mark.parametrize(("rows", "expected"), [("6", []), ("5", ["output-shape"]), ("?", [])])
def test_folded_shapes_reach_the_rules_downstream(rows, expected):
    graph = f"""
    func.func @main(%x: tensor<3x4xf32>) {{
      %two = tosa.const_shape {{values = dense<2> : tensor<1xindex>}} : () -> !tosa.shape<1>
      %three = tosa.dim %x {{axis = 0 : i32}} : (tensor<3x4xf32>) -> !tosa.shape<1>
      %six = tosa.mul_shape %three, %two : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
      %shape = tosa.concat_shape %six, %two : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<2>
      %y = tosa.reshape %x, %shape : (tensor<3x4xf32>, !tosa.shape<2>) -> tensor<{rows}x2xf32>
      return
    }}"""
    assert broken_rules(graph, DRAFT) == expected


def test_a_copy_keeps_a_constants_values_but_is_no_constant_operand():
    graph = """
    func.func @main(%x: tensor<1xi32>) {
      %wide = arith.constant dense<64> : tensor<1xi8>
      %copy = tosa.identity %wide : (tensor<1xi8>) -> tensor<1xi8>
      %a = tosa.mul %x, %x, %wide : (tensor<1xi32>, tensor<1xi32>, tensor<1xi8>) -> tensor<1xi32>
      %b = tosa.mul %x, %x, %copy : (tensor<1xi32>, tensor<1xi32>, tensor<1xi8>) -> tensor<1xi32>
      return
    }"""
    assert broken_rules(graph) == ["mul-shift", "constant-operand", "mul-shift"]


def test_operations_that_differ_only_in_a_constant_get_their_own_verdicts():
    lines = [
        f'%c{i} = "tosa.const"() <{{values = dense<{i % 2}> : tensor<1xi32>}}> : () -> tensor<1xi32>\n'
        f"%y{i} = tosa.intdiv %x, %c{i} : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>\n"
        for i in range(5)
    ]
    report = validate(f"func.func @main(%x: tensor<1xi32>) {{\n{''.join(lines)}return\n}}", STRICT)
    assert [error.location.line for error in report.errors] == [3, 7, 11]


def test_a_rule_that_needs_elided_data_is_counted():
    graph = op("intdiv", ["4xi32", "4xi32=1"], "4xi32")
    elided = validate(graph.replace("dense<1>", "dense_resource<__elided__>"), STRICT)
    assert (elided.ok, elided.skipped_checks) == (True, 1)
    assert "not fully checked" in str(elided)
    assert validate(graph, STRICT).skipped_checks == 0


def test_waiving_type_combinations_waives_nothing_else():
    waived = TosaValidationOptions(allow_invalid_op_datatype_combinations=True)
    assert broken_rules(op("cast", ["2xf16"], "2xi1"), waived) == []
    assert broken_rules(op("cast", ["2xf64"], "2xi1"), waived) == ["element-type"]
    assert broken_rules(op("add", ["2xf16", "2xf32"], "2xf32"), waived) == ["type-mismatch"]


def test_the_hosts_name_mxfp_stands_for_the_split_extensions():
    graph = op("cast_to_block_scaled", ["32xf32"], ["32xf4E2M1FN", "1xf8E8M0FNU"], BLOCK_32)
    assert broken_rules(graph, replace(DRAFT, extensions="mxfp")) == []
    assert broken_rules(graph, replace(DRAFT, extensions="mx_common")) == ["extension-required"]


@pytest.mark.parametrize(
    ("argument", "rule"),
    [
        ("tensor<2xf64>", "element-type"),
        ("tensor<0xf32>", "zero-dimension"),
        ("tensor<?xf32>", "dynamic-dimension"),
        ("tensor<*xf32>", "unranked-tensor"),
        ("!tosa.shape<1>", "function-signature"),
    ],
)
@pytest.mark.parametrize("dialect", ["func", "util"])
def test_signatures_are_checked_only_on_request(dialect, argument, rule):
    graph = f"{dialect}.func @main(%unused: {argument}) {{ {dialect}.return }}"
    assert broken_rules(graph, NO_LEVEL) == []
    assert broken_rules(graph, replace(NO_LEVEL, validate_function_signature=True)) == [rule]
