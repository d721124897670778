#!/usr/bin/env python3
"""Fails if a crate has an import circle, or if a module of the worker uses a lower row."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]
Graph = dict[Module, set[Module]]

# A module of `worker/src` may use its own row and the rows above it.
WORKER_ROWS = [
    {"config", "chain", "exit"},
    {"pools", "copies", "publish"},
    {"scheduler"},
    {"owner", "miner", "validator", "upstream", "demo"},
    {"cli"},
]
# Each of these crates has no dependency on another one of them.
SEPARATE_CRATES = {"store": "reax-store", "jobs": "reax-jobs", "api": "reax-api"}

NOT_CODE = re.compile(r"""//[^\n]*|r(#+)".*?"\1|'(?:\\.|[^'\\])'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
INLINE_TESTS = re.compile(r"#\[cfg\(test\)\]\s*mod \w+ \{.*", re.DOTALL)
USE = re.compile(r"\buse\s+([^;<]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")
VISIBILITY = re.compile(r"pub\(in [\w:]+\)")
INNERMOST_BRACES = re.compile(r"([\w:]*)\{([^{}]*)\}")


def paths_in(source: str) -> Iterator[list[str]]:
    """Every path that the code names, in `use` lines and elsewhere."""
    code = VISIBILITY.sub("pub", INLINE_TESTS.sub("", NOT_CODE.sub("", source)))
    for tree in USE.findall(code):
        tree = re.sub(r"\s+", "", re.sub(r"\s+as\s+\w+", "", tree))
        while "{" in tree:
            tree = INNERMOST_BRACES.sub(
                lambda found: ",".join(found[1] + name for name in found[2].split(",") if name),
                tree,
            )
        yield from (path.split("::") for path in tree.split(","))
    yield from (path.split("::") for path in PATH.findall(USE.sub("", code)))


def resolve(path: list[str], start: Module, modules: set[Module]) -> Module | None:
    """The last module on the path, or None if the path leads out of the crate."""
    if path[0] not in ("crate", "self", "super") and (*start, path[0]) not in modules:
        return None
    module = start
    for name in path:
        if name == "crate":
            module = ()
        elif name == "super":
            module = module[:-1]
        elif (*module, name) in modules:
            module = (*module, name)
        elif name != "self":
            break
    return module


def imports_of(source_folder: Path) -> Graph:
    """For each file of a library, the files that it names. A re-export counts too."""
    files: dict[Module, Path] = {}
    for file in source_folder.rglob("*.rs"):
        parts = file.relative_to(source_folder).with_suffix("").parts
        if parts[0] not in ("bin", "main"):
            files[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = file
    modules = set(files)
    graph: Graph = {}
    for module, file in files.items():
        named = (resolve(path, module, modules) for path in paths_in(file.read_text()))
        graph[module] = {other for other in named if other is not None and other != module}
    return graph


def between_siblings(graph: Graph) -> Graph:
    """The same imports, with each folder taken as one module beside its siblings."""
    siblings: Graph = {}
    for module, others in graph.items():
        for other in others:
            for depth, (own, theirs) in enumerate(zip(module, other, strict=False), 1):
                if own != theirs:
                    siblings.setdefault(module[:depth], set()).add(other[:depth])
                    break
    return siblings


def circles(graph: Graph) -> set[frozenset[Module]]:
    """Each largest set of modules that all reach one another."""

    def reached_from(start: Module) -> set[Module]:
        reached: set[Module] = set()
        waiting = [start]
        while waiting:
            new = graph.get(waiting.pop(), set()) - reached
            reached |= new
            waiting.extend(new)
        return reached

    reach = {module: reached_from(module) for module in graph}
    return {
        frozenset(other for other in reached if module in reach.get(other, ()))
        for module, reached in reach.items()
        if module in reached
    }


def name(module: Module) -> str:
    return "::".join(module) or "lib"


def circle_problems(graph: Graph) -> Iterator[str]:
    for view in (graph, between_siblings(graph)):
        for circle in circles(view):
            lines = (
                f"\n  {name(module)} uses {', '.join(sorted(map(name, view[module] & circle)))}"
                for module in sorted(circle)
            )
            kind = "files" if view is graph else "sibling modules"
            yield f"a circle of {len(circle)} {kind}:{''.join(lines)}"


def row_problems(graph: Graph) -> Iterator[str]:
    rows = {module: number for number, row in enumerate(WORKER_ROWS) for module in row}
    top_level = {module[0] for module in graph if module}
    yield from (f"{module} is in no row" for module in sorted(top_level - rows.keys()))
    for module, others in graph.items():
        for other in others:
            if module and other and rows.get(other[0], 0) > rows.get(module[0], len(WORKER_ROWS)):
                yield f"{name(module)} uses {name(other)}, which is in a lower row"


def problems(root: Path) -> Iterator[str]:
    for library in sorted([*root.glob("*/src/lib.rs"), *root.glob("*/*/src/lib.rs")]):
        crate = library.parent.parent.relative_to(root)
        graph = imports_of(library.parent)
        yield from (f"{crate}: {problem}" for problem in circle_problems(graph))
        if crate == Path("worker"):
            yield from (f"{crate}: {problem}" for problem in row_problems(graph))
        elif crate.name in SEPARATE_CRATES:
            manifest = (root / crate / "Cargo.toml").read_text()
            for folder, package in SEPARATE_CRATES.items():
                if folder != crate.name and package in manifest:
                    yield f"{crate}: it depends on {package}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=Path(__file__).parents[2])
    found = list(problems(parser.parse_args().root))
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
