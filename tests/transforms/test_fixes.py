"""Each fix runs on the reference model, over seeded random shapes and data, against NumPy."""

from dataclasses import replace

import numpy
import pytest

from harness import reference_model
from harness.graphs import LOOP, chain, lists, op
from harness.repairs import (
    BRANCHING,
    PLAIN,
    assert_computes,
    mended,
    random_array,
    random_shape,
    typed,
)
from tosa_conformance import TosaValidationOptions, repair

SEEDS = range(3)
FLOAT_ONLY = TosaValidationOptions.parse("TOSA-1.0+FP+8k")


@pytest.fixture(params=SEEDS)
def random(request):
    return numpy.random.default_rng([request.param, *request.node.name.encode()])


def axis_is(axis):
    return f"axis = {axis} : i32"


@pytest.mark.parametrize(
    ("element", "fix"), [("i64", "narrow-i64"), ("f64", "narrow-f64"), ("bf16", "widen-bf16")]
)
def test_another_element_type(element, fix, random):
    shape = random_shape(random)
    a, b, weight = (random_array(random, shape, element, 16) for _ in range(3))
    tensor, bound = typed(shape, element), 9 if element == "i64" else 9.0
    graph = chain(
        [tensor, tensor],
        ("mul", [0, f"{tensor}={weight.tolist()}", "1xi8=0"], tensor),
        ("sub", [-1, 1], tensor),
        ("clamp", [-1], tensor, f"min_val = {-bound} : {element}, max_val = {bound} : {element}"),
        ("cast", [-1], typed(shape, "f32")),
        results=(4, 5),
    )
    text = mended(graph, f"signature {fix}", input_ranges=[(-16, 16)] * 2)
    assert element not in text
    assert text.count("tosa.cast") == (element == "i64")
    assert_computes(text, [a, b], *[numpy.clip(a * weight - b, -9, 9)] * 2)


def test_a_mask_of_the_lowest_f64_gives_no_nan(random):
    x, keep = random_array(random, [3, 4], "f64"), random.random((3, 4)) < 0.5
    keep[0] = False
    graph = chain(
        ["3x4xi1", "3x4xf64"],
        ("select", [0, 1, "1x1xf64=-1.7976931348623157E+308"], "3x4xf64"),
        ("reduce_max", [-1], "3x1xf64", axis_is(1)),
        ("sub", [2, 3], "3x4xf64"),
        ("exp", [-1], "3x4xf64"),
    )
    masked = numpy.where(keep, x, numpy.finfo("f8").min)
    assert_computes(
        mended(graph, "narrow-f64", input_ranges=[None, (-100, 100)]),
        [keep, x],
        numpy.exp(masked - masked.max(1, keepdims=True)),
    )


def test_large_bounds_saturate_and_large_shifts_are_limited(random):
    x, amounts = random_array(random, [6], "i64"), random.integers(0, 64, 6)
    graph = chain(
        ["6xi64", "6xi64"],
        ("minimum", [0, f"1xi64={2**40}"], "6xi64"),
        ("arithmetic_right_shift", [-1, 1], "6xi64", "round = false"),
        ("greater", [0, f"1xi64={-(2**50)}"], "6xi1"),
        ("cast", [f"1xi64={2**40}"], "1xf32"),
        results=(3, 4, 5),
    )
    options = replace(PLAIN, ignore={"type-combination"})
    assert_computes(
        mended(graph, "narrow-i64", options, input_ranges=[(-100, 100), (0, 63)]),
        [x, amounts],
        x >> amounts,
        [True] * 6,
        [2.0**40],
    )


def test_a_constant_of_arith(random):
    data = random_array(random, random_shape(random), "i64")
    type = f"tensor<{typed(data.shape, 'i64')}>"
    graph = f"func.func @main() -> {type} {{\n  %c = arith.constant dense<{data.tolist()}> : {type}\n  return %c : {type}\n}}"
    assert_computes(mended(graph, "tosa-const narrow-i64"), [], data)


@pytest.mark.parametrize(
    ("source", "result", "options"),
    [
        *(
            (source, result, PLAIN)
            for source, result in [
                ("f32", "i1"),
                ("f16", "i1"),
                ("i1", "f32"),
                ("i1", "f16"),
                ("i32", "i32"),
            ]
        ),
        *(
            (source, result, FLOAT_ONLY)
            for source, result in [("i1", "f32"), ("i8", "i32"), ("i16", "i1")]
        ),
    ],
)
def test_a_cast_that_no_row_has(source, result, options, random):
    x = random_array(random, random_shape(random), source, 4)
    text = mended(
        op("cast", [typed(x.shape, source)], typed(x.shape, result)), "cast-route", options
    )
    assert_computes(text, [x], x != 0 if result == "i1" else x)


BINARY = {
    **{
        name: getattr(numpy, name)
        for name in ("add", "maximum", "minimum", "equal", "greater", "greater_equal")
    },
    "sub": numpy.subtract,
    "mul": numpy.multiply,
}


@pytest.mark.parametrize(
    ("name", "element"),
    [(n, e) for n in BINARY for e in ("i1", "i8", "i16") if (n, e) != ("sub", "i1")],
)
def test_arithmetic_on_small_integers(name, element):
    random = numpy.random.default_rng(len(name))
    a, b = (
        random_array(random, [3, 5], element, 40000),
        random_array(random, [1, 5], element, 40000),
    )
    expected = BINARY[name](a, b)
    operands = [typed(a.shape, element), typed(b.shape, element), *["1xi8=0"] * (name == "mul")]
    graph = op(name, operands, typed(a.shape, "i1" if expected.dtype == bool else element))
    assert_computes(mended(graph, "other-operators"), [a, b], expected)


@pytest.mark.parametrize(
    ("name", "element"),
    [
        *((n, "i1") for n in ("max", "min", "sum", "product")),
        ("sum", "i8"),
        ("sum", "i16"),
        ("product", "i8"),
        ("product", "i32"),
    ],
)
def test_reductions_of_integers(name, element, random):
    x = random_array(random, [*random_shape(random), 7], element, 30000)
    axis = int(random.integers(x.ndim))
    function = {
        "max": numpy.maximum,
        "min": numpy.minimum,
        "sum": numpy.add,
        "product": numpy.multiply,
    }[name]
    expected = function.reduce(x, axis, keepdims=True, dtype=x.dtype)
    graph = op(
        f"reduce_{name}", [typed(x.shape, element)], typed(expected.shape, element), axis_is(axis)
    )
    assert_computes(mended(graph, "other-operators"), [x], expected)


@pytest.mark.parametrize("element", ["i1", "i16", "i32"])
def test_argmax_and_clamp_and_gather(element, random):
    x, indices = random_array(random, [2, 5, 3], element, 4), random.integers(0, 5, (2, 4))
    tensor = typed(x.shape, element)
    second = (
        ("gather", [0, 1], f"2x4x3x{element}")
        if element == "i1"
        else ("clamp", [0], tensor, f"min_val = -2 : {element}, max_val = 1 : {element}")
    )
    graph = chain(
        [tensor, "2x4xi32"], ("argmax", [0], "2x3xi32", axis_is(1)), second, results=(2, 3)
    )
    expected = x[numpy.arange(2)[:, None], indices] if element == "i1" else x.clip(-2, 1)
    assert_computes(mended(graph, "other-operators"), [x, indices], x.argmax(1), expected)


@pytest.mark.parametrize(
    ("element", "result"),
    [("i32", "i32"), ("i8", "i8"), ("i16", "i16"), ("i16", "i32"), ("i1", "i1")],
)
def test_integer_matmul(element, result, random):
    batches, rows, inner, columns = random_shape(random, 4)
    a, b = (
        random_array(random, [batches, *shape], element, 9000)
        for shape in ([rows, inner], [inner, columns])
    )
    expected = (a.astype("i8") @ b).astype("?" if result == "i1" else f"i{int(result[1:]) // 8}")
    operands = [typed(a.shape, element), typed(b.shape, element), *[f"1x{element}=0"] * 2]
    assert_computes(
        mended(op("matmul", operands, typed(expected.shape, result)), "other-operators"),
        [a, b],
        expected,
    )


@pytest.mark.parametrize(
    "exponents",
    [[2.0], [3.0], [1.0], [0.0], [-2.0], [7.0], [2.0, 2.0, 2.0], [1.0, 2.0, -1.0]],
    ids=str,
)
def test_whole_powers(exponents, random):
    x = random_array(random, [4, random.choice([1, 3])], "f32", 20) + numpy.float32(0.06)
    expected = x ** numpy.array(exponents, "f4")
    graph = op(
        "pow",
        [typed(x.shape, "f32"), f"1x{len(exponents)}xf32={[exponents]}"],
        typed(expected.shape, "f32"),
    )
    assert_computes(mended(graph, "pow-as-mul"), [x], expected)


def high_rank_step(name, x, random):
    """More operands, the attributes, and NumPy's result."""
    axis, rank = int(random.integers(x.ndim)), x.ndim
    some = random.integers(0, 2, (2, rank))
    if name in ("add", "select"):
        other = random_array(
            random, numpy.where(numpy.arange(rank) % 2 == some[0, 0], x.shape, 1), "f32"
        )
        mask = random_array(random, numpy.where(some[1], x.shape, 1), "i1")
        return (
            ([x, other], "", x + other)
            if name == "add"
            else ([mask, x, other], "", numpy.where(mask, x, other))
        )
    starts = numpy.minimum(some[0], numpy.array(x.shape) - 1)
    perms = random.permutation(rank)
    return {
        "abs": ([x], "", abs(x)),
        "reduce_sum": ([x], axis_is(axis), x.sum(axis, keepdims=True)),
        "argmax": ([x], axis_is(axis), x.argmax(axis).astype("i4")),
        "reverse": ([x], axis_is(axis), numpy.flip(x, axis)),
        "concat": ([x, -x], axis_is(axis), numpy.concatenate([x, -x], axis)),
        "slice": (
            [x, starts.tolist(), (x.shape - starts).tolist()],
            "",
            x[tuple(slice(n, None) for n in starts)],
        ),
        "pad": (
            [x, some.T.ravel().tolist(), "1xf32=1.5"],
            "",
            numpy.pad(x, some.T, constant_values=1.5),
        ),
        "tile": ([x, (some[0] + 1).tolist()], "", numpy.tile(x, some[0] + 1)),
        "transpose": ([x], f"perms = array<i32: {str(perms.tolist())[1:-1]}>", x.transpose(perms)),
    }[name]


@pytest.mark.slow
@pytest.mark.parametrize("least", [1, 2])
@pytest.mark.parametrize(
    "name",
    [
        "abs",
        "add",
        "select",
        "reduce_sum",
        "argmax",
        "reverse",
        "concat",
        "slice",
        "pad",
        "tile",
        "transpose",
    ],
)
def test_a_rank_above_the_level(name, least, random):
    x = random_array(random, random.integers(least, 3, random.integers(7, 10)), "f32")
    operands, attributes, expected = high_rank_step(name, x, random)

    def written(each):
        return (
            typed(each.shape, {"f": "f32", "b": "i1", "i": "i32"}[each.dtype.kind])
            if isinstance(each, numpy.ndarray)
            else each
        )

    graph = op(name, list(map(written, operands)), written(expected), attributes)
    inputs = [each for each in operands if isinstance(each, numpy.ndarray)]
    assert_computes(mended(graph, "signature lower-rank"), inputs, expected)


def pool(name, element, shape, kernel, stride, pad):
    sizes = [
        (shape[i + 1] + pad[2 * i] + pad[2 * i + 1] - kernel[i]) // stride[i] + 1 for i in (0, 1)
    ]
    zero_points = {"f32": ["1xf32=0.0"] * 2, "i8": ["1xi8=-7", "1xi8=3"]}[element] * (
        name == "avg_pool2d"
    )
    attributes = lists(
        kernel=kernel, stride=stride, pad=pad
    ) + f", acc_type = {element[0]}32" * bool(zero_points)
    return op(
        name,
        [typed(shape, element), *zero_points],
        typed([shape[0], *sizes, shape[3]], element),
        attributes,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "element"),
    [("max_pool2d", "f32"), ("max_pool2d", "i8"), ("avg_pool2d", "f32"), ("avg_pool2d", "i8")],
)
@pytest.mark.parametrize(
    ("kernel", "stride", "steps", "pad"),
    [(8209, 8209, 2, 0), (9000, 1, 1, 0), (8300, 4000, 3, 5), (3, 9000, 2, 1), (8200, 2, 300, 0)],
)
def test_a_pool_above_the_level(name, element, kernel, stride, steps, pad):
    """At level none, the reference model runs the pool as it was."""
    random = numpy.random.default_rng(kernel)
    shape = [1, 3, (steps - 1) * stride + kernel - 2 * pad, 2]
    x = random_array(random, shape, element, 1000)
    graph = pool(name, element, shape, [2, kernel], [1, stride], [int(pad > 0), 0, pad, pad])
    assert_computes(
        mended(graph, "split-pool"), [x], *reference_model.run(graph, [x], "NONE"), tolerance=1e-4
    )


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d", "conv2d"])
def test_a_stride_that_leaves_a_remainder(name, random):
    import torch

    stride, pad = int(random.integers(2, 5)), int(random.integers(0, 2))
    height = 3 - 2 * pad + 2 * stride + int(random.integers(1, stride))
    x, weight = (
        random_array(random, [1, height, height + 1, 2], "f32"),
        random_array(random, [4, 3, 3, 2], "f32", 8),
    )
    image, functions = torch.tensor(x).permute(0, 3, 1, 2), torch.nn.functional
    if name == "conv2d":
        expected = functions.conv2d(
            image, torch.tensor(weight).permute(0, 3, 1, 2), None, stride, pad
        )
    else:
        expected = getattr(functions, name)(
            image, 3, stride, pad, *[False, False] * (name == "avg_pool2d")
        )
    expected = expected.permute(0, 2, 3, 1).numpy()
    graph = pool(name, "f32", x.shape, [3, 3], [stride] * 2, [pad] * 4)
    if name == "conv2d":
        operands = [typed(x.shape, "f32"), f"4x3x3x2xf32={weight.tolist()}", *["1xf32=0.0"] * 3]
        graph = op(
            name,
            operands,
            typed(expected.shape, "f32"),
            lists(pad=[pad] * 4, stride=[stride] * 2, dilation=[1, 1]) + ", acc_type = f32",
        )
    assert_computes(mended(graph, "trim-remainder"), [x], expected, tolerance=1e-4)


def test_shapes_are_inferred_from_those_of_the_inputs(random):
    batch = int(random.integers(1, 5))
    x = random_array(random, [batch, 4, 6], "f32")
    graph = chain(
        ["?x4x?xf32", "1x1xf32"],
        ("transpose", [0], "*xf32", "perms = array<i32: 0, 2, 1>"),
        ("reshape", [-1, [-1, 8]], "?x8xf32"),
        ("slice", [-1, [1, 3], [-1, 2]], "?x2xf32"),
        ("add", [-1, 1], "?x?xf32"),
        ("concat", [-1, -1], "*xf32", axis_is(0)),
    )
    part = x.transpose(0, 2, 1).reshape(-1, 8)[1:, 3:5] + 1
    text = mended(graph, "signature input-shapes", input_shapes=[x.shape, None])
    assert_computes(text, [x, [[1]]], numpy.concatenate([part, part]))


def test_a_minus_one_in_a_static_graph(random):
    x = random_array(random, [int(random.integers(1, 4)), 6], "f32")
    graph = op("reshape", [typed(x.shape, "f32"), [-1, 2]], f"{x.size // 2}x2xf32")
    assert_computes(mended(graph, "infer-shapes", safety="equivalent"), [x], x)


def test_an_operand_that_is_computed_from_constants(random):
    x = random_array(random, [int(random.integers(1, 5))], "f32")
    graph = chain(
        [typed(x.shape, "f32")],
        ("cast", ["1xi32=3"], "1xf32"),
        ("add_shape", [[1, 0], [0, 2]], "!tosa.shape<2>"),
        ("pad", [0, 2, 1], f"{x.size + 3}xf32"),
    )
    text = mended(graph, "fold-operand")
    assert text.count("tosa.") - text.count("!tosa.") == 3
    assert_computes(text, [x], numpy.pad(x, (1, 2), constant_values=3))


@pytest.mark.parametrize("flag", [False, True])
def test_regions_that_capture_values(flag, random):
    x, step = (random_array(random, [4], "f32", 16) for _ in range(2))
    text = mended(
        LOOP.replace("T", "tensor<?xf32>"),
        "isolate-region narrow-i64",
        BRANCHING,
        input_shapes=[[4], [4], None],
    )
    assert "// a comment" in text
    assert_computes(text, [x, step, flag], x + 3 * step if flag else x * step**3)


def test_double_rounding_goes_only_when_results_may_change(random):
    x = random_array(random, [64], "i32", 2**20)
    flags = "input_unsigned = false, output_unsigned = false, per_channel = false, scale32 = true"
    operands = ["64xi32", "1xi32=1518500250", "1xi8=33", "1xi32=0", "1xi32=0"]
    graph = op(
        "rescale", operands, "64xi32", f"{flags}, rounding_mode = #tosa.rounding_mode<DOUBLE_ROUND>"
    )
    refused = repair(graph, PLAIN)
    assert refused.module == graph
    assert "safety 'approximate'" in refused.report.errors[0].hint
    (found,) = reference_model.run(mended(graph, "single-round", safety="approximate"), [x])
    assert abs(found - reference_model.run(graph, [x])[0]).max() == 1
