"""The programs that peers.py times on the CPU, each behind one interface."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import llama_cpp_peer
from common.prompt_text import Prompt, write_lines
from common.reference import Reference, probabilities
from common.runner_process import logits_by_index
from common.torch_peer import BATCH_SIZES, Peer, Tokens
from item_prompts import read_prompts

MAX_PROMPT_TOKENS = 8191
CANDLE_ARCHITECTURES = ("LlamaForCausalLM", "Qwen3ForCausalLM")
# llama.cpp's settings are tried on at most this many prompts.
TUNING_PROMPTS = 8

Answers = list[list[float]]
Setting = TypeVar("Setting")


class Workload:
    """A model and the questions of an item file, in each form that a contender takes."""

    def __init__(self, folder: Path, items: Path, threads: int, scratch: Path) -> None:
        self.folder = folder
        self.items = items
        self.threads = threads
        self.scratch = scratch
        self.reference = Reference(folder)
        self.prompts: list[Prompt] = read_prompts(items)
        self.tokens: list[Tokens] = [self.reference.token_ids(prompt) for prompt in self.prompts]
        # The runner fails a longer prompt without computing it, which would flatter it.
        if not self.tokens or max(map(len, self.tokens)) > MAX_PROMPT_TOKENS:
            sys.exit(f"{items} must hold questions, each of at most {MAX_PROMPT_TOKENS} tokens")
        self.token_count = sum(map(len, self.tokens))
        self.prompts_file = scratch / "prompts.jsonl"
        write_lines(self.prompts_file, self.prompts)


@dataclass
class Contender:
    name: str
    # Answers all prompts once. Gives the seconds that count, and the probabilities if it has them.
    run: Callable[[], tuple[float, Answers | None]]
    seconds: list[float] = field(default_factory=list)
    answers: Answers | None = None

    def take_turn(self) -> None:
        seconds, self.answers = self.run()
        self.seconds.append(seconds)


def output_of(command: list[Any], stdin: str = "", **environment: str) -> str:
    words = list(map(str, command))
    result = subprocess.run(
        words, input=stdin, capture_output=True, text=True, env=os.environ | environment
    )
    if result.returncode != 0:
        sys.exit(f"`{' '.join(words)}` exited with {result.returncode}\n{result.stderr}".strip())
    return result.stdout


def runner_answers(program: Path, workload: Workload) -> Answers:
    command = [program, "answer", "--model", workload.folder]
    logits = logits_by_index(output_of(command, workload.prompts_file.read_text()).splitlines())
    if len(logits) != len(workload.prompts):
        sys.exit(f"reax-runner answered {len(logits)} of {len(workload.prompts)} prompts")
    return [probabilities(logits[index]) for index in range(len(logits))]


def runner(program: Path, workload: Workload, reports: list[dict[str, Any]]) -> Contender:
    """Adds each run's report to `reports`."""

    def run() -> tuple[float, None]:
        command = [program, "bench", "--model", workload.folder, "--threads", workload.threads]
        report = json.loads(output_of([*command, "--prompts", workload.prompts_file]))
        if report["prompt_tokens"] != workload.token_count:
            sys.exit(f"reax-runner counted {report['prompt_tokens']} tokens")
        reports.append(report)
        return report["seconds"], None

    return Contender("reax-runner", run)


def whole_eval(program: Path, workload: Workload) -> Contender:
    def run() -> tuple[float, None]:
        command = [program, "eval", "--sandbox", "process", "--device", "cpu"]
        command += ["--model", workload.folder, "--items", workload.items]
        start = time.perf_counter()
        output_of([*command, "--out", workload.scratch / "answers.jsonl"])
        return time.perf_counter() - start, None

    return Contender("reax-worker eval, start to exit", run)


def best_of(name: str, rates: dict[Setting, float]) -> Setting:
    listed = "; ".join(f"{setting}: {rate:.0f}" for setting, rate in rates.items())
    print(f"{name}, tokens/s in a trial: {listed}", flush=True)
    return max(rates, key=rates.__getitem__)


def pytorch(workload: Workload) -> list[Contender]:
    """One for each batch size. A single trial on a shared host could pick a slow one."""
    peer = Peer.from_reference(workload.reference, "cpu")

    def in_batches_of(size: int) -> Contender:
        def run() -> tuple[float, None]:
            return workload.token_count / peer.tokens_per_s(workload.tokens, size), None

        return Contender(f"PyTorch, batch {size}", run)

    return [in_batches_of(size) for size in BATCH_SIZES]


def llama_cpp(program: Path, workload: Workload) -> Contender:
    model = workload.scratch / "model.gguf"
    llama_cpp_peer.write_gguf(workload.reference, model)
    letters = [workload.reference.letters[: prompt["options"]] for prompt in workload.prompts]

    def answer(setting: str, step: int) -> tuple[float, Answers]:
        # Started anew each time, so that no idle server spins while the others are timed.
        with llama_cpp_peer.serving(program, model, workload.threads, setting) as server:
            server.answer(workload.tokens[0], letters[0], reuse=False)
            answers, seconds = server.answer_all(workload.tokens[::step], letters[::step])
        return seconds, answers

    step = -(-len(letters) // TUNING_PROMPTS)
    tokens = sum(map(len, workload.tokens[::step]))
    rates = {setting: tokens / answer(setting, step)[0] for setting in llama_cpp_peer.SETTINGS}
    best = best_of("llama.cpp by setting", rates)
    return Contender(f"llama.cpp, {best}", lambda: answer(best, 1))


def candle(program: Path, workload: Workload) -> Contender:
    def run() -> tuple[float, Answers]:
        command = [program, "time", "--model", workload.folder, "--prompts", workload.prompts_file]
        report = json.loads(output_of(command, RAYON_NUM_THREADS=str(workload.threads)))
        return report["seconds"], report["probabilities"]

    return Contender("candle-transformers", run)
