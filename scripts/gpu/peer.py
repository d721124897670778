"""The step `peer`: the runner's speed beside that of transformers with fla-core."""

import importlib
import json
import random
import sys
import time
from collections.abc import Callable, Iterator
from types import FrameType

import torch

from gpu.setup import Setup
from gpu.speed import rates
from gpu.torch_setup import hide_fast_kernels, require_device
from gpu.verdict import Verdict, note

FLA_MODULE = "fla.ops.gated_delta_rule"
FLA_FUNCTION = "chunk_gated_delta_rule"
MATMUL_SIDES = {"cuda": 8192, "cpu": 256}
MATMUL_TIME_S = 1


def reaches_fla(work: Callable[[], None]) -> bool:
    """transformers falls back to slow ops for several reasons, so only a call is proof."""
    reached = False

    def watch(frame: FrameType, event: str, _: object) -> None:
        nonlocal reached
        if event == "call" and frame.f_code.co_name == FLA_FUNCTION:
            reached |= frame.f_globals.get("__name__", "").startswith(FLA_MODULE)

    sys.setprofile(watch)
    try:
        work()
    finally:
        sys.setprofile(None)
    return reached


def matmul_gflops(device: str) -> float:
    """A second opinion on the bare rate, which the runner measures through its own code."""
    side = MATMUL_SIDES[device]
    left, right = torch.empty(2, side, side, device=device, dtype=torch.bfloat16).uniform_(-1, 1)

    def multiply(times: int) -> int:
        for _ in range(times):
            product = left @ right.T
        # Waits for the device.
        product[0, 0].item()
        return times

    multiply(1)
    start, done = time.perf_counter(), 0
    while time.perf_counter() - start < MATMUL_TIME_S:
        done += multiply(8)
    return 2 * done * side**3 / (time.perf_counter() - start) / 1e9


def peer(setup: Setup) -> Iterator[Verdict]:
    load, device = setup.plan.peer, setup.plan.torch_device
    # The card may not hold both models, so the runner finishes before PyTorch starts.
    report = setup.runner.bench(load)
    yield note(f"the runner on {load}: {rates(report)}")
    require_device(setup)
    yield note(f"a bare matmul in PyTorch: {matmul_gflops(device):,.1f} GFLOP/s")
    # transformers would hide the cause if this import fails.
    importlib.import_module(FLA_MODULE)
    if device == "cpu":
        hide_fast_kernels()
    from common.torch_peer import Peer

    config = json.loads(setup.runner.run("bench", "--shape", load.shape, "--print-config"))
    model = Peer.from_config(config, device)
    generator, vocabulary = random.Random(1), range(model.decoder.config.vocab_size)
    prompts = [generator.choices(vocabulary, k=load.tokens) for _ in range(load.count)]
    first = model.batches(prompts[:1], 1)
    # Triton compiles in the first run, which would be slow to watch.
    model.run(first)
    fair = reaches_fla(lambda: model.run(first))
    yield setup.card_target(fair, f"transformers {'calls' if fair else 'does not call'} fla-core")

    trials = model.try_batch_sizes(prompts)
    listed = ", ".join(f"{size}: {rate:,.0f}" for size, rate in trials.items())
    yield note(f"transformers' tokens/s on a subset, by batch size: {listed}")
    theirs = model.tokens_per_s(prompts, max(trials, key=trials.__getitem__))
    ratio = report["prompt_tokens_per_s"] / theirs
    yield setup.card_target(
        fair and ratio > 1,
        f"{ratio:.2f} times transformers' {theirs:,.0f} tokens/s (over 1, against fla-core)",
    )
