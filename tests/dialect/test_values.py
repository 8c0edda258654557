"""What the analysis knows of a value, and the rules that rest on it."""

import math
import weakref
from random import Random

import numpy
import pytest

from harness import reference_model
from harness.differential.flatbuffer import to_flatbuffer
from harness.differential.oracles import refusal_to_run
from harness.differential.sound import sound_case
from harness.graphs import DRAFT, STRICT, broken_rules, chain, op
from tosa_conformance import validate
from tosa_conformance.dialect.kernels import _KERNELS, block_scaled
from tosa_conformance.dialect.results import SHAPE_OPERATORS
from tosa_conformance.formats import opened
from tosa_conformance.ir import elements, walk
from tosa_conformance.validator import analysis_of

PLAIN = {"i1", "i8", "i16", "i32", "i48", "i64", "f16", "bf16", "f32", "shape"}
TOLERANCE = {"f16": 2e-2, "bf16": 1e-1, "f32": 1e-4}
MAX, MIN = 2**31 - 1, -(2**31)


def analysed(text):
    """The analysis of a graph, and its operations."""
    with opened(text) as document:
        graph = document.graph()
    return analysis_of(graph.producers), list(walk(graph.roots))


def with_random_constants(case, random):
    for name, tensor in case.operands.items():
        if tensor.values is not None:
            continue
        if name == "indices":
            rows = next(iter(case.operands.values())).shape[1]
            rows -= case.operands["row_count"].values[0] - 1 if "row_count" in case.operands else 0
            batches, width = tensor.shape
            draw = random.sample if case.operator == "scatter" else random.choices
            tensor.values = [n for _ in range(batches) for n in draw(range(rows), k=width)]
        elif "shift" in case.operator and name == "input2":
            tensor.values = [random.randrange(int(tensor.element[1:])) for _ in range(tensor.size)]
        elif elements.integer_bits(tensor.element):
            lowest, highest = elements.integer_range(tensor.element)
            reach = random.choice([5, 1000, 2**24])
            ends = max(lowest, -reach), min(highest, reach)
            tensor.values = [random.randint(*ends) for _ in range(tensor.size)]
        else:
            least = 1 if case.operator == "pow" else -8
            tensor.values = [random.randint(least, 8) / 2 for _ in range(tensor.size)]
        if random.random() < 0.2 and name != "indices":
            tensor.values = tensor.values[:1]
    return case


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(_KERNELS.keys() - block_scaled.KERNELS.keys()))
def test_folding_agrees_with_the_reference_model(name):
    compared = 0
    for seed in range(400):
        random = Random(f"{name}{seed}")
        case = sound_case(name, random)
        if not {each.element for each in [*case.operands.values(), *case.results]} <= PLAIN:
            continue
        if case.results[0].element == "i48":  # the model's bindings give no such result
            continue
        if (
            "acc_type" in case.attributes
            and len({each.element for each in case.operands.values()} & set(TOLERANCE)) > 1
        ):
            continue  # the model lacks some of the draft's mixed convolutions
        analysis, operations = analysed(with_random_constants(case, random).text())
        result = operations[-1].operands[-1]
        folded = analysis.constant(result)
        if case.attributes.get("rounding_mode") == "INEXACT_ROUND":
            assert folded is None
            continue
        if not validate(case.text(), case.options).ok:
            assert folded is None, case.text()
            continue
        expected = reference_model.run(to_flatbuffer(case), level="NONE")[-1]
        if tolerance := TOLERANCE.get(result.type.element):
            found, expected = (each.astype(float) for each in (folded.numpy(), expected))
            scale = max(1, abs(expected[numpy.isfinite(expected)]).max(initial=1))
            numpy.testing.assert_allclose(
                found, expected, atol=tolerance * scale, err_msg=case.text()
            )
        else:
            numpy.testing.assert_array_equal(folded.numpy(), expected, err_msg=case.text())
        if (compared := compared + 1) == 20:
            break
    assert compared >= 5


@pytest.mark.slow
@pytest.mark.parametrize("name", SHAPE_OPERATORS)
def test_shape_folding_agrees_with_the_reference_model(name):
    """The model gives only tensors, so it is asked to assert that the shape is ours."""
    for seed in range(4):
        case = sound_case(name, Random(seed))
        if name == "dim":
            case.operands["input1"].element = "f32"
        analysis, operations = analysed(with_random_constants(case, Random(seed)).text())
        sizes = list(analysis.sizes(operations[-2].results[0]))

        def asserting(sizes, case=case):
            shape = f"!tosa.shape<{len(sizes)}>"
            return (
                case.text()
                .replace("-> () {", "-> tensor<i8> {")
                .replace(
                    '"func.return"() : () -> ()',
                    f'%e = "tosa.const_shape"() <{{values = dense<{sizes}> : tensor<{len(sizes)}xindex>}}> : () -> {shape}\n'
                    f'"tosa.assert_equal_shape"(%r0, %e) <{{allow_broadcast = false}}> : ({shape}, {shape}) -> ()\n'
                    '%z = "tosa.const"() <{values = dense<7> : tensor<i8>}> : () -> tensor<i8>\nreturn %z : tensor<i8>',
                )
            )

        if sizes:
            assert refusal_to_run(reference_model.serialized(asserting(sizes))) is None
            assert refusal_to_run(reference_model.serialized(asserting([sizes[0] + 1, *sizes[1:]])))


def random_program(random, element):
    """Steps on vectors of six, each over the results before it. Inputs come first."""
    is_integer = element.startswith("i")
    unary = ["abs", "cast", "reverse", "reduce_sum", "reduce_max", "negate"]
    unary += (
        ["clz"]
        if is_integer
        else [
            "exp",
            "tanh",
            "sigmoid",
            "floor",
            "ceil",
            "rsqrt",
            "reciprocal",
            "erf",
            "sin",
            "clamp",
            "reduce_product",
        ]
    )
    binary = ["add", "sub", "mul", "maximum", "minimum"]
    binary += [
        "intdiv",
        "bitwise_and",
        "logical_left_shift",
        "logical_right_shift",
        "arithmetic_right_shift",
    ] * is_integer
    vector, steps = f"6x{element}", []
    for _ in range(random.randint(1, 6)):
        name, (a, b) = random.choice(unary + binary * 2), random.choices(range(2 + len(steps)), k=2)
        if random.random() < 0.5:
            numbers = [random.randint(0 if "shift" in name else -9, 9) for _ in range(6)]
            b = f"{vector}={numbers if is_integer else [n / 2 for n in numbers]}"
        zero = f"1x{element}={0 if is_integer else 0.0}"
        if name == "cast":
            steps += [
                ("cast", [a], f"6x{random.choice(['i8', 'i16'])}"),
                ("cast", [len(steps) + 2], vector),
            ]
        elif name.startswith("reduce"):
            steps += [
                (name, [a], f"1x{element}", "axis = 0 : i32"),
                ("tile", [len(steps) + 2, [6]], vector),
            ]
        else:
            operands = {"mul": [a, b, "1xi8=0"], "negate": [a, zero, zero]}.get(
                name, [a, b] if name in binary else [a]
            )
            attributes = {
                "reverse": "axis = 0 : i32",
                "clamp": f"min_val = -1.5 : {element}, max_val = 40.0 : {element}",
                "arithmetic_right_shift": f"round = {random.choice(['true', 'false'])}",
            }
            steps.append((name, operands, vector, attributes.get(name, "")))
        if any(
            f"x{element}" not in steps[index - 2][2] or steps[index - 2][2] != vector
            for index in (a, b)
            if isinstance(index, int) and index >= 2
        ):
            del steps[-1 - (name == "cast" or name.startswith("reduce")) :]
    return steps


@pytest.mark.slow
@pytest.mark.parametrize("element", ["i32", "f32", "f16"])
def test_bounds_contain_the_values(element):
    finite_bounds = 0
    for seed in range(500):
        random = Random(seed)
        if not (steps := random_program(random, element)):
            continue
        scale = random.choice([3, 300, MAX if element == "i32" else 60000])
        data = [[random.uniform(-scale, scale) for _ in range(6)] for _ in range(2)]
        data = [[int(n) if element == "i32" else round(n, 3) for n in each] for each in data]
        unknown, with_inputs = analysed(chain([f"6x{element}"] * 2, *steps))
        known, with_constants = analysed(chain([f"6x{element}={each}" for each in data], *steps))
        for general, particular in zip(with_inputs[2:-1], with_constants[4:-1], strict=True):
            constant = known.constant(particular.results[0])
            numbers = [n for n in (constant.values() if constant else ()) if not math.isnan(n)]
            for analysis, operation in ((unknown, general), (known, particular)):
                lowest, highest = analysis.bounds(operation.results[0])
                assert all(lowest <= n <= highest for n in numbers), (seed, operation.name)
            has_bound = any(map(math.isfinite, unknown.bounds(general.results[0])))
            finite_bounds += bool(numbers and general.operands and has_bound)
    assert finite_bounds > 200


def gather_at(*steps):
    return chain(["1x4x1xf32"], *steps, ("gather", [0, -1], "1x2x1xf32"))


@pytest.mark.parametrize(("last", "rules"), [(3, []), (4, ["index-range"])])
def test_indices_through_casts_layout_and_arithmetic(last, rules):
    graph = gather_at(
        ("cast", [f"2xf32=[0.4, {last}.6]"], "2xi32"),
        ("sub", [-1, "2xi32=[0, 1]"], "2xi32"),
        ("reverse", [-1], "2xi32", "axis = 0 : i32"),
        ("reshape", [-1, [1, 2]], "1x2xi32"),
    )
    assert broken_rules(graph) == rules


def rescale(value, zero_point=0):
    flags = "input_unsigned = false, output_unsigned = false, per_channel = false, scale32 = false"
    operands = [f"1xi48={value}", "1xi16=4", "1xi8=2", "1xi48=0", f"1xi8={zero_point}"]
    return op(
        "rescale", operands, "1xi8", f"{flags}, rounding_mode = #tosa.rounding_mode<SINGLE_ROUND>"
    )


def convolution(bias):
    window = "pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>"
    operands = ["1x1x1x2xi8=3", "1x1x1x2xi8=2", f"1xi32={bias}", "1xi8=1", "1xi8=0"]
    return op("conv2d", operands, "1x1x1x1xi32", f"{window}, acc_type = i32")


def matmul(length):
    return op(
        "matmul",
        [f"1x1x{length}xi8=127", f"1x{length}x1xi8=127", "1xi8=-128", "1xi8=-128"],
        "1x1x1xi32",
    )


def total(values, length=3):
    return op("reduce_sum", [f"{length}xi32={values}"], "1xi32", "axis = 0 : i32")


@pytest.mark.parametrize(
    ("sound", "overflowing"),
    [
        (total([MAX, -1, 1]), total([MAX, 1, -1])),
        (total(4, 2**29 - 1), total(5, 2**29 - 1)),
        (convolution(MAX - 8), convolution(MAX - 7)),
        (matmul(33025), matmul(33026)),
        (rescale(MAX), rescale(MAX + 1)),
        (rescale(MAX - 1, 1), rescale(MAX, 1)),
        (
            op("add", [f"2xi32=[{MAX}, 0]", "2xi32=[0, 1]"], "2xi32"),
            op("add", [f"2x1xi32=[[{MAX}], [0]]", "1x2xi32=[[0, 1]]"], "2x2xi32"),
        ),
        (
            op("intdiv", [f"2xi32=[{MIN}, 1]", "2xi32=[1, -1]"], "2xi32"),
            op("intdiv", [f"1xi32={MIN}", "1xi32=-1"], "1xi32"),
        ),
    ],
    ids=[
        "partial sum",
        "splat sum",
        "bias",
        "accumulator",
        "scaled",
        "zero point",
        "broadcast",
        "quotient",
    ],
)
def test_overflow_on_constants(sound, overflowing):
    report = validate(sound, STRICT)
    assert (report.diagnostics, report.skipped_checks) == ((), 0)
    assert broken_rules(overflowing) == ["integer-overflow"]


def test_a_nan_that_arithmetic_makes_is_not_cast():
    def graph(divisor):
        return chain([], ("log", [f"2xf32=[1.0, {divisor}]"], "2xf32"), ("cast", [-1], "2xi8"))

    assert (broken_rules(graph(0.0)), broken_rules(graph(-1.0))) == ([], ["cast-nan"])


def test_a_row_against_a_column_is_decided_without_their_pairs():
    def graph(last):
        column, row = [[0]] * 4095 + [[-(2**62)]], [[*range(4095), last]]
        return op("sub", [f"4096x1xi64={column}", f"1x4096xi64={row}"], "4096x4096xi64")

    assert validate(graph(2**62), DRAFT).skipped_checks == 0
    assert (broken_rules(graph(2**62), DRAFT), broken_rules(graph(2**62 + 1), DRAFT)) == (
        [],
        ["integer-overflow"],
    )


def test_what_is_over_the_budget_counts_as_skipped():
    graph = gather_at(
        ("tile", ["1x2xi32=[[0, 9]]", [1, 2**23]], f"1x{2**24}xi32"),
        ("slice", [-1, [0, 0], [1, 2]], "1x2xi32"),
    )
    report = validate(graph, STRICT)
    assert (report.ok, report.skipped_checks) == (True, 1)


@pytest.mark.parametrize(
    ("base", "exponent", "warns"),
    [
        (("identity", [0], "2xf32"), "1xf32=2.0", True),
        (("tanh", [0], "2xf32"), "2xf32=[3.0, -1.0]", True),
        (("identity", [0], "2xf32"), "1xf32=0.5", False),
        (("exp", [0], "2xf32"), "1xf32=2.0", False),
        (("mul", [0, 0, "1xi8=0"], "2xf32"), "1xf32=3.0", False),
        (("mul", [0, 1, "1xi8=0"], "2xf32"), "1xf32=3.0", True),
        (("maximum", [0, "1xf32=0.0"], "2xf32"), "1xf32=2.0", False),
        (("identity", [0], "2xf32"), 1, False),
    ],
)
def test_the_risk_of_a_negative_base(base, exponent, warns):
    graph = chain(
        ["2xf32", "2xf32"], base, ("pow", [2, exponent], "2xf32"), ("pow", [2, exponent], "2xf32")
    )
    report = validate(graph, STRICT)
    assert report.ok
    assert [(cause.rule, cause.count) for cause in report.causes] == [
        ("pow-domain-risk", 2)
    ] * warns


def test_an_analysis_is_freed_without_the_cycle_collector():
    analysis = analysis_of({})
    reference = weakref.ref(analysis)
    del analysis
    assert reference() is None


def test_whatever_has_a_kernel_folds():
    resize = (
        "resize",
        ["1x1x1x1xi8=0", [2, 1, 2, 1], [0, 0], [1, 1]],
        "1x2x2x1xi32",
        "mode = #tosa.resize_mode<BILINEAR>",
    )
    assert broken_rules(chain(["1x2x2x1xi32"], resize, ("intdiv", [0, 1], "1x2x2x1xi32"))) == [
        "division-by-zero"
    ]

    def dividing_by(part):
        """The transform of [3, 1] is [4, 2], and has no imaginary part."""
        return f"""func.func @main(%x: tensor<1x1x2xi32>) {{
          %c = "tosa.const"() <{{values = dense<[[[3.0, 1.0]]]> : tensor<1x1x2xf32>}}> : () -> tensor<1x1x2xf32>
          %real, %imaginary = tosa.rfft2d %c : (tensor<1x1x2xf32>) -> (tensor<1x1x2xf32>, tensor<1x1x2xf32>)
          %d = tosa.cast {part} : (tensor<1x1x2xf32>) -> tensor<1x1x2xi32>
          %y = tosa.intdiv %x, %d : (tensor<1x1x2xi32>, tensor<1x1x2xi32>) -> tensor<1x1x2xi32>
          return
        }}"""

    assert broken_rules(dividing_by("%real")) == []
    assert broken_rules(dividing_by("%imaginary")) == ["division-by-zero"]


def test_bf16_without_numpy_is_that_of_ml_dtypes():
    patterns = numpy.arange(0, 1 << 32, 0x8000 * 37, dtype=numpy.uint32)  # every other one is a tie
    numbers = numpy.concatenate([patterns, patterns + 1]).view(numpy.float32)
    for number in [*numbers[~numpy.isnan(numbers)].tolist(), 3.4e38, 1e300, -1e-300]:
        assert elements.round_to(number, "bf16") == float(elements.as_array(number, "bf16"))
