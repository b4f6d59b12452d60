"""What a process has used, from Linux's /proc."""

import gc
import os
import re
import time
from pathlib import Path


def jvm_pid(spark):
    return spark._jvm.java.lang.ProcessHandle.current().pid()


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def megabytes(pid, figure):
    """`VmRSS` is its resident memory now, and `VmHWM` the peak of that."""
    return int(re.search(rf"{figure}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def reset_peak(pid):
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def live_heap(spark):
    """The megabytes in use in the JVM, after it and Python have collected their garbage."""
    runtime = spark._jvm.java.lang.Runtime.getRuntime()
    for _ in range(2):  # Spark's cleaner frees more after the first round.
        gc.collect()
        time.sleep(1)
        runtime.gc()
    return (runtime.totalMemory() - runtime.freeMemory()) / 2**20
