"""Facts from the TOSA specification: generated tables, corrected by a short errata."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from functools import cache
from typing import Any

from . import MLIR_SPELLING, NEWEST_VERSION, Argument, Extension, Needs, Operator, Row, errata

TABLES_FILE = os.path.join(os.path.dirname(__file__), "tables.json")

_RESIZE_MODES = {"bilinear": "BILINEAR", "nearest": "NEAREST_NEIGHBOR"}

# Of the first tensor, beside the specification's own names.
OF_TENSOR = ("rank", "size", "last_size")
OF_AXIS = ("axis", "axis_size", "axes_after", "size_before_axis", "size_after_axis")


with open(TABLES_FILE, encoding="utf-8") as _file:
    _TABLES: dict[str, Any] = json.load(_file)


@cache
def operator_names() -> frozenset[str]:
    return frozenset([*_TABLES["operators"], *errata.BORROWED_OPERATORS])


@cache
def operator(name: str) -> Operator:
    """The operator of one of `operator_names`, with the rows of every version."""
    return _operator(name, NEWEST_VERSION)


@cache
def operator_at(name: str, version: str) -> Operator:
    """An operator with one version's rows. Those of 1.1 include what hosts have added."""
    if version == NEWEST_VERSION:
        return errata.with_host_additions(operator(name), operator)
    return _operator(name, version)


def _operator(name: str, version: str) -> Operator:
    entry = _TABLES["operators"][errata.BORROWED_OPERATORS.get(name, name)]
    variables = tuple(entry["variables"])
    arguments = [_argument(each) for each in entry["arguments"]]
    graphs = tuple(each.name for each in arguments if each.kind == "tosa_graph_t")

    def of_category(category: str) -> tuple[Argument, ...]:
        return tuple(a for a in arguments if a.category == category and a.name not in graphs)

    is_newest = version == NEWEST_VERSION
    rows = [text for text in entry["rows"] if is_newest or f";{NEWEST_VERSION}" not in text]
    written = Operator(
        name=name,
        since=entry["since"],
        inputs=of_category("input"),
        attributes=of_category("attribute"),
        outputs=of_category("output"),
        graphs=graphs,
        variables=variables,
        rows=tuple(_row(text, variables) for text in rows),
    )
    return errata.correct(written)


@cache
def extensions() -> Mapping[str, Extension]:
    written = {name: Extension(**entry) for name, entry in _TABLES["extensions"].items()}
    return written | errata.HOST_EXTENSIONS


@cache
def level_limits(level: str) -> Mapping[str, int]:
    """A level's limits by their names, such as MAX_RANK."""
    limits: dict[str, int] = _TABLES["levels"][level]
    return limits


@cache
def enum_values(kind: str) -> Mapping[str, Needs]:
    """An enum's values and what each needs; empty if `kind` is no enum."""
    return {
        value: errata.ENUM_NEEDS.get(value, _needs(extension) if extension else ())
        for value, extension in _TABLES["enums"].get(kind, {}).items()
    }


@cache
def attribute_names(name: str) -> frozenset[str]:
    """An operator's attributes in MLIR's dialect, which names a variable as it does a function."""
    arguments = _TABLES["operators"][errata.BORROWED_OPERATORS.get(name, name)]["arguments"]
    own = {each["name"] for each in arguments if each["category"] == "attribute"}
    return frozenset(own - {"name"} | {"sym_name"} if name == "variable" else own)


@cache
def dialect_enums() -> Mapping[str, tuple[str, ...]]:
    """The values of each enum, by the dialect's name for it."""
    return {name: tuple(enum_values(kind)) for name, kind in errata.DIALECT_ENUMS.items()}


def _argument(entry: dict[str, Any]) -> Argument:
    fields = dict(entry)
    lowest, highest = fields.pop("rank", ("0", "MAX_RANK"))
    if element := fields.get("element"):
        fields["element"] = MLIR_SPELLING.get(element.removesuffix("_t"), element)
    shape = fields.get("shape", "")
    return Argument(
        **fields,
        letters=tuple(shape[1:-1].split(",")) if shape.startswith("[") else (),
        min_rank=int(lowest),
        max_rank=int(highest) if highest.isdigit() else None,
        is_list=fields["kind"].endswith("_list_t"),
    )


def _row(text: str, variables: tuple[str, ...]) -> Row:
    types, needs, since, *mode = text.split(";")
    elements = [MLIR_SPELLING.get(name, name) for name in types.split()]
    bound = dict(zip(variables, elements, strict=True))
    return Row(bound, _needs(needs), since, _RESIZE_MODES[mode[0]] if mode else None)


@cache
def _needs(text: str) -> Needs:
    return tuple(frozenset(filter(None, names.split("&"))) for names in text.split("|"))


@cache
def quantities_of(name: str) -> frozenset[str]:
    definition = operator_at(name, "1.0")  # every version has the same arguments, and this few rows
    names = set(OF_TENSOR)
    for argument in (*definition.inputs, *definition.attributes, *definition.outputs):
        letters = argument.letters
        names.update(letter for letter in letters if letter.isidentifier())
        if letters and letters[0].isdigit():
            names.update(errata.COMPONENTS.get((argument.name, int(letters[0])), ()))
        if argument.name == "pad":
            names.add("padding")  # the largest entry
        if argument.name == "axis":
            names.update(OF_AXIS)
    return frozenset(names)
