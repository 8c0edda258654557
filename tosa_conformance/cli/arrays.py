"""The arrays that flags name. Nothing is unpickled."""

from __future__ import annotations

import io
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy

from ..dialect.kernels import Array
from ..dialect.kernels.step import widened
from ..formats import is_graph_name
from ..interpreter.domains import InputRanges
from ..interpreter.execution import RandomInputs
from ..interpreter.trials import Trial
from ..ir.messages import TosaInputError, UsageError
from ..ir.saving import save
from ..validator.options.names import split

RANDOM = "random"
_NPY, _ZIP, _PICKLE = b"\x93NUMPY", b"PK", b"\x80"  # how such files start
_FROM_PYTORCH = "if it is from torch.save, use numpy.savez(path, *tensors) instead"


def trial_of(arguments: Namespace) -> Trial:
    expected = arguments.expected
    if expected and len(expected) == 1 and is_graph_name(expected[0]):
        expected = Path(expected[0])
    elif expected:
        expected = read_arrays(expected)
    inputs = read_inputs(arguments.inputs) if arguments.inputs else None
    return Trial(inputs, expected, arguments.tolerance)


def read_ranges(given: str | Sequence[str] | None) -> InputRanges | None:
    if given is None:
        return None
    return [None if each == "_" else _range(each) for each in split(given)]


def _range(text: str) -> tuple[float, float]:
    try:
        lowest, highest = (
            int(end) if end.strip().lstrip("+-").isdecimal() else float(end)
            for end in text.split(":")
        )
    except ValueError:
        raise UsageError(
            f"--input-range takes LO:HI, such as 0:30521, or _; not {text!r}"
        ) from None
    return lowest, highest


def read_inputs(paths: Sequence[str] | None) -> Any:
    return RandomInputs() if paths == [RANDOM] else read_arrays(paths or [])


def read_arrays(paths: Sequence[str]) -> dict[str, Array] | list[Array]:
    """One .npz, or a .npy for each array."""
    arrays = []
    for path in paths:
        contents = _read(path)
        if not isinstance(contents, dict):
            arrays.append(contents)
        elif len(paths) == 1:
            return contents
        else:
            raise UsageError(f"{path} is an .npz, which must be the only file of its flag")
    return arrays


def write_arrays(path: str, arrays: Sequence[Array]) -> None:
    """NumPy's files have no bf16 or fp8, so those are written as f32, which holds them."""
    portable = [each if each.dtype == numpy.float16 else widened(each) for each in arrays]
    buffer = io.BytesIO()
    if not path.lower().endswith(".npy"):
        numpy.savez(buffer, *portable)
    elif len(portable) == 1:
        numpy.save(buffer, portable[0])
    else:
        raise UsageError(f"a .npy holds one array, but there are {len(portable)}; name an .npz")
    save(path, [buffer.getvalue()])


def _read(path: str) -> dict[str, Array] | Array:
    try:
        with open(path, "rb") as file:
            start = file.peek()
            try:
                contents: Any = numpy.load(file, allow_pickle=False)
                contents = contents if isinstance(contents, numpy.ndarray) else dict(contents)
            except Exception as error:  # NumPy lets through whatever a damaged file raises
                raise TosaInputError(_why_unreadable(start, error), path) from None
    except OSError as error:
        raise TosaInputError(f"cannot be read: {error.strerror or error}", path) from None
    if isinstance(contents, dict) and any(isinstance(each, bytes) for each in contents.values()):
        raise TosaInputError(f"this is a zip archive, but no .npz; {_FROM_PYTORCH}", path)
    arrays: dict[str, Array] | Array = contents
    return arrays


def _why_unreadable(start: bytes, error: Exception) -> str:
    if start.startswith(_PICKLE):
        return f"this is a pickle, which we never load; {_FROM_PYTORCH}"
    if not start.startswith((_NPY, _ZIP)):
        return "this is no .npy or .npz file of numbers, as numpy.save and numpy.savez write them"
    if "f1'" in str(error):
        return "this holds f8E5M2, which NumPy cannot read back; save array.astype('float32')"
    if "allow_pickle" in str(error):
        return "this holds Python objects, which we never unpickle; save arrays of numbers"
    if isinstance(error, io.UnsupportedOperation):
        return "NumPy cannot read arrays from a pipe; save them to a file"
    if isinstance(error, MemoryError):
        return "there is not enough memory for the array that its header describes"
    return f"this {'.npy' if start.startswith(_NPY) else '.npz'} file is cut short or damaged"
