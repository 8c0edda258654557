"""Operators of the 1.1 draft as 1.0: the reference model runs the source and the result."""

import numpy
import pytest

from harness import reference_model
from harness.graphs import STRICT, op
from tosa_conformance import convert, repair

ZEROS = ["1xf32=0.0"] * 2
WINDOW = [[2, 3], [2, 1], [1, 0, 1, 1]]  # kernel, stride and pad
GRAPHS = {
    "matmul_t": op("matmul_t", ["2x3x4xi8", "1x5x4xi8", "1xi8=3", "1xi8=-7"], "2x3x5xi32"),
    "matmul": op("matmul", ["2x3x4xf32", "1x4x5xf32", *ZEROS], "2x3x5xf32"),
    "matmul of rank 4": op("matmul", ["2x1x3x4xf32", "3x4x5xf32", *ZEROS], "2x3x3x5xf32"),
    "matmul_t of rank 4": op("matmul_t", ["2x3x4x5xf32", "3x6x5xf32", *ZEROS], "2x3x4x6xf32"),
    "matmul_t of rank 2": op("matmul_t", ["4x5xf32", "6x5xf32", *ZEROS], "4x6xf32"),
    "row_gather": op("row_gather", ["1x6x2xi8", "1x2xi32=[[3, 0]]", "1xi32=3"], "1x6x2xi8"),
    "max pool": op("max_pool2d_adaptive", ["1x5x4x2xi8", *WINDOW], "1x3x4x2xi8"),
    "average pool": op(
        "avg_pool2d_adaptive",
        ["1x5x4x2xi8", "1xi8=3", "1xi8=-2", *WINDOW],
        "1x3x4x2xi8",
        "acc_type = i32",
    ),
    "unsigned cast": op("cast", ["9xi8"], "9xf32", "input_unsigned = true"),
}


def inputs_for(graph):
    random, signature = numpy.random.default_rng(0), graph.partition(") ->")[0]
    shapes = [each.split("x")[:-1] for each in signature.split("tensor<")[1:]]
    return [random.integers(-128, 128, tuple(map(int, shape))) for shape in shapes]


def downgraded(graph):
    result = repair(graph, STRICT, safety="equivalent")
    assert result.ok
    assert [change.fix for change in result.changes] == ["downgrade"]
    assert "no mismatch on hostile data" in str(result)
    return convert(result.module, "tosa")


@pytest.mark.parametrize("name", GRAPHS)
def test_the_result_is_that_of_the_source(name):
    graph = GRAPHS[name]
    (expected,) = reference_model.run(convert(graph, "tosa"), inputs_for(graph))
    (found,) = reference_model.run(downgraded(graph), inputs_for(graph))
    numpy.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("element", ["i8", "f32"])
def test_argmin_gives_the_first_of_the_least(element):
    graph = op("argmin", [f"2x4x{element}"], "2xi32", "axis = 1 : i32")
    (found,) = reference_model.run(downgraded(graph), [[[5, -128, 127, -128], [3, 3, 3, 3]]])
    assert found.tolist() == [1, 0]


def test_the_hint_says_what_1_0_cannot_state():
    (error,) = repair(op("cast", ["4xi32"], "4xf32", "input_unsigned = true"), STRICT).report.errors
    assert "TOSA 1.0 has no type that holds an unsigned i32" in error.hint
