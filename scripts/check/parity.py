#!/usr/bin/env python3
"""Runs reax-runner and transformers on one model; fails if a probability differs by over 1e-4."""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

from common.prompt_text import Prompt, read_lines
from common.reference import Reference, model_folder, probabilities
from common.runner_process import ROOT, add_runner_option, logits_by_index

TOLERANCE = 1e-4


def cpu_seconds(who: int) -> float:
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def run_runner(runner: Path, folder: Path, prompts: list[Prompt]) -> list[list[float]]:
    lines = "".join(json.dumps(prompt) + "\n" for prompt in prompts)
    command = [str(runner), "answer", "--model", str(folder)]
    output = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=False)
    if output.returncode != 0:
        sys.exit(f"reax-runner exited with {output.returncode}")
    logits = logits_by_index(output.stdout.splitlines())
    if missing := [index for index in range(len(prompts)) if index not in logits]:
        sys.exit(f"reax-runner did not answer prompts {missing}")
    return [probabilities(logits[index]) for index in range(len(prompts))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a folder or a Hub repo"
    )
    parser.add_argument(
        "--prompts", type=Path, default=ROOT / "runner/tests/fixtures/prompts.jsonl"
    )
    add_runner_option(parser)
    args = parser.parse_args()

    folder = model_folder(args.model)
    prompts = read_lines(args.prompts)
    reference = Reference(folder)
    tokens = sum(len(reference.token_ids(prompt)) for prompt in prompts)
    print(f"{len(prompts)} prompts, {tokens} tokens")

    start, cpu = time.perf_counter(), cpu_seconds(resource.RUSAGE_CHILDREN)
    actual = run_runner(args.runner, folder, prompts)
    wall, cpu = time.perf_counter() - start, cpu_seconds(resource.RUSAGE_CHILDREN) - cpu
    print(f"reax-runner, start-up included: {tokens / wall:.0f} tokens/s, {cpu:.1f} CPU-seconds")

    start, cpu = time.perf_counter(), cpu_seconds(resource.RUSAGE_SELF)
    expected = [reference.answer(prompt) for prompt in prompts]
    wall, cpu = time.perf_counter() - start, cpu_seconds(resource.RUSAGE_SELF) - cpu
    print(f"transformers, one at a time: {tokens / wall:.0f} tokens/s, {cpu:.1f} CPU-seconds")

    pairs = zip(actual, expected, strict=True)
    gaps = [abs(a - e) for ours, theirs in pairs for a, e in zip(ours, theirs, strict=True)]
    print(f"largest difference in probability: {max(gaps):.1e}")
    # `max` can step over a NaN.
    sys.exit(0 if all(gap <= TOLERANCE for gap in gaps) else 1)


if __name__ == "__main__":
    main()
