"""Run Arm's conformance generator under a seed, and compare our verdicts with its labels."""

from __future__ import annotations

import argparse
import json
import logging
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tosa_tools.generator import tosa_verif_build_tests as arm

from tosa_conformance import TosaValidationOptions, spec, validate

from .peers import DATA_GENERATOR

VERSIONS = {"1.1.0-draft": "1.1.draft", "1.0.2": "1.0"}


def generate(
    version: str, seed: int, samples: int, folder: Path, only: list[str]
) -> Iterator[tuple[str, Path]]:
    """A sample of each operator's sound and faulty tests, as (operator, description file)."""
    arguments = arm.parseArgs(
        [
            *("--generate-lib-path", str(DATA_GENERATOR), "--tosa-version", version),
            *("--seed", str(seed), "--random-const-inputs", "--extension", *_extensions(version)),
            *("--tensor-dim-range", "1,16", "-o", str(folder)),
        ]
    )
    generator = arm.TosaTestGen(arguments, arm._get_tosa_version(version))
    sampler = random.Random(seed)
    for key in list(generator.TOSA_OP_LIST):
        operator = generator.getOperatorNameStr(key)
        is_newer = spec.operator(operator).since > VERSIONS[version]  # offered all the same
        if is_newer or (only and operator not in only):
            continue
        for kind in ("positive", "negative"):
            tests = arm.TosaTestSelectList(generator.TOSA_OP_LIST)
            for test in generator.genOpTestList(key, [None], None, None, testType=kind):
                tests.add(arm.TosaTestSelect(test))
            offered = list(tests.all(arguments.profile, arguments.extension))
            for test in sampler.sample(offered, min(samples, len(offered))):
                try:
                    generator.serializeTest(test.testArgs)
                except RuntimeError as error:
                    print(f"the generator could not build a test of {operator}: {error}")
                for description in list(folder.glob("*/*/desc.json")):
                    yield operator, description
                    for file in description.parent.iterdir():
                        file.unlink()
                    description.parent.rmdir()


def _extensions(version: str) -> list[str]:
    """Told "all", the generator mixes the draft's extensions into tests for 1.0."""
    released = [name for name, each in spec.extensions().items() if each.since == "1.0"]
    return [f"tosa-ext-{name}" for name in released] if version == "1.0.2" else ["all"]


def disagreement(operator: str, path: Path, version: str) -> tuple[bool, str | None]:
    """Whether the test is meant to fail, and how our verdict differs from that."""
    description: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    needs, is_faulty = description["test_requirements"], description["expected_failure"]
    extensions = [name.removeprefix("tosa-") for name in needs.get("extensions_required", ())]
    for profile in needs["profiles_supported"]:
        options = TosaValidationOptions(
            specification_version=VERSIONS[version],
            profiles=profile.removeprefix("tosa-"),
            extensions=[name for name in extensions if name != "ext-argmin"],  # MLIR has none
            strict_op_spec_alignment=True,
        )
        if profile == "tosa-pro-fp" and "_i64_roundTrue" in path.parent.name:
            continue  # the label is wrong: the draft's pseudocode wants PRO-INT for `round`
        errors = validate(path.with_name(description["tosa_file"]), options).errors
        if errors and not is_faulty:
            return is_faulty, f"refused on {profile}: {errors[0].op_name}: {errors[0].message}"
        if is_faulty and f"tosa.{operator}" not in {error.op_name for error in errors}:
            return is_faulty, f"no error on tosa.{operator}"
    return is_faulty, None


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--samples", type=int, default=40, help="of each kind, for each operator")
    parser.add_argument("--operators", nargs="*", default=[])
    options = parser.parse_args(arguments)

    logging.disable(logging.ERROR)  # the generator logs each test that it decides to drop
    wrong = 0
    for version in VERSIONS:
        counts: Counter[str] = Counter()
        with tempfile.TemporaryDirectory() as folder:
            tests = generate(
                version, options.seed, options.samples, Path(folder), options.operators
            )
            for operator, path in tests:
                is_faulty, difference = disagreement(operator, path, version)
                counts["faulty" if is_faulty else "sound"] += 1
                if difference:
                    counts["wrong"] += 1
                    print(f"{version} {path.parent.name}: {difference}", flush=True)
        print(
            f"{version}: {counts['sound']} sound, {counts['faulty']} faulty, {counts['wrong']} wrong"
        )
        wrong += counts["wrong"] if counts else 1
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
