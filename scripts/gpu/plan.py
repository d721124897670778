"""The sizes of the checks, on a card and in a rehearsal."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Load:
    """Random prompts for a model that `reax-runner bench` makes in memory."""

    shape: str
    count: int
    tokens: int

    def arguments(self) -> list[str]:
        return ["--shape", self.shape, "--count", str(self.count), "--tokens", str(self.tokens)]

    def __str__(self) -> str:
        return f"{self.shape}, {self.count} x {self.tokens} tokens"


@dataclass(frozen=True)
class Plan:
    # A pattern for the names of the tiny checkpoints.
    fixtures: str
    # How many of their prompts to answer. `None` is all.
    fixture_prompts: int | None
    # One full batch at the real width, where cuBLAS may need more than it does for the fixtures.
    brief: Load
    draw: Load
    profile: Load
    others: list[Load]
    agreement: Load
    min_clear_questions: int
    # A shape of common/random_model.py, and the length of each prompt in words.
    slice_shape: str
    slice_words: list[int]
    peer: Load
    torch_device: str


ON_A_CARD = Plan(
    fixtures="*",
    fixture_prompts=None,
    brief=Load("qwen3.5-27b", 16, 500),
    draw=Load("qwen3.5-27b", 990, 500),
    profile=Load("qwen3.5-27b", 128, 500),
    others=[Load("gemma4-31b", 256, 500), Load("qwen3.5-35b-a3b", 990, 500)],
    agreement=Load("qwen3.5-27b", 300, 100),
    min_clear_questions=200,
    slice_shape="qwen3.5-27b-slice",
    slice_words=[*range(1, 200, 7), 400, 800, 1600],
    peer=Load("qwen3.5-27b", 256, 500),
    torch_device="cuda",
)

REHEARSAL = Plan(
    fixtures="qwen35-moe*",
    fixture_prompts=2,
    brief=Load("qwen3.5-tiny", 1, 16),
    draw=Load("qwen3.5-tiny", 4, 16),
    profile=Load("qwen3.5-tiny", 2, 16),
    others=[Load("qwen3.5-tiny", 1, 32)],
    agreement=Load("qwen3.5-tiny", 8, 4),
    min_clear_questions=4,
    slice_shape="qwen3.5-tiny",
    slice_words=[1, 5, 10, 40],
    peer=Load("qwen3.5-tiny", 4, 16),
    torch_device="cpu",
)
