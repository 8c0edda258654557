"""Measure speed and memory beside the peers, and fail if a figure is past its floor.

A floor guards against regressions: it is about the worst that 0.2.0 reached on a noisy machine,
or a stated requirement. A goal that is missed is only shown.
"""

from __future__ import annotations

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import workloads
from .peers import TOSA_OPT, TOSA_TRANSLATE

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "tosa_conformance", "check", "--strict"]
PEER = [
    TOSA_OPT,
    "--tosa-attach-target=profiles=pro_int,pro_fp",
    "--tosa-validate=strict-op-spec-alignment",
    *("-o", os.devnull, "--mlir-elide-resource-strings-if-larger=0"),
]
SMALL_FILE = ROOT / "examples" / "conforming.mlir"

Measure = Callable[[], Sequence[float]]


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    ratio: str
    floor: str
    holds: bool
    goal: str = ""


def whole_process(*command: object, checkout: Path = ROOT) -> Measure:
    """Seconds and peak resident megabytes."""

    def measure() -> Sequence[float]:
        Path("/proc/self/clear_refs").write_text("5")  # or the child inherits our peak
        start = time.perf_counter()
        silence = subprocess.DEVNULL
        process = subprocess.Popen(
            list(map(str, command)), stdout=silence, stderr=silence, cwd=checkout
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1):
            raise SystemExit(f"{command} ended with {process.returncode}")
        return time.perf_counter() - start, usage.ru_maxrss / 1024

    return measure


def probe(name: str, path: Path, checkout: Path = ROOT, *, collector: bool = True) -> Measure:
    """The command runs without Python's cycle collector, and a host may run with it."""
    start = "" if collector else "import gc; gc.disable(); "
    start += "import runpy; runpy.run_module('benchmarks.probes', run_name='__main__')"
    command = [sys.executable, "-c", start, name, str(path)]
    return lambda: json.loads(
        subprocess.run(command, capture_output=True, check=True, cwd=checkout).stdout
    )


def medians(repeats: int, *measures: Measure) -> list[float]:
    """The measures take turns, so that a busy moment weighs on all of them."""
    rounds = [[figure for measure in measures for figure in measure()] for _ in range(repeats)]
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


def mean_of_ten(measure: Measure) -> Measure:
    """A short run may fall within a quiet moment, where one of ten times its length cannot."""
    return lambda: list(map(statistics.mean, zip(*(measure() for _ in range(10)), strict=True)))


def middle_pair(repeats: int, ours: Measure, theirs: Measure) -> tuple[float, float]:
    """The two times of the turn with the median ratio. A shared machine's speed drifts by more
    than the difference between two checkouts, but seldom within one turn.
    """
    pairs = [(ours()[0], theirs()[0]) for _ in range(repeats)]
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[repeats // 2]


def faster(work: str, ours: float, peer: float, floor: float, goal: float = 0) -> Row:
    ratio, aim = peer / ours, _goal(goal, peer >= goal * ours)
    times = f"{ours:.3f} s", f"{peer:.3f} s"
    return Row(work, *times, f"{ratio:.1f} times faster", f"{floor} or more", ratio >= floor, aim)


def at_most(
    work: str, ours: float, peer: float, floor: float, unit: str = "s", goal: float = 0
) -> Row:
    shown = (f"{figure:.{3 if unit == 's' else 0}f} {unit}" for figure in (ours, peer))
    ratio, aim = ours / peer, _goal(goal, ours <= goal * peer)
    return Row(work, *shown, f"{ratio:.2f} times", f"{floor} or less", ratio <= floor, aim)


def _goal(goal: float, is_met: bool) -> str:
    return f"{goal}{'' if is_met else ', missed'}" if goal else ""


def under(work: str, megabytes: float, bound: int, peer: str = "") -> Row:
    return Row(work, f"{megabytes:.0f} MB", peer, "", f"under {bound} MB", megabytes < bound)


def scaling(work: str, repeats: int, name: str, large: Path, small: Path) -> Iterator[Row]:
    """Ten times the work, as the command runs it and as a host with the cycle collector does."""

    def figures(*, collector: bool) -> list[float]:
        long, short = (probe(name, path, collector=collector) for path in (large, small))
        return medians(repeats, long, mean_of_ten(short))

    seconds, memory, base_seconds, base_memory = figures(collector=False)
    yield at_most(work, seconds, base_seconds, 12)
    yield at_most("The same, memory", memory, base_memory, 12, "MB")
    seconds, _, base_seconds, _ = figures(collector=True)
    yield at_most("The same, time with the cycle collector", seconds, base_seconds, 14, goal=12)


def rows(folder: Path, repeats: int) -> Iterator[Row]:
    for name, floor in (("resnet50", 7), ("bert_base", 6.2)):
        ours, peer = medians(repeats, probe("live", folder / f"{name}.mlirbc"))
        yield faster(f"Live {name}, against torch-mlir's pass", ours, peer, floor, goal=10)
    ours, peer = medians(repeats, probe("live_after_lowering", folder / "bert_base.mlirbc"))
    yield faster("The same, with what a lowering has imported", ours, peer, 7.8, goal=10)

    def against_tosa_opt(path: Path) -> list[float]:
        return medians(repeats, whole_process(*COMMAND, path), whole_process(*PEER, path))

    heavy = folder / "bert_base.mlir"
    ours, memory, peer, peer_memory = against_tosa_opt(heavy)
    work = f"bert_base as {heavy.stat().st_size / 1e6:.0f} MB of text, against tosa-opt"
    yield faster(work, ours, peer, 9.5)
    yield under("The same, resident memory", memory, 150, f"{peer_memory:.0f} MB")

    ours, _, peer, _ = against_tosa_opt(workloads.repeated(folder, 95_000))
    yield at_most("95,000 operations of text, against tosa-opt", ours, peer, 1.1)

    for kind, build in _kinds(folder).items():
        work = f"200,000 against 20,000 operations, {kind}"
        yield from scaling(work, repeats, "text", build(200_000), build(20_000))

    numpy = whole_process(sys.executable, "-c", "import numpy")
    ours, _, peer, _ = medians(5 * repeats, whole_process(*COMMAND, SMALL_FILE), numpy)
    yield at_most("A small file, against `import numpy`", ours, peer, 1)


def rows_for_other_ways_in(folder: Path, repeats: int) -> Iterator[Row]:
    both = (probe("text", folder / f"chain.{suffix}") for suffix in ("tosa", "mlir"))
    ours, _, text, _ = medians(repeats, *both)
    yield at_most("A .tosa of 40,000 operations, against the same as text", ours, text, 2.7)

    unlike = workloads.all_different(folder, 50_000)
    ours, _, peer, _ = medians(
        repeats, whole_process(*COMMAND, unlike), whole_process(*PEER, unlike)
    )
    yield at_most("50,000 operations, no two alike, against tosa-opt", ours, peer, 2.7, goal=1.5)

    large, small = (probe("by_function", Path(count)) for count in ("2000", "200"))
    many, few = medians(repeats, large, mean_of_ten(small))
    yield at_most("2,000 against 200 live functions, one at a time", many, few, 12)
    live, text = medians(repeats, probe("shared_locations", Path("26")))
    yield at_most("Live locations that share their parts 26 deep, against text", live, text, 2)

    both = (
        whole_process(*COMMAND, workloads.pooled_constant(folder, each)) for each in ("i8", "f32")
    )
    integers, _, floats, _ = medians(repeats, *both)
    yield at_most("Pools of a large i8 constant, against the same in f32", integers, floats, 2)

    def memory(*arguments: object) -> float:
        return medians(1, whole_process(*COMMAND, *arguments))[1]

    pair = workloads.row_against_column(folder)
    yield under(
        "4096x1 less 1x4096 i64 constants", memory(pair, "--target=TOSA-1.1+INT+int64"), 100
    )
    yield under("Bytecode with 190 MB of weights", memory(folder / "weights.mlirbc"), 500)
    for format in ("json", "sarif"):
        failing = workloads.all_failing(folder, 100_000)
        yield under(f"100,000 findings as {format}", memory(failing, "--format", format), 200)


def device_rows(folder: Path, repeats: int) -> Iterator[Row]:
    vela = Path(sys.executable).with_name("vela")
    for name, floor in zip(workloads.MOBILENETS, (2, 5), strict=True):
        graph = folder / f"{name}.tosa"
        flags = [
            "--accelerator-config=ethos-u55-128",
            "--output-format=raw",
            f"--output-dir={folder}",
        ]
        ours = whole_process(*COMMAND, graph, "--target=ethos-u55-128")
        seconds, _, peer, _ = medians(3 * repeats, ours, whole_process(vela, graph, *flags))
        yield faster(f"{name} for an Ethos-U55, against Vela", seconds, peer, floor, goal=3)


def repair_rows(folder: Path, repeats: int) -> Iterator[Row]:
    heavy = folder / "bert_base.mlir"
    ours = whole_process(*COMMAND[:3], "fix", heavy, "-o", heavy.with_suffix(".fixed"))
    peer = whole_process(sys.executable, "-m", "benchmarks.probes", "upstream_repair", heavy)

    def clear() -> Sequence[float]:
        """Or each side would wait for the disk to take the other's result."""
        heavy.with_suffix(".fixed").unlink(missing_ok=True)
        return []

    seconds, memory, peer_seconds, peer_memory = medians(repeats, ours, clear, peer, clear)
    yield faster(
        "Repair of bert_base as text, against torch-mlir's passes", seconds, peer_seconds, 5
    )
    yield under("The same, resident memory", memory, 300, f"{peer_memory:.0f} MB")
    _, growth = medians(repeats, probe("live_repair", folder / "bert_base.mlirbc"))
    yield under("Repair of live bert_base (435 MB of weights), added memory", growth, 50)
    large, small = (workloads.in_need_of_repair(folder, count) for count in (50_000, 5_000))
    work = "Repair of 50,000 against 5,000 operations"
    yield from scaling(work, repeats, "text_repair", large, small)
    for what, build, count in (
        ("functions that call each other", workloads.calling_functions, 200),
        ("chunks with resources", workloads.chunks_with_resources, 200),
        ("nested regions", workloads.nested_regions, 25),
    ):
        long, short = (
            probe("text_repair", build(folder, n), collector=False) for n in (10 * count, count)
        )
        seconds, _, base, _ = medians(repeats, long, mean_of_ten(short))
        yield at_most(
            f"Repair of {10 * count:,} against {count} {what}", seconds, base, 20, goal=12
        )
    output = folder / "padded_average.fixed"
    _, memory = medians(
        1, whole_process(*COMMAND[:3], "fix", workloads.padded_average(folder), "-o", output)
    )
    yield under("Repair of a padded average over 9000x9000, resident memory", memory, 200)
    yield under("The same, output", output.stat().st_size / 1e6, 1)


def convert_rows(folder: Path, repeats: int) -> Iterator[Row]:
    text, output = folder / "resnet50.mlir", folder / "converted.tosa"
    ours = whole_process(*COMMAND[:3], "convert", text, "-o", output)
    peer = whole_process(TOSA_TRANSLATE, "--serialize", text, "-o", output)
    seconds, memory, peer_seconds, peer_memory = medians(repeats, ours, peer)
    yield faster("resnet50 from text to .tosa, against tosa-translate", seconds, peer_seconds, 1)
    yield under("The same, resident memory", memory, 250, f"{peer_memory:.0f} MB")


def run_rows(folder: Path, repeats: int) -> Iterator[Row]:
    for name, floor, goal in (("resnet50", 10, 25), ("mobilenet_1.0_224", 3, 10)):
        ours, peer = medians(repeats, probe("run_beside_reference", folder / f"{name}.tosa"))
        yield faster(f"A run of {name}, against the reference model", ours, peer, floor, goal)
    for way, suffix in (("as text", "mlir"), ("live", "mlirbc")):
        (growth,) = medians(1, probe("run_memory", folder / f"bert_base.{suffix}"))
        yield under(
            f"A run of bert_base {way} (435 MB of weights), added memory", growth, 435 + 500
        )


def against_checkout(other: Path, folder: Path, repeats: int) -> Iterator[Row]:
    """Each row's work, by this checkout and another. Both run without the collector."""
    probes = {f"Live {name}": ("live", folder / f"{name}.mlirbc") for name in workloads.NETWORKS}
    for count in (20_000, 200_000):
        for kind, build in _kinds(folder).items():
            probes[f"{count:,} operations, {kind}"] = ("text", build(count))
    for work, (name, path) in probes.items():
        turns = repeats * (1 if "200,000" in work else 4)
        both = (probe(name, path, each, collector=False) for each in (ROOT, other))
        yield at_most(work, *middle_pair(turns, *both), 1.15)

    files = {
        "bert_base with its weights": folder / "bert_base.mlir",
        "95,000 operations of text": workloads.repeated(folder, 95_000),
        "A small file": SMALL_FILE,
    }
    for work, path in files.items():
        both = (whole_process(*COMMAND, path, checkout=each) for each in (ROOT, other))
        yield at_most(work, *middle_pair(5 * repeats, *both), 1.15)


def _kinds(folder: Path) -> dict[str, Callable[[int], Path]]:
    return {
        "sound": lambda count: workloads.repeated(folder, count),
        "all failing": lambda count: workloads.repeated(folder, count, failing=True),
        "no two alike": lambda count: workloads.all_different(folder, count),
    }


GROUPS: dict[str, Callable[[Path, int], Iterator[Row]]] = {
    "check": rows,
    "ways-in": rows_for_other_ways_in,
    "repair": repair_rows,
    "run": run_rows,
    "convert": convert_rows,
    "devices": device_rows,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(tempfile.gettempdir(), "tosa-conformance-workloads")
    parser.add_argument("--folder", type=Path, default=default, help="keeps 1.6 GB of workloads")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--against", type=Path, help="compare with this checkout, not the peers")
    parser.add_argument("--only", action="append", choices=GROUPS)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    last_files = {
        "lower_networks": "bert_base.light.mlir",
        "serialize_graphs": "chain.tosa",
        "serialize_resnet": "resnet50.tosa",
        "heavy_bytecode": "weights.mlirbc",
    }
    for builder, last_file in last_files.items():
        if not (options.folder / last_file).exists():
            # In another process, or each child would start out with this one's peak memory.
            code = f"from benchmarks.workloads import *; {builder}(Path({str(options.folder)!r}))"
            subprocess.run([sys.executable, "-c", code], check=True)

    # As pip does when it installs, in case this is an editable install that writes no bytecode.
    for checkout in filter(None, [ROOT, options.against]):
        compileall.compile_dir(checkout / "tosa_conformance", quiet=1)
    groups = [GROUPS[name] for name in options.only or GROUPS]
    groups = [partial(against_checkout, options.against)] if options.against else groups
    print("| Work | Ours | Peer | Ratio | Floor | Goal |\n|---|---|---|---|---|---|")
    all_hold = True
    for row in (row for group in groups for row in group(options.folder, options.repeats)):
        floor = row.floor + ("" if row.holds else ", BROKEN")
        print("|", " | ".join([*row[:4], floor, row.goal]), "|", flush=True)
        all_hold &= row.holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
