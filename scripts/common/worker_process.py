"""A worker's folder and a running worker, for the benchmarks."""

import hashlib
import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from common.runner_process import ROOT

BLOCK = 9_000_000
BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
REVISION = "ab" * 20
CONFIG = """
api.listen = "127.0.0.1:{port}"
worker.poll_s = 1
models.hub = false
sandbox.kind = "process"
rulebook = [{{ queue = {{ cycle_s = 0 }} }}]
"""


def init(worker: Path, site: Path, port: int) -> None:
    subprocess.run([worker, "init", site], stdout=subprocess.DEVNULL, check=True)
    (site / "worker.toml").write_text(CONFIG.format(port=port))


def address(number: int) -> str:
    """An SS58 address that is nobody's."""
    body = b"\x2a" + number.to_bytes(32)
    value = int.from_bytes(body + hashlib.blake2b(b"SS58PRE" + body).digest()[:2])
    return "".join(BASE58[value // 58**place % 58] for place in reversed(range(48)))


def commitment(repo: str) -> str:
    return f"reax-spec/1:generalist:{repo}@{REVISION}"


def write_chain(site: Path, rows: list[dict[str, Any]]) -> None:
    chain = {"block": BLOCK, "block_hash": "0x" + "cd" * 32, "commitments": rows}
    (site / "new.json").write_text(json.dumps(chain))
    (site / "new.json").rename(site / "commitments.json")


def enter(site: Path, model: Path, base: Path) -> None:
    hotkey, folder = address(1 << 64), site / "models/miner/entry" / REVISION
    shutil.copytree(model, folder)
    shutil.copytree(base, site / "models/miner/base" / REVISION)
    shutil.copy(ROOT / "LICENSE", folder)
    manifest = {
        **{"schema": "reax-specialist/1", "category": "generalist", "hotkey": hotkey},
        **{"base_model": f"miner/base@{REVISION}", "licence": "apache-2.0"},
    }
    (folder / "reax-specialist.json").write_text(json.dumps(manifest))
    row = {"uid": 1, "hotkey": hotkey, "coldkey": hotkey, "block": BLOCK}
    write_chain(site, [{**row, "commitment": commitment("miner/entry")}])


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def get(port: int, path: str) -> bytes:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}") as response:
        return bytes(response.read())


def wait_until(port: int, holds: Callable[[dict[str, Any]], bool]) -> None:
    for _ in range(30_000):
        try:
            if holds(json.loads(get(port, "/v1/state"))):
                return
        except OSError:
            pass
        time.sleep(0.01)
    sys.exit(f"the server on port {port} is not ready after five minutes")


@contextmanager
def running(command: list[Path | str], folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            yield process
        finally:
            process.terminate()
