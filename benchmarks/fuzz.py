"""Fuzz a part of the package with atheris. Every input must end in a result or a clear error.

python -m benchmarks.fuzz SUBJECT [libFuzzer flags, such as -max_total_time=600]
"""

from __future__ import annotations

import json
import pkgutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["tosa_conformance"]):
    import tosa_conformance
    from tosa_conformance import TosaInputError, TosaValidationOptions, repair
    from tosa_conformance.api import inference
    from tosa_conformance.api.explanations import examples
    from tosa_conformance.dialect import spec
    from tosa_conformance.formats.outputs import FORMATS
    from tosa_conformance.interpreter.execution import RandomInputs
    from tosa_conformance.ir.messages import UsageError
    from tosa_conformance.validator.report.baseline import Baseline

    # What is imported on demand would load uninstrumented.
    for module in pkgutil.walk_packages(tosa_conformance.__path__, "tosa_conformance."):
        if module.name.split(".")[1] not in ("__main__", "adapters", "maintenance", "testing"):
            import_module(module.name)

from harness.differential.flatbuffer import to_flatbuffer
from harness.differential.sound import sound_case
from harness.layers import random_network
from harness.programs import program

ROOT = Path(__file__).parent.parent
TARGETS = [TosaValidationOptions(validate_function_signature=True), inference.largest_target()]
REPAIR_TARGETS = list(map(TosaValidationOptions.parse, ["TOSA-1.0+INT+FP+8k", "ethos-u55"]))
NETWORK = random_network(7)
CONFIGURATION = b"""target = "TOSA-1.0+INT+8k"\nexclude = ["old/*"]\nignore = "mul-shift"\njobs = 2
severity = { axis = "warning" }\n[[overrides]]\nfiles = "npu/**/*"\ntarget = "ethos-u55-128"
"""
_folder = tempfile.TemporaryDirectory()
SCRATCH = Path(_folder.name, "input.toml")


def _cases() -> list:
    names = sorted(spec.operator_names())
    return [sound_case(name, Random(seed)) for name in names for seed in (1, 2)]


def texts() -> Iterator[bytes]:
    yield from (case.text().encode() for case in _cases())
    yield from (example.text.encode() for pair in examples().values() for example in pair)
    yield from (path.read_bytes() for path in (ROOT / "tests" / "samples").glob("*.mlir"))


def flatbuffers() -> Iterator[bytes]:
    return map(to_flatbuffer, _cases())


def programs() -> Iterator[bytes]:
    for number, graph in enumerate(list(flatbuffers())[:8]):
        delegates = [("TOSABackend", graph, "TOSA-1.0+INT+u55"), ("VgfBackend", b"", "")]
        yield program(delegates, in_segments=number % 2 == 0)


def graphs_to_repair() -> Iterator[bytes]:
    for text in texts():
        yield from (text, text.replace(b"i32>", b"i64>").replace(b"f32>", b"f64>"))
    yield from flatbuffers()


def graphs_to_convert() -> Iterator[bytes]:
    yield from texts()
    yield from flatbuffers()
    yield from (random_network(seed).encode() for seed in range(20))


def old_graphs() -> Iterator[bytes]:
    text = (ROOT / "tests" / "samples" / "before_1_0.mlir").read_bytes()
    return iter(text.split(b"// -----\n"))


def devices() -> Iterator[bytes]:
    return (
        path.read_bytes() for path in (ROOT / "tosa_conformance/validator/devices").glob("*.toml")
    )


def baselines() -> Iterator[bytes]:
    yield (ROOT / "tests" / "samples" / "baseline_format_1.json").read_bytes()


def try_graph(data: bytes, options: TosaValidationOptions | None = None) -> None:
    with suppress(TosaInputError):
        report = tosa_conformance.validate(data, options or TARGETS[len(data) % 2])
        str(report)
        json.dumps(report.to_dict())


def try_program(data: bytes) -> None:
    with suppress(UsageError):
        try_graph(data, TosaValidationOptions.parse("auto"))


def try_repair(data: bytes) -> None:
    """What can be read can be repaired, and the result can be read again."""
    options = REPAIR_TARGETS[len(data) % 5 == 0]
    try:
        tosa_conformance.validate(data, options)
    except TosaInputError:
        return
    result = repair(data, options, safety="approximate")
    tosa_conformance.validate(result.module, options)
    str(result)


def try_run(data: bytes) -> None:
    with suppress(TosaInputError):
        str(tosa_conformance.run(data, RandomInputs()).report)


def try_convert(data: bytes) -> None:
    """What could be read can be read again when it is written."""
    try:
        tosa_conformance.validate(data)
    except TosaInputError:
        return
    for format in FORMATS:
        try:
            written = tosa_conformance.convert(data, format)
        except TosaInputError:
            continue
        tosa_conformance.validate(written)


def try_device(data: bytes) -> None:
    SCRATCH.write_bytes(data)
    with suppress(UsageError):
        report = tosa_conformance.validate(NETWORK, TosaValidationOptions(device=SCRATCH))
        stored = json.loads(json.dumps(report.to_dict()))
        assert type(report).from_dict(stored).options == report.options


def try_configuration(data: bytes) -> None:
    SCRATCH.write_bytes(data)
    with suppress(UsageError):
        TosaValidationOptions.from_config(SCRATCH, SCRATCH.with_name("npu") / "a.mlir")


def try_baseline(data: bytes) -> None:
    SCRATCH.write_bytes(data)
    with suppress(UsageError):
        baseline = Baseline(SCRATCH)
        sum(baseline.accepted(None).values())
        baseline.save()
        Baseline(SCRATCH)


SUBJECTS: dict[str, tuple[Callable[[], Iterator[bytes]], Callable[[bytes], None]]] = {
    "text": (texts, try_graph),
    "flatbuffer": (flatbuffers, try_graph),
    "pte": (programs, try_program),
    "repair": (graphs_to_repair, try_repair),
    "upgrade": (old_graphs, try_repair),
    "run": (graphs_to_convert, try_run),
    "convert": (graphs_to_convert, try_convert),
    "device": (devices, try_device),
    "configuration": (lambda: iter([CONFIGURATION]), try_configuration),
    "baseline": (baselines, try_baseline),
}


def main() -> None:
    subject, *flags = sys.argv[1:]
    seeds, try_input = SUBJECTS[subject]

    def unless_bytecode(data: bytes) -> None:
        if not data.startswith(b"ML\xefR"):  # that is decoded by a host, not by us
            try_input(data)

    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(seeds()):
            Path(corpus, str(index)).write_bytes(seed)
        atheris.Setup(
            [sys.argv[0], "-timeout=20", "-max_len=8192", *flags, corpus], unless_bytecode
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
