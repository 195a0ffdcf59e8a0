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
_PROCESS = Path("/proc/self")


def available_threads() -> int:
    """The cores that this process may use, and no more than its job's quota: threads spin as they wait."""
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    else:
        import psutil

        process = psutil.Process()
        cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    return min([cores, *_cpu_quotas(_PROCESS)])


def memory_limit() -> float:
    """The most bytes that this process can have: the least of the machine's, its job's or container's, and its own."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for group in _control_groups(_PROCESS, "memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):  # versions 2 and 1
            with suppress(ValueError, OSError):  # "max" is no limit
                limits.append(int((group / name).read_text()))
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
def _cpu_quotas(process: Path) -> list[int]:
    """In whole cores, at least one."""
    quotas = []
    for group in _control_groups(process, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(ValueError, OSError):  # "max" is no quota, as -1 is
                quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
                if quota > 0:
                    quotas.append(max(1, quota // period))
    return quotas


@cache
def _control_groups(process: Path, controller: str) -> list[Path]:
    """The folders of the process's control group and of those above it: SLURM limits the job, not its task."""
    try:
        memberships, mounts = (os.fsdecode((process / x).read_bytes()).splitlines() for x in ("cgroup", "mountinfo"))
    except OSError:  # not Linux
        return []
    own = {}
    for line in memberships:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = Path(path)
    groups = []
    for line in mounts:
        _, _, _, root, mounted_at, *_, version, _, options = line.split(" ")
        if version in own and (version == "cgroup2" or controller in options.split(",")):
            # A container sees its own group as the top of the mount.
            below = own[version].relative_to(root) if own[version].is_relative_to(root) else Path()
            groups += [mounted_at / each for each in (below, *below.parents)]
    return groups
