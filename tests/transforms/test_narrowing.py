"""Narrowing gives the old results, or else leaves the graph and says why."""

import re
from pathlib import Path

import numpy
import pytest

from harness.graphs import LOOP, STRICT, chain, op
from harness.repairs import PLAIN, assert_computes, mended
from tosa_conformance import Safety, TosaValidationOptions, repair, run, validate
from tosa_conformance.cli import main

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
    repaired = mended(graph, "narrow-i64", input_ranges=[(0, 9), None, None, None])
    assert_computes(repaired, [[4], [1], [-9], [40]], [-1], [4])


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


FLOW = TosaValidationOptions.parse("TOSA-1.0+INT+FP+cf+var+8k")
HASH = chain(
    ["2xi64"], ("mul", [0, "1xi64=36313", SHIFT], "2xi64"), ("intdiv", [-1, "1xi64=4095"], "2xi64")
)
SINCE = chain(
    ["2xi64"], ("sub", [0, "1xi64=1767225600"], "2xi64"), ("mul", [-1, "1xi64=100", SHIFT], "2xi64")
)
MINUTES = chain(
    ["2xi64"], AS_F64, ("mul", [-1, f"1xf64={1 / 60}", SHIFT], "2xf64"), ("floor", [-1], "2xf64")
)
GAPS = op("sub", ["4xf64", "4xf64"], "4xf64")


def reasons(result):
    return " ".join(error.hint for error in result.report.errors)


def on_f64(*steps, source="8xf32"):
    """Steps are (operator, second operand or None)."""
    middle = [
        (name, [-1] + [f"1xf64={other}"] * (other is not None) + [SHIFT] * (name == "mul"), "8xf64")
        for name, other in steps
    ]
    return chain([source], ("cast", [0], "8xf64"), *middle, ("cast", [-1], "8xf32"))


@pytest.mark.parametrize(
    ("graph", "ranges"),
    [
        (HASH, [(-59138, 59138)]),
        (SINCE, [(1767225600 - 21474836, 1767225600 + 21474836)]),
        (op("abs", ["1xi64"], "1xi64"), [(1 - 2**31, 2**31 - 1)]),
        (op("mul", ["1xi64", "1xi64", SHIFT], "1xi64"), [(-46341, 46341), (-46340, 46340)]),
        (GAPS, [None, (-1000, 1000)]),
        (chain(["2xi32"], AS_F64, ("cast", [-1], "2xi32")), [(-(2**24), 2**24)]),
    ],
)
def test_what_is_not_shown_safe_is_refused_with_ranges_that_mend_it(graph, ranges):
    refused = repair(graph, PLAIN)
    assert (refused.ok, refused.module, list(refused.suggested_ranges)) == (False, graph, ranges)
    assert re.search(r"the tosa\.\w+ at <input>:\d", reasons(refused))
    assert f"input_ranges={ranges}" in reasons(refused)
    result = repair(graph, PLAIN, input_ranges=ranges)
    assert (result.ok, list(result.input_limits)) == (True, ranges)
    assert f"is {ranges[-1][0]:,} to {ranges[-1][1]:,}" in str(result.verification)
    forced = repair(graph, PLAIN, safety="approximate")
    assert (forced.ok, forced.changes[-1].safety) == (True, Safety.APPROXIMATE)


def test_examples_disprove_and_never_prove():
    assert not repair(HASH, PLAIN, inputs=[[7, 8]]).ok
    assert not repair(HASH, PLAIN, input_ranges=[(0, 59139)]).ok
    assert "does not fit i32" in reasons(
        repair(op("identity", ["1xi64"], "1xi64"), inputs=[[2**40]])
    )
    with pytest.raises(ValueError, match="input 0 holds 60000, outside its range"):
        repair(HASH, PLAIN, inputs=[[7, 60_000]], input_ranges=[(0, 100)])


def test_inputs_that_overflow_in_the_result_are_an_error():
    graph = chain(["1xi64"], ("cast", [0], "1xi32"), ("add", [-1, -1], "1xi32"))
    (error,) = repair(graph, PLAIN, inputs=[[2**30]]).report.errors
    assert error.rule == "integer-overflow"


def test_only_the_island_that_is_not_proved_stays():
    squares = [("mul", [each, each, SHIFT], "2xi64") for each in (0, 1)]
    result = repair(chain(["2xi64"] * 2, *squares, results=(2, 3)), input_ranges=[(0, 99), None])
    assert "-> (tensor<2xi32>, tensor<2xi64>)" in result.module


def test_an_input_that_stays_i64_is_not_taken_to_fit():
    graph = chain(
        ["1xi64"],
        ("clz", [0], "1xi64"),
        ("cast", [0], "1xf32"),
        ("cast", [-1], "1xi64"),
        results=(1, 3),
    )
    assert repair(graph, PLAIN).module == graph


def test_what_ends_only_as_an_index_or_in_its_low_bits_needs_no_range():
    table = ("gather", ["1x4x1xf32=1.0", -1], "1x2x1xf32")
    shifted = ("add", [0, "1x1xi64=2"], "1x2xi64"), ("cast", [-1], "1x2xi32")
    result = repair(chain(["1x2xi64"], *shifted, table), PLAIN)
    assert (result.ok, result.input_limits) == (True, ((-(2**31), 2**31 - 3),))
    assert "1 value not proved, ending only as an index" in str(result.verification)
    product = ("mul", [0, "1x1xi64=36313", SHIFT], "1x2xi64")
    divided = ("intdiv", [-1, "1x1xi64=1000000000"], "1x2xi64"), ("cast", [-1], "1x2xi32")
    assert not repair(chain(["1x2xi64"], product, *divided, table), PLAIN).ok
    masked = mended(
        chain(["1x2xi64"], product, ("bitwise_and", [-1, "1x1xi64=1023"], "1x2xi64")), "narrow-i64"
    )
    assert_computes(
        masked, [[[2**31 - 1, -77777]]], numpy.array([2**31 - 1, -77777]) * 36313 & 1023
    )


def test_a_remainder_is_proved():
    quotient = ("intdiv", [0, "1xi64=60"], "2xi64"), ("mul", [-1, "1xi64=60", SHIFT], "2xi64")
    assert repair(chain(["2xi64"], *quotient, ("sub", [0, -1], "2xi64"))).input_limits == (None,)


def test_a_loop_is_followed_round():
    loop = LOOP.replace("T", "tensor<1xi64>")  # three times, it adds or multiplies by the step
    assert not repair(loop, FLOW).ok
    assert repair(loop, FLOW, input_ranges=[(0, 2), (0, 1023), None]).ok
    assert not repair(loop, FLOW, input_ranges=[(0, 2), (0, 1024), None]).ok
    endless = loop.replace("dense<3>", "dense<1000000>")
    assert not repair(endless, FLOW, input_ranges=[(0, 2), (0, 9), None]).ok
    assert repair(endless, FLOW, input_ranges=[(0, 2), (0, 0), None]).ok


def test_a_fill_that_a_real_value_can_tie_with_is_refused():
    masked = ("select", ["1x2xi1", 0, f"1x1xi64={-(2**63)}"], "1x2xi64")
    graph = chain(["1x2xi64"], masked, ("argmax", [-1], "1xi32", "axis = 1 : i32"))
    assert repair(graph, PLAIN).suggested_ranges == ((1 - 2**31, 2**31 - 1), None)


@pytest.mark.parametrize(
    "graph",
    [
        on_f64(("add", "1.0e9"), ("sub", "1.0e9")),
        on_f64(("sigmoid", None), ("sub", "1.0"), ("abs", None), ("log", None)),
        on_f64(("sub", "20240101.0"), source="8xi32"),
        on_f64(("mul", "1.0e-30"), ("mul", "1.0e-30"), ("abs", None), ("log", None)),
        op("sub", ["4xf64", "1xf64=1234567890.0"], "4xf64"),
        MINUTES,
    ],
)
def test_an_island_for_which_f32_is_not_enough_stays(graph):
    result = repair(graph, PLAIN)
    assert "f64" in result.module
    assert "f32 changes results, from the tosa." in reasons(result)


@pytest.mark.parametrize(
    "ranges",
    [[(1.7e9, 1.7e9 + 1e5)] * 2, [(0, 1e9)] * 2, [(0, 1e300)] * 2],
)
def test_ranges_do_not_excuse_lost_digits(ranges):
    assert not repair(GAPS, PLAIN, input_ranges=ranges).ok


def test_distances_between_coordinates_are_not_narrowed():
    graph = chain(
        ["2xf64"] * 2,
        ("sub", [0, 1], "2xf64"),
        ("mul", [-1, "1xf64=111320.0", SHIFT], "2xf64"),
        ("cast", [-1], "2xf32"),
    )
    assert not repair(graph, PLAIN, input_ranges=[(-122.4, 151.2)] * 2).ok


def test_a_variance_of_f32_in_f64_is_as_good_as_its_inputs_allow():
    axis, share = "axis = 0 : i32", ("mul", [-1, "1xf64=0.125", SHIFT], "1xf64")
    mean = ("reduce_sum", [-1], "1xf64", axis), share
    squares = ("sub", [1, -1], "8xf64"), ("mul", [-1, -1, SHIFT], "8xf64")
    graph = chain(
        ["8xf32"], ("cast", [0], "8xf64"), *mean, *squares, *mean, ("cast", [-1], "1xf32")
    )
    data = numpy.arange(8.0) + 1000
    assert_computes(mended(graph, "narrow-f64"), [data], [data.var()])


@pytest.mark.parametrize(
    ("steps", "data"),
    [
        (
            [("mul", [0, "1xbf16=10.0", SHIFT], "4xbf16"), ("floor", [-1], "4xbf16")],
            [0.7, 0.9, 0.3, 0.6],
        ),
        (
            [("add", [0, "1xbf16=192.0"], "4xbf16"), ("sub", [-1, "1xbf16=192.0"], "4xbf16")],
            [0.7, 1.4, 2.6, -1.3],
        ),
        (
            [
                ("mul", [0, "1xbf16=0.3", SHIFT], "4xbf16"),
                ("greater_equal", [-1, "1xbf16=2.09375"], "4xi1"),
            ],
            [6.9375, 6.90625, 7, 0],
        ),
    ],
)
def test_widening_keeps_a_rounding_that_the_graph_relies_on(steps, data):
    graph = chain(["4xbf16"], *steps)
    data = run(op("identity", ["4xbf16"], "4xbf16"), [data]).outputs[0].astype("f4")
    assert_computes(mended(graph, "widen-bf16"), [data], run(graph, [data]).outputs[0].astype("f4"))


def test_a_check_offers_no_narrowing_that_a_variable_rules_out():
    type = "tensor<2xf64>"
    graph = f"""tosa.variable @v : {type}
    func.func @main(%x: {type}) {{
      %y = tosa.abs %x : ({type}) -> {type}
      tosa.variable_write @v, %y : {type}
      return
    }}"""
    assert [cause.fix for cause in validate(graph, FLOW).causes] == [None]
    assert "a fix" not in str(validate(graph, FLOW))
    assert "whose types we cannot change" in reasons(repair(graph, FLOW))
    assert "a fix can be tried for 1 of 1 cause" in str(validate(GAPS, FLOW))


@pytest.mark.parametrize("graph", [HASH, SINCE, GAPS, MINUTES])
def test_the_command_that_a_refusal_prints_works(graph, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.mlir").write_text(graph)
    assert main(["fix", "a.mlir", "-o", "b.mlir", "--target", "TOSA-1.0+INT+FP+8k"]) == 1
    command = re.search("narrowed: tosa-conformance (.*)", capsys.readouterr().out)[1]
    assert main(command.split()) == 0
    ranges = re.findall(r"--input-range (\S+)", command)
    Path("tosa-conformance.toml").write_text(f"input-range = {ranges}")
    assert main(["fix", "a.mlir", "--diff"]) == 0


def test_a_high_rank_is_lowered_through_a_call():
    type = "tensor<1x2x1x2x1x1x2xf32>"
    graph = op("abs", [type[7:-1]], type[7:-1]).replace("@main", "private @step")
    graph += f"func.func @main(%x: {type}) -> {type} {{\n%y = call @step(%x) : ({type}) -> {type}\n"
    graph += f"return %y : {type}\n}}"
    data = numpy.arange(-4.0, 4).reshape(1, 2, 1, 2, 1, 1, 2)
    assert run(mended(graph, "lower-rank"), [data]).outputs[0].ravel().tolist() == [
        4,
        3,
        2,
        1,
        0,
        1,
        2,
        3,
    ]


def test_a_comparison_with_what_saturates_sooner_in_f32_stays():
    steps = ("cast", [0], "8xf64"), ("tanh", [1], "8xf64"), ("greater", [2, 3], "8xi1")
    assert not repair(chain(["8xi8", "8xf64"], *steps), input_ranges=[(0, 1), (-34, 54)]).ok


@pytest.mark.parametrize(
    "step", [("abs", [-1], "4xbf16"), ("mul", [-1, "1xbf16=2.0", SHIFT], "4xbf16")]
)
def test_widening_keeps_what_a_cast_splits_off(step):
    graph = chain(
        ["4xf32"], ("cast", [0], "4xbf16"), step, ("cast", [-1], "4xf32"), ("sub", [0, -1], "4xf32")
    )
    data = numpy.float32([1.001, 0.3, 100.3, 0])
    assert_computes(mended(graph, "widen-bf16"), [data], run(graph, [data]).outputs[0])


def test_an_index_behind_a_guard_must_be_proved():
    def looked_up(test, chosen, otherwise):
        return chain(
            ["1x4xi64"],
            ("mul", [0, "1x1xi64=65536", SHIFT], "1x4xi64"),
            ("add", [1, "1x1xi64=8"], "1x4xi64"),
            ("greater", [f"1x1xi64={test}", 1], "1x4xi1"),
            ("select", [-1, chosen, otherwise], "1x4xi64"),
            ("cast", [-1], "1x4xi32"),
            ("gather", ["1x8x1xf32=1.0", -1], "1x4x1xf32"),
        )

    assert repair(looked_up(0, 2, 1), PLAIN).ok  # a negative one counts from the end
    guarded = repair(looked_up(8, 1, "1x1xi64=0"), PLAIN)
    assert (guarded.ok, list(guarded.suggested_ranges)) == (False, [(-32768, 32767)])


SELDOM = """
func.func @main(%k: tensor<i32>, %x: tensor<4xf32>) -> tensor<4xf32> {{
  %wide = tosa.cast %x : (tensor<4xf32>) -> tensor<4xf64>
  %n = "tosa.const"() <{{values = dense<1000> : tensor<i32>}}> : () -> tensor<i32>
  %m = "tosa.const"() <{{values = dense<234> : tensor<i32>}}> : () -> tensor<i32>
  %d = tosa.bitwise_xor %k, %n : (tensor<i32>, tensor<i32>) -> tensor<i32>
  %c = tosa.equal %d, %m : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %y = "tosa.cond_if"(%c, %wide) ({{
  ^bb0(%a: tensor<4xf64>):
    %big = "tosa.const"() <{{values = dense<1.7e9> : tensor<4xf64>}}> : () -> tensor<4xf64>
    %s = tosa.{first} %a, %big : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
    %r = tosa.{second} %s, %big : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
    tosa.yield %r : tensor<4xf64>
  }}, {{
  ^bb0(%b: tensor<4xf64>):
    tosa.yield %b : tensor<4xf64>
  }}) : (tensor<i1>, tensor<4xf64>) -> tensor<4xf64>
  %o = tosa.cast %y : (tensor<4xf64>) -> tensor<4xf32>
  return %o : tensor<4xf32>
}}"""


def test_a_branch_that_no_data_reaches_is_searched_too():
    assert repair(SELDOM.format(first="minimum", second="minimum"), STRICT).ok
    cancelling = repair(SELDOM.format(first="add", second="sub"), STRICT)
    assert not cancelling.ok
    assert "if the tosa.cond_if at <input>:8:3 goes the other way" in reasons(cancelling)
