#!/usr/bin/env python3
"""Runs reax-runner on generated prompts; fails if its anonymous memory passes a limit."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common.prompt_text import Prompt, make_prompt, write_lines
from common.runner_process import add_runner_option, logits_by_index, positive

GIB = 1 << 30
SAMPLE_INTERVAL_S = 0.003
WORDS = "red old wet big box cup map key door lamp road ship rain salt wood bird".split()


def make_prompts(count: int, words: int) -> list[Prompt]:
    """The states differ from their first words on, so only the system turn is a shared prefix."""
    rng = random.Random(1)
    states = (" ".join([str(index), *rng.choices(WORDS, k=words)]) for index in range(count))
    return [make_prompt(json.dumps(s), "Which word is the most common?", WORDS[:4]) for s in states]


def anonymous_bytes(pid: int) -> int:
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("RssAnon:"):
            return int(line.split()[1]) * 1024
    # A process that has exited keeps its status file, without this line, until it is waited for.
    return 0


def peak_anonymous_bytes(process: subprocess.Popen[bytes]) -> int:
    peak = 0
    while process.poll() is None:
        peak = max(peak, anonymous_bytes(process.pid))
        time.sleep(SAMPLE_INTERVAL_S)
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="a model folder")
    parser.add_argument("--prompts", type=positive, default=8, help="how many prompts (8)")
    parser.add_argument("--words", type=positive, default=150, help="in each prompt's state (150)")
    parser.add_argument("--limit-gib", type=float, default=2.0, help="of anonymous memory (2)")
    add_runner_option(parser)
    args = parser.parse_args()

    command = [str(args.runner), "answer", "--model", str(args.model)]
    start = time.perf_counter()
    # With files in place of pipes, the runner never waits for this script.
    with tempfile.TemporaryDirectory() as scratch:
        prompts, replies = Path(scratch) / "prompts.jsonl", Path(scratch) / "replies.jsonl"
        write_lines(prompts, make_prompts(args.prompts, args.words))
        with prompts.open() as stdin, replies.open("w") as stdout:
            with subprocess.Popen(command, stdin=stdin, stdout=stdout) as process:
                peak = peak_anonymous_bytes(process)
        answered = logits_by_index(replies.read_text().splitlines()).keys() & range(args.prompts)

    size = sum(path.stat().st_size for path in args.model.glob("*.safetensors"))
    print(f"checkpoint: {size / GIB:.2f} GiB")
    print(f"answers: {len(answered)} of {args.prompts}, in {time.perf_counter() - start:.1f} s")
    print(f"peak anonymous memory: {peak / GIB:.3f} GiB (limit {args.limit_gib:g})")
    if process.returncode != 0:
        sys.exit(f"reax-runner exited with {process.returncode}")
    if len(answered) < args.prompts:
        sys.exit("some prompts have no answer")
    if peak == 0:
        sys.exit("/proc reported no RssAnon, so nothing was measured")
    if peak > args.limit_gib * GIB:
        sys.exit("the peak is over the limit")


if __name__ == "__main__":
    main()
