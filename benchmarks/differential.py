"""Compare our verdicts with tosa-opt's and the reference model's on generated graphs."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from harness.differential.compare import UNEXPLAINED, draw_cases, judge
from tosa_conformance.dialect import spec


def run_operator(
    operator: str, count: int, seed: int
) -> tuple[Counter[tuple[str, str]], list[str]]:
    counts: Counter[tuple[str, str]] = Counter()
    unexplained = []
    for case in draw_cases(operator, count, seed):
        counts["cases", f"mutation: {case.mutation}"] += 1
        for name, outcome, details in judge(case):
            counts[name, outcome] += 1
            if outcome == UNEXPLAINED:
                target = case.options.target()
                unexplained.append(f"=== {name} {operator}\n{details}\n{target}\n{case.text()}")
    return counts, unexplained


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=210, help="for each operator")
    parser.add_argument("--operators", nargs="*", default=sorted(spec.operator_names()))
    options = parser.parse_args()

    totals: Counter[tuple[str, str]] = Counter()
    run = partial(run_operator, count=options.cases, seed=options.seed)
    with ProcessPoolExecutor() as pool:
        for counts, unexplained in pool.map(run, options.operators):
            totals += counts
            print(*unexplained, sep="\n", end="", flush=True)
    for (name, outcome), count in sorted(totals.items()):
        print(f"{count:7}  {name}: {outcome}")
    cases = sum(count for (name, _), count in totals.items() if name == "cases")
    unexplained_count = sum(n for (_, outcome), n in totals.items() if outcome == UNEXPLAINED)
    print(f"{cases} cases, {unexplained_count} unexplained disagreements")
    return 1 if unexplained_count else 0


if __name__ == "__main__":
    sys.exit(main())
