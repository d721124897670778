"""PyTorch transformers, set up to answer prompts as fast as it can: the runner's speed peer."""

import time
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from common.prompt_text import LETTERS
from common.random_weights import randomise
from common.readout_package import READOUT_ARCHITECTURE
from common.reference import Reference, set_causal

BATCH_SIZES = (1, 2, 4, 8, 16)
DTYPES = {"cpu": torch.float32, "cuda": torch.bfloat16}
# The grouped matmul that transformers picks for experts needs rows that are a multiple of 16 bytes.
GROUPED_ALIGNMENT = 8

Tokens = list[int]


@dataclass
class Batch:
    """Prompts padded on the right, where a causal model needs no mask to ignore the padding."""

    ids: torch.Tensor
    last: torch.Tensor
    masks: dict[str, torch.Tensor | None] | None


def tuning_subset(prompts: list[Tokens]) -> list[Tokens]:
    """Two runs of neighbours by length, so that batches are padded as in the whole set."""
    ordered, run = sorted(prompts, key=len), max(BATCH_SIZES)
    if len(ordered) <= 2 * run:
        return ordered
    starts = (len(ordered) * quarter // 4 - run // 2 for quarter in (1, 3))
    return [prompt for start in starts for prompt in ordered[start : start + run]]


class Peer:
    """A text decoder and the 26 output rows that the letters need."""

    def __init__(
        self, decoder: transformers.PreTrainedModel, rows: torch.Tensor, unmasked: bool
    ) -> None:
        self.decoder = decoder
        self.rows = rows.detach()
        self.unmasked = unmasked
        config = self.decoder.config
        self.softcap = getattr(config, "final_logit_softcapping", None)
        self.has_delta_net = "linear_attention" in getattr(config, "layer_types", [])
        if expert_width := getattr(config, "moe_intermediate_size", None):
            aligned = all(n % GROUPED_ALIGNMENT == 0 for n in (expert_width, config.hidden_size))
            self.decoder.set_experts_implementation("auto" if aligned else "eager")
        self.decoder.set_attn_implementation("sdpa")
        self.decoder.eval()
        if unmasked:
            set_causal(decoder, False)

    @classmethod
    def from_reference(cls, reference: Reference, device: str) -> "Peer":
        rows = reference.readout
        if rows is None:
            rows = reference.model.get_output_embeddings().weight[reference.letters]
        decoder = reference.model.get_decoder().to(device)
        return cls(decoder, rows[: len(LETTERS)].to(device), reference.readout is not None)

    @classmethod
    def from_config(cls, settings: dict[str, Any], device: str) -> "Peer":
        """Random weights, made on the device."""
        (architecture,) = settings["architectures"]
        config_class = getattr(transformers, architecture).config_class
        config = config_class.from_dict(settings).get_text_config()
        with torch.device(device):
            decoder = transformers.AutoModel.from_config(config, dtype=DTYPES[device])
            # The default initialisation can leave routers sending every token to the same experts.
            randomise(decoder)
            rows = torch.randn(len(LETTERS), config.hidden_size, dtype=DTYPES[device])
        return cls(decoder, rows, architecture == READOUT_ARCHITECTURE)

    def pad(self, prompts: list[Tokens]) -> Batch:
        device, longest = self.rows.device, max(map(len, prompts))
        ids = torch.tensor([p + [0] * (longest - len(p)) for p in prompts], device=device)
        last = torch.tensor([len(p) - 1 for p in prompts], device=device)
        if not self.unmasked:
            return Batch(ids, last, None)
        visible = None
        # Any mask rules out the fastest attention kernel, so there is one only over padding.
        if min(map(len, prompts)) < longest:
            visible = (torch.arange(longest, device=device) <= last[:, None])[:, None, None, :]
        return Batch(ids, last, {"full_attention": visible, "linear_attention": None})

    def batches(self, prompts: list[Tokens], size: int) -> list[Batch]:
        ordered = sorted(prompts, key=len)
        return [self.pad(ordered[start : start + size]) for start in range(0, len(ordered), size)]

    @torch.inference_mode()
    def logits(self, batch: Batch) -> torch.Tensor:
        output = self.decoder(input_ids=batch.ids, attention_mask=batch.masks, use_cache=False)
        prompts = torch.arange(len(batch.last), device=batch.last.device)
        logits = output.last_hidden_state[prompts, batch.last] @ self.rows.T
        return (logits / self.softcap).tanh() * self.softcap if self.softcap else logits

    def run(self, batches: list[Batch]) -> None:
        # One copy at the end waits for the device without stalling it between batches.
        torch.cat([self.logits(batch) for batch in batches]).cpu()

    def tokens_per_s(self, prompts: list[Tokens], batch_size: int) -> float:
        batches = self.batches(prompts, batch_size)
        # CUDA libraries plan each new shape on first sight; a CPU only needs its threads started.
        by_shape = {batch.ids.shape: batch for batch in batches}
        self.run(list(by_shape.values()) if self.rows.is_cuda else batches[:1])
        start = time.perf_counter()
        self.run(batches)
        return sum(map(len, prompts)) / (time.perf_counter() - start)

    def try_batch_sizes(self, prompts: list[Tokens]) -> dict[int, float]:
        """Tokens per second on a subset, for each batch size that fits in memory."""
        subset, rates = tuning_subset(prompts), dict[int, float]()
        for size in BATCH_SIZES:
            try:
                rates[size] = self.tokens_per_s(subset, size)
            except torch.OutOfMemoryError:
                if not rates:
                    raise
                break
            if size >= len(subset):
                break
        return rates
