"""What a repair leaves alone, what it says, and its ways in and out."""

import io
import os
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy
import pytest

from harness import reference_model
from harness.differential.flatbuffer import operator_record, write_graph
from harness.graphs import LOOP, STRICT, chain, op
from harness.repairs import BRANCHING, PLAIN, assert_computes, mended
from tosa_conformance import TosaInputError, TosaValidationOptions, repair, validate
from tosa_conformance.api.explanations import examples, explain
from tosa_conformance.cli import main
from tosa_conformance.transforms.fixes import FIXES

ROOT = Path(__file__).parents[2]
FAILING = (ROOT / "examples" / "failing.mlir").read_text()
ZERO = "1xi8=0"


def times(*factors, element="i64", source=None):
    steps = [("cast", [0], f"4x{element}")] * bool(source)
    steps += [("mul", [-1, f"1x{element}={each}", ZERO], f"4x{element}") for each in factors]
    return chain([f"4x{source or element}"], *steps)


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (op("add", ["4xi64", f"1xi64={2**40}"], "4xi64"), str(2**40)),
        (op("add", ["4xi64", f"1xi64={2**31 - 1}"], "4xi64"), "can give 4294967294"),
        (times(100_000, source="i16"), "-3276800000"),
        (times(65536, 65536), "does not fit i32"),
        (
            op("arithmetic_right_shift", ["4xi64", "1xi64=39"], "4xi64", "round = true"),
            "shift by 39",
        ),
        (op("logical_left_shift", ["4xi64", "1xi64=31"], "4xi64"), "does not fit i32"),
        (op("logical_right_shift", ["4xi64", "1xi64=1"], "4xi64"), "tosa.logical_right_shift at"),
        (op("clz", ["4xi64"], "4xi64"), "bits"),
        (op("bitwise_and", ["4xi64", f"1xi64={2**32 - 1}"], "4xi64"), str(2**32 - 1)),
        (op("reduce_product", ["40xi64"], "1xi64", "axis = 0 : i32"), "does not fit i32"),
        (op("select", ["4xi1", "4xi64", f"1xi64={2**40}"], "4xi64"), "reaches a result"),
        (op("maximum", ["4xi64", f"1xi64={2**40}"], "4xi64"), "reaches a result"),
        (op("cast", [f"1xi64={2**40}"], "1xi32"), "reaches a tosa.cast"),
        (
            chain(["4xf32"], ("mul", [0, "1xf32=1.0e12", ZERO], "4xf32"), ("cast", [-1], "4xi64")),
            "does not fit i32",
        ),
        (times("1.0e60", "1.0e-20", element="f64"), "1e+60"),
        (times("1.0e-60", element="f64"), "too small"),
        (times("1.0e30", "1.0e30", "1.0e-30", element="f64"), "is inf"),
        (times("1.0e-30", "1.0e-30", "1.0e30", element="f64"), "is 0.0"),
        (op("sub", ["4xi1", "4xi1"], "4xi1"), "no fix"),
        (op("abs", ["?xf32"], "?xf32"), "give input shapes"),
        (
            op(
                "custom",
                ["4xi64"],
                "4xi64",
                'operator_name = "a", domain_name = "b", implementation_attrs = ""',
            ),
            "tosa.custom",
        ),
        (op("add", ["4xi64", "5xi64"], "4xi64"), "broadcast error must go first"),
    ],
)
def test_what_cannot_be_mended_stays_and_says_why(graph, words):
    result = repair(graph, PLAIN)
    assert (result.module, result.changes, result.ok) == (graph, (), False)
    assert all(error.hint.startswith("Not mended: ") for error in result.report.errors)
    assert words in str(result)


def test_the_rest_is_still_mended_and_nothing_else_is_removed():
    graph = chain(
        ["4xi64", "4xi64", "4xf32"],
        ("add", [0, f"1xi64={2**40}"], "4xi64"),
        ("bitwise_not", [1], "4xi64"),
        ("exp", [2], "4xf32"),
        results=(3, 4),
    )
    result = repair(graph, PLAIN)
    assert {error.op_name for error in result.report.errors} == {
        "func.func",
        "tosa.const",
        "tosa.add",
    }
    assert "(tensor<4xi64>, tensor<4xi32>)" in result.changes[0].description
    assert "tosa.exp" in result.module


def test_the_options_and_the_safety_say_what_is_mended():
    def fixes(options, **settings):
        return [change.fix for change in repair(FAILING, options, **settings).changes]

    assert fixes(None) == fixes(PLAIN) == ["signature", "pow-as-mul", "narrow-i64"]
    assert fixes(PLAIN, safety="equivalent") == fixes(TosaValidationOptions()) == ["pow-as-mul"]
    assert fixes(TosaValidationOptions.parse("TOSA-1.1+FP+int64")) == ["pow-as-mul"]
    assert fixes(replace(PLAIN, ignore={"pow-domain-risk"})) == ["signature", "narrow-i64"]
    with pytest.raises(ValueError, match="use equivalent, assuming or approximate"):
        fixes(PLAIN, safety="asuming")


@pytest.mark.parametrize(
    "shapes", [[], [[2, 10]], [[1, 10, 1]], ["1x10"], [[1, 10], None], [[0, 10]]], ids=str
)
def test_input_shapes_that_cannot_be(shapes):
    with pytest.raises(ValueError, match="input"):
        repair(FAILING, input_shapes=shapes)


def test_a_sound_input_comes_back_byte_for_byte(tmp_path):
    text = (ROOT / "tests" / "samples" / "everything.mlir").read_text("utf-8")
    options = replace(STRICT, ignore={"foreign-operation"})
    saved = b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode() + b"// \xff\x1f0\r\n"
    flatbuffer = reference_model.serialized(op("abs", ["2xf32"], "2xf32"))
    (tmp_path / "graph").write_bytes(saved)
    for source, expected in [
        (text, text),
        (saved, saved),
        (tmp_path / "graph", saved),
        (flatbuffer, flatbuffer),
    ]:
        result = repair(source, options)
        assert (result.module, result.changes, result.ok) == (expected, (), True)


def with_resources(*names):
    lines = [
        f'  %{name} = "tosa.const"() <{{values = dense_resource<{name}> : tensor<40x{name[:3]}>}}> : () -> tensor<40x{name[:3]}>'
        for name in names
    ]
    types = ", ".join(f"tensor<40x{name[:3]}>" for name in names)
    blobs = [
        f'      {name}: "0x08000000{numpy.arange(40, dtype=name[0] + str(int(name[1:3]) // 8)).tobytes().hex()}"'
        for name in names
    ]
    body = "\n".join(
        [
            f"func.func @main() -> ({types}) {{",
            *lines,
            f"  return {', '.join(f'%{name}' for name in names)} : {types}",
            "}",
        ]
    )
    return (
        body
        + "\n{-#\n  dialect_resources: {\n    builtin: {\n"
        + ",\n".join(blobs)
        + "\n    }\n  }\n#-}\n"
    )


@pytest.mark.parametrize(
    "names",
    [
        ["i64a"],
        ["i64a", "f32b"],
        ["f32a", "i64b"],
        ["f32a", "i64b", "f64c"],
        ["i64a", "i64b", "f32c", "f64d", "f32e"],
    ],
    ids=str,
)
def test_resources_are_converted_and_the_others_stay(names):
    graph = with_resources(*names)
    text = repair(graph, PLAIN).module
    for name in names:
        (blob,) = (
            line.strip(" ,") for line in graph.splitlines() if line.strip().startswith(f"{name}:")
        )
        assert (blob in text) == name.startswith("f32")
    assert_computes(text, [], *[numpy.arange(40)] * len(names))


def test_elided_weights_stop_only_the_fix_that_needs_them():
    graph = chain(
        ["4xf64", "4xi64"],
        ("cast", ["4xf32=1.5"], "4xf64"),
        ("maximum", [0, -1], "4xf64"),
        ("bitwise_and", [1, "4xi64=7"], "4xi64"),
        results=(3, 4),
    )
    result = repair(
        graph.replace("dense<1.5>", "dense_resource<__elided__>").replace(
            "dense<7>", "dense_resource<gone>"
        ),
        PLAIN,
        input_ranges=[None, (0, 99)],
    )
    assert "f64" not in result.module
    assert [error.op_name for error in result.report.errors] == ["tosa.const", "tosa.cast"]
    assert all("elided" in error.hint for error in result.report.errors)


def test_text_keeps_its_other_lines_and_new_operations_their_locations():
    graph = FAILING.replace(
        "tensor<1x10xf32>\n", 'tensor<1x10xf32> loc("model.py":7:1)  // squares\n'
    )
    graph = (
        f"{graph}func.func @other(%a: f32) {{\n\t%b = math.absf   %a : f32\n\treturn\n}}\n".replace(
            "\n", "\r\n"
        )
    )
    result = repair(graph, replace(PLAIN, ignore={"function-signature"}))
    assert result.module.startswith(graph[: graph.index("func.func")])
    assert result.module.endswith(graph[graph.index("func.func @other") :])
    assert result.module.count("\n") == result.module.count("\r\n")
    assert result.module.count('loc("model.py":7:1)') == 2
    assert "// squares" in result.module
    assert result.changes[1].location.source == "model.py:7"


def test_a_called_function_changes_with_its_calls():
    callee = op("bitwise_not", ["?xi64"], "?xi64").replace("@main", "private @step")
    graph = f"{callee}func.func @main(%x: tensor<?xi64>) -> tensor<?xi64> {{\n%y = call @step(%x) : (tensor<?xi64>) -> tensor<?xi64>\nreturn %y : tensor<?xi64>\n}}"
    result = repair(graph, PLAIN, input_shapes=[[3]])
    assert result.ok
    assert result.module.count("tensor<3xi32>") == graph.count("tensor<?xi64>")


def generic(module):
    return module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True)


def test_live_modules_and_bytecode(ir):
    loop = LOOP.replace("T", "tensor<4xf64>")
    x = numpy.arange(4.0)
    for graph, inputs, expected in [
        (loop, [x, x, True], [4 * x]),
        (with_resources("i64a", "f32b"), [], [range(40)] * 2),
    ]:
        module = ir.Module.parse(graph)
        before, saved = generic(module), io.BytesIO()
        module.operation.write_bytecode(saved)
        ranges = [(0, 3), (0, 3), None][: len(inputs)]
        result = repair(module, BRANCHING, input_ranges=ranges)
        assert result.ok
        assert isinstance(result.module, ir.Module)
        assert result.module.context is module.context
        assert result.module.operation.verify()
        assert generic(module) == before
        assert_computes(generic(result.module), inputs, *expected)
        bytecode = repair(saved.getvalue(), BRANCHING, input_ranges=ranges).module
        assert bytecode.startswith(b"ML\xefR")
        assert_computes(generic(ir.Module.parse(bytecode)), inputs, *expected)


def test_a_live_repair_shares_the_weights_that_it_keeps(ir):
    module = ir.Module.parse(with_resources("i64a", "f32b"))
    repaired = repair(module, PLAIN).module
    weights = [
        each.body.operations[0].regions[0].blocks[0].operations[1].attributes["values"]
        for each in (module, repaired)
    ]
    assert weights[0] == weights[1]
    function = repair(module.body.operations[0], PLAIN).module
    assert function.operation.name == "func.func"
    assert "i64>" not in generic(function)


def test_a_tosa_file_keeps_its_names_and_its_outside_data():
    def tensor(name, type, **more):
        return {"name": name, "shape": [2], "type": type, **more}

    def graph(offset):
        operators = [
            operator_record("const", [], ["w"]),
            operator_record("add", ["x", "w"], ["sum"]),
            operator_record("cast", ["sum"], ["y"]),
        ]
        tensors = [
            tensor("x", "INT8"),
            tensor("w", "INT8", offset=offset, size=2),
            tensor("sum", "INT8"),
            tensor("y", "INT8"),
        ]
        return write_graph(
            [
                {
                    "name": "main",
                    "operators": operators,
                    "tensors": tensors,
                    "inputs": ["x"],
                    "outputs": ["y"],
                }
            ]
        )

    result = repair(graph(len(graph(2))) + bytes([100, 2]), PLAIN)
    assert result.ok
    with result.output.reopened(None) as written:
        (block,) = written.record["regions"][0]["blocks"]
    start = next(each["data"].start for each in block["tensors"] if each["name"] == "w")
    assert (block["inputs"], block["outputs"], result.module[start : start + 2]) == (
        ("x",),
        ("y",),
        bytes([100, 2]),
    )


def test_a_tosa_file_with_control_flow_and_a_variable():
    loop = repair(LOOP.replace("T", "tensor<4xf32>"), BRANCHING, safety="equivalent").module
    result = repair(reference_model.serialized(loop), BRANCHING)
    x = numpy.arange(4.0)
    assert result.ok
    assert_computes(result.module, [x, x, False], x**4)

    stateful = """tosa.variable @v = dense<2> : tensor<4xi8>
    func.func @main(%x: tensor<4xi8>) -> tensor<4xi8> {
      %old = tosa.variable_read @v : tensor<4xi8>
      %new = tosa.add %old, %x : (tensor<4xi8>, tensor<4xi8>) -> tensor<4xi8>
      tosa.variable_write @v, %new : tensor<4xi8>
      return %new : tensor<4xi8>
    }"""
    result = repair(reference_model.serialized(stateful), STRICT)
    assert result.ok
    assert (
        result.report.op_counts["tosa.variable_read"],
        result.report.op_counts["tosa.variable_write"],
    ) == (1, 1)
    assert_computes(result.module, [x], x + 2)


@pytest.mark.parametrize("rule", sorted(examples()))
def test_any_faulty_graph_gives_a_readable_result(rule):
    failing, _ = examples()[rule]
    result = repair(failing.text, failing.options, safety="approximate")
    assert {each.rule for each in validate(result.module, failing.options).diagnostics} <= {rule}


def test_each_fix_is_explained_under_its_rules():
    for name, fix in FIXES.items():
        assert FIXES[name].description[1:] in explain(name)
        assert all(f"Fix {name}:" in explain(rule) for rule in fix.rules)


def test_the_command_that_check_gives_mends_the_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("my model.mlir").write_text(FAILING)
    assert main(["check", "my model.mlir", "--target", "TOSA-1.0+FP+8k"]) == 1
    command = (
        capsys.readouterr().out.partition("can be tried for 1 of 2 causes: ")[2].splitlines()[0]
    )
    run = subprocess.run(
        f"{Path(sys.executable).parent}/{command}", shell=True, text=True, capture_output=True
    )
    assert run.returncode == 0
    assert "@main is now (tensor<1x10xf32>) -> tensor<1xi32>" in run.stdout
    assert "1 value proved to fit i32" in run.stdout
    assert main(["check", "OUT", "--strict", "-Werror"]) == 0
    assert Path("my model.mlir").read_text() == FAILING


def test_the_ways_out_of_fix(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    path, fixed = Path("a.mlir"), repair(FAILING).module
    path.write_text(FAILING)
    assert main(["fix", "a.mlir", "-o", "-"]) == 0
    assert capfd.readouterr().out == fixed
    assert main(["fix", "a.mlir", "--diff"]) == 0
    subprocess.run(
        ["patch", "-o", "patched", "a.mlir"], input=capfd.readouterr().out, text=True, check=True
    )
    assert Path("patched").read_text() == fixed
    assert main(["fix", "a.mlir", "--safety", "equivalent", "-o", "partly"]) == 1
    for bad in (
        ["fix", "a.mlir"],
        ["fix", "gone.mlir", "--diff"],
        ["fix", "a.mlir", "--diff", "--input-shape", "2x"],
        ["fix", "a.mlir", "-o", "no/dir"],
    ):
        assert main(bad) == 2
    assert path.read_text() == FAILING

    path.chmod(0o640)
    Path("link").symlink_to(path)
    assert main(["fix", "link", "--in-place"]) == 0
    assert (path.read_text(), path.stat().st_mode & 0o777, Path("link").is_symlink()) == (
        fixed,
        0o640,
        True,
    )


def test_an_interrupted_write_loses_nothing(tmp_path):
    from tosa_conformance.ir.saving import save

    def interrupted():
        yield b"half"
        raise KeyboardInterrupt

    (tmp_path / "a").write_text("whole")
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path / "a", interrupted())
    assert (os.listdir(tmp_path), (tmp_path / "a").read_text()) == (["a"], "whole")


def test_a_result_takes_the_files_place_only_once_it_has_been_read_back(tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    (tmp_path / "a.mlir").write_text(FAILING)
    monkeypatch.setattr(import_module("tosa_conformance.api.repairing"), "report_on", interrupted)
    assert main(["fix", str(tmp_path / "a.mlir"), "--in-place"]) == 130
    assert (os.listdir(tmp_path), (tmp_path / "a.mlir").read_text()) == (["a.mlir"], FAILING)


def test_a_sound_file_is_copied_but_not_rewritten_in_place(tmp_path):
    sound, copy = tmp_path / "sound.mlir", tmp_path / "copy.mlir"
    sound.write_text(repair(FAILING).module)
    before = sound.stat().st_ino
    assert (
        main(["fix", str(sound), "--in-place"]) == main(["fix", str(sound), "-o", str(copy)]) == 0
    )
    assert (sound.stat().st_ino, copy.read_text()) == (before, sound.read_text())


def test_unreadable_input_is_an_input_error():
    with pytest.raises(TosaInputError):
        repair(FAILING[:-10])


@pytest.mark.slow
def test_the_hosts_repair_when_asked(caplog):
    import torch
    from iree import runtime
    from torch_mlir import fx

    from tosa_conformance.adapters.iree import compile_module
    from tosa_conformance.adapters.torch_mlir import export_and_validate, post_lowering_hook

    class Model(torch.nn.Module):
        def forward(self, x, steps):
            return (torch.nn.functional.layer_norm(x, [6]) ** 2 + steps).argmax(1)

    torch.manual_seed(0)
    inputs = torch.randn(5, 6), torch.randint(2, (5, 6))
    with post_lowering_hook(PLAIN, repair=True) as reports:
        hooked = fx.export_and_import(Model(), *inputs, output_type="tosa")
    assert reports[0].diagnostics == ()
    assert "fits i32" in caplog.text
    assert str(export_and_validate(Model(), *inputs, options=PLAIN, repair=True)) == str(hooked)
    compiled = compile_module(
        fx.export_and_import(Model(), *inputs, output_type="tosa"), PLAIN, repair=True
    )
    found = runtime.load_vm_flatbuffer(compiled, driver="local-sync").main(
        inputs[0].numpy(), inputs[1].int().numpy()
    )
    assert found.to_host().tolist() == Model()(*inputs).tolist()


def test_a_fix_replaces_an_operation_that_another_made():
    type = "1x2x1x1x1x1x2xf32"
    graph = chain([type], ("pow", [0, "1x1x1x1x1x1x1xf32=2.0"], type))
    assert_computes(mended(graph, "pow-as-mul lower-rank"), [[-2, 3, 0, 1]], [4, 9, 0, 1])


@pytest.mark.parametrize("encode", [str, str.encode])
@pytest.mark.parametrize("written", ['blob = "{}"', 'blob = ["{}"]', '"{}" = 1', 'blob = @"{}"'])
def test_a_long_hex_string_on_an_edited_operation_is_kept(encode, written):
    attribute = written.format("0x" + "AB" * 300)
    graph = f"""func.func @main(%x: tensor<4xi64>) -> tensor<4xi64> {{
      %y = tosa.bitwise_not %x {{{attribute}}} : (tensor<4xi64>) -> tensor<4xi64>
      return %y : tensor<4xi64>
    }}"""
    result = repair(encode(graph), PLAIN)
    assert encode("tensor<4xi32>") in result.module
    assert encode(attribute) in result.module
