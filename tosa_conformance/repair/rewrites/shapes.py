"""Real sizes in place of dynamic dimensions and of -1."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

from ...common.errors import UsageError
from ...common.nesting import Nested, run_nested
from ...common.wording import counted, show
from ...graph import (
    CONTROL_FLOW,
    Block,
    Graph,
    Operation,
    Shape,
    Type,
    Value,
    tensor_type,
    walk,
)
from ...graph.functions import callee_of, callers_of, entry_function, has_plain_body
from ...graph.types import merge_shapes, shapes_agree
from ...operators.results import result_shapes
from ..builder import Builder
from ..mender import Mender

InputShapes = Sequence[Sequence[int] | None]

_SIZE_OPERANDS = {"tosa.reshape": 1, "tosa.slice": 2, "tosa.tile": 1}


def shapes_by_argument(graph: Graph, input_shapes: InputShapes | None) -> dict[Value, Shape]:
    """The shapes that tell something new. Raises UsageError for one that cannot be."""
    if input_shapes is None:
        return {}
    entry = entry_function(graph)
    arguments = entry.regions[0][0].arguments
    if isinstance(input_shapes, str | Mapping) or len(input_shapes) != len(arguments):
        raise UsageError(
            f"@{entry.form.symbol} has {counted(len(arguments), 'input')}; give a list with one"
            " shape for each, in order"
        )
    shapes: dict[Value, Shape] = {}
    for index, (argument, given) in enumerate(zip(arguments, input_shapes, strict=True)):
        if given is None:
            continue
        try:
            sizes = tuple(map(operator.index, given))
        except TypeError:
            raise UsageError(
                f"the shape of input {index} is {given!r}, not a list of integers"
            ) from None
        is_possible = argument.type.kind == "tensor" and shapes_agree(sizes, argument.type.shape)
        if not is_possible or not all(0 < size < 1 << 31 for size in sizes):
            raise UsageError(
                f"input {index} is {argument.type}, which cannot have the shape {show(sizes)}"
            )
        if sizes != argument.type.shape:
            shapes[argument] = sizes
    return shapes


def fix_input_shapes(mender: Mender, shapes: dict[Value, Shape]) -> None:
    inference = _Inference(mender)
    for argument, shape in shapes.items():
        function = mender.rewriter.parameters[argument].owner
        if (
            not has_plain_body(function)
            or callers_of(mender.graph, function)
            or not inference.learn(argument, shape)
        ):
            raise UsageError(
                f"{argument.name} cannot be given a shape: @{function.form.symbol} is called, or an"
                " operation of another dialect takes that input"
            )
        mender.note(function)
    inference.run()


def infer_shapes(mender: Mender, operations: list[Operation]) -> None:
    _Inference(mender).run()
    for operation in operations:
        mender.leave(operation, "its sizes depend on the inputs, so give input shapes")


class _Inference:
    def __init__(self, mender: Mender) -> None:
        self.mender = mender
        self.rewriter = mender.rewriter
        self._learned: list[tuple[Value, Type]] = []  # each with the type that it had
        self._call_counts = Counter(
            callee_of(mender.graph, each)
            for each in walk(mender.graph.roots)
            if each.name == "func.call"
        )

    def run(self) -> None:
        for function in walk(self.mender.graph.roots):
            if has_plain_body(function) and self._call_counts[function] != 1:
                run_nested(self._block(function.regions[0][0]))
        for value, _ in self._learned:
            if producer := self.rewriter.producers.get(value):
                self.mender.note(producer)
        for operation in walk(self.mender.graph.roots):
            if operation.name in _SIZE_OPERANDS:
                self._write_sizes(operation)

    def learn(self, value: Value, shape: Shape | None) -> bool:
        """False if the value's type cannot take this in."""
        known = value.type.shape
        if shape is None or value.type.kind != "tensor" or not shapes_agree(known, shape):
            return False
        shape = shape if known is None else merge_shapes(known, shape)
        if shape != known:
            if any(map(self._pins_its_operands, self.rewriter.users_of(value))):
                return False
            self._learned.append((value, value.type))
            self.rewriter.retype(value, tensor_type(shape, value.type.element))
        return True

    def _pins_its_operands(self, user: Operation) -> bool:
        if user.name == "func.call":
            callee = callee_of(self.mender.graph, user)
            return callee is None or self._call_counts[callee] != 1 or not self._takes_any(callee)
        if user.name == "func.return":
            function = self.rewriter.parents[user]
            return not has_plain_body(function) or self._call_counts[function] > 1
        return not user.name.startswith("tosa.") and not self._can_drop(user)

    def _can_drop(self, operation: Operation) -> bool:
        """Whether it is a tensor.cast, outside any loop, whose users could take its operand."""
        is_cast = (
            operation.name == "tensor.cast"
            and len(operation.operands) == len(operation.results) == 1
        )
        if not is_cast or self.rewriter.parents[operation].name != "func.func":
            return False
        return not any(map(self._pins_its_operands, self.rewriter.users_of(operation.results[0])))

    def _takes_any(self, callee: Operation) -> bool:
        return all(
            each.name.startswith("tosa.") or each.name == "func.return"
            for each in walk(callee.regions[0][0].operations)
        )

    def _block(self, block: Block, inputs: Sequence[Value] = ()) -> Nested[Sequence[Value]]:
        """Gives what the block returns or yields."""
        for argument, given in zip(block.arguments, inputs, strict=False):
            self.learn(argument, given.type.shape)
        for operation in block.operations:
            if operation.name in CONTROL_FLOW:
                yield self._control_flow(operation)
            elif operation.name == "func.call":
                yield self._call(operation)
            elif operation.name == "tensor.cast":
                self._drop_cast(operation)
            elif operation.name.startswith("tosa.") and any(
                each.type.size is None for each in operation.results
            ):
                for result, shape in zip(operation.results, self._shapes(operation), strict=False):
                    self.learn(result, shape)
        return block.operations[-1].operands if block.operations else ()

    def _shapes(self, operation: Operation) -> list[Shape | None]:
        analysis = self.mender.analysis
        return result_shapes(analysis.op(operation)) if analysis.is_sound(operation) else []

    def _call(self, call: Operation) -> Nested[None]:
        callee = callee_of(self.mender.graph, call)
        if callee and self._call_counts[callee] == 1:
            returned = yield self._block(callee.regions[0][0], call.operands)
            for result, value in zip(call.results, returned, strict=True):
                self.learn(result, value.type.shape)

    def _control_flow(self, operation: Operation) -> Nested[None]:
        """A loop's shapes hold only if its body gives back those that it was given."""
        is_loop = operation.name == "tosa.while_loop"
        inputs, mark = operation.operands[0 if is_loop else 1 :], len(self._learned)
        yields = []
        for region in operation.regions:
            yields.append((yield self._block(region[0], inputs)) if region else ())
        first, second = inputs if is_loop else yields[0], yields[-1]
        agreed = [a.type.shape == b.type.shape for a, b in zip(first, second, strict=False)]
        if is_loop and not all(agreed):
            while len(self._learned) > mark:
                self.rewriter.retype(*self._learned.pop())
            return
        for result, value, is_agreed in zip(operation.results, first, agreed, strict=False):
            if is_agreed:
                self.learn(result, value.type.shape)

    def _write_sizes(self, operation: Operation) -> None:
        position = _SIZE_OPERANDS[operation.name]
        if len(operation.operands) != position + 1 or len(operation.results) != 1:
            return
        written = self.mender.analysis.sizes(operation.operands[position]) or ()
        shapes = self._shapes(operation) if -1 in written else []
        before, after = (
            operation.operands[0].type.static_shape,
            operation.results[0].type.static_shape,
        )
        if not shapes or before is None or after is None or not shapes_agree(shapes[0], after):
            return
        sizes = after
        if operation.name == "tosa.tile":
            sizes = tuple(new // (old or 1) for new, old in zip(after, before, strict=False))
        shape = self.mender.build_before(operation, partial(Builder.shape, sizes=sizes))
        self.rewriter.set_operand(operation, position, shape)
        self.mender.note(operation)

    def _drop_cast(self, cast: Operation) -> None:
        """Frontends write one where a dynamic size meets a static one."""
        if not self._can_drop(cast):
            return
        (source,), (result,) = cast.operands, cast.results
        is_learned = any(value is source for value, _ in self._learned)
        if source.type.could_be(result.type) and (is_learned or source.type.size is not None):
            self.learn(source, result.type.shape)
            self.rewriter.replace_uses(result, source)
            self.rewriter.erase(cast)
            self.mender.note(cast)
