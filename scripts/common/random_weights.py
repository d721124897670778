"""Random weights that are large enough for a wrong block to move the answer."""

import math

import torch

# These norms scale by `1 + weight`.
ZERO_CENTRED_NORMS = {"Qwen3_5RMSNorm", "Qwen3_5MoeRMSNorm", "Gemma3RMSNorm"}
SCALES = {"scale", "per_expert_scale", "layer_scalar"}
# The range of DeltaNet's decay rates: a state lasts from about a thousand tokens down to one.
SLOWEST_DECAY, FASTEST_DECAY = 1e-3, 1.0


def fill(tensor: torch.Tensor, name: str, module: torch.nn.Module) -> None:
    """Overwrites the tensor called `name`, which `module` owns."""
    kind, leaf = type(module).__name__, name.rpartition(".")[2]
    if kind in ZERO_CENTRED_NORMS:
        tensor.uniform_(-0.5, 0.5)
    elif kind.startswith("Gemma4") and name.endswith("q_norm.weight"):
        # Gemma 4 does not divide attention scores by the root of the head size.
        tensor.uniform_(0.5, 1.5).mul_(1.5 / tensor.numel() ** 0.5)
    elif ("Norm" in kind and leaf == "weight") or leaf in SCALES:
        tensor.uniform_(0.5, 1.5)
    elif leaf == "A_log":
        # Spread evenly, so that every layer has both slow and fast heads.
        heads = tensor.numel()
        rates = torch.linspace(math.log(SLOWEST_DECAY), math.log(FASTEST_DECAY), heads)
        tensor.copy_(rates[torch.randperm(heads)] + 0.2 * torch.randn(heads))
    elif leaf == "dt_bias":
        tensor.normal_(std=1.0)
    elif tensor.dim() <= 1:
        tensor.normal_(std=0.3)
    else:
        tensor.normal_(std=1.5 / tensor.shape[-1] ** 0.5)


def saved_tensors(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Parameters and persistent buffers; a tied tensor appears once."""
    saved = model.state_dict().keys()
    tensors = [*model.named_parameters(), *model.named_buffers()]
    return {name: tensor.data for name, tensor in tensors if name in saved}


def owner(model: torch.nn.Module, name: str) -> torch.nn.Module:
    return model.get_submodule(name.rpartition(".")[0])


def randomise(model: torch.nn.Module) -> None:
    for name, tensor in saved_tensors(model).items():
        fill(tensor, name, owner(model, name))
