"""Where the scripts find the programs, and how they read the runner's replies."""

import argparse
import json
import os
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def executable(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is missing; run `cargo build --release`")
    return Path(text).resolve()


def add_program_option(parser: argparse.ArgumentParser, flag: str, name: str) -> None:
    release = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release"
    parser.add_argument(
        flag,
        type=executable,
        default=str(release / name),
        help="the binary (default: the release build)",
    )


def add_runner_option(parser: argparse.ArgumentParser) -> None:
    add_program_option(parser, "--runner", "reax-runner")


def add_worker_option(parser: argparse.ArgumentParser) -> None:
    add_program_option(parser, "--worker", "reax-worker")


def logits_by_index(reply_lines: Iterable[str]) -> dict[int, list[float]]:
    """The answers among the lines that `reax-runner answer` printed."""
    replies = (json.loads(line) for line in reply_lines)
    return {r["answer"]["index"]: r["answer"]["logits"] for r in replies if "answer" in r}
