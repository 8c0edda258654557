"""Findings about a lowering, which the TOSA graph alone does not show."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import Any

from ..formats.live.hosts import Hosts, bindings_of, origin_of, without_weights
from ..ir import Finding, Form, Graph, Located, Location, Operation
from ..validator.engine import Verdict

log = logging.getLogger("tosa_conformance")

_MARK = "lowered from "

UINT8_HINT = (
    "torch-mlir reads uint8 as signed. Convert the tensor to int16 or float32 outside the model."
)


def stand_in(graph: Graph, name: str, location: Location) -> Operation:
    """An operation of the frontend's, for a finding in the graph's report."""
    operation, locate = Operation(Form(name), (), (), None), graph.locate
    graph.locate = lambda each: location if each is operation else locate(each)
    return operation


class Uint8Notice:
    RULE = "uint8-lowering"

    def __init__(self, name: str, location: Location) -> None:
        self._name, self._location = name, location
        self._finding = Finding(
            self.RULE, "it takes uint8, so values above 127 turn negative", UINT8_HINT
        )

    @classmethod
    def of(cls, torch_module: Any) -> Uint8Notice | None:
        """Call this before the module is lowered."""
        if "ui8>" not in without_weights(torch_module.operation):
            return None
        for host in Hosts(torch_module.operation).in_order:
            if any(str(operand.type).endswith("ui8>") for operand in host.operands):
                frames, name = origin_of(host.location)
                return cls(host.name, Location(frames=frames, name=name))
        return None

    def warn(self) -> None:
        message, hint = self._finding.message, self._finding.hint
        log.warning("tosa-conformance: %s: %s: %s. %s", self._location, self._name, message, hint)

    def testify(self, graph: Graph, verdict: Verdict) -> list[Located]:
        return [*verdict.findings, (stand_in(graph, self._name, self._location), self._finding)]


class OperatorNames:
    """While a module is lowered, its operations' locations carry the names of PyTorch's."""

    def __init__(self, torch_module: Any) -> None:
        self._root = torch_module.operation
        self._ir = bindings_of(self._root)
        for host in Hosts(self._root).in_order:
            if host.name.startswith("torch.aten."):
                name = _MARK + host.name.removeprefix("torch.")
                host.location = self._ir.Location.name(name, host.location, self._root.context)

    def take_off(self, module: Any) -> None:
        plain: dict[Any, Any] = {}
        for host in Hosts(module.operation).in_order:
            if (key := host.location.attr) not in plain:
                plain[key] = self._without_names(host.location)
            host.location = plain[key]

    def _without_names(self, location: Any) -> Any:
        if getattr(location, "name_str", "").startswith(_MARK):
            return location.child_loc
        if parts := getattr(location, "locations", None):
            plain = list(map(self._without_names, parts))
            return self._ir.Location.fused(plain, context=self._root.context)
        return location

    def testify(self, graph: Graph, verdict: Verdict) -> list[Located]:
        """Each finding says which operator its operation was lowered from."""
        locate, findings = graph.locate, []
        for operation, finding in verdict.findings:
            if (name := locate(operation).name or "").startswith(_MARK):
                message = f"{finding.message} (from {name.removeprefix(_MARK)})"
                finding = finding._replace(message=message)
            findings.append((operation, finding))

        def unmarked(operation: Operation) -> Location:
            place = locate(operation)
            return replace(place, name=place.name and place.name.removeprefix(_MARK))

        graph.locate = unmarked
        return findings
