"""Run each TOSA pass of torch-mlir and IREE over generated graphs, and compare the results.

A difference counts as confirmed where Arm's reference model shows it too, on the same inputs.
It fails if that model runs both graphs and finds them equal, which is a false alarm of ours.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy

from harness import reference_model
from harness.foldable import foldable_graph
from tosa_conformance import TosaInputError, compare

# Those from TOSA to TOSA that each host registers, and that are meant to keep results.
PASSES = {
    "torch_mlir": (
        *("canonicalize", "cse", "tosa-infer-shapes", "tosa-make-broadcastable"),
        *("tosa-optional-decompositions", "tosa-reduce-transposes"),
        "tosa-convert-integer-type-to-signless",
        "tosa-layerwise-constant-fold",
        "tosa-layerwise-constant-fold{aggressive-reduce-constant=true}",
    ),
    "iree.compiler": (
        *("canonicalize", "cse"),
        *("iree-tosa-convert-i48-to-i64", "iree-tosa-strip-signedness"),
    ),
}
FALSE_ALARM = "FALSE ALARM"


class Alarm(NamedTuple):
    pipeline: str
    before: str
    after: str
    message: str
    inputs: Sequence[Any]

    @property
    def operators(self) -> str:
        """Each with the element type of its first operand."""
        found = re.findall(r'"tosa\.(?!const)(\w+)".* : \(tensor<(?:\d+x)*(\w+)>', self.before)
        return " ".join(map(":".join, found))


@cache
def _context_of(host: str) -> Any:
    context = import_module(f"{host}.ir").Context()
    context.enable_multithreading(False)  # a process with threads is not safe to fork
    return context


def after_pass(host: str, pipeline: str, graph: str) -> str | None:
    """None if the host refuses the graph, or the pass leaves it as it is."""
    ir, passmanager = (import_module(f"{host}.{name}") for name in ("ir", "passmanager"))
    with _context_of(host):
        try:
            module = ir.Module.parse(graph)
            before = str(module)
            manager = passmanager.PassManager.parse(f"builtin.module(func.func({pipeline}))")
            manager.run(module.operation)
        except ir.MLIRError:
            return None
        is_changed = str(module) != before
        return module.operation.get_asm(print_generic_op_form=True) if is_changed else None


def alarms(host: str, seeds: range, tally: Counter[str]) -> Iterator[Alarm]:
    for graph in map(foldable_graph, seeds):
        seen: set[str | None] = {None}  # most passes make canonicalize's folds too
        for pipeline in PASSES[host]:
            if (after := after_pass(host, pipeline, graph)) in seen:
                continue
            seen.add(after)
            try:
                result = compare(graph, after)
            except TosaInputError:  # as where constants alone fail a REQUIRE
                tally["not compared"] += 1
                continue
            tally["same" if result.ok else "differs"] += 1
            for error in result.report.errors:
                yield Alarm(pipeline, graph, after, error.message, result.inputs or ())


def _silence() -> None:
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def verdict_of_the_model(alarm: Alarm) -> str:
    """In a process of its own, as the model aborts on some graphs. It takes no small floats."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _silence) as pool:
        runs = (pool.submit(reference_model.run, each, alarm.inputs) for each in alarm[1:3])
        try:
            before, after = (each.result() for each in runs)
        except (reference_model.NoResultError, BrokenProcessPool, ValueError):
            return "unconfirmed"
    pairs = zip(before, after, strict=True)
    are_equal = (numpy.array_equal(a.astype(float), b.astype(float), True) for a, b in pairs)
    return FALSE_ALARM if all(are_equal) else "confirmed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host", choices=PASSES)
    parser.add_argument("--graphs", type=int, default=4000)
    parser.add_argument("--show", action="store_true", help="print a graph of each kind")
    options = parser.parse_args()
    tally: Counter[str] = Counter()
    kinds: dict[tuple[str, str], list[Alarm]] = {}
    for alarm in alarms(options.host, range(options.graphs), tally):
        tally[verdict := verdict_of_the_model(alarm)] += 1
        kinds.setdefault((verdict, alarm.operators), []).append(alarm)
    for (verdict, operators), alike in sorted(kinds.items()):
        if any(other != operators and other in operators for _, other in kinds):
            continue  # a shorter graph shows it too
        print(verdict, operators, alike[0].pipeline, alike[0].message, sep=" | ")
        if options.show:
            print(alike[0].before)
    print(dict(tally))
    return int(tally[FALSE_ALARM] > 0)


if __name__ == "__main__":
    sys.exit(main())
