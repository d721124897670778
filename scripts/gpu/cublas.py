"""Finds cuBLAS where the loader does not look, such as in the packages that PyTorch installs."""

import os
import sys
from pathlib import Path

# The runner's order of preference.
MAJOR_VERSIONS = (13, 12)


def inherited_folders() -> list[Path]:
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    return [Path(folder).absolute() for folder in folders if folder]


def candidates() -> list[Path]:
    from_pip = [folder for root in sys.path for folder in sorted(Path(root).glob("nvidia/*/lib"))]
    toolkits = sorted(Path("/usr/local").glob("cuda*"))
    if home := os.environ.get("CUDA_HOME"):
        toolkits.insert(0, Path(home))
    from_conda = Path(sys.prefix) / "lib"
    return [*inherited_folders(), *from_pip, from_conda, *(root / "lib64" for root in toolkits)]


def first_with(library: str, folders: list[Path]) -> list[Path]:
    # `os.path.exists` is false, and no error, for a folder that may not be read.
    return [folder for folder in folders if os.path.exists(folder / library)][:1]


def cublas_folders(links: Path) -> list[Path]:
    """Those of cuBLAS and of NVRTC, which it loads later. pip's CUDA 12 keeps the two apart.

    cudarc tries the name without a version first. pip has no such file, so a toolkit's would be
    loaded together with pip's cuBLASLt. A link in the new folder `links` prevents that.
    """
    folders = candidates()
    for major in MAJOR_VERSIONS:
        name = f"libcublas.so.{major}"
        if cublas := first_with(name, folders):
            links.mkdir()
            (links / "libcublas.so").symlink_to(cublas[0] / name)
            return [*cublas, links, *first_with(f"libnvrtc.so.{major}", cublas + folders)]
    return []
