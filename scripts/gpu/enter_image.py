"""`python -m gpu.enter_image ROOT PROGRAM [ARGUMENT...]`: runs a program as its container would.

The root is read-only. There is no network, /tmp, /dev/shm or HOME. The mounts are made in a
namespace of this process, so they end with it.
"""

import ctypes
import os
import sys
from pathlib import Path

# The exit code if the machine refuses. The runner's codes are lower.
NOT_PERMITTED = 77
# As in images/runner-cuda/Dockerfile.
USER = 10003
ENVIRONMENT = {"LD_LIBRARY_PATH": "/libs:/usr/lib64:/usr/lib/x86_64-linux-gnu"}
DEVICES = ("null", "zero", "full", "random", "urandom", "nvidia*")

CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWUSER, CLONE_NEWNET = 1 << 17, 1 << 27, 1 << 28, 1 << 30
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_PRIVATE = 1, 1 << 5, 1 << 12, 1 << 14, 1 << 18
PR_SET_NO_NEW_PRIVS = 38

libc = ctypes.CDLL(None, use_errno=True)


def checked(action: str, result: int) -> None:
    if result != 0:
        raise OSError(f"cannot {action}: {os.strerror(ctypes.get_errno())}")


def mount(source: Path, target: Path, flags: int) -> None:
    result = libc.mount(bytes(source), bytes(target), None, ctypes.c_ulong(flags), None)
    checked(f"mount {source}", result)


def unshare(as_root: bool) -> None:
    namespaces = CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWNET
    if as_root:
        checked("make namespaces", libc.unshare(namespaces))
        return
    user, group = os.getuid(), os.getgid()
    checked("make a user namespace", libc.unshare(namespaces | CLONE_NEWUSER))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{USER} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{USER} {group} 1")


def mount_all(root: Path) -> None:
    mount(Path("/"), Path("/"), MS_REC | MS_PRIVATE)
    mount(root, root, MS_BIND)
    for folder in ("dev", "proc", "sys"):
        (root / folder).mkdir(exist_ok=True)
    for folder in ("proc", "sys"):
        mount(Path("/", folder), root / folder, MS_BIND | MS_REC)
    for device in (device for pattern in DEVICES for device in Path("/dev").glob(pattern)):
        if device.is_char_device():
            (root / "dev" / device.name).touch()
            mount(device, root / "dev" / device.name, MS_BIND)
    # A user namespace may not clear these flags, whose values are the same for `mount`.
    kept = os.statvfs(root).f_flag & (os.ST_NOSUID | os.ST_NODEV)
    mount(root, root, MS_REMOUNT | MS_BIND | MS_RDONLY | kept)


def enter(root: Path) -> None:
    as_root = os.getuid() == 0
    unshare(as_root)
    mount_all(root)
    os.chroot(root)
    os.chdir("/")
    if as_root:
        os.setgroups([])
        os.setgid(USER)
        os.setuid(USER)
    arguments = map(ctypes.c_ulong, (1, 0, 0, 0))
    checked("set no_new_privs", libc.prctl(PR_SET_NO_NEW_PRIVS, *arguments))


def main() -> None:
    root, *command = sys.argv[1:]
    # A container is given one card. Here all are visible, so the choice must carry over.
    choice = {name: value for name, value in os.environ.items() if name == "CUDA_VISIBLE_DEVICES"}
    try:
        enter(Path(root))
    except OSError as cause:
        print(cause, file=sys.stderr)
        sys.exit(NOT_PERMITTED)
    os.execve(command[0], command, ENVIRONMENT | choice)


if __name__ == "__main__":
    main()
