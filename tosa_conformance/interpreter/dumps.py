"""Compares each dump of a log with the one before, to name the first pass that changes results."""

from __future__ import annotations

from dataclasses import replace

from ..ir import CALLS, FunctionType, Graph, Operation, Value, frozen, walk
from ..ir.graph import ends_of, function_called_by, functions_by_name, is_public
from ..ir.messages import TosaInputError, counted, listed
from ..ir.operations import DATA_ATTRIBUTES, STRUCTURE
from .comparison import Comparison, Outcome, faults_of_meaning
from .steps import ELIDED_HINT
from .wrappers import PASSING_ON, WRAPPERS

# While a lowering is under way, these join a function's old types to its TOSA.
_GLUE = (
    "torch_c.to_builtin_tensor",
    "torch_c.from_builtin_tensor",
    "builtin.unrealized_conversion_cast",
)
_RUNNABLE = (*STRUCTURE, *DATA_ATTRIBUTES, *PASSING_ON, *WRAPPERS)
_TITLES_SHOWN = 6
_FIRST_PASS = "so that pass is not checked; if it takes TOSA, add --mlir-print-ir-before-all"
_WITH_WEIGHTS = (
    "Dumps have their weights with --mlir-print-ir-module-scope --mlir-disable-threading."
)


def compare_dumps(log: Graph, settings: Comparison) -> Outcome:
    """`settings` has the options. Raises TosaInputError as a comparison does."""
    latest: dict[str, Graph] = {}  # by the function
    skipped, notes, passes = [], dict.fromkeys(log.notes), 0
    errors: list[TosaInputError] = []
    for done, (root, title) in enumerate(log.dumps.items()):
        if settings.progress:
            settings.progress(done / len(log.dumps))
        dump = _without_glue(Graph([root], log.locate))
        names = [name for name, each in functions_by_name(dump).items() if is_public(each)]
        is_new = not any(name in latest for name in names)
        if not (names and _is_all_tosa(dump)) or (is_new and faults_of_meaning(dump)):
            skipped.append(title)
            continue
        if not latest and title.startswith("after"):
            notes[f"the first dump that can be run is {title}, {_FIRST_PASS}"] = None
        for name in names:
            if earlier := latest.get(name):
                comparison = replace(settings, before=earlier, after=dump, only=name, progress=None)
                try:
                    outcome = comparison.run()
                except TosaInputError as error:
                    errors.append(error)
                    outcome = Outcome()
                if outcome.finding:
                    operation, finding = outcome.finding
                    finding = finding._replace(message=f"{title}, {finding.message}")
                    return replace(
                        outcome, finding=(operation, finding), compared=f"@{name}, {title}"
                    )
                notes |= dict.fromkeys(outcome.notes)
            latest[name] = dump
        passes += not is_new
    for first in errors:
        cause = first.cause.replace(ELIDED_HINT, _WITH_WEIGHTS)
        raise TosaInputError(cause, first.file, first.line, first.column)
    if not passes:
        raise TosaInputError(
            "no two dumps of a function hold TOSA alone", log.locate(log.roots[0]).file
        )
    if skipped:
        titles = listed(list(dict.fromkeys(skipped))[:_TITLES_SHOWN])
        notes[f"{counted(len(skipped), 'dump')} skipped that cannot be run, as {titles}"] = None
    return Outcome(
        compared=f"{counted(passes, 'dump')}, each against the one before", notes=list(notes)
    )


def _is_all_tosa(dump: Graph) -> bool:
    operations = list(walk(dump.roots))
    calls = (each for each in operations if each.name in CALLS)
    is_known = all(each.operator or each.name in _RUNNABLE for each in operations)
    return is_known and all(function_called_by(dump, each) for each in calls)


def _without_glue(dump: Graph) -> Graph:
    """The functions then take and give tensors. What the frontend has left unused goes too."""
    for function in functions_by_name(dump).values():
        (arguments, end), body = ends_of(function), function.regions[0][0].operations
        inner: dict[Value, Value] = {}
        for glue in (each for each in body if each.name in _GLUE and len(each.operands) == 1):
            source = inner.get(glue.operands[0], glue.operands[0])
            if source in arguments and glue.results[0].type.kind == "tensor":
                source.type = glue.results[0].type
            inner[glue.results[0]] = source
        for operation in walk(body):
            operation.operands = [inner.get(each, each) for each in operation.operands]
        used: set[Value] = set()
        for operation in body[::-1]:
            is_frontends = operation.name in _GLUE or operation.name.startswith("torch.")
            if is_frontends and used.isdisjoint(operation.results):
                body.remove(operation)
            else:
                used.update(value for each in walk([operation]) for value in each.operands)
        if inner:
            _follow_types(function, arguments, end)
    dump.forget_tables()
    return dump


def _follow_types(function: Operation, arguments: list[Value], end: Operation) -> None:
    signature = FunctionType(
        *(tuple(each.type for each in values) for values in (arguments, end.operands))
    )
    end.form = end.form._replace(operand_types=signature.results)
    attributes = frozen({**function.form.attributes, "function_type": signature})
    function.form = function.form._replace(attributes=attributes)
