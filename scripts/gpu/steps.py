"""The steps in their order. `python -m gpu.steps NAME SETUP VERDICTS` is the process of one."""

import faulthandler
import json
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from common.runner_process import ROOT
from gpu import chroot, confine, fixtures, machine, speed, watch
from gpu.commands import tail
from gpu.setup import Setup
from gpu.verdict import CheckFailed, Outcome, Verdict

# In an archive: Python packages that the machine may lack.
PACKED_PACKAGES = ROOT / "python"


@dataclass(frozen=True)
class Step:
    verdicts: Callable[[Setup], Iterator[Verdict]]
    limit_s: int


def model_slice(setup: Setup) -> Iterator[Verdict]:
    from gpu.model_slice import model_slice

    return model_slice(setup)


def peer(setup: Setup) -> Iterator[Verdict]:
    from gpu.peer import peer

    return peer(setup)


STEPS = {
    "machine": Step(machine.machine, 90),
    "parity": Step(fixtures.parity, 150),
    "rerun": Step(fixtures.rerun, 150),
    "speed": Step(speed.speed, 300),
    "ops": Step(speed.ops, 180),
    "confine": Step(confine.confine, 120),
    "chroot": Step(chroot.chroot, 120),
    "nvml": Step(watch.nvml, 120),
    "slice": Step(model_slice, 400),
    "agreement": Step(speed.agreement, 240),
    "shapes": Step(speed.shapes, 300),
    "peer": Step(peer, 500),
}


def verdicts(step: Step, setup: Setup) -> Iterator[Verdict]:
    try:
        yield from step.verdicts(setup)
    except CheckFailed as cause:
        yield Verdict(Outcome.FAIL, str(cause))
    except ModuleNotFoundError as cause:
        yield Verdict(Outcome.FAIL, f"{sys.executable} lacks a package: {cause}")
    except Exception:
        yield Verdict(Outcome.FAIL, tail(traceback.format_exc()))


def main() -> None:
    name, setup_file, verdicts_file = sys.argv[1:]
    faulthandler.enable()
    # Last, so that the machine's own packages win.
    sys.path.append(str(PACKED_PACKAGES))
    setup = pickle.loads(Path(setup_file).read_bytes())
    with open(verdicts_file, "a") as output:
        for verdict in verdicts(STEPS[name], setup):
            print(json.dumps([verdict.outcome.value, verdict.text]), file=output, flush=True)


if __name__ == "__main__":
    main()
