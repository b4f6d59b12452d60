"""What a process has used, from Linux's /proc."""

import os
import re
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
