"""The memory that tracking adds to a driver, beside the OpenLineage listener's.

python -m benchmarks.memory

Each mode runs the jobs once in fresh processes. The figure is the peak resident size of Python and of
the JVM, in which the heap counts by what is live at the end: its peak only shows when it was collected.
"""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path

from benchmarks import jobs, listener, usage

HEAP = 2048
FIXED_HEAP = {
    "spark.driver.memory": f"{HEAP}m",
    "spark.driver.extraJavaOptions": f"-Xms{HEAP}m -XX:+AlwaysPreTouch",
}


def tracking(folder):
    import spark_lineage as spl  # not in the processes that it is compared with

    return spl.session(store=f"{folder}/store")


def megabytes(mode):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        spark = jobs.start(
            folder, FIXED_HEAP | (listener.settings(folder) if mode == "listener" else {})
        )
        with tracking(folder) if mode == "tracked" else nullcontext():
            for job in jobs.JOBS:
                job.run(spark, folder)
        spark._jsc.sc().listenerBus().waitUntilEmpty(600_000)
        python, jvm = (usage.megabytes(pid, "VmHWM") for pid in (os.getpid(), usage.jvm_pid(spark)))
        jvm += usage.live_heap(spark) - HEAP
        spark.stop()
    return python, jvm


def main():
    for mode in ("plain", "tracked", "listener"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            python, jvm = pool.submit(megabytes, mode).result()
        print(f"{mode:9} {python + jvm:6.0f} MB: Python {python:.0f}, JVM {jvm:.0f}", flush=True)


if __name__ == "__main__":
    main()
