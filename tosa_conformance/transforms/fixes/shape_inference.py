"""Carries the sizes that are known through a graph, its control flow and its calls."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from ...dialect.results import result_shapes
from ...ir import CONTROL_FLOW, Block, Operation, Shape, Type, Value, walk
from ...ir.graph import callee_of, callers_of, ends_of, has_plain_body, is_free_to_change, is_public
from ...ir.messages import UsageError
from ...ir.operations import Nested, run_nested
from ...ir.types import all_match, merge_shapes, shapes_agree
from ...validator.options import Safety
from ..builder import Builder
from ..fix_pass import FixPass
from ..rewriter import Snapshot

_SIZE_OPERANDS = {"tosa.reshape": 1, "tosa.slice": 2, "tosa.tile": 1}


def infer_shapes(fix_pass: FixPass, given: Mapping[Value, Shape]) -> None:
    """A function takes the shapes of its first call. If others disagree, it keeps its types."""
    start, pinned = Snapshot(fix_pass.rewriter), set[Operation]()
    while True:
        inference = ShapeInference(fix_pass, pinned)
        for argument, shape in given.items():
            inference.give(argument, shape)
        inference.run()
        if not (clashing := inference.clashing_callees() - pinned):
            return
        pinned |= clashing
        start.restore()
        fix_pass.start_over()


class ShapeInference:
    """The functions in `pinned` keep their signatures."""

    def __init__(self, fix_pass: FixPass, pinned: Collection[Operation]) -> None:
        self.fix_pass = fix_pass
        self.rewriter = fix_pass.rewriter
        self._pinned = pinned
        self._learned: list[tuple[Value, Type]] = []  # each with the type that it had
        calls = (each for each in walk(fix_pass.graph.roots) if each.name == "func.call")
        self._callees = {call: callee_of(fix_pass.graph, call) for call in calls}
        self._entered: set[Operation] = set()

    def give(self, argument: Value, shape: Shape) -> None:
        function = self.rewriter.parameters[argument].owner
        if is_free_to_change(self.fix_pass.graph, function) and self.learn(argument, shape):
            self.fix_pass.note(function)
            return
        user = next(filter(self._pins_its_operands, self.rewriter.users_of(argument)), None)
        if callers_of(self.fix_pass.graph, function):
            reason = f"@{function.form.symbol} is called"
        elif user is None:
            reason = f"we cannot rewrite this {function.name}"
        elif (callee := self._callees.get(user)) in self._pinned and callee:
            reason = f"it goes to @{callee.form.symbol}, which is called with other shapes too"
        else:
            reason = f"it goes to a {user.name}, whose types we cannot change"
        raise UsageError(f"{argument.name} cannot be given a shape: {reason}")

    def clashing_callees(self) -> set[Operation]:
        """The functions that no longer have the types of one of their calls."""
        return {
            callee
            for call, callee in self._callees.items()
            if callee
            and (signature := callee.form.function_type)
            and not all(
                map(all_match, (call.form.operand_types, call.form.result_types), signature)
            )
        }

    def run(self) -> None:
        called = set(self._callees.values())
        for function in walk(self.fix_pass.graph.roots):
            if has_plain_body(function) and (function not in called or function in self._pinned):
                run_nested(self._block(function.regions[0][0]))
        for value, _ in self._learned:
            if producer := self.rewriter.producers.get(value):
                self.fix_pass.note(producer)
        for operation in walk(self.fix_pass.graph.roots):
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
            self.rewriter.retype(value, value.type.with_shape(shape))
        return True

    def _pins_its_operands(self, user: Operation) -> bool:
        if user.name == "func.call":
            callee = self._callees[user]
            return callee is None or callee in self._pinned or not self._takes_any(callee)
        if user.name == "func.return":
            function = self.rewriter.parents[user]
            return not has_plain_body(function) or function in self._pinned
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
        if is_public(callee) and self.fix_pass.safety is Safety.EQUIVALENT:
            return False  # other callers may pass other sizes
        return all(
            each.name.startswith("tosa.") or each.name in ("func.return", "func.call")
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
        analysis = self.fix_pass.analysis
        return result_shapes(analysis.op(operation)) if analysis.is_sound(operation) else []

    def _call(self, call: Operation) -> Nested[None]:
        callee = self._callees[call]
        if callee is None or callee in self._pinned:
            return
        if callee not in self._entered:
            self._entered.add(callee)
            given = call.operands if self._takes_any(callee) else ()
            yield self._block(callee.regions[0][0], given)
        for result, value in zip(call.results, ends_of(callee)[1].operands, strict=True):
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
        written = self.fix_pass.analysis.sizes(operation.operands[position]) or ()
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
        shape = self.fix_pass.build_before(operation, partial(Builder.shape, sizes=sizes))
        self.rewriter.set_operand(operation, position, shape)
        self.fix_pass.note(operation)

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
            self.fix_pass.note(cast)
