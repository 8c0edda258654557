"""Single measurements. Each runs in a process of its own, so that it times a first call."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from importlib import import_module
from pathlib import Path
from timeit import repeat

from tosa_conformance import TosaValidationOptions, repair, validate

STRICT = TosaValidationOptions(strict_op_spec_alignment=True)
UPSTREAM = (
    "builtin.module(tosa-attach-target{profiles=pro_int,pro_fp},"
    "tosa-validate{strict-op-spec-alignment})"
)
_OPTIONS = "{aggressive-rewrite=true convert-function-boundaries=true}"
NARROWING = (
    f"builtin.module(func.func(tosa-arith-const-to-tosa-const,tosa-narrow-f64-to-f32{_OPTIONS},"
    f"tosa-narrow-i64-to-i32{_OPTIONS},canonicalize))"
)
SMALL_FAILING = Path(__file__).parent.parent / "examples" / "failing.mlir"


def _peak_megabytes() -> float:
    """From Linux, as getrusage would start from the parent's peak."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def live(path: Path) -> list[float]:
    """Seconds for us and for torch-mlir's pass on a live module, after both on a tiny one."""
    return _live(path, SMALL_FAILING.with_name("conforming.mlir"))


def live_again(path: Path) -> list[float]:
    """The same, after both on another copy of the module."""
    return _live(path, path)


def _live(path: Path, earlier_path: Path) -> list[float]:
    from torch_mlir import ir, passmanager

    with ir.Context() as context:
        context.emit_error_diagnostics = False
        module, earlier = (ir.Module.parse(each.read_bytes()) for each in (path, earlier_path))
        passes = passmanager.PassManager.parse(UPSTREAM)
        validate(earlier, STRICT)
        passes.run(earlier.operation)
        start = time.perf_counter()
        ours = validate(module, STRICT).ok
        middle = time.perf_counter()
        try:
            passes.run(module.operation)
            theirs = True
        except ir.MLIRError:
            theirs = False
        end = time.perf_counter()
    if ours != theirs:
        raise SystemExit(f"the verdicts on {path} differ")
    return [middle - start, end - middle]


def live_after_lowering(path: Path) -> list[float]:
    """With the modules that a lowering has imported, and that a first finding would import."""
    for name in (
        "hashlib",
        "torch_mlir.dialects.builtin",
        "tosa_conformance.validator.report.assemble",
    ):
        import_module(name)
    return live(path)


def text(path: Path) -> list[float]:
    """Seconds and megabytes that one call and its default output take, without start-up."""
    before, start = _peak_megabytes(), time.perf_counter()
    str(validate(path, STRICT))
    return [time.perf_counter() - start, _peak_megabytes() - before]


def live_repair(path: Path) -> list[float]:
    """Seconds, and the megabytes that the process grows by."""
    from torch_mlir import ir

    module = ir.Module.parse(path.read_bytes(), ir.Context())
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak of the parsing
    before, start = _peak_megabytes(), time.perf_counter()
    repair(module).report.raise_for_errors()
    return [time.perf_counter() - start, _peak_megabytes() - before]


def text_repair(path: Path) -> list[float]:
    repair(SMALL_FAILING)  # so that the imports do not count
    before, start = _peak_megabytes(), time.perf_counter()
    repair(path).report.raise_for_errors()
    return [time.perf_counter() - start, _peak_megabytes() - before]


def run_beside_reference(path: Path) -> list[float]:
    """Seconds for us and for the reference model, on the bytes of a .tosa file and one thread."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    import numpy

    from harness.reference_model import tosa_reference_model
    from tosa_conformance import run

    data, inputs = path.read_bytes(), _drawn_inputs(path)
    start = time.perf_counter()
    (ours,) = run(data, inputs).outputs
    middle = time.perf_counter()
    (theirs,), _ = tosa_reference_model.run(data, inputs)
    end = time.perf_counter()
    slack = 1e-4 * abs(ours).max() if ours.dtype.kind == "f" else 0
    numpy.testing.assert_allclose(ours.ravel(), theirs.ravel(), 0, slack)
    return [middle - start, end - middle]


def run_memory(path: Path) -> list[float]:
    """Seconds, and the megabytes that the process grows by. Bytecode is run as a live module."""
    from tosa_conformance import run

    inputs, module = _drawn_inputs(path.with_suffix(".mlir")), path
    if path.suffix == ".mlirbc":
        from torch_mlir import ir

        module = ir.Module.parse(path.read_bytes(), ir.Context())
    Path("/proc/self/clear_refs").write_text("5")
    before, start = _peak_megabytes(), time.perf_counter()
    run(module, inputs).report.raise_for_errors()
    return [time.perf_counter() - start, _peak_megabytes() - before]


def heaviest_kernel(word: Path) -> list[float]:
    """Seconds and resident megabytes of the worst kernel with this word in its name, on 64 MB."""
    from harness.heavy_kernels import heavy_kernels
    from tosa_conformance import run

    costs = []
    for name, graph in heavy_kernels(64 << 20):
        if word.name in name.split():
            inputs = _drawn_inputs(graph)
            Path("/proc/self/clear_refs").write_text("5")
            start = time.perf_counter()
            assert run(graph, inputs).outputs
            costs.append([time.perf_counter() - start, _peak_megabytes()])
    return max(costs, key=lambda cost: cost[1])


def compare_beside_run(path: Path) -> list[float]:
    """Seconds to compare a graph with the file beside it, and to run it once."""
    from tosa_conformance import compare, run

    inputs, other = _drawn_inputs(path), path.with_suffix(".other.mlir")
    run(path, inputs)  # so that the imports do not count
    compare(SMALL_FAILING, SMALL_FAILING)
    times = 20 if path.stat().st_size < 10_000 else 1
    ours = min(repeat(lambda: compare(path, other), number=1, repeat=times))
    return [ours, min(repeat(lambda: run(path, inputs), number=1, repeat=times))]


def _drawn_inputs(path: Path | str) -> list[object]:
    from tosa_conformance.formats import opened
    from tosa_conformance.interpreter.sampling import draw_inputs
    from tosa_conformance.ir.graph import entry_function

    with opened(path) as document:
        graph = document.graph()
        return draw_inputs(graph, entry_function(graph))


def upstream_repair(path: Path) -> list[float]:
    """torch-mlir's parse, narrowing passes and print. It is measured as a whole process."""
    from torch_mlir import ir, passmanager

    with ir.Context():
        module = ir.Module.parseFile(str(path))
        passmanager.PassManager.parse(NARROWING).run(module.operation)
        with path.with_suffix(".fixed").open("wb") as file:
            module.operation.print(file=file, binary=True)
    return []


def by_function(count: Path) -> list[float]:
    """Seconds for a live module of this many functions, one at a time."""
    from torch_mlir import ir

    function = SMALL_FAILING.read_text()
    text = "".join(function.replace("@main", f"@f{index}") for index in range(int(count.name)))
    module = ir.Module.parse(text, ir.Context())
    validate(module.body.operations[0])  # so that the imports do not count
    start = time.perf_counter()
    for operation in module.body.operations:
        validate(operation)
    return [time.perf_counter() - start]


def shared_locations(depth: Path) -> list[float]:
    """Seconds for a live module whose locations share their parts, and for the same as text."""
    from torch_mlir import ir

    aliases = ['#l0 = loc("model.py":7:1)']
    aliases += [f"#l{n + 1} = loc(callsite(#l{n} at #l{n}))" for n in range(int(depth.name))]
    body = f"%y = tosa.sin %x : (tensor<f64>) -> tensor<f64> loc(#l{depth.name})"
    text = "\n".join([*aliases, f"func.func @main(%x: tensor<f64>) {{ {body} return }}"])
    seconds = []
    for module in (ir.Module.parse(text, ir.Context()), text):
        str(validate(module))
        seconds.append(min(repeat(lambda given=module: str(validate(given)), number=1)))
    return seconds


PROBES = {
    each.__name__: each
    for each in (
        *(live, live_again, live_after_lowering, text, by_function, shared_locations),
        *(live_repair, text_repair, upstream_repair, run_beside_reference, run_memory),
        *(compare_beside_run, heaviest_kernel),
    )
}

if __name__ == "__main__":
    print(json.dumps(PROBES[sys.argv[1]](Path(sys.argv[2]))))
