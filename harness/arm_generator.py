"""Run Arm's conformance generator under a seed, and compare our verdicts with its labels."""

from __future__ import annotations

import json
import logging
import multiprocessing
import random
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from tosa_tools.generator import tosa_verif_build_tests as arm

from tosa_conformance import TosaValidationOptions, validate
from tosa_conformance.dialect import spec

from .peers import DATA_GENERATOR

VERSIONS = {"1.1.0-draft": "1.1.draft", "1.0.2": "1.0"}

_GATES = ("profile-required", "extension-required")

# Tests that the generator calls sound and the specification does not, by their name and our error.
WRONG_LABELS = {
    "round on i64 needs PRO-INT": r"arithmetic_right_shift_.*round = true needs",
    "ROW_GATHER on i16 needs EXT-INT16": r"row_gather_\d.*_i16_.*needs the extension int16",
    "GATHER and SCATTER on i1 came with 1.1": r"(gather|scatter)_.*_b_.*i1 needs TOSA 1.1",
}


def generate(
    version: str, seed: int, samples: int, folder: Path, only: list[str]
) -> Iterator[tuple[str, Path | None]]:
    """A sample of each operator's sound and faulty tests, as (operator, description file).

    The file is None where the generator trips over a test of its own.
    """
    arguments = arm.parseArgs(
        [
            *("--generate-lib-path", str(DATA_GENERATOR), "--tosa-version", version),
            *("--seed", str(seed), "--extension", *_extensions(version)),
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
        # Arm's own configuration does the same: the option garbles the inputs of regions.
        arguments.random_const_inputs = operator not in ("cond_if", "while_loop")
        for kind in ("positive", "negative"):
            tests = arm.TosaTestSelectList(generator.TOSA_OP_LIST)
            for test in generator.genOpTestList(key, [None], None, None, testType=kind):
                tests.add(arm.TosaTestSelect(test))
            offered = list(tests.all(arguments.profile, arguments.extension))
            for test in sampler.sample(offered, min(samples, len(offered))):
                try:
                    generator.serializeTest(test.testArgs)
                except Exception:  # which errors it raises depends on the seed
                    yield operator, None
                    continue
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
    if operator == "dim" or (operator.endswith("_shape") and operator != "const_shape"):
        extensions.append("shape")  # the generator leaves out the extension that adds them
    for profile in needs["profiles_supported"]:
        options = TosaValidationOptions(
            specification_version=VERSIONS[version],
            profiles=profile.removeprefix("tosa-"),
            extensions=[name for name in extensions if name != "ext-argmin"],  # MLIR has none
            strict_op_spec_alignment=True,
        )
        errors = validate(path.with_name(description["tosa_file"]), options).errors
        # A test's requirements are its operator's, not those of the constants and loops around it.
        errors = [e for e in errors if e.op_name == f"tosa.{operator}" or e.rule not in _GATES]
        if errors and not is_faulty:
            return is_faulty, f"refused on {profile}: {errors[0].op_name}: {errors[0].message}"
        if is_faulty and f"tosa.{operator}" not in {error.op_name for error in errors}:
            return is_faulty, f"no error on tosa.{operator}"
    return is_faulty, None


def _count_verdicts(version: str, seed: int, samples: int, operators: list[str]) -> Counter[str]:
    logging.disable(logging.ERROR)  # the generator logs each test that it decides to drop
    counts: Counter[str] = Counter(wrong=0)
    with tempfile.TemporaryDirectory() as folder:
        tests = generate(version, seed, samples, Path(folder), operators)
        for operator, path in tests:
            if path is None:
                counts["not written by the generator"] += 1
                continue
            is_faulty, difference = disagreement(operator, path, version)
            counts["faulty" if is_faulty else "sound"] += 1
            if difference:
                line = f"{path.parent.name}: {difference}"
                why = next(
                    (why for why, form in WRONG_LABELS.items() if re.match(form, line)), None
                )
                counts[f"mislabelled, as {why}" if why else "wrong"] += 1
                if not why:
                    print(version, line, flush=True)
    return counts


def verdict_counts(version: str, seed: int, samples: int, operators: list[str]) -> Counter[str]:
    # The generator rewrites its class-level tables for a version, so each gets a new process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_count_verdicts, version, seed, samples, operators).result()
