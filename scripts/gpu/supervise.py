"""Runs a step in a process group of its own, so that a crash or a hang costs only that step."""

import contextlib
import json
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from gpu import steps
from gpu.commands import ending, tail
from gpu.setup import Setup
from gpu.verdict import Outcome, Verdict

POLL_PERIOD_S = 0.1
# A process that is stuck in a driver may never end.
KILL_WAIT_S = 5


def commands_in_group(leader: int) -> list[str]:
    """What the leader of a process group has started and is still running."""
    commands = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int(process.name) != leader and os.getpgid(int(process.name)) == leader:
                words = (process / "cmdline").read_text(errors="replace").split("\0")
                commands.append(" ".join(words).strip())
    return commands


def end_group(child: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(KILL_WAIT_S)


def run_step(name: str, setup: Setup, limit_s: float, record: Callable[[Verdict], None]) -> None:
    setup_file, verdicts_file, log_file = (
        setup.scratch / f"{name}.{kind}" for kind in ("setup", "verdicts", "log")
    )
    setup_file.write_bytes(pickle.dumps(setup))
    command = [
        sys.executable,
        "-u",
        "-m",
        steps.__name__,
        name,
        str(setup_file),
        str(verdicts_file),
    ]
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    deadline = time.monotonic() + limit_s
    with log_file.open("wb") as log, verdicts_file.open("w+") as verdicts:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
            start_new_session=True,
        )
        try:
            status, unread = None, ""
            while status is None and time.monotonic() < deadline:
                time.sleep(POLL_PERIOD_S)
                status = child.poll()
                *lines, unread = (unread + verdicts.read()).split("\n")
                for outcome, text in map(json.loads, lines):
                    record(Verdict(Outcome(outcome), text))
            running = [f"still running: {command}" for command in commands_in_group(child.pid)]
        finally:
            end_group(child)
    if status != 0:
        how = f"was cut off after {limit_s:.0f} s" if status is None else ending(status)
        output = tail(log_file.read_text(errors="replace"))
        record(Verdict(Outcome.FAIL, "\n".join([f"the step {how}", *running, output]).strip()))
