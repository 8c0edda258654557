"""The files that the speed benchmark runs on. Each is built once and kept in a folder."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from random import Random

from .graphs import chain, op

NETWORKS = ("resnet50", "bert_base")
MOBILENETS = {"mobilenet_0.25_96": (0.25, 96), "mobilenet_1.0_224": (1.0, 224)}


def lower_networks(folder: Path) -> None:
    """For each network: bytecode and generic text with weights, and generic text without."""
    import torch
    from torch_mlir import fx

    from . import networks

    torch.manual_seed(0)
    for name in NETWORKS:
        model, example = getattr(networks, name)()
        module = fx.export_and_import(model, example, output_type="tosa").operation
        with open(folder / f"{name}.mlirbc", "wb") as file:
            module.write_bytecode(file)
        with open(folder / f"{name}.mlir", "wb") as file:
            module.print(file=file, binary=True, print_generic_op_form=True)
        light = module.get_asm(
            print_generic_op_form=True, large_elements_limit=16, large_resource_limit=0
        )
        (folder / f"{name}.light.mlir").write_text(light, encoding="utf-8")


def repeated(folder: Path, operations: int, *, failing: bool = False) -> Path:
    """Copies of ResNet-50's function, in which every weight has a name of its own."""
    text = (folder / "resnet50.light.mlir").read_text(encoding="utf-8")
    function = text[text.index('  "func.func"') : text.rindex("}) : () -> ()")]
    if failing:
        function = re.sub(r"0x[0-9A-F]{8}\b", "0.0", function).replace("f32", "f64")
    copies = (
        function.replace('"main"', f'"main{index}"').replace("resource<", f"resource<w{index}_")
        for index in range(round(operations / function.count('"tosa.')))
    )
    path = folder / f"repeated_{operations}{'_failing' * failing}.mlir"
    path.write_text("".join(copies), encoding="utf-8")
    return path


def all_failing(folder: Path, operations: int) -> Path:
    """A chain with one finding for each operation."""
    step = '  %v{} = "tosa.sin"(%v{}) : (tensor<1x8xf64>) -> tensor<1x8xf64>\n'
    steps = (step.format(index + 1, index) for index in range(operations))
    with (path := folder / f"failing_{operations}.mlir").open("w") as file:
        file.writelines(["func.func @main(%v0: tensor<1x8xf64>) {\n", *steps, "  return\n}\n"])
    return path


def one_operation(folder: Path) -> Path:
    (path := folder / "one_operation.mlir").write_text(op("abs", ["4xf32"], "4xf32"))
    return path


def all_different(folder: Path, operations: int) -> Path:
    """A chain of slices in which no two operations have the same types."""
    lines = [f"func.func @main(%v0: tensor<{operations}xf32>) {{"]
    shape = '"tosa.const_shape"() <{{values = dense<{}> : tensor<1xindex>}}> : () -> !tosa.shape<1>'
    lines.append(f"  %start = {shape.format(0)}")
    for index in range(operations // 2):
        before, after = operations - index, operations - index - 1
        lines.append(f"  %size{index} = {shape.format(after)}")
        lines.append(
            f'  %v{index + 1} = "tosa.slice"(%v{index}, %start, %size{index})'
            f" : (tensor<{before}xf32>, !tosa.shape<1>, !tosa.shape<1>) -> tensor<{after}xf32>"
        )
    path = folder / f"different_{operations}.mlir"
    path.write_text("\n".join([*lines, "  return", "}", ""]), encoding="utf-8")
    return path


def in_need_of_repair(folder: Path, operations: int) -> Path:
    """One long function, in which every block of ten operations needs four different fixes."""
    single, double, byte = (f"tensor<4x8x{element}>" for element in ("f32", "f64", "i8"))
    high = "tensor<1x1x1x1x2x2x8xf32>"

    def constant(name: str, values: str, type: str, result: str = "") -> str:
        operator = "const_shape" if result else "const"
        data = f"values = dense<{values}> : {type}"
        return f'%{name} = "tosa.{operator}"() <{{{data}}}> : () -> {result or type}'

    lines = [
        f"func.func @main(%v0: {single}) -> {single} {{",
        constant("two", "2.0", "tensor<1x1xf32>"),
        constant("up", "[1, 1, 1, 1, 2, 2, 8]", "tensor<7xindex>", "!tosa.shape<7>"),
        constant("down", "[4, 8]", "tensor<2xindex>", "!tosa.shape<2>"),
    ]
    steps = [
        ("cast", "{0}", [single], double),
        ("tanh", "{0}", [double], double),
        ("cast", "{0}", [double], single),
        ("pow", "{0}, %two", [single, "tensor<1x1xf32>"], single),
        ("reshape", "{0}, %up", [single, "!tosa.shape<7>"], high),
        ("exp", "{0}", [high], high),
        ("reshape", "{0}, %down", [high, "!tosa.shape<2>"], single),
        ("cast", "{0}", [single], byte),
        ("add", "{0}, {0}", [byte, byte], byte),
        ("cast", "{0}", [byte], single),
    ]
    for index in range(operations):
        name, operands, types, result = steps[index % len(steps)]
        used = operands.format(f"%v{index}")
        lines.append(f'%v{index + 1} = "tosa.{name}"({used}) : ({", ".join(types)}) -> {result}')
    path = folder / f"mendable_{operations}.mlir"
    path.write_text(
        "\n".join([*lines, f"return %v{operations} : {single}", "}", ""]), encoding="utf-8"
    )
    return path


def serialize_graphs(folder: Path) -> None:
    """The .tosa files, and the text of one of them."""
    from .layers import Network, mobilenet
    from .reference_model import serialized

    for name, size in MOBILENETS.items():
        (folder / f"{name}.tosa").write_bytes(serialized(mobilenet(*size)))

    net = Network(Random(0), [1, 8, 8, 4], "i32")
    for name in ("add", "maximum", "sub", "minimum") * 10_000:
        net.apply(name, ["%x"])
    (folder / "chain.mlir").write_text(net.text())
    (folder / "chain.tosa").write_bytes(serialized(net.text()))


def serialize_resnet(folder: Path) -> None:
    """Repaired, as the reference model runs only what conforms."""
    from tosa_conformance import repair

    from .reference_model import serialized

    text = repair(folder / "resnet50.mlir").module.decode()
    (folder / "resnet50.tosa").write_bytes(serialized(text))


def row_against_column(folder: Path) -> Path:
    data = "".join(number.to_bytes(8, "little").hex() for number in range(4096))
    row, column = "tensor<1x4096xi64>", "tensor<4096x1xi64>"
    lines = [
        "func.func @main() {",
        f'%a = "tosa.const"() <{{values = dense<"0x{data}"> : {column}}}> : () -> {column}',
        f'%b = "tosa.const"() <{{values = dense<"0x{data}"> : {row}}}> : () -> {row}',
        f'%c = "tosa.sub"(%a, %b) : ({column}, {row}) -> tensor<4096x4096xi64>',
        "return }",
    ]
    (path := folder / "row_against_column.mlir").write_text("\n".join(lines))
    return path


def heavy_bytecode(folder: Path) -> None:
    """190 MB of weights, in 19 resources."""
    from torch_mlir import ir

    type, data = "tensor<2500000xf32>", "04000000" + "0000803F" * 2_500_000
    constant = '%{0} = "tosa.const"() <{{values = dense_resource<w{0}> : {1}}}> : () -> {1}\n'
    body = "".join(constant.format(index, type) for index in range(19))
    resources = ", ".join(f'w{index}: "0x{data}"' for index in range(19))
    text = f"func.func @main() {{ {body} return }}"
    text += f"{{-# dialect_resources: {{ builtin: {{ {resources} }} }} #-}}"
    with open(folder / "weights.mlirbc", "wb") as file:
        ir.Module.parse(text, ir.Context()).operation.write_bytecode(file)


def calling_functions(folder: Path, count: int) -> Path:
    """Each computes in i64, and calls the next."""
    type = "tensor<4xi64>"
    functions = []
    for index in range(count):
        head = "@main" if index == 0 else f"private @f{index}"
        onward = f"call @f{index + 1}(%y)" if index + 1 < count else '"tosa.bitwise_not"(%y)'
        functions.append(
            f"func.func {head}(%x: {type}) -> {type} {{\n"
            f'  %y = "tosa.maximum"(%x, %x) : ({type}, {type}) -> {type}\n'
            f"  %z = {onward} : ({type}) -> {type}\n  return %z : {type}\n}}\n"
        )
    (path := folder / f"calls_{count}.mlir").write_text("".join(functions))
    return path


def chunks_with_resources(folder: Path, count: int) -> Path:
    type = "tensor<2xf64>"
    chunk = (
        f"func.func @main(%x: {type}) -> {type} {{\n"
        f'  %w = "tosa.const"() <{{values = dense_resource<w> : {type}}}> : () -> {type}\n'
        f'  %y = "tosa.maximum"(%x, %w) : ({type}, {type}) -> {type}\n  return %y : {type}\n}}\n'
        f'{{-# dialect_resources: {{ builtin: {{ w: "0x08000000{"0" * 32}" }} }} #-}}\n'
    )
    (path := folder / f"chunks_{count}.mlir").write_text("// -----\n".join([chunk] * count))
    return path


def nested_regions(folder: Path, depth: int) -> Path:
    """Each branch has ten operations on a value from outside them all."""
    type = "tensor<4xf32>"
    work = "".join(f'%w{{0}}_{n} = "tosa.abs"(%x) : ({type}) -> {type}\n' for n in range(10))
    opening = "".join(
        work.format(level) + f'%y{level} = "tosa.cond_if"(%c) ({{\n' for level in range(depth)
    )
    closing = "".join(
        f"tosa.yield {f'%y{level + 1}' if level + 1 < depth else '%x'} : {type}\n"
        f"}}, {{ tosa.yield %x : {type} }}) : (tensor<i1>) -> {type}\n"
        for level in reversed(range(depth))
    )
    target = (
        "#tosa.target_env<level = none, profiles = [pro_int, pro_fp], extensions = [controlflow]>"
    )
    (path := folder / f"regions_{depth}.mlir").write_text(
        f"module attributes {{tosa.target_env = {target}}} {{\n"
        f"func.func @main(%c: tensor<i1>, %x: {type}) -> {type} {{\n"
        f"{opening}{closing}return %y0 : {type}\n}}\n}}\n"
    )
    return path


def _window(kernel: list[int], pad: list[int]) -> str:
    lists = {"kernel": kernel, "stride": [1, 1], "pad": pad}
    return ", ".join(f"{name} = array<i64: {str(each)[1:-1]}>" for name, each in lists.items())


def padded_average(folder: Path) -> Path:
    """A kernel above level 8k, over 81 million positions."""
    image, zero = "tensor<1x9000x9000x1xf32>", "tensor<1xf32>"
    window = _window([8193, 1], [4096, 4096, 0, 0])
    (path := folder / "padded_average.mlir").write_text(
        f"func.func @main(%x: {image}) -> {image} {{\n"
        f'%z = "tosa.const"() <{{values = dense<0.0> : {zero}}}> : () -> {zero}\n'
        f"%y = tosa.avg_pool2d %x, %z, %z {{acc_type = f32, {window}}}"
        f" : ({image}, {zero}, {zero}) -> {image}\nreturn %y : {image} }}"
    )
    return path


def pooled_constant(folder: Path, element: str) -> Path:
    """Eight pools of a splat with four million elements."""
    image, zero = f"tensor<1x2048x2048x1x{element}>", f"tensor<1x{element}>"
    number, nothing, sums = ("1", "0", "i32") if element == "i8" else ("1.0", "0.0", "f32")
    window = _window([1, 1], [0] * 4)
    lines = [
        f"func.func @main() -> {image} {{",
        f'%v0 = "tosa.const"() <{{values = dense<{number}> : {image}}}> : () -> {image}',
        f'%z = "tosa.const"() <{{values = dense<{nothing}> : {zero}}}> : () -> {zero}',
    ]
    for index in range(8):
        pool = f"tosa.avg_pool2d %v{index}, %z, %z {{acc_type = {sums}, {window}}}"
        lines.append(f"%v{index + 1} = {pool} : ({image}, {zero}, {zero}) -> {image}")
    (path := folder / f"pooled_{element}.mlir").write_text(
        "\n".join([*lines, f"return %v8 : {image} }}"])
    )
    return path


def agreeing_pair(folder: Path) -> Path:
    """x * (y + 3) beside x * y + x * 3, whose results differ by rounding."""
    type, shift, path = "4x8xf32", "1xi8=0", folder / "distributed.mlir"
    three = f"{type}=3.0"
    path.write_text(chain([type] * 2, ("add", [1, three], type), ("mul", [0, -1, shift], type)))
    products = [("mul", [0, factor, shift], type) for factor in (1, three)]
    other = chain([type] * 2, *products, ("add", [2, 3], type))
    path.with_suffix(".other.mlir").write_text(other)
    return path


def changed_resnets(path: Path) -> Iterator[tuple[str, Path]]:
    """One after another, in the file beside the network's."""
    text, other = path.read_text(), path.with_suffix(".other.mlir")
    for what, old, new in [
        ("its last sum made a difference", '"tosa.add"', '"tosa.sub"'),
        ("its last ReLU made a ReLU6", "max_val = 3.40282347E+38", "max_val = 6.0"),
    ]:
        head, found, tail = text.rpartition(old)
        assert found
        other.write_text(head + new + tail)
        yield what, other
