"""Compile every operator with every element type for llvm-cpu, and compare with the target `iree`.

It fails on a false pass, or if over 1% of the graphs are falsely refused.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from random import Random

from harness.differential.case import Case
from harness.differential.sound import sound_case
from tosa_conformance import TosaInputError, TosaValidationOptions, validate
from tosa_conformance.dialect import spec

ELEMENTS = ("i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "f8E4M3FN", "f8E5M2")
_WITHOUT_DATA = ("custom", "const_shape", "variable", "variable_read", "variable_write")
_TARGET = TosaValidationOptions.parse("iree")
_ATTEMPTS = 300  # at drawing each row of an operator


def cases_of(operator: str) -> Iterator[Case]:
    """One for each row of 1.0, and the plainest row with each other element type."""
    by_types: dict[tuple[str, ...], Case] = {}
    for seed in range(_ATTEMPTS):
        case = sound_case(operator, Random(seed))
        if case.options.specification_version == "1.0" and not _may_be_folded(case):
            by_types.setdefault(_types_of(case), case)
    taken = [types for types, case in by_types.items() if validate(case.text(), _TARGET).ok]
    plainest = min(taken, key=lambda each: (len(set(each)), "f32" not in each, each))
    for element in ELEMENTS:
        case = _retyped(by_types[plainest], element)
        with suppress(TosaInputError):  # as where a constant does not fit the type
            validate(case.text())
            by_types.setdefault(_types_of(case), case)
    yield from by_types.values()


def _may_be_folded(case: Case) -> bool:
    """IREE drops an operation that does nothing before it looks at its types."""
    if all(each.size == 1 for each in case.results):
        return True
    is_moving = case.operator in ("concat", "pad", "slice", "tile", "reshape", "transpose")
    shape = next((each.shape for each in case.operands.values()), ())
    if case.operator == "reverse" or case.operator.startswith("reduce_"):
        return shape[int(case.attributes["axis"])] == 1
    return is_moving and shape == case.results[0].shape


def _types_of(case: Case) -> tuple[str, ...]:
    tensors = [*case.operands.values(), *case.results]
    return *(each.element for each in tensors), case.attributes.get("acc_type", "")


def _retyped(model: Case, element: str) -> Case:
    case = deepcopy(model)
    data = [each for name, each in case.operands.items() if name not in ("indices", "shift")]
    old = next(
        (each.element for each in data[case.operator == "select" :]), case.results[0].element
    )
    inside = (tensor for region in case.regions for tensors in region for tensor in tensors)
    for tensor in (*data[case.operator == "select" :], *case.results, *inside):
        tensor.element = element if tensor.element == old else tensor.element
    if "acc_type" in case.attributes:
        case.attributes["acc_type"] = "i32" if element.startswith("i") else "f32"
    return case


def compiles(graph: str) -> bool:
    command = [Path(sys.executable).with_name("iree-compile"), "-", "-o", "-"]
    command += ["--iree-hal-target-backends=llvm-cpu", "--mlir-disable-threading"]
    return subprocess.run(command, input=graph.encode(), capture_output=True).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="keeps IREE's verdicts between runs")
    cache = parser.parse_args().cache
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    names = (name for name in sorted(spec.operator_names()) if spec.operator(name).since == "1.0")
    cases = [case for name in names if name not in _WITHOUT_DATA for case in cases_of(name)]
    unknown = [graph for case in cases if (graph := case.text()) not in known]
    with ThreadPoolExecutor(2) as pool:
        known |= zip(unknown, pool.map(compiles, unknown), strict=True)
    if cache:
        cache.write_text(json.dumps(known))

    wrong = {True: 0, False: 0}
    for case in cases:
        report = validate(case.text(), _TARGET)
        if report.ok != known[case.text()]:
            wrong[report.ok] += 1
            verdict = "false pass" if report.ok else f"false refusal, {report.errors[0].rule}"
            print(f"{case.operator} {' '.join(dict.fromkeys(_types_of(case)))}: {verdict}")
    print(f"{len(cases)} graphs: {wrong[True]} false passes, {wrong[False]} false refusals")
    return int(wrong[True] > 0 or wrong[False] > len(cases) / 100)


if __name__ == "__main__":
    sys.exit(main())
