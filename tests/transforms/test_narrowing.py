"""Narrowing gives the old results, or else leaves the graph and says why."""

import pytest

from harness.graphs import chain
from harness.repairs import PLAIN, assert_computes, mended
from tosa_conformance import repair

SHIFT = "1xi8=0"


def test_the_sign_test_of_a_floor_division_does_not_wrap():
    graph = chain(
        ["4xi64"], ("mul", [0, "1xi64=50257", SHIFT], "4xi64"), ("greater", ["1xi64=0", -1], "4xi1")
    )
    assert_computes(
        mended(graph, "narrow-i64"), [[7, 45000, -45000, 0]], [False, False, True, False]
    )


def test_bitwise_not_of_a_bool_constant():
    graph = chain(
        ["2xf32"],
        ("bitwise_not", ["2xi1=[true, false]"], "2xi1"),
        ("select", [-1, "2xf32=2.0", "2xf32=3.0"], "2xf32"),
        ("pow", [0, -1], "2xf32"),
    )
    assert_computes(repair(graph, PLAIN).module, [[2, 2]], [8, 4])


def test_a_shared_constant_comes_ahead_of_both_islands():
    shift = "round = false"
    graph = chain(
        ["1xi64"] * 4,
        ("add", [0, 0], "1xi64"),
        ("arithmetic_right_shift", [2, 3], "1xi64", shift),
        ("arithmetic_right_shift", [4, 1], "1xi64", shift),
        results=(5, 6),
    )
    assert_computes(mended(graph, "narrow-i64"), [[4], [1], [-9], [40]], [-1], [4])


CALL = """
func.func private @twice(%a: tensor<1xi64>) -> tensor<1xi64> {
  %r = tosa.add %a, %a : (tensor<1xi64>, tensor<1xi64>) -> tensor<1xi64>
  return %r : tensor<1xi64>
}
func.func @main() -> tensor<1xi64> {
  %k = "tosa.const"() <{values = dense<2000000000> : tensor<1xi64>}> : () -> tensor<1xi64>
  %r = call @twice(%k) : (tensor<1xi64>) -> tensor<1xi64>
  return %r : tensor<1xi64>
}"""
FILL = ("select", ["1xi1", "1xf64=1.0e300", 0], "1xf64")


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (
            chain(
                ["1xf64"], ("clamp", [0], "1xf64", "min_val = 1.0e-300 : f64, max_val = 1.0 : f64")
            ),
            "1e-300",
        ),
        (
            chain(
                ["1xi64"],
                ("clamp", [0], "1xi64", "min_val = 5000000000 : i64, max_val = 6000000000 : i64"),
            ),
            "5000000000",
        ),
        (chain([], ("pow", ["1xf64=10.0", "1xf64=50.5"], "1xf64")), "3.16e+50"),
        (chain([], ("exp", ["2xf64=[-200.0, 1.0]"], "2xf64")), "too small"),
        (
            chain(
                ["1xi64"],
                ("bitwise_xor", [0, "1xi64=1540483477"], "1xi64"),
                ("mul", [-1, "1xi64=16777619", SHIFT], "1xi64"),
            ),
            "tosa.mul",
        ),
        (CALL, "4000000000"),
        (
            chain(
                ["1xf64"],
                ("mul", [0, "1xf64=1.7976931348623157E+308", SHIFT], "1xf64"),
                ("mul", [-1, "1xf64=1.0e-30", SHIFT], "1xf64"),
            ),
            "reaches a tosa.mul",
        ),
        (chain(["1xf64"], FILL, ("sub", [-1, -1], "1xf64"), ("tanh", [-1], "1xf64")), "tosa.sub"),
        (
            chain(
                ["1xi64"],
                ("select", ["1xi1", "1xi64=5000000000", 0], "1xi64"),
                ("equal", [-1, "1xi64=2147483647"], "1xi1"),
            ),
            "tosa.equal",
        ),
    ],
)
def test_an_assumption_that_the_graph_disproves(graph, words):
    result = repair(graph, PLAIN)
    assert not result.ok
    assert any(words in error.hint for error in result.report.errors), result


def test_an_operation_with_a_wrong_enum_value_is_still_readable():
    graph = """func.func @main(%x: tensor<2xf64>) {
      %y = tosa.maximum %x, %x {nan_mode = WRONG} : (tensor<2xf64>, tensor<2xf64>) -> tensor<2xf64>
      %z = tosa.abs %x : (tensor<2xf64>) -> tensor<2xf64>
      return
    }"""
    assert [error.rule for error in repair(graph, PLAIN).report.errors] == ["attribute"]


AS_F64 = ("cast", [0], "2xf64")


@pytest.mark.parametrize(
    ("steps", "limit"),
    [
        ([("cast", [-1], "2xi32")], 2**24 - 1),
        ([("mul", [-1, "1xf64=1024.0", SHIFT], "2xf64"), ("cast", [-1], "2xi32")], 2**14 - 1),
        ([("mul", [-1, -1, SHIFT], "2xf64"), ("equal", [-1, "1xf64=9.0"], "2xi1")], 2**12 - 1),
        ([("tanh", [-1], "2xf64")], None),
    ],
)
@pytest.mark.parametrize("element", ["i32", "i64"])
def test_integers_in_f64_are_limited_to_what_f32_holds(element, steps, limit):
    result = repair(chain([f"2x{element}"], AS_F64, *steps), PLAIN)
    assert result.ok
    assert result.input_limits == ((-limit, limit) if limit else None,)
    assert ("integers are exact while input 0 is" in str(result)) == bool(limit)


@pytest.mark.parametrize(("operator", "gives"), [("equal", "2xi1"), ("sub", "2xf64")])
@pytest.mark.parametrize(("date", "is_mended"), [(20240101, False), (240101, True)])
def test_a_constant_that_f32_cannot_tell_from_its_neighbours(operator, gives, date, is_mended):
    result = repair(chain(["2xi32"], AS_F64, (operator, [-1, f"1xf64={date}.0"], gives)), PLAIN)
    assert result.ok == is_mended
    assert (f"sets integers against {date}" in str(result)) != is_mended
