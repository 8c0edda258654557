"""Generate spec/tables.json from the tosa.xml of each supported release, oldest first.

Minor releases only add, so one table serves all of them: each entry says since when it exists.
The script fails if a release does more than add to the one before.
"""

from __future__ import annotations

import argparse
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, parse

from tosa_conformance.dialect.spec import TABLES_FILE

from . import write_or_check

Entry = dict[str, Any]

# These two maps stand in the specification's introduction, not in its XML.
_MX_EXTENSIONS = {
    "fp8e4m3": "mx_fp8e4m3",
    "fp8e5m2": "mx_fp8e5m2",
    "fp6e3m2": "mx_fp6e3m2",
    "fp6e2m3": "mx_fp6e2m3",
    "fp4e2m1": "mx_fp4e2m1",
    "mxint8": "mx_int8",
}
_BLOCK_SCALED = {
    f"bs32_fp8ue8m0_{value}": {"mx_common", extension}
    for value, extension in _MX_EXTENSIONS.items()
}
_DEDUCED_EXTENSIONS = {
    **{value: {extension} for value, extension in _MX_EXTENSIONS.items()},
    **_BLOCK_SCALED,
    "i4": {"int4"},
    "i16": {"int16"},
    "i64": {"int64"},
    "bf16": {"bf16"},
    "fp8e4m3": {"fp8e4m3"},
    "fp8e5m2": {"fp8e5m2"},
    "fp8ue8m0": {"mx_common"},
}


def feature_name(name: str) -> str:
    """MLIR's name for a profile or an extension."""
    return name.lower().removeprefix("ext-").replace("-", "_")


def type_tuples(support: Element, variables: list[str]) -> Iterator[dict[str, str]]:
    """Each assignment of types to variables that one written row stands for."""
    sets = {}
    for type_set in support.findall("type_set"):
        values = type_set.attrib["values"].replace("bs32_fp8ue8m0_set_t", " ".join(_BLOCK_SCALED))
        sets[type_set.attrib["name"]] = [value.removesuffix("_t") for value in values.split()]
    binds = [bind.attrib for bind in support.findall("type_bind")]
    free = [bind for bind in binds if not bind.keys() & {"same_as", "access_elem_type"}]

    for choice in itertools.product(*(sets[bind["set"]] for bind in free)):
        types = {name: support.get(name, "-").removesuffix("_t") for name in variables}
        types.update(zip((bind["type"] for bind in free), choice, strict=True))
        for bind in binds:
            if "same_as" in bind:
                types[bind["type"]] = types[bind["same_as"]]
            elif "access_elem_type" in bind:
                accessed = types[bind["access_elem_type"]]
                types[bind["type"]] = "fp32" if accessed in _BLOCK_SCALED else accessed
        yield types


def requirement(support: Element, types: dict[str, str]) -> str:
    """What a row needs, as `a&b|c`: a and b, or else c."""
    alternatives = []
    for profile in support.findall("op_profile"):
        names = {feature_name(name) for name in profile.attrib.values()}
        if "deduce_ext" in names:
            names.remove("deduce_ext")
            names.update(*(_DEDUCED_EXTENSIONS.get(name, ()) for name in types.values()))
        alternatives.append("&".join(sorted(names)))
    return "|".join(sorted(alternatives))


def read_argument(argument: Element) -> Entry:
    rank = argument.find("rank")
    limits = [
        [limit.attrib["value"], limit.attrib["limit"]] for limit in argument.findall("levellimit")
    ]
    entry = {
        "name": argument.get("name"),
        "category": argument.get("category"),
        "kind": argument.get("type"),
        "shape": argument.get("shape"),
        "element": argument.get("tensor-element-type"),
        "scale": argument.get("tensor-element-scale-type"),
        "rank": None if rank is None else [rank.get("min"), rank.get("max")],
        "limits": limits,
        "optional": argument.get("optional") == "true",
        "constant": argument.find("ctc") is not None,
        "lifted_by": [feature_name(e.attrib["name"]) for e in argument.findall("ctc_remove/*")],
    }
    return {key: value for key, value in entry.items() if value and value != "-"}


def read_operator(operator: Element) -> Entry:
    variables = [variable.attrib["name"] for variable in operator.findall("types/type")]
    rows = []
    for support in operator.findall("typesupport"):
        modes = [mode for mode in ("bilinear", "nearest") if mode in support.attrib["mode"]]
        for types in type_tuples(support, variables):
            since = support.attrib["version_added"]
            rows.append(";".join([" ".join(types.values()), requirement(support, types), since]))
            rows[-1] += "".join(f";{mode}" for mode in modes)
    return {
        "variables": variables,
        "arguments": [read_argument(each) for each in operator.findall("arguments/argument")],
        "rows": list(dict.fromkeys(rows)),
    }


def read_release(path: Path) -> Entry:
    root = parse(path).getroot()
    version = next(root.iter("version")).attrib
    return {
        "version": f"{version['major']}.{version['minor']}",
        "levels": {
            level.attrib["name"].lower(): {
                limit.upper(): int(value)
                for limit, value in level.attrib.items()
                if limit != "name"
            }
            for level in root.iter("level")
        },
        "extensions": {
            feature_name(extension.attrib["name"]): {
                "profiles": [feature_name(profile.text or "") for profile in extension]
            }
            for extension in root.iter("profile_extension")
        },
        "enums": {
            enum.attrib["name"]: {
                value.attrib["name"]: feature_name(value.get("extension", "")) for value in enum
            }
            for enum in root.iter("enum")
        },
        "operators": {
            operator.findtext("name", "").lower(): read_operator(operator)
            for operator in root.iter("operator")
        },
    }


def rows_by_argument(operator: Entry, version: str) -> set[tuple[str, ...]]:
    """A version's rows in a form that survives the renaming and splitting of type variables."""
    rows = set()
    for row in operator["rows"]:
        types, needs, since, *_ = row.split(";")
        bound = dict(zip(operator["variables"], types.split(), strict=True))
        used = [argument.get("element") for argument in operator["arguments"]] + ["acc_t"]
        if since <= version:
            rows.add((needs, *(bound[name] for name in used if name in bound)))
    return rows


def input_rules(operator: Entry) -> list[tuple[Any, ...]]:
    return [
        (
            *(argument.get(key) for key in ("name", "shape", "rank", "constant", "lifted_by")),
            [limit for _, limit in argument.get("limits", ())],
        )
        for argument in operator["arguments"]
        if argument["category"] != "attribute"
    ]


def merge(releases: list[Entry]) -> Entry:
    """The newest release, with the version that added each extension, operator and argument."""
    newest = releases[-1]
    for release in reversed(releases):
        version = release["version"]
        for name, limits in release["levels"].items():
            if not limits.items() <= newest["levels"][name].items():
                raise SystemExit(f"level {name} changed after {version}")
        for name in release["extensions"]:
            newest["extensions"][name]["since"] = version
        for name, old in release["operators"].items():
            new = newest["operators"][name]
            same_rows = rows_by_argument(old, version) == rows_by_argument(new, version)
            if not same_rows or input_rules(old) != input_rules(new):
                raise SystemExit(f"{name} changed after {version}")
            new["since"] = version
            old_names = {argument["name"] for argument in old["arguments"]}
            for argument in new["arguments"]:
                if argument["name"] in old_names:
                    argument["since"] = version
    return {key: newest[key] for key in ("levels", "extensions", "enums", "operators")}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xml", nargs="+", type=Path)
    parser.add_argument("--check", action="store_true", help="fail if the tables are stale")
    options = parser.parse_args(arguments)
    tables = merge([read_release(path) for path in options.xml])
    content = json.dumps(tables, indent=1) + "\n"
    return write_or_check(Path(TABLES_FILE), content, check=options.check)


if __name__ == "__main__":
    sys.exit(main())
