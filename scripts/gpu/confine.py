"""The step `confine`: the driver works in the worker's process sandbox."""

import json
import resource
from collections.abc import Iterator

from gpu.commands import CommandFailed
from gpu.fixtures import FIXTURES, prompts, same_as_first
from gpu.setup import Setup
from gpu.speed import ran
from gpu.verdict import Outcome, Verdict, attempt

# It has every kind of kernel.
FIXTURE = "qwen35-moe"
# The defaults of worker/src/sandbox.
LIMITS = {resource.RLIMIT_DATA: 48 << 30, resource.RLIMIT_NOFILE: 4096, resource.RLIMIT_CORE: 0}


def set_limits() -> None:
    for kind, wanted in LIMITS.items():
        _, highest = resource.getrlimit(kind)
        limit = wanted if highest == resource.RLIM_INFINITY else min(wanted, highest)
        resource.setrlimit(kind, (limit, limit))


def confine(setup: Setup) -> Iterator[Verdict]:
    runner, flag = setup.runner, "--confine"
    try:
        runner.run("probe", flag)
    except CommandFailed as cause:
        flag = "--confine=best-effort"
        yield Verdict(Outcome.NOT_RUN, f"this machine permits only {flag}: {cause.output}")
    environment = {
        "LD_LIBRARY_PATH": runner.environment()["LD_LIBRARY_PATH"],
        "CUDA_VISIBLE_DEVICES": setup.card()["uuid"],
    }

    def as_the_worker(arguments: list[str], given: str = "") -> str:
        options = {"env": environment, "cwd": "/", "preexec_fn": set_limits}
        return runner.run(*arguments, flag, given=given, **options)

    answer = runner.answer_arguments(FIXTURES / FIXTURE)
    yield attempt(
        f"under {flag}",
        lambda: same_as_first(setup, FIXTURE, runner.run(*answer, flag, given=prompts(setup))),
    )
    yield attempt(
        "also with the worker's environment and limits",
        lambda: same_as_first(setup, FIXTURE, as_the_worker(answer, prompts(setup))),
    )
    load = setup.plan.brief
    yield attempt(str(load), lambda: ran(json.loads(as_the_worker(runner.bench_arguments(load)))))
