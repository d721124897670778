"""Builds the test gallery's stand-ins for the driver, cuBLAS and NVML, for a rehearsal."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from common.runner_process import ROOT
from gpu.commands import run
from gpu.nvml import LIBRARY as NVML_LIBRARY

GALLERY = ROOT / "tests/gallery"
BUILD_LIMIT_S = 400
# Part of the name of the stand-in's card.
NAME_MARK = "stand-in"
# The stand-in driver's settings, in its own folder.
SETTINGS_FILE = "cards.conf"


@dataclass(frozen=True)
class StandIn:
    folder: Path

    @classmethod
    def build(cls, folder: Path, faults: list[str]) -> "StandIn":
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "reax-worker"
        built = run([str(GALLERY / "cuda/build"), str(cache / "stand-in")], timeout=BUILD_LIMIT_S)
        shutil.copytree(built.strip(), folder, symlinks=True)
        (folder / SETTINGS_FILE).write_text("".join(f"{fault}\n" for fault in faults))
        compiler = ["cc", "-shared", "-fPIC", "-o", str(folder / NVML_LIBRARY)]
        run([*compiler, str(GALLERY / "nvml.c")], timeout=BUILD_LIMIT_S)
        return cls(folder)

    def nvml_environment(self) -> dict[str, str]:
        mark = str(self.folder / "in-use")
        return {"FAKE_GPU": f"{NAME_MARK}|0", "FAKE_GPU_EVENT": "grows", "FAKE_GPU_MARK": mark}

    def seen_by_nvml(self, command: list[str]) -> list[str]:
        """The stand-in for NVML shows memory in use for as long as its mark is locked."""
        return ["flock", self.nvml_environment()["FAKE_GPU_MARK"], *command]
