"""The files that make a Qwen3.5 backbone a readout-head package."""

import itertools
import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer

from common.prompt_text import LETTERS

READOUT_ARCHITECTURE = "Qwen3_5Model"
READOUT_FILE = "readout.safetensors"
# More rows than the 26 that are served, as in real packages.
CODES = 30
JOINT_CONFIG = {
    "version": 3,
    "template": "joint-question-inline-readout-v1",
    "marker": "<|fim_suffix|>",
    "readout_offset": 0,
    "max_questions": None,
    "max_length": None,
    "usage": "nonpadding_joint_sequence_including_template_and_image_positions",
}


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n")


def single_token_codes(tokenizer: Tokenizer) -> dict[str, int]:
    """The letters, then the first pairs of letters that are one token each."""
    pairs = ("".join(pair) for pair in itertools.product(LETTERS, repeat=2))
    encoded = {c: tokenizer.encode(c, add_special_tokens=False).ids for c in [*LETTERS, *pairs]}
    codes = [code for code, ids in encoded.items() if len(ids) == 1][:CODES]
    if len(codes) < CODES or codes[: len(LETTERS)] != list(LETTERS):
        raise ValueError(f"the tokenizer lacks {CODES} one-token codes that start with A to Z")
    return {code: encoded[code][0] for code in codes}


def write_readout_files(folder: Path, dtype: torch.dtype) -> None:
    """Adds a random head to a folder that already has its config and tokenizer."""
    hidden = json.loads((folder / "config.json").read_text())["text_config"]["hidden_size"]
    codes = single_token_codes(Tokenizer.from_file(str(folder / "tokenizer.json")))
    weight = torch.randn(len(codes), hidden) * 1.5 / hidden**0.5
    save_file({"weight": weight.to(dtype)}, folder / READOUT_FILE)
    decision_config = {
        "format_version": 2,
        "base_model": "random/weights",
        "revision": "0" * 40,
        "attention_mode": "noncausal_full_attention",
        "pooling": "last",
        # Not 2, so a runner that obeys it gives itself away.
        "temperature": 1.25,
        "max_pixels": 65536,
        "codes": list(codes),
        "token_ids": list(codes.values()),
    }
    write_json(folder / "decision_config.json", decision_config)
    write_json(folder / "joint_config.json", JOINT_CONFIG)
