"""The files that the speed benchmark runs on. Each is built once and kept in a folder."""

from __future__ import annotations

import re
from pathlib import Path

NETWORKS = ("resnet50", "bert_base")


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
