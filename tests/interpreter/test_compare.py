import json
import re
from pathlib import Path

import numpy
import pytest

from benchmarks.miscompiles import Alarm, after_pass, verdict_of_the_model
from harness.graphs import BRANCH, VARIABLE, chain, op
from tosa_conformance import TosaInputError, ValidationReport, compare, convert, run, validate
from tosa_conformance.cli import main

T, SHIFT = "8xf32", "1xi8=0"
MISCOMPILES = re.findall(
    r"```mlir\n// (\S+)\n(.*?)```",
    (Path(__file__).parents[2] / "docs" / "comparing.md").read_text(),
    re.DOTALL,
)


def clamp(highest):
    return op("clamp", [T], T, f"min_val = 0.0 : f32, max_val = {highest} : f32")


RELU, RELU6 = clamp("3.40282347E+38"), clamp("6.0")


def renamed(graph, name):
    return graph.replace("@main", f"@{name}")


def mismatch(before, after, **keywords):
    (error,) = compare(before, after, **keywords).report.errors
    assert error.rule == "result-mismatch"
    return error


def test_a_difference_comes_with_inputs_that_show_it():
    result = compare(RELU, RELU6)
    assert (result.ok, result.function) == (False, "main")
    assert run(RELU, result.inputs).outputs[0].max() > run(RELU6, result.inputs).outputs[0].max()
    assert "is 6.0 at" in str(result)


def test_ranges_and_given_inputs_limit_the_search():
    assert compare(RELU, RELU6, input_ranges=[(-9, 6)]).ok
    assert not compare(RELU, RELU6, input_ranges=[(-9, 6.001)]).ok
    assert compare(RELU, RELU6, inputs=[numpy.ones(8)]).report.compared == "@main, on your inputs"
    assert compare(RELU, RELU6, input_ranges=[(0, 6.001)], tolerance=0.01).ok


@pytest.mark.parametrize("ranges", [[], [(1, 0)], [(0, numpy.nan)], ["0:1"], [5], "0:1"])
def test_a_wrong_range_is_an_error(ranges):
    with pytest.raises(ValueError, match="range"):
        compare(RELU, RELU6, input_ranges=ranges)


def test_non_finite_values_are_tried_unless_finite():
    before = op("mul", [T, f"{T}=0.0", SHIFT], T)
    after = chain([T], ("identity", [f"{T}=0.0"], T))
    assert "nan is expected" in mismatch(before, after).message
    assert compare(before, after, finite=True).ok


def test_a_sum_in_another_order_is_the_same_even_where_it_cancels():
    before = chain([T] * 3, ("add", [0, 1], T), ("sub", [-1, 2], T))
    after = chain([T] * 3, ("sub", [1, 2], T), ("add", [-1, 0], T))
    assert compare(before, after).ok
    assert compare(before, after, inputs=[[1e8] * 8, [1.0] * 8, [1e8] * 8]).ok


def test_no_fill_and_no_coarse_type_hides_an_error():
    def masked(factor):
        steps = [("mul", [0, f"{T}={factor}", SHIFT], T), ("cast", [0], "8xf8E5M2")]
        return chain([T], *steps, ("concat", [1, f"{T}=-1.0e4"], "16xf32", "axis = 0 : i32"))

    assert mismatch(masked(1.0), masked(1.001)).op_name == "tosa.mul"


def test_the_line_is_where_the_graphs_part_though_a_later_value_matches_by_chance():
    def softmax(total):
        return chain(
            [T],
            ("reduce_max", [0], "1xf32", "axis = 0 : i32"),
            ("sub", [0, 1], T),
            ("exp", [2], T),
            (total, [3], "1xf32", "axis = 0 : i32"),
            ("reciprocal", [4], "1xf32"),
            ("mul", [3, 5, SHIFT], T),
            ("tanh", [6], T),
        )

    after = softmax("reduce_max").replace(
        "  return", "  %unused = tosa.abs %c0 : (T) -> T\n  return"
    )
    after = after.replace("(T) -> T", f"(tensor<{T}>) -> tensor<{T}>")
    assert mismatch(softmax("reduce_sum"), after).location.line == 5
    assert mismatch(softmax("reduce_sum"), softmax("reduce_max")).location.line == 5


def test_only_a_new_unpredictable_result_is_a_difference():
    wide = "8xi32"
    same = op("identity", [wide], wide)
    overflowing = chain([wide], ("add", [0, f"{wide}=9"], wide), ("sub", [-1, f"{wide}=9"], wide))
    assert "where there was a result before" in mismatch(same, overflowing).message
    assert compare(overflowing, same).ok


def test_another_shape_and_an_ill_formed_graph_are_differences():
    flat, square = (op("reshape", [T, s], t) for s, t in [([8], T), ([2, 4], "2x4xf32")])
    assert "has the shape [2, 4]" in mismatch(flat, square).message
    assert "it has no result" in mismatch(flat, op("reshape", [T, [3]], "3xf32")).message


def test_dynamic_sizes_are_not_only_1():
    axis = "axis = 0 : i32"
    assert not compare(
        op("identity", ["?xf32"], "?xf32"), op("reverse", ["?xf32"], "?xf32", axis)
    ).ok


def test_every_function_of_every_chunk_is_compared():
    before = "// -----\n".join([RELU + renamed(RELU, "other"), RELU])
    result = compare(before, "// -----\n".join([RELU + renamed(RELU, "other"), RELU6]))
    assert result.function == "main#2"
    assert run(before, result.inputs, function=result.function).ok
    assert "@other is missing" in mismatch(before, f"{RELU}// -----\n{RELU}").message


def test_what_is_left_in_a_variable_is_compared():
    assert compare(VARIABLE, VARIABLE).ok
    changed = VARIABLE.replace("@v, %x", "@v, %y")
    assert "the variable 'v'" in mismatch(VARIABLE, changed).message


def test_a_branch_that_no_data_reaches_is_named():
    assert compare(BRANCH, BRANCH).report.notes == []
    notes = compare(BRANCH, BRANCH, input_ranges=[(1, 1), None]).report.notes
    assert "no data reached the else branch of the tosa.cond_if at <input>:3:3" in notes[0]


def test_an_input_may_be_narrowed_and_a_format_may_be_another():
    assert compare(op("abs", ["8xi64"], "8xi64"), op("identity", ["8xi32"], "8xi32")).ok is False
    assert compare(*(op("maximum", [t, t], t) for t in ("8xi64", "8xi32"))).ok
    assert compare(renamed(RELU, "forward"), convert(RELU, "tosa")).ok
    assert not compare(renamed(RELU6, "forward"), convert(RELU, "tosa")).ok


ELIDED = op("add", [T, f"{T}=1.0"], T).replace("dense<1.0>", "dense_resource<__elided__>")


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (ELIDED, ELIDED, "elided"),
        (RELU, op("abs", ["4xf32"], "4xf32"), "cannot take the same data"),
        (RELU, op("abs", ["8xi32"], "8xi32"), "cannot take the same data"),
        (op("reshape", [T, [3]], "3xf32"), RELU, "no meaning"),
        ("module {}", RELU, "no function"),
        (op("intdiv", ["2xi32", "2xi32=0"], "2xi32"),) * 2 + ("nothing was compared",),
    ],
)
def test_what_cannot_be_compared_is_never_a_pass(before, after, words):
    with pytest.raises(TosaInputError, match=words):
        compare(before, after)


def test_an_expected_graph_gets_the_inputs_unrounded():
    wide, narrow = (op("sub", [t, t], t) for t in ("1xf64", "1xf32"))
    inputs = [[1767225601.0], [1767225600.0]]
    assert "is 0.0 at [0], but 1.0" in str(validate(narrow, inputs=inputs, expected=wide))


def test_a_report_of_a_comparison_is_stored_whole():
    report = compare(RELU, RELU).report
    assert str(ValidationReport.from_dict(report.to_dict())) == str(report)
    assert str(report).startswith("no difference found in @main, on ")


def test_a_splat_is_rescaled_per_channel():
    flags = "scale32 = true, rounding_mode = #tosa.rounding_mode<SINGLE_ROUND>, per_channel = true"
    flags += ", input_unsigned = false, output_unsigned = false"
    operands = ["2xi32=8", "2xi32=1073741824", "2xi8=[30, 31]", "1xi32=0", "1xi32=0"]
    graph = chain([], ("rescale", operands, "2xi32", flags), ("add", [-1, -1], "2xi32"))
    assert run(graph).outputs[0].tolist() == [16, 8]


@pytest.mark.parametrize(("pipeline", "graph"), MISCOMPILES, ids=range(len(MISCOMPILES)))
def test_the_miscompiles_in_the_docs_are_found_and_confirmed(pipeline, graph):
    after = after_pass("torch_mlir", pipeline, graph)
    result = compare(graph, after)
    assert not result.ok
    before = convert(graph, "generic").decode()
    assert verdict_of_the_model(Alarm(pipeline, before, after, "", result.inputs)) == "confirmed"


class TestCommand:
    @pytest.fixture(autouse=True)
    def graphs(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        Path("a.mlir").write_text(renamed(RELU, "f") + renamed(RELU, "g"))
        Path("b.mlir").write_text(renamed(RELU, "f") + renamed(RELU6, "g"))

    def test_the_printed_command_runs_the_saved_inputs(self, capsys):
        assert main(["compare", "a.mlir", "b.mlir", "--save-inputs", "x.npz"]) == 1
        output = capsys.readouterr().out
        assert output.startswith("b.mlir:6:3: error: tosa.clamp: result 0 is 6.0")
        assert main(re.search("tosa-conformance (run .*)", output)[1].split()) == 0
        assert "6.0" in capsys.readouterr().out
        assert main(["compare", "a.mlir", "b.mlir", "--inputs", "x.npz"]) == 1

    def test_a_range_may_start_with_a_minus(self, capsys):
        assert main(["compare", "a.mlir", "b.mlir", "--input-range", "-1e3:5.5"]) == 0
        assert "no difference found in @f and @g" in capsys.readouterr().out

    def test_programs_get_the_formats_of_check(self, capsys):
        assert main(["compare", "a.mlir", "b.mlir", "--format", "sarif"]) == 1
        (result,) = json.loads(capsys.readouterr().out)["runs"][0]["results"]
        assert result["ruleId"] == "result-mismatch"

    def test_check_with_random_inputs_is_as_strong(self, capsys):
        assert main(["check", "b.mlir", "--inputs", "random", "--expected", "a.mlir"]) == 1
        assert "b.mlir:6:3: error: tosa.clamp" in capsys.readouterr().out

    @pytest.mark.parametrize(
        "arguments",
        ["- -", "a.mlir b.mlir -o a.mlir", "a.mlir b.mlir --save-inputs b.mlir"]
        + [f"a.mlir b.mlir --input-range {each}" for each in ("5", "1:0", "a:b", "0:1,0:1")],
    )
    def test_bad_usage(self, arguments):
        assert main(["compare", *arguments.split()]) == 2
        assert "clamp" in Path("a.mlir").read_text() + Path("b.mlir").read_text()
