"""Small inputs that once ended a process, or cost far more than their size."""

import json
from pathlib import Path

import numpy
import pytest

from harness import workloads
from harness.graphs import chain, lists, op
from tosa_conformance import convert, repair, run, validate
from tosa_conformance.cli import main

FAILING = Path(__file__).parents[2] / "examples" / "failing.mlir"


def test_a_location_that_is_not_utf_8(ir):
    location = r' loc("n\E8me"("mod\E8le.py":3:1))'
    text = op("sin", ["2xf64"], "2xf64").replace(
        "(tensor<2xf64>)\n", f"(tensor<2xf64>){location}\n"
    )
    live, written = (validate(each).errors[0].location for each in (ir.Module.parse(text), text))
    assert (live.frames, live.name) == (written.frames, written.name)
    assert live.source == r"mod\xe8le.py:3"


@pytest.mark.parametrize(
    ("last", "rules"), [(2.0, []), (-2.0, ["pow-domain"]), (numpy.inf, ["pow-domain"])]
)
def test_one_variance_among_many_is_read_from_a_live_resource(ir, last, rules):
    data = numpy.array([0.5] * 99 + [last], "f4").tobytes().hex()
    graph = op("pow", ["100xf32=1.0", "1xf32=0.5"], "100xf32").replace(
        "dense<1.0>", "dense_resource<v>"
    )
    graph += f'{{-# dialect_resources: {{ builtin: {{ v: "0x40000000{data}" }} }} #-}}'
    assert [each.rule for each in validate(ir.Module.parse(graph)).diagnostics] == rules


def test_rsqrt_of_minus_zero_may_be_negative():
    def warnings(*first):
        steps = [first, ("rsqrt", [-1], "2xf32"), ("pow", [-1, "1xf32=2.0"], "2xf32")]
        return [each.rule for each in validate(chain(["2xf32"], *steps)).warnings]

    assert warnings("maximum", [0, "1xf32=-0.0"], "2xf32") == ["pow-domain-risk"]
    assert warnings("maximum", [0, "1xf32=0.5"], "2xf32") == []


def test_a_padded_average_over_many_positions_stays_small(tmp_path):
    result = repair(workloads.padded_average(tmp_path))
    assert (result.ok, len(result.module) < 1e6) == (True, True)


def test_an_integer_average_with_too_many_divisors_gets_a_reason():
    window = lists(kernel=[8193, 3], stride=[1, 1], pad=[4096, 4096, 1, 1])
    image = "1x9000x9000x1xi8"
    graph = op("avg_pool2d", [image, "1xi8=0", "1xi8=0"], image, f"{window}, acc_type = i32")
    assert "81,000,000 scales, and the limit is 65,536" in str(repair(graph))


def test_pools_of_a_constant_that_cannot_overflow_are_not_folded(tmp_path):
    report = validate(workloads.pooled_constant(tmp_path, "i8"))
    assert (report.diagnostics, report.skipped_checks) == ((), 0)


@pytest.mark.parametrize(
    "build",
    [workloads.calling_functions, workloads.chunks_with_resources, workloads.nested_regions],
)
def test_graphs_with_many_parts_are_mended(build, tmp_path):
    result = repair(build(tmp_path, 20))
    assert (result.ok, bool(result.changes), result.verification.parts_skipped) == (True, True, {})


def test_a_variable_is_read_before_the_write_that_follows():
    graph = """tosa.variable @v = dense<1> : tensor<2xi8>
    func.func @main(%x: tensor<2xi8>) -> tensor<2xi8> {
      %old = tosa.variable_read @v : tensor<2xi8>
      tosa.variable_write @v, %x : tensor<2xi8>
      return %old : tensor<2xi8>
    }"""
    assert run(convert(graph, "tosa"), [[5, 6]]).outputs[0].tolist() == [1, 1]


@pytest.mark.parametrize("command", [["fix"], ["check"], ["convert", "--emit", "generic"]])
def test_an_output_that_names_a_folder_makes_no_file(command, tmp_path, capsys):
    assert main([*command, str(FAILING), "-o", f"{tmp_path}/folder/"]) == 2
    assert ("names a folder" in capsys.readouterr().err, list(tmp_path.iterdir())) == (True, [])


def test_sarif_names_every_file_from_the_repositorys_root(tmp_path, monkeypatch, capsys):
    for folder in (".git", "models"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "models")
    Path("broken.mlir").write_text("{")
    Path("a.mlir").write_text(graph := op("argmax", ["2xf32"], "i64", "axis = 0 : i32"))
    Path("b.tosa").write_bytes(convert(graph, "tosa"))
    main(["check", ".", "--format", "sarif", "--strict"])
    (log,) = json.loads(capsys.readouterr().out)["runs"]
    entries = [*log["invocations"][0]["toolExecutionNotifications"], *log["results"]]
    names = [
        each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for each in entries
    ]
    assert names == ["models/broken.mlir", "models/a.mlir", "models/b.tosa"]
    has_hash = ["primaryLocationLineHash" in each["partialFingerprints"] for each in log["results"]]
    assert has_hash == [False, True]


def test_an_operator_of_the_dialect_alone_cannot_be_run():
    graph = op("apply_scale", ["1xi32=1", "1xi32=1", "1xi8=2"], "1xi32")
    assert [each.rule for each in run(graph).report.errors] == ["cannot-run"]


def test_an_upgrade_in_a_region_that_comes_to_start_with_a_bare_name():
    graph = """other.func @main(%x: tensor<2x3xf32>) {
      %p = "tosa.const"() {value = dense<[1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
      barrier
      %y = "tosa.transpose"(%x, %p) : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<3x2xf32>
    }"""
    assert "perms" in repair(graph).module


def test_a_type_that_has_no_short_form_is_written_as_it_was():
    graph = op("abs", ["2xf32"], "2xf32").replace("tensor<2xf32>", "!tosa<+>")
    assert validate(convert(graph, "generic")).op_counts["tosa.abs"] == 1


@pytest.mark.parametrize("body", ["", '^first:\n^second:\n"func.return"() : () -> ()'])
@pytest.mark.parametrize("command", ["run", "fix -o out.mlir", "check --target ethos-u55"])
def test_a_function_whose_first_block_is_empty(command, body, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = "" if body else "%x: tensor<2xf32>"
    Path("empty.mlir").write_text(f"func.func @main({arguments}) {{\n{body}\n}}")
    assert main([*command.split(), "empty.mlir"]) == 1


def test_a_name_that_needs_escapes_is_written_with_them():
    graph = op("abs", ["2xi64"], "2xi64").replace("tosa.abs", r"tosa.a\nbs")
    assert validate(convert(graph, "generic")).op_counts["tosa.a\nbs"] == 1
    assert not repair(graph).ok
