"""One graph for each kernel and kind of element, whose largest tensor has a given size."""

from tosa_conformance.dialect import families
from tosa_conformance.ir.elements import byte_width

from .graphs import lists, op

_FLOATS, _INTEGERS = ("f64", "f32", "bf16"), ("i32", "i16", "i8")
_CHANNELS, _WIDTH = 16, 512
_NOT_ALIKE = ("cast", "clamp", "mul", "negate", "rescale", "select", "table", "pow")


def heavy_kernels(size):
    """Pairs of a name and a graph. `size` is in bytes."""
    for element in (*_FLOATS, *_INTEGERS):
        for graphs in (_elementwise, _on_images, _on_matrices):
            for name, *rest in graphs(element, size):
                yield f"{name} on {element}", op(name.split()[0], *rest)


def _height(size, *elements):
    return size // max(map(byte_width, elements)) // _CHANNELS // _WIDTH


def _image(height, element, width=_WIDTH):
    return f"1x{height}x{width}x{_CHANNELS}x{element}"


def _zero(element):
    return f"1x{element}={'0.0' if element in _FLOATS else 0}"


def _elementwise(element, size):
    height, is_float = _height(size, element), element in _FLOATS
    x, mask, zero = _image(height, element), _image(height, "i1"), _zero(element)
    three = f"1x1x1x1x{element}={'3.0' if is_float else 3}"
    others = families.INTEGER_ONLY if is_float else families.FLOAT_ONLY
    for name in families.ELEMENTWISE:
        if name in (*others, *_NOT_ALIKE) or name.removeprefix("logical_") in (
            "and",
            "or",
            "xor",
            "not",
        ):
            continue
        operands = [x] if name in families.UNARY else [x, three]
        rounding = "round = true" if name == "arithmetic_right_shift" else ""
        yield name, operands, mask if name in families.COMPARISONS else x, rounding
    yield "negate", [x, zero, zero], x
    yield "select", [mask, x, three], x
    yield "mul", [x, three, "1xi8=2" if element == "i32" else "1xi8=0"], x
    for result in {"f32", "i8"} - {element}:
        rows = _height(size, element, result)
        yield f"cast to {result}", [_image(rows, element)], _image(rows, result)
    if is_float:
        yield "pow", [x, three], x
        yield (
            "clamp",
            [x],
            x,
            f"min_val = 0.0 : {element}, max_val = 6.0 : {element}, nan_mode = #tosa.nan_mode<IGNORE>",
        )
        return
    flags = "scale32 = true, per_channel = false, input_unsigned = false, output_unsigned = false"
    flags += ", rounding_mode = #tosa.rounding_mode<DOUBLE_ROUND>"
    yield "rescale", [x, "1xi32=1073741824", "1xi8=34", zero, zero], x, flags
    if element == "i8":
        yield "table", [x, "256xi8=1"], x
    if element == "i16":
        yield "table", [_image(height // 2, "i16"), "513xi16=1"], _image(height // 2, "i32")


def _on_images(element, size):
    is_float, zero = element in _FLOATS, _zero(element)
    sums = ("f64" if element == "f64" else "f32") if is_float else "i32"
    height = _height(size, element)
    x, pool = _image(height, element), lists(kernel=[3, 3], stride=[1, 1], pad=[1] * 4)
    yield "max_pool2d", [x], x, pool
    yield "avg_pool2d", [x, zero, zero], x, f"{pool}, acc_type = {sums}"

    result = element if is_float else "i32"
    height = _height(size, element, result)
    x, y, one = _image(height, element), _image(height, result), "1.0" if is_float else "1"
    rest = [f"1x{result}={one}", zero, zero]
    window = f"{lists(stride=[1, 1], pad=[1] * 4, dilation=[1, 1])}, acc_type = {sums}"
    weight = f"{_CHANNELS}x3x3x{_CHANNELS}x{element}={one}"
    yield "conv2d", [x, weight, *rest], y, window
    yield "depthwise_conv2d", [x, f"3x3x{_CHANNELS}x1x{element}={one}", *rest], y, window
    window = f"{lists(stride=[1, 1], out_pad=[-1] * 4)}, acc_type = {sums}"
    yield "transpose_conv2d", [x, weight, *rest], y, window
    half = _image(height // 2, element, _WIDTH // 2)
    yield "resize", [half, [2, 1, 2, 1], [0, 0], [1, 1]], y, "mode = #tosa.resize_mode<BILINEAR>"


def _on_matrices(element, size):
    is_float, zero = element in _FLOATS, _zero(element)
    rows = size // byte_width(element) // _WIDTH
    x = f"1x{rows}x{_WIDTH}x{element}"
    for name in ("reduce_max", "reduce_sum", *["reduce_product"] * is_float):
        yield name, [x], f"1x1x{_WIDTH}x{element}", "axis = 1 : i32"
    yield "argmax", [x], f"1x{_WIDTH}xi32", "axis = 1 : i32"
    result = f"1x{rows}x8x{element if is_float else 'i32'}"
    yield "matmul", [x, f"1x{_WIDTH}x8x{element}", zero, zero], result
    yield "gather", [x, f"1x{rows}xi32=1"], x
    yield "transpose", [x], f"1x{_WIDTH}x{rows}x{element}", "perms = array<i32: 0, 2, 1>"
    if element == "f32":
        x = f"{rows // _WIDTH}x{_WIDTH}x{_WIDTH}xf32"
        yield "fft2d", [x, x], [x, x], "inverse = false"
        yield "rfft2d", [x], [f"{rows // _WIDTH}x{_WIDTH}x{_WIDTH // 2 + 1}xf32"] * 2
