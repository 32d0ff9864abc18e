"""The share of the machine that this process may use, under a container's or a batch job's limits."""

import os
from pathlib import Path

MOST_QUERY_MEMORY = 2 << 30


def cpu_budget() -> int:
    from joblib import cpu_count  # knows CPU affinity and cgroup quotas

    return min(cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or 1 << 16))


def memory_budget() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    if per_node := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        limits.append(per_node << 20)
    if per_cpu := int(os.environ.get("SLURM_MEM_PER_CPU") or 0):
        limits.append(per_cpu * int(os.environ.get("SLURM_CPUS_PER_TASK") or 1) << 20)
    for file in (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")):
        if file.exists() and (limit := file.read_text().strip()).isdigit():
            limits.append(int(limit))
    return min(limits)


def query_memory() -> int:
    """DuckDB spills to disk past this."""
    return min(MOST_QUERY_MEMORY, memory_budget() // 2)
