"""Either format from any input, in a form that the next tool reads."""

import subprocess
from pathlib import Path

import numpy
import pytest
from torch_mlir import ir

from harness import reference_model, vela
from harness.graphs import BRANCH, VARIABLE, chain, op
from harness.peers import TOSA_OPT, TOSA_TRANSLATE
from harness.programs import program
from tosa_conformance import TosaInputError, TosaValidationOptions, convert, repair, run, validate
from tosa_conformance.cli import main
from tosa_conformance.formats import opened
from tosa_conformance.formats.flatbuffer import encoder
from tosa_conformance.interpreter.sampling import draw_inputs
from tosa_conformance.ir.graph import ends_of, entry_function

FAILING = Path(__file__).parents[2] / "examples" / "failing.mlir"
NAMED = """
func.func @serve(%a: tensor<4xi32> {tosa.tensor_name = "ids:0"}) ->
    (tensor<4xi32> {tosa.tensor_name = "größe"}, tensor<4xi32> {tosa.tensor_name = "again"}) {
  %y = tosa.intdiv %a, %a : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
      loc("div"(callsite("lib.py":3:1 at "my model.py":7:2)))
  return %y, %y : tensor<4xi32>, tensor<4xi32>
}"""
GRAPHS = [
    BRANCH,
    VARIABLE.replace("i32", "i8"),
    NAMED,
    op("reshape", ["1xf32", []], "f32"),
    op("clamp", ["3xf16"], "3xf16", "min_val = -0.5 : f16, max_val = 0x7C00 : f16"),
    op("logical_and", ["3xi1", "3xi1=[true, false, true]"], "3xi1"),
    op("add", ["100xf32", f"100xf32={[n / 8 for n in range(100)]}"], "100xf32"),
    op("add", ["3000000xi32", "3000000xi32=7"], "3000000xi32"),
]


def inputs_for(graph):
    with opened(graph) as document:
        return draw_inputs(document.graph(), entry_function(document.graph()))


def edge_names(file):
    with opened(file) as document:
        arguments, end = ends_of(entry_function(document.graph()))
    return [each.name for each in (*arguments, *end.operands)]


@pytest.mark.slow
@pytest.mark.parametrize("graph", GRAPHS)
def test_a_graph_goes_to_a_flatbuffer_and_back(graph):
    file = convert(graph, "tosa")
    text = convert(file, "generic")
    inputs = inputs_for(graph)
    expected = run(graph, inputs).outputs
    for found in (reference_model.run(file, inputs), run(text, inputs).outputs):
        assert all(map(numpy.array_equal, found, expected))
    ir.Module.parse(text, ir.Context())
    for command, data in (
        ([TOSA_OPT], text),
        (["iree-opt"], text),
        ([TOSA_TRANSLATE, "--deserialize"], file),
    ):
        subprocess.run(command, input=data, check=True, capture_output=True)


@pytest.mark.parametrize(
    "constant", ["3xi4=[-7, 0, 5]", "3xi4=-2", "2xi48=[-140737488355328, 5]", "2xbf16=[1.5, -2.0]"]
)
def test_packed_data_survives(constant):
    graph = op("identity", [constant], constant.partition("=")[0])
    again = convert(convert(graph, "tosa"), "generic")
    assert numpy.array_equal(run(again).outputs[0], run(graph).outputs[0])


def test_names_locations_and_payloads_are_kept():
    file = convert(convert(convert(NAMED, "tosa"), "generic"), "tosa")
    assert edge_names(file) == ["ids:0", "größe", "again"]
    (error,) = validate(file, TosaValidationOptions(device="ethos-u55")).errors
    assert (error.location.name, list(map(str, error.location.frames))) == (
        "div",
        ["lib.py:3", "my model.py:7"],
    )
    attributes = r'operator_name = "a", domain_name = "b", implementation_attrs = "\00\FF!"'
    assert rb'"\00\FF!"' in convert(
        convert(op("custom", ["2xf32"], "2xf32", attributes), "tosa"), "generic"
    )


def test_the_names_of_tflite_are_kept():
    names = ' attributes {tf.entry_function = {inputs = "image", outputs = "scores"}} {\n'
    assert edge_names(convert(op("abs", ["2xf32"], "2xf32").replace(" {\n", names), "tosa")) == [
        "image",
        "scores",
    ]


def test_every_kind_of_input_is_taken(tmp_path):
    graph = op("argmax", ["2x3xf32"], "2xi32", "axis = 1 : i32")
    module = ir.Module.parse(graph, ir.Context())
    with open(tmp_path / "x.mlirbc", "wb") as file:
        module.operation.write_bytecode(file)
    delegate = program([("TOSABackend", convert(graph, "tosa"), "TOSA-1.0+FP")], in_segments=True)
    data = [[[1, 5, 2], [9, 0, 0]]]
    for source in (module, str(module), tmp_path / "x.mlirbc", delegate):
        assert reference_model.run(convert(source, "tosa"), data)[0].tolist() == [1, 0]
        subprocess.run(
            [TOSA_OPT], input=convert(source, "generic"), check=True, capture_output=True
        )


def test_data_that_has_no_room_goes_behind_the_flatbuffer(monkeypatch):
    monkeypatch.setattr(encoder, "_MOST_DATA_INSIDE", 1000)
    file = convert(op("add", ["400xi32", f"400xi32={list(range(400))}"], "400xi32"), "tosa")
    with opened(file) as document:
        assert [kind for _, kind in document.graph().storage_traits] == ["external-data"]
    assert reference_model.run(file, [numpy.ones(400)])[0].tolist() == list(range(1, 401))


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (op("abs", ["2xf32"], "2xf32").replace("tosa.abs", "math.absf"), "a math.absf"),
        (chain(["2xf32"], ("cast", [0], "2xf64")), "the type tensor<2xf64>"),
        (op("argmax", ["2xf32"], "i32"), "without a proper axis"),
        (op("argmax", ["2xf32"], "i32", "axis = 4294967296 : i64"), "without a proper axis"),
        (op("abs", ["2xf32=1.0"], "2xf32").replace("dense<1.0>", "dense_resource<gone>"), "elided"),
        (op("abs", ["2xf32"], "2xf32").replace("(%a0)", "(%nothing)"), "%nothing"),
    ],
)
def test_what_a_flatbuffer_cannot_hold_is_an_error_there(graph, words, tmp_path, capsys):
    with pytest.raises(TosaInputError, match=words) as refusal:
        convert(graph, "tosa")
    assert refusal.value.line == 2
    (tmp_path / "in.mlir").write_text(graph)
    for output in (tmp_path / "out.tosa", "-"):
        assert (
            main(["convert", str(tmp_path / "in.mlir"), "-o", str(output), "--emit", "tosa"]) == 2
        )
    assert ([each.name for each in tmp_path.iterdir()], capsys.readouterr().out) == (
        ["in.mlir"],
        "",
    )


def test_a_suffix_or_a_flag_chooses_the_format(tmp_path):
    def written(command, source, name, *flags):
        assert main([command, str(source), "-o", str(tmp_path / name), *flags]) == 0
        return (tmp_path / name).read_bytes()

    assert written("fix", FAILING, "a.tosa")[4:8] == b"TOSA"
    assert b'"tosa.argmax"' in written("convert", tmp_path / "a.tosa", "b.mlir")
    assert b'"tosa.argmax"' in written("fix", tmp_path / "a.tosa", "c.mlir")
    assert written("fix", tmp_path / "a.tosa", "d.out") == (tmp_path / "a.tosa").read_bytes()
    assert written("convert", tmp_path / "b.mlir", "e.out", "--emit", "tosa")[4:8] == b"TOSA"
    assert main(["convert", str(FAILING), "-o", str(tmp_path / "f.out")]) == 2
    repair(ir.Module.parse(FAILING.read_text(), ir.Context())).write(tmp_path / "g.tosa")
    repair(tmp_path / "a.tosa").write(tmp_path / "h.out", "generic")
    assert (tmp_path / "g.tosa").read_bytes()[4:8] == b"TOSA"
    assert (tmp_path / "h.out").read_text().startswith('"builtin.module"')


def test_fix_says_which_flag_the_next_tool_needs(tmp_path, capsys):
    source, output = tmp_path / "in.mlir", tmp_path / "out"
    source.write_text(
        str(ir.Module.parse(op("reduce_max", ["4xi8"], "1xi8", "axis = 0 : i32"), ir.Context()))
    )

    def advises(target, *flags):
        assert main(["fix", str(source), "-o", str(output), "--target", target, *flags]) == 0
        return capsys.readouterr().out.partition("--emit ")[2].split(",")[0].strip()

    assert (advises("iree"), advises("iree", "--emit", "generic")) == ("generic", "")
    subprocess.run(["iree-opt", output], check=True, capture_output=True)
    assert (advises("ethos-u55"), advises("ethos-u55", "--emit", "tosa")) == ("tosa", "")
    assert vela.compiles(output.read_bytes(), "ethos-u55")


def test_a_variable_of_negative_size_is_not_printed():
    graph = """tosa.variable @v = dense<1> : tensor<77xi8>
    func.func @main(%x: tensor<2xi8>) -> tensor<2xi8> { return %x : tensor<2xi8> }"""
    file = convert(graph, "tosa").replace((77).to_bytes(4, "little"), b"\xfe\xff\xff\xff", 1)
    with pytest.raises(TosaInputError):
        convert(file, "generic")
