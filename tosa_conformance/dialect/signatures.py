"""Which argument of an operator each of an operation's operands and results is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..ir import Form
from . import spec
from .spec.errata import COMPONENTS

MOST_ARGUMENTS = 1024  # far beyond any level; such a list is refused without a closer look
VARIABLE = "the variable"  # the stages see it as one of its declaration's tensors


class Signature(NamedTuple):
    """All that the stages can work out from the operator alone."""

    operator: spec.Operator
    arguments: Mapping[str, spec.Argument]  # in order; a list's entries are "name[0]", "name[1]"
    positions: Mapping[str, int]  # among the operands, followed by the results
    kinds: Mapping[str, tuple[str, int, int]]  # "tensor" or "shape", and the least and most rank
    entries: Mapping[str, Sequence[str]]  # the keys of `arguments` under each argument's own name
    constants: Sequence[str]  # the operands that must be compile-time constants
    whole_shapes: Mapping[str, Sequence[str]]  # the arguments under each name such as `shape`
    letters: Sequence[tuple[str, int, str]]  # each argument, axis and letter such as N
    expressions: Sequence[tuple[str, int, str]]  # likewise for those such as C*M
    components: Sequence[tuple[str, Sequence[str]]]  # each list whose entries have names
    limited: Sequence[spec.Argument]  # those with a level limit other than that on rank


def signature_of(form: Form, version: str = "1.0") -> Signature | None:
    """None for an unknown operator, or a wrong number of operands or results.

    The arguments have the same names in every version.
    """
    return _signature(form.name, version, len(form.operand_types), len(form.result_types))


def bind(arguments: Sequence[spec.Argument], count: int) -> dict[str, spec.Argument] | None:
    """A name for each of `count` operands or results, in order; None if the count is wrong."""
    spare = count - sum(not argument.is_list for argument in arguments)
    if spare < 0 or (spare and not any(argument.is_list for argument in arguments)):
        return None
    names = {}
    for argument in arguments:
        if argument.is_list:
            names.update({f"{argument.name}[{index}]": argument for index in range(spare)})
        else:
            names[argument.name] = argument
    return names


def _kind(argument: spec.Argument) -> tuple[str, int, int]:
    if argument.kind.startswith("shape"):
        return "shape", 1, 1
    return "tensor", argument.min_rank, argument.max_rank or MOST_ARGUMENTS


@lru_cache(maxsize=512)
def _signature(full_name: str, version: str, operands: int, results: int) -> Signature | None:
    name = Form(full_name).operator
    if name not in spec.operator_names() or max(operands, results) > MOST_ARGUMENTS:
        return None
    operator = spec.operator_at(name, version)
    inputs, outputs = bind(operator.inputs, operands), bind(operator.outputs, results)
    if inputs is None or outputs is None:
        return None
    arguments = inputs | outputs
    positions = {key: position for position, key in enumerate(arguments)}
    if name == "variable":
        arguments[VARIABLE] = next(a for a in operator.attributes if a.name == "initial_value")

    keys: dict[str, list[str]] = {}
    whole_shapes: dict[str, list[str]] = {}
    for key, argument in arguments.items():
        keys.setdefault(argument.name, []).append(key)
        if argument.shape and not argument.letters and not argument.is_list:
            whole_shapes.setdefault(argument.shape, []).append(key)
    dimensions = [
        (key, axis, letter)
        for key, argument in arguments.items()
        for axis, letter in enumerate(argument.letters)
    ]
    everything = (*operator.inputs, *operator.attributes, *operator.outputs)
    lists = (
        (a.name, int(a.letters[0])) for a in everything if a.letters and a.letters[0].isdigit()
    )
    return Signature(
        operator,
        arguments,
        positions,
        kinds={key: _kind(argument) for key, argument in arguments.items()},
        entries=keys,
        constants=[key for key, argument in inputs.items() if argument.constant],
        whole_shapes=whole_shapes,
        letters=[each for each in dimensions if each[2].isidentifier()],
        expressions=[each for each in dimensions if not each[2].isidentifier()],
        components=[(each[0], COMPONENTS[each]) for each in lists if each in COMPONENTS],
        limited=[a for a in everything if any(limit != "MAX_RANK" for _, limit in a.limits)],
    )
