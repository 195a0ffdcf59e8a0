"""The sizes past which a run is refused, before memory runs out."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from .errors import ModelError

__all__ = [
    "MAX_EDGES",
    "MAX_PEOPLE",
    "MAX_REPLICATES",
    "MAX_STEPS",
    "available_threads",
    "memory_limit",
    "require_memory",
]

MAX_PEOPLE = 2_000_000_000  # rows are numbered in 32 bits
MAX_EDGES = 1_000_000_000
MAX_REPLICATES = 100_000_000
MAX_STEPS = 10_000_000

_NOT_WORTH_CHECKING = 2**26
_CONTROL_GROUP = Path("/sys/fs/cgroup")


def available_threads() -> int:
    """The cores that this process may use, and no more than its container's quota: threads spin as they wait."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _cpu_quota(_CONTROL_GROUP) or cores)


def memory_limit() -> float:
    """The most bytes that this process can have: the least of the machine's, its container's and its own."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # control groups 2 and 1
        with suppress(ValueError, OSError):
            limits.append(int((_CONTROL_GROUP / name).read_text()))
    with suppress(ImportError):
        import resource

        if (own := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            limits.append(own)
    return min(limits)


def require_memory(size: float, what: str, hint: str) -> None:
    if size > _NOT_WORTH_CHECKING and size > 0.8 * (limit := memory_limit()):
        message = f"{what} would need {size / 1e9:,.1f} GB of memory, and there is {limit / 1e9:,.1f} GB."
        raise ModelError(message, hint=hint)


@cache
def _cpu_quota(group: Path) -> int | None:
    """In whole cores, at least one."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(ValueError, OSError):  # "max" is no quota, as -1 is
            quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
            return max(1, quota // period) if quota > 0 else None
    return None
