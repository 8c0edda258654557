"""Fixes for what has no meaning in TOSA 1.0 yet: old operators, annotated types, unequal ranks."""

import subprocess
from pathlib import Path

import numpy
import pytest
from torch_mlir import ir

from harness.device_samples import PLAIN_WINDOW, RESCALE, convolution, rescaled_from_i48, weights
from harness.graphs import chain, lists, op
from harness.peers import TOSA_OPT
from harness.repairs import assert_computes
from tosa_conformance import TosaInputError, TosaValidationOptions, convert, repair, run, validate

TARGET = TosaValidationOptions.parse("TOSA-1.0+INT+FP+int16+doubleround+var+8k")
X = numpy.arange(-3, 3).reshape(2, 3)
IMAGE = numpy.arange(4).reshape(1, 2, 2, 1)
QUANTIZED = "!quant.uniform<i8:f32,0.05:-4>"


def old(*arguments):
    return op(*arguments).replace("{values =", "{value =")


def upgraded(graph, fix="upgrade"):
    assert fix in [cause.fix for cause in validate(graph, TARGET).causes]
    result = repair(graph, TARGET)
    assert result.ok, result
    text = convert(result.module, "generic")
    subprocess.run([TOSA_OPT], input=text, check=True, capture_output=True)
    return text.decode()


@pytest.mark.parametrize(
    ("graph", "given", "expected"),
    [
        (old("reshape", ["2x3xi8"], "6xi8", "new_shape = [-1]"), X, X),
        (
            old("slice", ["2x3xi8"], "1x2xi8", "start = [1, 1], size = array<i64: 1, 2>"),
            X,
            X[1:, 1:],
        ),
        (old("tile", ["2x3xi8"], "2x6xi8", "multiples = [1, 2]"), X, numpy.tile(X, 2)),
        (old("transpose", ["2x3xi8", "2xi64=[1, 0]"], "3x2xi8"), X, X.T),
        (old("div", ["2x3xi32", "1x1xi32=2"], "2x3xi32"), X, (X / 2).astype(int)),
        (old("reduce_prod", ["2x3xf32"], "1x3xf32", "axis = 0 : i64"), X, X.prod(0)),
        (old("mul", ["2x3xi32", "1x1xi32=6"], "2x3xi32", "shift = 1 : i32"), X, 3 * X),
        (
            old(
                "pad",
                ["2x3xi8", "2x2xi32=[[0, 0], [1, 0]]"],
                "2x4xi8",
                "quantization_info = #tosa.pad_quant<input_zp = 9>",
            ),
            X,
            numpy.pad(X, [(0, 0), (1, 0)], constant_values=9),
        ),
        (
            old("pad", ["2x3xf32", "2x2xi64=1", "f32=2.5"], "4x5xf32"),
            X,
            numpy.pad(X + 0.0, 1, constant_values=2.5),
        ),
        (
            old(
                "negate",
                ["2x3xi8"],
                "2x3xi8",
                "quantization_info = {input_zp = 1 : i32, output_zp = -7 : i32}",
            ),
            X,
            -X - 6,
        ),
        (
            old(
                "clamp",
                ["2x3xi8"],
                "2x3xi8",
                "min_int = 0 : i64, max_int = 2147483647 : i64, min_fp = -1.0 : f32, max_fp = 1.0 : f32",
            ),
            X,
            X.clip(0),
        ),
        (
            old("reluN", ["2x3xf32"], "2x3xf32", "max_int = 0 : i64, max_fp = 1.5 : f32"),
            X,
            X.clip(0, 1.5),
        ),
        (
            old(
                "fully_connected",
                ["2x3xi8", "1x3xi8=[[1, 2, 3]]", "1xi32=10"],
                "2x1xi32",
                "quantization_info = #tosa.conv_quant<input_zp = 1, weight_zp = -1>",
            ),
            X,
            (X - 1) @ [2, 3, 4] + 10,
        ),
        (
            old(
                "rescale",
                ["2x3xui8"],
                "2x3xi8",
                "input_zp = 200 : i32, output_zp = 0 : i32, multiplier = [1073741824 : i32], shift = [29 : i32], scale32 = true, double_round = false, per_channel = false",
            ),
            (X + 200).astype("u1").view("i1"),
            2 * X,
        ),
        (
            old(
                "max_pool2d",
                ["1x2x2x1xf32"],
                "1x1x1x1xf32",
                "kernel = [2, 2], stride = [1, 1], pad = [0, 0, 0, 0]",
            ),
            IMAGE,
            [3],
        ),
        (
            old(
                "resize",
                ["1x2x2x1xf32"],
                "1x3x3x1xf32",
                'output_size = [3, 3], stride = [0, 0], offset = [0, 0], shift = 0 : i32, stride_fp = [0.5 : f32, 0.5 : f32], offset_fp = [0.0 : f32, 0.0 : f32], mode = "BILINEAR"',
            ),
            IMAGE,
            [0, 0.5, 1, 1, 1.5, 2, 2, 2.5, 3],
        ),
        (
            old(
                "transpose_conv2d",
                ["1x2x2x1xf32", "1x2x1x1xf32=1.0", "1xf32=0.0"],
                "1x2x2x1xf32",
                "out_pad = [1, 0], stride = [1, 1], dilation = [1, 1], out_shape = [1, 2, 2, 1]",
            ),
            IMAGE,
            [2, 4, 2, 3],
        ),
    ],
)
def test_an_old_operator_computes_what_it_did(graph, given, expected):
    assert_computes(upgraded(graph), [given], expected)


def test_a_file_of_old_operators_conforms_after_repair():
    result = repair(Path(__file__).parents[1] / "samples" / "before_1_0.mlir", TARGET)
    assert result.ok, result
    subprocess.run(
        [TOSA_OPT, "--split-input-file"],
        input=convert(result.module, "generic"),
        check=True,
        capture_output=True,
    )


def test_old_variables_and_the_old_keyword_for_a_function():
    graph = """
    "tosa.variable"() {name = "v", type = tensor<2xi8>, initial_value = dense<3> : tensor<2xi8>} : () -> ()
    func @main() -> tensor<2xi8> {
      %0 = "tosa.variable.read"() {name = "v"} : () -> tensor<2xi8>
      return %0 : tensor<2xi8>
    }"""
    assert run(upgraded(graph)).outputs[0].tolist() == [3, 3]


def test_a_module_is_upgraded_whole_or_not_at_all():
    steps = [("reshape", [0], "6xi64", "new_shape = [6]"), ("maximum", [-1, -1], "6xi64")]
    blocked = chain(["2x3xi64", "1x2xi32"], *steps, ("pad", [-1, 1], "8xi64"))
    result = repair(blocked, TARGET)
    assert (result.module, result.changes) == (blocked, ())
    assert "tosa.pad at <input>:4:3 cannot be, as its operand 1 is no constant" in str(result)
    assert "must be upgraded to TOSA 1.0 first" in str(result)
    both = repair(f"{blocked}// -----\n{chain(['2x3xi64'], *steps)}", TARGET)
    assert both.module.startswith(blocked)
    assert [change.fix for change in both.changes] == ["signature", "upgrade", "narrow-i64"]


def test_the_other_fixes_follow_and_are_run():
    graph = chain(["?x3xi64"], ("reshape", [0], "?xi64", "new_shape = [-1]"))
    result = repair(graph, TARGET, input_shapes=[(2, 3)], inputs=[X])
    assert result.ok
    assert "same results on your inputs, from where the graph" in str(result.verification)


def test_old_bytecode_is_not_called_damaged(tmp_path):
    with open(tmp_path / "x.mlirbc", "wb") as file:
        ir.Module.parse(op("abs", ["2xf32"], "2xf32"), ir.Context()).operation.write_bytecode(file)
    cut = (tmp_path / "x.mlirbc").read_bytes()[:-9]
    with pytest.raises(TosaInputError, match="damaged"):
        validate(cut)
    with pytest.raises(TosaInputError, match=r"from before 1\.0.*--mlir-print-op-generic"):
        validate(cut[:9] + b"19" + cut[11:])


def test_quantized_types_become_their_storage():
    per_axis = "!quant.uniform<i8:f32:0,{0.5,0.25}>"
    graph = chain(
        [f"1x1x1x2x{QUANTIZED}"],
        (
            "conv2d",
            [0, f"2x1x1x2x{per_axis}=2", "2xi32=1", "1xi8=-4", "1xi8=0"],
            "1x1x1x2xi32",
            f"acc_type = i32, {lists(**PLAIN_WINDOW)}",
        ),
    )
    assert "input 0 is read as i8 with scale 0.05 and zero point -4" in str(repair(graph, TARGET))
    assert_computes(upgraded(graph, "storage-type"), [[1, 2]], [23, 23])
    assert not repair(graph, TARGET, safety="equivalent").changes


def test_unsigned_types_become_flags_where_nothing_else_reads_them():
    operands = [0, "1xi32=1073741824", "1xi8=30", "1xi8=-128", "1xi8=0"]
    to_unsigned = ("rescale", operands, "2xui8", RESCALE.format("false"))
    graph = chain(["2xi8"], to_unsigned, ("reverse", [-1], "2xui8", "axis = 0 : i32"))
    assert_computes(
        upgraded(graph, "storage-type"), [[-128, 100]], numpy.uint8([228, 0]).view("i1")
    )
    assert repair(graph, TARGET, inputs=[[-128, 100]]).ok
    compared = chain(["2xi8"], to_unsigned, ("reduce_max", [-1], "1xui8", "axis = 0 : i32"))
    assert "would read them as signed" in str(repair(compared, TARGET))


def test_a_narrow_bias_is_widened():
    step = convolution(
        "conv2d", weights("2x1x1x2"), "1x1x1x2", zero_point=0, element="i16", **PLAIN_WINDOW
    )
    right = chain(["1x1x1x2xi16"], step, rescaled_from_i48("1x1x1x2", shift=14))
    given = [[[[[300, -7]]]]]
    assert_computes(
        upgraded(right.replace("<2xi48>", "<2xi32>"), "widen-bias"),
        given,
        *run(right, given).outputs,
    )


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("sub", (2, 3), (3,)),
        ("sub", (), (2, 3)),
        ("matmul", (2, 2, 3), (3,)),
        ("matmul", (3,), (2, 3, 4)),
    ],
)
def test_unequal_ranks_broadcast_as_in_numpy(name, first, second):
    random = numpy.random.default_rng(0)
    inputs = [random.integers(-9, 9, shape).astype("f4") for shape in (first, second)]
    expected = (numpy.matmul if name == "matmul" else numpy.subtract)(*inputs)
    *types, result = ("".join(f"{n}x" for n in each.shape) + "f32" for each in (*inputs, expected))
    graph = op(name, types + ["1xf32=0.0"] * 2 * (name == "matmul"), result)
    assert_computes(upgraded(graph, "align-ranks"), inputs, expected)
    assert not repair(graph, TARGET, safety="equivalent").changes


def test_operators_that_a_frontend_left_are_named_with_their_lines():
    graph = """
    func.func @main(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
      %mode = torch.constant.str "nearest"
      %y = torch.aten.erfinv %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32> loc("net.py":7:1)
      %z = torch.aten.lgamma %y : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32> loc("net.py":9:1)
      return %z : !torch.vtensor<[2],f32>
    }"""
    (error,) = validate(graph).errors
    assert error.op_name == "torch.aten.erfinv"
    assert error.message.endswith("torch.aten.erfinv (net.py:7) and torch.aten.lgamma (net.py:9)")


def test_input_shapes_that_were_given_are_not_asked_for():
    steps = [("abs", [0], "?xf32"), ("unique", [-1], "?xf32"), ("exp", [-1], "?xf32")]
    graph = chain(["?xf32"], *steps).replace("tosa.unique", "tfl.unique")
    hints = [each.hint for each in repair(graph, TARGET, input_shapes=[(4,)]).report.errors]
    assert hints
    assert all("tfl.unique" in each and "input shapes" not in each for each in hints)


@pytest.mark.parametrize(("pad", "size"), [(-1, 7), (0, 8)])
def test_out_shape_gives_the_padding_of_a_dynamic_result(pad, size):
    attributes = f"out_pad = {[pad] * 4}, out_shape = [1, {size}, {size}, 1], stride = [2, 2]"
    operands = ["1x4x4x1xf32", "1x3x3x1xf32=1.0", "1xf32=0.0"]
    text = upgraded(old("transpose_conv2d", operands, "?x?x?x?xf32", attributes))
    assert run(text, [numpy.ones((1, 4, 4, 1))]).outputs[0].shape == (1, size, size, 1)


def _negated(zero_point):
    info = f"quantization_info = {{input_zp = {zero_point} : i32, output_zp = 0 : i32}}"
    return old("negate", ["1xi8"], "1xi8", info)


def test_a_zero_point_may_be_hexadecimal():
    assert_computes(upgraded(_negated("0x10")), [[20]], [-4])


def test_a_zero_point_that_does_not_fit_is_not_wrapped():
    result = repair(_negated(200), TARGET)
    assert not result.changes
    assert "200 does not fit i8" in result.report.errors[0].hint


@pytest.mark.parametrize("stride", [1.0, 2**70])
def test_a_stride_is_a_list_of_i64(stride):
    window = f"kernel = [1, 1], stride = [1, {stride}], pad = [0, 0, 0, 0]"
    result = repair(old("max_pool2d", ["1x1x1x1xf32"], "1x1x1x1xf32", window), TARGET)
    assert "its stride is no list of integers" in result.report.errors[0].hint


def test_a_positive_out_pad_that_disagrees_with_the_result_is_refused():
    """Builds of that time gave 0, 1, 2, 10, 20 or 2, 10, 20, 100, 200 for 1, 10, 100."""
    attributes = "out_pad = [0, 0, 1, 0], out_shape = [1, 1, 5, 1], stride = [1, 2]"
    operands = ["1x1x3x1xf32", "1x1x2x1xf32=[[[[1.0], [2.0]]]]", "1xf32=0.0"]
    result = repair(old("transpose_conv2d", operands, "1x1x5x1xf32", attributes), TARGET)
    assert not result.changes
    assert "builds of that time differ" in result.report.errors[0].hint
