"""Reduce graphs to faults that need one operation, or two, and count the tests.

Each fault is an operation, or a pair, that has been given an attribute. It fails if more than one
operation is left for one or three for two, or if that takes over 100 tests or 4 kB.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random

from tosa_conformance import convert, reduce, validate

_COMPUTING = re.compile(r' *(%[\w#]+) = "tosa\.(?!const)')
_SIGNATURE = " : ("


def marked(lines: list[str], places: list[int]) -> str:
    lines = lines.copy()
    for number, place in enumerate(places):
        head, _, tail = lines[place].rpartition(_SIGNATURE)
        lines[place] = f"{head} {{fault.part{number}}}{_SIGNATURE}{tail}"
    return "".join(lines)


def has_marks(count: int, graph: str) -> bool:
    return graph.count("fault.part") == count


def has_linked_marks(graph: str) -> bool:
    first = re.search(r"(%\w+) = .*fault\.part0", graph)
    return bool(first and re.search(rf"= .*{first[1]}\b.*fault\.part1", graph))


def faults(graph: str, random: Random) -> Iterator[tuple[str, str, Callable[[str], bool]]]:
    lines = graph.splitlines(keepends=True)
    names = {at: found[1] for at, line in enumerate(lines) if (found := _COMPUTING.match(line))}
    places, third = list(names), len(names) // 3
    yield "one", marked(lines, [random.choice(places)]), partial(has_marks, 1)
    far = [random.choice(places[:third]), random.choice(places[-third:])]
    yield "two, far apart", marked(lines, far), partial(has_marks, 2)
    first = random.choice(places[: 2 * third])
    user = next(at for at in places if at > first and re.search(rf"{names[first]}\b", lines[at]))
    yield "two, linked", marked(lines, [first, user]), has_linked_marks


def operation_count(graph: str) -> int:
    counts = validate(graph).op_counts.items()
    return sum(count for name, count in counts if re.match(r"tosa\.(?!const)", name))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options, all_hold = parser.parse_args(), True
    print(
        "| Graph | Operations | Fault | Most left | Most tests | Most bytes |\n" + "|---" * 6 + "|"
    )
    for path in options.graphs:
        graph = convert(path, "generic").decode()
        rows: dict[str, list[tuple[int, int, int]]] = {}
        for seed in range(options.seeds):
            for kind, faulty, fails in faults(graph, Random(seed)):
                module, _, tests = reduce(faulty, fails)
                rows.setdefault(kind, []).append((operation_count(module), tests, len(module)))
        for kind, found in rows.items():
            left, tests, size = map(max, zip(*found, strict=True))
            all_hold &= left <= (1 if kind == "one" else 3) and tests <= 100 and size < 4000
            print("", path.stem, operation_count(graph), kind, left, tests, size, "", sep=" | ")
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
