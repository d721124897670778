#!/usr/bin/env python3
"""Fails if Rust code names a value `it`, or binds several values from a tuple made on the spot."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from rust_layout import NOT_CODE

FOLDERS = ["fuzz", "runner", "sealed-pools", "tests", "worker"]
NAMED_IT = re.compile(r"\bit\b")
TUPLE_PATTERN = re.compile(
    r"(?<!if )(?<!while )(?<!&& )\blet\s*\([^=;]*=\s*\(|^\s*\([^=;\n]*\)\s=\s*\(", re.M
)


def is_tuple(code: str, start: int) -> bool:
    """Whether the bracket before `start` opens a tuple that ends its statement."""
    depth = 1
    has_comma = False
    for place in range(start, len(code)):
        depth += (code[place] in "([{") - (code[place] in ")]}")
        has_comma |= depth == 1 and code[place] == ","
        if depth == 0:
            return has_comma and code[place + 1] == ";"
    return False


def problems(file: Path) -> Iterator[str]:
    code = NOT_CODE.sub(lambda found: "\n" * found[0].count("\n"), file.read_text())

    def place(found: re.Match[str]) -> str:
        line = code.count("\n", 0, found.start()) + 1
        return f"{file}:{line}"

    for found in NAMED_IT.finditer(code):
        yield f"{place(found)}: name this value by its noun, not `it`"
    for found in TUPLE_PATTERN.finditer(code):
        if is_tuple(code, found.end()):
            yield f"{place(found)}: bind one value a line"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    everything = [Path(__file__).parents[2] / folder for folder in FOLDERS]
    parser.add_argument("folders", type=Path, nargs="*", default=everything)
    files = (file for folder in parser.parse_args().folders for file in folder.rglob("*.rs"))
    found = dict.fromkeys(problem for file in sorted(files) for problem in problems(file))
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
