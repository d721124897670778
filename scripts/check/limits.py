#!/usr/bin/env python3
"""Gives the commands input that is past each limit, with 1 GiB of address space.

Exits 1 unless each is refused, for that cause, within a second.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from common.runner_process import ROOT, add_worker_option
from common.worker_process import address, init

MIB = 1 << 20
ROW = {"id": "1", "state": "", "questions": [{"instructions": "?", "criteria": {"A": "", "B": ""}}]}
EVAL = "eval --sandbox process --model model --items items.jsonl --out out.jsonl"
CHECK = f"check model --sandbox process --hotkey {address(1)}"
SCORE = "score --items pools/v51.T.jsonl --responses in --base-responses in --unscaled"
Spoil = Callable[[Path], object]


def huge(size: int = 8 << 30) -> Spoil:
    """It takes no room on the disk."""

    def spoil(path: Path) -> None:
        path.touch(0o600)
        os.truncate(path, size)

    return spoil


def holding(text: str) -> Spoil:
    return lambda path: path.write_text(text)


def header(size: int) -> Spoil:
    def spoil(path: Path) -> None:
        path.write_bytes(size.to_bytes(8, "little"))
        huge()(path)

    return spoil


def crowded(path: Path) -> None:
    for number in range(20_000):
        path.with_name(f"{number}.json").touch()


def buried(path: Path) -> None:
    (path / ("down/" * 100)).mkdir(parents=True)


NESTED = "[" * 100_000 + "]" * 100_000
DEEP_ROW = json.dumps(ROW).replace('"state": ""', f'"state": {NESTED}')
CASES: list[tuple[str, Spoil, str, str]] = [
    ("worker.toml", huge(), "status", "over the limit"),
    ("worker.toml", holding(f"api = {NESTED}"), "status", "not a valid config"),
    ("secret", huge(), "run --once", "over the limit"),
    ("commitments.json", huge(), "run --once", "over the limit"),
    (
        "commitments.json",
        holding(f'{{"commitments": [{{"commitment": {NESTED}'),
        "run --once",
        "recursion",
    ),
    ("spec-state.json", huge(), "import-state --from .", "over the limit"),
    ("approvals.json", huge(), "approve verify --approvals approvals.json", "over the limit"),
    ("pools/v51.T.jsonl", huge(), "pool check", "larger than 4 GiB"),
    ("pools/v51.T.jsonl", huge(1 << 30), "pool check", "longer than 16 MiB"),
    ("pools/v51.T.jsonl", holding("{}\n" * 2_000_001), "pool check", "more than 2000000 rows"),
    ("pools/v51.config.json", huge(), "pool check", "longer than 16 MiB"),
    ("in", huge(1 << 30), "pool add in", "longer than 16 MiB"),
    ("in", huge(), "pool panel --dir pools --models in", "over the limit"),
    ("in", huge(1 << 30), SCORE, "longer than 16 MiB"),
    ("in", holding("{}\n" * 200_001), SCORE, "more than 200000 rows"),
    ("items.jsonl", huge(), EVAL, "larger than 4 GiB"),
    ("items.jsonl", holding(DEEP_ROW), EVAL, "levels"),
    ("model/config.json", huge(2 * MIB), CHECK, "over the limit of 1 MiB"),
    ("model/config.json", holding(f'{{"a": {NESTED}}}'), CHECK, "recursion"),
    ("model/tokenizer.json", huge(65 * MIB), CHECK, "over the limit of 64 MiB"),
    ("model/model.safetensors", header(17 * MIB), EVAL, "16 MiB"),
    ("model/model.safetensors", huge(100 << 30), CHECK, "GiB"),
    ("model/files", crowded, CHECK, "over 10000 files"),
    ("model/levels", buried, CHECK, "over 8 levels"),
]


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_worker_option(parser)
    worker, misses = parser.parse_args().worker, 0
    with tempfile.TemporaryDirectory() as folder:
        clean = Path(folder) / "clean"
        init(worker, clean, 0)
        generate = [worker, "pool", "generate", "--items-per-type=100"]
        subprocess.run(generate, cwd=clean, capture_output=True, check=True)
        shutil.copytree(ROOT / "samples/expert", clean / "model")
        (clean / "items.jsonl").write_text(json.dumps(ROW))
        for number, (name, spoil, command, cause) in enumerate(CASES):
            site = shutil.copytree(clean, Path(folder) / str(number))
            spoil(site / name)
            start = time.monotonic()
            ran = subprocess.run(
                [worker, *command.split()],
                cwd=site,
                capture_output=True,
                text=True,
                preexec_fn=cap_memory,
            )
            seconds, said = time.monotonic() - start, ran.stdout + ran.stderr
            holds = ran.returncode in (1, 2, 3) and cause in said and seconds < 1
            print(f"{'pass' if holds else 'FAIL'} {seconds:.2f} s  {name}: {cause}")
            print(said[-500:] if not holds else "", end="")
            misses += not holds
    sys.exit(misses > 0)


if __name__ == "__main__":
    main()
