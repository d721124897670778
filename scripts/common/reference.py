"""The specified readout on Hugging Face transformers: the runner's oracle."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from common.prompt_text import LETTERS, SYSTEM, Prompt, pick_wrapper
from common.readout_package import READOUT_ARCHITECTURE, READOUT_FILE

TEMPERATURE = 2.0


def model_folder(folder_or_repo: str) -> Path:
    if Path(folder_or_repo).is_dir():
        return Path(folder_or_repo)
    return Path(snapshot_download(folder_or_repo, allow_patterns=["*.json", "*.safetensors"]))


def probabilities(logits: list[float]) -> list[float]:
    return (torch.tensor(logits, dtype=torch.float64) / TEMPERATURE).softmax(0).tolist()


def set_causal(model: torch.nn.Module, causal: bool) -> None:
    """Sets whether a Qwen3.5's full-attention layers hide later tokens when given no mask."""
    for name, module in model.named_modules():
        if name.endswith(".self_attn"):
            setattr(module, "is_causal", causal)  # noqa: B010 - not a declared attribute


class Reference:
    """A model folder, loaded by the class that its `architectures` names."""

    def __init__(self, folder: Path, dtype: torch.dtype = torch.float32) -> None:
        (self.architecture,) = json.loads((folder / "config.json").read_text())["architectures"]
        model_class: Any = getattr(transformers, self.architecture)
        # The default form of experts, a grouped matmul, refuses odd sizes and F64.
        self.model, report = model_class.from_pretrained(
            folder, dtype=dtype, experts_implementation="eager", output_loading_info=True
        )
        if problems := {kind: names for kind, names in report.items() if names}:
            raise ValueError(f"{folder} does not fit {self.architecture}: {problems}")
        self.model.eval()
        self.tokenizer: Any = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
        self.wrapper = pick_wrapper(self.architecture, self.tokenizer.get_added_vocab())
        self.letters = [self.encode(letter)[0] for letter in LETTERS]
        self.readout: torch.Tensor | None = None
        if self.architecture == READOUT_ARCHITECTURE:
            self.readout = load_file(folder / READOUT_FILE)["weight"].to(dtype)
            set_causal(self.model, False)

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def token_ids(self, prompt: Prompt) -> list[int]:
        bos = self.tokenizer.bos_token or ""
        return self.encode(self.wrapper.format(bos=bos, system=SYSTEM, user=prompt["user"]))

    def to(self, device: str) -> "Reference":
        self.model.to(device)
        if self.readout is not None:
            self.readout = self.readout.to(device)
        return self

    def answer(self, prompt: Prompt) -> list[float]:
        return probabilities(self.logits(prompt).tolist())

    @torch.inference_mode()
    def logits(self, prompt: Prompt) -> torch.Tensor:
        ids = torch.tensor([self.token_ids(prompt)], device=self.model.device)
        if self.readout is None:
            output = self.model(input_ids=ids, use_cache=False, logits_to_keep=1)
            logits = output.logits[0, -1, self.letters]
        else:
            no_masks = {"full_attention": None, "linear_attention": None}
            output = self.model.language_model(ids, attention_mask=no_masks, use_cache=False)
            logits = self.readout @ output.last_hidden_state[0, -1]
        return logits[: prompt["options"]]
