#!/usr/bin/env python3
"""Trains a LoRA on the rows of `reax-worker prompts`, merges it, and saves the whole model."""

import argparse
import json
import random
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

TEMPERATURE = 2.0
Row = dict[str, Any]


def read_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    return [row for row in rows if row["answer"] is not None]


def loss_of(model: torch.nn.Module, row: Row) -> torch.Tensor:
    """The worker reads only the options' letters at the last position, so only they are trained."""
    tokens = torch.tensor([row["token_ids"]], device=next(model.parameters()).device)
    logits = model(input_ids=tokens, use_cache=False, logits_to_keep=1).logits[0, -1]
    return -(logits[row["letters"]].float() / TEMPERATURE).log_softmax(0)[row["answer"]]


def train(model: torch.nn.Module, rows: list[Row], args: argparse.Namespace) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=args.rate)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, args.steps)
    model.train()
    for step in range(1, args.steps + 1):
        mean_loss = 0.0
        # One row at a time needs no padding, and the least memory.
        for row in random.choices(rows, k=args.batch):
            loss = loss_of(model, row) / args.batch
            loss.backward()
            mean_loss += loss.item()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        if step % 20 == 0 or step == args.steps:
            print(f"step {step}: loss {mean_loss:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", required=True, help="a folder or a Hub repo")
    parser.add_argument("--revision", default="main", help="the commit in your manifest")
    parser.add_argument("--rows", type=Path, required=True, help="what `prompts` wrote")
    parser.add_argument("--out", type=Path, required=True, help="the folder of the merged model")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--batch", type=int, default=8, help="rows for each step")
    parser.add_argument("--rate", type=float, default=1e-4, help="the first learning rate")
    parser.add_argument("--rank", type=int, default=16)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rows = read_rows(args.rows)
    if not rows:
        parser.error(f"{args.rows} has no row with an answer")

    random.seed(args.seed)
    torch.manual_seed(args.seed)
    has_gpu = torch.cuda.is_available()
    dtype = torch.bfloat16 if has_gpu else torch.float32
    base: Any = AutoModelForCausalLM.from_pretrained(args.base, revision=args.revision, dtype=dtype)
    if has_gpu:
        base.to("cuda").gradient_checkpointing_enable()
    lora = LoraConfig(r=args.rank, lora_alpha=2 * args.rank, target_modules="all-linear")
    model = get_peft_model(base, lora)
    train(model, rows, args)
    model.merge_and_unload().to(torch.bfloat16).save_pretrained(args.out)
    AutoTokenizer.from_pretrained(args.base, revision=args.revision).save_pretrained(args.out)


if __name__ == "__main__":
    main()
