#!/usr/bin/env python3
"""Times the runner and the whole `eval` command beside PyTorch, llama.cpp and candle-transformers.

All answer the same prompts in F32, on all the cores that this script may use.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

import contenders
import llama_cpp_peer
from common.reference import model_folder
from common.runner_process import add_runner_option, add_worker_option, executable, positive
from contenders import Answers, Contender, Workload

# A peer that is further from the runner computes something else, and its speed means nothing.
# llama.cpp's flash attention keeps keys and values in F16.
PEER_TOLERANCE = 1e-2


def largest_difference(ours: Answers, theirs: Answers) -> float:
    pairs = zip(ours, theirs, strict=True)
    return max(abs(a - b) for left, right in pairs for a, b in zip(left, right, strict=True))


def print_table(field: list[Contender], baseline: Contender, tokens: int, ours: Answers) -> None:
    headings = ("median", "lowest", "highest", "x PyTorch", "difference")
    print(f"\n{'prompt tokens/s':<42}" + "".join(f"{heading:>12}" for heading in headings))
    for contender in field:
        median = statistics.median(contender.seconds)
        times = (median, max(contender.seconds), min(contender.seconds))
        cells = [f"{tokens / seconds:.0f}" for seconds in times]
        cells.append(f"{statistics.median(baseline.seconds) / median:.2f}")
        if contender.answers:
            cells.append(f"{largest_difference(ours, contender.answers):.1e}")
        print(f"{contender.name:<42}" + "".join(f"{cell:>12}" for cell in cells))


def print_share(reports: list[dict[str, Any]]) -> None:
    def median(key: str) -> float:
        return statistics.median(report[key] for report in reports)

    print(
        f"\nreax-runner computed {reports[0]['computed_tokens']} tokens "
        f"at {median('computed_tokens_per_s'):.0f} tokens/s: {median('matmul_share'):.1%} "
        f"of a matmul rate of {median('matmul_gflops'):.0f} GFLOP/s"
    )


def optional_peers(args: argparse.Namespace, workload: Workload) -> list[Contender]:
    peers = []
    if not args.llama_server:
        print("llama.cpp is left out: no --llama-server")
    elif not llama_cpp_peer.can_convert(workload.reference):
        print("llama.cpp is left out: only a Llama without rope scaling is converted")
    else:
        peers.append(contenders.llama_cpp(args.llama_server, workload))
    if not args.candle_peer:
        print("candle-transformers is left out: no --candle-peer")
    elif workload.reference.architecture not in contenders.CANDLE_ARCHITECTURES:
        print("candle-transformers is left out: the model is neither Llama nor Qwen3")
    else:
        peers.append(contenders.candle(args.candle_peer, workload))
    return peers


def compare(args: argparse.Namespace, workload: Workload) -> None:
    print(
        f"{args.model}: {len(workload.prompts)} prompts, {workload.token_count} tokens, "
        f"{workload.threads} threads, {args.rounds} rounds"
    )
    print(f"torch {torch.__version__}, transformers {transformers.__version__}", flush=True)
    ours = contenders.runner_answers(args.runner, workload)
    reports: list[dict[str, Any]] = []
    pytorch = contenders.pytorch(workload)
    field = [
        contenders.runner(args.runner, workload, reports),
        contenders.whole_eval(args.worker, workload),
        *pytorch,
        *optional_peers(args, workload),
    ]
    # They take turns, so that a drift in the machine's speed reaches all.
    for _ in range(args.rounds):
        for contender in field:
            contender.take_turn()
    fastest = min(pytorch, key=lambda contender: statistics.median(contender.seconds))
    print_table(field, fastest, workload.token_count, ours)
    print_share(reports)
    for contender in field:
        if contender.answers and largest_difference(ours, contender.answers) > PEER_TOLERANCE:
            sys.exit(f"{contender.name} does not give the runner's answers")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="a folder or a Hub repo")
    parser.add_argument("--items", type=Path, required=True, help="an item file")
    parser.add_argument("--rounds", type=positive, default=1, help="timed runs of each (1)")
    parser.add_argument("--llama-server", type=Path, help="llama.cpp's program of that name")
    parser.add_argument("--candle-peer", type=executable, help="the runner's example of that name")
    add_runner_option(parser)
    add_worker_option(parser)
    args = parser.parse_args()
    for path in (args.items, args.llama_server):
        if path and not path.is_file():
            parser.error(f"{path} is missing")
    return args


def main() -> None:
    args = parse_arguments()
    # `eval` takes all cores, so `taskset` is the way to use fewer.
    threads = len(os.sched_getaffinity(0))
    torch.set_num_threads(threads)
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        compare(args, Workload(model_folder(args.model), args.items, threads, Path(scratch)))


if __name__ == "__main__":
    main()
