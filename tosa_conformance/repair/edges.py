"""Functions as the edges of a graph: who calls them, and whether their types may change."""

from __future__ import annotations

from ..graph import Graph, Operation, Symbol, Value, children, walk


def callee_of(graph: Graph, call: Operation) -> Operation | None:
    """The function that a func.call names, if it has a body of ours."""
    name, holder = call.form.attributes.get("callee"), graph.parents.get(call)
    while holder and holder.name != "builtin.module":
        holder = graph.parents.get(holder)
    if not isinstance(name, Symbol) or holder is None:
        return None
    named = (each for each in children(holder) if each.form.symbol == name.path[0])
    return next(filter(has_plain_body, named), None)


def callers_of(graph: Graph, function: Operation) -> list[Operation]:
    holder, name = graph.parents.get(function), Symbol((function.form.symbol or "",))
    return [
        each for each in walk([holder or function]) if each.form.attributes.get("callee") == name
    ]


def has_plain_body(function: Operation) -> bool:
    """Whether it is one block that ends with a return whose types we can write."""
    body = function.regions[0] if function.regions else []
    has_return = len(body) == 1 and body[0].operations[-1].name == "func.return"
    return function.name == "func.func" and has_return


def is_free_to_change(graph: Graph, function: Operation) -> bool:
    return has_plain_body(function) and not callers_of(graph, function)


def ends_of(function: Operation) -> tuple[list[Value], Operation]:
    """The arguments and the return of a plain body."""
    body = function.regions[0][0]
    return body.arguments, body.operations[-1]
