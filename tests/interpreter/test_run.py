"""Running graphs: results, faults that depend on data, and limits."""

import math
import tracemalloc
from random import Random

import ml_dtypes
import numpy
import pytest

from harness import reference_model
from harness.differential.flatbuffer import to_flatbuffer
from harness.differential.sound import sound_case
from harness.graphs import DRAFT, STRICT, chain, lists, nested, op
from tosa_conformance import TosaInputError, run, validate
from tosa_conformance.ir import elements
from tosa_conformance.testing import assert_conforms

MAX, MIN = 2**31 - 1, -(2**31)
NAN, INF = math.nan, math.inf
SHIFT = "1xi8=0"


def output(graph, *inputs):
    result = run(graph, inputs)
    assert result.report.diagnostics == (), result.report
    (array,) = result.outputs
    return array


def findings(graph, *inputs):
    return [(each.rule, each.op_name) for each in run(graph, inputs).report.diagnostics]


def rescale(source, result, multiplier, shift, mode="SINGLE_ROUND", unsigned=False):
    flags = (
        f"input_unsigned = {str(unsigned).lower()}, output_unsigned = false, per_channel = false"
    )
    operands = [
        f"4x{source}",
        f"1xi32={multiplier}",
        f"1xi8={shift}",
        f"1x{source}=0",
        f"1x{result}=0",
    ]
    attributes = f"{flags}, scale32 = true, rounding_mode = #tosa.rounding_mode<{mode}>"
    return op("rescale", operands, f"4x{result}", attributes)


@pytest.mark.parametrize("name", ["resize", "fft2d", "rfft2d"])
def test_operators_that_are_never_folded_agree_with_the_reference_model(name):
    compared = 0
    for seed in range(80):
        case = sound_case(name, Random(seed))
        tensors = [each for each in case.operands.values() if each.values is None]
        types = {each.element for each in (*tensors, *case.results)}
        if not types <= {"i8", "i16", "i32", "f32"}:
            continue
        random = numpy.random.default_rng(seed)
        inputs = [
            elements.as_array(random.integers(-99, 99, each.shape), each.element)
            for each in tensors
        ]
        expected = reference_model.run(to_flatbuffer(case), inputs, level="NONE")
        for found, wanted in zip(run(case.text(), inputs).outputs, expected, strict=True):
            slack = 1e-4 * abs(wanted).max() if found.dtype.kind == "f" else 0
            numpy.testing.assert_allclose(found, wanted, 0, slack, err_msg=case.text())
        compared += 1
    assert compared >= 10


@pytest.mark.parametrize(
    ("graph", "inputs", "expected"),
    [
        (op("add", ["2xi64", "2xi64"], "2xi64"), [[2**62, -5], [2**62 - 1, 1]], [2**63 - 1, -4]),
        (op("add", ["2xi8", "2xi8"], "2xi8"), [[127, 1], [1, 1]], [-128, 2]),
        (op("add", ["2xi1", "2xi1"], "2xi1"), [[1, 0], [1, 0]], [True, False]),
        (op("mul", ["1xi32", "1xi32", SHIFT], "1xi32"), [[MAX], [2]], [-2]),
        (op("intdiv", ["3xi32", "3xi32"], "3xi32"), [[-7, 7, MIN], [2, -2, 1]], [-3, -3, MIN]),
        (op("cast", ["4xf32"], "4xi8"), [[0.5, 1.5, -INF, 300]], [0, 2, -128, 127]),
        (op("cast", ["2xf64"], "2xi64"), [[1e30, -1e30]], [2**63 - 1, -(2**63)]),
        (op("cast", ["1xui8"], "1xf32"), [[200]], [200]),
        (op("sub", ["1xf64", "1xf64"], "1xf64"), [[1], [1e-12]], [1 - 1e-12]),
        (op("clz", ["3xi32"], "3xi32"), [[0, 1, -1]], [32, 31, 0]),
        (op("logical_right_shift", ["1xi8", "1xi8"], "1xi8"), [[-2], [1]], [127]),
        (op("negate", ["i64", "1xi64=0", "1xi64=0"], "i64"), [5], -5),
        (rescale("i8", "i16", 2**30, 30, unsigned=True), [[-1, 0, 1, -128]], [255, 0, 1, 128]),
        (rescale("i32", "i32", 2**30, 32), [[1, -1, -2, 2]], [0, 0, 0, 1]),
        (rescale("i32", "i32", 2**30, 32, "DOUBLE_ROUND"), [[1, -1, -2, 2]], [1, 0, -1, 1]),
        (
            op("matmul", ["1x1x2xi64", "1x2x1xi64", "1xi64=0", "1xi64=0"], "1x1x1xi64"),
            [[[[2**30 + 1, 1]]], [[[2**30 + 1], [2]]]],
            [[[(2**30 + 1) ** 2 + 2]]],
        ),
        (op("reshape", ["?x2xi8", [-1]], "?xi8"), [[[1, 2], [3, 4]]], [1, 2, 3, 4]),
        (op("slice", ["*xi8", [1], [-1]], "*xi8"), [[1, 2, 3]], [2, 3]),
        (
            op("abs", ["1x1x1x1x1x1x1xi32"], "1x1x1x1x1x1x1xi32"),
            [[[[[[[[-1]]]]]]]],
            [[[[[[[1]]]]]]],
        ),
    ],
)
def test_results(graph, inputs, expected):
    assert output(graph, *inputs).tolist() == expected


def scaled_exactly(value, multiplier, shift, rounds_twice):
    rounding = 1 << (shift - 1)
    if rounds_twice and shift > 31:
        rounding += 1 << 30 if value >= 0 else -(1 << 30)
    return (value * multiplier + rounding) >> shift


@pytest.mark.parametrize("mode", ["SINGLE_ROUND", "DOUBLE_ROUND"])
@pytest.mark.parametrize("result", ["i8", "i16", "i32"])
@pytest.mark.parametrize("highest_shift", [19, 31, 35, 36, 43, 44, 50, 62])
def test_a_rescale_is_exact_on_both_sides_of_each_step(mode, result, highest_shift):
    random, rounds_twice = Random(highest_shift), mode == "DOUBLE_ROUND"
    lowest, highest = elements.integer_range(result)
    zero_point = random.randint(-128, 127) if result == "i8" else 0
    shifts = [highest_shift, highest_shift, highest_shift - 1, highest_shift - 9]
    # With the first, each odd multiple of a power of two falls just short of a tie.
    multipliers = [MAX, 1 << 30, random.randint(0, MAX), random.randint(0, 1 << 20)]
    scales = list(zip(multipliers, shifts, strict=True))

    def near_a_step(multiplier, shift):
        step = random.choice([*range(-3, 4), random.randint(2 * lowest, 2 * highest)]) + 0.5
        step += random.choice([0, -1, 1]) * 2.0 ** (30 - shift)
        value = round(step * 2**shift / multiplier) + random.randint(-1, 1)
        limit = min(MAX, (1 << (shift - 1)) - 1)
        return max(-limit, min(value, limit))

    rows = [[near_a_step(*scale) for scale in scales] for _ in range(300)]
    expected = [
        scaled_exactly(value, *scale, rounds_twice) + zero_point
        for row in rows
        for value, scale in zip(row, scales, strict=True)
    ]
    operands = ["300x4xi32", f"4xi32={multipliers}", f"4xi8={shifts}", "1xi32=0"]
    flags = "input_unsigned = false, output_unsigned = false, per_channel = true, scale32 = true"
    attributes = f"{flags}, rounding_mode = #tosa.rounding_mode<{mode}>"
    graph = op("rescale", [*operands, f"1x{result}={zero_point}"], f"300x4x{result}", attributes)
    assert output(graph, rows).ravel().tolist() == numpy.clip(expected, lowest, highest).tolist()


def test_erf_is_as_exact_as_f32():
    x = numpy.concatenate([numpy.linspace(-5, 5, 9999), [1e-30]]).astype("f4")
    expected = numpy.array([math.erf(each) for each in x])
    numpy.testing.assert_allclose(output(op("erf", ["?xf32"], "?xf32"), x), expected, rtol=1e-7)


@pytest.mark.parametrize(("accumulator", "expected"), [("f32", 60000), ("f16", INF)])
def test_the_accumulator_has_its_own_range(accumulator, expected):
    window = lists(kernel=[1, 2], stride=[1, 1], pad=[0, 0, 0, 0])
    operands = ["1x1x2x1xf16", "1xf16=0.0", "1xf16=0.0"]
    graph = op("avg_pool2d", operands, "1x1x1x1xf16", f"{window}, acc_type = {accumulator}")
    assert run(graph, [numpy.full((1, 1, 2, 1), 60000)]).outputs[0].item() == expected


def test_small_floats_come_in_their_types():
    assert output(op("cast", ["1xf32"], "1xbf16"), [257]).dtype == ml_dtypes.bfloat16


@pytest.mark.parametrize(
    ("graph", "inputs", "rule", "words"),
    [
        (
            op("add", ["3xi32", "1xi32=1"], "3xi32"),
            [[0, MAX, MAX]],
            "integer-overflow",
            "the sum reaches 2147483648, which does not fit i32 (at [1], the first of 2 elements)",
        ),
        (
            op("sub", ["1xi64", "1xi64=1"], "1xi64"),
            [[-(2**63)]],
            "integer-overflow",
            f"{-(2**63) - 1}",
        ),
        (op("abs", ["1xi32"], "1xi32"), [[MIN]], "integer-overflow", "2147483648"),
        (
            op("mul", ["1xi32", "1xi32=4", "1xi8=1"], "1xi32"),
            [[2**30]],
            "integer-overflow",
            "product",
        ),
        (op("intdiv", ["1xi32", "1xi32=-1"], "1xi32"), [[MIN]], "integer-overflow", "/ -1"),
        (op("intdiv", ["1xi32=1", "1xi32"], "1xi32"), [[0]], "division-by-zero", "holds 0"),
        (
            op("reduce_sum", ["3xi32"], "1xi32", "axis = 0 : i32"),
            [[MAX, 1, -5]],
            "integer-overflow",
            "2147483648",
        ),
        (rescale("i32", "i8", 1, 4), [[0, 7, -8, 8]], "integer-overflow", "8, which is too large"),
        (
            op("gather", ["1x2x1xf32=1.0", "1x2xi32"], "1x2x1xf32"),
            [[[0, 2]]],
            "index-range",
            "[0, 1]",
        ),
        (
            op("scatter", ["1x3x1xf32=1.0", "1x2xi32", "1x2x1xf32=2.0"], "1x3x1xf32"),
            [[[1, 1]]],
            "duplicate-index",
            "repeats 1",
        ),
        (op("logical_left_shift", ["1xi8=1", "1xi8"], "1xi8"), [[8]], "shift-range", "0 to 7"),
        (op("mul", ["1xi8=1", "1xi8=1", "1xi8"], "1xi32"), [[1]], "mul-shift", "must be 0"),
        (op("cast", ["2xf32"], "2xi8"), [[1, NAN]], "cast-nan", "at [1]"),
        (op("pow", ["1xf32", "1xf32=0.5"], "1xf32"), [[-1]], "pow-domain", "holds -1.0"),
        (op("pow", ["1xf32", "1xf32=0.0"], "1xf32"), [[0]], "pow-domain", "a base of 0"),
    ],
)
def test_a_failed_requirement_is_an_error_with_its_value_and_place(graph, inputs, rule, words):
    result = run(graph, inputs)
    (error,) = result.report.diagnostics
    assert (error.rule, result.ok, len(result.outputs)) == (rule, False, 1)
    assert words in error.message
    assert rule in [error.rule for error in validate(graph, inputs=inputs).errors]


def test_the_run_goes_on_as_frontends_do():
    graph = chain(["2xf32"], ("pow", [0, "1xf32=2.0"], "2xf32"), ("cast", [-1], "2xi32"))
    assert run(graph, [[-2, 3]]).outputs[0].tolist() == [4, 9]
    (only,) = validate(graph, STRICT, inputs=[[-2, 3]]).causes  # and not the risk as well
    assert (only.rule, only.fix) == ("pow-domain", "pow-as-mul")


def test_only_a_fault_of_its_own_is_reported_after_another():
    graph = chain(
        ["2xi32"],
        ("add", [0, "1xi32=10"], "2xi32"),
        ("reverse", [-1], "2xi32", "axis = 0 : i32"),
        ("sub", [-1, "1xi32=100"], "2xi32"),
    )
    first = ("integer-overflow", "tosa.add")
    assert findings(graph, [MAX, 0]) == [first]
    assert findings(graph, [MAX, MIN]) == [first, ("integer-overflow", "tosa.sub")]


SOFTMAX = [
    ("reduce_max", [-1], "1xf32", "axis = 0 : i32"),
    ("sub", [-2, -1], "3xf32"),
    ("exp", [-1], "3xf32"),
]


def test_a_nan_is_blamed_on_the_operation_that_made_it():
    graph = chain(["3xf32"], ("log", [0], "3xf32"), *SOFTMAX)
    assert findings(graph, [1, 0, 2]) == []  # the softmax absorbs -inf
    assert findings(graph, [1, -1, 2]) == [("non-finite-value", "tosa.log")]
    assert findings(graph, [1, NAN, 2]) == []  # no operation made it
    masked = chain(["3xf32"], ("add", [0, "1xf32=0xFF800000"], "3xf32"), *SOFTMAX)
    assert findings(masked, [1, 2, 3]) == [("non-finite-value", "tosa.sub")]
    assert run(masked, [[1, 2, 3]]).ok


def test_a_nan_that_is_not_selected_is_none():
    graph = chain(
        ["2xf32", "2xi1"],
        ("log", [0], "2xf32"),
        ("reciprocal", [0], "2xf32"),
        ("select", [1, 2, 3], "2xf32"),
    )
    assert findings(graph, [-1, 0], [False, False]) == [("non-finite-value", "tosa.reciprocal")]
    assert findings(graph, [-1, 1], [False, True]) == []


@pytest.mark.parametrize(
    ("made", "used", "warns"),
    [
        (("rsqrt", ["3xf32=[1.0, 0.0, 4.0]"], "3xf32"), [], True),
        (("rsqrt", ["3xf32=[1.0, 1.0e-30, 4.0]"], "3xf32"), [], False),
        (("mul", ["3xf32=1.0e30", "3xf32=1.0e30", SHIFT], "3xf32"), [], True),
        (("log", ["3xf32=[1.0, 0.0, 1.0]"], "3xf32"), SOFTMAX, False),
        (("log", ["3xf32=[1.0, -1.0, 1.0]"], "3xf32"), SOFTMAX, True),
        (("abs", ["3xf32=0xFF800000"], "3xf32"), [], False),
    ],
)
def test_constants_alone_can_make_a_non_finite_value(made, used, warns):
    report = validate(chain(["3xf32"], made, ("add", [0, -1], "3xf32"), *used), STRICT)
    found = [(each.rule, each.op_name) for each in report.warnings]
    assert found == [("non-finite-value", f"tosa.{made[0]}")] * warns


COUNTDOWN = """
tosa.variable @total = dense<0> : tensor<i32>
func.func private @less(%x: tensor<i32>, %by: tensor<i32>) -> tensor<i32> {
  %y = tosa.sub %x, %by : (tensor<i32>, tensor<i32>) -> tensor<i32>
  return %y : tensor<i32>
}
func.func @main(%n: tensor<i32>, %by: tensor<i32>) -> tensor<i32> {
  %zero = arith.constant dense<0> : tensor<i32>
  %end = "tosa.while_loop"(%n) ({
  ^bb0(%i: tensor<i32>):
    %more = tosa.greater %i, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  }, {
  ^bb0(%i: tensor<i32>):
    %old = tosa.variable_read @total : tensor<i32>
    %new = tosa.add %old, %i : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.variable_write @total, %new : tensor<i32>
    %next = func.call @less(%i, %by) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.yield %next : tensor<i32>
  }) : (tensor<i32>) -> tensor<i32>
  %sum = tosa.variable_read @total : tensor<i32>
  return %sum : tensor<i32>
}"""


def test_loops_calls_variables_and_captures():
    assert output(COUNTDOWN, 100, 1) == 5050
    assert run(COUNTDOWN, {"by": 2, "%n": 4}).outputs == (6,)


def test_a_function_that_calls_itself_stops_at_the_limit():
    result = run("func.func @main() { func.call @main() : () -> ()\n return }")
    assert (result.outputs, result.report.errors[0].rule) == (None, "run-limit")


@pytest.mark.slow
def test_a_loop_that_does_not_end_stops_at_the_limit():
    graph = """func.func @main(%c: tensor<i1>) {
      %y = "tosa.while_loop"(%c) ({ ^bb0(%a: tensor<i1>): tosa.yield %a : tensor<i1> },
        { ^bb0(%a: tensor<i1>): tosa.yield %a : tensor<i1> }) : (tensor<i1>) -> tensor<i1>
      return }"""
    (error,) = run(graph, [True]).report.errors
    assert error.message == "the run has not ended after 100,000 iterations"


def test_deep_nesting_needs_no_stack():
    assert run(nested(250), [True]).outputs == ()


@pytest.mark.parametrize(
    ("graph", "inputs", "rule"),
    [
        (op("add", ["2xf32", "3xf32"], "3xf32"), [[1, 2], [1, 2, 3]], "broadcast"),
        (op("add", ["?xf32", "?xf32"], "?xf32"), [[1, 2], [1, 2, 3]], "broadcast"),
        (op("abs", ["?xf32"], "3xf32"), [[1, 2]], "output-shape"),
        (op("negate", ["1xi32", "1xi32", "1xi32=0"], "1xi32"), [[1], [1]], "zero-point"),
        (op("sub", ["1xi1", "1xi1"], "1xi1"), [[1], [1]], "cannot-run"),
        (op("add", ["1xf64", "1xi32"], "1xi32"), [[1], [1]], "cannot-run"),
        (op("tile", ["1xi8", [2**40]], f"{2**40}xi8"), [[1]], "run-limit"),
        (op("abs", [f"{2**40}xi32=1"], f"{2**40}xi32"), [], "run-limit"),
        (
            op(
                "custom",
                ["1xf32"],
                "1xf32",
                'operator_name = "a", domain_name = "b", implementation_attrs = ""',
            ),
            [[1]],
            "cannot-run",
        ),
        (op("abs", ["1xf32=1.0"], "1xf32").replace("tosa.abs", "math.absf"), [], "cannot-run"),
    ],
)
def test_a_graph_without_a_meaning_has_no_outputs(graph, inputs, rule):
    result = run(graph, inputs)
    assert (result.outputs, [each.rule for each in result.report.errors]) == (None, [rule])


def test_shapes_are_computed_from_the_data():
    graph = chain(
        ["?x?xi8"],
        ("dim", [0], "!tosa.shape<1>", "axis = 0 : i32"),
        ("dim", [0], "!tosa.shape<1>", "axis = 1 : i32"),
        ("concat_shape", [-1, -2], "!tosa.shape<2>"),
        ("reshape", [0, -1], "?x?xi8"),
    )
    assert validate(graph, DRAFT, inputs=[numpy.ones((2, 3))], expected=[numpy.ones((3, 2))]).ok


def test_values_are_freed_after_their_last_use():
    graph = chain(["250000xf32"], *[("abs", [-1], "250000xf32")] * 100)
    data = numpy.ones(250_000, "f4")
    run(graph, [data])
    tracemalloc.start()
    run(graph, [data])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6 * data.nbytes


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([], "@main has 1 input (tensor<2xi8>), but got 0 arrays"),
        ([[1, 2, 3]], "input 0 (%a0) has the shape [3], but must be tensor<2xi8>"),
        ([[[1, 2]]], "has the shape [1, 2]"),
        ([[1, 200]], "input 0 (%a0) holds 200, which does not fit i8"),
        ([[1, 2**70]], f"holds {2**70}"),
        ([numpy.array([1, 200], "u1")], "pass array.view('int8')"),
        ([[1, 0.5]], "holds 0.5"),
        ([[1, NAN]], "holds nan"),
        ([["a", "b"]], "not real numbers"),
        ([[1, [2, 3]]], "is no array"),
        ({"x": [1, 2]}, "are named a0, but the arrays' names are 'x'"),
        ("x.npz", "not a str"),
    ],
)
def test_inputs_that_do_not_fit_are_named(inputs, words):
    with pytest.raises(TosaInputError) as raised:
        run(op("reverse", ["2xi8"], "2xi8", "axis = 0 : i32"), inputs)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("element", "given", "expected", "tolerance", "agrees"),
    [
        ("i32", [1, 2], [1, 2], None, True),
        ("i32", [1, 2], [1, 3], 5, False),
        ("i64", [2**60, 0], [2**60 + 1, 0], None, False),
        ("f32", [0.1, 0], [0.1, 0], None, True),
        ("f32", [1, 0], [1.00001, 0], None, False),
        ("f32", [1, 0], [1.001, 0], None, False),
        ("f32", [1, 0], [1.001, 0], 0.01, True),
        ("f16", [1, 0], [1.001, 0], None, True),
        ("f32", [1e-9, 0], [2e-9, 0], None, False),
        ("f32", [1, -3e38], [2, -3e38], None, False),
        ("f32", [NAN, INF], [NAN, INF], None, True),
        ("f32", [1, 1], [NAN, 1], 9, False),
        ("f32", [1, 1], [INF, 1], 9, False),
        ("f32", [1, 1], [[1, 1]], None, False),
    ],
)
def test_expected_results(element, given, expected, tolerance, agrees):
    graph = op("identity", [f"2x{element}"], f"2x{element}")
    report = validate(graph, DRAFT, inputs=[given], expected=[expected], tolerance=tolerance)
    assert [each.rule for each in report.errors] == ([] if agrees else ["result-mismatch"])


def test_another_graph_can_be_what_is_expected():
    double = chain(["2xi32"], ("add", [0, 0], "2xi32"))
    square = chain(["2xi32"], ("mul", [0, 0, SHIFT], "2xi32"))
    assert_conforms(double, inputs=[[0, 2]], expected=square)
    with pytest.raises(AssertionError, match=r"result 0 is 6 at \[1\], but 9 is expected"):
        assert_conforms(double, inputs=[[0, 3]], expected=square)


def test_a_zero_stride_beside_one_that_does_not_divide_is_reported():
    window = lists(kernel=[2, 1], stride=[2, 0], pad=[0, 0, 0, 0])
    result = run(
        op("max_pool2d", ["1x3x1x1xf32"], "1x1x1x1xf32", window), [[[[[1]], [[2]], [[3]]]]]
    )
    assert "window-size" in [error.rule for error in result.report.errors]


def test_a_signless_graph_is_compared_with_its_unsigned_source_by_bits():
    signless, unsigned = (op("identity", [f"1x{each}"], f"1x{each}") for each in ("i8", "ui8"))
    assert validate(signless, inputs=[[-56]], expected=unsigned).ok
    (error,) = validate(signless, inputs=[[-56]], expected=[numpy.uint8([200])]).errors
    assert "array.view('int8')" in error.hint
    assert validate(signless, inputs=[[-56]], expected=[numpy.uint8([200]).view("int8")]).ok


SIGNALLING = numpy.uint32([0x7F800001, 0x40400000, 0xFFA00000]).view("float32")  # NaN, 3, NaN


@pytest.mark.parametrize(
    ("name", "operands", "result", "attributes", "expected"),
    [
        ("reduce_max", [], "1xf32", "axis = 0 : i32, ", [3]),
        ("reduce_min", [], "1xf32", "axis = 0 : i32, ", [3]),
        ("argmax", [], "i32", "axis = 0 : i32, ", 1),
        ("maximum", ["3xf32=2.0"], "3xf32", "", [2, 3, 2]),
        ("minimum", ["3xf32=2.0"], "3xf32", "", [2, 2, 2]),
        ("clamp", [], "3xf32", "min_val = 1.0 : f32, max_val = 2.0 : f32, ", [1, 2, 1]),
    ],
)
def test_a_signalling_nan_is_ignored_too(name, operands, result, attributes, expected):
    graph = op(name, ["3xf32", *operands], result, f"{attributes}nan_mode = #tosa.nan_mode<IGNORE>")
    assert run(graph, [SIGNALLING]).outputs[0].tolist() == expected


def test_the_report_of_a_run_does_not_say_that_the_graph_conforms():
    report = run(op("abs", ["1xf64"], "1xf64"), [[-2]]).report
    assert str(report) == str(type(report).from_dict(report.to_dict())) == "the run met no fault"
