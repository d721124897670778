"""The step `machine`: the facts that a reader of the report needs, and the runner's card."""

import hashlib
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from common.runner_process import ROOT
from gpu.commands import run
from gpu.setup import Setup
from gpu.stand_in import NAME_MARK
from gpu.verdict import CheckFailed, Verdict, attempt, note, target

PACKAGES = ("torch", "transformers", "triton", "fla-core", "einops", "causal-conv1d")
CARD_FACTS = "name,uuid,driver_version,memory.total,memory.used,power.limit,clocks.max.sm"
NVIDIA_SMI_LIMIT_S = 20
COMMIT_FILE = ROOT / "COMMIT"


def installed(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"no {package}"


def with_digest(file: Path) -> str:
    return f"{file}, SHA-256 {hashlib.sha256(file.read_bytes()).hexdigest()[:16]}"


def nvidia_smi() -> str:
    command = ["nvidia-smi", f"--query-gpu={CARD_FACTS}", "--format=csv"]
    try:
        return run(command, timeout=NVIDIA_SMI_LIMIT_S).strip()
    except CheckFailed as cause:
        return str(cause)


def machine(setup: Setup) -> Iterator[Verdict]:
    runner = setup.runner
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    yield note(f"{platform.platform()}, user {os.getuid()}")
    yield note(
        f"{len(os.sched_getaffinity(0))} cores, {memory >> 30} GiB of memory, "
        f"{shutil.disk_usage(setup.scratch).free >> 30} GiB free in {setup.scratch.parent}"
    )
    yield note(f"Python {platform.python_version()} at {sys.executable}")
    yield note(", ".join(map(installed, PACKAGES)))
    if not setup.stand_in:
        yield note(nvidia_smi())
    if COMMIT_FILE.exists():
        yield note(f"packed from commit {COMMIT_FILE.read_text().strip()}")
    yield note(f"runner {runner.run('version').strip()}: {with_digest(runner.binary)}")
    yield note(f"kernels: {with_digest(runner.kernels) if runner.kernels else 'built in'}")
    yield note(f"LD_LIBRARY_PATH={runner.environment()['LD_LIBRARY_PATH']}")
    if runner.loader:
        yield note("the runner does not start with this machine's glibc, and uses the archive's")
    yield attempt("CUDA libraries", lambda: note(runner.run("libraries").strip()))

    card = setup.card()
    yield note(", ".join(f"{key} {value}" for key, value in card.items()))
    if setup.stand_in:
        yield target(NAME_MARK in card["name"], f"{card['name']} (must be the stand-in)")
    else:
        yield target(NAME_MARK not in card["name"], f"{card['name']} (must be a real card)")
