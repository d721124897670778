"""The steps that read a report of `reax-runner bench`: `speed`, `ops`, `shapes` and `agreement`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from gpu.plan import Load
from gpu.setup import Setup
from gpu.verdict import Verdict, attempt, target

MIN_MATMUL_SHARE = 0.8
MAX_DRAW_S = 60
# The cards that the time of a draw is set for.
DRAW_CARDS = ("H100", "H200")
MIN_AGREEMENT = 0.99


def rates(report: dict[str, Any]) -> str:
    return (
        f"{report['prompt_tokens_per_s']:,.0f} tokens/s, {report['matmul_share']:.1%} "
        f"of a bare matmul's {report['matmul_gflops']:,.1f} GFLOP/s"
    )


def ran(report: dict[str, Any]) -> Verdict:
    """For a load that only has to run, on the GPU."""
    on_gpu = (report["device"], report["dtype"]) == ("cuda", "bf16")
    return target(on_gpu, f"runs on {report['device']} in {report['dtype']}, at {rates(report)}")


def speed(setup: Setup) -> Iterator[Verdict]:
    load = setup.plan.draw
    report = setup.runner.bench(load)
    met = report["matmul_share"] >= MIN_MATMUL_SHARE
    yield setup.card_target(met, f"{load}: {rates(report)} (at least {MIN_MATMUL_SHARE:.0%})")
    if setup.stand_in or any(card in setup.card()["name"] for card in DRAW_CARDS):
        taken = report["seconds"]
        yield setup.card_target(taken < MAX_DRAW_S, f"in {taken:.1f} s (under {MAX_DRAW_S})")


def ops(setup: Setup) -> Iterator[Verdict]:
    load = setup.plan.profile
    report = setup.runner.bench(load, "--profile")
    total_s = sum(op["seconds"] for op in report["ops"])
    lines = [f"{load}: {total_s:.3f} s in ops; {report['seconds']:.3f} s when not profiled"]
    if total_s > 0:
        lines.append(f"{'op':<24}{'calls':>8}{'seconds':>10}{'share':>8}{'us/token':>10}")
        lines += [
            f"{op['op']:<24}{op['calls']:>8}{op['seconds']:>10.4f}{op['seconds'] / total_s:>8.1%}"
            f"{op['seconds'] / report['computed_tokens'] * 1e6:>10.2f}"
            for op in report["ops"]
        ]
    yield target(total_s > 0, "\n".join(lines))


def shapes(setup: Setup) -> Iterator[Verdict]:
    def check(load: Load) -> Verdict:
        return ran(setup.runner.bench(load))

    for load in setup.plan.others:
        yield attempt(str(load), partial(check, load))


def agreement(setup: Setup) -> Iterator[Verdict]:
    plan = setup.plan
    found = setup.runner.bench(plan.agreement, "--agree")["agreement"]
    agreeing, clear = found["agreeing"], found["clear_questions"]
    yield target(
        clear >= plan.min_clear_questions and agreeing >= MIN_AGREEMENT * clear,
        f"{plan.agreement}: {agreeing} of {clear} clear questions agree with F32 "
        f"({MIN_AGREEMENT:.0%} of at least {plan.min_clear_questions}); "
        f"probabilities differ by up to {found['largest_difference']:.3f}",
    )
