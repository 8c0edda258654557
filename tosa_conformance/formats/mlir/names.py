"""The names that frontends and Arm's tools give to a function's inputs and results."""

from __future__ import annotations

from contextlib import suppress

from ...ir import FUNCTIONS, Attribute, Opaque, Operation
from ...ir.messages import TosaInputError
from .attributes import read_dictionaries

Names = list[str | None]

_KEYS = ("tosa.tensor_name", "ml_program.identifier", "onnx.name", "iree.abi.name")


def edge_names(function: Operation) -> tuple[Names, Names]:
    """None for each that has no name. A list may also end early."""
    if function.name not in FUNCTIONS:
        return [], []
    attributes = function.form.attributes
    (entry, *_) = _dictionaries(attributes.get("tf.entry_function")) or [{}]

    def names(own: str, of_tflite: str) -> Names:
        found: Names = [
            next((name for key in _KEYS if isinstance(name := each.get(key), str)), None)
            for each in _dictionaries(attributes.get(own))
        ]
        listed = entry.get(of_tflite)
        return found if any(found) or not isinstance(listed, str) else list(listed.split(","))

    return names("arg_attrs", "inputs"), names("res_attrs", "outputs")


def _dictionaries(attribute: Attribute | None) -> list[dict[str, Attribute]]:
    with suppress(TosaInputError):  # as for an alias, which is defined elsewhere
        return read_dictionaries(attribute.text) if isinstance(attribute, Opaque) else []
    return []
