"""The memory and cores that a process may use, as Linux's control groups and other systems show them."""

import os
import sys
from types import SimpleNamespace

import psutil
import pytest

from paribus import limits

VERSION_2 = "0::/slurm/job/task", ["/ {} rw shared:9 - cgroup2 cgroup2 rw"]
VERSION_1 = (
    "4:memory:/slurm/job/task\n2:cpu,cpuacct:/slurm/job\n3:cpuset:/other\n0::/",
    ["/ {}/memory rw - cgroup cgroup rw,memory", "/ {}/cpu rw - cgroup cgroup rw,cpu,cpuacct"],
)
CONTAINER = "4:memory:/docker/abc\n2:cpu:/docker/abc", ["/docker/abc {} ro - cgroup cgroup rw,memory,cpu"]
MACHINE = 10**12


@pytest.mark.parametrize(
    ("layout", "files", "memory", "threads"),
    [
        (VERSION_2, {}, MACHINE, 64),
        (VERSION_2, {"slurm/job/task/memory.max": "max", "cpu.max": "max 100000"}, MACHINE, 64),
        (VERSION_2, {"memory.max": 7000, "cpu.max": "50000 100000"}, 7000, 1),
        (VERSION_2, {"slurm/job/memory.max": 4000, "slurm/job/task/memory.max": 9000}, 4000, 64),
        (VERSION_2, {"slurm/cpu.max": "800000 100000", "slurm/job/task/cpu.max": "250000 100000"}, MACHINE, 2),
        (VERSION_2, {"slurm/other/memory.max": 10, "slurm/other/cpu.max": "1 1"}, MACHINE, 64),
        (VERSION_1, {"memory/memory.limit_in_bytes": 2**63, "memory/slurm/job/memory.limit_in_bytes": 50}, 50, 64),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, MACHINE, 64),
        (VERSION_1, {"cpu/slurm/job/cpu.cfs_quota_us": 400, "cpu/slurm/job/cpu.cfs_period_us": 100}, MACHINE, 4),
        (CONTAINER, {"memory.limit_in_bytes": 80, "cpu.cfs_quota_us": 300, "cpu.cfs_period_us": 100}, 80, 3),
    ],
)
def test_the_least_limit_of_the_own_group_and_those_above_it_holds(
    tmp_path, monkeypatch, layout, files, memory, threads
):
    groups, mounts = layout
    (tmp_path / "cgroup").write_text(f"{groups}\n")
    mounts = ["/ / rw - ext4 /dev/sda rw", *(each.format(tmp_path / "groups") for each in mounts)]
    (tmp_path / "mountinfo").write_text("".join(f"36 27 0:32 {each}\n" for each in mounts))
    for name, content in files.items():
        (path := tmp_path / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{content}\n")
    monkeypatch.setattr(limits, "_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=MACHINE))
    assert (limits.memory_limit(), limits.available_threads()) == (memory, threads)


def test_windows_has_limits_too(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_PROCESS", tmp_path)
    monkeypatch.setitem(sys.modules, "resource", None)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: [0, 2, 4], raising=False)
    for name in ("sysconf", "sched_getaffinity"):
        monkeypatch.delattr(os, name, raising=False)
    assert (limits.memory_limit(), limits.available_threads()) == (psutil.virtual_memory().total, 3)
