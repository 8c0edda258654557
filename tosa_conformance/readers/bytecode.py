"""MLIR bytecode, which only an MLIR build can decode.

A host's `opt` tool turns it into generic text. Its bindings would not do: they refuse a graph at
its first verifier error, and damaged bytecode can crash the process that reads it.
"""

from __future__ import annotations

import os
import shutil
import subprocess
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from ..errors import TosaInputError
from ..graph import Graph, Location, Operation
from .mlir import read_text

# IREE comes first, as it reads torch-mlir's bytecode and not the reverse.
_TOOLS = {"iree.compiler": "iree-opt", "torch_mlir": "torch-mlir-opt"}
_FLAGS = [
    "--mlir-very-unsafe-disable-verifier-on-parsing",
    "--verify-each=false",
    "--allow-unregistered-dialect",
    "--mlir-print-op-generic",
    "--mlir-print-debuginfo",
]
_SECONDS_TO_DECODE = 300


def read_bytecode(data: memoryview, file: str | None) -> Graph:
    refusals = []
    for tool in _installed_tools():
        try:
            decoded = subprocess.run(
                [tool, *_FLAGS],
                input=data,
                capture_output=True,
                timeout=_SECONDS_TO_DECODE,
                env=os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"},
            )
        except subprocess.TimeoutExpired:
            refusals.append(f"{Path(tool).name} took over {_SECONDS_TO_DECODE} s")
            continue
        if decoded.returncode == 0:
            return _without_lines(read_text(decoded.stdout, file))
        complaint = decoded.stderr.decode(errors="replace").partition("\n")[0]
        reason = complaint.partition("error: ")[2] or "it crashed"
        refusals.append(f"{Path(tool).name}: {reason[:200]}")

    if refusals:
        cause = f"this MLIR bytecode is damaged or from another build ({'; '.join(refusals)})"
        raise TosaInputError(f"{cause}; text in the generic form crosses builds", file)
    raise TosaInputError(
        "reading MLIR bytecode needs a host: install the extra tosa-conformance[iree] or"
        " tosa-conformance[torch], or pass the graph as text",
        file,
    )


def _installed_tools() -> list[str]:
    tools = []
    for package, name in _TOOLS.items():
        try:
            found = find_spec(package)
        except ImportError:
            continue
        for folder in (found and found.submodule_search_locations) or ():
            if tool := shutil.which(name, path=os.path.join(folder, "_mlir_libs")):
                tools.append(tool)
    return tools


def _without_lines(graph: Graph) -> Graph:
    """Lines of the decoded text are no place in the user's file."""

    def locate(operation: Operation) -> Location:
        return replace(graph.locate(operation), line=None, column=None)

    return graph._replace(locate=locate)
