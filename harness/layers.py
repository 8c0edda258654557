"""Seeded random int8 networks, with layers on both sides of each limit of the Ethos-U devices."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from random import Random

Shape = Sequence[int]


def tensor(shape: Shape, element: str) -> str:
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def array(values: Shape, element: str = "i64") -> str:
    return f"array<{element}: {', '.join(map(str, values))}>"


class Network:
    """Each layer takes the last one's result, which always has rank 4."""

    def __init__(self, random: Random, shape: Shape, element: str = "i8") -> None:
        self.random = random
        self.shape, self.element, self.value = list(shape), element, "%x"
        self.types = {"%x": tensor(shape, element)}
        self.inputs = ["%x"]
        self.other_results: list[str] = []
        self.lines: list[str] = []

    def text(self) -> str:
        inputs = ", ".join(f"{name}: {self.types[name]}" for name in self.inputs)
        results = [self.value, *self.other_results]
        types = ", ".join(self.types[each] for each in results)
        body = "\n  ".join([*self.lines, f"return {', '.join(results)} : {types}"])
        return f"func.func @main({inputs}) -> ({types}) {{\n  {body}\n}}\n"

    def emit(self, name: str, operands: Sequence[str], attributes: str, result: str) -> str:
        value = f"%{len(self.lines)}"
        types = ", ".join(self.types[operand] for operand in operands)
        call = f'"tosa.{name}"({", ".join(operands)}) {{{attributes}}}'
        self.lines.append(f"{value} = {call} : ({types}) -> {result}")
        self.types[value] = result
        return value

    def apply(
        self,
        name: str,
        others: Sequence[str] = (),
        attributes: str = "",
        shape: Shape = (),
        element: str = "",
    ) -> None:
        self.shape, self.element = list(shape or self.shape), element or self.element
        result = tensor(self.shape, self.element)
        self.value = self.emit(name, [self.value, *others], attributes, result)

    def constant(self, number: int | str, shape: Shape, element: str) -> str:
        type = tensor(shape, element)
        return self.emit("const", [], f"values = dense<{number}> : {type}", type)

    def sizes(self, sizes: Shape) -> str:
        values = f"values = dense<{list(sizes)}> : tensor<{len(sizes)}xindex>"
        return self.emit("const_shape", [], values, f"!tosa.shape<{len(sizes)}>")

    def zero(self, element: str = "") -> str:
        return self.constant(0, [1], element or self.element)

    def weight(self, shape: Shape, element: str) -> str:
        kind = self.random.choices(["constant", "computed", "input"], [88, 8, 4])[0]
        if kind == "constant" or (kind == "computed" and element == "i48"):
            return self.random_constant(shape, element)
        if kind == "computed":
            return self._computed(shape, element)
        return self.new_input(shape, element)

    def random_constant(self, shape: Shape, element: str) -> str:
        width = int(element[1:]) // 8
        numbers = self.random.choices(range(-4, 5), k=prod(shape))
        data = b"".join(number.to_bytes(width, "little", signed=True) for number in numbers)
        return self.constant(f'"0x{data.hex()}"', shape, element)

    def _computed(self, shape: Shape, element: str) -> str:
        """From a constant, by an operator that Vela may or may not fold."""
        name = self.random.choice(["identity", "reshape", "transpose", "slice", "reverse"])
        rank, source, operands, attributes = len(shape), list(shape), [], ""
        if name == "reshape":
            source, operands = [prod(shape)], [self.sizes(shape)]
        elif name == "transpose":
            source, attributes = source[::-1], f"perms = {array(range(rank)[::-1], 'i32')}"
        elif name == "slice":
            source[0] += 1
            operands = [self.sizes([0] * rank), self.sizes(shape)]
        elif name == "reverse":
            attributes = "axis = 0 : i32"
        data = self.random_constant(source, element)
        return self.emit(name, [data, *operands], attributes, tensor(shape, element))

    def new_input(self, shape: Shape, element: str) -> str:
        self.inputs.append(name := f"%in{len(self.inputs)}")
        self.types[name] = tensor(shape, element)
        return name

    def reshape(self, shape: Shape) -> None:
        self.apply("reshape", [self.sizes(shape)], shape=shape)

    def rescale(self, element: str, shift: int = 4) -> None:
        is_wide = self.element == "i48"
        bits = 14 if is_wide else 30
        mode = "SINGLE" if is_wide else self.random.choice(["SINGLE", "DOUBLE"])
        scale = [
            self.constant(1 << bits, [1], "i16" if is_wide else "i32"),
            self.constant(bits + shift, [1], "i8"),
        ]
        attributes = (
            f"scale32 = {str(not is_wide).lower()}, per_channel = false, input_unsigned = false,"
            f" output_unsigned = false, rounding_mode = #tosa.rounding_mode<{mode}_ROUND>"
        )
        self.apply("rescale", [*scale, self.zero(), self.zero(element)], attributes, (), element)

    @property
    def accumulator(self) -> str:
        return "i32" if self.element == "i8" else "i48"


def _window(net: Network, kernels: Shape, dilations: Shape) -> tuple[Shape, ...]:
    """A kernel, stride, dilation, padding and output size. The input is cut to suit the stride."""
    random = net.random
    is_padded = random.random() < 0.4
    axes = []
    for size in net.shape[1:3]:
        kernel = random.choice([each for each in kernels if each <= size])
        dilation = random.choice([each for each in dilations if (kernel - 1) * each < size])
        stride = random.choice([1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5])
        pad = [random.randint(0, kernel // 2) * is_padded for _ in range(2)]
        steps, rest = divmod(size + sum(pad) - (kernel - 1) * dilation - 1, stride)
        if rest >= size:
            stride, steps, rest = 1, steps * stride + rest, 0
        axes.append((kernel, stride, dilation, pad, steps + 1, size - rest))
    kernel_yx, stride_yx, dilation_yx, pads, output, kept = zip(*axes, strict=True)
    if list(kept) != net.shape[1:3]:
        shape = [net.shape[0], *kept, net.shape[3]]
        net.apply("slice", [net.sizes([0] * 4), net.sizes(shape)], shape=shape)
    return kernel_yx, stride_yx, dilation_yx, [*pads[0], *pads[1]], output


def convolution(net: Network) -> None:
    kernel, stride, dilation, pad, output = _window(
        net, [1, 1, 2, 3, 3, 5, 9, 64, 65], [1, 1, 1, 2, 3]
    )
    element, accumulator, channels = net.element, net.accumulator, net.shape[3]
    if net.random.random() < 0.4:
        multiplier = net.random.choice([1, 1, 2])
        name, weight, depth = (
            "depthwise_conv2d",
            [*kernel, channels, multiplier],
            channels * multiplier,
        )
    else:
        depth = net.random.choice([1, 4, 8])
        name, weight = "conv2d", [depth, *kernel, channels]
    operands = [
        net.weight(weight, "i8"),
        net.weight([depth], accumulator),
        net.zero(),
        net.zero("i8"),
    ]
    attributes = (
        f"acc_type = {accumulator}, pad = {array(pad)}, stride = {array(stride)},"
        f" dilation = {array(dilation)}"
    )
    net.apply(name, operands, attributes, [net.shape[0], *output, depth], accumulator)
    if net.random.random() < 0.08:
        sums = net.value
        net.rescale(element, 3)
        net.other_results.append(net.value)
        net.value, net.element = sums, accumulator
    net.rescale(element)


def transposed_convolution(net: Network) -> None:
    kernel = [net.random.randint(1, 4) for _ in range(2)]
    stride = net.random.choice([(1, 1), (2, 2), (2, 2), (1, 2), (2, 1), (3, 3), (4, 4)])
    output = [(n - 1) * s + k for n, s, k in zip(net.shape[1:3], stride, kernel, strict=True)]
    element, accumulator = net.element, net.accumulator
    weights = [net.weight([4, *kernel, net.shape[3]], "i8"), net.weight([4], accumulator)]
    attributes = f"acc_type = {accumulator}, out_pad = {array([0] * 4)}, stride = {array(stride)}"
    operands = [*weights, net.zero(), net.zero("i8")]
    net.apply("transpose_conv2d", operands, attributes, [net.shape[0], *output, 4], accumulator)
    net.rescale(element)


def pool(net: Network) -> None:
    kernel, stride, _, pad, output = _window(net, [1, 2, 2, 3, 3, 8, 9, 256, 257], [1])
    attributes = f"kernel = {array(kernel)}, stride = {array(stride)}, pad = {array(pad)}"
    shape = [net.shape[0], *output, net.shape[3]]
    if net.random.random() < 0.5:
        net.apply("max_pool2d", [], attributes, shape)
    else:
        net.apply("avg_pool2d", [net.zero(), net.zero()], f"acc_type = i32, {attributes}", shape)


def resize(net: Network) -> None:
    factor, element = net.random.choice([2, 2, 2, 3, 4, 8, 16]), net.element
    style = net.random.choice(["corners", "half-pixel", "plain"])
    n, d, offset = (2 * factor, 2, 1 - factor) if style == "half-pixel" else (factor, 1, 0)
    border = 0 if style == "corners" else factor - 1
    output = [((size - 1) * n - offset + border) // d + 1 for size in net.shape[1:3]]
    mode = net.random.choice(["NEAREST_NEIGHBOR", "BILINEAR"])
    operands = [net.sizes([n, d, n, d]), net.sizes([offset] * 2), net.sizes([border] * 2)]
    result = net.accumulator if mode == "BILINEAR" else element
    shape = [net.shape[0], *output, net.shape[3]]
    net.apply("resize", operands, f"mode = #tosa.resize_mode<{mode}>", shape, result)
    if mode == "BILINEAR":
        net.rescale(element, (n * n).bit_length() - net.random.choice([1, 1, 1, 2]))


def matmul(net: Network) -> None:
    (batch, height, width, depth), element = net.shape, net.element
    net.reshape([batch, height * width, depth])
    operands = [net.weight([batch, depth, 4], element), net.zero(), net.zero()]
    net.apply("matmul", operands, "", [batch, height * width, 4], net.accumulator)
    net.rescale(element)
    net.reshape([batch, height, width, 4])


def argmax(net: Network) -> None:
    axis, shape = net.random.choice([1, 2, 3, 3, 3, 3]), net.shape
    net.apply("argmax", [], f"axis = {axis} : i32", shape[:axis] + shape[axis + 1 :], "i32")
    net.rescale("i8", 0)
    net.reshape([*shape[:axis], 1, *shape[axis + 1 :]])


def reduction(net: Network) -> None:
    axis, element = net.random.randrange(4), net.element
    name = net.random.choice(["reduce_sum", "reduce_max", "reduce_min"])
    if name == "reduce_sum" or net.random.random() < 0.2:
        net.rescale("i32", 0)
    net.apply(name, [], f"axis = {axis} : i32", [*net.shape[:axis], 1, *net.shape[axis + 1 :]])
    if net.element != element:
        net.rescale(element)


def elementwise(net: Network) -> None:
    element = net.element
    common = ["add", "sub", "maximum", "minimum"] * 2
    shifts = ["logical_left_shift", "arithmetic_right_shift", "logical_right_shift"]
    name = net.random.choice([*common, *shifts, "bitwise_and", "intdiv", "select"])
    if name in (*common, "intdiv", "select") or net.random.random() < 0.6:
        net.rescale("i32", 0)
    other = net.constant(1, [1] * 4, net.element)
    if name == "select":
        mask = net.emit("greater", [net.value, other], "", tensor(net.shape, "i1"))
        net.value = net.emit(name, [mask, net.value, other], "", net.types[net.value])
    else:
        net.apply(name, [other], "round = true" if name == "arithmetic_right_shift" else "")
    if net.element != element:
        net.rescale(element)


def activation(net: Network) -> None:
    element = net.element
    if net.random.random() < 0.5:
        net.apply("clamp", [], f"min_val = 0 : {element}, max_val = 100 : {element}")
    elif element == "i8":
        net.apply("table", [net.constant(1, [256], "i8")])
    else:
        net.apply("table", [net.constant(1, [513], "i16")], element="i32")
        net.rescale(element, 7)


def layout(net: Network) -> None:
    axis, shape = net.random.randrange(4), net.shape
    kind = net.random.choice(["transpose", "transpose", "reverse", "concat", "pad"])
    if kind == "transpose":
        perms = net.random.sample(range(4), 4)
        net.apply(kind, [], f"perms = {array(perms, 'i32')}", [shape[each] for each in perms])
    elif kind == "reverse":
        net.apply(kind, [], f"axis = {axis} : i32")
    elif kind == "concat":
        doubled = [*shape[:axis], 2 * shape[axis], *shape[axis + 1 :]]
        net.apply(kind, [net.value], f"axis = {axis} : i32", doubled)
    else:
        padded = [shape[0], shape[1] + 2, shape[2] + 2, shape[3]]
        net.apply(kind, [net.sizes([0, 0, 1, 1, 1, 1, 0, 0]), net.zero()], shape=padded)


def shuffle(net: Network) -> None:
    """A transpose of a view of rank 5."""
    shape, axis = net.shape, net.random.randrange(4)
    groups = next((each for each in (2, 3) if shape[axis] % each == 0), 1)
    view = [*shape[:axis], groups, shape[axis] // groups, *shape[axis + 1 :]]
    perms = net.random.sample(range(5), 5)
    net.reshape(view)
    net.apply("transpose", [], f"perms = {array(perms, 'i32')}", [view[each] for each in perms])
    net.reshape(shape)


def side_result(net: Network) -> None:
    """The value so far is a result too, or goes into an operator that nothing uses."""
    if net.random.random() < 0.7:
        net.other_results.append(net.value)
    else:
        net.emit("bitwise_not", [net.value], "", net.types[net.value])


def branch(net: Network) -> None:
    type, element = net.types[net.value], net.element
    condition = net.new_input([], "i1")

    def region(name: str, highest: int) -> str:
        bounds = f"min_val = 0 : {element}, max_val = {highest} : {element}"
        clamp = f'{name}1 = "tosa.clamp"({name}0) {{{bounds}}} : ({type}) -> {type}'
        result = f"{name}0" if net.random.random() < 0.2 else f"{name}1"
        return f"{{ ^bb0({name}0: {type}): {clamp} tosa.yield {result} : {type} }}"

    value = f"%{len(net.lines)}"
    call = f'"tosa.cond_if"({condition}, {net.value}) ({region("%a", 5)}, {region("%b", 50)})'
    net.lines.append(f"{value} = {call} : (tensor<i1>, {type}) -> {type}")
    net.value, net.types[value] = value, type


_LAYERS = {
    **{convolution: 5, pool: 4, layout: 3, elementwise: 3, activation: 3, reduction: 2},
    **{transposed_convolution: 1, resize: 1.5, matmul: 1, argmax: 1},
    **{shuffle: 1, side_result: 1, branch: 0.4},
}
_INPUTS = [
    (1, 1, 1, 127),
    (1, 2, 2, 128),
    (1, 70, 4, 2),
    (1, 260, 2, 2),
    (1, 1, 12, 4),
    (2, 6, 6, 3),
]
_LARGE_INPUTS = [
    (1, 96, 96, 32),
    (1, 300, 300, 2),
    (2, 40, 40, 48),
    (1, 1, 70_000, 2),
    (1, 2, 2, 70_000),
]
_ON_LARGE = [layout, layout, shuffle, shuffle, reduction, convolution, elementwise, argmax]
_MOST_ELEMENTS = 20_000  # Vela's time grows with them


def random_network(seed: int) -> str:
    random = Random(seed)
    usual = (1, random.randint(1, 14), random.randint(1, 14), random.choice([1, 3, 8]))
    shape = usual if random.random() < 0.7 else random.choice(_INPUTS)
    element = random.choice(["i8"] * 4 + ["i16"])
    if random.random() < 0.1:
        net = Network(random, random.choice(_LARGE_INPUTS), element)
        random.choice(_ON_LARGE)(net)
        return net.text()
    net = Network(random, shape, element)
    for layer in random.choices(list(_LAYERS), list(_LAYERS.values()), k=random.randint(1, 6)):
        if prod(net.shape) <= _MOST_ELEMENTS:
            layer(net)
    return net.text()


def mobilenet(width: float, resolution: int) -> str:
    """MobileNet v1 in int8, with random weights."""
    net = Network(Random(0), [1, resolution, resolution, 3])

    def block(name: str, kernel: int, stride: int, depth: int) -> None:
        size, channels = net.shape[1] // stride, net.shape[3]
        shape = [depth, kernel, kernel, channels] if name == "conv2d" else [3, 3, channels, 1]
        weight = net.constant(f'"0x{net.random.randbytes(prod(shape)).hex()}"', shape, "i8")
        pad = [kernel // 2 * (stride == 1), kernel // 2] * 2
        window = f"pad = {array(pad)}, stride = {array([stride] * 2)}, dilation = {array([1, 1])}"
        operands = [weight, net.constant(1, [depth], "i32"), net.zero(), net.zero()]
        net.apply(name, operands, f"acc_type = i32, {window}", [1, size, size, depth], "i32")
        net.rescale("i8")
        net.apply("clamp", [], "min_val = 0 : i8, max_val = 127 : i8")

    block("conv2d", 3, 2, int(32 * width))
    depths = [64, 128, 128, 256, 256, *[512] * 6, 1024, 1024]
    for before, depth in zip([64, *depths], depths, strict=False):
        block("depthwise_conv2d", 3, depth // before, net.shape[3])
        block("conv2d", 1, 1, int(depth * width))
    return net.text()
