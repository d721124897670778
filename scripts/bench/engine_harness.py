#!/usr/bin/env python3
"""Measures the engine harness itself: its bias on identical engines, and its own top speed."""

import argparse
import hashlib
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from common.runner_process import ROOT, positive

MAX_BIAS = 0.005
MIN_GAIN = 1.03
MIN_DECISIONS_PER_S = 10_000
BUILD = "cargo build --release --workspace --bins --examples"


def measure(build: Path, pace_ms: float, count: int, params: dict[str, Any]) -> list[Any]:
    """The result lines of `count` measurements of the gallery's engine against itself."""
    image = f"paced@sha256:{hashlib.sha256().hexdigest()}"
    engine = [str(build / "examples/gallery-engine"), "honest", str(pace_ms)]
    with tempfile.TemporaryDirectory() as folder:
        commands = Path(folder) / "map.json"
        commands.write_text(json.dumps({image: engine}))
        command = [str(build / "reax-engine-eval"), "--dev-map", str(commands), "--workdir", folder]
        command += ["--params", json.dumps(params), "--reference", image]
        command += ["--candidate", image] * count
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return [json.loads(line) for line in result.stdout.splitlines()]


def check_bias(build: Path, pace_ms: float, count: int) -> bool:
    lines = measure(build, pace_ms, count, {})
    for line in lines:
        if not line.get("ok"):
            print(f"no score: {line.get('reason') or line['inconclusive']}")
    scores = [line["score"] for line in lines if line.get("ok")]
    if not scores:
        return False
    mean = statistics.fmean(scores)
    print(f"{len(scores)} of {count} identical engines scored, at {pace_ms} ms a decision")
    print(f"mean {mean:.5f}, lowest {min(scores):.5f}, highest {max(scores):.5f}")
    return len(scores) == count and abs(mean - 1) <= MAX_BIAS and max(scores) < MIN_GAIN


def check_speed(build: Path) -> bool:
    # An engine that does nothing has no steady latency, and its runs must be long to be timed.
    params = {"timed_items": 20_000, "reference_drift": 0.9, "max_latency_ratio": 100}
    (line,) = measure(build, 0, 1, params | {"reference_noise_std": 0.3})
    rate = line.get("throughput", 0)
    print(f"{rate:.0f} decisions/s against an engine that does nothing")
    return bool(rate >= MIN_DECISIONS_PER_S)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"First run `{BUILD}`.")
    parser.add_argument("--build", type=Path, default=ROOT / "target/release", metavar="DIR")
    parser.add_argument("--count", type=positive, default=20, help="measurements for the bias (20)")
    parser.add_argument("--pace-ms", type=float, default=2.0, help="of the timer (2)")
    args = parser.parse_args()
    if not (args.build / "examples/gallery-engine").is_file():
        parser.error(f"the gallery's engine is missing; run `{BUILD}`")
    passed = [check_speed(args.build), check_bias(args.build, args.pace_ms, args.count)]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
