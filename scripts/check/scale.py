#!/usr/bin/env python3
"""Runs a worker at its usual size and at ten times that, and compares their time and memory.

Exits 1 if anything grows over 15-fold, or if the usual worker idles at 100 MiB or more.
Needs `cargo build --release --workspace --bins --example history`.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common.runner_process import ROOT, add_worker_option
from common.worker_process import enter, free_port, init, running, wait_until, write_chain

TASK_TYPES = 14
MAX_GROWTH = 15
MAX_IDLE_MIB = 100
IDLE_CYCLES = 20
IDLE = "idle, MiB"


def memory_mib(pid: int, field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def command_cpu_s(site: Path, *command: Path | str) -> float:
    before = os.times()
    subprocess.run(command, cwd=site, capture_output=True, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def measure(worker: Path, site: Path, times: int) -> dict[str, float]:
    port = free_port()
    init(worker, site, port)
    sizes = [f"--items-per-type={47_000 * times // TASK_TYPES + 1}", f"--v4-items={3000 * times}"]
    command_cpu_s(site, worker, "pool", "generate", *sizes)
    history = worker.parent / "examples/history"
    command_cpu_s(site, history, "worker.toml", str(1250 * times), str(365 * times // 10))
    write_chain(site, [])
    with running([worker, "run"], site) as process:
        wait_until(port, lambda state: state["block"] is not None and state["activity"] == "idle")
        figures = {"start and first cycle, CPU s": cpu_s(process.pid)}
        time.sleep(IDLE_CYCLES)
        before = cpu_s(process.pid)
        figures["an idle cycle, CPU s"] = (before - sum(figures.values())) / IDLE_CYCLES
        enter(site, ROOT / "samples/expert", ROOT / "samples/base")
        wait_until(port, lambda state: state["draws"] > 250 * times and state["activity"] == "idle")
        figures["an admission and a draw, CPU s"] = cpu_s(process.pid) - before
        time.sleep(3)
        figures[IDLE] = min(memory_mib(process.pid, "VmRSS") for _ in range(100_000))
        figures["peak, MiB"] = memory_mib(process.pid, "VmHWM")
        figures["status, CPU s"] = command_cpu_s(site, worker, "status")
        url = f"http://127.0.0.1:{port}"
        figures["audit, CPU s"] = command_cpu_s(site, worker, "audit", "--url", url)
        figures["backup, CPU s"] = command_cpu_s(site, worker, "backup", "backup")
    figures["store, MiB"] = (site / "backup/store.sqlite").stat().st_size / (1 << 20)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_worker_option(parser)
    worker = parser.parse_args().worker
    os.environ["RUST_LOG"] = "warn"
    with tempfile.TemporaryDirectory() as folder:
        usual, large = (measure(worker, Path(folder) / str(times), times) for times in (1, 10))
    growth = {name: large[name] / max(usual[name], 0.001) for name in usual}
    for name, ratio in growth.items():
        print(f"{name:32} {usual[name]:9.3f} {large[name]:9.3f} {ratio:5.1f} times")
    sys.exit(max(growth.values()) > MAX_GROWTH or usual[IDLE] >= MAX_IDLE_MIB)


if __name__ == "__main__":
    main()
