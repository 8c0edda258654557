"""Verdicts for devices, against the real Vela and IREE, and devices that users describe."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from iree.compiler import tools

from harness import devices, layers, vela
from harness.graphs import chain, op
from harness.reference_model import serialized
from tosa_conformance import TosaValidationOptions as Options
from tosa_conformance import ValidationReport, repair, validate
from tosa_conformance.adapters.iree import compile_module
from tosa_conformance.cli import main

U55 = Options.parse("ethos-u55-128")
ZERO = "1xi8=0"
NPU = """\
target = "TOSA-1.0+INT+FP+8k"
max-rank = 4
missing-operators = ["sin"]
missing-types = ["f16"]

[[limits]]
operators = ["max_pool2d"]
bounds = { kernel_y = { max = 4 }, kernel_x = { max = 4 }, "C * N" = { one-of = [1, 8] } }
"""


def rules(graph, options):
    return [each.rule for each in validate(graph, options).diagnostics]


def max_pool(size, channels=1, element="f32"):
    window = f"kernel = array<i64: {size}, {size}>, stride = array<i64: {size}, {size}>"
    types = [f"1x{size}x{size}x{channels}x{element}"], f"1x1x1x{channels}x{element}"
    return op("max_pool2d", *types, f"{window}, pad = array<i64: 0, 0, 0, 0>")


@pytest.fixture
def npu(tmp_path):
    (path := tmp_path / "npu.toml").write_text(NPU)
    return path


@pytest.mark.parametrize(
    ("text", "device"),
    [
        ("ethos-u55", "ethos-u55"),
        ("Ethos_U65-512", "ethos-u65"),
        ("ethos-u85-2048", "ethos-u85"),
        ("TOSA-1.00+INT+int16+int4+u55", "ethos-u55"),
        ("TOSA-1.00.0+INT", None),
    ],
)
def test_names(text, device):
    assert Options.parse(text).device == device


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ethos-u55-512", "MAC count"),
        ("TOSA-1.1+INT+random", "extension of ExecuTorch's"),
        ("TOSA-1.0+INT+qqq", "we know"),
    ],
)
def test_wrong_names(text, words):
    with pytest.raises(ValueError, match=words):
        Options.parse(text)


@pytest.mark.slow
@pytest.mark.parametrize("device", devices.DEVICES)
def test_random_networks_get_velas_verdict_before_and_after_repair(device):
    outcomes = {each for seed in range(40) for each in devices.outcomes(seed, device)}
    assert (
        {"both pass", "both refuse"} <= outcomes <= {"both pass", "both refuse", "mended", "left"}
    )


def test_five_blockers_in_one_run_where_vela_shows_one(tmp_path):
    net = layers.Network(Random(0), [1, 9, 9, 200])
    window = "kernel = array<i64: 2, 2>, stride = array<i64: 4, 4>, pad = array<i64: 1, 0, 1, 0>"
    net.apply("max_pool2d", [], window, [1, 3, 3, 200])
    net.apply("reverse", [], "axis = 3 : i32")
    net.apply("argmax", [], "axis = 3 : i32", [1, 3, 3], "i32")
    net.apply("intdiv", [net.constant(3, [1, 1, 1], "i32")])
    net.apply("reduce_max", [], "axis = 1 : i32", [1, 1, 3])
    (file := tmp_path / "five.tosa").write_bytes(serialized(net.text()))

    errors = validate(file, U55).errors
    assert [each.rule for each in errors] == [
        "device-stride",
        "device-axis",
        "device-axis",
        "device-operator",
        "device-type",
    ]
    assert errors[2].message == "axis_size is 200, but ethos-u55 takes at most 127"
    command = [Path(sys.executable).with_name("vela"), *vela.arguments(file, "ethos-u55")]
    assert (
        subprocess.run(command, capture_output=True, text=True).stderr.count("could not run on NPU")
        == 1
    )


def test_the_command_is_strict_for_a_device_and_flags_do_not_lift_its_limits(tmp_path):
    (file := tmp_path / "float.mlir").write_text(op("abs", ["2xf32"], "2xf32"))
    assert main(["check", str(file), "--target", "ethos-u85"]) == 1
    assert main(["check", str(file), "--target", "ethos-u85", "--profiles", "pro_int,pro_fp"]) == 1


def test_a_limit_that_only_the_documents_have_is_a_warning():
    graph = op("table", ["4xi16", "513xi16=1"], "4xi32")
    assert (rules(graph, U55), validate(graph, U55).ok) == (["device-documented-limit"], True)
    assert vela.compiles(serialized(graph), "ethos-u55")


@pytest.mark.slow
@pytest.mark.parametrize("device", ["ethos-u55", "ethos-u85"])
@pytest.mark.parametrize(
    ("graph", "shapes"),
    [
        (op("slice", ["4xi8", [1], [-1]], "3xi8"), None),
        (op("clamp", ["?x4xi8"], "?x4xi8", "min_val = 0 : i8, max_val = 5 : i8"), [(1, 4)]),
        (op("add", ["2x1x2x1x2x1x2xi32"] * 2, "2x1x2x1x2x1x2xi32"), None),
        (op("maximum", ["4xi64", "4xi64"], "4xi64"), None),
        (
            op(
                "max_pool2d",
                ["1x9000x1x1xi8"],
                "1x1x1x1xi8",
                "kernel = array<i64: 9000, 1>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>",
            ),
            None,
        ),
    ],
)
def test_vela_compiles_what_is_repaired_for_it(device, graph, shapes):
    assert not validate(graph, Options(device=device)).ok
    result = repair(graph, Options(device=device), input_shapes=shapes)
    assert result.ok, result
    assert vela.compiles(serialized(result.module), device)


def test_repair_emits_nothing_that_the_device_lacks():
    graph = op("reduce_max", ["4xi64"], "1xi64", "axis = 0 : i32")
    assert "tosa.reduce_max" in repair(graph, Options(device="ethos-u85")).report.op_counts
    on_u55 = repair(graph, U55)
    assert (on_u55.ok, "tosa.reduce_max" in on_u55.report.op_counts) == (True, False)


@pytest.mark.parametrize(
    "graph",
    [
        op("cast", ["4xf32"], "4xf32"),
        op("matmul", ["1x2x2xi32", "1x2x2xi32", "1xi32=0", "1xi32=0"], "1x2x2xi32"),
        chain(["1x4x1xf32"], ("scatter", [0, "1x2xi32=1", "1x2x1xf32=1.0"], "1x4x1xf32")),
    ],
)
def test_what_iree_takes_passes_with_a_warning(graph):
    report = validate(graph, Options.parse("iree"))
    assert (report.ok, len(report.warnings)) == (True, 1)
    assert compile_module(graph)


def test_what_iree_refuses_fails():
    graph = op("cast", ["4xf16"], "4xbf16")
    assert not validate(graph, Options.parse("iree")).ok
    with pytest.raises(tools.CompilerToolError):
        tools.compile_str(graph, input_type="tosa", target_backends=["llvm-cpu"])


def test_vgf_says_what_it_does_not_check():
    report = validate(op("abs", ["2xbf16"], "2xbf16"), Options.parse("vgf"))
    assert report.ok
    assert "driver" in str(report)
    assert "driver" in report.to_dict()["notes"][0]


def test_a_users_device(npu):
    options = Options(device=npu)
    assert options == Options.parse(str(npu))
    assert rules(op("sin", ["2xf32"], "2xf32"), options) == ["device-operator"]
    assert rules(op("abs", ["2xf16"], "2xf16"), options) == ["device-type"]
    assert rules(op("abs", ["2x2x2x2x2xf32"], "2x2x2x2x2xf32"), options) == ["device-rank"]
    assert rules(max_pool(4, 8), options) == []
    (error,) = validate(max_pool(4, 3), options).errors
    assert error.message == "C*N is 3, but npu takes 1 or 8"
    assert options != replace(options, device={"name": "npu", "target": "TOSA-1.0+INT+FP+8k"})


@pytest.mark.parametrize(
    "graph",
    [max_pool(16), op("abs", ["2xf16"], "2xf16"), op("abs", ["2x2x2x2x2xf32"], "2x2x2x2x2xf32")],
)
def test_fixes_serve_a_users_device(npu, graph):
    result = repair(graph, Options(device=npu))
    assert result.changes
    assert result.ok, result


def test_a_device_extends_a_built_in_one(npu):
    npu.write_text('extends = "ethos-u55"\nmissing_operators = ["tosa.reverse"]\n')
    assert "device-operator" in rules(
        op("reverse", ["2x2xi8"], "2x2xi8", "axis = 0 : i32"), Options(device=npu)
    )
    assert rules(
        op("argmax", ["2x1x1x4xi8"], "2x1x1xi32", "axis = 3 : i32"), Options(device=npu)
    ) == ["device-dimension"]


def test_a_stored_report_opens_without_the_device_file(npu):
    report = validate(max_pool(16), Options(device=npu))
    npu.unlink()
    assert ValidationReport.from_dict(json.loads(json.dumps(report.to_dict()))) == report


def test_a_file_as_windows_saves_it(npu):
    clean = Options(device=npu)
    npu.write_bytes(b"\xef\xbb\xbf# \xc3\xa9\r\n" + NPU.replace("\n", "\r\n").encode())
    assert Options(device=npu) == clean
    npu.write_text(NPU, "utf-16")
    with pytest.raises(ValueError, match="save it as UTF-8"):
        Options(device=npu)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("max-rank", "max-rnak", "unknown key 'max-rnak'; did you mean 'max-rank'"),
        ("= 4\n", '= "4"\n', "max-rank is a whole number"),
        ('"sin"', '"sine"', "missing-operators: unknown operator 'sine'; did you mean 'sin'"),
        ("kernel_x", "kernal_x", "did you mean 'kernel_x'"),
        ("{ max = 4 },", "{ min = 5, max = 4 },", "bounds.kernel_y: no value"),
        ("INT+FP", "INT+FQ", "unknown profile, extension or level 'FQ'"),
        ("max-rank = 4", "format-version = 2", "this release reads 1"),
        ("[[limits]]", "[[limits]", "not valid TOML"),
    ],
)
def test_mistakes_in_a_device_file(npu, old, new, words):
    npu.write_text(NPU.replace(old, new, 1))
    with pytest.raises(ValueError, match=re.escape(words)):
        Options(device=npu)


def test_a_missing_type_is_an_error_in_relaxed_mode_too():
    options = Options(device={"extends": "iree", "missing-types": ["i64"]})
    assert [each.rule for each in validate(op("identity", ["2xi64"], "2xi64"), options).errors] == [
        "device-type"
    ]


def test_any_input_can_be_required_to_be_constant():
    options = Options(
        device={"extends": "iree", "limits": [{"operators": ["concat"], "constant": ["input1"]}]}
    )
    assert rules(op("concat", ["1xi8=1", "1xi8"], "2xi8", "axis = 0 : i32"), options) == [
        "device-constant"
    ]


def test_a_tosa_file_with_a_dynamic_batch_is_fixed_for_vela(tmp_path):
    graph = chain(
        ["?x4x4x2xi8"],
        ("reshape", [0, [-1, 32]], "?x32xi8"),
        ("slice", [-1, [0, 0], [-1, 8]], "?x8xi8"),
    )
    (file := tmp_path / "model.tosa").write_bytes(serialized(graph))
    assert (
        main(
            [
                "fix",
                str(file),
                "--in-place",
                "--target",
                "ethos-u85-256",
                "--input-shape",
                "1x4x4x2",
            ]
        )
        == 0
    )
    assert vela.compiles(file.read_bytes(), "ethos-u85")


@pytest.mark.parametrize(("depth", "fits"), [(16384, True), (16385, False)])
def test_the_depth_of_an_i32_transpose(depth, fits):
    graph = op("transpose", [f"2x3x{depth}xi32"], f"3x2x{depth}xi32", "perms = array<i32: 1, 0, 2>")
    assert validate(graph, U55).ok == vela.compiles(serialized(graph), "ethos-u55") == fits
