#!/usr/bin/env python3
"""Loads /v1/state with wrk, beside nginx serving the same bytes, and again during an evaluation.

The worker holds 10,000 entries. Exits 1 if it misses a target. Needs wrk and nginx.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from common.runner_process import add_runner_option, positive
from common.worker_process import (
    BLOCK,
    REVISION,
    address,
    commitment,
    enter,
    free_port,
    get,
    init,
    running,
    wait_until,
    write_chain,
)

MIN_RATE = 5000
MAX_P99_MS = 50
MAX_STATE_BYTES = 32 << 10
ENTRIES = 10_000
NGINX = """
daemon off; worker_processes auto; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; server {{ listen 127.0.0.1:{port}; root static; }} }}
"""


class Load(NamedTuple):
    rate: float
    p99_ms: float


def past_entry(number: int) -> dict[str, Any]:
    hotkey, repo = address(number), f"miner{number}/model"
    return {
        **{"key": f"{hotkey}|{commitment(repo)}", "uid": number % 256, "track_id": "generalist"},
        **{"hotkey": hotkey, "coldkey": hotkey, "repo": repo, "revision": REVISION},
        **{"first_seen_block": number, "first_seen_ts": 0, "status": "not_better", "score": 50},
    }


def set_up(worker: Path, site: Path, port: int) -> None:
    init(worker, site, port)
    submissions = {entry["key"]: entry for entry in map(past_entry, range(ENTRIES))}
    state = {"version": 1, "tracks": {"generalist": {"submissions": submissions}}}
    (site / "spec-state.json").write_text(json.dumps(state))
    write_chain(site, [])
    for command in (["pool", "generate"], ["import-state", "--from", "."]):
        subprocess.run([worker, *command], cwd=site, capture_output=True, check=True)


def wrk(port: int, seconds: int) -> Load:
    url = f"http://127.0.0.1:{port}/v1/state"
    text = subprocess.check_output(
        ["wrk", "-t1", "-c64", f"-d{seconds}s", "--latency", url], text=True
    )
    rate, p99 = re.search(r"Requests/sec:\s+(\S+)", text), re.search(r"99%\s+([\d.]+)(\w+)", text)
    if not rate or not p99 or "Non-2xx" in text or "Socket errors" in text:
        sys.exit(f"requests failed:\n{text}")
    return Load(float(rate[1]), float(p99[1]) * {"us": 0.001, "ms": 1, "s": 1000}[p99[2]])


def is_drawing(state: dict[str, Any]) -> bool:
    return bool(state["draws"] == 1 and state["activity"] == "evaluating")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", type=Path, required=True, help="the folder of the model to evaluate"
    )
    parser.add_argument("--base", type=Path, required=True, help="the folder of its base")
    parser.add_argument("--seconds", type=positive, default=10)
    add_runner_option(parser)
    args = parser.parse_args()
    worker = args.runner.resolve().with_name("reax-worker")
    port, peer_port = free_port(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        root.chmod(0o755)
        set_up(worker, root / "site", port)
        (root / "nginx.conf").write_text(NGINX.format(port=peer_port))
        (root / "static/v1").mkdir(parents=True)
        nginx: list[Path | str] = ["nginx", "-p", root, "-c", "nginx.conf", "-e", "stderr"]
        with running([worker, "run"], root / "site"), running(nginx, root):
            wait_until(port, lambda state: state["block"] == BLOCK)
            entries = json.loads(get(port, "/v1/entries"))["total"]
            size = (root / "static/v1/state").write_bytes(get(port, "/v1/state"))
            wait_until(peer_port, bool)
            idle, idle_peer = wrk(port, args.seconds), wrk(peer_port, args.seconds)
            enter(root / "site", args.model, args.base)
            wait_until(port, is_drawing)
            time.sleep(5)
            busy, busy_peer = wrk(port, args.seconds), wrk(peer_port, args.seconds)
            if not is_drawing(json.loads(get(port, "/v1/state"))):
                sys.exit("the evaluation ended too early; take a larger model")
    print(f"{entries} entries; /v1/state has {size} bytes")
    for name, ours, peer in (("idle", idle, idle_peer), ("evaluating", busy, busy_peer)):
        print(
            f"{name}: {ours.rate:.0f} requests/s, {ours.rate / peer.rate:.2f} of nginx's"
            f" {peer.rate:.0f}; p99 {ours.p99_ms:.1f} ms against {peer.p99_ms:.1f}"
        )
    sys.exit(idle.rate < MIN_RATE or busy.p99_ms > MAX_P99_MS or size > MAX_STATE_BYTES)


if __name__ == "__main__":
    main()
