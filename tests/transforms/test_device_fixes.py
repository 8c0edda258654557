"""Repairs for an Ethos-U55: Vela compiles them, and the reference model gives the same bits."""

import numpy
import pytest

from harness import reference_model, vela
from harness.device_samples import (
    DEVICE_SAMPLES,
    LARGE_DEVICE_SAMPLES,
    PLAIN_WINDOW,
    RESCALE,
    STEM,
    convolution,
    rescaled,
    rescaled_from_i48,
    resize,
    weights,
)
from harness.graphs import chain, lists, op
from tosa_conformance import TosaValidationOptions, convert, repair, run, validate
from tosa_conformance.formats import opened
from tosa_conformance.ir import elements
from tosa_conformance.ir.graph import ends_of, entry_function

U55 = TosaValidationOptions(device="ethos-u55")
SAMPLES = DEVICE_SAMPLES + LARGE_DEVICE_SAMPLES
COMPARISON = op("greater", ["4xi32", "4xi32"], "4xi1")


def drawn_inputs(graph):
    """Any values, and then each type's extremes, with many ties."""
    with opened(graph) as document:
        types = [each.type for each in ends_of(entry_function(document.graph()))[0]]
    random, ranges = numpy.random.default_rng(0), [elements.integer_range(t.element) for t in types]
    pairs = list(zip(types, ranges, strict=True))
    yield [random.integers(low, high, t.shape, endpoint=True) for t, (low, high) in pairs]
    yield [random.choice([low, low + 1, 0, 1, high - 1, high], t.shape) for t, (low, high) in pairs]


def assert_same_bits(source, repaired):
    for inputs in drawn_inputs(source):
        expected = run(source, inputs)
        assert expected.ok, expected.report
        for found, wanted in zip(
            reference_model.run(repaired, inputs), expected.outputs, strict=True
        ):
            numpy.testing.assert_array_equal(found, wanted)


def hints(graph, options=U55, **settings):
    return " ".join(each.hint for each in repair(graph, options, **settings).report.errors)


@pytest.mark.slow
@pytest.mark.parametrize(("fix", "graph"), SAMPLES, ids=[each[0] for each in SAMPLES])
def test_a_blocker_is_mended(fix, graph):
    assert all(cause.fix for cause in validate(graph, U55).causes if cause.severity == "error")
    result = repair(graph, U55)
    assert result.ok, result
    assert fix in [change.fix for change in result.changes]
    assert vela.compiles(convert(result.module, "tosa"), "ethos-u55")
    assert_same_bits(graph, result.module)
    assert repair(result.module, U55).changes == ()


def test_a_users_own_limit_gets_the_rewrite():
    bounds = {"stride_x": {"max": 2}, "stride_y": {"one-of": [1, 4]}}
    limit = {"operators": ["conv2d"], "bounds": bounds}
    options = TosaValidationOptions(
        device={"target": "TOSA-1.0+INT+doubleround+8k", "limits": [limit]}
    )
    window = PLAIN_WINDOW | {"stride": [4, 6]}
    graph = chain(
        ["1x9x13x1xi8"],
        convolution("conv2d", weights("2x1x1x1"), "1x3x3x2", **window),
        rescaled("1x3x3x2"),
    )
    result = repair(graph, options)
    assert result.ok
    assert "stride = array<i64: 4, 2>" in result.module
    assert_same_bits(graph, result.module)


def test_a_device_with_i1_keeps_it_at_the_edge():
    options = TosaValidationOptions(
        device={"target": "TOSA-1.0+INT+8k", "missing-operators": ["greater"]}
    )
    result = repair(COMPARISON, options, safety="equivalent")
    assert result.ok
    assert [change.fix for change in result.changes] == ["bool-as-mask"]
    assert_same_bits(COMPARISON, result.module)


def test_masks_at_an_edge_are_an_assumption_and_those_inside_are_not():
    assert "needs the safety 'assuming'" in hints(COMPARISON, safety="equivalent")
    assert repair(COMPARISON, U55, safety="equivalent").module == COMPARISON
    assert {change.safety for change in repair(COMPARISON, U55).changes} == {"assuming"}
    inside = chain(["4xi32"], ("greater", [0, "1xi32=3"], "4xi1"), ("cast", [-1], "4xi8"))
    (change,) = repair(inside, U55, safety="equivalent").changes
    assert (change.fix, change.safety) == ("bool-as-mask", "equivalent")


def test_sums_that_the_source_never_makes_must_not_overflow():
    name, operands, result, attributes = convolution(
        "conv2d", weights("1x3x3x1"), "1x3x3x1", **STEM
    )
    operands[2] = "1xi32=2147483600"
    assert "sums that the source does not" in hints(
        chain(["1x9x11x1xi8"], (name, operands, result, attributes))
    )


def test_a_rewrite_that_grows_with_a_tensor_has_a_limit():
    indices = list(range(0, 600, 2))
    graph = op("gather", ["1x600x1xi8", f"1x300xi32={[indices]}"], "1x300x1xi8")
    assert "300 slices, and the limit is 256" in hints(graph)


def test_a_nearest_resize_does_not_grow_with_the_image():
    def operations(size):
        operands = [f"1x{size}x{size}x1xi8", [3, 1, 3, 1], [0, 0], [2, 2]]
        graph = op(
            "resize",
            operands,
            f"1x{3 * size}x{3 * size}x1xi8",
            "mode = #tosa.resize_mode<NEAREST_NEIGHBOR>",
        )
        (change,) = repair(graph, U55).changes
        return change.became

    assert operations(20) == operations(400)


def test_a_change_says_what_it_costs():
    cheap = str(repair(op("reduce_max", ["4xi32"], "1xi32", "axis = 0 : i32"), U55))
    assert "1 operation, now 6 (equivalent)" in cheap
    assert "times the work" not in cheap
    assert "about 47 times the work" in str(repair(op("bitwise_and", ["64xi8"] * 2, "64xi8"), U55))


def test_the_hint_is_the_command_only_where_there_is_a_fix():
    (fixable,) = validate(op("gather", ["1x4x1xi8", "1x2xi32=1"], "1x2x1xi8"), U55).errors
    (other,) = validate(op("gather", ["1x4x1xi8", "1x2xi32"], "1x2x1xi8"), U55).errors
    assert fixable.hint.startswith("Run tosa-conformance fix")
    assert "tosa-conformance fix" not in other.hint


def test_no_hint_for_a_device_offers_level_none():
    pool = op(
        "max_pool2d",
        ["1x9000x1x1xi8"],
        "1x1x1x1xi8",
        lists(kernel=[9000, 1], stride=[1, 1], pad=[0] * 4),
    )
    for graph in (pool, op("identity", ["?xi8"], "?xi8"), op("identity", ["*xi8"], "*xi8")):
        errors = validate(graph, U55).errors
        assert errors
        assert not any("level none" in each.hint for each in errors)


def test_a_mask_that_is_cast_and_selected_is_mended():
    steps = ("greater", [0, 1], "4xi1"), ("cast", [2], "4xi32"), ("select", [2, 3, 1], "4xi32")
    graph = chain(["4xi32", "4xi32"], *steps)
    result = repair(graph, U55)
    assert result.ok, result
    assert_same_bits(graph, result.module)


def test_a_comparison_may_be_a_result_and_a_condition():
    device = {"target": "TOSA-1.0+INT+8k", "missing-operators": ["greater", "select"]}
    steps = ("greater", [0, 1], "4xi1"), ("select", [2, 0, 1], "4xi32")
    graph = chain(["4xi32", "4xi32"], *steps, results=(2, 3))
    result = repair(graph, TosaValidationOptions(device=device))
    assert result.ok, result
    assert_same_bits(graph, result.module)


def test_indices_out_of_range_are_not_gathered_from_another_batch():
    graph = op("gather", ["2x4x2xi8", "2x2xi32=[[5, 0], [-1, 2]]"], "2x2x2xi8")
    assert "its indices are out of range" in hints(graph)


def test_a_stride_between_those_of_a_device_is_mended():
    limit = {"operators": ["conv2d"], "bounds": {"stride_x": {"one-of": [1, 2, 8]}}}
    options = TosaValidationOptions(device={"target": "TOSA-1.0+INT+8k", "limits": [limit]})
    window = PLAIN_WINDOW | {"stride": [1, 6]}
    graph = chain(["1x1x13x1xi8"], convolution("conv2d", weights("2x1x1x1"), "1x1x3x2", **window))
    result = repair(graph, options)
    assert result.ok, result
    assert_same_bits(graph, result.module)


_PIXEL = resize("1x1x1x8xi8", "1x4x4x8xi8", "NEAREST_NEIGHBOR", [4, 1], 0, 3)


def _by_channel(element, shifts):
    operands = [-1, f"4xi32={[(1 << 30) + 1] * 4}", f"4xi8={shifts}", f"1x{element}=0", "1xi32=0"]
    return "rescale", operands, "2x4xi32", RESCALE.format("true")


def _volume(result, **window):
    window = {"pad": [0] * 6, "stride": [1] * 3, "dilation": [1] * 3} | window
    sums = convolution(
        "conv3d", weights("1x1x1x1x2"), result, zero_point=0, element="i16", **window
    )
    return chain(["1x3x3x3x2xi16"], sums, rescaled_from_i48(result))


@pytest.mark.slow
@pytest.mark.parametrize(
    "graph",
    [
        chain(["2x2xi8"], ("concat", [0, 0], "2x4xi8", "axis = 1 : i32"), _by_channel("i8", [30, 31, 30, 31])),
        chain(["2x2xi8"], ("concat", [0, 0], "2x4xi8", "axis = 1 : i32"), _by_channel("i8", [31] * 4)),
        chain(["1x4xi8"], ("concat", [0, 0], "2x4xi8", "axis = 0 : i32"), _by_channel("i8", [30, 31, 30, 31])),
        chain(["2x2xi32"], ("tile", [0, [1, 2]], "2x4xi32"), _by_channel("i32", [40, 41, 40, 41])),
        op("avg_pool2d", ["1x3x7x1xi8", "1xi8=0", "1xi8=5"], "1x2x2x1xi8", "acc_type = i32, " + lists(kernel=[10, 8], stride=[3, 4], pad=[4, 6, 3, 2])),
        chain(["1x4x1xi32"], ("tile", [0, [2, 1, 1]], "2x4x1xi32"), ("reshape", [-1, [2, 4]], "2x4xi32"), _by_channel("i32", [40, 41, 40, 41])),
        chain(*_PIXEL, ("cast", [-1], "1x4x4x8xi32")),
        chain(*_PIXEL, ("rescale", [-1, f"1xi32={1 << 30}", "1xi8=30", "1xi8=3", "1xi32=0"], "1x4x4x8xi32", RESCALE.format("false"))),
        chain(*_PIXEL, ("rescale", [-1, f"1xi32={1 << 30}", "1xi8=30", "1xi8=0", "1xi32=0"], "1x4x4x8xi32", RESCALE.format("false"))),
        chain(["2x5xi8"], ("reduce_min", [0], "2x1xi8", "axis = 1 : i32"), ("rescale", [-1, f"1xi32={1 << 30}", "1xi8=30", "1xi8=0", "1xi32=0"], "2x1xi32", RESCALE.format("false")), results=(1, 2)),
        chain(*resize("1x1x1x1xi16", "1x1x1x1xi16", "NEAREST_NEIGHBOR", [2, 1], 0, 0)),
        _volume("1x3x3x3x1"),
        _volume("1x4x3x3x1", pad=[1, 0, 0, 0, 0, 0]),
        _volume("1x4x3x3x1", pad=[0, 1, 0, 0, 0, 0]),
        _volume("1x2x3x3x1", stride=[2, 1, 1]),
    ],
)  # fmt: skip
def test_our_verdict_is_velas_before_and_after_a_repair(graph):
    assert validate(graph, U55).ok == vela.compiles(convert(graph, "tosa"), "ethos-u55")
    result = repair(graph, U55)
    assert result.ok, result
    assert vela.compiles(convert(result.module, "tosa"), "ethos-u55")
    assert_same_bits(graph, result.module)
