"""The findings on a log of dumps: each once, after the pass that brought it in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from ..ir import FUNCTIONS, Graph, Located, Operation, walk

# A pass on functions prints each without the module that holds what it names.
_NEEDING_THE_MODULE = ("function-call", "variable-undeclared")


def first_appearances(graph: Graph, findings: list[Located]) -> list[Located]:
    places: dict[Operation, tuple[Operation, str | None]] = {}
    last_dumps: dict[str | None, Operation] = {}  # by the function
    for root in graph.roots:
        name = None
        for operation in walk([root]):
            name = operation.form.symbol if operation.name in FUNCTIONS else name
            places[operation], last_dumps[name] = (root, name), root

    counts: dict[Operation, Counter[Hashable]] = {root: Counter() for root in graph.roots}
    most: Counter[Hashable] = Counter()
    firsts = []
    for operation, finding in sorted(findings, key=lambda each: places[each[0]][0].start):
        root, name = places[operation]
        lacks_the_module = finding.rule in _NEEDING_THE_MODULE and root.start == root.end
        if lacks_the_module or finding.rule == "foreign-operation":  # a lowering is under way
            continue
        kind = name, finding.cause or (finding.rule, operation.name)
        counts[root][kind] += 1
        if counts[root][kind] > most[kind]:
            most[kind] += 1
            firsts.append((operation, finding, root, kind))

    titled = []
    for operation, finding, root, kind in firsts:
        is_gone = not counts[last_dumps[kind[0]]][kind]
        when = f", {graph.dumps[root]}{' (and later gone)' * is_gone}"
        cause = finding.cause and finding.cause + when
        titled.append(
            (operation, finding._replace(message=finding.message + when, cause=cause, fix=None))
        )
    return titled
