"""Run Arm's conformance generator under a seed, and compare our verdicts with its labels."""

from __future__ import annotations

import argparse
import sys

from harness.arm_generator import VERSIONS, verdict_counts


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--samples", type=int, default=40, help="of each kind, for each operator")
    parser.add_argument("--operators", nargs="*", default=[])
    options = parser.parse_args(arguments)

    all_right = True
    for version in VERSIONS:
        counts = verdict_counts(version, options.seed, options.samples, options.operators)
        print(version, dict(counts), flush=True)
        all_right &= counts["sound"] > 0 and counts["wrong"] == 0
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
