"""The step `chroot`: the runner's image holds all that the driver and cuBLAS need."""

import json
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from common.runner_process import ROOT
from gpu import enter_image, image
from gpu.commands import CommandFailed, run
from gpu.confine import FIXTURE
from gpu.fixtures import FIXTURES, prompts, same_as_first
from gpu.setup import Setup
from gpu.speed import ran
from gpu.verdict import Outcome, Verdict, attempt, note

MODEL = Path("/model")
KERNELS = Path("/kernels.fatbin")


def chroot(setup: Setup) -> Iterator[Verdict]:
    # The image's user must be able to read it.
    os.umask(0o022)
    root, runner = setup.scratch / "image", setup.runner
    yield note(image.lay_out(runner, root))
    image.place(FIXTURES / FIXTURE, root, MODEL)
    if runner.kernels:
        image.place(runner.kernels, root, KERNELS)
        runner = replace(runner, kernels=KERNELS)

    def inside(arguments: list[str], given: str = "") -> str:
        launcher = [sys.executable, "-m", enter_image.__name__, str(root)]
        return run([*launcher, str(image.RUNNER), *arguments], given, cwd=ROOT / "scripts")

    try:
        inside(["version"])
    except CommandFailed as cause:
        if cause.status != enter_image.NOT_PERMITTED:
            raise
        yield Verdict(Outcome.NOT_RUN, f"this machine does not permit the chroot: {cause.output}")
        return
    answer, load = runner.answer_arguments(MODEL), setup.plan.brief
    yield attempt(
        f"read-only, as user {enter_image.USER}",
        lambda: same_as_first(setup, FIXTURE, inside(answer, prompts(setup))),
    )
    yield attempt(str(load), lambda: ran(json.loads(inside(runner.bench_arguments(load)))))
