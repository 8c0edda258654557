"""Fuzz a reader with atheris. Every input must end in a report or in TosaInputError.

python -m benchmarks.fuzz text|flatbuffer [libFuzzer flags, such as -max_total_time=600]
"""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["tosa_conformance"]):
    import tosa_conformance.formats.flatbuffer.document  # noqa: F401  (or it would load uninstrumented)
    from tosa_conformance import TosaInputError, TosaValidationOptions, inference, spec, validate
    from tosa_conformance.reference.explanations import examples

from .differential.flatbuffer import to_flatbuffer
from .differential.sound import sound_case

TARGETS = [
    TosaValidationOptions(validate_function_signature=True),
    inference.largest_target(),
]
SAMPLES = Path(__file__).parent.parent / "tests" / "samples"


def seeds(reader: str) -> Iterator[bytes]:
    cases = [
        sound_case(name, Random(seed)) for name in sorted(spec.operator_names()) for seed in (1, 2)
    ]
    if reader == "flatbuffer":
        yield from map(to_flatbuffer, cases)
        return
    yield from (case.text().encode() for case in cases)
    yield from (example.text.encode() for pair in examples().values() for example in pair)
    yield from (path.read_bytes() for path in SAMPLES.glob("*.mlir"))


def try_input(data: bytes) -> None:
    if not data.startswith(b"ML\xefR"):  # bytecode is decoded by a host, not by us
        with suppress(TosaInputError):
            report = validate(data, TARGETS[len(data) % 2])
            str(report)
            json.dumps(report.to_dict())


def main() -> None:
    reader, *flags = sys.argv[1:]
    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(seeds(reader)):
            Path(corpus, str(index)).write_bytes(seed)
        atheris.Setup([sys.argv[0], "-timeout=5", "-max_len=8192", *flags, corpus], try_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
