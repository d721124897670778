"""The calls to NVML that worker/src/engine/gpu.rs makes."""

import ctypes
from ctypes import byref, c_uint, c_ulonglong, c_void_p
from dataclasses import dataclass

from gpu.verdict import CheckFailed

LIBRARY = "libnvidia-ml.so.1"
SUCCESS, INSUFFICIENT_SIZE = 0, 7
SW_POWER_CAP = 4
TEXT_BYTES = 96


class Memory(ctypes.Structure):
    _fields_ = [
        ("version", c_uint),
        ("total", c_ulonglong),
        ("reserved", c_ulonglong),
        ("free", c_ulonglong),
        ("used", c_ulonglong),
    ]


class Utilization(ctypes.Structure):
    _fields_ = [("gpu", c_uint), ("memory", c_uint)]


@dataclass(frozen=True)
class Reading:
    used_mib: int
    busy_percent: int
    # Not every card or container offers these two.
    processes: int | None
    power_capped: bool | None

    def __str__(self) -> str:
        processes = "no process list" if self.processes is None else f"{self.processes} processes"
        return f"{self.used_mib} MiB in use, {self.busy_percent} % busy, {processes}"


class Card:
    def __init__(self, library: str, uuid: str) -> None:
        try:
            self.library = ctypes.CDLL(library)
        except OSError as cause:
            raise CheckFailed(f"cannot load NVML: {cause}") from None
        self.handle = c_void_p()
        self.call("nvmlInit_v2")
        self.call("nvmlDeviceGetHandleByUUID", uuid.encode(), byref(self.handle))

    def call(self, function: str, *arguments: object, also_fine: int = SUCCESS) -> None:
        if not hasattr(self.library, function):
            raise CheckFailed(f"NVML has no {function}")
        if (code := getattr(self.library, function)(*arguments)) not in (SUCCESS, also_fine):
            raise CheckFailed(f"{function} returned NVML error {code}")

    def text(self, function: str, *arguments: object) -> str:
        buffer = ctypes.create_string_buffer(TEXT_BYTES)
        self.call(function, *arguments, buffer, c_uint(TEXT_BYTES))
        return buffer.value.decode()

    def name(self) -> str:
        return self.text("nvmlDeviceGetName", self.handle)

    def uuid(self) -> str:
        return self.text("nvmlDeviceGetUUID", self.handle)

    def driver(self) -> str:
        return self.text("nvmlSystemGetDriverVersion")

    def processes(self) -> int | None:
        count, function = c_uint(0), "nvmlDeviceGetComputeRunningProcesses_v3"
        try:
            # With no room for the list, NVML gives its length.
            self.call(function, self.handle, byref(count), None, also_fine=INSUFFICIENT_SIZE)
        except CheckFailed:
            return None
        return count.value

    def power_capped(self) -> bool | None:
        reasons = c_ulonglong()
        try:
            self.call("nvmlDeviceGetCurrentClocksThrottleReasons", self.handle, byref(reasons))
        except CheckFailed:
            return None
        return bool(reasons.value & SW_POWER_CAP)

    def read(self) -> Reading:
        # NVML's structs carry their size and, in the top byte, their version.
        memory = Memory(version=ctypes.sizeof(Memory) | 2 << 24)
        self.call("nvmlDeviceGetMemoryInfo_v2", self.handle, byref(memory))
        rates = Utilization()
        self.call("nvmlDeviceGetUtilizationRates", self.handle, byref(rates))
        return Reading(memory.used >> 20, rates.gpu, self.processes(), self.power_capped())
