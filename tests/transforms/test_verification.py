"""A repair is run, and a fix that changes results is taken back."""

import math
from random import Random

import ml_dtypes
import numpy
import pytest

from harness import reference_model
from harness.graphs import chain, lists, op
from harness.repairs import PLAIN, assert_computes, mended
from tosa_conformance import Safety, TosaInputError, TosaValidationOptions, repair, run, validate
from tosa_conformance.ir import elements

SHIFT = "1xi8=0"
MAX, MIN = 2**31 - 1, -(2**31)
LOWEST = "0xFFEFFFFFFFFFFFFF"
FLOW = TosaValidationOptions.parse("TOSA-1.0+INT+FP+cf+8k")

HASH = chain(
    ["2xi64"], ("mul", [0, "1xi64=36313", SHIFT], "2xi64"), ("intdiv", [-1, "1xi64=4095"], "2xi64")
)


def reasons(result):
    return " ".join(error.hint for error in result.report.errors)


def test_wrong_inputs_are_the_callers_to_correct():
    with pytest.raises(TosaInputError, match="has the shape"):
        repair(HASH, PLAIN, inputs=[[1, 2, 3]])


def test_it_says_why_nothing_was_run():
    elided = chain(
        ["2xf32"], ("pow", ["2xf32=1.0", "1xf32=2.0"], "2xf32"), ("add", [0, -1], "2xf32")
    )
    elided = elided.replace("dense<1.0>", "dense_resource<__elided__>")
    said = str(repair(elided, PLAIN, inputs=[[1, 2]]).verification)
    assert said.startswith("nothing was run: 1 part not run, as their data is elided")
    assert said.endswith("tosa.const: this cannot be run, as its data is elided")
    sound = op("abs", ["1xf32"], "1xf32")
    assert str(repair(sound, PLAIN).verification) == "nothing was run, as nothing was changed"


def masked(fill, *steps):
    return chain(["3xf64", "3xi1", "3xi1"], ("select", [1, 0, f"1xf64={fill}"], "3xf64"), *steps)


SOFTMAX = [
    ("reduce_max", [-1], "1xf64", "axis = 0 : i32"),
    ("sub", [-2, -1], "3xf64"),
    ("exp", [-1], "3xf64"),
]
SECOND_MASK = [("select", [2, "1xf64=0.0", "1xf64=-1.0e300"], "3xf64"), ("add", [-2, -1], "3xf64")]


def test_a_mask_may_saturate_on_its_way_into_a_softmax():
    repaired = mended(
        masked("-1.0e300", *SOFTMAX), "narrow-f64", input_ranges=[(-9, 9), None, None]
    )
    assert_computes(repaired, [[1, 2, 9], [1, 1, 0], [0] * 3], [math.exp(-1), 1, 0])
    assert_computes(repaired, [[1, 2, 9], [0, 0, 0], [0] * 3], [1, 1, 1])


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (masked("-1.0e300", *SECOND_MASK, *SOFTMAX), "reaches a tosa.add"),
        (masked(LOWEST, ("cast", [-1], "3xf32")), "reaches a tosa.cast"),
        (masked(LOWEST), "reaches a result"),
        (
            chain(
                ["2xi64"],
                ("mul", [0, "1xi64=6364136223846793005", SHIFT], "2xi64"),
                ("greater", [-1, "1xi64=0"], "2xi1"),
            ),
            "reaches a tosa.mul",
        ),
        (
            chain(
                ["1xf64"],
                ("clamp", [0], "1xf64", "min_val = 1.0e-12 : f64, max_val = 0.999999999999 : f64"),
                ("sub", ["1xf64=1.0", -1], "1xf64"),
                ("log", [-1], "1xf64"),
            ),
            "f32 changes results",
        ),
    ],
)
def test_a_narrowing_that_would_change_results_must_be_forced(graph, words):
    refused, forced = repair(graph, PLAIN), repair(graph, PLAIN, safety="approximate")
    assert (refused.module, forced.ok) == (graph, True)
    assert words in reasons(refused)
    assert forced.changes[-1].safety is Safety.APPROXIMATE


def test_a_large_constant_that_is_discarded_is_folded_away():
    graph = chain(
        ["2xi64"],
        ("log", ["2xf32=[0.0, 8.0]"], "2xf32"),
        ("cast", [-1], "2xi64"),
        ("add", [-1, "1xi64=8"], "2xi64"),
        ("select", ["2xi1=[true, false]", "1xi64=1", -1], "2xi64"),
        ("add", [0, -1], "2xi64"),
    )
    assert_computes(mended(graph, "narrow-i64", input_ranges=[(0, 9)]), [[0, 0]], [1, 10])


@pytest.mark.parametrize(
    ("element", "dtype"), [("bf16", ml_dtypes.bfloat16), ("f16", numpy.float16)]
)
def test_widening_keeps_a_rounding_that_is_asked_for(element, dtype, tmp_path):
    (tmp_path / "npu.toml").write_text('target = "TOSA-1.0+FP+8k"\nmissing-types = ["f16"]')
    graph = chain(["?xf32"], ("cast", [0], f"?x{element}"), ("cast", [-1], "?xf32"))
    options = TosaValidationOptions(device=tmp_path / "npu.toml", level="none")
    patterns = numpy.arange(0x3F000000, 0x41000000, 0x400, dtype="u4")  # ties among them
    x = numpy.concatenate([patterns.view("f4"), [-3.3, 0, math.inf]]).astype("f4")
    (rounded,) = run(repair(graph, options, input_shapes=[x.shape]).module, [x]).outputs
    numpy.testing.assert_array_equal(rounded, x.astype(dtype).astype("f4"))


@pytest.mark.parametrize(("element", "exponent"), [("f16", 1000), ("f16", -64), ("f32", -1023)])
def test_products_stay_within_the_accuracy_of_pow(element, exponent):
    graph = op("pow", [f"64x{element}", f"1x{element}={exponent}.0"], f"64x{element}")
    x = elements.as_array(numpy.linspace(0.995, 1.005, 64), element)
    (found,) = run(mended(graph, "pow-as-mul"), [x]).outputs
    error = 0.55 * abs(exponent) * 2**-23 + numpy.finfo(x.dtype).eps
    numpy.testing.assert_allclose(found, x.astype(float) ** exponent, rtol=error)


HIGH = "tensor<1x1x1x1x1x2x2xi32>"
BODY = f"^bb0(%a: {HIGH}): %b = tosa.add %a, %a : ({HIGH}, {HIGH}) -> {HIGH} tosa.yield %b : {HIGH}"
BRANCH = f"""%y = "tosa.cond_if"(%c, %x) ({{ {BODY} }}, {{ ^bb0(%a: {HIGH}): tosa.yield %a : {HIGH} }})
  : (tensor<i1>, {HIGH}) -> {HIGH}"""
LOOP = f"""%y = "tosa.while_loop"(%x) ({{ ^bb0(%a: {HIGH}):
    %shape = "tosa.const_shape"() <{{values = dense<4> : tensor<1xindex>}}> : () -> !tosa.shape<1>
    %flat = tosa.reshape %a, %shape : ({HIGH}, !tosa.shape<1>) -> tensor<4xi32>
    %most = "tosa.reduce_max"(%flat) <{{axis = 0 : i32}}> : (tensor<4xi32>) -> tensor<1xi32>
    %end = "tosa.const"() <{{values = dense<8> : tensor<1xi32>}}> : () -> tensor<1xi32>
    %more = tosa.greater %end, %most : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
    tosa.yield %more : tensor<1xi1>
  }}, {{ {BODY} }}) : ({HIGH}) -> {HIGH}"""


@pytest.mark.parametrize("flow", [BRANCH, LOOP])
def test_ranks_are_lowered_through_control_flow(flow):
    graph = (
        f"func.func @main(%c: tensor<i1>, %x: {HIGH}) -> {HIGH} {{\n{flow}\nreturn %y : {HIGH}\n}}"
    )
    assert_computes(mended(graph, "lower-rank", FLOW), [True, [1, 2, 3, 4]], [2, 4, 6, 8])


def test_no_i16_concat_is_made():
    window = lists(kernel=[1, 8200], stride=[1, 1], pad=[0, 0, 0, 0])
    graph = op("max_pool2d", ["1x1x8202x1xi16"], "1x1x3x1xi16", window)
    repaired = mended(graph, "split-pool", TosaValidationOptions.parse("TOSA-1.0+INT+int16+8k"))
    assert_computes(repaired, [numpy.arange(8202)], [8199, 8200, 8201])


def test_no_i16_concat_is_made_for_a_users_device():
    limit = {"operators": ["max_pool2d"], "bounds": {"stride_x": {"max": 1}}}
    options = TosaValidationOptions(device={"target": "TOSA-1.0+INT+int16+8k", "limits": [limit]})
    window = lists(kernel=[1, 3], stride=[1, 2], pad=[0, 0, 0, 0])
    repaired = mended(
        op("max_pool2d", ["1x1x7x1xi16"], "1x1x3x1xi16", window), "split-pool", options
    )
    assert_computes(repaired, [numpy.arange(7)], [2, 4, 6])


@pytest.mark.parametrize(
    "graph",
    [
        op("negate", ["2xi1", "1xi1=false", "1xi1=false"], "2xi1"),
        op("pow", ["2xf32", "1xf32=2000.0"], "2xf32"),
        op("mul", ["2xi64", "2xi64", SHIFT], "2xi64").replace("i64", "i48"),
        op("abs", ["2xi8", "2xi8"], "2xi64"),
    ],
)
def test_check_offers_no_fix_that_repair_lacks(graph):
    causes = validate(graph, PLAIN).causes
    assert causes and not any(cause.fix for cause in causes)


def test_two_findings_of_one_rule_keep_their_two_fixes():
    graph = op("cast", ["2xf16"], "2xbf16")
    device = {"target": "TOSA-1.0+FP+bf16+8k", "missing-types": ["f16", "bf16"]}
    causes = validate(graph, TosaValidationOptions(device=device)).causes
    assert {cause.fix for cause in causes} >= {"widen-f16", "widen-bf16"}


def random_chain(random):
    """Small whole numbers stay exact in every type, so any difference is the repair's."""
    types = ["i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"]
    shape, element = random.choice([[2, 3], [1, 2, 1, 1, 1, 1, 3]]), random.choice(types)

    def typed(sizes=None):
        return "x".join([*map(str, sizes or shape), element])

    first, steps = typed(), []
    for _ in range(random.randint(2, 6)):
        name = random.choice(
            ["add", "maximum", "mul", "cast", "greater", "reduce_sum", "transpose", "pow"]
        )
        one = f"{typed([1] * len(shape))}={'true' if element == 'i1' else '2' if element[0] == 'i' else '2.0'}"
        if name == "cast":
            element = random.choice(types)
            steps.append((name, [-1], typed()))
        elif name == "greater":
            element = "i1"
            steps.append((name, [-1, one], typed()))
        elif name == "reduce_sum":
            shape = [*shape[:-1], 1]
            steps.append((name, [-1], typed(), f"axis = {len(shape) - 1} : i32"))
        elif name == "transpose":
            perms = random.sample(range(len(shape)), len(shape))
            shape = [shape[axis] for axis in perms]
            steps.append((name, [-1], typed(), f"perms = array<i32: {str(perms)[1:-1]}>"))
        elif name != "pow":
            steps.append((name, [-1, one, SHIFT][: 2 + (name == "mul")], typed()))
        elif element[0] != "i" and not any(step[0] == "pow" for step in steps):
            steps.append((name, [-1, one], typed()))
    return chain([first], *steps), first.split("x")


@pytest.mark.slow
def test_random_chains_keep_their_results():
    changed = 0
    for seed in range(120):
        graph, (*sizes, element) = random_chain(Random(seed))
        data = numpy.random.default_rng(seed).integers(-1, 2, list(map(int, sizes)))
        data = elements.as_array(data, element)
        (expected,), result = (
            run(graph, [data]).outputs,
            repair(graph, PLAIN, safety="approximate"),
        )
        assert result.ok, f"{result}\n{graph}"
        for outputs in (
            run(result.module, [data]).outputs,
            reference_model.run(result.module, [data]),
        ):
            assert outputs[0].ravel().tolist() == expected.ravel().tolist(), graph
        changed += bool(result.changes)
    assert changed > 100


@pytest.mark.parametrize("shifts", [(3, 0), (0, 3)])
def test_operations_that_differ_in_a_constant_get_their_own_fix(shifts):
    products = [("mul", [0, 0, f"1xi8={shift}"], "2xi8") for shift in shifts]
    (change,) = repair(chain(["2xi8"], *products), PLAIN).changes
    assert (change.fix, change.count) == ("other-operators", 1)


def test_an_upgrade_alone_claims_no_comparison():
    old = op("reshape", ["4xf32"], "2x2xf32", "new_shape = array<i64: 2, 2>")
    result = repair(old, inputs=[[1, 2, 3, 4]])
    assert [change.fix for change in result.changes] == ["upgrade"]
    assert str(result.verification).startswith("nothing was run")
