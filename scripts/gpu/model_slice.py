"""The step `slice`: a few layers of the 27B model's width, against transformers."""

import json
import math
import random
from collections.abc import Iterator
from pathlib import Path

import torch

from common.prompt_text import LETTERS, SYSTEM, Prompt
from gpu.fixtures import FIXTURES, all_logits, same_bits
from gpu.setup import Setup
from gpu.torch_setup import hide_fast_kernels, require_device
from gpu.verdict import Verdict, attempt, note, target

# The machine may have no network, so the tokenizer is a fixture's.
TOKENIZER = FIXTURES / "qwen35-readout"
MAX_ERROR_RATIO = 2


def random_prompts(lengths: list[int]) -> list[Prompt]:
    generator, words = random.Random(1), SYSTEM.split()
    texts = (" ".join(generator.choices(words, k=length)) for length in lengths)
    return [{"user": text, "options": len(LETTERS)} for text in texts]


def transformers_logits(
    folder: Path, prompts: list[Prompt], dtype: torch.dtype, device: str
) -> torch.Tensor:
    from common.reference import Reference

    reference = Reference(folder, dtype).to(device)
    return torch.stack([reference.logits(prompt) for prompt in prompts]).cpu().double()


def compare(measure: str, ours: float, theirs: float) -> Verdict:
    return target(
        math.isfinite(theirs) and ours <= MAX_ERROR_RATIO * theirs,
        f"{measure} error of a logit against F32: ours {ours:.2e}, transformers' in BF16 "
        f"{theirs:.2e} (ours at most {MAX_ERROR_RATIO} times theirs)",
    )


def model_slice(setup: Setup) -> Iterator[Verdict]:
    require_device(setup)
    # The F32 reference must not round to TF32, as Triton's products and cuDNN's convolutions do.
    hide_fast_kernels()
    torch.backends.cudnn.enabled = False
    torch.set_float32_matmul_precision("highest")
    from common.random_model import write_package

    plan, folder = setup.plan, setup.scratch / "slice"
    folder.mkdir()
    write_package(plan.slice_shape, folder, TOKENIZER)
    prompts = random_prompts(plan.slice_words)
    lines = "".join(json.dumps(prompt) + "\n" for prompt in prompts)
    replies = setup.runner.answer(folder, lines)
    ours = torch.tensor(all_logits(replies, len(prompts)), dtype=torch.float64)
    tokens = json.loads(replies.splitlines()[-1])["done"]["prompt_tokens"]
    yield note(f"{plan.slice_shape}, {len(prompts)} prompts, {tokens} tokens")
    yield attempt(
        "on a rerun", lambda: same_bits(replies, setup.runner.answer(folder, lines), len(prompts))
    )

    exact = transformers_logits(folder, prompts, torch.float32, plan.torch_device)
    theirs = transformers_logits(folder, prompts, torch.bfloat16, plan.torch_device)
    yield note(f"the logits' standard deviation is {exact.std():.2f}")
    errors = (ours - exact, theirs - exact)
    yield compare("RMS", *(error.square().mean().sqrt().item() for error in errors))
    yield compare("largest", *(error.abs().max().item() for error in errors))
