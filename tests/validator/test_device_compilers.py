"""Limits that only a compiler's source or behaviour shows, held to that compiler."""

import json
import subprocess
import sys
from contextlib import nullcontext

import numpy
import pytest
from iree.compiler import CompilerToolError, compile_str
from torch_mlir import ir

from harness import vela
from harness.device_samples import PLAIN_WINDOW, convolution, weights
from harness.graphs import BRANCH, VARIABLE, chain, lists, op
from harness.reference_model import serialized
from tosa_conformance import TosaValidationOptions, convert, repair, validate
from tosa_conformance.formats import opened
from tosa_conformance.formats.flatbuffer import encoder
from tosa_conformance.formats.flatbuffer.decoder import Span
from tosa_conformance.formats.flatbuffer.writer import rewrite_flatbuffer

LONG_STRIDE = PLAIN_WINDOW | {"stride": [4, 4]}


def transposed(sizes, perms, element="i8"):
    before, after = ("x".join(map(str, each)) for each in (sizes, [sizes[n] for n in perms]))
    attribute = f"perms = array<i32: {str(perms)[1:-1]}>"
    return op("transpose", [f"{before}x{element}"], f"{after}x{element}", attribute)


def padded_convolution(zero_point):
    pad = ("pad", [0, [0, 0, 1, 1, 1, 1, 0, 0], f"1xi8={zero_point}"], "1x11x11x1xi8")
    step = convolution(
        "conv2d", weights("1x3x3x1"), "1x3x3x1", source=-1, zero_point=zero_point, **LONG_STRIDE
    )
    return chain(["1x9x9x1xi8"], pad, step)


def behind(name, operands, attributes=""):
    weight = (name, operands, "2x1x1x2xi8", attributes)
    return chain(["1x2x2x2xi8"], weight, convolution("conv2d", 1, "1x2x2x2", **PLAIN_WINDOW))


def multiplied(size):
    return chain(
        [f"1x{size}x{size}x2xi8"],
        convolution("depthwise_conv2d", weights("1x1x2x2"), f"1x{size}x{size}x4", **PLAIN_WINDOW),
    )


def cropped(top, bottom, stride):
    window = {"out_pad": [top, bottom, 0, 0], "stride": [stride, 1]}
    result = f"1x{4 + top + bottom}x3x2"
    return chain(
        ["1x1x3x2xi8"], convolution("transpose_conv2d", weights("2x4x1x2"), result, **window)
    )


@pytest.mark.parametrize(
    ("device", "graph", "rule"),
    [
        ("ethos-u55", transposed([1, 2, 16, 96, 96], [0, 2, 1, 3, 4]), "device-dimension"),
        ("ethos-u55", transposed([1, 300, 300, 2], [0, 3, 1, 2]), None),
        ("ethos-u55", transposed([2, 2, 17000], [1, 0, 2], "i32"), "device-dimension"),
        ("ethos-u55", transposed([2, 2, 17000], [1, 0, 2]), None),
        ("ethos-u55", multiplied(300), "device-dimension"),
        ("ethos-u55", multiplied(30), None),
        ("ethos-u55", padded_convolution(0), "device-stride"),
        ("ethos-u55", padded_convolution(7), None),
        (
            "ethos-u55",
            behind("slice", [weights("3x1x1x2"), [0] * 4, [2, 1, 1, 2]]),
            "device-constant",
        ),
        ("ethos-u55", behind("reshape", [weights("4"), [2, 1, 1, 2]]), None),
        ("ethos-u85", behind("slice", [weights("3x1x1x2"), [0] * 4, [2, 1, 1, 2]]), None),
        ("ethos-u55", chain(["4xi32"], ("intdiv", [0, 0], "4xi32"), ("abs", [0], "4xi32")), None),
        ("ethos-u55", VARIABLE, None),
        ("ethos-u85", chain(["4xi8"], results=(0,)), "device-result"),
        ("ethos-u85", "func.func @main(%x: tensor<4xi32>) {\nreturn\n}", "device-result"),
        ("ethos-u85", cropped(0, -2, stride=3), "device-stride"),
        ("ethos-u85", cropped(-1, 0, stride=4), "device-stride"),
        ("ethos-u85", cropped(-1, 0, stride=5), None),
        ("ethos-u85", cropped(0, -1, stride=3), None),
        ("ethos-u85", BRANCH, None),
        ("ethos-u85", BRANCH.replace("yield %s", "yield %b"), "device-result"),
        (
            "ethos-u85",
            chain(
                ["1x1x1x70000xi8"],
                convolution("conv2d", "1x1x1x70000xi8=1", "1x1x1x1", **PLAIN_WINDOW),
            ),
            "device-dimension",
        ),
    ],
)
def test_our_verdict_is_velas(device, graph, rule):
    errors = validate(graph, TosaValidationOptions(device=device)).errors
    assert [each.rule for each in errors] == [rule] * bool(rule)
    assert vela.compiles(convert(graph, "tosa"), device) is (rule is None)


def assert_convert_mends(file):
    options = TosaValidationOptions(device="ethos-u85")
    (error,) = validate(file, options).errors
    assert (error.rule, "convert" in error.hint) == ("device-file", True)
    assert not vela.compiles(file, "ethos-u85")
    assert validate(convert(file, "tosa"), options).ok
    assert vela.compiles(convert(file, "tosa"), "ethos-u85")


def test_vela_cannot_find_the_nested_graphs_of_tosa_translate():
    assert_convert_mends(serialized(BRANCH))


def test_vela_cannot_read_data_behind_the_flatbuffer(monkeypatch):
    with monkeypatch.context() as small_limit:
        small_limit.setattr(encoder, "_MOST_DATA_INSIDE", 0)
        file = convert(op("add", ["400xi32", f"400xi32={list(range(400))}"], "400xi32"), "tosa")
    assert_convert_mends(file)


def ending_in(name):
    return chain(["2xf32"], ("abs", [0], "2xf32"), ("exp", [-1], "2xf32")).replace("tosa.exp", name)


def pooled(image, zero_point="1xf32=0.0"):
    window = lists(kernel=[1, 2], stride=[1, 1], pad=[0, 0, 0, 1])
    return op("avg_pool2d", [image, zero_point, "1xf32=0.0"], image, f"{window}, acc_type = f32")


def pointwise(image, weight, sums, channels=2, zero_point=0, accumulator=None):
    taps = [[[[n % 7 for n in range(channels)]]]]
    operands = [f"1x2x2x{channels}x{image}", f"1x1x1x{channels}x{weight}={taps}", f"1x{sums}=1"]
    operands += [f"1x{image}=0", f"1x{weight}={zero_point}"]
    attributes = f"{lists(**PLAIN_WINDOW)}, acc_type = {accumulator or sums}"
    return op("conv2d", operands, f"1x2x2x1x{sums}", attributes)


_IN_UTIL_FUNC = """util.func public @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = tosa.abs %x : (tensor<2xf32>) -> tensor<2xf32>
  util.return %y : tensor<2xf32>
}"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("graph", "rule"),
    [
        (pointwise("i32", "i32", "i32"), None),
        (pointwise("i32", "i32", "i32", accumulator="f32"), "device-type"),
        (pointwise("i8", "i4", "i32", channels=512), "device-type"),
        (pointwise("i8", "i4", "i32", channels=514), None),
        (pointwise("i16", "i8", "i48", zero_point=3), "device-type"),
        (op("cast", ["4xf8E5M2"], "4xf16"), "device-type"),
        (transposed([2, 3], [1, 0], "f64"), None),
        (BRANCH.replace("tensor<i1>", "tensor<1xi1>"), "device-rank"),
        (_IN_UTIL_FUNC, "device-operator"),
        (pooled("?x2x2x1xf32"), None),
        (pooled("1x?x2x1xf32"), "device-shape"),
        (pooled("1x2x2x1xf32", "1xf32"), "device-constant"),
        (op("negate", ["2xi8", "1xi8", "1xi8"], "2xi8"), None),
        (op("abs", ["*xf32"], "*xf32"), "device-shape"),
        (ending_in("math.absf"), None),
        ("func.func private @clock() -> f32\n" + op("abs", ["2xf32"], "2xf32"), None),
        ("func.func private @clock() -> f64\n" + op("abs", ["2xf32"], "2xf32"), "device-type"),
        (ending_in("tfl.relu"), "device-operator"),
        (
            op(
                "custom",
                ["2xf32"],
                "2xf32",
                'operator_name = "a", domain_name = "b", implementation_attrs = ""',
            ),
            "device-operator",
        ),
    ],
)
def test_our_verdict_is_iree_compiles(graph, rule):
    errors = validate(graph, TosaValidationOptions.parse("iree")).errors
    assert [each.rule for each in errors] == [rule] * bool(rule)
    if rule is None:
        assert compile_str(graph, target_backends=["llvm-cpu"])
    else:
        with pytest.raises(CompilerToolError):
            compile_str(graph, target_backends=["llvm-cpu"])


def test_debug_json_serves_only_the_partition_that_it_is_of(tmp_path):
    def dump(tag, *steps):
        path = tmp_path / f"output_tag{tag}_TOSA-1.0+INT+u55.tosa"
        path.write_bytes(convert(chain(["4xi32"], *steps), "tosa"))
        return path

    def source(path):
        return validate(path, TosaValidationOptions.parse("auto")).errors[0].location.source

    division = ("intdiv", [0, 0], "4xi32")
    first, last = dump(0, division, ("abs", [-1], "4xi32")), dump(1, division)
    stack = {"stack_trace": ['File "C:\\models\\net.py", line 16, in forward']}
    event = {"aten_info": {}, "tosa_info": {"node_name": "v1"}, "torch_info": stack}
    (tmp_path / "debug.json").write_text(json.dumps([event]))
    assert (source(first), source(last)) == ("", "C:\\models\\net.py:16")
    twin = dump(2, division)
    assert (source(last), source(twin)) == ("", "")


@pytest.mark.parametrize("unused", ["4xi64", "*xi32", "1x1x1x1x1x1x2xi8", "4xbf16", "?xi32"])
def test_vela_reads_unused_inputs_too(unused):
    graph = chain(["4xi32", unused], ("abs", [0], "4xi32"))
    options = TosaValidationOptions(device="ethos-u55")
    assert validate(graph, options).ok == vela.compiles(convert(graph, "tosa"), "ethos-u55")
    if "*" not in unused:
        result = repair(graph, options)
        assert result.ok and vela.compiles(convert(result.module, "tosa"), "ethos-u55")


@pytest.mark.parametrize("has_data", [False, True])
def test_a_blocks_input_with_data_may_be_its_result(has_data):
    graph = chain(["4xi32"], ("abs", [0], "4xi32"), results=(1, 0))
    with opened(convert(graph, "tosa")) as document:
        (block,) = document.record["regions"][0]["blocks"]
        if has_data:  # any 16 bytes of the file will do
            block["tensors"][0]["data"] = Span(0, 16)
        file = b"".join(rewrite_flatbuffer(document))
    assert validate(file, TosaValidationOptions(device="ethos-u85")).ok == has_data
    assert vela.compiles(file, "ethos-u85") == has_data


@pytest.mark.slow
@pytest.mark.parametrize(
    ("element", "size", "compiles"),
    [("bf16", 128, False), ("bf16", 129, True), ("f8E5M2", 256, True), ("f8E5M2", 257, False)],
)
@pytest.mark.parametrize("is_live", [False, True])
def test_resources_that_iree_compiles_only_inline(element, size, compiles, is_live):
    data = bytes(n % 60 for n in range(size * (2 if element == "bf16" else 1))).hex()
    floats, iree = f"{size}xf32", TosaValidationOptions.parse("iree")
    graph = chain([floats], ("cast", [f"{size}x{element}=r"], floats), ("add", [0, 1], floats))
    graph = graph.replace("dense<r>", "dense_resource<r>")
    graph += f'\n{{-# dialect_resources: {{ builtin: {{ r: "0x08000000{data}" }} }} #-}}'
    module = ir.Module.parse(graph, ir.Context()) if is_live else graph
    assert validate(module, iree).ok == compiles
    if not compiles:
        with pytest.raises(CompilerToolError):
            compile_str(graph, target_backends=["llvm-cpu"])
    result = repair(module, iree)
    assert [change.fix for change in result.changes] == ["inline-constant"] * (not compiles)
    assert result.ok
    assert compile_str(convert(result.module, "generic"), target_backends=["llvm-cpu"])


@pytest.mark.parametrize(("rows", "is_taken"), [(4, True), (1, False)])
def test_iree_takes_repeated_indices_unless_the_shapes_force_them(rows, is_taken):
    from iree.compiler import CompilerToolError, compile_str

    graph = op("scatter", [f"1x{rows}x1xf32", "1x2xi32=0", "1x2x1xf32"], f"1x{rows}x1xf32")
    assert validate(graph, TosaValidationOptions.parse("iree")).ok == is_taken
    with nullcontext() if is_taken else pytest.raises(CompilerToolError):
        compile_str(graph, input_type="tosa", target_backends=["vmvx"])


@pytest.mark.parametrize(
    ("second", "compiled", "size"), [("other", "first", 2), ("main", "main", 3)]
)
def test_the_function_that_vela_leaves_out_gets_a_warning(second, compiled, size, tmp_path):
    graph = "".join(
        op("add", [type, type], type).replace("@main", f"@{name}")
        for name, type in (("first", "2xi32"), (second, "3xi32"))
    )
    (tmp_path / "two.tosa").write_bytes(convert(graph, "tosa"))
    for source in (graph, tmp_path / "two.tosa"):
        (warning,) = validate(source, TosaValidationOptions.parse("ethos-u55")).diagnostics
        assert f"Vela compiles only @{compiled}," in warning.message
    command = [
        sys.executable,
        "-m",
        "ethosu.vela",
        *vela.arguments(tmp_path / "two.tosa", "ethos-u55"),
    ]
    subprocess.run(command, check=True, capture_output=True)
    (program,) = tmp_path.glob("*.npz")
    with numpy.load(program) as contents:
        assert contents["output_shape"].prod() == size
