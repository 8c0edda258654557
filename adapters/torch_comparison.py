"""Finds the first PyTorch operator whose result a lowering does not reproduce.

Only if the final results differ is the model lowered again, with every value as a result.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ..dialect.kernels import Array
from ..formats import opened
from ..interpreter.differences import aligned
from ..interpreter.execution import Execution, run_graph
from ..interpreter.inputs import as_array
from ..interpreter.listeners import Tensor
from ..interpreter.runner import Runner
from ..interpreter.tolerance import ArrayTolerance, Mismatch, Side, require_tolerance
from ..interpreter.trials import merged
from ..ir import Finding, Frame, Graph, Located, Location
from ..ir.elements import SIGNIFICANT_BITS
from ..ir.graph import ends_of, entry_function
from ..validator.engine import Verdict
from .hosts import TORCH_MLIR
from .notices import UINT8_HINT, stand_in
from .torch_examples import Example, is_uint8, tensors_in

_FRAME = re.compile(r'File "([^"]+)", line ([0-9]+),')
_OF_THE_PROGRAM = ("dynamic_shapes", "strict")
_OF_THE_LOWERING = ("decomposition_table", "backend_legal_ops", "allow_non_finites")

_HINT = "Write this line with other operators, or in a wider type."
_HALF_HINT = "Compute it in float32, as PyTorch does inside many operators: f(x.float()).half()."
_INTEGER_HINT = "Compute it in float32, and round the result as you want it."
_LARGE_HINT = "Keep its values within int32, in which torch-mlir computes many operators."
_RANDOM_HINT = "It draws random numbers: call model.eval(), or pass them in as an input."
_HALVES = {"bf16", "f16"}
_EXACT_IN_F32 = 1 << SIGNIFICANT_BITS["f32"]


class Comparison:
    """`lowered` is what `fx.export_and_import` made of the example."""

    def __init__(self, lowered: Any, example: Example, tolerance: float | None) -> None:
        require_tolerance(tolerance)
        self._lowered, self._tolerance = lowered, tolerance
        self._export = TORCH_MLIR.load("fx").export_and_import
        self._model, self._example = example.model, example

    def testify(self, graph: Graph, verdict: Verdict) -> list[Located]:
        execution = run_graph(graph, self._example.inputs, reshaping=True)
        findings = merged(verdict.findings, execution.findings)
        if execution.outputs is None:
            return findings
        expected = self._eager_results()
        is_for_device = bool(verdict.options and verdict.options.device)
        mismatches = self._mismatches(graph, execution, expected, any_rank=is_for_device)
        # A repair may have taken out roundings that PyTorch makes, so the lowering has a say too.
        if mismatches and self._is_within_the_lowering(execution, expected, is_for_device):
            return findings
        for index, text, _ in mismatches[:1]:
            end = ends_of(entry_function(graph))[1]
            findings.append(
                self._first_difference(graph) or (end, _mismatch(f"result {index} {text}", _HINT))
            )
        return findings

    def _mismatches(
        self,
        graph: Graph,
        execution: Execution,
        tensors: Sequence[Any],
        *,
        any_rank: bool = False,
        own: Sequence[Array] | None = None,
    ) -> list[Mismatch]:
        """The noise is the graph's, whose `own` results may be others than the execution's."""
        outputs = list(execution.outputs or ())
        if len(tensors) > len(outputs):
            return [Mismatch(len(outputs), f"is missing: the model has {len(tensors)} results")]
        # Buffers that the model updates come first among a lowering's results.
        expected = outputs[: len(outputs) - len(tensors)]
        expected += (as_array(each, "a result of the model") for each in tensors)
        found = [aligned(*pair, any_rank=any_rank) for pair in zip(outputs, expected, strict=True)]
        tolerance = ArrayTolerance(Side(Runner(graph), entry_function(graph)), self._tolerance)
        inputs = self._example.inputs or []
        return tolerance.mismatches(inputs, found, list(map(Tensor, expected)), own or outputs)

    def _is_within_the_lowering(
        self, execution: Execution, tensors: Sequence[Any], any_rank: bool
    ) -> bool:
        with opened(self._lowered) as document:
            graph = document.graph()
            elements = Side(Runner(graph), entry_function(graph)).elements
            own = (
                run_graph(graph, self._example.inputs).outputs
                if elements.keys() & _HALVES
                else None
            )
            return bool(own) and not self._mismatches(
                graph, execution, tensors, any_rank=any_rank, own=own
            )

    def _eager_results(self) -> list[Any]:
        is_program = isinstance(self._model, torch.export.ExportedProgram)
        model = self._model.module() if is_program else self._model
        args, kwargs = pytree.tree_map_only(
            torch.Tensor, torch.clone, (self._example.args, self._example.kwargs)
        )
        with _unchanged(model):
            return [each.clone() for each in tensors_in(model(*args, **kwargs))]

    def _first_difference(self, graph: Graph) -> Located | None:
        probe = _Probe(self._program().module())
        with _unchanged(probe):
            expected = probe(*[each.clone() for each in self._example.tensors])
        nodes = list(probe.nodes)
        try:
            keywords = self._chosen(_OF_THE_LOWERING)
            module = self._export(probe, *self._example.tensors, output_type="tosa", **keywords)
        except TORCH_MLIR.load("compiler_utils").TorchMlirCompilerError:
            return None  # some value can be lowered only together with its user
        with opened(module) as document:
            execution = run_graph(probed := document.graph(), self._example.inputs)
            if len(execution.outputs or ()) != len(nodes):
                return None
            mismatches = self._mismatches(probed, execution, expected)
        differences = {nodes[each.result]: each for each in mismatches}
        culprit = _earliest_cause(probe.program.graph.output_node(), nodes, differences)
        if culprit is None:
            return None
        message = f"after the lowering, its result {differences[culprit].text}"
        operation = stand_in(graph, _operator_of(culprit), _location_of(culprit))
        return operation, _mismatch(message, _hint_for(culprit, expected[nodes.index(culprit)]))

    def _program(self) -> Any:
        if isinstance(self._model, torch.export.ExportedProgram):
            return self._model
        keywords = self._chosen(_OF_THE_PROGRAM)
        return torch.export.export(
            self._model, self._example.args, self._example.kwargs, **keywords
        )

    def _chosen(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: each for name, each in self._example.settings.items() if name in names}


class _Probe(torch.nn.Module):
    """Returns each value of a program. `nodes` then says whose they are."""

    def __init__(self, program: Any) -> None:
        super().__init__()
        self.program = program
        self.nodes: list[Any] = []

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        values: list[tuple[Any, Any]] = []
        needed = _ancestors(self.program.graph.output_node(), lambda _: True)

        class Recorder(torch.fx.Interpreter):
            def run_node(self, node: Any) -> Any:
                if node.op == "call_module" and not node.users:  # it guards the inputs' shapes
                    return None
                result = super().run_node(node)
                if node in needed and node.op == "call_function" and _can_be_a_result(result):
                    values.append((node, result.clone()))  # a later operator may work in place
                return result

        Recorder(self.program).run(*tensors, enable_io_processing=False)
        self.nodes[:] = [node for node, _ in values]
        return tuple(value for _, value in values)


def _earliest_cause(end: Any, compared: list[Any], differing: Mapping[Any, Mismatch]) -> Any:
    """A difference that dies out on its way to the results is no cause."""
    agreeing = set(compared) - differing.keys()
    causes = _ancestors(end, lambda node: node not in agreeing)
    return next((node for node in differing if node in causes), next(iter(differing), None))


def _ancestors(end: Any, is_followed: Callable[[Any], bool]) -> set[Any]:
    found: set[Any] = set()
    pending = [end]
    while pending:
        earlier = [each for each in pending.pop().all_input_nodes if each not in found]
        pending += filter(is_followed, earlier)
        found.update(filter(is_followed, earlier))
    return found


@contextmanager
def _unchanged(model: Any) -> Iterator[None]:
    """A model may update its buffers as it runs."""
    saved = [(buffer, buffer.clone()) for buffer in model.buffers()]
    with torch.no_grad():
        try:
            yield
        finally:
            for buffer, before in saved:
                buffer.copy_(before)


def _mismatch(message: str, hint: str) -> Finding:
    return Finding("result-mismatch", message, hint)


def _operator_of(node: Any) -> str:
    source = node.args[0] if node.target.__name__ == "getitem" else node  # one of several results
    return str(getattr(source.target, "overloadpacket", source.target))


def _location_of(node: Any) -> Location:
    frames = [Frame(file, int(line)) for file, line in _FRAME.findall(node.stack_trace or "")]
    return Location(frames=tuple(reversed(frames)), name=node.name)


def _hint_for(node: Any, result: Any) -> str:
    if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
        return _RANDOM_HINT
    tensors = tensors_in([each.meta.get("val") for each in node.all_input_nodes])
    if any(map(is_uint8, tensors)):
        return UINT8_HINT
    if any(each.dtype in (torch.float16, torch.bfloat16) for each in tensors):
        return _HALF_HINT
    if any(each.is_floating_point() for each in tensors):
        return _HINT
    return _LARGE_HINT if result.double().abs().max() > _EXACT_IN_F32 else _INTEGER_HINT


def _can_be_a_result(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.numel() > 0 and not value.is_complex()
