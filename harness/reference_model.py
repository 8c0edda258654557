"""Runs a graph on Arm's reference model."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from typing import Any

import numpy

from tosa_conformance.formats import opened
from tosa_conformance.ir import children, elements

from .peers import TOSA_TRANSLATE

os.environ["TOSA_MODEL_NO_BACKTRACE"] = "1"  # or it starts gdb on errors
from tosa_tools import tosa_reference_model


class NoResultError(Exception):
    """The model calls the graph an error, or unpredictable."""


def serialized(text: str) -> bytes:
    """tosa-translate takes the generic form, or IREE's syntax."""
    translated = subprocess.run(
        [TOSA_TRANSLATE, "--serialize"], input=text.encode(), capture_output=True
    )
    if translated.returncode:
        raise NoResultError(translated.stderr.decode()[:2000])
    return translated.stdout


def run(graph: str | bytes, inputs: Sequence[Any] = (), level: str = "EIGHTK") -> list[Any]:
    """Inputs are converted to the types and shapes that the graph takes."""
    flatbuffer = serialized(graph) if isinstance(graph, str) else graph
    with opened(flatbuffer) as document:
        members = children(document.graph().roots[0])
        signature = next(filter(None, (each.form.function_type for each in members)))
    given = [
        numpy.array(elements.as_array(data, type.element).reshape(type.shape), order="C")
        for data, type in zip(inputs, signature.inputs, strict=True)
    ]
    outputs, status = tosa_reference_model.run(flatbuffer, given, tosa_level=level)
    if status.name != "TOSA_VALID":
        raise NoResultError(status.name)
    return [
        elements.to_array(output.tobytes(), type.element).reshape(type.shape)
        for output, type in zip(outputs, signature.results, strict=True)
    ]
