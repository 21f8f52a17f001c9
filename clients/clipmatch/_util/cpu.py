"""How many cores and how much memory there are to use. In a container, that is less than the machine has."""

import math
import os
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")  # a container sees its own limits here


def usable_cores() -> int:
    """$CLIPMATCH_CORES can lower it, for a container that has a share of the processor and no quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    chosen = os.environ.get("CLIPMATCH_CORES", "")
    if chosen.isdecimal():
        cores = min(cores, int(chosen))
    match _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"):
        case [quota, period]:
            cores = min(cores, math.ceil(quota / period))
    return max(cores, 1)


def memory_limit() -> float:
    """In bytes, and infinite if there is none."""
    return min(_numbers("memory.max") or _numbers("memory/memory.limit_in_bytes"), default=math.inf)


def _numbers(*names: str) -> list[int]:
    """Versions 2 and 1 of cgroups name their files differently, and write "max" and -1 for no limit."""
    try:
        words = [word for name in names for word in (CGROUP / name).read_text().split()]
    except OSError:
        return []
    return [int(word) for word in words] if all(map(str.isdecimal, words)) else []
