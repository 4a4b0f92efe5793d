"""Says what a run was measured on."""

import os
import platform
import re
import time
from pathlib import Path

from .programs import output_of


def others_cpu_seconds() -> float:
    """Since boot, of everything but this process and its finished children."""
    user, nice, system, _, _, _, _, steal = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + steal) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def describe(rounds: int, seconds: float, others_share: float) -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", cpuinfo, re.MULTILINE))
    virtual = "virtual " if "hypervisor" in fields.get("flags", "") else ""
    cpu = " ".join(form.format(fields[name]) for name, form in (
        ("model name", "{}"), ("cpu family", "(family {},"), ("model", "model {})"))
        if name in fields)
    clock = f" at {float(fields['cpu MHz']) / 1000:.1f} GHz" if "cpu MHz" in fields else ""
    cores = len(os.sched_getaffinity(0))
    names = {"dpdk": "DPDK", "nginx": "nginx", "haproxy": "HAProxy", "redis-server": "Redis"}
    versions = (
        f"{name} {output_of(['dpkg-query', '-W', '-f', '${source:Upstream-Version}', package])}"
        for package, name in names.items())
    return (f"Measured on {time.strftime('%Y-%m-%d')} with --rounds {rounds} "
            f"--seconds {seconds:g}, on {cores} {virtual}cores of {cpu or platform.machine()}"
            f"{clock}, under Linux {platform.release().split('-')[0]}, "
            f"{', '.join(versions)}. Other work took {max(others_share, 0):.0%} of a core.")
