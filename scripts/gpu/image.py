"""Lays out the files that a container of images/runner-cuda sees."""

import re
import shutil
import struct
from pathlib import Path

from gpu.commands import run
from gpu.runner import Runner
from gpu.stand_in import SETTINGS_FILE
from gpu.verdict import CheckFailed

ELF_64 = b"\x7fELF\x02"
PT_INTERP = 3
RUNNER = Path("/reax-runner")
LIBRARIES = Path("/libs")
DRIVER_FOLDER = Path("/usr/lib64")
DRIVER = "libcuda.so.1"
# The driver needs these parts of glibc, which the runner does not.
GLIBC_FOR_THE_DRIVER = ("libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1")
# What NVIDIA's container toolkit adds for the capability `compute`, and the stand-in's settings.
DRIVER_FILES = (
    "libcuda.so*",
    "libnvidia-allocator.so*",
    "libnvidia-gpucomp.so*",
    "libnvidia-nvvm*.so*",
    "libnvidia-pkcs11*.so*",
    "libnvidia-ptxjitcompiler.so*",
    SETTINGS_FILE,
)


def place(source: Path, root: Path, path: Path) -> None:
    """Copies a file or a folder to `path` in the image."""
    if source.is_dir():
        for file in source.iterdir():
            place(file, root, path / file.name)
        return
    copy = root / path.relative_to("/")
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, copy)
    copy.chmod(0o755)


def system_loader(runner: Runner) -> Path:
    """The loader's path as the binary names it."""
    elf = runner.binary.read_bytes()
    if elf.startswith(ELF_64):
        table, entry_bytes, entries = struct.unpack_from("<32xQ14xHH", elf)
        for entry in range(entries):
            kind, start, size = struct.unpack_from("<I4xQ16xQ", elf, table + entry * entry_bytes)
            if kind == PT_INTERP:
                return Path(elf[start : start + size].rstrip(b"\0").decode())
    raise CheckFailed(f"{runner.binary} names no loader")


def needs(runner: Runner, file: Path, preload: str = "") -> dict[str, Path]:
    """As `ldd`, but with the loader and the search path that the runner gets."""
    command = [str(runner.loader or system_loader(runner)), "--list", str(file)]
    listing = run(command, env=runner.environment() | {"LD_PRELOAD": preload})
    found = re.findall(r"^\s*([^/\s]+) => (/.*) \(0x", listing, re.MULTILINE)
    return {name: Path(path) for name, path in found}


def place_libraries(runner: Runner, root: Path) -> list[str]:
    libraries = needs(runner, runner.binary)
    glibc = libraries["libc.so.6"].parent
    libraries |= {name: glibc / name for name in GLIBC_FOR_THE_DRIVER}
    for library in map(Path, runner.run("libraries").splitlines()):
        libraries |= needs(runner, library) | {library.name: library}
    libraries.pop(DRIVER, None)
    for name, path in libraries.items():
        place(path, root, LIBRARIES / name)
    return sorted(libraries)


def place_driver(runner: Runner, root: Path) -> list[str]:
    if (driver := needs(runner, runner.binary, preload=DRIVER).get(DRIVER)) is None:
        raise CheckFailed(f"the loader finds no {DRIVER}")
    folder = driver.resolve().parent
    files = {file.name: file for pattern in DRIVER_FILES for file in folder.glob(pattern)}
    files = {name: file.resolve() for name, file in files.items() if file.is_file()}
    files[DRIVER] = driver.resolve()
    for file in set(files.values()):
        place(file, root, DRIVER_FOLDER / file.name)
    for name, file in files.items():
        if name != file.name:
            (root / DRIVER_FOLDER.relative_to("/") / name).symlink_to(file.name)
    return sorted(files)


def lay_out(runner: Runner, root: Path) -> str:
    """Returns a description of the libraries."""
    loader = system_loader(runner)
    place(runner.binary, root, RUNNER)
    place(runner.loader or loader, root, loader)
    return (
        f"{LIBRARIES}: {' '.join(place_libraries(runner, root))}\n"
        f"{DRIVER_FOLDER}: {' '.join(place_driver(runner, root))}"
    )
