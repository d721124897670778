"""The steps `parity` and `rerun`, on the tiny checkpoints of the runner's tests."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from common.prompt_text import read_lines
from common.runner_process import ROOT, logits_by_index
from gpu.setup import Setup
from gpu.verdict import CheckFailed, Verdict, attempt, target

FIXTURES = ROOT / "runner/tests/fixtures"
PARALLEL_RUNS = 4
TEMPERATURE = 2
# The largest difference from transformers' F32 probabilities.
TOLERANCE = 0.06


def prompts(setup: Setup) -> str:
    with (FIXTURES / "prompts.jsonl").open(encoding="utf-8") as lines:
        return "".join(list(lines)[: setup.plan.fixture_prompts])


def first_replies(setup: Setup, name: str) -> str:
    return setup.once(name, lambda: setup.runner.answer(FIXTURES / name, prompts(setup)))


def all_logits(replies: str, count: int) -> list[list[float]]:
    logits = logits_by_index(replies.splitlines())
    if missing := [index for index in range(count) if index not in logits]:
        raise CheckFailed(f"prompts {missing} have no answer")
    return [logits[index] for index in range(count)]


def same_bits(first: str, second: str, count: int) -> Verdict:
    """Compares the replies of two runs to `count` prompts."""
    pairs = zip(all_logits(first, count), all_logits(second, count), strict=True)
    # As text, because 0.0 equals -0.0.
    changed = sum(repr(before) != repr(after) for before, after in pairs)
    return target(changed == 0, f"{count - changed} of {count} answers have the same bits")


def same_as_first(setup: Setup, name: str, replies: str) -> Verdict:
    return same_bits(first_replies(setup, name), replies, prompts(setup).count("\n"))


def probabilities(logits: list[float]) -> list[float]:
    odds = [math.exp((logit - max(logits)) / TEMPERATURE) for logit in logits]
    return [each / sum(odds) for each in odds]


def for_each_fixture(setup: Setup, check: Callable[[str], Verdict]) -> Iterator[Verdict]:
    configs = FIXTURES.glob(f"{setup.plan.fixtures}/config.json")
    if not (names := sorted(config.parent.name for config in configs)):
        raise CheckFailed(f"{FIXTURES} has no checkpoint")
    with ThreadPoolExecutor(PARALLEL_RUNS) as pool:
        yield from pool.map(lambda name: attempt(name, lambda: check(name)), names)


def parity(setup: Setup) -> Iterator[Verdict]:
    def check(name: str) -> Verdict:
        expected = read_lines(FIXTURES / f"{name}.expected.jsonl")[: setup.plan.fixture_prompts]
        answers = all_logits(first_replies(setup, name), len(expected))
        gap = max(
            abs(ours - theirs)
            for logits, line in zip(answers, expected, strict=True)
            for ours, theirs in zip(probabilities(logits), line["probabilities"], strict=True)
        )
        return target(gap <= TOLERANCE, f"differs by {gap:.1e} (at most {TOLERANCE})")

    return for_each_fixture(setup, check)


def rerun(setup: Setup) -> Iterator[Verdict]:
    def check(name: str) -> Verdict:
        return same_as_first(setup, name, setup.runner.answer(FIXTURES / name, prompts(setup)))

    return for_each_fixture(setup, check)
