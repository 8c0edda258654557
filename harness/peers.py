"""Where tosa-tools keeps the programs that we compare ourselves with."""

from __future__ import annotations

from importlib.metadata import distribution
from pathlib import Path

TOSA_TOOLS = Path(str(distribution("tosa-tools").locate_file("tosa_tools")))
TOSA_OPT = TOSA_TOOLS / "bin" / "tosa-opt"
TOSA_TRANSLATE = TOSA_TOOLS / "bin" / "tosa-translate"
REFERENCE_MODEL = TOSA_TOOLS / "bin" / "tosa_reference_model"
DATA_GENERATOR = TOSA_TOOLS / "tosa_reference_model" / "libtosa_reference_generate_lib.so"
