"""What is known of a value before the graph runs: its constant contents, or its bounds.

A value is followed back through its producers on demand, and only once.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from weakref import proxy

from ..ir import CONTROL_FLOW, DATA_ATTRIBUTES, Constant, Operation, Shape, Value, tensor_type
from ..ir.operations import Nested, run_nested
from .bounds import Bounds, Propagation, written_data
from .results import SHAPE_OPERATIONS, shape_value
from .view import Op, signature_of

# Elements that one fold may touch, and that all of a graph's folds may touch together.
FOLD_BUDGET = 1 << 22
GRAPH_BUDGET = 1 << 25

_SMALL = 1 << 16  # elements of a constant that is quicker to read than NumPy is to import

# Any other operator's results follow from its operands, and fold if it has a kernel.
_NOT_PURE = ("tosa.custom", *CONTROL_FLOW)

# Whether the rules accept an operation's shapes and attributes, as a kernel needs them to.
Soundness = Callable[["Analysis", Operation], bool]


class _Sources(dict[Value, Hashable]):
    """A dict, so that the rule engine's many look-ups of known values cost no call."""

    def __init__(self, producers: Mapping[Value, Operation]) -> None:
        self._producers = producers

    def __missing__(self, value: Value) -> Hashable:
        producer = self._producers.get(value)
        if producer and producer.form.name in DATA_ATTRIBUTES:
            self[value] = producer.form
        else:
            run_nested(self._trace(value))
        return self[value]

    def _trace(self, value: Value) -> Nested[None]:
        self[value] = None  # also the answer for a value that feeds itself
        producer = self._producers.get(value)
        if producer is None:
            return
        if producer.name in DATA_ATTRIBUTES:
            self[value] = producer.form
        elif producer.name in SHAPE_OPERATIONS:
            self[value] = value
        elif producer.operands and producer.name not in _NOT_PURE and signature_of(producer.form):
            for operand in producer.operands:
                source = self._producers.get(operand)
                if operand not in self and source and source.operands:
                    yield self._trace(operand)
                if self[operand] is None:
                    return
            self[value] = value


class Analysis:
    """`sources[value]` is None unless the value depends on constants alone. If it does, values
    with the same source have the same contents.
    """

    def __init__(self, producers: Mapping[Value, Operation], is_sound: Soundness) -> None:
        self.producers = producers
        self._is_sound = is_sound
        self.sources = _Sources(producers)
        self._contents: dict[Value, Constant | None] = {}
        self._overflows: dict[Value, str] = {}
        self._sizes: dict[Hashable, Shape | None] = {}
        # Weakly, as the command runs without the cycle collector and would never free this.
        self.propagation = Propagation(producers, partial(Analysis.op, proxy(self)))
        self._soundness: dict[Hashable, bool] = {}
        self._budget = GRAPH_BUDGET

    def op(self, operation: Operation) -> Op:
        return Op(operation, self.sizes)

    def is_sound(self, operation: Operation) -> bool:
        key = (operation.form, *[self.sources[each] for each in operation.operands])
        if key not in self._soundness:
            self._soundness[key] = self._is_sound(self, operation)
        return self._soundness[key] and not operation.defects

    def is_compile_time(self, value: Value) -> bool:
        """Whether a value may feed an operand that must be constant.

        A shape operator's result may, as its own inputs are held to that.
        """
        producer = self.producers.get(value)
        name = producer.form.name if producer else ""
        return name in DATA_ATTRIBUTES or name in SHAPE_OPERATIONS

    def constant(self, value: Value) -> Constant | None:
        """None if the value varies, its data is elided, or folding it is over the budget."""
        producer = self.producers.get(value)
        if producer and producer.form.name in DATA_ATTRIBUTES:
            return written_data(producer, value)
        return self._contents[value] if value in self._contents else run_nested(self._fold(value))

    def overflow(self, value: Value) -> str | None:
        """How the integer arithmetic that gives this value from constants overflows, if it does."""
        self.constant(value)
        return self._overflows.get(value)

    def sizes(self, value: Value) -> Shape | None:
        """The entries of a shape, with None for each that is unknown."""
        source = self.sources[value]
        if source not in self._sizes:
            if source is value and self.is_compile_time(value):
                run_nested(self._compute_sizes(value))
            else:
                self._sizes[source] = self._entries(value) if source else None
        return self._sizes[source]

    def bounds(self, value: Value) -> Bounds:
        return self.propagation.bounds(value)

    def is_finite(self, value: Value) -> bool:
        return self.propagation.is_finite(value)

    def _fold(self, value: Value) -> Nested[Constant | None]:
        if value in self._contents or self.sources[value] is None:
            return self._contents.get(value)
        producer = self.producers[value]
        if producer.name in SHAPE_OPERATIONS:
            sizes = self.sizes(value)
            if sizes is None or None in sizes or any((size or 0) >> 63 > 0 for size in sizes):
                return None
            return Constant(tensor_type((len(sizes),), "index"), [size or 0 for size in sizes])

        self._contents[value] = None
        operands = []
        for operand in producer.operands:
            is_written = self.sources[operand] is not operand
            constant = self.constant(operand) if is_written else (yield self._fold(operand))
            if constant is None or ((constant.type.size or 0) <= _SMALL and constant.is_missing):
                return None
            operands.append(constant)
        self._contents[value] = self._computed(producer, operands, value)
        return self._contents[value]

    def _computed(
        self, operation: Operation, operands: list[Constant], result: Value
    ) -> Constant | None:
        values = (*operation.operands, *operation.results)
        if not all(each.type.size or each.type.kind == "shape" for each in values):
            return None
        if not self.is_sound(operation):
            return None
        from .kernels import Step, fold, obstacle  # they need NumPy, which is slow to import

        if obstacle(self.op(operation)):
            return None
        step, budget = Step(operation, self.sizes), min(FOLD_BUDGET, self._budget)
        folded = fold(step, operands, operation.results.index(result), budget)
        self._budget -= folded.cost
        if folded.faults and folded.faults[0].rule == "integer-overflow":
            self._overflows[result] = str(folded.faults[0])
        return folded.constant

    def _entries(self, value: Value) -> Shape | None:
        constant = self.constant(value) if (value.type.size or 0) <= _SMALL else None
        return constant.entries() if constant else None

    def _compute_sizes(self, value: Value) -> Nested[None]:
        self._sizes[value] = None
        producer = self.producers.get(value)
        if producer is None or producer.name not in SHAPE_OPERATIONS:
            return
        operands = []
        for operand in producer.operands if producer.name != "tosa.dim" else ():
            is_shape = operand.type.kind == "shape"
            if is_shape and operand not in self._sizes and self.sources[operand] is operand:
                yield self._compute_sizes(operand)
            if is_shape:
                length = operand.type.size or 0
                known = self.sizes(operand)
                operands.append(known if known and len(known) == length else (None,) * length)
            else:
                operands.append(self._entries(operand) or (None,))
        self._sizes[value] = shape_value(producer.form, operands)
