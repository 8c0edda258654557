"""Models of a real size with shared weights, and each size at which the code takes another path."""

from functools import cache
from importlib import import_module
from pathlib import Path

import numpy
import pytest

from harness import reference_model
from harness.graphs import chain, op
from tosa_conformance import TosaValidationOptions, convert, repair, run, validate
from tosa_conformance.cli import main

CHANNELS = 3300  # which makes 10.9 MB of weights
SHIFT = 12
TARGETS = ["TOSA-1.0+INT+8k", "iree", "ethos-u55"]


def resource(array):
    return f'"0x10000000{array.tobytes().hex().upper()}"'


@cache
def twin_network(channels=CHANNELS):
    """One convolution on two inputs, and a reshape with -1; then inputs, and their result."""
    random = numpy.random.default_rng(0)
    weights = random.integers(-127, 128, (channels, channels), "int8")
    inputs = list(random.integers(-128, 128, (2, 1, 1, 1, channels), "int8"))
    image, sums = f"tensor<1x1x1x{channels}xi8>", f"tensor<1x1x1x{channels}xi32>"
    kernel = f"tensor<{channels}x1x1x{channels}xi8>"
    layers = "".join(
        f"""
  %sums{n} = "tosa.conv2d"(%x{n}, %w, %bias, %zp, %zp) <{{acc_type = i32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}}> : ({image}, {kernel}, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> {sums}
  %y{n} = "tosa.rescale"(%sums{n}, %factor, %shift, %bias, %bias) <{{input_unsigned = false, output_unsigned = false, per_channel = false, rounding_mode = #tosa.rounding_mode<SINGLE_ROUND>, scale32 = true}}> : ({sums}, tensor<1xi32>, tensor<1xi8>, tensor<1xi32>, tensor<1xi32>) -> {sums}"""
        for n in (0, 1)
    )
    text = f"""func.func @main(%x0: {image}, %x1: {image}) -> tensor<{channels}xi32> {{
  %w = "tosa.const"() <{{values = dense_resource<w> : {kernel}}}> : () -> {kernel}
  %bias = "tosa.const"() <{{values = dense<0> : tensor<1xi32>}}> : () -> tensor<1xi32>
  %zp = "tosa.const"() <{{values = dense<0> : tensor<1xi8>}}> : () -> tensor<1xi8>
  %factor = "tosa.const"() <{{values = dense<{1 << 30}> : tensor<1xi32>}}> : () -> tensor<1xi32>
  %shift = "tosa.const"() <{{values = dense<{30 + SHIFT}> : tensor<1xi8>}}> : () -> tensor<1xi8>{layers}
  %gap = "tosa.sub"(%y0, %y1) : ({sums}, {sums}) -> {sums}
  %flat = "tosa.const_shape"() <{{values = dense<-1> : tensor<1xindex>}}> : () -> !tosa.shape<1>
  %result = "tosa.reshape"(%gap, %flat) : ({sums}, !tosa.shape<1>) -> tensor<{channels}xi32>
  return %result : tensor<{channels}xi32>
}}
{{-# dialect_resources: {{builtin: {{w: {resource(weights)}}}}} #-}}
"""
    first, second = (
        (weights.astype("int32") @ each.ravel() + (1 << SHIFT - 1)) >> SHIFT for each in inputs
    )
    return text, inputs, first - second


def live(package, text):
    ir = import_module(f"{package}.ir")
    return ir.Module.parse(text, ir.Context())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The network in each format, with its inputs and its result."""
    folder, (text, inputs, result) = tmp_path_factory.mktemp("large"), twin_network()
    (folder / "model.mlir").write_text(text)
    (folder / "model.tosa").write_bytes(convert(text, "tosa"))
    with (folder / "model.mlirbc").open("wb") as file:
        live("torch_mlir", text).operation.write_bytecode(file)
    numpy.savez(folder / "inputs.npz", *inputs)
    numpy.save(folder / "expected.npy", result)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["mlir", "mlirbc", "tosa"])
def test_each_format_goes_through_each_command(suffix, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    model, data = f"model.{suffix}", "--inputs inputs.npz --expected expected.npy"
    assert Path(model).stat().st_size > 10_000_000

    def command(line):
        return main(line.split())

    assert command(f"run {model} --inputs inputs.npz -o y.npy") == 0
    assert (numpy.load("y.npy") == twin_network()[2]).all()
    for target in TARGETS:
        capsys.readouterr()
        command(f"check {model} --target {target}")
        assert "a fix is ready" in capsys.readouterr().out
        assert command(f"fix {model} -o fixed.{suffix} --target {target}") == 0
        assert "[infer-shapes]" in capsys.readouterr().out
        assert command(f"check fixed.{suffix} --target {target} -Werror {data}") == 0
    for other in ("mlir", "tosa"):
        assert command(f"convert fixed.{suffix} -o converted.{other}") == 0
        assert command(f"check converted.{other} --strict {data}") == 0


@pytest.mark.slow
@pytest.mark.parametrize("package", ["torch_mlir", "iree.compiler"])
def test_a_live_module_goes_through_each_function(package):
    text, inputs, expected = twin_network()
    module = live(package, text)
    assert (run(module, inputs).outputs[0] == expected).all()
    for options in map(TosaValidationOptions.parse, TARGETS):
        assert [cause.fix for cause in validate(module, options).causes] == ["infer-shapes"]
        fixed = repair(module, options).module
        assert not validate(fixed, options, inputs=inputs, expected=[expected]).diagnostics
    assert (run(convert(fixed, "generic"), inputs).outputs[0] == expected).all()
    assert (reference_model.run(convert(fixed, "tosa"), inputs)[0] == expected).all()


def test_a_rule_reads_a_shared_resource_of_a_live_module(ir):
    graph = chain(["2xi32", "2xi32=7"], ("intdiv", [0, 1], "2xi32"), ("add", [2, 1], "2xi32"))
    resources = f"{{-# dialect_resources: {{builtin: {{w: {resource(numpy.int32([3, 0]))}}}}} #-}}"
    module = ir.Module.parse(graph.replace("dense<7>", "dense_resource<w>") + resources)
    assert [each.rule for each in validate(module).diagnostics] == ["division-by-zero"]


@pytest.mark.slow
# Files are held up to 2 MiB, and results up to 16 MiB. Text takes two bytes for each weight.
@pytest.mark.parametrize(
    ("suffix", "channels"),
    [
        ("mlir", 1022),
        ("mlir", 1024),
        ("mlir", 2895),
        ("mlir", 2897),
        ("tosa", 1446),
        ("tosa", 1449),
        ("tosa", 4094),
        ("tosa", 4096),
    ],
)
def test_fix_on_both_sides_of_what_is_held_in_memory(suffix, channels, tmp_path, capsysbinary):
    text, inputs, expected = twin_network.__wrapped__(channels)
    model = tmp_path / f"model.{suffix}"
    model.write_bytes(convert(text, "tosa") if suffix == "tosa" else text.encode())
    assert main(["fix", str(model), "--target", "iree", "-o", "-"]) == 0
    streamed = capsysbinary.readouterr().out
    assert main(["fix", str(model), "--target", "ethos-u55", "--in-place"]) == 0
    assert model.read_bytes() == streamed
    assert validate(model, inputs=inputs, expected=[expected]).diagnostics == ()


@pytest.mark.slow
# Printed by a host; listed by us; cut from text; a list of sizes; scanned; kept once read.
@pytest.mark.parametrize("limit", [16, 32, 64, 1024, 1 << 12, 1 << 14, 1 << 16])
def test_constants_on_both_sides_of_each_limit_keep_their_values(limit, ir):
    for size in (limit - 1, limit, limit + 1):
        values = numpy.arange(size) * 1000 + 7
        constant = f'{size}xi64="0x{values.tobytes().hex()}"'
        text = chain(
            [f"{size}xi8"], ("cast", [0], f"{size}xi64"), ("add", [1, constant], f"{size}xi64")
        )
        for source in (text, ir.Module.parse(text), convert(text, "tosa")):
            fixed = repair(source).module
            for written in (fixed, convert(fixed, "generic"), convert(fixed, "tosa")):
                (result,) = run(written, [numpy.ones(size, "int8")]).outputs
                assert result.dtype == "int32" and (result == values + 1).all()


def test_more_inline_weights_than_are_printed_in_place(ir):
    rows = numpy.arange(12 * 20).reshape(12, 20)
    steps = [("add", [-1, f"20xi32={row.tolist()}"], "20xi32") for row in rows]
    module = ir.Module.parse(chain(["20xi32"], *steps))
    assert (run(module, [rows[0] * 0]).outputs[0] == rows.sum(0)).all()


@pytest.mark.parametrize("element", ["i4", "i16"])
@pytest.mark.parametrize("size", [1 << 20, (1 << 20) + 3])
def test_a_splat_is_written_in_pieces(element, size):
    graph = op("identity", [f"{size}x{element}=-3"], f"{size}x{element}")
    assert (run(convert(graph, "tosa")).outputs[0] == numpy.full(size, -3)).all()


@pytest.mark.parametrize("side", [30, 172])
def test_a_convolution_on_both_sides_of_what_is_unrolled_at_once(side):
    """Of 9 taps of 64 channels, 2^24 elements hold all at a side of 170."""
    image = numpy.random.default_rng(0).integers(-128, 128, (1, side + 2, side + 2, 64), "int8")
    operands = [f"1x{side + 2}x{side + 2}x64xi8", "1x3x3x64xi8=2", "1xi32=5", "1xi8=0", "1xi8=0"]
    attributes = "acc_type = i32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>"
    (found,) = run(op("conv2d", operands, f"1x{side}x{side}x1xi32", attributes), [image]).outputs
    windows = numpy.lib.stride_tricks.sliding_window_view(image[0].sum(-1), (3, 3))
    assert (found.squeeze() == 2 * windows.sum((2, 3)) + 5).all()
