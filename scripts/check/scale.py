#!/usr/bin/env python3
"""Runs a worker at its usual size and at ten times that, and compares their time and memory.

Exits 1 if a target of docs/performance.md is missed.
Needs `cargo build --release --workspace --bins --example history`.
"""

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from common.runner_process import ROOT, add_worker_option
from common.worker_process import CONFIG, enter, free_port, get, init, running, wait_until

TASK_TYPES = 14
LAYERS = 64
IDLE_CYCLES = 30
SLOW_READERS = 500
# A cycle that runs the canary is not idle.
NO_CANARY = "canary.every_cycles = 1_000_000\n"

MAX_GROWTH = 15
MAX_IDLE_MIB = 100
MAX_ENTRY_CPU_S = 10
# Two measurements of the same idle worker differ by up to this much.
IDLE_NOISE = 1.25
MAX_READERS_MIB = 100

IDLE_CYCLE = "an idle cycle, CPU ms"
ENTRY = "an admission and a draw, CPU s"
IDLE_MEMORY = "idle, MiB"
READERS = "500 slow readers, MiB"

Figures = dict[str, float]


def memory_mib(pid: int, field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def cpu_s(pid: int) -> float:
    """By the clock that `clock_getcpuclockid` names. The ticks of /proc are too coarse."""
    return time.clock_gettime(~pid << 3 | 2)


def command_cpu_s(site: Path, *command: Path | str) -> float:
    before = os.times()
    subprocess.run(command, cwd=site, stdout=subprocess.DEVNULL, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def make_history(worker: Path, folder: Path, times: int) -> None:
    """The folder gets its name only once it is whole."""
    site = folder.with_suffix(".partial")
    shutil.rmtree(site, ignore_errors=True)
    init(worker, site, 0)
    sizes = [f"--items-per-type={47_000 * times // TASK_TYPES + 1}", f"--v4-items={3000 * times}"]
    command_cpu_s(site, worker, "pool", "generate", *sizes)
    history = worker.parent / "examples/history"
    command_cpu_s(site, history, "worker.toml", str(1250 * times), str(365 * times // 10))
    site.rename(folder)


def deepen(sample: Path, folder: Path) -> Path:
    """Repeats a sample's layers, because a copy check's cost grows with their number."""
    shutil.copytree(sample, folder)
    config = json.loads((sample / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, "num_hidden_layers": LAYERS}))
    file = (sample / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(file[:8], "little")
    tensors = json.loads(file[8:start])
    header = {"__metadata__": tensors.pop("__metadata__")}
    values = bytearray()
    for name, tensor in tensors.items():
        first, end = tensor["data_offsets"]
        names = [name]
        if found := re.fullmatch(r"(model\.layers\.)(\d+)(\..*)", name):
            layers = range(int(found[2]), LAYERS, config["num_hidden_layers"])
            names = [f"{found[1]}{layer}{found[3]}" for layer in layers]
        for copy in names:
            header[copy] = {**tensor, "data_offsets": [len(values), len(values) + end - first]}
            values += file[start + first : start + end]
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + values)
    return folder


def slow_readers_mib(pid: int, port: int) -> float:
    before = memory_mib(pid, "VmRSS")
    with ExitStack() as readers:
        for number in range(SLOW_READERS):
            reader = readers.enter_context(socket.create_connection(("127.0.0.1", port)))
            route = ["log", "entries", "results"][number % 3]
            reader.sendall(f"GET /v1/{route}?limit=200 HTTP/1.0\r\n\r\n".encode())
            reader.recv(1)
        time.sleep(1)
        return memory_mib(pid, "VmRSS") - before


def measure(worker: Path, site: Path) -> Figures:
    port = free_port()
    (site / "worker.toml").write_text(CONFIG.format(port=port) + NO_CANARY)
    models = [deepen(ROOT / "samples" / name, site / name) for name in ("expert", "base")]
    with running([worker, "run"], site) as process:
        pid = process.pid
        wait_until(port, lambda state: state["block"] is not None and state["activity"] == "idle")
        while b"\nreax_pool_draws_left " not in get(port, "/metrics"):
            time.sleep(0.1)
        time.sleep(3)
        before = cpu_s(pid)
        figures = {"start and first cycle, CPU s": before}
        time.sleep(IDLE_CYCLES)
        figures[IDLE_CYCLE] = 1000 * (cpu_s(pid) - before) / IDLE_CYCLES

        draws = json.loads(get(port, "/v1/state"))["draws"]
        before = cpu_s(pid)
        enter(site, *models)
        while not is_drawn(port, draws + 1):
            time.sleep(1)
        time.sleep(3)
        figures[ENTRY] = cpu_s(pid) - before
        figures[IDLE_MEMORY] = min(memory_mib(pid, "VmRSS") for _ in range(10_000))
        figures["peak, MiB"] = memory_mib(pid, "VmHWM")
        figures[READERS] = slow_readers_mib(pid, port)
        figures["status, CPU s"] = command_cpu_s(site, worker, "status")
        url = f"http://127.0.0.1:{port}"
        figures["audit, CPU s"] = command_cpu_s(site, worker, "audit", "--url", url)
        figures["backup, CPU s"] = command_cpu_s(site, worker, "backup", "backup")
    figures["store, MiB"] = (site / "backup/store.sqlite").stat().st_size / (1 << 20)
    return figures


def is_drawn(port: int, draw: int) -> bool:
    """Whether the draw has its result and the worker is idle again. Exits if it never will."""
    state = json.loads(get(port, "/v1/state"))
    entry = json.loads(get(port, "/v1/entries?limit=1"))["items"][0]
    has_result = any(result["draw"] >= draw for result in entry.get("results", []))
    has_failed = "next try from" in entry["detail"] or entry["status"] == "rejected"
    if has_failed or state["activity"] == "abstaining":
        sys.exit(f"the worker is {state['activity']}, and says of the entry: {entry['detail']}")
    return has_result and state["activity"] == "idle"


def misses(usual: Figures, large: Figures) -> Iterator[str]:
    for name in usual.keys() - {READERS}:
        if large[name] > MAX_GROWTH * usual[name]:
            yield f"{name}: it grows over {MAX_GROWTH}-fold"
    if large[ENTRY] >= MAX_ENTRY_CPU_S:
        yield f"{ENTRY}: it is not under {MAX_ENTRY_CPU_S}"
    if large[IDLE_CYCLE] > IDLE_NOISE * usual[IDLE_CYCLE]:
        yield f"{IDLE_CYCLE}: it grows with the history"
    if usual[IDLE_MEMORY] >= MAX_IDLE_MIB:
        yield f"{IDLE_MEMORY}: it is not under {MAX_IDLE_MIB}"
    if large[READERS] >= MAX_READERS_MIB:
        yield f"{READERS}: it is not under {MAX_READERS_MIB}"


def measure_copy(worker: Path, folder: Path, times: int) -> Figures:
    """A measurement adds to the history, so it runs on a copy."""
    history = folder / str(times)
    if not history.exists():
        make_history(worker, history, times)
    with tempfile.TemporaryDirectory(dir=folder) as copy:
        return measure(worker, shutil.copytree(history, Path(copy) / "site"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_worker_option(parser)
    parser.add_argument("--dir", type=Path, help="keeps the histories, and reuses those it has")
    arguments = parser.parse_args()
    os.environ["RUST_LOG"] = "warn"
    with ExitStack() as stack:
        folder = arguments.dir or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        usual, large = (measure_copy(arguments.worker, folder.resolve(), size) for size in (1, 10))
    for name in usual:
        growth = large[name] / max(usual[name], 0.001)
        print(f"{name:32} {usual[name]:9.3f} {large[name]:9.3f} {growth:5.1f} times")
    sys.exit("\n".join(misses(usual, large)) or None)


if __name__ == "__main__":
    main()
