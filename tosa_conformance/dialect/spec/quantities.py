"""The numbers of an operation that have names, and that a device can put bounds on."""

from __future__ import annotations

from functools import cache

from .errata import COMPONENTS
from .tables import operator_at

# Of the first tensor, beside the specification's own names.
OF_TENSOR = ("rank", "size", "last_size")
OF_AXIS = ("axis", "axis_size", "axes_after", "size_before_axis", "size_after_axis")


@cache
def quantities_of(name: str) -> frozenset[str]:
    definition = operator_at(name, "1.0")  # every version has the same arguments, and this few rows
    names = set(OF_TENSOR)
    for argument in (*definition.inputs, *definition.attributes, *definition.outputs):
        letters = argument.letters
        names.update(letter for letter in letters if letter.isidentifier())
        if letters and letters[0].isdigit():
            names.update(COMPONENTS.get((argument.name, int(letters[0])), ()))
        if argument.name == "pad":
            names.add("padding")  # the largest entry
        if argument.name == "axis":
            names.update(OF_AXIS)
    return frozenset(names)
