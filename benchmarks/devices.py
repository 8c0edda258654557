"""Compare our verdicts and repairs for Ethos-U devices with Vela, on seeded random networks."""

from __future__ import annotations

import argparse
from collections import Counter

from harness.devices import DEVICES, outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--device", action="append", choices=DEVICES)
    arguments = parser.parse_args()

    for device in arguments.device or DEVICES:
        tally: Counter[str] = Counter()
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
            tally.update(kinds := outcomes(seed, device))
            if any(kind.startswith("false") for kind in kinds):
                print(f"seed {seed}, {device}: {'; '.join(kinds)}", flush=True)
        agreed = (tally["both pass"] + tally["both refuse"]) / arguments.count
        print(f"{device}: {agreed:.2%} agree; {dict(sorted(tally.items()))}")


if __name__ == "__main__":
    main()
