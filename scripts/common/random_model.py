"""The shapes of the random readout-head models, and how one is written shard by shard."""

import shutil
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from transformers import Qwen3_5Config, Qwen3_5Model

from common.random_weights import fill, owner, saved_tensors
from common.readout_package import READOUT_ARCHITECTURE, write_json, write_readout_files

TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json"]
DTYPE = torch.bfloat16
SHARD_BYTES = 256 << 20
FAMILY = {
    "vocab_size": 49152,
    "head_dim": 256,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "linear_num_key_heads": 16,
    "full_attention_interval": 4,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e7,
        "partial_rotary_factor": 0.25,
        "mrope_section": [11, 11, 10],
        "mrope_interleaved": True,
    },
}
SHAPES = {
    "qwen3.5-tiny": {
        "num_hidden_layers": 4,
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "linear_num_key_heads": 1,
        "linear_num_value_heads": 2,
    },
    "qwen3.5-200m": {
        "num_hidden_layers": 8,
        "hidden_size": 1024,
        "intermediate_size": 3072,
        "num_attention_heads": 8,
        "num_key_value_heads": 2,
        "linear_num_value_heads": 16,
    },
    "qwen3.5-27b-slice": {
        "num_hidden_layers": 4,
        "hidden_size": 5120,
        "intermediate_size": 17408,
        "num_attention_heads": 24,
        "num_key_value_heads": 4,
        "linear_num_value_heads": 48,
    },
    "qwen3.5-6gib": {
        "num_hidden_layers": 32,
        "hidden_size": 2560,
        "intermediate_size": 9216,
        "num_attention_heads": 16,
        "num_key_value_heads": 4,
        "linear_num_value_heads": 32,
    },
}
VISION = {
    "depth": 1,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_heads": 2,
    "num_position_embeddings": 16,
}


def skeleton(shape: str) -> torch.nn.Module:
    """The model's names and shapes, with no storage behind them."""
    settings: dict[str, Any] = {
        "architectures": [READOUT_ARCHITECTURE],
        "dtype": DTYPE,
        "text_config": FAMILY | SHAPES[shape],
        "vision_config": VISION | {"out_hidden_size": SHAPES[shape]["hidden_size"]},
    }
    with torch.device("meta"):
        return Qwen3_5Model(Qwen3_5Config(**settings)).to(DTYPE)


def plan_shards(tensors: dict[str, torch.Tensor]) -> list[list[str]]:
    shards: list[list[str]] = []
    room = 0
    for name, tensor in tensors.items():
        if tensor.nbytes > room:
            shards.append([])
            room = SHARD_BYTES
        shards[-1].append(name)
        room -= tensor.nbytes
    return shards


def write_weights(model: torch.nn.Module, folder: Path) -> None:
    tensors = saved_tensors(model)
    shards, weight_map = plan_shards(tensors), dict[str, str]()
    for number, names in enumerate(shards, start=1):
        file = f"model-{number:05}-of-{len(shards):05}.safetensors"
        shard = {name: torch.empty_like(tensors[name], device="cpu") for name in names}
        for name in names:
            fill(shard[name], name, owner(model, name))
        save_file(shard, folder / file, metadata={"format": "pt"})
        weight_map |= dict.fromkeys(names, file)
    size = sum(tensor.nbytes for tensor in tensors.values())
    index = {"metadata": {"total_size": size}, "weight_map": weight_map}
    write_json(folder / "model.safetensors.index.json", index)
    print(f"{size / DTYPE.itemsize / 1e6:.0f}M parameters, {size / 2**30:.2f} GiB in {folder}")


def write_package(shape: str, folder: Path, tokenizer_folder: Path) -> None:
    torch.manual_seed(1)
    for file in TOKENIZER_FILES:
        shutil.copyfile(tokenizer_folder / file, folder / file)
    model: Any = skeleton(shape)
    model.config.save_pretrained(folder)
    write_readout_files(folder, DTYPE)
    write_weights(model, folder)
