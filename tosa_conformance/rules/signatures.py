"""Which argument of an operator each of an operation's operands and results is."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from .. import spec
from ..graph import Form, numbers
from ..graph.types import storage_element

MOST_ARGUMENTS = 1024  # far beyond any level; such a list is refused without a closer look

_also_read: dict[str, set[str]] = {}


class Signature(NamedTuple):
    operator: spec.Operator
    arguments: Mapping[str, spec.Argument]  # in order; a list's entries are "name[0]", "name[1]"
    reads: Mapping[str, int]  # the positions of the operands whose facts some rule looks at
    whole_shapes: Mapping[str, Sequence[str]]  # the arguments under each name such as `shape`
    has_symbols: bool  # such as N, stride_y or block_size
    limited: Sequence[spec.Argument]  # those with a level limit other than that on rank


def read_also(operator: str, names: Iterable[str]) -> None:
    _also_read.setdefault(operator, set()).update(names)


def signature_of(form: Form, version: str) -> Signature | None:
    """None for an unknown operator, or a wrong number of operands or results."""
    name = form.name.removeprefix("tosa.")
    operands, results = len(form.operand_types), len(form.result_types)
    if name not in spec.operator_names() or max(operands, results) > MOST_ARGUMENTS:
        return None
    return _signature(name, version, operands, results)


def operands_read(form: Form) -> tuple[int, ...]:
    """The positions of the operands whose facts the outcome for a form depends on."""
    signature = signature_of(form, "1.0")  # every version reads the same ones
    if signature is None:
        return ()
    # Only pow and the constant operands are held to float values. Leaving the others out lets
    # operations that differ only in their weights share an outcome.
    return tuple(
        position
        for name, position in signature.reads.items()
        if signature.arguments[name].constant
        or form.name == "tosa.pow"
        or numbers.integer_bits(storage_element(form.operand_types[position].element))
    )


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


@lru_cache(maxsize=512)
def _signature(name: str, version: str, operands: int, results: int) -> Signature | None:
    operator = spec.operator_at(name, version)
    inputs, outputs = bind(operator.inputs, operands), bind(operator.outputs, results)
    if inputs is None or outputs is None:
        return None
    reads = {
        key: position
        for position, (key, argument) in enumerate(inputs.items())
        if argument.constant or argument.name in _also_read.get(name, ())
    }
    everything = (*operator.inputs, *operator.attributes, *operator.outputs)
    limited = [each for each in everything if any(limit != "MAX_RANK" for _, limit in each.limits)]
    has_symbols = any(each.letters or each.name == "block_size" for each in everything)
    whole_shapes: dict[str, list[str]] = {}
    for key, argument in (inputs | outputs).items():
        if argument.shape and not argument.letters and not argument.is_list:
            whole_shapes.setdefault(argument.shape, []).append(key)
    return Signature(operator, inputs | outputs, reads, whole_shapes, has_symbols, limited)
