#!/usr/bin/env python3
"""Installs a wheel, and runs the miners' walk-throughs with it as the manual gives them.

Docker is hidden, as on a rented container. The steps that need a Hub or a registry are left out.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"


def commands(page: str, upto: str) -> str:
    """The shell blocks of a page, from its first step to the heading `upto`."""
    text = (DOCS / page).read_text(encoding="utf-8")
    steps = text[text.index("### 1. ") : text.index(upto)]
    return "".join(re.findall(r"```sh\n(.*?)```", steps, re.DOTALL))


def run(script: str, venv: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {
            "PATH": f"{venv}/bin:/usr/bin:/bin",
            "HOME": folder,
            "DOCKER_HOST": f"unix://{folder}/absent.sock",
            "HF_HUB_OFFLINE": "1",
        }
        shell = ["bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(shell, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)
    require(done.returncode == 0, f"a step failed, after this output:\n{done.stdout}")
    return done.stdout


def require(holds: bool, failure: str) -> None:
    if not holds:
        sys.exit(failure)


def check_model_miner(venv: Path) -> None:
    output = run(commands("model-miner/README.md", "### 6. ") + "cat score.json\n", venv)
    require("No findings" in output and "held" not in output, f"check objects:\n{output}")
    score, _ = json.JSONDecoder().raw_decode(output, output.index("{\n"))
    require(score["z"] >= 2, f"the LoRA does not pass the first stage: z is {score['z']}")
    print(f"model miner: a gain of {score['gain']:.1f} ± {score['gain_se']:.1f} points")


def check_engine_miner(venv: Path) -> None:
    output = run(commands("engine-miner/README.md", "### 4. "), venv)
    line = json.loads(next(line for line in output.splitlines() if '"verdict"' in line))
    require(line["commitment"] is not None, f"the template gets no commitment: {line}")
    require(line["max_distance"] < 1e-3, f"the template's answers are not the runner's: {line}")
    print(f"engine miner: {line['verdict']}, and within {line['max_distance']:.0e} of the runner")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("venv", type=Path, help="made if it is absent; it keeps torch between runs")
    args = parser.parse_args()
    venv = args.venv.resolve()
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [str(venv / "bin/pip"), "install", "--quiet"]
    subprocess.run([*pip, "--force-reinstall", "--no-deps", args.wheel], check=True)
    subprocess.run([*pip, f"{args.wheel}[torch]"], check=True)
    check_model_miner(venv)
    check_engine_miner(venv)


if __name__ == "__main__":
    main()
