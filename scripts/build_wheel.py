#!/usr/bin/env python3
"""Packs the three programs into a wheel, which pip installs beside `python`. Prints its path."""

import argparse
import base64
import hashlib
import platform
import re
import stat
import subprocess
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ["reax-engine-eval", "reax-runner", "reax-worker"]
TRAINING_PACKAGES = ["peft>=0.22", "torch>=2.16", "transformers>=5.27"]
# The libraries of the programs that every manylinux system has.
SYSTEM_LIBRARY = re.compile(r"(libc|libm|libgcc_s|libdl|libpthread|librt)\.so\.\d|ld-linux.*")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def platform_tag(programs: list[Path]) -> str:
    """Names the newest glibc that a program needs, so that pip refuses an older system."""
    headers = output_of("objdump", "--private-headers", *programs)
    for library in re.findall(r"NEEDED\s+(\S+)", headers):
        if not SYSTEM_LIBRARY.fullmatch(library):
            raise SystemExit(f"a program needs {library}, which a wheel cannot count on")
    glibc = max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", headers))
    return f"manylinux_2_{glibc}_{platform.machine()}"


def metadata(version: str) -> str:
    lines = [
        "Metadata-Version: 2.1",
        "Name: reax-worker",
        f"Version: {version}",
        "Summary: The competition worker of the REAX subnet, and its miners' commands",
        "Provides-Extra: torch",
        *(f'Requires-Dist: {package}; extra == "torch"' for package in TRAINING_PACKAGES),
    ]
    return "\n".join(lines) + "\n"


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds the programs")
    parser.add_argument("out", type=Path, help="the folder to write the wheel into")
    args = parser.parse_args()
    programs = [args.programs.resolve() / name for name in PROGRAMS]
    version = output_of(programs[-1], "--version").split()[1]
    tag = f"py3-none-{platform_tag(programs)}"
    stem = f"reax_worker-{version}"

    files = {f"{stem}.data/scripts/{program.name}": program.read_bytes() for program in programs}
    wheel = f"Wheel-Version: 1.0\nGenerator: build_wheel\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files[f"{stem}.dist-info/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    files[f"{stem}.dist-info/METADATA"] = metadata(version).encode()
    files[f"{stem}.dist-info/WHEEL"] = wheel.encode()
    record = f"{stem}.dist-info/RECORD"
    lines = [record_line(name, content) for name, content in files.items()]
    files[record] = "".join([*lines, f"{record},,\n"]).encode()

    args.out.mkdir(parents=True, exist_ok=True)
    path = args.out / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if "/scripts/" in name else 0o644)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    print(path)


if __name__ == "__main__":
    main()
