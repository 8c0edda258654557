"""Block-scaled types, between casts from and to f32 so that the reference model can be asked."""

from itertools import product

import numpy
import pytest

from harness import reference_model
from tosa_conformance import compare, convert, run

FORMATS = ["f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "f8E4M3FN", "f8E5M2", "mxi8"]
BLOCK_SIZE = "<{block_size = #tosa.block_size<BLOCK_SIZE_32>}>"
SHAPES = {"x": (2, 3, 4, 64), "w": (5, 2, 2, 64), "a": (2, 3, 64), "b": (1, 5, 64)}


def tensor(shape, element="f32"):
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


def function(inputs, result, *lines):
    arguments = ", ".join(f"%{name}: {tensor(SHAPES[name])}" for name in inputs)
    body = "\n".join(lines)
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %y : {result}\n}}"


def shape(name, *entries):
    values = f"dense<{list(entries)}> : tensor<{len(entries)}xindex>"
    return f'%{name} = "tosa.const_shape"() <{{values = {values}}}> : () -> !tosa.shape<{len(entries)}>'


def constant(name, value, element="f32"):
    type = tensor([1], element)
    return f'%{name} = "tosa.const"() <{{values = dense<{value}> : {type}}}> : () -> {type}'


def in_one(name, element):
    """The type of an input as one block-scaled tensor, and the cast to it."""
    type = tensor(SHAPES[name], f"!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:{element}>")
    return type, f'%{name}q = "tosa.cast"(%{name}) : ({tensor(SHAPES[name])}) -> {type}'


def in_two(name, element):
    """The same as values and scales."""
    sizes = SHAPES[name]
    values = tensor(sizes, element.replace("mxi8", "!tosa.mxint8"))
    types = f"{values}, {tensor([*sizes[:-1], 2], 'f8E8M0FNU')}"
    cast = f'"tosa.cast_to_block_scaled"(%{name}) {BLOCK_SIZE} : ({tensor(sizes)}) -> ({types})'
    return types, f"%{name}q:2 = {cast}"


def casts(element):
    (type, cast), result = in_one("a", element), tensor(SHAPES["a"])
    return function("a", result, cast, f'%y = "tosa.cast"(%aq) : ({type}) -> {result}')


def casts_in_two(element):
    (types, cast), result = in_two("a", element), tensor(SHAPES["a"])
    back = f'%y = "tosa.cast_from_block_scaled"(%aq#0, %aq#1) {BLOCK_SIZE} : ({types}) -> {result}'
    return function("a", result, cast, back)


def matmul(element):
    (a, cast_a), (b, cast_b), result = in_one("a", element), in_one("b", element), tensor([2, 3, 5])
    types = f"({a}, {b}, tensor<1xf32>, tensor<1xf32>) -> {result}"
    product = f'%y = "tosa.matmul_t"(%aq, %bq, %zero, %zero) : {types}'
    return function("ab", result, cast_a, cast_b, constant("zero", 0.0), product)


def matmul_in_two(element):
    (a, cast_a), (b, cast_b), result = in_two("a", element), in_two("b", element), tensor([2, 3, 5])
    product = f'"tosa.matmul_t_block_scaled"(%aq#0, %aq#1, %bq#0, %bq#1) {BLOCK_SIZE}'
    return function("ab", result, cast_a, cast_b, f"%y = {product} : ({a}, {b}) -> {result}")


def convolution_in_two(element):
    (x, cast_x), (w, cast_w) = in_two("x", element), in_two("w", element)
    result = tensor([2, 3, 2, 5])
    window = shape("pad", 1, 0, 0, 1), shape("stride", 1, 2), shape("dilation", 1, 2)
    operands = "%xq#0, %xq#1, %wq#0, %wq#1, %bias, %pad, %stride, %dilation"
    types = f"({x}, {w}, tensor<1xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> {result}"
    convolution = f'%y = "tosa.conv2d_block_scaled"({operands}) {BLOCK_SIZE} : {types}'
    return function("xw", result, cast_x, cast_w, constant("bias", 1.5), *window, convolution)


CASES = [
    *product([casts, casts_in_two, matmul, matmul_in_two], FORMATS),
    *product([convolution_in_two], FORMATS[:-1]),  # the model lacks this one on mxint8
]


@pytest.mark.parametrize(("build", "element"), CASES)
def test_results_are_the_reference_models(build, element):
    graph, random = build(element), numpy.random.default_rng(1)
    sizes = [sizes for name, sizes in SHAPES.items() if f"%{name}:" in graph]
    inputs = [
        (random.normal(size=each) * 10 ** random.uniform(-3, 3, (*each[:-1], 1))).astype("f4")
        for each in sizes
    ]
    flatbuffer = convert(graph, "tosa")
    (expected,) = reference_model.run(flatbuffer, inputs, level="NONE")
    slack = 0 if "casts" in build.__name__ else 1e-5 * abs(expected).max()
    for source in (graph, flatbuffer, convert(flatbuffer, "generic")):
        numpy.testing.assert_allclose(run(source, inputs).outputs[0], expected, 0, slack)


def test_a_comparison_tells_two_formats_apart():
    assert compare(matmul("f8E4M3FN"), matmul_in_two("f8E4M3FN")).ok
    assert not compare(casts("f8E4M3FN"), casts("f4E2M1FN")).ok
