"""The report: printed as it grows, and rewritten after every line so that a lost run leaves one."""

import time
from collections import Counter
from pathlib import Path

from gpu.verdict import Outcome, Verdict

REHEARSAL_NOTICE = """\
REHEARSAL: NO GPU WAS INVOLVED. The driver, cuBLAS and NVML are stand-ins, PyTorch runs on the CPU,
and the models are tiny. Every time and rate below means nothing, nor does a verdict marked `void`.
A `pass` shows that the script and the runner work together, not that a card would pass."""
MISSES = (Outcome.FAIL, Outcome.NOT_RUN)
MARGIN = 9


class Report:
    def __init__(self, file: Path, rehearsal: bool, steps: list[str]) -> None:
        self.file = file
        self.rehearsal = rehearsal
        self.start = time.monotonic()
        self.unfinished = list(steps)
        self.counts = Counter[Outcome]()
        self.missed: list[str] = []
        self.lines: list[str] = []
        self.write(f"gpu-check, {time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime())}")
        if rehearsal:
            self.write(REHEARSAL_NOTICE)

    def elapsed_s(self) -> float:
        return time.monotonic() - self.start

    def begin(self, step: str) -> None:
        self.write(f"\n== {step}")

    def record(self, step: str, verdict: Verdict) -> None:
        self.counts[verdict.outcome] += 1
        if verdict.outcome in MISSES and step not in self.missed:
            self.missed.append(step)
        text = verdict.text.replace("\n", "\n" + " " * MARGIN)
        self.write(f"{verdict.outcome.value:<{MARGIN}}{text}")

    def end(self, step: str, taken_s: float) -> None:
        self.unfinished.remove(step)
        self.write(f"{'':<{MARGIN}}({taken_s:.0f} s)")

    def passed(self) -> bool:
        return not self.missed and not self.unfinished

    def summary(self) -> str:
        outcomes = (outcome for outcome in Outcome if outcome != Outcome.NOTE)
        counts = ", ".join(f"{self.counts[outcome]} {outcome.value}" for outcome in outcomes)
        lines = ["\n== summary", f"{counts}, in {self.elapsed_s():.0f} s"]
        if self.missed:
            lines.append(f"Missed: {', '.join(self.missed)}")
        if self.unfinished:
            lines.append(f"Not finished: {', '.join(self.unfinished)}")
        if self.rehearsal:
            lines.append("This was a rehearsal. No GPU was involved.")
        return "\n".join(lines)

    def write(self, text: str) -> None:
        self.lines.append(text)
        partial = self.file.with_name(f"{self.file.name}.partial")
        partial.write_text("\n".join([*self.lines, self.summary(), ""]), encoding="utf-8")
        partial.replace(self.file)
        print(text, flush=True)
