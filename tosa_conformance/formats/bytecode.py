"""MLIR bytecode, which only an MLIR build can decode.

A host's `opt` tool turns it into generic text, and back. Its bindings would not do: they refuse a
graph at its first verifier error, and damaged bytecode can crash the process that reads it.
"""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from ..ir import Graph, Location, Operation
from ..ir.edits import Edits
from ..ir.messages import TosaInputError
from .files import Bytes, close, pieces, take_file
from .mlir.document import TextFile
from .mlir.writer import as_bytes

# IREE reads torch-mlir's bytecode and not the reverse, so what we write is best torch-mlir's.
_TOOLS = {"torch_mlir": "torch-mlir-opt", "iree.compiler": "iree-opt"}
_UNVERIFIED = [
    "--mlir-very-unsafe-disable-verifier-on-parsing",
    "--verify-each=false",
    "--allow-unregistered-dialect",
]
_AS_TEXT = ["--mlir-print-op-generic", "--mlir-print-debuginfo"]
_FIRST_WITH_1_0 = 21  # the release of MLIR
_SECONDS_TO_DECODE = 300
_OUT_OF_MEMORY = ("out of memory", "bad_alloc", "allocation failed", "cannot allocate memory")


class _RefusedError(Exception):
    """A tool does not take its input."""


class BytecodeFile:
    format = "bytecode"

    def __init__(self, data: Bytes, file: str | None, files: ExitStack) -> None:
        self.file = file
        self.data = data
        refusals = []
        for self._tool in _installed_tools():
            try:
                decoded = self._convert(pieces(data), _AS_TEXT)
            except _RefusedError as refusal:
                refusals.append(f"{Path(self._tool).name}: {refusal}")
            else:
                files.callback(close, decoded)
                self.text = TextFile(decoded, file)
                return
        if build := _build_before_1_0(data):
            raise TosaInputError(
                f"this bytecode is from MLIR {build}, and so has TOSA from before 1.0, which"
                " today's builds cannot decode. Print it as text with a build of its time, such as"
                " iree-base-compiler==3.1.0 (iree-opt FILE --mlir-print-op-generic -o old.mlir),"
                " and upgrade that with tosa-conformance fix",
                file,
            )
        if refusals:
            cause = f"this MLIR bytecode is damaged or from another build ({'; '.join(refusals)})"
            raise TosaInputError(f"{cause}; text in the generic form crosses builds", file)
        raise TosaInputError(
            "reading MLIR bytecode needs a host: install iree-base-compiler or torch-mlir (the"
            " extras tosa-conformance[iree] and [torch]), or pass the graph as text",
            file,
        )

    def graph(self) -> Graph:
        def locate(operation: Operation) -> Location:
            """Lines of the decoded text are no place in the user's file."""
            return replace(self.text.locate(operation), line=None, column=None)

        return Graph(self.text.roots, locate, notes=self.text.notes)

    def editable(self) -> BytecodeFile:
        return self

    def edited(self, edits: Edits) -> Iterable[bytes]:
        return pieces(self.encoded(as_bytes(self.text.edited(edits))) if edits else self.data)

    def as_generic(self) -> Iterable[bytes]:
        return self.text.as_generic()

    def as_flatbuffer(self) -> Iterable[bytes]:
        from .flatbuffer.serializer import serialize  # it needs NumPy, which is slow to import

        return serialize(self.graph())

    def encoded(self, text: Iterable[bytes]) -> Bytes:
        """Bytecode from the build that read this file."""
        try:
            return self._convert(text, ["--emit-bytecode"])
        except _RefusedError as refusal:
            cause = f"{Path(self._tool).name} cannot write this graph as bytecode ({refusal})"
            raise TosaInputError(f"{cause}; repair it as text", self.file) from None

    def _convert(self, data: Iterable[bytes], flags: list[str]) -> Bytes:
        """Both sides are files, which the tool maps and we read in pieces.

        The result outlives the folder, as Windows cannot delete a file that is open.
        """
        with tempfile.TemporaryDirectory() as folder, ExitStack() as on_failure:
            source = Path(folder, "input")
            with source.open("wb") as file:
                file.writelines(data)
            result = on_failure.enter_context(tempfile.TemporaryFile())
            self._run([self._tool, source, *_UNVERIFIED, *flags], result)
            on_failure.pop_all()
        result.seek(0)
        return take_file(result, self.file)

    def _run(self, command: list[str | Path], output: IO[bytes]) -> None:
        environment = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}
        try:
            run = subprocess.run(
                command,
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=_SECONDS_TO_DECODE,
                env=environment,
            )
        except subprocess.TimeoutExpired:
            raise _RefusedError(f"it took over {_SECONDS_TO_DECODE} s") from None
        complaint = run.stderr.decode(errors="replace")
        was_killed = run.returncode == -getattr(signal, "SIGKILL", 9)
        if was_killed or (
            run.returncode and any(each in complaint.lower() for each in _OUT_OF_MEMORY)
        ):
            raise TosaInputError("there is not enough memory to decode this bytecode", self.file)
        if run.returncode:
            raise _RefusedError(
                complaint.partition("\n")[0].partition("error: ")[2][:200] or "it crashed"
            )


def _build_before_1_0(data: Bytes) -> int | None:
    """The header names the build that wrote it."""
    producer = re.search(rb"MLIR(\d{1,3})\.", data[:64])
    return int(producer[1]) if producer and int(producer[1]) < _FIRST_WITH_1_0 else None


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
