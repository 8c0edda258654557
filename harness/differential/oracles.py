"""The verdicts of upstream's pass and of Arm's reference model. None is acceptance."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from tosa_conformance.validator.options.strings import as_attach_options

from ..peers import REFERENCE_MODEL, TOSA_OPT
from .case import Case
from .flatbuffer import to_flatbuffer

_SECONDS = 10
NO_ANSWER = "no answer in time"


def ask_tosa_opt(case: Case) -> str | None:
    command = [
        TOSA_OPT,
        f"--tosa-attach-target={as_attach_options(case.options)}",
        "--tosa-validate=strict-op-spec-alignment validate-function-signature=false",
    ]
    run = subprocess.run(
        command, input=case.text(), capture_output=True, text=True, timeout=_SECONDS
    )
    if run.returncode < 0:
        return "crash"
    return run.stderr.partition("error: ")[2].partition("\n")[0] if run.returncode else None


def ask_reference_model(case: Case) -> str | None:
    """It runs the graph, so it sees REQUIREs too. It knows no profiles, extensions or versions."""
    level = "EIGHTK" if case.options.level == "8k" else "NONE"
    return refusal_to_run(to_flatbuffer(case, inputs_as_constants=True), level)


def refusal_to_run(flatbuffer: bytes, level: str = "EIGHTK") -> str | None:
    """For a graph without inputs. It runs in a process of its own, as the model may abort."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.tosa").write_bytes(flatbuffer)
        lists = dict.fromkeys(["ifm_name", "ifm_file", "ofm_name", "ofm_file"], ())
        description = Path(folder, "desc.json")
        description.write_text(json.dumps({"tosa_file": "case.tosa", **lists}))
        flags = ["--test_desc", description, "--tosa_level", level, "--output_tensors=0"]
        try:
            run = subprocess.run(
                [REFERENCE_MODEL, *flags],
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_SECONDS,
                env=os.environ | {"TOSA_MODEL_NO_BACKTRACE": "1"},  # or it starts gdb on errors
            )
        except subprocess.TimeoutExpired:
            return NO_ANSWER
    if not run.returncode:
        return None
    said = re.sub(r"\S*/\S+:\d+|\s+", " ", run.stderr + run.stdout).strip()[:240]
    return f"crash: {said}" if run.returncode < 0 else said or f"exit {run.returncode}"
