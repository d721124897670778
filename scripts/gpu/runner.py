"""Starts reax-runner on this machine, whatever its glibc."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from common.runner_process import ROOT
from gpu.commands import run
from gpu.plan import Load
from gpu.verdict import CheckFailed

# In an archive: the loader and the libraries of the machine that packed it.
PACKED_LIBRARIES = ROOT / "lib"
START_LIMIT_S = 20


@dataclass(frozen=True)
class Runner:
    binary: Path
    kernels: Path | None
    library_path: list[Path]
    # Set if the binary does not start with this machine's own.
    loader: Path | None = None

    def startable(self) -> "Runner":
        """This runner, or else one that uses the archive's glibc."""
        try:
            self.run("version", timeout=START_LIMIT_S)
        except CheckFailed:
            if (loader := next(PACKED_LIBRARIES.glob("ld-*"), None)) is None:
                raise
            return replace(self, loader=loader, library_path=[PACKED_LIBRARIES, *self.library_path])
        return self

    def environment(self) -> dict[str, str]:
        """For the runner alone: these libraries could break Python or PyTorch."""
        return os.environ | {"LD_LIBRARY_PATH": ":".join(map(str, self.library_path))}

    def command(self, *arguments: str) -> list[str]:
        return [*([str(self.loader)] if self.loader else []), str(self.binary), *arguments]

    def device_options(self) -> list[str]:
        return ["--device", "cuda", *(["--kernels", str(self.kernels)] if self.kernels else [])]

    def run(self, *arguments: str, given: str = "", **options: Any) -> str:  # noqa: ANN401
        return run(self.command(*arguments), given, **{"env": self.environment()} | options)

    def answer_arguments(self, model: Path) -> list[str]:
        return ["answer", "--model", str(model), *self.device_options()]

    def bench_arguments(self, load: Load) -> list[str]:
        return ["bench", *load.arguments(), *self.device_options()]

    def answer(self, model: Path, prompts: str) -> str:
        return self.run(*self.answer_arguments(model), given=prompts)

    def bench(self, load: Load, *flags: str) -> dict[str, Any]:
        return json.loads(self.run(*self.bench_arguments(load), *flags))
