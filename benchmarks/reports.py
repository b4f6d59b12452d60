"""How a run's report grows, without Spark: python -m benchmarks.reports [SHAPE ...]

Each report is made in a process of its own. Times are CPU times, and memory is what it adds at its peak.
"""

import os
import sys
import tempfile
import time
from multiprocessing import Process

from benchmarks import usage
from spark_lineage import save_store_report
from tests import shapes
from tests.events import store_of

SIZES = {"wide": (1250, 5000), "fan": (250, 1000), "chain": (500, 2000), "dense": (25, 100, 400)}


def measure(shape, size):
    store = store_of(*getattr(shapes, shape)(size))
    usage.reset_peak(os.getpid())
    memory, start = usage.megabytes(os.getpid(), "VmRSS"), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        files = save_store_report(store, f"{folder}/report", shapes.RUN)
        seconds = time.process_time() - start
        html, document = (file.stat().st_size / 1e6 for file in files)
    memory = usage.megabytes(os.getpid(), "VmHWM") - memory
    print(f"{shape:6} {size:5} {seconds:7.2f} s {memory:6.0f} MB {html:7.2f} MB {document:7.2f} MB")


if __name__ == "__main__":
    print("shape   size      time    memory       HTML       JSON", flush=True)
    for shape in sys.argv[1:] or SIZES:
        for size in SIZES[shape]:
            (process := Process(target=measure, args=(shape, size))).start()
            process.join()
