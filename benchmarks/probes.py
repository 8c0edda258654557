"""Single measurements. Each runs in a process of its own, so that it times a first call."""

from __future__ import annotations

import json
import re
import sys
import time
from pathlib import Path

from tosa_conformance import TosaValidationOptions, validate

STRICT = TosaValidationOptions(strict_op_spec_alignment=True)
UPSTREAM = (
    "builtin.module(tosa-attach-target{profiles=pro_int,pro_fp},"
    "tosa-validate{strict-op-spec-alignment})"
)


def _peak_megabytes() -> float:
    """From Linux, as getrusage would start from the parent's peak."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def live(path: Path) -> list[float]:
    """Seconds for us and for torch-mlir's pass on a live module."""
    from torch_mlir import ir, passmanager

    with ir.Context() as context:
        context.emit_error_diagnostics = False
        module = ir.Module.parse(path.read_bytes())
        passes = passmanager.PassManager.parse(UPSTREAM)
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


def text(path: Path) -> list[float]:
    """Seconds and megabytes that one call and its default output take, without start-up."""
    before, start = _peak_megabytes(), time.perf_counter()
    str(validate(path, STRICT))
    return [time.perf_counter() - start, _peak_megabytes() - before]


if __name__ == "__main__":
    print(json.dumps({"live": live, "text": text}[sys.argv[1]](Path(sys.argv[2]))))
