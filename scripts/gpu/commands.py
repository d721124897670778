"""Runs a command, and turns its failure into a cause for the report."""

import shlex
import signal
import subprocess
from typing import Any

from gpu.verdict import CheckFailed

MAX_CAUSE_CHARS = 2000


class CommandFailed(CheckFailed):
    def __init__(self, command: list[str], status: int, output: str) -> None:
        super().__init__(f"`{shlex.join(command)}` {ending(status)}\n{output}".strip())
        self.status = status
        self.output = output


def ending(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with {status}"


def tail(output: str) -> str:
    return output.strip()[-MAX_CAUSE_CHARS:]


def run(command: list[str], given: str = "", **options: Any) -> str:  # noqa: ANN401
    """The command's stdout. The options are those of `subprocess.run`."""
    try:
        done = subprocess.run(
            command, input=given, capture_output=True, encoding="utf-8", errors="replace", **options
        )
    except (OSError, subprocess.TimeoutExpired) as cause:
        raise CheckFailed(f"cannot run `{shlex.join(command)}`: {cause}") from None
    if done.returncode != 0:
        # `answer` gives the code of a failure during its work only in its last reply.
        last_reply = done.stdout.strip().rpartition("\n")[2]
        raise CommandFailed(command, done.returncode, tail(f"{done.stderr.strip()}\n{last_reply}"))
    return done.stdout
