"""Check that accounting.tsv maps every ERROR_IF, REQUIRE and level limit of the specification.

A statement is known by its file, its kind and a hash of its condition. So the map holds none of
Arm's text, and a statement that a release adds or changes shows up as unmapped.
"""

from __future__ import annotations

import argparse
import hashlib
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import parse

from tosa_conformance.validator.options.catalog import RULES

MAP_FILE = Path(__file__).with_name("accounting.tsv")

# Why a statement has no rule.
REASONS = {
    "(helper)": "it guards a helper function, and holds whenever the operator's own rules do",
    "(harness)": "it belongs to the accuracy check of implementations, not to graphs",
    "(erratum)": "as written it contradicts its own comment; the type rows say what is meant",
}

_STATEMENT = re.compile(r"^[ \t]*(ERROR_IF|REQUIRE) ?\(", re.MULTILINE)
_CHAPTERS = ("introduction.adoc", "operators.adoc")


class Statement(NamedTuple):
    source: str
    kind: str
    condition: str
    line: int | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        digest = hashlib.sha256("".join(self.condition.split()).encode()).hexdigest()
        return self.source, self.kind, digest[:8]


def read_map(path: Path = MAP_FILE) -> dict[tuple[str, str, str], list[str]]:
    rows = (line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()[1:])
    return {(source, kind, digest): answer.split(",") for source, kind, digest, answer in rows}


def statements(specification: Path) -> Iterator[Statement]:
    """Those of a checkout, or the level limits alone of a tosa.xml."""
    if specification.is_file():
        yield from _level_limits(specification)
        return
    yield from _level_limits(specification / "tosa.xml")
    pseudocode = specification / "pseudocode"
    for path in sorted(pseudocode.rglob("*.tosac")):
        yield from _conditions(path, path.relative_to(pseudocode).as_posix())
    for name in _CHAPTERS:
        yield from _conditions(specification / "chapters" / name, f"chapters/{name}")


def _level_limits(xml: Path) -> Iterator[Statement]:
    for operator in parse(xml).iter("operator"):
        for limit in operator.iter("levellimit"):
            condition = f"{limit.get('value')} <= {limit.get('limit')}"
            yield Statement(f"tosa.xml/{operator.findtext('name')}", "LEVEL_CHECK", condition)


def _conditions(path: Path, source: str) -> Iterator[Statement]:
    text = re.sub(r"//.*", "", path.read_text(encoding="utf-8"))
    for start in _STATEMENT.finditer(text):
        depth, end = 1, start.end()
        while depth and end < len(text):
            depth += {"(": 1, ")": -1}.get(text[end], 0)
            end += 1
        line = text.count("\n", 0, start.end()) + 1
        yield Statement(source, start[1], text[start.end() : end - 1], line)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specification", nargs="+", type=Path, help="a checkout, or a tosa.xml")
    options = parser.parse_args(arguments)
    answers = read_map()
    missing = 0
    for specification in options.specification:
        totals: Counter[tuple[str, str]] = Counter()
        for statement in statements(specification):
            answer = answers.get(statement.key, ["unmapped"])
            if not all(each in RULES or each in REASONS for each in answer):
                missing += 1
                print("unmapped:", *statement.key, f"line {statement.line}", sep="\t")
                print("   ", " ".join(statement.condition.split()))
            kind = statement.kind + " in chapters" * statement.source.startswith("chapters/")
            totals[kind, "a rule" if answer[0] in RULES else answer[0]] += 1
        print(specification)
        for (kind, outcome), count in sorted(totals.items()):
            print(f"{count:6}  {kind}: {outcome}")
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
