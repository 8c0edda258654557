"""Small graphs that an Ethos-U55 refuses, by the fix that mends each."""

import numpy

from harness.graphs import chain, lists, op

RESCALE = (
    "scale32 = true, per_channel = {}, input_unsigned = false, output_unsigned = false,"
    " rounding_mode = #tosa.rounding_mode<DOUBLE_ROUND>"
)
WIDE_RESCALE = (
    RESCALE.format("false").replace("32 = true", "32 = false").replace("DOUBLE", "SINGLE")
)
_random = numpy.random.default_rng(0)


def weights(shape, element="i8"):
    sizes = list(map(int, shape.split("x")))
    return f"{shape}x{element}={_random.integers(-9, 10, sizes).tolist()}"


def rescaled(shape, channels=None):
    """A step from i32 to i8, with a scale for each channel if their number is given."""
    multipliers = [(1 << 30) + 99_999_999 * n for n in range(channels or 1)]
    scales = [f"{len(multipliers)}xi32={multipliers}", f"{len(multipliers)}xi8=34"]
    flags = RESCALE.format("true" if channels else "false")
    return "rescale", [-1, *scales, "1xi32=0", "1xi8=5"], f"{shape}xi8", flags


def rescaled_from_i48(shape, source=-1, shift=20):
    operands = [source, "1xi16=16000", f"1xi8={shift}", "1xi48=0", "1xi16=0"]
    return "rescale", operands, f"{shape}xi16", WIDE_RESCALE


def convolution(name, weight, result, *, source=0, zero_point=-3, element="i8", **window):
    sums, channels = "i48" if element == "i16" else "i32", result.rpartition("x")[2]
    operands = [weight, weights(channels, sums), f"1x{element}={zero_point}", "1xi8=0"]
    return name, [source, *operands], f"{result}x{sums}", f"acc_type = {sums}, {lists(**window)}"


def resize(image, result, mode, scale, offset, border):
    operands = [0, scale * 2, [offset] * 2, [border] * 2]
    return [image], ("resize", operands, result, f"mode = #tosa.resize_mode<{mode}>")


def _axis(number):
    return f"axis = {number} : i32"


PLAIN_WINDOW = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1]}
STEM = {"pad": [1, 1, 1, 1], "stride": [4, 5], "dilation": [1, 1]}
_WIDENED = (
    "rescale",
    [0, "1xi32=1073741824", "1xi8=29", "1xi8=7", "1xi32=0"],
    "2x5xi32",
    RESCALE.format("false"),
)
_VOLUME = {"pad": [1, 0, 0, 1, 0, 0], "stride": [2, 1, 1], "dilation": [1, 1, 1]}

DEVICE_SAMPLES = [
    ("reduce-in-steps", op("reduce_max", ["2x5xi32"], "2x1xi32", _axis(1))),
    ("reduce-in-steps", chain(["2x5xi8"], _WIDENED, ("reduce_max", [-1], "2x1xi32", _axis(1)))),
    ("separate-rescale", chain(["2x5xi8"], _WIDENED, ("reduce_min", [-1], "2x1xi32", _axis(1)))),
    (
        "separate-rescale",
        chain(
            ["1x2x2x2xi16"],
            convolution(
                "conv2d", weights("2x1x1x2"), "1x2x2x2", zero_point=0, element="i16", **PLAIN_WINDOW
            ),
            rescaled_from_i48("1x2x2x2", 1),
            rescaled_from_i48("1x2x2x2", 1, 18),
            results=(2, 3),
        ),
    ),
    (
        "smaller-stride",
        chain(
            ["1x9x11x2xi8"],
            convolution("conv2d", weights("2x3x3x2"), "1x3x3x2", **STEM),
            rescaled("1x3x3x2", 2),
        ),
    ),
    (
        "smaller-stride",
        chain(
            ["1x9x11x2xi8"], convolution("depthwise_conv2d", weights("3x3x2x1"), "1x3x3x2", **STEM)
        ),
    ),
    (
        "smaller-stride",
        op(
            "max_pool2d",
            ["1x9x9x1xi8"],
            "1x3x3x1xi8",
            lists(kernel=[3, 3], stride=[4, 4], pad=[1] * 4),
        ),
    ),
    (
        "expand-resize",
        chain(*resize("1x5x5x2xi8", "1x15x15x2xi8", "NEAREST_NEIGHBOR", [6, 2], -2, 2)),
    ),
    (
        "expand-resize",
        chain(*resize("2x9x9x1xi16", "2x4x4x1xi16", "NEAREST_NEIGHBOR", [2, 4], 1, -3)),
    ),
    (
        "expand-resize",
        chain(
            *resize("1x4x4x2xi8", "1x6x6x2xi32", "BILINEAR", [6, 4], -1, 1), rescaled("1x6x6x2", 2)
        ),
    ),
    ("expand-resize", chain(*resize("1x3x3x1xi8", "1x5x5x1xi32", "BILINEAR", [256, 128], 0, 0))),
    (
        "expand-resize",
        chain(
            *resize("1x3x3x1xi16", "1x6x6x1xi48", "BILINEAR", [4, 2], -1, 1),
            rescaled_from_i48("1x6x6x1"),
        ),
    ),
    (
        "as-conv2d",
        chain(
            ["1x2x3x2xi8"],
            convolution(
                "transpose_conv2d",
                weights("2x4x2x2"),
                "1x6x9x2",
                out_pad=[-1, 0, 2, -1],
                stride=[3, 3],
            ),
            rescaled("1x6x9x2", 2),
        ),
    ),
    (
        "as-conv2d",
        chain(
            ["2x5x3x3x2xi8"], convolution("conv3d", weights("2x2x2x1x2"), "2x3x3x3x2", **_VOLUME)
        ),
    ),
    (
        "as-conv2d",
        chain(
            ["2x3x4xi16"],
            ("matmul", [0, weights("2x4x2", "i16"), "1xi16=0", "1xi16=0"], "2x3x2xi48"),
            rescaled_from_i48("2x3x2", shift=14),
        ),
    ),
    (
        "average-as-conv",
        op(
            "avg_pool2d",
            ["1x9x3x2xi8", "1xi8=3", "1xi8=-2"],
            "1x5x3x2xi8",
            lists(kernel=[9, 2], stride=[1, 1], pad=[2, 2, 0, 1]) + ", acc_type = i32",
        ),
    ),
    ("expand-argmax", op("argmax", ["2x5x3xi8"], "2x3xi32", _axis(1))),
    ("expand-argmax", op("argmax", ["2x5xi16"], "2xi32", _axis(1))),
    ("expand-argmax", op("argmax", ["2x3xi32"], "2xi32", _axis(1))),
    ("bitwise-as-arithmetic", op("bitwise_not", ["6xi16"], "6xi16")),
    (
        "bitwise-as-arithmetic",
        op("logical_right_shift", ["6xi32", "6xi32=[0, 1, 5, 16, 30, 31]"], "6xi32"),
    ),
    ("bitwise-as-arithmetic", op("logical_right_shift", ["3xi8", "3xi8=[0, 3, 7]"], "3xi8")),
    ("bitwise-as-arithmetic", op("bitwise_xor", ["300xi8", "1xi8=-77"], "300xi8")),
    ("other-operators", op("arithmetic_right_shift", ["6xi8", "1xi8=3"], "6xi8", "round = true")),
    (
        "bool-as-mask",
        chain(["6xi32", "6xi32"], ("greater", [0, 1], "6xi1"), ("select", [-1, 0, 1], "6xi32")),
    ),
    (
        "bool-as-mask",
        chain(
            ["2x3xi32", "2x3xi1"],
            ("equal", [0, "1x1xi32=1"], "2x3xi1"),
            ("logical_xor", [-1, 1], "2x3xi1"),
            ("reduce_any", [-1], "2x1xi1", _axis(1)),
        ),
    ),
    ("gather-as-slices", op("gather", ["2x4x2xi8", "2x3xi32=[[3, 0, 1], [2, 2, 0]]"], "2x3x2xi8")),
    ("reverse-inner-axis", op("reverse", ["2x3xi8"], "2x3xi8", _axis(1))),
    ("copy-result", chain(["4xi8"], ("cast", [0], "4xi8"))),
    (
        "fold-operand",
        chain(
            ["1x2x2x2xi8"],
            ("reverse", [weights("2x1x1x2")], "2x1x1x2xi8", _axis(0)),
            convolution("conv2d", 1, "1x2x2x2", **PLAIN_WINDOW),
        ),
    ),
]

# These take longer, as they have many operations or many elements.
LARGE_DEVICE_SAMPLES = [
    *(
        ("bitwise-as-arithmetic", op(name, [f"2x3x{element}", f"1x3x{element}"], f"2x3x{element}"))
        for name, element in (("bitwise_and", "i32"), ("bitwise_or", "i16"), ("bitwise_xor", "i8"))
    ),
    ("expand-argmax", op("argmax", ["40000xi8"], "i32", _axis(0))),
    (
        "split-long-axis",
        op(
            "transpose", ["1x2x16x96x96xi8"], "1x16x2x96x96xi8", "perms = array<i32: 0, 2, 1, 3, 4>"
        ),
    ),
    ("split-long-axis", op("transpose", ["70000x2xi8"], "2x70000xi8", "perms = array<i32: 1, 0>")),
    (
        "split-long-axis",
        chain(
            ["70000x2xi8"], ("cast", [0], "70000x2xi32"), ("reduce_sum", [-1], "1x2xi32", _axis(0))
        ),
    ),
    (
        "split-long-axis",
        op("matmul", ["1x1x2xi8", "1x2x70000xi8", "1xi8=1", "1xi8=0"], "1x1x70000xi32"),
    ),
]
