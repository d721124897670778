#!/usr/bin/env python3
"""Works off a full queue on one simulated card and on two, beside an earlier worker on one.

The workers, their stores and the process sandbox are real. The models are samples, and each job is
stretched to the time that a 27B model is estimated to take. Exits 1 if it misses a target.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from common.runner_process import ROOT, add_runner_option, add_worker_option, executable, positive
from common.worker_process import BLOCK, REVISION, address, commitment, running, write_chain
from slow_hub import serving

MIN_BUSY = 0.9
MIN_OF_TWO_CARDS = 1.8
MIN_OVER_PEER = 2.0
MAX_ENTRY_MINUTES = 30
# A 27B model's jobs, in minutes.
INSPECT, FINGERPRINT, ANSWER, GATHER = 1, 1, 2, 5
CARD = {
    **{"uuid": "GPU-$card", "name": "simulated", "capability": "12.0", "memory_mib": 97887},
    **{"driver": None, "cuda": "13.0", "cublas": "13.1.0"},
}
# The worker's own sample, which its canary and its controls run, takes only its real time.
RUNNER = """#!/bin/bash
card=${{CUDA_VISIBLE_DEVICES#GPU-}}
[[ $1 = device ]] && echo "{report}" && exit
[[ $* = */miner/* ]] || exec "{runner}" "${{@/#cuda/cpu}}"
start=$EPOCHREALTIME
case $1 in
  inspect) /bin/sleep {inspect_s} & ;;
  fingerprint) /bin/sleep {fingerprint_s} & ;;
  answer) /bin/sleep {answer_s} & ;;
esac
"{runner}" "${{@/#cuda/cpu}}" || exit
wait
[[ $1 = inspect ]] || echo "$start $EPOCHREALTIME" >{jobs}
"""
# A cycle takes a second at least. So the canary, which takes its real time, runs in fewer of them.
CONFIG = """
api.listen = "127.0.0.1:0"
worker.poll_s = 1
canary.every_cycles = 60
models.hub_endpoint = "{hub}"
sandbox = {{ kind = "process", runner = "runner"{cards} }}
{worker}
[[rulebook]]
queue = {{ cycle_s = 0, runs_per_hour = 10000 }}
draw = {{ t_items = 54, n_items = 36, public_items = 10, min_per_type = 4 }}
score = {{ resamples = 200 }}
copies = {{ by_likeness = false, base_cosine = 0 }}
"""


class Result(NamedTuple):
    """From the first job on a card to the end of the last."""

    entries_per_hour: float
    busy: float


def write_repos(folder: Path, entries: int) -> None:
    shutil.copytree(ROOT / "samples/base", folder / "base")
    for uid in range(entries):
        repo = folder / f"uid{uid}"
        shutil.copytree(ROOT / "samples/novice", repo)
        shutil.copy(ROOT / "LICENSE", repo)
        header = b'{"uid":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}}'
        own_tensor = len(header).to_bytes(8, "little") + header + uid.to_bytes(2)
        (repo / "uid.safetensors").write_bytes(own_tensor)
        manifest = {
            **{"schema": "reax-specialist/1", "category": "generalist", "hotkey": address(uid)},
            **{"base_model": f"miner/base@{REVISION}", "licence": "apache-2.0"},
        }
        (repo / "reax-specialist.json").write_text(json.dumps(manifest))


def set_up(site: Path, worker: Path, hub: str, cards: int | None, args: argparse.Namespace) -> None:
    """A worker without `cards` is the peer, which knows none of the newer settings."""
    subprocess.run([worker, "init", site], stdout=subprocess.DEVNULL, check=True)
    gpus = json.dumps([str(card) for card in range(cards or 0)])
    settings = {
        "cards": f', device = "cuda", gpus = {gpus}' if cards else "",
        "worker": f"worker.gather_s = {round(GATHER * args.minute_s)}" if cards else "",
    }
    (site / "worker.toml").write_text(CONFIG.format(hub=hub, **settings))
    generate = ["pool", "generate", "--items-per-type=150", "--v4-items=500", "--seed=7"]
    subprocess.run([worker, *generate], cwd=site, capture_output=True, check=True)
    report = json.dumps({"runner_version": "simulated", "card": CARD}).replace('"', r"\"")
    script = RUNNER.format(
        runner=args.runner,
        report=report,
        jobs=site / "jobs",
        inspect_s=INSPECT * args.minute_s,
        fingerprint_s=FINGERPRINT * args.minute_s,
        answer_s=ANSWER * args.minute_s,
    )
    (site / "runner").write_text(script)
    (site / "runner").chmod(0o755)
    rows = [
        {"uid": uid, "hotkey": address(uid), "coldkey": address(uid), "block": BLOCK}
        | {"commitment": commitment(f"miner/uid{uid}")}
        for uid in range(args.entries)
    ]
    write_chain(site, rows)


def work_off(site: Path, worker: Path, cards: int, args: argparse.Namespace) -> Result:
    def scored() -> int:
        status = json.loads(subprocess.check_output([worker, "status", "--json"], cwd=site))
        return sum(entry["score"] is not None for entry in status["entries"])

    # The sandbox lets a runner write no byte to a file, but to a pipe.
    os.mkfifo(site / "jobs")
    deadline = time.monotonic() + MAX_ENTRY_MINUTES * (args.entries + 2) * args.minute_s
    with (site / "jobs").open("r+b", buffering=0) as jobs, running([worker, "run"], site):
        while scored() < args.entries:
            if time.monotonic() > deadline:
                sys.exit(f"{worker} does not score every entry")
            time.sleep(3)
        spans = [[float(at) for at in line.split()] for line in jobs.read(1 << 16).splitlines()]
    window_s = max(end for _, end in spans) - min(start for start, _ in spans)
    busy_s = sum(end - start for start, end in spans)
    return Result(args.entries * 60 * args.minute_s / window_s, busy_s / window_s / cards)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_worker_option(parser)
    add_runner_option(parser)
    parser.add_argument("--peer", type=executable, required=True, help="reax-worker 0.1.0")
    parser.add_argument("--entries", type=positive, default=40)
    parser.add_argument("--minute-s", type=float, default=1.0, help="a simulated minute's length")
    parser.add_argument("--download-min", type=float, default=3.0, help="of one model")
    args = parser.parse_args()

    os.environ["RUST_LOG"] = "warn"
    results = []
    contenders = [("0.1.0", args.peer, None), ("one card", args.worker, 1)]
    with tempfile.TemporaryDirectory() as folder:
        write_repos(Path(folder, "repos"), args.entries)
        with serving(Path(folder, "repos"), args.download_min * args.minute_s) as hub:
            for name, worker, cards in [*contenders, ("two cards", args.worker, 2)]:
                site = Path(folder, name.replace(" ", "-"))
                set_up(site, worker, hub, cards, args)
                result = work_off(site, worker, cards or 1, args)
                print(f"{name}: {result.entries_per_hour:.1f} entries/h, busy {result.busy:.1%}")
                results.append(result)
    peer, one, two = results
    over_peer = one.entries_per_hour / peer.entries_per_hour
    of_two = two.entries_per_hour / one.entries_per_hour
    print(f"one card over 0.1.0: {over_peer:.2f}; two cards over one: {of_two:.2f}")
    if one.busy < MIN_BUSY or of_two < MIN_OF_TWO_CARDS or over_peer < MIN_OVER_PEER:
        sys.exit("a target is missed")


if __name__ == "__main__":
    main()
