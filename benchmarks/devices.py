"""Compares our verdicts for Ethos-U devices with Vela's, on seeded random networks."""

from __future__ import annotations

import argparse
import json
from collections import Counter
from pathlib import Path

from tosa_conformance import TosaValidationOptions, validate

from . import vela
from .layers import random_network
from .reference_model import serialized

DEVICES = ("ethos-u55", "ethos-u85")


def velas_verdicts(seed: int) -> list[bool | None]:
    flatbuffer = serialized(random_network(seed))
    return [vela.compiles(flatbuffer, device) for device in DEVICES]


def outcome(ours: bool, theirs: bool | None) -> str:
    if theirs is None:
        return "Vela does not finish"
    if ours == theirs:
        return "both pass" if ours else "both refuse"
    return "false pass" if ours else "false refusal"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a file that keeps Vela's verdicts, by seed")
    arguments = parser.parse_args()
    cache = arguments.cache
    known = (
        dict(map(json.loads, cache.read_text().splitlines())) if cache and cache.exists() else {}
    )

    tallies: dict[str, Counter[str]] = {device: Counter() for device in DEVICES}
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
        if seed not in known:
            known[seed] = velas_verdicts(seed)
            if cache:
                with cache.open("a") as file:
                    print(json.dumps([seed, known[seed]]), file=file)
        for device, theirs in zip(DEVICES, known[seed], strict=True):
            report = validate(random_network(seed), TosaValidationOptions(device=device))
            tallies[device][kind := outcome(report.ok, theirs)] += 1
            if kind.startswith("false"):
                print(f"seed {seed}, {device}: {kind}", *map(str, report.errors[:1]))
    for device, tally in tallies.items():
        agreed = (tally["both pass"] + tally["both refuse"]) / arguments.count
        print(f"{device}: {agreed:.2%} agree; {dict(sorted(tally.items()))}")


if __name__ == "__main__":
    main()
