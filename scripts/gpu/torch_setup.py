"""What the steps that use PyTorch do first."""

import sys

import torch

from gpu.setup import Setup
from gpu.verdict import CheckFailed


def require_device(setup: Setup) -> None:
    if setup.plan.torch_device == "cuda" and not torch.cuda.is_available():
        raise CheckFailed(f"PyTorch {torch.__version__} finds no CUDA device")


def hide_fast_kernels() -> None:
    """Makes transformers use plain PyTorch ops. It chooses as it imports a model's module."""
    for package in ("fla", "causal_conv1d"):
        # This is how Python is told that an import must fail.
        sys.modules[package] = None  # type: ignore[assignment]
