"""What a command and all its processes take."""

import contextlib
import re
import subprocess
import time
from collections import Counter
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int  # shared pages count once, and files count when they are mapped
    cpu_seconds: Counter[str]  # by framework, and for xref's own processes

    def profile(self):
        return ", ".join(f"{name} {cpu:.0f} s" for name, cpu in sorted(self.cpu_seconds.items()))


def watched(command, every):
    started, peak, spent = time.perf_counter(), 0, {}
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as host:
        while True:
            with contextlib.suppress(psutil.Error):
                family = [host, *host.children(recursive=True)]
                peak = max(peak, sum(process.memory_full_info().pss for process in family))
                spent.update(_spent_by(family))
            with contextlib.suppress(psutil.TimeoutExpired):
                code = host.wait(every)
                break
    assert code in (0, 1), command
    cpu_seconds = Counter()
    for name, cpu in spent.values():
        cpu_seconds[name] += cpu
    return Usage(time.perf_counter() - started, peak, cpu_seconds)


def _spent_by(family):
    """A worker's time goes to the process that forked it, which also has that of earlier ones."""
    adapters = {p: re.search(r"xref_adapters\.(\w+)_adapter", str(p.cmdline())) for p in family}
    for process, adapter in adapters.items():
        if not adapter:
            yield process.pid, ("xref", sum(process.cpu_times()[:2]))
        elif not adapters.get(process.parent()):
            own = [process, *process.children()]
            yield process.pid, (adapter[1], sum(sum(p.cpu_times()[:4]) for p in own))
