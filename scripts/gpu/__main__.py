"""Checks reax-runner's answers and speed on a GPU, writes a report, and exits with 1 on a miss."""

import argparse
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from common.runner_process import ROOT, add_runner_option, positive
from gpu.cublas import cublas_folders, inherited_folders
from gpu.report import Report
from gpu.runner import Runner
from gpu.setup import Setup
from gpu.stand_in import StandIn
from gpu.steps import STEPS
from gpu.supervise import KILL_WAIT_S, run_step
from gpu.verdict import CheckFailed, Outcome, Verdict

PACKED_RUNNER = ROOT / "bin/reax-runner"
TIME_LIMIT_S = 1200
MAX_STEP_LIMIT_S = 530
# Kept back for each later step, so that slow steps cannot take all the time.
RESERVE_SHARE = 0.025
# For ending the last step and deleting the scratch folder.
WIND_UP_S = 2 * KILL_WAIT_S
ALWAYS = "machine"


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    add_runner_option(parser)
    if PACKED_RUNNER.exists():
        parser.set_defaults(runner=PACKED_RUNNER)
    parser.add_argument(
        "--kernels", type=existing_file, metavar="FILE", help="a fatbin for the runner to load"
    )
    add_steps = partial(parser.add_argument, choices=list(STEPS), nargs="+", metavar="STEP")
    add_steps("--only", default=list(STEPS), help=f"of: {' '.join(STEPS)}")
    add_steps("--skip", default=[], help=f"`{ALWAYS}` always runs")
    parser.add_argument(
        "--report", type=Path, default="gpu-report.txt", metavar="FILE", help="(%(default)s)"
    )
    add_seconds = partial(parser.add_argument, type=positive, metavar="SECONDS")
    add_seconds("--time-limit", default=TIME_LIMIT_S, help="for all steps (%(default)s)")
    add_seconds("--step-limit", help="for each step, in place of its own")
    parser.add_argument(
        "--rehearse", action="store_true", help="use no GPU, but stand-ins and small sizes"
    )
    parser.add_argument(
        "--fault",
        action="append",
        default=[],
        metavar="LINE",
        help="with --rehearse: a setting of the stand-in driver, such as 'lose_after 100'",
    )
    args = parser.parse_args()
    if args.fault and not args.rehearse:
        parser.error("--fault needs --rehearse")
    if args.step_limit and args.step_limit > MAX_STEP_LIMIT_S:
        parser.error(f"--step-limit takes at most {MAX_STEP_LIMIT_S}")
    if args.report.is_dir() or not args.report.parent.is_dir():
        parser.error(f"cannot write a report to {args.report}")
    return args


def prepare(args: argparse.Namespace, scratch: Path) -> Setup:
    stand_in = StandIn.build(scratch / "stand-in", args.fault) if args.rehearse else None
    folders = [stand_in.folder] if stand_in else cublas_folders(scratch / "links")
    library_path = list(dict.fromkeys(folders + inherited_folders()))
    return Setup(Runner(args.runner, args.kernels, library_path).startable(), scratch, stand_in)


def run_steps(args: argparse.Namespace, names: list[str], setup: Setup, report: Report) -> None:
    for done, name in enumerate(names, start=1):
        reserve_s = (len(names) - done) * RESERVE_SHARE * args.time_limit
        left_s = args.time_limit - WIND_UP_S - reserve_s - report.elapsed_s()
        limit_s = min(args.step_limit or STEPS[name].limit_s, left_s)
        report.begin(name)
        start = time.monotonic()
        if limit_s < 1:
            report.record(name, Verdict(Outcome.NOT_RUN, "no time is left"))
        else:
            run_step(name, setup, limit_s, partial(report.record, name))
        report.end(name, time.monotonic() - start)


def main() -> None:
    args = parse_arguments()
    picked = {*args.only} - {*args.skip} | {ALWAYS}
    names = [name for name in STEPS if name in picked]
    # A step has its own session, so these do not reach it. As exceptions they end it too.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    report = Report(args.report, args.rehearse, names)
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as scratch:
        try:
            run_steps(args, names, prepare(args, Path(scratch)), report)
        except CheckFailed as cause:
            report.record("setup", Verdict(Outcome.FAIL, str(cause)))
        except KeyboardInterrupt:
            report.write("\nThe run was interrupted.")
    print(f"{report.summary()}\nThe report is in {args.report}")
    sys.exit(0 if report.passed() else 1)


if __name__ == "__main__":
    main()
