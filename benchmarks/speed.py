"""Measure speed and memory beside the peers, and fail if a figure is past its floor.

A floor is a requirement, or the worst figure of several runs. A goal that is missed is only shown.
"""

from __future__ import annotations

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import workloads
from harness.peers import TOSA_OPT, TOSA_TRANSLATE

from .measuring import (
    ROOT,
    Bench,
    Cost,
    Measure,
    Pair,
    Row,
    at_most,
    faster,
    mean_of_ten,
    probe_command,
    within,
)

VALIDATING_PEER = [
    TOSA_OPT,
    "--tosa-attach-target=profiles=pro_int,pro_fp",
    "--tosa-validate=strict-op-spec-alignment",
    *("-o", os.devnull, "--mlir-elide-resource-strings-if-larger=0"),
]
SMALL_FILE = ROOT / "examples" / "conforming.mlir"
ATTEMPTS = 3  # noise breaks a tight floor now and then, and a regression every time

Rows = Iterator[Row]
Subject = Callable[[Bench], Rows]
Workload = Callable[[Path, int], Path]

KINDS: dict[str, Workload] = {
    "sound": workloads.repeated,
    "all failing": partial(workloads.repeated, failing=True),
    "no two alike": workloads.all_different,
}


def live_modules(bench: Bench) -> Rows:
    for work, probe, name, floor, goal in (
        ("Live resnet50, against torch-mlir's pass", "live", "resnet50", 7, 8),
        ("A second live resnet50 in one process", "live_again", "resnet50", 11, 12),
        ("Live bert_base, against torch-mlir's pass", "live", "bert_base", 6, 10),
        ("The same, with what a lowering has imported", "live_after_lowering", "bert_base", 8, 10),
    ):
        pair = bench.middle_probe(probe, bench.folder / f"{name}.mlirbc", times=3)
        yield faster(work, pair, floor, goal)


def heavy_text(bench: Bench) -> Rows:
    path = bench.folder / "bert_base.mlir"
    ours, peer = pair = _beside_tosa_opt(bench, path)
    work = f"bert_base as {path.stat().st_size / 1e6:.0f} MB of text, against tosa-opt"
    yield faster(work, pair, 8.6)
    yield within("The same, resident memory", ours, 23, peer)


def long_text(bench: Bench) -> Rows:
    pair = _beside_tosa_opt(bench, workloads.repeated(bench.folder, 95_000))
    yield at_most("95,000 operations of text, against tosa-opt", pair, 1)


def unlike_operations(bench: Bench) -> Rows:
    pair = _beside_tosa_opt(bench, workloads.all_different(bench.folder, 50_000))
    yield at_most("50,000 operations, no two alike, against tosa-opt", pair, 4, goal=2)


def check_scaling(kind: str, megabytes: int, bench: Bench) -> Rows:
    work = f"200,000 against 20,000 operations, {kind}"
    yield from _scaling(bench, work, "text", KINDS[kind], 20_000, megabytes)


def small_file(bench: Bench) -> Rows:
    numpy = bench.process(sys.executable, "-c", "import numpy")
    pair = bench.middle_turn(bench.check(SMALL_FILE), numpy, times=5)
    yield at_most("A small file, against `import numpy`", pair, 1.03)


def one_operation(bench: Bench) -> Rows:
    """Both as users call them. The command of tosa-tools is a Python script around its program."""
    path, scripts = workloads.one_operation(bench.folder), Path(sys.executable).parent
    peer = bench.process(scripts / "tosa-opt", *VALIDATING_PEER[1:], path)
    pair = bench.middle_turn(bench.check(path), peer, times=5)
    yield at_most("One operation, against the tosa-opt command", pair, 1.15, goal=1.1)


def long_flatbuffer(bench: Bench) -> Rows:
    both = (bench.probe("text", bench.folder / f"chain.{suffix}") for suffix in ("tosa", "mlir"))
    work = "A .tosa of 40,000 operations, against the same as text"
    yield at_most(work, bench.middle_turn(*both), 2.8)


def live_functions(bench: Bench) -> Rows:
    many, few = (bench.probe("by_function", count) for count in (2000, 200))
    work = "2,000 against 200 live functions, one at a time"
    yield at_most(work, bench.middle_turn(many, mean_of_ten(few)), 10.8)


def shared_locations(bench: Bench) -> Rows:
    pair = bench.middle_probe("shared_locations", 26)
    yield at_most("Live locations that share their parts 26 deep, against text", pair, 1)


def folded_pools(bench: Bench) -> Rows:
    both = (bench.check(workloads.pooled_constant(bench.folder, each)) for each in ("i8", "f32"))
    work = "Pools of a large i8 constant, against the same in f32"
    yield at_most(work, bench.middle_turn(*both), 2)


def check_memory(bench: Bench) -> Rows:
    pair = bench.check(workloads.row_against_column(bench.folder), "--target=TOSA-1.1+INT+int64")
    yield within("4096x1 less 1x4096 i64 constants", pair(), 32)
    bytecode = bench.check(bench.folder / "weights.mlirbc")
    yield within("Bytecode with 190 MB of weights", bytecode(), 230)
    for format in ("json", "sarif"):
        failing = bench.check(workloads.all_failing(bench.folder, 100_000), "--format", format)
        yield within(f"100,000 findings as {format}", failing(), 189)


def for_a_device(name: str, floor: float, bench: Bench) -> Rows:
    graph = bench.folder / f"{name}.tosa"
    vela = bench.process(
        Path(sys.executable).with_name("vela"),
        graph,
        *("--accelerator-config=ethos-u55-128", "--output-format=raw"),
        f"--output-dir={bench.folder}",
    )
    pair = bench.middle_turn(bench.check(graph, "--target=ethos-u55-128"), vela, times=3)
    yield faster(f"{name} for an Ethos-U55, against Vela", pair, floor, goal=3)


def heavy_repair(bench: Bench) -> Rows:
    path = bench.folder / "bert_base.mlir"
    output = path.with_suffix(".fixed")

    def leaving_nothing(measure: Measure) -> Cost:
        """Or each side would wait for the disk to take the other's result."""
        cost = measure()
        output.unlink()
        return cost

    both = (
        bench.command("fix", path, "-o", output),
        bench.process(*probe_command("upstream_repair", path)),
    )
    ours, peer = pair = bench.middle_turn(*(partial(leaving_nothing, each) for each in both))
    yield faster("Repair of bert_base as text, against torch-mlir's passes", pair, 3)
    yield within("The same, resident memory", ours, 65, peer)


def repair_with_inputs(bench: Bench) -> Rows:
    path, inputs = bench.folder / "bert_base.mlir", ("--inputs", "random")
    fix = bench.command("fix", path, "-o", os.devnull, *inputs)
    pair = bench.middle_turn(fix, bench.command("run", path, *inputs))
    yield at_most("fix --inputs on bert_base, against a run of it", pair, 6)


def diff_memory(bench: Bench) -> Rows:
    path = bench.folder / "bert_base.mlir"
    ours, peer = (bench.command("fix", path, *to)() for to in (["--diff"], ["-o", os.devnull]))
    yield within("fix --diff on bert_base, against fix -o", ours, round(3 * peer.megabytes), peer)


def live_repair(bench: Bench) -> Rows:
    growth = bench.probe("live_repair", bench.folder / "bert_base.mlirbc")()
    yield within("Repair of live bert_base (435 MB of weights), added memory", growth, 14)


def long_repair(bench: Bench) -> Rows:
    work = "Repair of 50,000 against 5,000 operations"
    yield from _scaling(bench, work, "text_repair", workloads.in_need_of_repair, 5_000, 235)


def repair_scaling(what: str, workload: Workload, count: int, bench: Bench) -> Rows:
    pair = _ten_times(bench, "text_repair", workload, count, collector=False)
    yield at_most(f"Repair of {10 * count:,} against {count} {what}", pair, 12)


def padded_average(bench: Bench) -> Rows:
    output = bench.folder / "padded_average.fixed"
    cost = bench.command("fix", workloads.padded_average(bench.folder), "-o", output)()
    yield within("Repair of a padded average over 9000x9000, resident memory", cost, 200)
    yield within("The same, output", Cost(0, output.stat().st_size / 1e6), 1)


def conversion(bench: Bench) -> Rows:
    text, output = bench.folder / "resnet50.mlir", bench.folder / "converted.tosa"
    ours, peer = pair = bench.middle_turn(
        bench.command("convert", text, "-o", output),
        bench.process(TOSA_TRANSLATE, "--serialize", text, "-o", output),
    )
    yield faster("resnet50 from text to .tosa, against tosa-translate", pair, 1)
    yield within("The same, resident memory", ours, 250, peer)


def run_speed(name: str, floor: float, goal: float, bench: Bench) -> Rows:
    pair = bench.middle_probe("run_beside_reference", bench.folder / f"{name}.tosa")
    yield faster(f"A run of {name}, against the reference model", pair, floor, goal)


def run_memory(bench: Bench) -> Rows:
    for way, suffix in (("as text", "mlir"), ("live", "mlirbc")):
        growth = bench.probe("run_memory", bench.folder / f"bert_base.{suffix}")()
        work = f"A run of bert_base {way} (435 MB of weights), added memory"
        yield within(work, growth, 435 + 500)


def kernel_memory(bench: Bench) -> Rows:
    for work, word in (("erf", "erf"), ("The heaviest kernel", "on")):
        yield within(
            f"{work} on 64 MB, resident memory", bench.probe("heaviest_kernel", word)(), 599
        )


def small_comparison(bench: Bench) -> Rows:
    pair = bench.middle_probe("compare_beside_run", workloads.agreeing_pair(bench.folder))
    yield at_most("Comparing two small graphs that agree, against a run of one", pair, 100)


def heavy_comparison(bench: Bench) -> Rows:
    path = bench.folder / "resnet50.mlir"
    for what, other in workloads.changed_resnets(path):
        pair = bench._replace(repeats=1).middle_probe("compare_beside_run", path)
        yield at_most(f"Comparing resnet50 with {what}, against a run", pair, 30)
        yield within("The same, resident memory", bench.command("compare", path, other)(), 1000)


def against_checkout(other: Path, bench: Bench) -> Rows:
    """Each row's work, by this checkout and another. Both run without the collector."""
    benches, folder = (bench, bench._replace(checkout=other)), bench.folder
    probes = {f"Live {name}": ("live", folder / f"{name}.mlirbc") for name in workloads.NETWORKS}
    for kind, workload in KINDS.items():
        probes[f"20,000 operations, {kind}"] = ("text", workload(folder, 20_000))
    for work, (name, path) in probes.items():
        both = (each.probe(name, path, collector=False) for each in benches)
        yield at_most(work, bench.middle_turn(*both, times=5), 1.1, goal=1)

    files = {
        "bert_base with its weights": folder / "bert_base.mlir",
        "95,000 operations of text": workloads.repeated(folder, 95_000),
        "A small file": SMALL_FILE,
    }
    for work, path in files.items():
        both = (each.check(path) for each in benches)
        yield at_most(work, bench.middle_turn(*both, times=5), 1.1, goal=1)


def _beside_tosa_opt(bench: Bench, path: Path) -> Pair:
    return bench.middle_turn(bench.check(path), bench.process(*VALIDATING_PEER, path))


def _scaling(
    bench: Bench, work: str, probe: str, workload: Workload, count: int, megabytes: int
) -> Rows:
    """As the command runs it, and as a host with the cycle collector does."""
    pair = _ten_times(bench, probe, workload, count, collector=False)
    yield at_most(work, pair, 11.8)
    yield within("The same, added memory", pair[0], megabytes, pair[1])
    pair = _ten_times(bench, probe, workload, count, collector=True)
    yield at_most("The same, time with the cycle collector", pair, 14.5, goal=12)


def _ten_times(
    bench: Bench, probe: str, workload: Workload, count: int, *, collector: bool
) -> Pair:
    paths = (workload(bench.folder, size) for size in (10 * count, count))
    long, short = (bench.probe(probe, path, collector=collector) for path in paths)
    return bench.middle_turn(long, mean_of_ten(short))


GROUPS: dict[str, list[Subject]] = {
    "check": [check_memory, live_modules, heavy_text, long_text, unlike_operations],
    "start": [small_file, one_operation],
    "ways-in": [long_flatbuffer, live_functions, shared_locations, folded_pools],
    "devices": [
        partial(for_a_device, "mobilenet_0.25_96", 2.4),
        partial(for_a_device, "mobilenet_1.0_224", 5.2),
    ],
    "repair": [heavy_repair, repair_with_inputs, diff_memory, live_repair],
    "scaling": [
        partial(check_scaling, "sound", 188),
        partial(check_scaling, "all failing", 440),
        partial(check_scaling, "no two alike", 360),
        long_repair,
    ],
    "odd-repairs": [
        partial(repair_scaling, "functions that call each other", workloads.calling_functions, 200),
        partial(repair_scaling, "chunks with resources", workloads.chunks_with_resources, 200),
        partial(repair_scaling, "nested regions", workloads.nested_regions, 25),
        padded_average,
    ],
    "run": [
        partial(run_speed, "resnet50", 10, 25),
        partial(run_speed, "mobilenet_1.0_224", 5, 7),
        run_memory,
        kernel_memory,
    ],
    "compare": [small_comparison, heavy_comparison],
    "convert": [conversion],
}


def measured(subject: Subject, bench: Bench, attempts: int) -> list[Row]:
    """A row that is past its floor is measured again."""
    rows = list(subject(bench))
    for _ in range(attempts - 1):
        if not all(row.holds for row in rows):
            rows = [
                row if row.holds else new for row, new in zip(rows, subject(bench), strict=True)
            ]
    return rows


def build_workloads(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    last_files = {
        "lower_networks": "bert_base.light.mlir",
        "serialize_graphs": "chain.tosa",
        "serialize_resnet": "resnet50.tosa",
        "heavy_bytecode": "weights.mlirbc",
    }
    for builder, last_file in last_files.items():
        if not (folder / last_file).exists():
            # In another process, or each child would start out with this one's peak memory.
            code = f"from harness.workloads import *; {builder}(Path({str(folder)!r}))"
            subprocess.run([sys.executable, "-c", code], check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(tempfile.gettempdir(), "tosa-conformance-workloads")
    parser.add_argument("--folder", type=Path, default=default, help="keeps 1.6 GB of workloads")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--attempts", type=int, default=ATTEMPTS, help="at a row past its floor")
    parser.add_argument("--checkout", type=Path, default=ROOT, help="measure this checkout")
    parser.add_argument("--against", type=Path, help="compare with this checkout, not the peers")
    parser.add_argument("--only", action="append", choices=GROUPS)
    options = parser.parse_args()
    bench = Bench(options.checkout, options.folder.resolve(), options.repeats)
    build_workloads(bench.folder)

    # As pip does when it installs, in case this is an editable install that writes no bytecode.
    for checkout in filter(None, [options.checkout, options.against]):
        compileall.compile_dir(checkout / "tosa_conformance", quiet=1)
    subjects = [subject for name in options.only or GROUPS for subject in GROUPS[name]]
    subjects = [partial(against_checkout, options.against)] if options.against else subjects
    print("| Work | Ours | Peer | Ratio | Floor | Goal |\n|---|---|---|---|---|---|")
    all_hold = True
    for row in (row for each in subjects for row in measured(each, bench, options.attempts)):
        floor = row.floor + ("" if row.holds else ", BROKEN")
        print("|", " | ".join([*row[:4], floor, row.goal]), "|", flush=True)
        all_hold &= row.holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
