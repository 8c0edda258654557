"""Compares our verdicts and repairs for Ethos-U devices with Vela, on seeded random networks."""

from __future__ import annotations

import numpy

from tosa_conformance import TosaValidationOptions, convert, repair, validate
from tosa_conformance.formats import opened
from tosa_conformance.ir import elements
from tosa_conformance.ir.graph import ends_of, entry_function

from . import reference_model, vela
from .layers import random_network

DEVICES = ("ethos-u55", "ethos-u85")


def outcomes(seed: int, device: str) -> list[str]:
    """How the verdicts compare, and for a network that we refuse, how its repair does."""
    options, source = TosaValidationOptions(device=device), random_network(seed)
    # Our own FlatBuffer, as Vela cannot find the nested graphs in that of tosa-translate.
    theirs = vela.compiles(convert(source, "tosa"), device)
    ours = validate(source, options).ok
    return [verdicts(ours, theirs), *([] if ours else [repair_outcome(source, device)])]


def verdicts(ours: bool, theirs: bool | None) -> str:
    if theirs is None:
        return "Vela does not finish"
    if ours == theirs:
        return "both pass" if ours else "both refuse"
    return "false pass" if ours else "false refusal"


def repair_outcome(source: str, device: str) -> str:
    result = repair(source, TosaValidationOptions(device=device))
    if not result.ok:
        return "left"
    if (compiles := vela.compiles(convert(result.module, "tosa"), device)) is None:
        return "mended, and Vela does not finish"
    if not compiles:
        return "false repair: Vela refuses it"
    if "xi48>" in source.partition("->")[0]:
        return "mended, and the reference model takes no i48 input"
    return "mended" if gives_the_same(source, result.module) else "false repair: other results"


def gives_the_same(source: str, repaired: str) -> bool:
    """On the reference model, with data of every magnitude."""
    with opened(source) as document:
        arguments, _ = ends_of(entry_function(document.graph()))
    random = numpy.random.default_rng(0)
    for reach in (4, 128, 1 << 15):
        inputs = []
        for shape, element in ((each.type.shape, each.type.element) for each in arguments):
            lowest, highest = elements.integer_range(element)
            inputs.append(random.integers(max(lowest, -reach), min(highest + 1, reach), shape))
        try:
            expected = reference_model.run(source, inputs)
        except reference_model.NoResultError:
            continue
        try:
            found = reference_model.run(repaired, inputs)
        except reference_model.NoResultError:
            return False
        if not all(map(numpy.array_equal, found, expected)):
            return False
    return True
