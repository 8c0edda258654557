"""The producers and users of an operation, for the rules that declare `neighbours=True`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...dialect.view import Op, signature_of
from ...ir import Graph, Operation, Scalar, Value
from ..call import Call


def producer_of(call: Call, name: str) -> Operation | None:
    graph, value = _located(call, name)
    return graph.producers.get(value)


def users_of(call: Call, name: str) -> Sequence[Operation]:
    graph, value = _located(call, name)
    return list(graph.users.get(value, ()))


def sound_producer_of(call: Call, name: str) -> Op | None:
    """The producer, if it is a TOSA operation with sound shapes and attributes."""
    producer = producer_of(call, name)
    is_sound = producer and producer.operator and call.analysis.is_sound(producer)
    return call.analysis.op(producer) if producer and is_sound else None


def ancestors_of(call: Call, name: str) -> Iterator[Op]:
    """The TOSA operations that a value is computed by, from the last on."""
    graph, value = _located(call, name)
    pending, seen = [value], {value}
    while pending:
        producer = graph.producers.get(pending.pop())
        if producer and signature_of(producer.form):
            yield call.analysis.op(producer)
            pending += [each for each in producer.operands if each not in seen]
            seen.update(producer.operands)


def sole_producers_of(call: Call, name: str) -> Iterator[Op]:
    """Back along first operands, for as long as each producer is sound and has no other user."""
    graph, value = _located(call, name)
    while len(graph.users.get(value, ())) == 1 and (producer := graph.producers.get(value)):
        if not (producer.operator and producer.operands and call.analysis.is_sound(producer)):
            return
        yield call.analysis.op(producer)
        value = producer.operands[0]


def number_in(call: Call, value: Value) -> Scalar | None:
    """What a neighbour's constant operand of one element holds."""
    constant = call.analysis.constant(value)
    values = constant.values() if constant else None
    return values[0] if values else None


def _located(call: Call, name: str) -> tuple[Graph, Value]:
    if call.site is None:
        raise KeyError("this rule does not declare that it reads neighbours")
    graph, operation = call.site
    return graph, [*operation.operands, *operation.results][call.signature.positions[name]]
