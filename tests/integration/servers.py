"""Running a real server on loopback for the length of a test."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

HOST = "127.0.0.1"
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


_reserved = []


def free_port():
    """It stays bound, or a Spark that starts meanwhile could be given the same port.

    A server can still bind it by its number, as nothing listens on it.
    """
    _reserved.append(held := socket.socket())
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind((HOST, 0))
    return held.getsockname()[1]


def listening(port):
    with socket.socket() as client:
        return client.connect_ex((HOST, port)) == 0


@contextmanager
def serving(command, log, ready, *, stop=signal.SIGKILL, **options):
    """Run `command` until the block ends, which starts once `ready()` is true."""
    with open(log, "wb") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        deadline = time.monotonic() + 180
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.1)
        yield process
    finally:
        if process.poll() is not None:  # Pytest shows this if a test has failed.
            print(f"{command[0]} had ended with {process.returncode}:\n{log.read_text()[-4000:]}")
        with suppress(ProcessLookupError):
            os.killpg(process.pid, stop)
        process.wait()
