#!/usr/bin/env python3
"""Times a fingerprint, less its exact hashes and probe answers, against one SHA-256 pass.

Both read from the page cache. Exits 1 if it takes over 3 times as long, or over 2 GiB.
"""

import argparse
import hashlib
import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from common.runner_process import add_runner_option, positive

MAX_RATIO = 3.0
MAX_MIB = 2048
REQUEST = json.dumps({"key": "00" * 32, "is_whole": False})


def hash_files(model: Path) -> float:
    started = time.perf_counter()
    for path in model.glob("*.safetensors"):
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")
    return time.perf_counter() - started


def fingerprint(runner: Path, model: Path, threads: int) -> float:
    command = [str(runner), "fingerprint", "--model", str(model), "--threads", str(threads)]
    started = time.perf_counter()
    subprocess.run(command, input=REQUEST, text=True, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="a model folder")
    parser.add_argument("--threads", type=positive, default=1)
    parser.add_argument("--rounds", type=positive, default=5)
    add_runner_option(parser)
    args = parser.parse_args()
    hash_files(args.model)
    rounds = [
        (fingerprint(args.runner, args.model, args.threads), hash_files(args.model))
        for _ in range(args.rounds)
    ]
    ours, peer = (statistics.median(times) for times in zip(*rounds, strict=True))
    mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"{ours:.2f} s against {peer:.2f} s: {ours / peer:.2f} times, in {mib:.0f} MiB")
    sys.exit(ours / peer > MAX_RATIO or mib > MAX_MIB)


if __name__ == "__main__":
    main()
