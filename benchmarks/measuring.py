"""Takes times and sizes in fresh processes, and holds them to their floors."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
PROBES = ROOT / "benchmarks" / "probes.py"
_MEMORY_NOISE = 1.01  # resident sizes differ by a few pages from run to run


class Cost(NamedTuple):
    seconds: float
    megabytes: float = 0


Measure = Callable[[], Cost]
Pair = tuple[Cost, Cost]  # ours, and the peer's


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    ratio: str
    floor: str
    holds: bool
    goal: str = ""


class Bench(NamedTuple):
    """`checkout` has the package that is measured, and `folder` the workloads."""

    checkout: Path
    folder: Path
    repeats: int

    def process(self, *command: object) -> Measure:
        """With its peak resident memory."""

        def measure() -> Cost:
            Path("/proc/self/clear_refs").write_text("5")  # or the child inherits our peak
            start = time.perf_counter()
            silence = subprocess.DEVNULL
            child = subprocess.Popen(
                list(map(str, command)), stdout=silence, stderr=silence, cwd=self.checkout
            )
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            if child.returncode not in (0, 1):
                raise SystemExit(f"{command} ended with {child.returncode}")
            return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)

        return measure

    def command(self, *arguments: object) -> Measure:
        return self.process(sys.executable, "-m", "tosa_conformance", *arguments)

    def check(self, *arguments: object) -> Measure:
        return self.command("check", "--strict", *arguments)

    def probe(self, name: str, subject: object, *, collector: bool = True) -> Measure:
        """The command runs without Python's cycle collector, and a host may run with it."""
        return lambda: Cost(*self._figures(name, subject, collector=collector))

    def middle_turn(self, ours: Measure, peer: Measure, *, times: int = 1) -> Pair:
        """The turn with the median ratio.

        A shared machine's speed drifts by more than most regressions, but seldom within one turn.
        """
        return _middle([(ours(), peer()) for _ in range(times * self.repeats)])

    def middle_probe(self, name: str, subject: object, *, times: int = 1) -> Pair:
        """The same, of a probe that times both sides."""
        turns = (self._figures(name, subject) for _ in range(times * self.repeats))
        return _middle([(Cost(ours), Cost(peer)) for ours, peer in turns])

    def _figures(self, name: str, subject: object, *, collector: bool = True) -> list[float]:
        done = subprocess.run(
            probe_command(name, subject, collector=collector),
            stdout=subprocess.PIPE,
            check=True,
            cwd=self.checkout,
        )
        figures: list[float] = json.loads(done.stdout)
        return figures


def probe_command(name: str, subject: object, *, collector: bool = True) -> list[str]:
    """Our probe, on the package in the working directory."""
    code = f"import runpy; runpy.run_path({str(PROBES)!r}, run_name='__main__')"
    code = code if collector else f"import gc; gc.disable(); {code}"
    return [sys.executable, "-c", code, name, str(subject)]


def mean_of_ten(measure: Measure) -> Measure:
    """A short run may fall within a quiet moment, where one of ten times its length cannot."""
    return lambda: Cost(*map(statistics.mean, zip(*(measure() for _ in range(10)), strict=True)))


def faster(work: str, pair: Pair, floor: float, goal: float = 0) -> Row:
    ratio = round(pair[1].seconds / pair[0].seconds, 1)
    verdict = f"{floor} or more", ratio >= floor, _goal(goal, ratio >= goal)
    return Row(work, *_seconds(pair), f"{ratio} times faster", *verdict)


def at_most(work: str, pair: Pair, floor: float, goal: float = 0) -> Row:
    ratio = round(pair[0].seconds / pair[1].seconds, 2)
    verdict = f"{floor} or less", ratio <= floor, _goal(goal, ratio <= goal)
    return Row(work, *_seconds(pair), f"{ratio} times", *verdict)


def within(work: str, ours: Cost, floor: int, peer: Cost | None = None) -> Row:
    size, theirs = round(ours.megabytes), f"{peer.megabytes:.0f} MB" if peer else ""
    return Row(work, f"{size} MB", theirs, "", f"{floor} MB or less", size <= floor * _MEMORY_NOISE)


def _middle(pairs: list[Pair]) -> Pair:
    return sorted(pairs, key=lambda pair: pair[0].seconds / pair[1].seconds)[len(pairs) // 2]


def _seconds(pair: Pair) -> tuple[str, str]:
    return f"{pair[0].seconds:.3f} s", f"{pair[1].seconds:.3f} s"


def _goal(goal: float, is_met: bool) -> str:
    return f"{goal}{'' if is_met else ', missed'}" if goal else ""
